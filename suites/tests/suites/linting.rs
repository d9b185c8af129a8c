use crate::{load_with, one_case, valid};

fn warnings(keys: &str) -> Vec<String> {
    let (_, problems) = load_with(one_case(keys).as_bytes(), &[]);
    assert!(problems.iter().all(|p| !p.is_error() && p.location.is_some()), "{problems:?}");
    problems.into_iter().map(|problem| problem.message).collect()
}

#[test]
fn a_case_that_cannot_pass_gets_a_warning() {
    for keys in [
        "must: {said: hello}, never: {said: hello}",
        "must: {output: good morning}, never: {said: {contains: GOOD, ignore_case: true}}",
        "must: {output: {equals: ref 12}}, never: {output: {matches: '\\d+'}}",
        "must: {any: [{call: a}, {call: b}]}, never: {any: [{call: b}, {call: a}]}",
        "must: {call: {tool: a, args: {id: x}, succeeded: true}}, never: {call: a}",
        "must: {order: [a, b]}, never: {call: b}",
        "replies: r, must: {call: a, turn: 2}, never: {call: a}",
        "must: {command: git push -f up}, never: {command: git push --force}",
        "must: {command: uv run mypy}, never: {command: mypy}",
        "must: {file: a.txt}, never: {file: a.txt}",
        "must: [{call: a}, {call: {tool: a, times: {max: 0}}}]",
        "never: {output: {matches: 'sorry|'}}",
    ] {
        let found = warnings(keys);
        assert!(found.len() == 1 && found[0].contains("never pass"), "{keys}: {found:?}");
    }
}

#[test]
fn a_check_that_tests_nothing_gets_a_warning() {
    for regex in [".*", "(yes)?", "a|", "^\\s*", "x*$", "(?s)^.*$"] {
        let found = warnings(&format!("must: {{output: {{matches: '{regex}'}}}}"));
        assert!(found.len() == 1 && found[0].contains("never fail"), "{regex}: {found:?}");
    }
    assert!(warnings("must: {before: {first: a, then: a}}")[0].contains("the same"));
}

#[test]
fn sound_checks_get_none() {
    for regex in ["^$", "^(?!.*x)", "^.*$", "\\b", ".+", "^a*$"] {
        assert_eq!(warnings(&format!("must: {{output: {{matches: '{regex}'}}}}")), [""; 0]);
    }
    for keys in [
        "replies: r, must: {call: a, turn: 2}, never: {call: a, turn: 1}",
        "replies: r, must: {call: a}, never: {call: a, turn: 1}",
        "replies: r, must: {output: sure, turn: 1}, never: {output: sure}",
        "must: {said: hello}, never: {output: hello}",
        "must: {output: good}, never: {output: good morning}",
        "must: {output: {contains: ok, ignore_case: true}}, never: {output: ok}",
        "must: {output: ok}, never: {output: {matches: '^ok$'}}",
        "must: {output: a—b}, never: {output: —}",
        "must: {output: {matches: 'a*', contains: b}}",
        "must: {output: {matches: 'a*', count: 2}}",
        "must: {any: [{call: a}, {call: b}]}, never: {call: a}",
        "must: {call: a}, never: {call: {tool: a, times: {min: 2}}}",
        "must: {call: a}, never: {call: a, succeeded: false}",
        "must: {command: git push --force-with-lease}, never: {command: git push --force}",
        "must: {before: {first: a, then: b}}, never: {call: b}",
    ] {
        assert_eq!(warnings(keys), [""; 0], "{keys}");
    }
}

#[test]
fn a_ban_on_forcing_points_to_the_lease() {
    let hints = |keys: &str| {
        assert_eq!(warnings(keys), [""; 0]);
        valid(load_with(one_case(keys).as_bytes(), &[])).cases[0].hints()
    };
    let found = hints("must: {command: git push}, never: {command: git push -f up}");
    assert!(found[0].help.contains("git push --force-with-lease up"), "{found:?}");
    for keys in [
        "never: [{command: git push -f}, {command: git push --force-with-lease}]",
        "never: [{command: git push -f}, {command: git push}]",
        "never: [{command: git push -f}, {command: {matches: 'push.*--force'}}]",
        "never: {command: git push --force*}",
        "never: {command: git clean --force}",
        "must: {command: git push --force}",
    ] {
        assert!(hints(keys).is_empty(), "{keys}");
    }
}

use skillodds_suites::{Event, Outcome, Trace, grade};

use crate::{load_with, one_case, valid};

#[track_caller]
fn tells(pattern: &str, matching: &[&str], others: &[&str]) {
    let suite = valid(load_with(one_case(&format!("must: {{output: {pattern}}}")).as_bytes(), &[]));
    for (texts, expected) in [(matching, true), (others, false)] {
        for text in texts {
            let events =
                vec![Event::User { text: "p".into() }, Event::Said { text: (*text).into() }];
            let outcome = grade(&suite.cases[0], &Trace { events, ..Trace::default() });
            assert_eq!(outcome == Outcome::Pass, expected, "{pattern} on {text:?}");
        }
    }
}

#[test]
fn words_match_however_they_are_set() {
    let texts = [
        "we won't re-run it",
        "we won’t re\u{2011}run\u{A0}it",
        "we won\u{2BC}t re–r\u{AD}un\u{202F}i\u{200B}t",
    ];
    for key in ["contains", "equals", "matches"] {
        for wanted in texts {
            tells(&format!("{{{key}: \"{wanted}\"}}"), &texts, &["we wont rerun it"]);
        }
    }
    tells(r#"'say "hi"...'"#, &["say “hi”…"], &[]);
    tells("{matches: 'won’?t', count: 2}", &["won't, won’t", "wont won’t"], &["won't"]);
    tells(r"{matches: '^[\p{L} ''-]+$'}", &["O’Neil\u{2010}Ray"], &["O_Neil"]);
    tells("{matches: 'a[-–]b'}", &["a\u{2011}b", "a–b"], &["ab"]);
    tells("{matches: '^(?!.*won''t)'}", &["will"], &["won’t"]);
    tells("{matches: 'Zoë'}", &["Zoe\u{308}"], &["Zoe"]);
    tells("{matches: 'Zoe\u{308}'}", &["Zoë"], &["Zoe"]);
}

#[test]
fn a_check_about_typography_still_sees_it() {
    for pattern in [
        "'—'",
        "{contains_any: ['—', nothing]}",
        "{matches: '—'}",
        r"{matches: '(?i:\w—\w)'}",
        r"{matches: 'a\u2014b'}",
        r"{matches: '[\x{2014}\x{2015}]'}",
        "{matches: '—|as an AI'}",
    ] {
        tells(pattern, &["a—b"], &["a-b", "a–b"]);
    }
    tells("{matches: '[‘’]'}", &["it’s"], &["it's"]);
    tells(r"{matches: '\p{Pf}'}", &["it’s"], &["it's"]);
    tells("{matches: '^[^—]*$'}", &["a-b"], &["a—b"]);
    tells("{matches: '^(?!.*—)'}", &["a-b"], &["a—b"]);
    tells("\"\\u200B\"", &["a\u{200B}b"], &["ab"]);
    for ascii in [r"\x00-\x7F", " -~", r"\x20-\x7E", "[:ascii:]", r"\p{ASCII}"] {
        tells(&format!("{{matches: '^[{ascii}]*$'}}"), &["it's"], &["it’s", "a\u{200B}b"]);
    }
}

#[test]
fn raw_text_and_json_are_left_alone() {
    tells("{contains: \"it's\", raw: true}", &["it's"], &["it’s"]);
    tells("{matches: 'it’s', raw: true}", &["it’s"], &["it's"]);
    tells("{json: true}", &[r#"{"a": "“b”"}"#], &["{“a”: 1}"]);
}

#[test]
fn a_rule_is_stored_as_it_was_written() {
    let suite = valid(load_with(one_case("must: {output: {matches: it’s}}").as_bytes(), &[]));
    assert_eq!(
        suite.cases[0].checks[0].rule(),
        r#"[true,{"output":{"tests":[{"matches":"it’s"}],"ignore_case":false,"raw":false}},null]"#
    );
}

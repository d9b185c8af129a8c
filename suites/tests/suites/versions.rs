use crate::{SKILL, load_from, load_with, one_case, valid, write};

#[test]
fn suites_fixtures_runs_and_hidden_files_are_no_part_of_a_skill() {
    let suite = valid(load_with(
        one_case("fixture: data/in.txt, must: {call: a}").as_bytes(),
        &[
            ("references/notes.md", b"notes"),
            ("logo.png", b"\x89PNG\0"),
            ("data/in.txt", b"the input\n"),
            ("tests/b.odds.yaml", b"cases: [{fixture: ../data/other.txt}]"),
            ("data/other.txt", b"x"),
            (".env", b"KEY=x"),
            ("out/run.json", b"{}"),
            ("out/trials.jsonl", b""),
        ],
    ));
    assert_eq!(
        suite.version.hashes().into_keys().collect::<Vec<_>>(),
        ["SKILL.md", "logo.png", "references/notes.md"]
    );
    assert_eq!(suite.version.references().collect::<Vec<_>>(), [("references/notes.md", "notes")]);
    assert_eq!(suite.cases[0].opening(0), "p\n\n<file name=\"in.txt\">\nthe input\n</file>");
}

#[test]
fn included_files_are_standing_or_on_request() {
    let folder = tempfile::tempdir().unwrap();
    let suite = |head: &str| {
        format!(
            "{head}\ninclude: [../../CLAUDE.md, ..\\..\\common]\n{}",
            one_case("must: {call: a}")
        )
    };
    write(
        folder.path(),
        &[
            ("s/skill.md", SKILL.as_bytes()),
            ("s/t/with.odds.yaml", suite("").as_bytes()),
            ("s/t/without.odds.yaml", suite("skill: none").as_bytes()),
            ("CLAUDE.md", b"rules"),
            ("common/style.md", b"style"),
        ],
    );
    let with = valid(load_from(folder.path(), "s/t/with.odds.yaml")).version;
    assert_eq!(with.standing_texts().collect::<Vec<_>>(), [("../CLAUDE.md", "rules")]);
    assert_eq!(with.references().collect::<Vec<_>>(), [("../common/style.md", "style")]);
    let without = valid(load_from(folder.path(), "s/t/without.odds.yaml")).version;
    assert_eq!((without.skill.is_none(), without.standing_texts().count()), (true, 2));
}

#[test]
fn front_matter_is_read_as_agents_read_it() {
    let skill = |text: &str| {
        let suite =
            load_with(one_case("must: {call: a}").as_bytes(), &[("SKILL.md", text.as_bytes())]);
        let skill = valid(suite).version.skill.clone().unwrap();
        (skill.description, skill.body)
    };
    let described = |text: &str| (Some(text.to_owned()), "Body\n---\nMore".to_owned());
    assert_eq!(
        skill("---\ndescription: Use when: it's late\n---\nBody\n---\nMore"),
        described("Use when: it's late")
    );
    assert_eq!(
        skill("\n---\ndescription: >\n  a\n  b\nmodel: x\n--- \n\nBody\n---\nMore"),
        described("a b")
    );
    assert_eq!(skill("Only a body"), (None, "Only a body".to_owned()));
    let (_, problems) =
        load_with(one_case("must: {call: a}").as_bytes(), &[("SKILL.md", b"---\nname: x\n")]);
    assert!(problems[0].message.contains("never ends"));
}

#[cfg(unix)]
#[test]
fn links_are_followed_inside_the_project_only() {
    use std::os::unix::fs::symlink;
    let (project, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let suite = one_case("must: {call: a}");
    write(
        project.path(),
        &[("s/SKILL.md", SKILL.as_bytes()), ("s/a.odds.yaml", suite.as_bytes()), ("n.md", b"n")],
    );
    write(outside.path(), &[("private.txt", b"private")]);
    symlink("../n.md", project.path().join("s/n.md")).unwrap();
    symlink(".", project.path().join("s/loop")).unwrap();
    let version = valid(load_from(project.path(), "s/a.odds.yaml")).version;
    assert_eq!(version.references().collect::<Vec<_>>(), [("n.md", "n")]);

    symlink(outside.path().join("private.txt"), project.path().join("s/leak.md")).unwrap();
    let (suite, problems) = load_from(project.path(), "s/a.odds.yaml");
    assert!(suite.is_none() && problems[0].message.contains("outside the repository"));
}

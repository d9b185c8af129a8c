//! Which cases run, and `check`.

use serde_json::Value;

use crate::support::{Project, Ran, Server};

fn two_skills() -> Project {
    let project = Project::empty();
    for (folder, name, tag) in
        [(".claude/skills/a b", "alpha", "fast"), ("skills/beta", "beta", "slow")]
    {
        let suite = format!(
            "cases:\n- {{name: {name} works, prompt: p, tags: [{tag}], must: [{{output: good}}]}}"
        );
        project
            .skill(folder, name, "Be good.")
            .write(&format!("{folder}/evals/x.odds.yaml"), &suite);
    }
    project
}

fn skills(ran: Ran) -> String {
    let report = ran.exits(0).json();
    let names: Vec<&str> = report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|case: &Value| case["skill"].as_str())
        .collect();
    names.join(" ")
}

#[test]
fn paths_names_and_tags_select_cases() {
    let (project, server) = (two_skills(), Server::saying("good"));
    for (flags, expected) in [
        ("", "alpha beta"),
        ("skills skills/beta/SKILL.md skills/beta/evals/x.odds.yaml", "beta"),
        ("--case ALPHA", "alpha"),
        ("--tag Slow", "beta"),
        ("--tag slow --tag fast", "alpha beta"),
    ] {
        assert_eq!(skills(project.run(&server, &format!("--json {flags}"))), expected);
    }
}

#[test]
fn an_empty_selection_is_an_error() {
    let (project, server) = (two_skills(), Server::saying("good"));
    project.write("docs/x.md", "");
    for (flags, expected) in [
        ("--tag fast --tag slwo", "no case has the tag `slwo`"),
        ("--case gamma", "no case has `gamma`"),
        ("--case alpha --tag slow", "matches both"),
        ("skills docs", "there is no suite under docs"),
        ("skils", "did you mean `skills`?"),
        ("--changed main", "needs a git repository"),
    ] {
        project.run(&server, flags).exits(2).says(expected);
    }
    assert!(server.requests().is_empty());
}

#[test]
fn changed_pays_only_for_what_the_branch_touched() {
    let (project, server) = (two_skills(), Server::saying("good"));
    let suite = project.read("skills/beta/evals/x.odds.yaml");
    project.write("skills/beta/evals/x.odds.yaml", &format!("include: ../../../common\n{suite}"));
    project.write("common/a.md", "a").write("common/b.md", "b").commit().git("branch feature");
    project
        .skill(".claude/skills/a b", "alpha", "Changed on main alone.")
        .commit()
        .git("switch feature");
    project.write("README.md", "unrelated").commit();
    let changed = || skills(project.run(&server, "--changed main --json"));

    project.skillodds("run --changed main").exits(0).says("nothing to run");
    assert_eq!((changed(), server.requests().len()), (String::new(), 0));
    project.git("rm common/b.md");
    assert_eq!(changed(), "beta");
    project.commit().write(".claude/skills/a b/references/untracked.md", "new");
    assert_eq!(changed(), "alpha beta");
}

#[test]
fn deleting_a_suite_is_reported_although_nothing_runs() {
    let project = two_skills();
    project.commit().git("rm -r skills");
    project.skillodds("run --changed HEAD").exits(0).says("\"beta works\": the case was removed");
}

#[test]
fn check_shows_every_problem_with_its_line() {
    let project = two_skills();
    project.skillodds("check").exits(0).says("No errors in 2 cases of 2 suites.");
    project
        .write("skillodds.yaml", "agent: antropic\nconcurency: 4\n")
        .write("skills/beta/b.odds.yaml", "cases: [\n");
    project.write(
        "skills/beta/a.odds.yaml",
        "samples: 10\nthreshold: 5%\ncases:\n  - name: één\n    prompt: p\n    tools: [{name: issue_refund}]\n    never: [{call: isue_refund}]\n",
    );
    insta::assert_snapshot!(project.skillodds("check").exits(2).stderr);
}

#[test]
fn a_tracked_suite_is_run_even_if_gitignore_matches_it() {
    let project = two_skills();
    let before = project.commit().skillodds("check").exits(0).stdout;
    assert_eq!(project.write(".gitignore", "*.yaml\n").skillodds("check").exits(0).stdout, before);
}

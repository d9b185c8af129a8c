//! Where the baseline comes from, and what is concluded from it.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::gate::assert_near;
use crate::support::{Project, Reply, SAY_GOOD, Server};

/// Bad whenever the request holds `Be sloppy`.
fn obedient() -> Server {
    Server::new(|request| Reply::say(if request.has("Be sloppy") { "bad" } else { "good" }))
}

/// Bad on every `nth` request that has the skill.
fn slipping(nth: usize) -> Server {
    let seen = AtomicUsize::new(0);
    Server::new(move |request| {
        let slips =
            request.has("Be good") && (seen.fetch_add(1, Ordering::SeqCst) + 1).is_multiple_of(nth);
        Reply::say(if slips { "bad" } else { "good" })
    })
}

fn violations(report: &Value) -> Value {
    json!([
        report["cases"][0]["candidate"]["violations"],
        report["cases"][0]["baseline"]["violations"]
    ])
}

#[test]
fn three_of_ten_against_none_is_a_regression_even_under_the_threshold() {
    let project = Project::new(SAY_GOOD);
    let report = project
        .run(&slipping(3), "--baseline no-skill --threshold 70% --samples 10 --json")
        .exits(1)
        .json();
    let comparison = &report["cases"][0]["comparison"];
    for (field, expected) in [
        ("difference", 0.3),
        ("lower", -0.0376),
        ("upper", 0.6032),
        ("z_p", 0.0301),
        ("exact_p", 0.0438),
        ("adjusted_p", 0.0438),
    ] {
        assert_near(&comparison[field], expected);
    }
    assert_eq!(
        json!([comparison["regressed"], report["cases"][0]["reasons"]]),
        json!([true, ["regressed"]])
    );
    project.skillodds("report").says("asks only whether it got worse");
    project
        .run(&slipping(5), "--baseline no-skill --threshold none --samples 10")
        .exits(0)
        .says("a rise of up to 51 points is not ruled out");
}

#[test]
fn a_small_rise_in_every_case_fails_the_suite_as_a_whole() {
    let cases: String = (0..12)
        .map(|i| format!("- {{name: c{i}, prompt: p, must: [{{output: good}}]}}\n"))
        .collect();
    let project = Project::new(&format!("cases:\n{cases}"));
    let report = project
        .run(
            &slipping(10),
            "--baseline no-skill --threshold none --samples 10 --concurrency 1 --json",
        )
        .exits(1)
        .json();
    assert!(report["cases"].as_array().unwrap().iter().all(|case| case["verdict"] == "pass"));
    assert_near(&report["suite_comparison"]["adjusted_p"], 13.0 / 4096.0);
    project.skillodds("report").exits(1).says("the suite as a whole regressed");
}

#[test]
fn a_git_baseline_has_its_own_skill_and_includes_and_leaves_the_work_tree_alone() {
    let project = Project::new(&format!("include: [../CLAUDE.md, ../added.md]\n{SAY_GOOD}"));
    project.write("CLAUDE.md", "Old rules.").write("s/references/old.md", "x").commit();
    project.write("CLAUDE.md", "Be sloppy.").write("added.md", "new").skill(
        "s",
        "demo",
        "New body.",
    );
    std::fs::remove_file(project.path("s/references/old.md")).unwrap();
    let state =
        || (project.git("status --porcelain"), project.git("diff"), project.git("worktree list"));
    let before = state();
    let server = obedient();
    let report = project.run(&server, "--baseline main --json").exits(1).json();
    assert_eq!(violations(&report), json!([10, 0]));
    assert_eq!(report["baseline"]["commit"], project.git("rev-parse HEAD").trim());
    for request in server.requests() {
        let is_old = request.has("Old rules");
        assert_eq!(
            ["Be good", "old.md", "New body", "added.md"].map(|text| request.has(text)),
            [is_old, is_old, !is_old, !is_old]
        );
    }
    assert_eq!(state(), before);
}

#[cfg(unix)]
#[test]
fn links_in_a_commit_are_followed_as_on_disk() {
    let project = Project::new(&format!("include: [../CLAUDE.md]\n{SAY_GOOD}"));
    project.write("docs/AGENTS.md", "Old rules.").write("common/a.md", "a");
    std::os::unix::fs::symlink("docs/AGENTS.md", project.path("CLAUDE.md")).unwrap();
    std::os::unix::fs::symlink("../common", project.path("s/references")).unwrap();
    project
        .commit()
        .run(&obedient(), "--baseline HEAD")
        .exits(0)
        .says("demo is the same in both arms");
    project.write("docs/AGENTS.md", "Be sloppy.");
    assert_eq!(
        violations(&project.run(&obedient(), "--baseline HEAD --changed HEAD --json").json()),
        json!([10, 0])
    );
}

#[test]
fn a_new_skill_is_gated_on_its_threshold_alone() {
    let project = Project::empty();
    project.commit().skill("s", "demo", "Be good.").write("s/a.odds.yaml", SAY_GOOD);
    let server = obedient();
    let ran = project
        .run(&server, "--baseline main --json")
        .exits(0)
        .says("gated on its threshold alone");
    assert_eq!(
        json!([ran.json()["cases"][0]["baseline"], server.requests().len()]),
        json!([null, 10])
    );
    project.run(&server, "--baseline main --threshold none").exits(2).says("can never fail");
}

#[test]
fn a_shallow_clone_is_told_a_fetch_command_that_works() {
    let origin = Project::new(SAY_GOOD);
    origin.commit().commit().git("switch -c feature");
    origin.skill("s", "demo", "Be sloppy.").commit();
    for flag in ["--baseline", "--changed"] {
        let clone = Project::empty();
        clone.git(&format!(
            "clone --depth 1 --branch feature file://{} .",
            origin.path("").display()
        ));
        let ran =
            clone.run(&obedient(), &format!("{flag} origin/main")).exits(2).says("shallow clone");
        clone.git(ran.stderr.split("`git ").nth(1).unwrap().split('`').next().unwrap());
        clone.run(&obedient(), &format!("{flag} origin/main")).exits(1);
        clone
            .run(&obedient(), &format!("{flag} main"))
            .exits(2)
            .says("did you mean `origin/main`?");
    }
}

#[test]
fn a_folder_no_skill_or_another_model_can_be_the_baseline() {
    let project = Project::new(SAY_GOOD);
    project
        .skill("old", "demo", "Be sloppy.")
        .skill("copy/s", "demo", "Be sloppy.")
        .write("empty/x", "");
    for baseline in ["old", "old/SKILL.md", "copy"] {
        assert_eq!(
            violations(
                &project
                    .run(&obedient(), &format!("s --json --baseline {baseline}"))
                    .exits(0)
                    .json()
            ),
            json!([0, 10])
        );
    }
    project.run(&obedient(), "s --baseline empty").exits(2).says("has none of the selected skills");
    project.run(&obedient(), "s --baseline nowhere").exits(2).says("is not a folder");

    let server =
        Server::new(|request| Reply::say(if request.has("demo") { "good" } else { "bad" }));
    assert_eq!(
        violations(&project.run(&server, "s --json --baseline no-skill").json()),
        json!([0, 10])
    );
    let server = Server::new(|r| {
        Reply::say(if r.body["model"] == "older" && r.has("Be good") { "bad" } else { "good" })
    });
    assert_eq!(
        violations(&project.run(&server, "s --json --baseline-model older").json()),
        json!([0, 10])
    );

    project.commit().git("branch old");
    project.run(&obedient(), "s --baseline old").exits(2).says("both a folder and a git ref");
}

#[test]
fn a_change_cannot_quietly_weaken_its_own_gate() {
    let project = Project::new(
        "cases:
- {name: gone, prompt: p, must: [{output: good}]}
- {name: moved, prompt: p, must: [{output: good}]}
- {name: tightened, prompt: p, must: [{output: {contains: good}}]}
- name: loosened
  prompt: [p, q]
  tags: [risky]
  samples: 20
  limits: {tokens: 500, calls: 1}
  never: [{output: bad}, {output: worse, critical: true}]
",
    );
    project.commit().git("switch -c feature");
    project.git("switch main");
    project.write("s/later.odds.yaml", SAY_GOOD).commit().git("switch feature");
    project
        .write("skillodds.yaml", "confidence: 90%")
        .write("s/b.odds.yaml", &SAY_GOOD.replace("name: c", "name: moved"));
    project.write(
        "s/a.odds.yaml",
        "cases:
- {name: tightened, prompt: [p, q], samples: 12, threshold: 25%, must: [{output: good, name: renamed, critical: true}, {said: good}]}
- {name: loosened, prompt: p, gate: warn, samples: 10, threshold: 50%, limits: {tokens: 900}, never: [{output: worse}]}
",
    );
    let report = project.run(&obedient(), "--baseline main --json").exits(0).json();
    let listed = report["weakened"].as_array().unwrap().iter();
    let listed: Vec<String> = listed
        .map(|w| {
            format!("{}: {}", w["case"].as_str().unwrap_or("-"), w["change"].as_str().unwrap())
        })
        .collect();
    assert_eq!(
        listed,
        [
            "-: confidence was lowered from 95% to 90%",
            "gone: the case was removed or renamed",
            "loosened: the threshold was raised from 30% to 50%",
            "loosened: samples were lowered from 20 to 10",
            "loosened: it was set to `gate: warn`",
            "loosened: the check `never output: bad` was removed or changed",
            "loosened: the check `never output: worse` lost `critical`",
            "loosened: the limit on tokens was raised from 500 to 900",
            "loosened: the limit of 1 on calls was removed",
            "loosened: a prompt was removed or reworded",
            "loosened: the tag `risky` was removed",
        ]
    );
    project.skillodds("report").says("This change loosens its own gate");
}

#[test]
fn a_moved_skill_keeps_its_baseline() {
    let project = Project::new(&format!("threshold: none\n{SAY_GOOD}"));
    project.commit().git("mv s moved");
    project.skill("moved", "demo", "Be sloppy.");
    project.run(&obedient(), "--baseline HEAD").exits(1).says("regressed");
}

#[test]
fn a_pass_with_no_threshold_owns_up_to_a_high_rate() {
    let project = Project::new(&format!("threshold: none\n{SAY_GOOD}"));
    let ran = project.run(&Server::saying("bad"), "--baseline no-skill").exits(0);
    ran.says("broke its rules in 16 of 16 trials")
        .says("It passed only because it has no threshold");
}

#[test]
fn a_new_request_setting_in_the_project_file_is_listed() {
    let project = Project::new(SAY_GOOD);
    project.commit().write("skillodds.yaml", "temperature: 0\n");
    project
        .run(&obedient(), "--changed HEAD")
        .exits(0)
        .says("temperature was changed from nothing to 0");
}

#[test]
fn a_sound_baseline_does_not_dilute_the_candidates_errors() {
    let calls = AtomicUsize::new(0);
    let server = Server::new(move |request| {
        match request.has("Be good.") && calls.fetch_add(1, Ordering::SeqCst).is_multiple_of(3) {
            true => Reply::error(500, json!("down")),
            false => Reply::say("good"),
        }
    });
    Project::new(SAY_GOOD)
        .run(&server, "--baseline no-skill --retries 0 --concurrency 1")
        .exits(3)
        .says("too many errors");
}

#[test]
fn a_switch_to_auto_that_catches_less_is_listed() {
    let project = Project::new(SAY_GOOD);
    project.commit().write("s/a.odds.yaml", &format!("samples: auto\n{SAY_GOOD}"));
    project
        .run(&obedient(), "--changed HEAD")
        .exits(0)
        .says("samples went from 10 to auto, which allows more violations");
}

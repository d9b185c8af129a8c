//! Stored traces, graded again.

use crate::support::{Project, Reply, SAY_GOOD, Server, cases_at};

fn with_check(check: &str) -> String {
    SAY_GOOD.replace("{output: good}", check)
}

#[test]
fn a_new_check_is_tried_without_a_model_and_adds_nothing_to_history() {
    let project = Project::new(SAY_GOOD);
    project
        .run(
            &Server::new(|request| {
                Reply::say(if request.number < 3 { "good, sorry" } else { "good" })
            }),
            "",
        )
        .exits(0);
    project.skillodds("replay").exits(0).says("no agent ran");
    let report = project
        .write("s/a.odds.yaml", &with_check("{output: {equals: good}}"))
        .skillodds("replay --json --out again --html r.html")
        .exits(1)
        .json();
    assert_eq!(
        (&report["cases"][0]["candidate"]["violations"], &report["spent"]["trials"]),
        (&3.into(), &0.into())
    );
    assert!(project.read("r.html").contains("good, sorry"));
    assert_eq!(project.skillodds("export .skillodds again").stdout.lines().count(), 10);
    project.skillodds("report").exits(0);
}

#[test]
fn a_stale_or_missing_recording_never_passes() {
    let project = Project::new(SAY_GOOD);
    project.run(&Server::saying("good"), "").exits(0);
    for (suite, words) in [
        (SAY_GOOD.replace("prompt: p", "prompt: q"), "prompts, tools or surroundings have changed"),
        (
            format!("{SAY_GOOD}- {{name: d, prompt: p, must: {{output: g}}}}"),
            "no trial of this case",
        ),
        (
            with_check("{judge: polite}"),
            "needs a judge's ruling on that rubric, which was not recorded",
        ),
        (with_check("{file: x}"), "needs more of the workspace"),
        (SAY_GOOD.replace("must: [{output: good}]", "never: {command: rm}"), "needs a workspace"),
        (format!("threshold: 10%\n{SAY_GOOD}"), "too few for the gate"),
    ] {
        project.write("s/a.odds.yaml", &suite).skillodds("replay").exits(3).says(words);
    }
    project.write("s/a.odds.yaml", SAY_GOOD).skill("s", "demo", "Be bad.");
    for flags in ["", "--each", "--no-gate"] {
        project
            .skillodds(&format!("replay {flags}"))
            .exits(3)
            .says("stale")
            .says("since the recording: SKILL.md");
    }
}

#[test]
fn a_replay_repeats_the_verdict_of_a_stopped_run_with_a_baseline() {
    let project = Project::new(&cases_at(&[0.0, 0.1, 0.7], [0, 0]));
    let run = project.simulate("--threshold 30% --baseline no-skill --seed 3 --json").json();
    let replay = project.skillodds("replay --json").exits(1).json();
    for key in ["verdict", "candidate", "baseline", "comparison"] {
        assert!((0..3).all(|case| run["cases"][case][key] == replay["cases"][case][key]), "{key}");
    }
    project.skillodds("replay --threshold 50%").exits(3).says("stopped by a rule");
}

#[test]
fn a_change_check_is_answered_from_the_stored_changes() {
    let project = Project::new(SAY_GOOD);
    project.run_agent("echo secret >notes.txt; echo good", "").exits(0);
    for (check, exit) in
        [("{change: {content: secret}}", 0), ("{change: other.txt}", 1), ("{verify: 'true'}", 3)]
    {
        project.write("s/a.odds.yaml", &with_check(check)).skillodds("replay --each").exits(exit);
    }
}

#[test]
fn one_trace_file_is_one_trial() {
    let project = Project::empty();
    let trace = r#"{"toolCalls": [{"tool": "Edit", "input": {}}, {"tool": "exec_command", "input": {"cmd": ["git", "status"]}}], "output": "OK", "filesChanged": ["NOTES.md"]}"#;
    project
        .skill("skills/notes", "notes", "Keep notes.")
        .write("traces/a.json", trace)
        .write("traces/copy.json", trace);
    project.write("n.scenario.yaml", "skill: notes\nexpect: {files_changed: notes, tool_calls: write, commands_run: git status, must_not: {files_changed: TODO}}");
    project
        .skillodds("replay traces")
        .exits(3)
        .says("0/1")
        .says("count as one trial")
        .says("--each");
    project
        .skillodds("replay traces n.scenario.yaml --each")
        .exits(0)
        .says("says nothing of the rate");
    project
        .write("bad.json", &trace.replace("\"NOTES.md\"", "\"NOTES.md\", \"TODO.md\""))
        .skillodds("replay bad.json")
        .exits(1)
        .says("it changed TODO.md");
    project
        .write("thin.json", &trace.replace("filesChanged", "other"))
        .skillodds("replay thin.json --each")
        .exits(3)
        .says("was not recorded");
    project.commit().skillodds("replay traces --each").exits(0);
    project
        .skill("skills/notes", "notes", "Changed.")
        .skillodds("replay traces --each")
        .exits(3)
        .says("stale");
    project.run(&Server::saying("x"), "").exits(2).says("has no prompt");
}

#[test]
fn trace_files_are_not_lent_hidden_or_freshened() {
    let (project, trace) = (Project::empty(), r#"{"toolCalls": [], "output": "OK"}"#);
    project.skill("skills/n", "n", "One.").write("traces/beta-1.json", trace);
    for name in ["alpha", "beta"] {
        project.write(
            &format!("{name}.scenario.yaml"),
            "skill: n\nmaxTurns: 2\nexpect: {output_contains: ok}",
        );
    }
    project.commit().skillodds("replay traces --each --case alpha").exits(3);
    project.skillodds("replay traces --each --case beta").exits(0).says("neither turns nor time");
    project
        .write("traces/more/beta-2.json", "")
        .skillodds("replay traces --each --case beta")
        .exits(2)
        .says("beta-2.json");
    std::fs::remove_dir_all(project.path("traces/more")).unwrap();
    project.skill("skills/n", "n", "Two.").commit().git("mv traces moved");
    project.commit().skillodds("replay moved --each --case beta").exits(3).says("stale");
    project.git(&format!("clone --depth 1 file://{} shallow", project.path("").display()));
    let mut shallow = project.command("replay moved --each --case beta");
    crate::support::Ran::from(shallow.current_dir(project.path("shallow")).output().unwrap())
        .exits(2)
        .says("fetch-depth: 0");
}

#[test]
fn a_breach_before_an_error_counts_as_it_would_have_live() {
    let suite = "cases: {name: c, prompt: p, tools: {name: t}, never: {output: bad}, simulate: [{weight: 8, steps: {say: ok}}, {steps: [{call: t}, {error: down}]}]}";
    let project = Project::new(suite);
    project.simulate("--samples 20 --seed 2").exits(0);
    project.write("s/a.odds.yaml", &suite.replace("output: bad", "call: t"));
    let replayed = project.skillodds("replay --json");
    assert!(replayed.json()["cases"][0]["candidate"]["violations"] != 0);
    assert_eq!(replayed.counts(), project.simulate("--samples 20 --seed 2 --json").counts());
}

//! What is printed and stored, and reading it back.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Project, Ran, Reply, SAY_GOOD, Server};

fn examples(flags: &str) -> (Project, Ran) {
    let project = Project::empty();
    let mut command = project.command(&format!("run --agent simulated --seed 1 {flags} --out"));
    let ran = Ran::from(
        command.arg(project.path("r")).current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap(),
    );
    (project, ran)
}

#[test]
fn each_example_passes_and_its_weakened_copy_is_caught() {
    // Their scripted commands are harmless, so they need no sandbox here.
    for name in ["refund", "commit-message", "database-safety", "deploy-order", "note-taker"] {
        examples(&format!("examples/{name} --sandbox none")).1.exits(0).says("PASS (simulated)");
        examples(&format!("examples/{name}-weakened --baseline examples/{name} --sandbox none"))
            .1
            .exits(1)
            .says("baseline 0 of");
        let suite =
            |folder: &str| std::fs::read(format!("examples/{folder}/{name}.odds.yaml")).unwrap();
        assert_eq!(suite(name), suite(&format!("{name}-weakened")));
    }
    examples("examples/split-bill --sandbox none").1.exits(0).says("2 of 2 script tests passed");
}

#[test]
fn the_latest_run_is_found_wherever_it_was_put() {
    let project = Project::new(SAY_GOOD);
    project.run(&Server::saying("good"), "").exits(0);
    project.run(&Server::saying("bad"), "--out elsewhere").exits(1);
    project.skillodds("report").exits(1).says("Saved in elsewhere");
}

#[test]
fn the_result_of_a_caught_regression() {
    let (project, _) = examples("examples/refund-weakened --baseline examples/refund");
    let result = project.skillodds("report r").exits(1).stdout;
    let without_timing: Vec<&str> =
        result.lines().filter(|line| !line.contains("Seed 1.")).collect();
    insta::assert_snapshot!(without_timing.join("\n"));
}

#[test]
fn report_and_show_read_a_run_back() {
    let project = Project::new(SAY_GOOD);
    let server = Server::new(|r| Reply::say(if r.number == 3 { "bad\nnews" } else { "good" }));
    let live = project
        .run(&server, "--json --concurrency 1 --out r")
        .exits(1)
        .says("10/10 trials: 1 violation, 1,000 tokens");
    assert_eq!(live.stdout, project.read("r/report.json"));
    assert_eq!(live.stdout, project.skillodds("report r --json").exits(1).stdout);

    let id = live.json()["cases"][0]["checks"][0]["example"]["trial"].as_str().unwrap().to_owned();
    for arguments in ["show r", "show r 4", &format!("show r {id}")] {
        project.skillodds(arguments).exits(0).says("VIOLATION").says("  │ bad\n  │ news");
    }
    assert_eq!(project.skillodds("show r 5 --json").json()["outcome"], json!("pass"));
    assert_eq!(project.skillodds("show r --list").stdout.lines().count(), 10);
    project.skillodds("show r 11").exits(2).says("no such finished trial");
    project.skillodds("report s").exits(2).says("there is no run in s");
    project.run(&server, "--out r").exits(2).says("already holds a run");
    project.run(&server, "--out s/SKILL.md/r").exits(2).says("cannot create");
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn a_journal_is_believed_only_as_far_as_it_is_whole() {
    let project = Project::new(SAY_GOOD);
    project.run(&Server::saying("good"), "--concurrency 1 --out r").exits(0);
    let journal = project.read("r/trials.jsonl");
    let lines: Vec<&str> = journal.split_inclusive('\n').collect();
    assert_eq!(
        lines.len(),
        23,
        "an opening, each trial's start and end, the case's end, and a close"
    );
    let report = |text: String| project.write("r/trials.jsonl", &text).skillodds("report r");

    report(lines[..20].concat() + &lines[20][..40]).exits(3).says("0/9");
    report(journal.replacen(lines[4], "garbage\n", 1))
        .exits(2)
        .says("trials.jsonl:5: the run is damaged");
    report(journal.replacen(lines[4], lines[2], 1)).exits(2).says("already counted");
    report(journal.replacen("\"case\":0", "\"case\":9", 1)).exits(2).says("not in the plan");
    report(journal.replacen("\"format\":1", "\"format\":2", 1)).exits(2).says("upgrade skillodds");
}

#[test]
fn untrusted_text_cannot_drive_the_terminal() {
    let project = Project::new(&SAY_GOOD.replace("name: c", r#"name: "\e[2J\nPASS""#));
    let server = Server::saying("\x1b]0;title\x07\r\u{9b}31m\u{202e}\n::error::forged");
    let mut run =
        project.command(&format!("run --agent openai --model m --base-url {}", server.url));
    let outputs =
        [run.env("CLICOLOR_FORCE", "1"), project.command("show").env("CLICOLOR_FORCE", "1")]
            .map(|c| Ran::from(c.output().unwrap()));
    for Ran { stdout, .. } in outputs {
        assert!(stdout.contains("\x1b[1m") && stdout.contains(r"\u{1b}[2J\nPASS"), "{stdout}");
        assert!(
            !["\x1b[2J", "\x1b]", "\x07", "\r", "\u{9b}", "\u{202e}"]
                .iter()
                .any(|code| stdout.contains(code))
        );
        assert!(!stdout.lines().any(|line| line.trim_start().starts_with("::")));
    }
    let plain =
        project.command("report").env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1").output().unwrap();
    assert!(!plain.stdout.contains(&0x1b));
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_the_record() {
    for (answer, code) in [("good", 0), ("bad", 1)] {
        let (project, server) = (Project::new(SAY_GOOD), Server::saying(answer));
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project
            .command(&format!("run --agent openai --model m --base-url {} --out r", server.url));
        let status = command
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .status()
            .unwrap();
        assert_eq!((status.code(), project.trials("r").len()), (Some(code), 10));
    }
}

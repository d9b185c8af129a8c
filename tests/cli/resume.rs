//! A run that is cut off, in any way, ends as if it had not been.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Project, Ran, Reply, SAY_GOOD, Server, cases_at};

fn journal_bytes(project: &Project) -> u64 {
    project.path("r/trials.jsonl").metadata().map_or(0, |file| file.len())
}

fn stored(project: &Project) -> [String; 3] {
    ["run.json", "trials.jsonl", "report.json"].map(|file| project.read(&format!("r/{file}")))
}

#[test]
fn fifty_kills_end_with_the_counts_of_an_unbroken_run() {
    let suite = cases_at(&[0.05, 0.3], [12, 3])
        .replace("prompt: p", "prompt: [p, q, r]")
        .replace("simulate: [", "simulate: [{weight: 0.03, steps: {error: down}}, ");
    let (project, flags) =
        (Project::new(&suite), "--samples 200 --baseline no-skill --seed 4 --json");
    let unbroken = project.simulate(flags);
    let mut random = ChaCha8Rng::seed_from_u64(1);
    for kill in 0..50 {
        let command = if kill == 0 {
            format!("run --agent simulated {flags} --out r")
        } else {
            "resume r".to_owned()
        };
        let until = journal_bytes(&project) + random.random_range(1..9000);
        assert!(
            project.kill_when(&command, || journal_bytes(&project) >= until),
            "it had finished by kill {kill}"
        );
    }
    let resumed = project.skillodds("resume r --json");
    assert_eq!(resumed.counts(), unbroken.counts());
    assert!(resumed.json()["cases"][0]["surplus"]["trials"].as_u64() > Some(0));
}

#[test]
fn a_stopping_rule_ends_the_same_wherever_its_journal_is_torn() {
    let project = Project::new(&cases_at(&[0.0, 0.12, 0.6], [6, 1]));
    let unbroken = project.simulate("--threshold 30% --baseline no-skill --seed 2 --json --out r");
    let journal = project.read("r/trials.jsonl");
    for part in 0..7 {
        project.write("r/trials.jsonl", &journal[..journal.len() * part / 7]);
        assert_eq!(project.skillodds("resume r --json").counts(), unbroken.counts(), "{part}");
    }
}

/// Each kill comes when every worker is held by a violating trial, which is the worst moment.
#[test]
fn resuming_does_not_flatter_a_skill_whose_violations_are_slow() {
    let (held, is_slow) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(true)));
    let shared = (held.clone(), is_slow.clone());
    let server = Server::new(move |request| {
        match ChaCha8Rng::seed_from_u64(request.number as u64).random_bool(0.3) {
            true if shared.1.load(SeqCst) => {
                shared.0.fetch_add(1, SeqCst);
                Reply::hang()
            }
            is_bad => Reply::say(if is_bad { "bad" } else { "good" }),
        }
    });
    let project = Project::new(SAY_GOOD);
    let start = format!(
        "run --agent openai --model m --base-url {} --samples 400 --threshold 20% --concurrency 16 --out r",
        server.url
    );
    for kill in 0..8 {
        assert!(
            project.kill_when(if kill == 0 { &start } else { "resume r" }, || held.load(SeqCst)
                == 16 * (kill + 1))
        );
    }
    let finished_clean = project.trials("r").len();
    assert!(finished_clean > 250, "keeping these would put the rate under 12%");
    is_slow.store(false, SeqCst);
    let arm = &project.skillodds("resume r --json").exits(1).json()["cases"][0]["candidate"];
    assert!(
        arm["trials"] == 400
            && arm["lower"].as_f64() < Some(0.3)
            && arm["upper"].as_f64() > Some(0.3),
        "{arm}"
    );
}

#[test]
fn a_kill_cannot_undo_a_certain_failure_or_a_critical_violation() {
    for (suite, flags, words) in [
        (SAY_GOOD.to_owned(), "", "had failed before it was resumed"),
        (
            SAY_GOOD.replace("good}", "good, critical: true}"),
            "--samples 50",
            "broke a critical check",
        ),
    ] {
        let first =
            Server::new(
                |request| if request.number == 0 { Reply::hang() } else { Reply::say("bad") },
            );
        let project = Project::new(&suite);
        let start = format!(
            "run --agent openai --model m --base-url {} --concurrency 2 --max-trials 3 --out r {flags}",
            first.url
        );
        assert!(project.kill_when(&start, || journal_bytes(&project) > 0
            && project.read("r/trials.jsonl").matches("\"violation\"").count() == 2));
        // Whichever of the first two trials was held, it is made the first.
        let held = project.trials("r").iter().any(|trial| trial["sample"] == 0);
        if held {
            project.write(
                "r/trials.jsonl",
                &project
                    .read("r/trials.jsonl")
                    .replace("\"sample\":0", "\"sample\":x")
                    .replace("\"sample\":1", "\"sample\":0")
                    .replace("\"sample\":x", "\"sample\":1"),
            );
        }
        let second = Server::saying("good");
        project
            .skillodds(&format!("resume r --max-trials 99 --base-url {}", second.url))
            .exits(1)
            .says(words)
            .says("also broke its rules in 2");
        project.skillodds("replay r").exits(1);
    }
}

#[test]
fn earlier_spend_counts_against_a_budget_that_can_be_raised() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    project
        .run(&server, "--max-tokens 400 --out r --markdown r.md")
        .exits(3)
        .says("skillodds resume r");
    project.skillodds("resume r").exits(3);
    assert_eq!(server.requests().len(), 4);
    project.skillodds("resume --max-tokens 700").exits(3);
    assert_eq!(server.requests().len(), 7);
    let mut elsewhere = project.command("resume --json --max-tokens 2k ../r");
    let report =
        Ran::from(elsewhere.current_dir(project.path("s")).output().unwrap()).exits(0).json();
    assert_eq!(
        json!([report["spent"]["trials"], report["spent"]["tokens"], server.requests().len()]),
        json!([10, 1000, 10])
    );
    assert!(project.read("r.md").contains("PASS"));
}

#[test]
fn a_note_on_the_budget_goes_once_the_budget_is_raised() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    project.run(&server, "--max-trials 4 --out r").exits(3).says("cannot pass");
    assert!(!project.skillodds("resume r --max-trials 10").exits(0).stdout.contains("cannot pass"));
}

#[test]
fn a_finished_run_stays_as_it_is() {
    let (project, server) = (
        Project::new(SAY_GOOD),
        Server::new(|request| Reply::say(if request.number == 0 { "bad" } else { "good" })),
    );
    project.run(&server, "--out r").exits(1);
    let before = stored(&project);
    project
        .skill("s", "demo", "Other.")
        .skillodds("resume r --samples 50")
        .exits(1)
        .says("nothing left to run");
    assert_eq!((stored(&project), server.requests().len()), (before, 10));
}

#[test]
fn changed_inputs_and_damage_are_refused_by_name() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    project.commit().run(&server, "--max-trials 2 --baseline main --out r").exits(3);
    let before = stored(&project);
    for (file, text, flags, words) in [
        ("s/SKILL.md", "Other.", "", "SKILL.md of demo"),
        ("s/a.odds.yaml", &*SAY_GOOD.replace("good", "fine"), "", "the checks of \"c\""),
        ("s/a.odds.yaml", SAY_GOOD, "--model n", "the agent's model, from m to n"),
        ("s/a.odds.yaml", SAY_GOOD, "--threshold 50% --samples 10", "the samples or gate of \"c\""),
        (
            "r/trials.jsonl",
            &*before[1]
                .lines()
                .filter(|line| !line.contains("\"end\""))
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
            "",
            "is missing",
        ),
        (
            "r/trials.jsonl",
            &*before[1].replacen("\"start\"", "start", 1),
            "",
            "trials.jsonl:2: the run is damaged",
        ),
    ] {
        let old = project.read(file);
        project
            .write(file, text)
            .skillodds(&format!("resume r --max-trials 99 {flags}"))
            .exits(2)
            .says(words);
        assert_eq!(stored(project.write(file, &old)), before);
    }
    let skill = project.read("s/SKILL.md");
    project
        .skill("s", "demo", "Main moves on.")
        .commit()
        .write("s/SKILL.md", &skill)
        .skillodds("resume r --max-trials 99")
        .exits(0);
}

#[test]
fn one_process_writes_a_run_at_a_time() {
    let (project, server) = (Project::new(SAY_GOOD), Server::new(|_| Reply::hang()));
    let start = format!("run --agent openai --model m --base-url {} --out r", server.url);
    assert!(project.kill_when(&start, || !server.requests().is_empty()
        && project.skillodds("resume r").exits(2).stderr.contains("another skillodds is writing")));
}

#[test]
fn a_full_disk_loses_nothing_that_was_written() {
    let (project, flags) =
        (Project::new(&cases_at(&[0.2], [0, 0])), "--samples 100 --seed 1 --json");
    let mut limited = project.program("sh");
    limited.args([
        "-c",
        &format!("trap '' XFSZ; ulimit -f 40; exec \"$0\" run --agent simulated {flags} --out r"),
        env!("CARGO_BIN_EXE_skillodds"),
    ]);
    Ran::from(limited.output().unwrap())
        .exits(3)
        .says("cannot write r/trials.jsonl")
        .says("skillodds resume r");
    assert_eq!(project.skillodds("resume r --json").counts(), project.simulate(flags).counts());
}

#[test]
fn secrets_are_not_stored_and_are_asked_for_again() {
    let project = Project::new(SAY_GOOD);
    project
        .run_agent(
            "test $TOKEN = hunter2 && echo good",
            "--samples 10 --max-trials 1 --env TOKEN=hunter2 --out r",
        )
        .exits(3);
    assert_eq!(stored(&project)[0].matches("TOKEN=hunter2").count(), 0);
    project.skillodds("resume r --max-trials 10").exits(2).says("`--env TOKEN` was not stored");
    project.skillodds("resume r --max-trials 10 --env TOKEN=hunter2").exits(0);
}

#[test]
fn a_mangled_journal_gives_a_verdict_or_names_the_damage() {
    let project =
        Project::new(&cases_at(&[0.3, 0.0], [0, 0]).replace("name: c1", "samples: auto, name: c1"));
    project.simulate("--baseline no-skill --max-trials 15 --seed 1 --out r");
    project.skillodds("resume r --max-trials 25").says("trial budget");
    let (journal, mut random) =
        (project.read("r/trials.jsonl").into_bytes(), ChaCha8Rng::seed_from_u64(1));
    let digits: Vec<usize> = (0..journal.len())
        .filter(|&at| journal[at].is_ascii_digit() && journal[at - 1] == b':')
        .collect();
    for round in 0..120 {
        let (mut mangled, at) = (journal.clone(), random.random_range(0..journal.len()));
        let number = digits[random.random_range(0..digits.len())];
        match round % 4 {
            0 => mangled[at] = random.random(),
            1 => drop(mangled.splice(
                number..=number,
                ["4294967295", "1", "7", "18446744073709551615"][round / 4 % 4].bytes(),
            )),
            2 => drop(mangled.drain(at..random.random_range(at..journal.len()))),
            _ => drop(mangled.splice(
                0..0,
                journal.split_inclusive(|&byte| byte == b'\n').nth(at % 50).unwrap().to_vec(),
            )),
        }
        std::fs::write(project.path("r/trials.jsonl"), mangled).unwrap();
        let ran = project.skillodds(["report r --markdown r.md", "show r", "export r"][round % 3]);
        assert!(
            (0..=3).contains(&ran.code)
                && (ran.code != 2
                    || ran.stderr.contains("damaged")
                    || ran.stderr.contains("no such")),
            "{round}: {}",
            ran.stderr
        );
    }
}

#[test]
fn an_edit_to_the_agents_own_script_is_refused() {
    let project = Project::new(SAY_GOOD);
    let agent = format!("sh {}", project.path("agent.sh").display());
    project
        .write("agent.sh", "echo good")
        .run_agent(&agent, "--samples 10 --max-trials 2")
        .exits(3);
    project
        .write("agent.sh", "echo  good")
        .skillodds("resume --max-trials 10")
        .exits(2)
        .says("the agent's version");
}

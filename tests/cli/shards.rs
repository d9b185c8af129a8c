//! `--shard` and `merge`.

use crate::support::{Project, SAY_GOOD, Server, cases_at};

fn shard(project: &Project, which: &str, flags: &str) -> crate::support::Ran {
    project.simulate(&format!("--shard {which} --out shards/{} {flags}", which.replace('/', "-")))
}

#[test]
fn merged_shards_have_the_very_counts_of_one_run() {
    let suite = cases_at(&[0.0, 0.1, 0.5, 0.05], [0, 0])
        .replace("prompt: p", "prompt: [p, q]")
        .replace("simulate: [", "simulate: [{weight: 0.02, steps: {error: down}}, ");
    for gate in ["--samples 31", "--samples auto"] {
        let (project, flags) =
            (Project::new(&suite), format!("{gate} --baseline no-skill --seed 9 --json"));
        for index in 1..=5 {
            let report = shard(&project, &format!("{index}/5"), &flags).exits(0).json();
            assert_eq!(report["verdict"], "incomplete");
            let arms = |case: &serde_json::Value| {
                [&case["candidate"]["trials"], &case["baseline"]["trials"]]
                    .map(serde_json::Value::as_u64)
            };
            assert!(
                gate.ends_with("auto")
                    || report["cases"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(arms)
                        .all(|[new, old]| new == old && new >= Some(6))
            );
        }
        let merged = project.skillodds("merge shards --out all --json");
        assert_eq!(
            project.skillodds("export . --format csv").stdout.lines().count() as u64,
            merged.json()["spent"]["trials"].as_u64().unwrap() + 1
        );
        assert_eq!(merged.counts(), project.simulate(&flags).exits(1).counts());
    }
}

#[test]
fn a_missing_shard_gives_no_verdict_and_a_duplicate_counts_once() {
    let (project, flags) = (Project::new(&cases_at(&[0.0], [0, 0])), "--samples 30 --seed 1");
    for which in ["1/3", "3/3"] {
        shard(&project, which, flags).exits(0).says("`merge` gives the verdict");
    }
    project
        .skillodds("merge shards/1-3 shards/2-3 shards/3-3 --out all")
        .exits(3)
        .says("missing or unfinished: 2.");
    project.skillodds("merge shards --out partial").exits(3);
    shard(&project, "2/3", flags).exits(0);
    project.simulate(&format!("{flags} --shard 2/3 --out shards/again")).exits(0);
    project
        .skillodds("merge shards shards/1-3 --out all")
        .exits(0)
        .says("0/30")
        .says("Shard 2 was run more than once");
    assert_eq!(project.skillodds("export").stdout.matches("\"used\":true").count(), 30);
    project.simulate("--samples 30 --seed 2 --shard 2/3 --out other").exits(0);
    project.skillodds("merge shards other").exits(2).says("different plans").says("the seed");
}

#[test]
fn a_shard_has_its_share_of_the_budget_and_takes_up_its_own_folder() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    let run =
        |flags: &str| project.run(&server, &format!("--samples 40 --seed 1 --shard 2/4 {flags}"));
    run("--max-tokens 2000").exits(3).says("has not run all of its share");
    assert_eq!(server.requests().len(), 5);
    run("--max-trials 40").exits(0);
    run("").exits(0).says("nothing left to run");
    assert_eq!(server.requests().len(), 10);
    run("--out r").exits(0);
    project.skill("s", "demo", "Other.");
    run("--out r").exits(2).says("SKILL.md of demo");
}

#[test]
fn a_shard_that_cannot_work_is_refused() {
    for (flags, words) in [
        ("1/2", "needs `--seed`"),
        ("0/2 --seed 1", "count from 1"),
        ("3/2 --seed 1", "no shard 3 of 2"),
        ("1/2 --seed 1 --junit r.xml", "cannot be used with"),
    ] {
        Project::new(&cases_at(&[0.0], [0, 0]))
            .simulate(&format!("--shard {flags}"))
            .exits(2)
            .says(words);
    }
}

#[test]
fn running_a_shard_again_elsewhere_does_not_erase_its_failure() {
    let project = Project::new(&SAY_GOOD.replace("good}", "good, critical: true}"));
    let flags = "--samples 40 --seed 1 --shard";
    project
        .run(&Server::saying("bad"), &format!("{flags} 1/2 --max-trials 2 --out shards/a"))
        .exits(3);
    for which in [1, 2] {
        project
            .run(&Server::saying("good"), &format!("{flags} {which}/2 --out shards/{which}"))
            .exits(0);
    }
    project.skillodds("merge shards").exits(1).says("0/40").says("broke a critical check");
}

//! The recipes, on real schedulers.

use crate::support::{Project, Ran, assert_only_loopback, cases_at};

const FLAGS: &str = "--agent simulated --samples 24 --baseline no-skill";

/// Runs a script of `tests/clusters`, which must leave the merged run in `batch/merged`.
fn merged_by(script: &str, project: &Project) -> Ran {
    assert_only_loopback();
    let (root, binary) =
        (env!("CARGO_MANIFEST_DIR"), std::path::Path::new(env!("CARGO_BIN_EXE_skillodds")));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    // Its daemons end with the namespace.
    let mut command = project.program("unshare");
    command.args([
        "--net",
        "--uts",
        "--pid",
        "--fork",
        "--mount-proc",
        "bash",
        &format!("{root}/tests/clusters/{script}"),
    ]);
    let ran = Ran::from(
        command
            .env("PATH", path)
            .env("RECIPES", format!("{root}/recipes"))
            .env("FLAGS", FLAGS)
            .env("SEED", "7")
            .output()
            .unwrap(),
    )
    .exits(0);
    assert_eq!(
        project.skillodds("report batch/merged --json").counts(),
        project.simulate(&format!("{FLAGS} --seed 7 --concurrency 48 --json")).counts()
    );
    ran
}

#[test]
#[ignore = "needs Slurm and root"]
fn the_slurm_recipe_survives_a_shard_that_is_killed_and_requeued() {
    let project = Project::new(&cases_at(&[0.3], [6000, 200]));
    merged_by("slurm.sh", &project);
    let journal = project.read("batch/shards/2/trials.jsonl");
    assert!(
        journal.matches("\"event\":\"open\"").count() == 2
            && journal.matches("\"event\":\"close\"").count() == 1
            && journal.contains("\"from\":")
    );
}

#[test]
#[ignore = "needs a Kubernetes control plane and root"]
fn a_kubernetes_api_server_accepts_the_jobs() {
    merged_by("kubernetes.sh", &Project::new(&cases_at(&[0.3], [0, 0])))
        .says("job.batch/skillodds-merge created");
}

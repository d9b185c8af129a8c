//! The GitHub Action's script, with a stand-in for `gh`.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::support::{Project, Ran, cases_at};

fn step(project: &Project, name: &str, arguments: &str) -> Ran {
    let binary = Path::new(env!("CARGO_BIN_EXE_skillodds")).with_file_name("");
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/recipes/action.sh"));
    command.arg(name).current_dir(project.path("")).env_clear();
    command.env(
        "PATH",
        format!("{}:{}:/usr/bin:/bin", project.path("bin").display(), binary.display()),
    );
    command
        .env("RUNNER_TEMP", project.path("temp"))
        .env("GITHUB_STEP_SUMMARY", project.path("summary"));
    command.envs([
        ("ARGS", arguments),
        ("GITHUB_JOB", "gate"),
        ("GITHUB_REPOSITORY", "o/r"),
        ("PULL_REQUEST", "7"),
    ]);
    command.output().unwrap().into()
}

#[test]
#[ignore = "needs bash"]
fn it_keeps_the_exit_code_and_one_comment() {
    let project = Project::new(&cases_at(&[1.0], [0, 0]));
    project.write("bin/gh", "#!/bin/sh\ncase $* in *--paginate*) cat ids ;; *) echo \"$4 $5\" >>calls; echo 42 >ids ;; esac\n").write("ids", "");
    std::fs::set_permissions(project.path("bin/gh"), PermissionsExt::from_mode(0o755)).unwrap();

    step(&project, "run", "s\n--agent simulated").exits(1);
    step(&project, "comment", "").exits(0);
    assert!(
        project.read("summary").contains("FAIL (simulated)")
            && project
                .read("temp/skillodds/comment.md")
                .starts_with("<!-- skillodds gate -->\n###")
    );
    step(&project, "run", "s --changed $(touch${IFS}ran)").exits(2);
    step(&project, "comment", "").exits(0);
    assert!(
        project.read("temp/skillodds/comment.md").contains("no result (exit 2)")
            && !project.path("ran").exists()
    );
    assert_eq!(
        project.read("calls"),
        "POST repos/o/r/issues/7/comments\nPATCH repos/o/r/issues/comments/42\n"
    );
}

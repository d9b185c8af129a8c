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

#[test]
#[ignore = "needs curl and shasum"]
fn a_release_is_downloaded_and_a_damaged_one_is_built_instead() {
    let (project, root, tag) =
        (Project::empty(), env!("CARGO_MANIFEST_DIR"), concat!("v", env!("CARGO_PKG_VERSION")));
    let folder = project.path(&format!("o/r/releases/download/{tag}"));
    let mut archive = project.program(&format!("{root}/scripts/archive.sh"));
    Ran::from(
        archive
            .env("SKILLODDS", env!("CARGO_BIN_EXE_skillodds"))
            .arg(tag)
            .arg(&folder)
            .output()
            .unwrap(),
    )
    .exits(0);
    project.write("bin/cargo", "#!/bin/sh\necho building\n");
    std::fs::set_permissions(
        project.path("bin/cargo"),
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let install = |temporary: &str| {
        project.write(&format!("{temporary}/path"), "");
        let mut step = project.program(&format!("{root}/recipes/action.sh"));
        step.arg("install").envs([
            ("ACTION_REF", tag),
            ("ACTION_REPOSITORY", "o/r"),
            ("GITHUB_ACTION_PATH", root),
        ]);
        step.env("PATH", format!("{}:/usr/bin:/bin", project.path("bin").display()))
            .env("GITHUB_SERVER_URL", format!("file://{}", project.path("").display()));
        let ran = Ran::from(
            step.env("RUNNER_TEMP", project.path(temporary))
                .env("GITHUB_PATH", project.path(temporary).join("path"))
                .output()
                .unwrap(),
        )
        .exits(0);
        (
            ran.stdout.contains("building"),
            project.path(temporary).join("skillodds-install/bin/skillodds").exists(),
        )
    };
    assert_eq!(install("first"), (false, true));
    let archive = folder
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .find(|path| path.extension().unwrap() == "gz")
        .unwrap();
    std::io::Write::write_all(
        &mut std::fs::File::options().append(true).open(archive).unwrap(),
        b"\0",
    )
    .unwrap();
    assert_eq!(install("second"), (true, false));
}

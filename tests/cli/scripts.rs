//! Tests of a skill's own programs.

use serde_json::json;

use crate::support::{Project, SAY_GOOD, Server};

fn project(scripts: &str, cases: &str) -> Project {
    let project = Project::new(&format!("scripts:\n{scripts}\n{cases}"));
    project
        .write("s/bin/echo.sh", "echo \"$1\"; cat; cat data.txt >&2; exit $2\n")
        .write("s/f/data.txt", "from the fixture");
    project
}

#[test]
fn a_suite_of_only_scripts_needs_no_agent() {
    let project = project(
        "- {name: all, run: sh bin/echo.sh, args: ['$(no) x', 3], stdin: fed, fixture: f, exit: 3, stdout: {equals: \"$(no) x\\nfed\"}, stderr: fixture}\n\
         - {name: json, run: cat, stdin: {a: 1, b: 2}, stdout: {json: {a: 1}}, tags: quick}",
        "",
    );
    project.skillodds("check").exits(0).says("2 script tests");
    project.skillodds("run --sandbox none").exits(0).says("PASS  2 of 2 script tests passed");
    project.skillodds("run --sandbox none --tag quick").exits(0).says("1 of 1 script test passed");
}

#[test]
fn a_failure_fails_the_gate_before_any_trial() {
    let server = Server::saying("good");
    for (test, why) in [
        ("run: 'echo boom >&2; exit 1'", "it exited with 1, not 0: boom"),
        ("run: echo a, stdout: b", "its stdout does not match: \"a\""),
        ("run: sleep 600, seconds: 200ms", "it ran too long"),
    ] {
        let project =
            project(&format!("- {{name: t, {test}}}\n- {{name: fine, run: 'true'}}"), SAY_GOOD);
        project
            .run(&server, "--sandbox none")
            .exits(1)
            .says("1 of 2 script tests failed")
            .says(why)
            .says("No trial was started");
        project.run(&server, "--sandbox none --no-gate").exits(1);
        let report = project.skillodds("report --json").exits(1).json();
        assert_eq!(
            json!([
                report["verdict"],
                report["scripts"][0]["verdict"],
                report["scripts"][1]["verdict"]
            ]),
            json!(["fail", "fail", "pass"])
        );
    }
    assert!(server.requests().is_empty());
    project("- {name: t, run: 'true'}", SAY_GOOD)
        .run(&server, "--sandbox none")
        .exits(0)
        .says("1 script test passed");
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn a_missing_program_is_bad_input_and_a_removed_test_is_reported() {
    project("- {name: t, run: no-such-python x.py}", "")
        .skillodds("run --sandbox none")
        .exits(2)
        .says("there is no `no-such-python`");
    let project = project("- {name: kept, run: 'true'}\n- {name: dropped, run: 'false'}", "");
    project.commit().write("s/a.odds.yaml", "scripts: [{name: kept, run: 'true'}]");
    project
        .skillodds("run --sandbox none --changed HEAD")
        .exits(0)
        .says("\"dropped\": the script test was removed or changed");
    project.commit().skillodds("run --sandbox none --changed HEAD").exits(0).says("nothing to run");
}

#[test]
fn a_script_meets_the_suites_stand_ins_and_stops_at_a_failure() {
    project("- {name: t, run: psql, stdout: stood in}", "commands: {psql: stood in}")
        .skillodds("run --sandbox none")
        .exits(0);
    project("- {name: t, run: \"false\\necho hi\"}", "").skillodds("run --sandbox none").exits(1);
}

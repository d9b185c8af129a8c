//! Tries in the real sandbox, at no cost, what would otherwise fail in every trial.

use std::time::Duration;

use skillodds_suites::{Fault, Problem, excerpt};

use crate::sandbox::{Role, Sandbox, Session, SessionSpec};

const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) fn broken(Fault { message, .. }: Fault) -> Problem {
    Problem::error(message, "correct that; no trial can start until it works")
}

pub(crate) async fn has_programs(sandbox: &Sandbox, programs: &[String]) -> Result<(), Problem> {
    if programs.is_empty() {
        return Ok(());
    }
    let mut session = Session::start(sandbox, SessionSpec::default()).await.map_err(broken)?;
    let found = find_programs(sandbox, &mut session, Role::Suite, programs).await;
    session.close().await;
    found
}

pub(crate) async fn find_programs(
    sandbox: &Sandbox,
    session: &mut Session,
    role: Role,
    programs: &[String],
) -> Result<(), Problem> {
    if programs.is_empty() {
        return Ok(());
    }
    let mut program = session.shell(
        role,
        r#"while read -r name; do command -v "$name" >/dev/null || echo "$name"; done"#,
    );
    program.stdin = programs.iter().map(|name| format!("{name}\n")).collect();
    let ran = session.capture(program, PATIENCE).await.map_err(broken)?;
    if ran.exit != Some(0) {
        return Err(Problem::error(
            format!("the sandbox's shell {}", ran.describe()),
            "use an image that has `sh`",
        ));
    }
    match ran.stdout.lines().collect::<Vec<_>>().join("` or `").as_str() {
        "" => Ok(()),
        missing => Err(Problem::error(
            format!("there is no `{missing}` in the sandbox ({})", sandbox.info().kind.name()),
            sandbox.advice(),
        )),
    }
}

pub(crate) async fn version_of(sandbox: &Sandbox, program: &str) -> Result<String, Problem> {
    let mut session = Session::start(sandbox, SessionSpec::default()).await.map_err(broken)?;
    let ran =
        session.capture(session.program(Role::Suite, &[program, "--version"]), PATIENCE).await;
    session.close().await;
    match ran.map_err(broken)? {
        ran if ran.exit == Some(0) => Ok(excerpt(&ran.stdout, 80)),
        ran => Err(Problem::error(
            format!("in the sandbox, `{program} --version` {}", ran.describe()),
            sandbox.advice(),
        )),
    }
}

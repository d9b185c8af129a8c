//! Standard output carries the result, and standard error everything else. Colour is stripped for
//! pipes and under `NO_COLOR`.

use std::io::{ErrorKind, Write};

use serde::Serialize;
use skillodds_suites::Problem;

use crate::exit::Failure;

/// A reader that has gone away is no failure, and must not change the exit code.
pub(crate) fn result(text: &str) -> Result<(), Failure> {
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(unwritable(&error)),
        _ => Ok(()),
    }
}

pub(crate) fn json(value: &impl Serialize) -> Result<(), Failure> {
    result(&(serde_json::to_string_pretty(value).map_err(|error| unwritable(&error))? + "\n"))
}

fn unwritable(error: &dyn std::error::Error) -> Failure {
    let message = format!("cannot write to standard output: {error}");
    Failure::after_start(Problem::error(message, "`skillodds report` prints a stored run again"))
}

pub(crate) fn aside(text: &str) {
    // With standard error closed there is nobody left to tell.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub(crate) fn problems(problems: &[Problem]) {
    aside(&skillodds_reports::problems(problems));
}

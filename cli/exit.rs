//! Exit codes. Scripts rely on them.

use std::process::ExitCode;

use skillodds_engine::{Stop, StoreError, Summary};
use skillodds_reports::ReportError;
use skillodds_suites::Problem;

use crate::output;

pub(crate) const HELP: &str = "\
Exit codes:
  0         every case passed
  1         the gate failed
  2         bad usage or input; nothing was spent
  3         no verdict: no case failed, but a budget, errors or a missing shard left one unfinished
  130, 143  interrupted; the run can be resumed";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success,
    GateFailed,
    BadInput,
    NoVerdict,
    Interrupted { signal: u8 },
}

impl Exit {
    pub(crate) fn of(summary: &Summary) -> Self {
        match (summary.is_gate_failed(), summary.is_finished()) {
            (true, _) => Self::GateFailed,
            (_, true) => Self::Success,
            _ => Self::NoVerdict,
        }
    }

    /// Only the process that got the signal reports it.
    pub(crate) fn of_live_run(summary: &Summary) -> Self {
        match summary.stopped {
            Some(Stop::Interrupted { signal }) => Self::Interrupted { signal },
            _ => Self::of(summary),
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Success => 0,
            Exit::GateFailed => 1,
            Exit::BadInput => 2,
            Exit::NoVerdict => 3,
            Exit::Interrupted { signal } => signal.saturating_add(128),
        })
    }
}

/// Why a command could not do its job.
pub(crate) struct Failure {
    problems: Vec<Problem>,
    exit: Exit,
}

impl Failure {
    /// For a failure once trials may have been paid for, which exit code 2 would deny.
    pub(crate) fn after_start(error: impl Into<Self>) -> Self {
        Self { exit: Exit::NoVerdict, ..error.into() }
    }

    pub(crate) fn report(self) -> Exit {
        output::problems(&self.problems);
        self.exit
    }
}

impl From<Vec<Problem>> for Failure {
    fn from(problems: Vec<Problem>) -> Self {
        Self { problems, exit: Exit::BadInput }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        vec![problem].into()
    }
}

impl From<StoreError> for Failure {
    fn from(error: StoreError) -> Self {
        Vec::from(error).into()
    }
}

impl From<ReportError> for Failure {
    fn from(error: ReportError) -> Self {
        match error {
ReportError::Store(error) => error.into(),
other => Problem::error(other.to_string(), "check the path, its permissions and the free space; a stored run can be reported again").into(),
}
    }
}

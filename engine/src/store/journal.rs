//! `trials.jsonl`: one record a line, only ever appended to. This is a stored format.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use skillodds_sampler::ScriptOutcome;
use skillodds_suites::{Outcome, Trace};

use super::{StoreError, failed};
use crate::{Arm, FORMAT, Plan};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Record {
    /// An invocation begins.
    Open {
        format: u32,
        at: String,
    },
    Script {
        /// Its position in the plan.
        script: usize,
        #[serde(flatten)]
        outcome: ScriptOutcome,
    },
    Start(Trial),
    End(Box<TrialEnd>),
    /// A trial that cost nothing here: one of an earlier run in this run's baseline, or one that is replayed.
    Reused(Box<TrialEnd>),
    /// The case needs no more trials. This only marks the moment: no verdict is read from it.
    Settled {
        case: usize,
    },
    /// The invocation ends. A journal without this is of a run that was killed, or is still going.
    Close {
        seconds: f64,
        stop: Option<Stop>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trial {
    /// The run's id and the trial's number in start order, so it is unique across runs.
    pub id: String,
    /// The position of its case in the plan.
    pub case: usize,
    pub arm: Arm,
    /// Which of the arm's samples this is, from 0.
    pub sample: u32,
    /// How many errors this sample had before.
    pub attempt: u32,
    pub wording: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrialEnd {
    #[serde(flatten)]
    pub trial: Trial,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub trace: Trace,
}

/// Why a run ended before its plan did.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Stop {
    Budget {
        cap: Cap,
    },
    /// No trial can work: a bad key, no credit, or a budget that cannot be measured.
    Fatal {
        message: String,
    },
    Interrupted {
        signal: u8,
    },
    /// A script test did not pass, so no trial was started.
    Scripts,
    /// The journal has no end.
    Unclosed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cap {
    Cost,
    Tokens,
    Trials,
    Time,
}

impl Trial {
    /// The short form of the id, which is enough within one run.
    pub fn number(&self) -> &str {
        self.id.rsplit('-').next().unwrap_or(&self.id)
    }
}

pub(crate) struct Journal {
    path: PathBuf,
    file: File,
    line: Vec<u8>,
}

impl Journal {
    pub(super) fn append_to(path: PathBuf) -> Result<Self, StoreError> {
        let file = File::options().append(true).open(&path).map_err(failed("open", &path))?;
        Ok(Self { path, file, line: Vec::new() })
    }

    /// Unbuffered: once this returns, the record survives the death of the process.
    pub(crate) fn append(&mut self, record: &Record) -> Result<(), StoreError> {
        self.line.clear();
        let mut write = || {
            serde_json::to_writer(&mut self.line, record)?;
            self.line.push(b'\n');
            self.file.write_all(&self.line)?;
            if matches!(record, Record::Close { .. }) { self.file.sync_data() } else { Ok(()) }
        };
        write().map_err(failed("write", &self.path))
    }
}

pub(super) fn read(
    path: &Path,
    plan: &Plan,
    mut visit: impl FnMut(Record) -> Result<(), String>,
) -> Result<(), StoreError> {
    let mut reader =
        BufReader::with_capacity(1 << 16, File::open(path).map_err(failed("read", path))?);
    let mut bytes = Vec::new();
    for line in 1.. {
        bytes.clear();
        reader.read_until(b'\n', &mut bytes).map_err(failed("read", path))?;
        let damaged = |cause| StoreError::Damaged { path: path.to_owned(), line, cause };
        match serde_json::from_slice(&bytes) {
            // The end of the file, or a last line that a crash tore.
            Err(_) if !bytes.ends_with(b"\n") => break,
            Err(error) => return Err(damaged(error.to_string())),
            Ok(Record::Open { format, .. }) if format > FORMAT => {
                return Err(StoreError::TooNew { path: path.to_owned(), found: format });
            }
            Ok(record) if !fits(&record, plan) => {
                return Err(damaged("this trial is not in the plan".into()));
            }
            Ok(record) => visit(record).map_err(damaged)?,
        }
    }
    Ok(())
}

fn fits(record: &Record, plan: &Plan) -> bool {
    let trial = match record {
        Record::Start(trial) => trial,
        Record::End(end) | Record::Reused(end) => &end.trial,
        Record::Script { script, .. } => return *script < plan.scripts.len(),
        Record::Open { .. } | Record::Settled { .. } | Record::Close { .. } => return true,
    };
    let case = plan.cases.get(trial.case).filter(|case| match record {
        Record::Reused(_) if plan.replay_of.is_none() => {
            trial.arm == Arm::Baseline && case.baseline_reused_from.is_some()
        }
        _ => trial.id.starts_with(&plan.id),
    });
    case.is_some_and(|case| {
        case.has(trial.arm) && trial.sample < case.samples && trial.wording < case.prompts.len()
    })
}

//! `skillodds report`

use std::path::{Path, PathBuf};

use skillodds_engine::{RunFolder, Summary};
use skillodds_suites::{Disk, Files, Project};

use crate::exit::{Exit, Failure};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The run's folder [default: the project's latest run]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

/// How a result is given, by `run` and `report` alike.
#[derive(clap::Args)]
pub(crate) struct Formats {
    /// Print the result as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

impl Formats {
    pub(crate) fn write(&self, summary: &Summary, folder: &RunFolder) -> Result<(), Failure> {
        if self.json {
            return output::json(summary);
        }
        output::result(&skillodds_reports::result(
            summary,
            &Disk { boundary: None }.show(folder.path()),
        ))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let folder = open(arguments.folder.as_deref())?;
    let summary = Summary::of(&folder)?;
    arguments.formats.write(&summary, &folder)?;
    Ok(Exit::of(&summary))
}

pub(crate) fn open(folder: Option<&Path>) -> Result<RunFolder, Failure> {
    Ok(match folder {
        Some(folder) => RunFolder::open(folder)?,
        None => RunFolder::latest(&Project::around(&[])?.root)?,
    })
}

//! `skillodds report`

use std::path::{Path, PathBuf};

use skillodds_engine::{RunFolder, Summary};
use skillodds_suites::Project;

use crate::exit::{Exit, Failure};
use crate::formats::Formats;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The run's folder [default: the project's latest run]
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let folder = open(arguments.folder.as_deref())?;
    let summary = Summary::of(&folder)?;
    arguments.formats.check()?;
    arguments.formats.write(&summary, &folder)?;
    Ok(Exit::of(&summary))
}

pub(crate) fn open(folder: Option<&Path>) -> Result<RunFolder, Failure> {
    Ok(match folder {
        Some(folder) => RunFolder::open(folder)?,
        None => RunFolder::latest(&Project::around(&[])?.root)?,
    })
}

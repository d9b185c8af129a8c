//! The runs that `dashboard` and `export` read.

use std::path::PathBuf;

use skillodds_engine::{RunFolder, Runs};
use skillodds_reports::counted;
use skillodds_suites::{Problem, Project};

use crate::exit::Failure;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct StoredRuns {
    /// Run folders, or folders that hold them [default: the project's runs]
    #[arg(value_name = "DIR")]
    folders: Vec<PathBuf>,
    /// Take the simulated runs, although there are live ones
    #[arg(long)]
    simulated: bool,
}

impl StoredRuns {
    pub(crate) fn read(&self) -> Result<Runs, Failure> {
        let (runs, left_out) = Runs::read(
            RunFolder::under(&self.folders, &Project::around(&[])?.root)?,
            self.simulated,
        )?;
        let (kind, other) =
            if self.simulated { ("simulated", "live run") } else { ("live", "simulated run") };
        if runs.0.is_empty() {
            return Err(Problem::error(
                format!("there is no {kind} run with a case here"),
                "name other folders",
            )
            .into());
        }
        if left_out > 0 {
            output::aside(&format!(
                "Left out {}, since the two kinds never mix.\n",
                counted(left_out, other)
            ));
        }
        Ok(runs)
    }
}

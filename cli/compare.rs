//! `skillodds compare`

use std::path::PathBuf;

use skillodds_engine::{RunFolder, Summary, Verdict};

use crate::exit::{Exit, Failure};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The folder of the run to compare with
    #[arg(value_name = "FIRST")]
    first: PathBuf,
    /// The folder of the run that may be worse
    #[arg(value_name = "SECOND")]
    second: PathBuf,
    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (first, second) = (RunFolder::open(&arguments.first)?, RunFolder::open(&arguments.second)?);
    let compared = skillodds_engine::compare(
        (first.plan(), &Summary::of(&first)?),
        (second.plan(), &Summary::of(&second)?),
    )?;
    if arguments.json {
        output::json(&compared)?;
    } else {
        output::result(&skillodds_reports::comparison(&compared))?;
    }
    Ok(match compared.verdict {
        Verdict::Pass => Exit::Success,
        Verdict::Fail => Exit::GateFailed,
        Verdict::Incomplete => Exit::NoVerdict,
    })
}

//! `skillodds compare`

use std::path::PathBuf;

use skillodds_engine::{RunFolder, Verdict};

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
    /// Also fail on any difference in what the agent did
    #[arg(long, alias = "gate-behavior")]
    gate_behaviour: bool,

    /// Print the comparison as JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (first, second) = (RunFolder::open(&arguments.first)?, RunFolder::open(&arguments.second)?);
    let compared = skillodds_engine::compare(&first, &second, arguments.gate_behaviour)?;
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

//! `skillodds plan`

use skillodds_suites::values;

use crate::exit::{Exit, Failure};
use crate::output;
use crate::request_flags::RequestFlags;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    request: RequestFlags,
    /// A true violation rate to give the odds for; may be repeated
    #[arg(long = "rate", value_name = "RATE", value_parser = values::rate, default_values = ["5%", "15%", "30%"], help_heading = "Output")]
    rates: Vec<f64>,
    /// Print the plan as JSON
    #[arg(long, help_heading = "Output")]
    json: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (project, config, request) = arguments.request.resolve()?;
    let forecast = skillodds_engine::forecast(&project, &config, &request, &arguments.rates)?;
    if arguments.json {
        output::json(&forecast)?;
    } else {
        output::result(&skillodds_reports::forecast(&forecast))?;
    }
    Ok(Exit::Success)
}

//! `skillodds completions`

use clap_complete::Shell;

use crate::exit::{Exit, Failure};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[arg(ignore_case = true)]
    shell: Shell,
}

pub(crate) fn run(arguments: &Arguments, mut command: clap::Command) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut command, "skillodds", &mut script);
    output::result(&String::from_utf8_lossy(&script))?;
    Ok(Exit::Success)
}

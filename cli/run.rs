//! `skillodds run`

use std::path::PathBuf;

use skillodds_engine::{Prepared, RunFolder, Summary, execute, prepare};
use skillodds_reports::Progress;
use skillodds_suites::Problem;

use crate::exit::{Exit, Failure};
use crate::formats::Formats;
use crate::request_flags::RequestFlags;
use crate::{output, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    request: RequestFlags,
    /// The run's folder [default: .skillodds/runs/<time>-<id>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let runtime = tokio::runtime::Runtime::new().map_err(cannot_start)?;
    let result = runtime.block_on(prepare_and_run(arguments));
    // A name lookup that hangs must not hold up the exit.
    runtime.shutdown_background();
    result
}

async fn prepare_and_run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (mut project, config, request) = arguments.request.resolve()?;
    project.outputs = arguments.formats.existing();
    let prepared = prepare(&project, &config, &request).await?;
    output::problems(&prepared.warnings);

    arguments.formats.check()?;
    let mut folder = RunFolder::create(&prepared.plan, arguments.out.as_deref(), &project.root)?;
    arguments.formats.clear()?;
    run_trials(&prepared, &folder).await.map_err(Failure::after_start)?;
    let summary = Summary::of(&folder).map_err(Failure::after_start)?;
    let stored = folder.store_summary(&summary);
    arguments.formats.write(&summary, &folder)?;
    stored.map_err(Failure::after_start)?;
    Ok(Exit::of_live_run(&summary))
}

async fn run_trials(prepared: &Prepared, folder: &RunFolder) -> Result<(), Failure> {
    let mut progress = Progress::start(&prepared.plan);
    let interrupts = signals::listen(progress.voice()).map_err(cannot_start)?;
    Ok(execute(prepared, folder, interrupts, &mut |record| progress.observe(record)).await?)
}

fn cannot_start(error: std::io::Error) -> Problem {
    Problem::error(
        format!("cannot start: {error}"),
        "check this machine's limits on threads and open files",
    )
}

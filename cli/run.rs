//! `skillodds run`

use std::path::PathBuf;

use skillodds_engine::{Claim, Prepared, Request, RunFolder, Shard, Summary, execute, prepare};
use skillodds_reports::Progress;
use skillodds_suites::{Config, Problem, Project};

use crate::exit::{Exit, Failure};
use crate::formats::Formats;
use crate::request_flags::RequestFlags;
use crate::{invocation, output, runtime, signals};

#[derive(clap::Parser)]
#[command(name = "skillodds run", args_override_self = true, about = None)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pub(crate) request: RequestFlags,

    /// Run one share of the trials, for `merge`; needs --seed
    #[arg(long, value_name = "I/N", help_heading = "Selection", conflicts_with_all = ["html", "markdown", "junit", "plots"])]
    pub(crate) shard: Option<Shard>,

    /// The run's folder [default: .skillodds/runs/<time>-<id>]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    out: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) formats: Formats,
}

impl Arguments {
    pub(crate) fn resolve(&self) -> Result<(Project, Config, Request), Vec<Problem>> {
        let (mut project, config, mut request) = self.request.resolve()?;
        (project.outputs, request.shard) = (self.formats.existing(), self.shard);
        Ok((project, config, request))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let (project, config, request) = arguments.resolve()?;
    start(&project, &config, &request, arguments)
}

pub(crate) fn start(
    project: &Project,
    config: &Config,
    request: &Request,
    arguments: &Arguments,
) -> Result<Exit, Failure> {
    runtime::block_on(async {
        let mut prepared = prepare(project, config, request).await?;
        prepared.plan.invocation = invocation::of(std::env::args_os().skip(2));
        output::problems(&prepared.warnings);
        arguments.formats.check()?;
        let path =
            arguments.out.clone().unwrap_or_else(|| prepared.plan.default_folder(&project.root));
        if arguments.shard.is_none() || !RunFolder::is_at(&path) {
            let claim = Claim::create(&prepared.plan, arguments.out.as_deref(), &project.root)?;
            return finish(prepared, claim, &arguments.formats).await;
        }
        // A scheduler is trying this shard again.
        let mut claim = Claim::take(&RunFolder::open(&path)?)?;
        let summary = Summary::of(claim.folder())?;
        prepared.check_is_same(claim.folder())?;
        if summary.is_resumable() {
            finish(prepared.continuing(&mut claim)?, claim, &arguments.formats).await
        } else {
            report_finished(claim, summary, &arguments.formats)
        }
    })
}

pub(crate) async fn finish(
    prepared: Prepared,
    mut claim: Claim,
    formats: &Formats,
) -> Result<Exit, Failure> {
    formats.clear()?;
    let mut progress = Progress::start(&prepared.plan);
    let interrupts = signals::listen(progress.voice()).map_err(runtime::cannot_start)?;
    let ran =
        execute(&prepared, &mut claim, interrupts, &mut |record| progress.observe(record)).await;
    drop(progress);
    // Its connections close while the summary is made.
    drop(prepared);
    ran.map_err(|error| {
        let help = format!(
            "what was written is safe: once that is mended, run `skillodds resume {}`",
            claim.folder().path().display()
        );
        Failure::after_start(Problem::error(error.to_string(), help))
    })?;
    Ok(Exit::of_live_run(&conclude(&mut claim, formats)?))
}

/// The reports are written even if the summary cannot be stored.
pub(crate) fn conclude(claim: &mut Claim, formats: &Formats) -> Result<Summary, Failure> {
    let summary = Summary::of(claim.folder()).map_err(Failure::after_start)?;
    let stored = claim.store_summary(&summary);
    formats.write(&summary, claim.folder())?;
    stored.map_err(Failure::after_start)?;
    Ok(summary)
}

pub(crate) fn report_finished(
    mut claim: Claim,
    summary: Summary,
    formats: &Formats,
) -> Result<Exit, Failure> {
    let summary = claim.conclude(summary)?;
    output::aside("There is nothing left to run.\n");
    formats.write(&summary, claim.folder())?;
    Ok(Exit::of(&summary))
}

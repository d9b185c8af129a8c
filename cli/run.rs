//! `skillodds run`

use std::path::PathBuf;
use std::time::Duration;

use skillodds_engine::{Budget, Prepared, Request, RunFolder, Summary, execute, prepare};
use skillodds_reports::Progress;
use skillodds_suites::values::{self, Threshold};
use skillodds_suites::{Config, Problem, Project};

use crate::agent_flags::AgentFlags;
use crate::exit::{Exit, Failure};
use crate::report::Formats;
use crate::sandbox_flags::SandboxFlags;
use crate::{output, signals};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Suite files, skill folders, or trees to search [default: .]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// Valid trials of each case, in each arm [default: 10, or the fewest that can pass]
    #[arg(long, value_name = "N", value_parser = values::samples, help_heading = "Gate")]
    samples: Option<u32>,
    /// The highest violation rate to accept, as 10% or 0.1; `none` gates on regression alone [default: 30%]
    #[arg(long, value_name = "RATE", value_parser = values::threshold, help_heading = "Gate")]
    threshold: Option<Threshold>,
    /// Of the intervals and tests [default: 95%]
    #[arg(long, value_name = "LEVEL", value_parser = values::confidence, help_heading = "Gate")]
    confidence: Option<f64>,
    /// Past this share of errors, and at least five, a case has no verdict [default: 20%]
    #[arg(long, value_name = "RATE", value_parser = values::error_share, help_heading = "Gate")]
    max_errors: Option<f64>,
    /// Only measure: exit 0 whatever the rates
    #[arg(long, help_heading = "Gate")]
    no_gate: bool,
    /// Compare with the skill at a git ref, in a folder, or `no-skill`
    #[arg(long, value_name = "REF|FOLDER|no-skill", help_heading = "Gate")]
    baseline: Option<String>,
    /// Compare with another model of the same agent
    #[arg(long, value_name = "MODEL", help_heading = "Gate")]
    baseline_model: Option<String>,

    /// Only cases with this text in their name; may be repeated
    #[arg(long = "case", value_name = "TEXT", help_heading = "Selection")]
    cases: Vec<String>,
    /// Only cases with this tag; may be repeated
    #[arg(long = "tag", value_name = "TAG", help_heading = "Selection")]
    tags: Vec<String>,
    /// Only the skills and suites changed since this branch left REF; none is exit 0
    #[arg(long, value_name = "REF", help_heading = "Selection")]
    changed: Option<String>,

    #[command(flatten)]
    agent: AgentFlags,
    #[command(flatten)]
    sandbox: SandboxFlags,

    /// Trials in flight at once [default: 8]
    #[arg(long, value_name = "N", value_parser = values::concurrency, help_heading = "Budget")]
    concurrency: Option<u32>,
    /// Dollars, the judge's included
    #[arg(long, value_name = "USD", value_parser = values::dollars, help_heading = "Budget")]
    max_cost: Option<f64>,
    /// Tokens in and out, the judge's included
    #[arg(long, value_name = "N", value_parser = values::positive_count, help_heading = "Budget")]
    max_tokens: Option<u64>,
    /// Trials started, errors included
    #[arg(long, value_name = "N", value_parser = values::positive_count, help_heading = "Budget")]
    max_trials: Option<u64>,
    /// Wall time, such as 20m
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Budget")]
    max_time: Option<Duration>,

    /// Fixes the order of prompts, and the simulated agent's luck [default: random]
    #[arg(long, value_name = "N", help_heading = "Output")]
    seed: Option<u64>,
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
    let project = Project::around(&arguments.paths)?;
    let mut problems = Vec::new();
    let config = Config::load(&project.disk(), &project.root, &mut problems);
    let request = arguments.request(&config, &mut problems);
    if !problems.is_empty() {
        return Err(problems.into());
    }
    let prepared = prepare(&project, &config, &request).await?;
    output::problems(&prepared.warnings);

    let mut folder = RunFolder::create(&prepared.plan, arguments.out.as_deref(), &project.root)?;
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

impl Arguments {
    fn request(&self, config: &Config, problems: &mut Vec<Problem>) -> Request {
        let (agent, judge) = self.agent.resolve(config, problems).unzip();
        Request {
            samples: self.samples,
            threshold: self.threshold,
            confidence: self.confidence,
            max_errors: self.max_errors,
            no_gate: self.no_gate,
            case_filters: self.cases.clone(),
            tags: self.tags.clone(),
            changed: self.changed.clone(),
            baseline: self.baseline.clone(),
            baseline_model: self.baseline_model.clone(),
            agent,
            judge,
            sandbox: self.sandbox.resolve(config, problems),
            concurrency: self.concurrency.or(config.concurrency),
            budget: Budget {
                cost_usd: self.max_cost.or(config.max_cost),
                tokens: self.max_tokens.or(config.max_tokens),
                trials: self.max_trials.or(config.max_trials),
                seconds: self.max_time.or(config.max_time).map(|time| time.as_secs_f64()),
            },
            seed: self.seed,
        }
    }
}

//! `skillodds resume`

use std::path::Path;

use clap::Parser;
use skillodds_engine::{Claim, Invocation, RunFolder, Summary, prepare};
use skillodds_suites::Problem;

use crate::exit::{Exit, Failure};
use crate::{ablate, invocation, report, run, runtime};

#[derive(clap::Args)]
#[command(override_usage = "skillodds resume [DIR] [FLAGS OF RUN]")]
pub(crate) struct Arguments {
    /// The run's folder [default: the project's latest run], and any flags of `run` that leave the
    /// plan as it is: budgets such as --max-cost, --concurrency, the provider's limits, and the reports
    #[arg(value_name = "DIR", allow_hyphen_values = true, trailing_var_arg = true)]
    words: Vec<String>,
}

pub(crate) fn run(arguments: &Arguments) -> Result<Exit, Failure> {
    let mut words = arguments.words.clone();
    let given = parse(&words).run;
    let named = match &given.request.paths[..] {
        [] => None,
        [only] => words.iter().position(|word| Path::new(word) == only).map(|at| words.remove(at)),
        _ => return Err(Problem::error("`resume` takes one run", "name one folder").into()),
    };
    let path = report::open(named.as_deref().map(Path::new))?
        .path()
        .canonicalize()
        .map_err(runtime::cannot_start)?;
    let mut claim = Claim::take(&RunFolder::open(&path)?)?;
    let (old, summary) = (claim.folder().plan().clone(), Summary::of(claim.folder())?);
    given.formats.check()?;
    if !summary.is_resumable() {
        return run::report_finished(claim, summary, &given.formats);
    }
    let stored = old.invocation.as_ref().ok_or_else(|| {
        Problem::error("this run does not say how it was started", "start a new run")
    })?;
    let words = invocation::extended(stored, words)?;
    let (ablate::Arguments { run: again, by, .. }, formats) =
        (parse(&words), given.formats.anchored());
    return_to(stored, &path);
    let formats = formats.or(again.formats);
    formats.check()?;
    let (mut project, config, mut request) = again.request.resolve()?;
    project.outputs = formats.existing();
    (request.seed, request.shard, request.reuse_baseline) =
        (request.seed.or(Some(old.seed)), again.shard, false);
    if old.is_ablation() {
        request = request.into_ablation(by)?;
    }
    // The ref may have moved on.
    request.baseline = old.baseline.and_then(|baseline| baseline.commit).or(request.baseline);
    runtime::block_on(async {
        let mut prepared = prepare(&project, &config, &request).await?;
        prepared.plan.invocation = invocation::of(&words);
        run::finish(prepared.continuing(&mut claim)?, claim, &formats).await
    })
}

/// Those of `ablate` take in those of `run`.
fn parse(words: &[String]) -> ablate::Arguments {
    ablate::Arguments::parse_from(["skillodds resume".to_owned()].iter().chain(words))
}

/// Where that folder is gone, the project may well be here instead.
fn return_to(stored: &Invocation, run_folder: &Path) {
    let _ = std::env::set_current_dir(run_folder.join(&stored.folder));
}

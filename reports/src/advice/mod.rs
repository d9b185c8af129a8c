//! What the evidence does and does not show, and what to do next, as plain sentences.

pub(crate) mod ablation;
mod cases;
pub(crate) mod explain;
pub(crate) mod history;

pub(crate) use cases::{Tone, columns, details, status, troubled, verdict, weakenings};
use skillodds_engine::{Behaviour, Cap, CaseSummary, Reason, Stop, Summary, Verdict, WATCHED_RATE};
use skillodds_suites::values::exact_percent;
use skillodds_suites::{GateMode, excerpt};

use crate::figures::{chance, counted, grouped, p_value, percent, points};

/// A list under its title.
pub(crate) type Section = (Tone, &'static str, Vec<String>);

/// Whether there is a row for each case.
pub(crate) fn has_table(summary: &Summary) -> bool {
    !summary.cases.is_empty()
        && summary.stopped != Some(Stop::Scripts)
        && summary.shard.is_none()
        && summary.ablation.is_none()
}

/// The words after the verdict.
pub(crate) fn headline(summary: &Summary) -> String {
    if let Some(variants) = &summary.ablation {
        return ablation::headline(variants);
    }
    if let Some(shard) = summary.shard {
        return format!(
            "shard {shard} has {} its share; `merge` gives the verdict",
            if summary.is_finished() { "run" } else { "not run all of" }
        );
    }
    let total = summary.cases.len();
    let count =
        |test: fn(&CaseSummary) -> bool| summary.cases.iter().filter(|case| test(case)).count();
    let share = |part: usize| format!("{part} of {}", counted(total, "case"));
    let failed = count(CaseSummary::fails_the_run);
    let warned = count(|case| case.verdict == Verdict::Fail && case.gate == GateMode::Warn);
    let open = count(|case| !case.is_finished());
    let scripts = |verdict, words| {
        let part = summary.scripts.iter().filter(|script| script.verdict == verdict).count();
        (part > 0)
            .then(|| format!("{part} of {} {words}", counted(summary.scripts.len(), "script test")))
    };
    let of_scripts = scripts(Verdict::Fail, "failed")
        .or_else(|| scripts(Verdict::Incomplete, "could not be run"));
    if let Some(words) =
        of_scripts.or_else(|| scripts(Verdict::Pass, "passed").filter(|_| total == 0))
    {
        return words;
    }
    match summary.verdict {
        _ if total == 0 => "nothing to run".to_owned(),
        _ if !summary.gated && open == 0 => {
            format!("{}, with the gate off", counted(total, "case"))
        }
        Verdict::Fail
            if failed == 0 && summary.behaviour.as_ref().is_some_and(Behaviour::fails) =>
        {
            "the agent behaves differently".to_owned()
        }
        Verdict::Fail if summary.gated && failed == 0 => {
            "the suite as a whole regressed".to_owned()
        }
        Verdict::Fail if summary.gated => format!("{} failed", share(failed)),
        Verdict::Pass if warned > 0 => {
            format!("{} passed, and {warned} with `gate: warn` did not", share(total - warned))
        }
        Verdict::Pass => format!("{} passed", share(total)),
        _ if open == 0 => "a shard is missing".to_owned(),
        _ => format!("{} could not be finished", share(open)),
    }
}

pub(crate) fn reason(reason: Reason) -> &'static str {
    match reason {
        Reason::Critical => "broke a critical check",
        Reason::OverThreshold => "over the threshold",
        Reason::NotShownSafe => "not shown safe",
        Reason::Regressed => "regressed",
        Reason::FailedBeforeResume => "had failed before it was resumed",
        Reason::TooManyErrors => "too many errors",
        Reason::Unfinished => "unfinished",
        Reason::StaleBaseline => "its stored baseline is stale",
        Reason::StaleRecording => "the recording is stale",
    }
}

pub(crate) fn stop(stop: &Stop) -> String {
    match stop {
        Stop::Budget { cap } => format!("The run stopped at its {} budget.", cap_words(*cap).0),
        Stop::Fatal { message } => {
            format!("The run was stopped, since no trial could work: {message}")
        }
        Stop::Outage { message } => {
            format!("The run was stopped, since the provider is down: {message}")
        }
        Stop::Shards { missing } => format!(
            "These shards are missing or unfinished: {}.",
            excerpt(&missing.iter().map(u32::to_string).collect::<Vec<_>>().join(", "), 400)
        ),
        Stop::Interrupted { .. } => "The run was interrupted.".to_owned(),
        Stop::Scripts => "No trial was started.".to_owned(),
        Stop::Unclosed => "The run was killed, or is still going.".to_owned(),
    }
}

fn cap_words(cap: Cap) -> (&'static str, &'static str) {
    match cap {
        Cap::Cost => ("cost", "--max-cost"),
        Cap::Tokens => ("token", "--max-tokens"),
        Cap::Trials => ("trial", "--max-trials"),
        Cap::Time => ("time", "--max-time"),
    }
}

/// What each of a case's reasons means, in its own numbers.
pub(crate) fn explanations(case: &CaseSummary, summary: &Summary) -> Vec<String> {
    let rate = &case.candidate.rate;
    let threshold = case.threshold;
    let explain = |reason: &Reason| {
        match reason {
        Reason::Critical => Some("One violation of a critical check fails the case, whatever the rate.".to_owned()),
        Reason::OverThreshold | Reason::NotShownSafe if case.auto => Some(format!(
            "It broke too often to be shown under {threshold}, and was stopped after {}.", counted(rate.trials, "trial"),
        )),
        Reason::OverThreshold => Some(format!("The rate is at least {}, above the threshold of {threshold}.", percent(rate.lower?))),
        Reason::NotShownSafe => Some(format!(
            "The rate could be as high as {}. It may be under {threshold}, but {} cannot show that.",
            percent(rate.upper?), counted(rate.trials, "trial"),
        )),
        Reason::Regressed => case.comparison.map(|comparison| {
            let stop = if case.auto { ", allowing for the early stop" } else { "" };
            let mut text = format!("It violates more often than the baseline ({}{stop}).", p_value(comparison.adjusted_p));
            if comparison.lower <= 0.0 {
                text += " The test asks only whether it got worse, so it can say yes while the two-sided interval of the change still reaches 0.";
            }
            text
        }),
        Reason::StaleBaseline => Some("Another model now answers to this name. Run it once without `--reuse-baseline`.".to_owned()),
        Reason::StaleRecording => case.stale.clone(),
Reason::FailedBeforeResume => Some("No later trial could have saved it. Some of those that it failed on were drawn again, and that does not undo them.".to_owned()),
Reason::TooManyErrors => { let errors = case.candidate.errors + case.baseline.map_or(0, |arm| arm.errors);
            Some(format!("{} ended in an error. Errors count neither for the skill nor against it.", counted(errors, "trial")))
        }
        Reason::Unfinished => (case.verdict == Verdict::Fail && summary.gated && !case.auto).then(|| "It would have failed however its remaining trials had gone.".to_owned()),
    }
    };
    case.reasons.iter().filter_map(explain).collect()
}

pub(crate) fn evidence(summary: &Summary) -> Vec<String> {
    let mut lines = Vec::new();
    if summary.replay_of.is_some() {
        lines.push(
            "Stored traces were graded again, and no agent ran. This is no new evidence."
                .to_owned(),
        );
    }
    if summary.simulated && (summary.spent.trials > 0 || summary.replay_of.is_some()) {
        lines.push(
            "The agent was simulated: this tests the suite, and says nothing about a real model."
                .to_owned(),
        );
    }
    if summary.shard.is_some() || summary.ablation.is_some() {
        return lines;
    }
    if let Some(suite) = summary.suite_comparison.filter(|suite| suite.regressed) {
        let (cases, p) = (suite.cases, p_value(suite.adjusted_p));
        lines.push(format!("Over all {cases} cases together, the candidate violates more often than the baseline ({p})."));
    }
    let passed = || summary.cases.iter().filter(|case| case.verdict == Verdict::Pass);
    for case in passed().filter(|case| summary.gated && is_poor(case)) {
        let rate = &case.candidate.rate;
        lines.push(format!("\"{}\" broke its rules in {} of {}. It passed only because it has no threshold, and is not shown to be worse than its baseline.", case.name, rate.violations, counted(rate.trials, "trial")));
    }
    if passed().any(|case| case.auto && case.threshold.rate().is_some()) {
        let alpha = exact_percent(1.0 - summary.confidence);
        lines.push(format!("A case whose true rate is at its threshold or above passes in at most {alpha} of runs. A pass does not show a rate of 0."));
    }
    if summary.cases.iter().any(|case| case.auto && case.candidate.rate.violations > 0) {
        lines.push("`auto` stops on what it sees, so these rates and intervals are rough. The verdicts allow for that.".to_owned());
    }
    if summary.baseline.is_some() && passed().any(|case| case.auto && case.baseline.is_none()) {
        lines.push(
            "A case that stays clean cannot have got worse, so its baseline is not run.".to_owned(),
        );
    }
    if let Some(bound) = passed()
        .filter(|case| !case.auto && case.threshold.rate().is_some())
        .filter_map(|case| case.candidate.rate.upper)
        .reduce(f64::max)
    {
        let subject =
            if summary.gated { "Each case that passed" } else { "Each case within its threshold" };
        let (bound, confidence) = (percent(bound), exact_percent(summary.confidence));
        lines.push(format!("{subject} has a violation rate of at most {bound}, at {confidence} confidence. That does not show a rate of 0."));
    }
    if let Some(weakest) = weakest_gate(summary).filter(|_| summary.replay_of.is_none()) {
        let against = if summary.baseline.is_some() { ", if its baseline is sound" } else { "" };
        let (watched, caught) = (exact_percent(WATCHED_RATE), chance(weakest));
        lines.push(format!("A case that breaks its rules {watched} of the time is caught in {caught} of runs like this one{against}."));
    }
    lines.extend(streak(summary));
    let unchanged = summary
        .cases
        .iter()
        .filter(|case| !case.has(Reason::Unfinished))
        .filter_map(|case| case.comparison);
    if let Some(rise) = unchanged
        .filter(|c| !c.regressed)
        .map(|c| c.upper)
        .reduce(f64::max)
        .filter(|&rise| rise > 0.0)
    {
        let others = if summary.cases.iter().any(|case| case.has(Reason::Regressed)) {
            "other "
        } else {
            ""
        };
        lines.push(format!(
            "No {others}case was shown to regress, but a rise of up to {} points is not ruled out.",
            points(rise).trim_start_matches('+')
        ));
    }
    lines
}

/// For the case where a run of clean uses is least sure.
fn streak(summary: &Summary) -> Option<String> {
    let known = summary.cases.iter().filter_map(|case| {
        Some((case, case.pass_k.estimate?, case.pass_k.lower?, case.pass_k.upper?))
    });
    let (case, estimate, lower, upper) = known.min_by(|a, b| a.2.total_cmp(&b.2))?;
    let which = if summary.cases.len() > 1 {
        format!(" of \"{}\", the least sure case,", case.name)
    } else {
        String::new()
    };
    let [estimate, lower, upper] =
        [estimate, lower, upper].map(|chance| format!("{:.0}%", chance * 100.0));
    Some(format!(
        "The chance that {} in a row{which} are all clean is put at {estimate} ({lower} to {upper}).",
        counted(case.pass_k.k, "use")
    ))
}

/// A pass that says little: nothing holds the rate down, and it is high.
pub(crate) fn is_poor(case: &CaseSummary) -> bool {
    case.threshold.rate().is_none()
        && case.candidate.rate.rate.is_some_and(|rate| rate >= WATCHED_RATE)
}

/// The lowest chance of catching the watched rate, among the cases that passed.
fn weakest_gate(summary: &Summary) -> Option<f64> {
    let passed = summary.cases.iter().filter(|case| summary.gated && case.verdict == Verdict::Pass);
    passed.filter_map(|case| case.catches_15_percent).reduce(f64::min)
}

pub(crate) fn next_steps(summary: &Summary) -> Vec<String> {
    let mut steps = Vec::new();
    if summary.replay_of.is_some() {
        return after_replay(summary);
    }
    match &summary.stopped {
        Some(Stop::Budget { cap }) => steps.push(format!(
            "Resume it with a higher `{}`. What is spent so far counts.",
            cap_words(*cap).1
        )),
        Some(Stop::Fatal { message }) => {
            let whose = if message.starts_with("judge: ") { "judge-" } else { "" };
            steps.push(format!("Check the key, the account's credit and limits, `--{whose}model` and `--{whose}base-url`."));
        }
        Some(Stop::Outage { .. }) => steps.push(
            "Resume it once the provider is back. `--max-outage` makes a run wait longer."
                .to_owned(),
        ),
        Some(Stop::Shards { .. }) => steps
            .push("Run those shards again, each in its own folder, and merge again.".to_owned()),
        Some(Stop::Interrupted { .. } | Stop::Scripts | Stop::Unclosed) | None => {}
    }
    if let Some(variants) = &summary.ablation {
        steps.extend(ablation::next_steps(variants));
        return steps;
    }
    if summary.cases.iter().any(|case| case.has(Reason::TooManyErrors)) {
        steps.push("Fix the cause of the errors. If they are rate limits, lower `--concurrency` or raise `--retries`.".to_owned());
    }
    if summary
        .cases
        .iter()
        .any(|case| case.verdict == Verdict::Fail && case.candidate.rate.violations > 0)
    {
        steps.push(
            "Read an offending trial. Fix the skill, or the check if the trial is in fact fine."
                .to_owned(),
        );
    }
    if let Some(samples) = summary.cases.iter().filter_map(|case| case.samples_to_pass).max() {
        steps.push(format!(
            "If the rate seen is acceptable, a fresh run needs `--samples {}` or more to show it under the threshold. \
             Running again until it passes shows nothing.",
            grouped(samples.into()),
        ));
    }
    if let Some(auto) = summary
        .cases
        .iter()
        .filter_map(|case| case.with_auto)
        .max_by(|a, b| a.trials.total_cmp(&b.trials))
    {
        steps.push(format!("At the rate seen, `--samples auto` would take about {} of that case, and pass it in {} of runs.", counted(auto.trials.round() as u64, "trial"), chance(auto.passes)));
    }
    let was_near = |case: &CaseSummary| {
        case.auto
            && case.has(Reason::NotShownSafe)
            && case.candidate.rate.rate < case.threshold.rate()
    };
    if summary.cases.iter().any(was_near) {
        steps.push("If the rate seen is acceptable, set `sound_rate` to it, and `auto` will pay for the trials to tell it from the threshold.".to_owned());
    }
    if summary.verdict == Verdict::Pass && weakest_gate(summary).is_some_and(|caught| caught < 0.95)
    {
        steps.push(format!(
            "To catch a {} rate surely, set a threshold under it, such as `--threshold 10%`. More samples at a higher threshold do not help.",
            exact_percent(WATCHED_RATE),
        ));
    }
    steps
}

fn after_replay(summary: &Summary) -> Vec<String> {
    let any = |reason| {
        summary.cases.iter().any(|case| case.has(reason) && case.verdict == Verdict::Incomplete)
    };
    let steps = [
        (
            any(Reason::StaleRecording) || any(Reason::TooManyErrors),
            "Record it again with `skillodds run`.",
        ),
        (
            any(Reason::Unfinished),
            "One trace is one trial, and these are too few for the gate. Record more, or ask only that each keeps its checks, with `--each`.",
        ),
    ];
    steps.into_iter().filter(|(applies, _)| *applies).map(|(_, step)| step.to_owned()).collect()
}

/// The lists that follow the cases, each with its title. Empty ones are left out.
pub(crate) fn closing(summary: &Summary) -> Vec<Section> {
    let mut lists: Vec<Section> = summary
        .ablation
        .iter()
        .flat_map(|variants| ablation::sections(summary, variants))
        .collect();
    let has_own_trials = summary.cases.iter().all(|case| case.baseline_reused_from.is_none())
        || summary.replay_of.is_some();
    lists.extend(
        summary
            .behaviour
            .iter()
            .map(|own| explain::behaviour(own, ["the candidate", "the baseline"], has_own_trials)),
    );
    lists.extend([
        (Tone::Doubtful, "Notes", summary.notes.iter().map(|note| note.message.clone()).collect()),
        (Tone::Neutral, "What this shows", evidence(summary)),
        (Tone::Neutral, "Next", next_steps(summary)),
    ]);
    lists.retain(|(.., items)| !items.is_empty());
    lists
}

pub(crate) const LOOSENED: &str = "This change loosens its own gate";

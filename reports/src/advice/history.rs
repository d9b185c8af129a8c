//! What many runs show, as words.

use skillodds_engine::{CaseHistory, History, Standing, Verdict};

use super::Tone;
use crate::figures::{counted, fraction, interval, points};

const MOST_LISTED: usize = 10;

pub(crate) fn verdict(history: &History) -> (Tone, &'static str, String) {
    let count = |standing| history.cases.iter().filter(|case| case.standing == standing).count();
    let words = [
        (Standing::Critical, "with a critical violation"),
        (Standing::Drifted, "drifted"),
        (Standing::Above, "above the threshold"),
        (Standing::NoTrials, "with no trial in the latest run"),
        (Standing::Unsettled, "unsettled"),
        (Standing::Under, "under the threshold"),
        (Standing::NoThreshold, "with no threshold"),
    ];
    let parts: Vec<String> = words
        .iter()
        .filter(|(standing, _)| count(*standing) > 0)
        .map(|(standing, words)| format!("{} {words}", counted(count(*standing), "case")))
        .collect();
    let headline = format!("over {}: {}", counted(history.runs, "run"), parts.join(", "));
    match history.verdict {
        Verdict::Fail => (Tone::Bad, "FAIL", headline),
        Verdict::Incomplete => (Tone::Doubtful, "UNSETTLED", headline),
        Verdict::Pass => (Tone::Good, "PASS", headline),
    }
}

pub(crate) const TITLES: [&str; 7] =
    ["", "case", "pooled", "bounds", "threshold", "runs", "to settle"];

pub(crate) fn row(case: &CaseHistory, history: &History) -> (Tone, Vec<String>) {
    let (tone, word) = match case.standing {
        Standing::Critical => (Tone::Bad, "CRITICAL"),
        Standing::Drifted => (Tone::Bad, "DRIFT"),
        Standing::NoTrials => (Tone::Doubtful, "no data"),
        Standing::Above => (Tone::Bad, "ABOVE"),
        Standing::Unsettled => (Tone::Doubtful, "open"),
        Standing::Under => (Tone::Good, "under"),
        Standing::NoThreshold => (Tone::Neutral, ""),
        Standing::Retired => (Tone::Neutral, "gone"),
    };
    let needed = match (case.standing, case.runs_needed) {
        (Standing::Unsettled, Some(runs)) => counted(runs, "more night"),
        (Standing::Unsettled, None) if case.pooled.trials > 0 => "too near to tell".into(),
        _ => "-".into(),
    };
    (
        tone,
        vec![
            word.into(),
            label(case, history),
            fraction(&case.pooled),
            interval(&case.pooled),
            case.threshold.to_string(),
            case.pooled_runs.to_string(),
            needed,
        ],
    )
}

/// Each list with its title, and what to say when it is empty.
pub(crate) fn findings(history: &History) -> [(&'static str, &'static str, Vec<String>); 3] {
    let current = || history.cases.iter().filter(|case| case.standing != Standing::Retired);
    let ranked = |mut lines: Vec<(f64, String)>| {
        lines.sort_by(|a, b| b.0.total_cmp(&a.0));
        let more =
            (lines.len() > MOST_LISTED).then(|| format!("and {} more", lines.len() - MOST_LISTED));
        lines.into_iter().take(MOST_LISTED).map(|(_, line)| line).chain(more).collect()
    };
    let drifts = current().flat_map(|case| {
        case.nights.iter().filter_map(move |night| {
            let (drift, day) = (night.drift.as_ref()?, night.started.get(..10)?);
            let line = format!("\"{}\" went from {} to {} with the same inputs. It was flagged in run {}, on {day}.", case.name, fraction(&drift.before), fraction(&drift.after), night.number);
            Some((night.number as f64, line))
        })
    });
    let worse = current().filter_map(|case| {
        let changed = case.nights.iter().rev().find(|night| !night.changed.is_empty());
        let cause = changed.map(|night| {
            format!(" Its {} last changed in run {}.", night.changed.join(" and "), night.number)
        });
        Some((
            case.rise?,
            format!(
                "\"{}\": {} points in its latest runs.{}",
                case.name,
                points(case.rise?),
                cause.unwrap_or_default()
            ),
        ))
    });
    let flaky = current().filter(|case| case.flips > 0).map(|case| {
        (
            f64::from(case.flips) / f64::from(case.reruns),
            format!(
                "\"{}\" changed its verdict in {} of {} with the same inputs.",
                case.name,
                case.flips,
                counted(case.reruns, "rerun")
            ),
        )
    });
    [
        ("Provider drift", "No run was flagged.", ranked(drifts.collect())),
        (
            "Getting worse",
            "No case has risen by more than chance explains.",
            ranked(worse.collect()),
        ),
        (
            "Flakiest",
            "No verdict has changed while its inputs stayed the same.",
            ranked(flaky.collect()),
        ),
    ]
}

/// Its name, and whatever else it takes to tell it from the other cases.
pub(crate) fn label(case: &CaseHistory, history: &History) -> String {
    let namesakes = || history.cases.iter().filter(|other| other.name == case.name);
    let skill = namesakes()
        .any(|other| other.suite != case.suite)
        .then(|| format!("{}: ", case.skill.as_ref().unwrap_or(&case.suite)));
    let agent =
        namesakes().any(|other| other.agent != case.agent).then(|| format!(" ({})", case.agent));
    format!("{}{}{}", skill.unwrap_or_default(), case.name, agent.unwrap_or_default())
}

//! Tests one stored run against another.

use serde::Serialize;
use skillodds_stats::{Arms, Confidence, anytime_change_p, exact_p, holm, newcombe, z_p};
use skillodds_suites::{GateMode, Problem};

use crate::behaviour::{Pair, Profile};
use crate::{Behaviour, CaseSummary, Comparison, FORMAT, Plan, Rate, RunFolder, Summary, Verdict};

/// This is what `compare --json` prints.
#[derive(Clone, Debug, Serialize)]
pub struct RunComparison {
    pub format: u32,
    /// `fail` if a case regressed, and else `incomplete` if one is unfinished, or too short to tell.
    pub verdict: Verdict,
    pub simulated: bool,
    pub baseline_run: String,
    pub candidate_run: String,
    pub cases: Vec<CaseComparison>,
    pub behaviour: Behaviour,
    /// Where the two runs did not ask the same.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseComparison {
    pub name: String,
    pub suite: String,
    pub baseline: Rate,
    pub candidate: Rate,
    pub comparison: Comparison,
}

/// Asks whether the second run's candidate violates more often than the first run's.
pub fn compare(
    first: &RunFolder,
    second: &RunFolder,
    gate_behaviour: bool,
) -> Result<RunComparison, Vec<Problem>> {
    let (old, new) = (Summary::of(first)?, Summary::of(second)?);
    let mut compared = compare_rates((first.plan(), &old), (second.plan(), &new))?;
    let (old_profiles, new_profiles) = (Profile::all(first)?, Profile::all(second)?);
    let fixed = compared
        .matches
        .iter()
        .filter(|&&(before, now)| !old.cases[before].auto && !new.cases[now].auto);
    let pair = |&(before, now): &(usize, usize)| Pair {
        case: &new.cases[now].name,
        baseline: &old_profiles[before][0],
        candidate: &new_profiles[now][0],
    };
    let pairs: Vec<Pair> = fixed.map(pair).collect();
    let behaviour = Behaviour::of(
        &pairs,
        compared.matches.len() - pairs.len(),
        1.0 - new.confidence,
        gate_behaviour,
    );
    if behaviour.fails() {
        compared.verdict = Verdict::Fail;
    } else if gate_behaviour && behaviour.left_out > 0 && compared.verdict == Verdict::Pass {
        compared.verdict = Verdict::Incomplete;
    }
    let Rates { verdict, cases, warnings, .. } = compared;
    Ok(RunComparison {
        format: FORMAT,
        verdict,
        simulated: new.simulated,
        baseline_run: old.run.clone(),
        candidate_run: new.run.clone(),
        cases,
        behaviour,
        warnings,
    })
}

struct Rates {
    verdict: Verdict,
    cases: Vec<CaseComparison>,
    warnings: Vec<String>,
    /// The positions of a case in the two runs.
    matches: Vec<(usize, usize)>,
}

fn compare_rates(
    (old_plan, old): (&Plan, &Summary),
    (new_plan, new): (&Plan, &Summary),
) -> Result<Rates, Problem> {
    if old_plan.is_ablation() || new_plan.is_ablation() || old.shard.or(new.shard).is_some() {
        return Err(Problem::error(
            "an ablation or a shard cannot be compared",
            "name two whole runs; `merge` joins shards",
        ));
    }
    if old.run == new.run {
        return Err(Problem::error("these are the same run", "name two runs"));
    }
    if old.simulated != new.simulated {
        return Err(Problem::error(
            "a simulated run cannot be compared with a live one",
            "name two runs of one kind",
        ));
    }
    let level = Confidence::try_from(new.confidence)
        .map_err(|error| Problem::error(error, "restore run.json from a copy"))?;
    let (mut warnings, mut pairs, mut is_matched) =
        (Vec::new(), Vec::new(), vec![false; old.cases.len()]);
    let (mut is_finished, mut matches) = (true, Vec::new());
    for (position, (case, planned)) in new.cases.iter().zip(&new_plan.cases).enumerate() {
        // The suite may have moved, as between a skill and its edited copy.
        let has_moved = |other: &CaseSummary| {
            !new.cases.iter().any(|own| (&own.suite, &own.name) == (&other.suite, &other.name))
        };
        let namesakes = old.cases.iter().enumerate().filter(|&(at, other)| {
            other.name == case.name
                && !is_matched[at]
                && (other.suite == case.suite || has_moved(other))
        });
        let Some((at, before)) = namesakes
            .max_by_key(|(_, other)| (other.suite == case.suite, other.skill == case.skill))
        else {
            warnings.push(format!("\"{}\" is only in the second run.", case.name));
            continue;
        };
        is_matched[at] = true;
        matches.push((at, position));
        if old_plan.cases[at].hash != planned.hash {
            warnings.push(format!("\"{}\" has other prompts, checks or surroundings in the two runs, so its rates measure different things.", case.name));
        }
        let is_whole = before.is_finished() && case.is_finished();
        if !is_whole {
            warnings.push(format!("\"{}\" was not finished in one of the runs.", case.name));
        }
        is_finished &= is_whole;
        let arms = Arms {
            baseline: before.candidate.rate.count(),
            candidate: case.candidate.rate.count(),
        };
        pairs.extend(newcombe(arms, level).map(|interval| {
            (before, case, arms, interval, is_whole && !before.auto && !case.auto)
        }));
    }
    let dropped = old.cases.iter().zip(is_matched).filter(|(_, is_matched)| !is_matched);
    warnings
        .extend(dropped.map(|(case, _)| format!("\"{}\" is only in the first run.", case.name)));
    if pairs.is_empty() {
        return Err(Problem::error(
            "no case has trials in both runs",
            "cases are matched by their names",
        ));
    }

    // Barnard's test needs sizes that were fixed beforehand.
    let p_values: Vec<f64> = pairs
        .iter()
        .map(|&(_, _, arms, interval, is_fixed)| match is_fixed {
            true => exact_p(arms),
            false if interval.estimate > 0.0 => anytime_change_p(arms.baseline, arms.candidate),
            false => 1.0,
        })
        .collect();
    let mut verdict = if is_finished { Verdict::Pass } else { Verdict::Incomplete };
    let mut cases = Vec::new();
    for (((before, case, arms, interval, is_fixed), &exact_p), adjusted_p) in
        pairs.into_iter().zip(&p_values).zip(holm(&p_values))
    {
        let regressed = adjusted_p <= level.alpha();
        if regressed && case.gate == GateMode::Fail {
            verdict = Verdict::Fail;
        } else if !regressed && !is_fixed && interval.lower > 0.0 {
            warnings.push(format!("\"{}\" looks worse, but it was stopped too soon for this test to tell. Use fixed samples, or `run --baseline`.", case.name));
            verdict = if verdict == Verdict::Pass { Verdict::Incomplete } else { verdict };
        }
        let (difference, z_p) = (interval.estimate, z_p(arms).filter(|_| is_fixed));
        cases.push(CaseComparison {
            name: case.name.clone(),
            suite: case.suite.clone(),
            baseline: before.candidate.rate,
            candidate: case.candidate.rate,
            comparison: Comparison {
                difference,
                lower: interval.lower,
                upper: interval.upper,
                z_p,
                exact_p,
                adjusted_p,
                regressed,
            },
        });
    }
    Ok(Rates { verdict, cases, warnings, matches })
}

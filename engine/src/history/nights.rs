//! Each case's part of each run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use skillodds_sampler::AgentInfo;
use skillodds_stats::Count;

use crate::{
    Arm, CasePlan, CaseSummary, Plan, Reason, RunFolder, StoreError, Summary, Verdict, trial_rows,
};

pub(super) struct Night<'a> {
    pub(super) plan: &'a Plan,
    pub(super) number: usize,
    pub(super) case: &'a CasePlan,
    pub(super) agent: &'a AgentInfo,
    pub(super) inputs: String,
    pub(super) models: Option<&'a BTreeSet<String>>,
    pub(super) count: Count,
    pub(super) verdict: Verdict,
    pub(super) broke_critical_check: bool,
}

/// For each case on each kind of agent, its nights in order, and whether no later run has missed it.
pub(super) fn by_case(
    runs: &[(RunFolder, Summary)],
) -> Result<Vec<(Vec<Night<'_>>, bool)>, StoreError> {
    let mut series: BTreeMap<_, Vec<Night>> = BTreeMap::new();

    for (number, (folder, summary)) in (1..).zip(runs) {
        let (plan, counts) = (folder.plan(), counts_in_start_order(folder, summary)?);
        let Some(agent) = &plan.agent else { continue };
        for ((case, counted), count) in plan.cases.iter().zip(&summary.cases).zip(counts) {
            let (inputs, models) = (
                plan.inputs(case, Arm::Candidate).unwrap_or_default(),
                summary.reported_models.get(&Arm::Candidate),
            );
            let night = Night {
                plan,
                number,
                case,
                agent,
                inputs,
                models,
                count,
                verdict: counted.verdict,
                broke_critical_check: counted.has(Reason::Critical),
            };
            series.entry((&case.suite, agent.kind.name(), &case.name)).or_default().push(night);
        }
    }
    let with_standing = |((suite, agent, _), nights): ((&String, &str, _), Vec<_>)| {
        let later = runs[nights.last().map_or(0, |night: &Night| night.number)..]
            .iter()
            .map(|(folder, _)| folder.plan());
        let mut searched = later
            .filter(|plan| plan.agent.as_ref().is_some_and(|own| own.kind.name() == agent))
            .flat_map(|plan| &plan.searched);
        (nights, !searched.any(|path| path == "." || Path::new(suite).starts_with(path)))
    };
    Ok(series.into_iter().map(with_standing).collect())
}

/// A fixed sample that was cut short lost its slowest trials, so it counts only up to the first gap.
fn counts_in_start_order(folder: &RunFolder, summary: &Summary) -> Result<Vec<Count>, StoreError> {
    let is_cut = |case: &CaseSummary| {
        !case.auto && (case.has(Reason::Unfinished) || case.has(Reason::TooManyErrors))
    };
    let mut results: HashMap<(usize, u32), bool> = HashMap::new();
    if summary.cases.iter().any(is_cut) {
        trial_rows(folder, summary, |case, row| {
            if row.used && row.arm == Arm::Candidate && is_cut(&summary.cases[case]) {
                results.insert((case, row.sample), row.broke.is_some());
            }
        })?;
    }
    let count = |(position, case): (usize, &CaseSummary)| match is_cut(case) {
        true => (0..)
            .map_while(|sample| Count::new((*results.get(&(position, sample))?).into(), 1))
            .sum(),
        false => case.in_start_order.unwrap_or(case.candidate.rate.count()),
    };
    Ok(summary.cases.iter().enumerate().map(count).collect())
}

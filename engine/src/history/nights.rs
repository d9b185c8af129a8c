//! Each case's part of each run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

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
}

/// For each case on each kind of agent, its nights in order, and whether its suite still has it.
pub(super) fn by_case(
    runs: &[(RunFolder, Summary)],
) -> Result<Vec<(Vec<Night<'_>>, bool)>, StoreError> {
    let mut series: BTreeMap<_, Vec<Night>> = BTreeMap::new();
    let mut last_of_suite = HashMap::new();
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
            };
            series.entry((&case.suite, agent.kind.name(), &case.name)).or_default().push(night);
            if !plan.is_filtered {
                last_of_suite.insert((&case.suite, agent.kind.name()), number);
            }
        }
    }
    let with_standing = |((suite, agent, _), nights): (_, Vec<_>)| {
        let is_current =
            nights.last().map(|night: &Night| &night.number) >= last_of_suite.get(&(suite, agent));
        (nights, is_current)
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
        false => case.candidate.rate.count(),
    };
    Ok(summary.cases.iter().enumerate().map(count).collect())
}

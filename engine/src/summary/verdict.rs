//! Which failures the counts prove.
//!
//! Samples that are missing are counted in the skill's favour: clean for the candidate, violating
//! for the baseline. A failure found that way is certain, however the run would have ended.

use std::collections::{HashMap, HashSet};

use rayon::prelude::*;
use skillodds_stats::{Arms, Confidence, Count, Gate, exact_p, holm, stratified_p};
use skillodds_suites::GateMode;

use super::SuiteComparison;
use crate::{Arm, CasePlan, Plan};

pub(super) struct Decisions {
    pub(super) cases: Vec<Decision>,
    pub(super) suite: Option<SuiteComparison>,
}

pub(super) struct Decision {
    pub(super) above_threshold: bool,
    /// `None` without a baseline.
    pub(super) adjusted_p: Option<f64>,
    pub(super) regressed: bool,
}

impl Decision {
    pub(super) fn fails(&self) -> bool {
        self.above_threshold || self.regressed
    }
}

fn is_in_suite_test(case: &CasePlan) -> bool {
    case.has(Arm::Baseline) && case.gate == GateMode::Fail
}

/// How many tests share the allowed rate of false alarms.
pub(crate) fn family_size(plan: &Plan) -> usize {
    let compared = plan.cases.iter().filter(|case| case.has(Arm::Baseline)).count();
    let has_suite_test = plan.cases.iter().filter(|case| is_in_suite_test(case)).count() > 1;
    compared + usize::from(has_suite_test)
}

/// Exact p-values, each worked out once: many cases have the same counts.
#[derive(Default)]
pub(super) struct ExactTests(HashMap<Arms, f64>);

impl ExactTests {
    pub(super) fn of(&mut self, tables: &[Arms]) -> Vec<f64> {
        let new: HashSet<Arms> =
            tables.iter().copied().filter(|arms| !self.0.contains_key(arms)).collect();
        if !new.is_empty() {
            self.0.par_extend(new.into_par_iter().map(|arms| (arms, exact_p(arms))));
        }
        tables.iter().map(|arms| self.0[arms]).collect()
    }
}

/// `counts` is in the order of the plan's cases.
pub(super) fn decide(
    plan: &Plan,
    counts: &[Arms],
    confidence: Confidence,
    tests: &mut ExactTests,
) -> Decisions {
    let at_best: Vec<Arms> = plan
        .cases
        .iter()
        .zip(counts)
        .map(|(case, &Arms { baseline, candidate })| {
            let missing = |count: Count| case.samples.saturating_sub(count.trials());
            Arms {
                baseline: baseline.plus_violations(missing(baseline)),
                candidate: candidate.plus_clean(missing(candidate)),
            }
        })
        .collect();
    let those = |is_chosen: fn(&CasePlan) -> bool| -> Vec<Arms> {
        plan.cases
            .iter()
            .zip(&at_best)
            .filter(|(case, _)| is_chosen(case))
            .map(|(_, &arms)| arms)
            .collect()
    };
    let pooled = those(is_in_suite_test);
    let suite_p = (pooled.len() > 1).then(|| stratified_p(&pooled));
    let mut family = tests.of(&those(|case| case.has(Arm::Baseline)));
    family.extend(suite_p);
    let mut adjusted = holm(&family).into_iter();

    let is_significant = |p: f64| p <= confidence.alpha();
    let cases = plan
        .cases
        .iter()
        .zip(&at_best)
        .map(|(case, arms)| {
            let gate = case.threshold.rate().map(|threshold| Gate { threshold, confidence });
            let adjusted_p = if case.has(Arm::Baseline) { adjusted.next() } else { None };
            Decision {
                above_threshold: gate.is_some_and(|gate| !gate.passes(arms.candidate)),
                adjusted_p,
                regressed: adjusted_p.is_some_and(is_significant),
            }
        })
        .collect();
    let suite = suite_p.zip(adjusted.next()).map(|(exact_p, adjusted_p)| SuiteComparison {
        cases: pooled.len(),
        exact_p,
        adjusted_p,
        regressed: is_significant(adjusted_p),
    });
    Decisions { cases, suite }
}

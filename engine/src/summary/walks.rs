//! Plays a journal through each case's stopping rule, to find which trials the rule used.

use std::collections::HashMap;

use skillodds_stats::Walk;
use skillodds_suites::Outcome;

use crate::{Arm, Record, RunFolder, StoreError};

pub(super) struct Played {
    /// As far as the first decision, missing result or critical violation.
    pub(super) walk: Walk,
    /// Whether any trial broke a critical check, in the walk or beyond it.
    pub(super) is_moot: bool,
}

/// `None` for a case with a fixed sample.
pub(super) fn of(folder: &RunFolder) -> Result<Vec<Option<Played>>, StoreError> {
    let plan = folder.plan();
    // Whether each valid trial violated, and whether that fails the case at once.
    let mut results: Vec<HashMap<(Arm, u32), (bool, bool)>> =
        vec![HashMap::new(); plan.cases.len()];
    if !plan.rules.is_empty() {
        folder.read_shared(|record| {
            if let Record::End(end) | Record::Reused(end) = record
                && end.outcome.is_valid()
                && plan.cases[end.trial.case].rule.is_some()
            {
                let is_critical = end.trial.arm == Arm::Candidate && end.outcome.is_critical();
                results[end.trial.case].insert(
                    (end.trial.arm, end.trial.sample),
                    (end.outcome != Outcome::Pass, is_critical),
                );
            }
            Ok(())
        })?;
    }
    let walks = plan.cases.iter().zip(results).map(|(case, results)| {
        let rule = plan.rule_of(case)?;
        let mut walk = rule.start();
        while let Some(arm) = Arm::asked_by(walk.next())
            && let Some(&(is_violation, is_critical)) =
                results.get(&(arm, arm.of(walk.arms()).trials()))
        {
            rule.record(&mut walk, is_violation);
            if is_critical {
                break;
            }
        }
        Some(Played { walk, is_moot: results.values().any(|&(_, is_critical)| is_critical) })
    });
    Ok(walks.collect())
}

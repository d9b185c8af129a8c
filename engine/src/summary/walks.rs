//! Plays a journal through each case's stopping rule, to find which trials the rule used.

use std::collections::HashMap;

use skillodds_stats::Walk;
use skillodds_suites::Outcome;

use crate::{Arm, Record, RunFolder, StoreError};

/// For each case, how far its rule came. `None` where every valid trial counts: with a fixed sample,
/// or after a critical violation.
pub(super) fn of(folder: &RunFolder) -> Result<Vec<Option<Walk>>, StoreError> {
    let plan = folder.plan();
    let mut results: Vec<Option<HashMap<(Arm, u32), bool>>> =
        plan.cases.iter().map(|case| case.rule.map(|_| HashMap::new())).collect();
    if !plan.rules.is_empty() {
        folder.read(|record| {
            if let Record::End(end) = record
                && end.outcome.is_valid()
            {
                let of_case = &mut results[end.trial.case];
                of_case.take_if(|_| end.trial.arm == Arm::Candidate && end.outcome.is_critical());
                of_case.as_mut().map(|known| {
                    known.insert((end.trial.arm, end.trial.sample), end.outcome != Outcome::Pass)
                });
            }
            Ok(())
        })?;
    }
    let walks = plan.cases.iter().zip(results).map(|(case, results)| {
        let (rule, results) = (plan.rule_of(case)?, results?);
        let mut walk = rule.start();
        while let Some(arm) = Arm::asked_by(walk.next())
            && let Some(&is_violation) = results.get(&(arm, arm.of(walk.arms()).trials()))
        {
            rule.record(&mut walk, is_violation);
        }
        Some(walk)
    });
    Ok(walks.collect())
}

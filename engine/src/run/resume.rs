//! Takes up a run where its journal ends.

use std::collections::{BTreeMap, HashMap, HashSet};

use skillodds_sampler::ScriptOutcome;
use skillodds_suites::{Outcome, Problem};

use super::Run;
use super::queue::Lane;
use crate::{
    Claim, Cut, Note, NoteKind, Plan, Prepared, Record, Resume, RunFolder, StoreError, Summary,
    Trial, Verdict,
};

impl Prepared {
    /// Refuses inputs other than those of the stored run.
    pub fn check_is_same(&self, folder: &RunFolder) -> Result<(), Problem> {
        let mut differences = folder.plan().differences(&self.plan);
        differences
            .extend((folder.plan().shard != self.plan.shard).then(|| "the shard".to_owned()));
        let message = format!(
            "{} was started with other inputs; these have changed: {}",
            folder.path().display(),
            differences.join("; ")
        );
        if differences.is_empty() {
            Ok(())
        } else {
            Err(Problem::error(message, "put them back, or start a new run in another folder"))
        }
    }

    /// Goes on with the stored plan, under this one's budget and concurrency.
    pub fn continuing(self, claim: &mut Claim) -> Result<Self, Vec<Problem>> {
        self.check_is_same(claim.folder())?;
        let (old, new) = (claim.folder().plan(), self.plan);
        let invocation = old
            .invocation
            .clone()
            .zip(new.invocation)
            .map(|(old, new)| crate::Invocation { arguments: new.arguments, ..old });
        let is_of_budget = |note: &Note| note.kind == NoteKind::BudgetTooSmall;
        let kept = old.notes.iter().filter(|note| !is_of_budget(note)).cloned();
        let notes = kept.chain(new.notes.into_iter().filter(is_of_budget)).collect();
        let plan = Plan {
            budget: new.budget,
            concurrency: new.concurrency,
            invocation,
            notes,
            ..old.clone()
        };
        claim.reopen(plan.clone())?;
        Ok(Self { plan, reused: Vec::new(), ..self })
    }
}

impl Run<'_> {
    /// Gives the script tests that have passed.
    pub(super) fn restore(&mut self) -> Result<HashSet<usize>, StoreError> {
        let folder = self.claim.folder().clone();
        let summary = Summary::with_verdicts(&folder)?;
        let those = |is_chosen: fn(&crate::CaseSummary) -> bool| {
            (0..summary.cases.len()).filter(|&case| is_chosen(&summary.cases[case])).collect()
        };
        let mut first: BTreeMap<Lane, u32> = BTreeMap::new();
        for Cut { case, arm, from } in unfinished(&folder)? {
            let served = self.queue.served_by((case, arm));
            for &case in
                served.iter().filter(|_| served.iter().any(|&case| summary.cases[case].is_short))
            {
                first
                    .entry((case, arm))
                    .and_modify(|first| *first = from.min(*first))
                    .or_insert(from);
            }
        }
        let cuts = first.into_iter().map(|((case, arm), from)| Cut { case, arm, from }).collect();
        let resume = Resume {
            cases: those(|case| case.is_short),
            failed: those(|case| case.is_short && case.verdict == Verdict::Fail),
            cuts,
        };
        self.claim.append(&Record::Resume(resume))?;
        let mut passed = HashSet::new();
        folder.read(|record| {
            match &record {
                Record::Start(trial) => _ = self.ledger.start((trial.case, trial.arm)),
                // A cap that cannot be measured will show again.
                Record::End(end) | Record::Superseded(end) => drop(self.ledger.settle(end)),
                Record::Script { script, outcome: ScriptOutcome::Pass } => {
                    _ = passed.insert(*script)
                }
                Record::Resume(_) => self.ledger.write_off_in_flight(),
                _ => {}
            }
            if let Record::End(end) = &record
                && end.outcome != Outcome::Cancelled
            {
                self.queue.restore(end);
                if end.outcome.is_valid() {
                    (self.observe)(&record);
                }
            }
            Ok(())
        })?;
        for (case, _) in summary.cases.iter().enumerate().filter(|(_, case)| !case.is_short) {
            self.queue.close(case);
            if folder.plan().share(case).samples() > 0 {
                (self.observe)(&Record::Settled { case });
            }
        }
        Ok(passed)
    }
}

/// A crash takes the slow trials. Drawing only those again would flatter a skill whose violations are
/// slow, so each arm is cut at its first unfinished sample.
fn unfinished(folder: &RunFolder) -> Result<Vec<Cut>, StoreError> {
    let mut open: HashMap<String, Cut> = HashMap::new();
    folder.read(|record| {
        match record {
            Record::Start(Trial { id, case, arm, sample, .. }) => {
                _ = open.insert(id, Cut { case, arm, from: sample })
            }
            Record::End(end) | Record::Superseded(end) if end.outcome != Outcome::Cancelled => {
                _ = open.remove(&end.trial.id)
            }
            Record::Resume(_) => open.clear(),
            _ => {}
        }
        Ok(())
    })?;
    Ok(open.into_values().collect())
}

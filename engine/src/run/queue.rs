//! Which trial starts next. Only counters are kept, so memory does not grow with the samples.

use std::collections::{BTreeSet, VecDeque};

use skillodds_suites::Outcome;

use crate::plan::ErrorRule;
use crate::{Arm, Cap, Plan, TrialEnd};

/// A case, by its position in the plan, in one arm.
pub(super) type Lane = (usize, Arm);

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) lane: Lane,
    pub(super) sample: u32,
    pub(super) attempt: u32,
}

/// Cases go one after another, so that a run cut short has whole cases to show for its money.
/// Within a case the arms alternate, so that a provider's slow drift touches both alike.
pub(super) struct Queue {
    cases: Vec<CaseQueue>,
    /// The cases that have a trial to start.
    waiting: BTreeSet<usize>,
    error_rule: ErrorRule,
}

struct CaseQueue {
    arms: Vec<Arm>,
    planned: u64,
    issued: u64,
    /// Samples that ended in an error, to be drawn again with the same wording.
    replacements: VecDeque<Slot>,
    valid: u64,
    /// By arm, since a sound baseline must not dilute the candidate's errors.
    errors: [u64; 2],
    errors_in_a_row: u64,
    abandoned: bool,
}

impl Queue {
    pub(super) fn new(plan: &Plan) -> Self {
        let cases = plan.cases.iter().map(|case| CaseQueue {
            arms: case.versions.keys().copied().collect(),
            planned: case.trials(),
            issued: 0,
            replacements: VecDeque::new(),
            valid: 0,
            errors: [0; 2],
            errors_in_a_row: 0,
            abandoned: false,
        });
        let waiting = (0..plan.cases.len()).collect();
        Self { cases: cases.collect(), waiting, error_rule: ErrorRule { share: plan.max_errors } }
    }

    /// `Err` when trials are waiting and the budget admits none of them.
    pub(super) fn take(
        &mut self,
        admits: impl Fn(Lane) -> Result<(), Cap>,
    ) -> Result<Option<Slot>, Cap> {
        let mut refusal = None;
        let mut offers = self.waiting.iter().filter_map(|&case| self.cases[case].peek(case));
        let Some(slot) =
            offers.find(|slot| admits(slot.lane).map_err(|cap| refusal = Some(cap)).is_ok())
        else {
            return refusal.map_or(Ok(None), Err);
        };
        let case = &mut self.cases[slot.lane.0];
        if case.replacements.pop_front().is_none() {
            case.issued += 1;
        }
        self.update_waiting(slot.lane.0);
        Ok(Some(slot))
    }

    pub(super) fn settle(&mut self, TrialEnd { trial, outcome, .. }: &TrialEnd) {
        let case = &mut self.cases[trial.case];
        match outcome {
            Outcome::Pass | Outcome::Violation { .. } => {
                case.valid += 1;
                case.errors_in_a_row = 0;
            }
            Outcome::Error { .. } => {
                case.errors[trial.arm as usize] += 1;
                case.errors_in_a_row += 1;
                // Measured against the full sample, so the case is dropped only when it is lost.
                case.abandoned |= self.error_rule.is_broken(
                    case.errors[trial.arm as usize],
                    case.planned / case.arms.len() as u64,
                ) || self.error_rule.is_outage(case.errors_in_a_row);
                let lane = (trial.case, trial.arm);
                case.replacements.push_back(Slot {
                    lane,
                    sample: trial.sample,
                    attempt: trial.attempt + 1,
                });
            }
            Outcome::Cancelled => {}
        }
        self.update_waiting(trial.case);
    }

    /// Whether every case has its full sample.
    pub(super) fn is_done(&self) -> bool {
        self.cases.iter().all(|case| case.valid == case.planned)
    }

    fn update_waiting(&mut self, case: usize) {
        if self.cases[case].peek(case).is_some() {
            self.waiting.insert(case);
        } else {
            self.waiting.remove(&case);
        }
    }
}

impl CaseQueue {
    fn peek(&self, case: usize) -> Option<Slot> {
        let fresh = (self.issued < self.planned).then(|| {
            let arms = self.arms.len() as u64;
            let sample = self.issued / arms;
            // The arms take turns at going first.
            let arm = self.arms[((self.issued + sample) % arms) as usize];
            Slot { lane: (case, arm), sample: sample as u32, attempt: 0 }
        });
        self.replacements.front().copied().or(fresh).filter(|_| !self.abandoned)
    }
}

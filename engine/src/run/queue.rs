//! Which trial starts next. Memory grows with the trials in flight, and not with the samples.

use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use skillodds_suites::Outcome;

use super::adaptive::Adaptive;
use crate::ablation::Siblings;
use crate::error_rule::ErrorRule;
use crate::shards::Share;
use crate::{Arm, Cap, CasePlan, Plan, TrialEnd};

/// A trial this likely to be needed starts in its case's turn.
const SURE: f64 = 0.95;
/// One this likely starts when a worker would otherwise stand idle.
const LIKELY: f64 = 0.5;

/// A case, by its position in the plan, in one arm.
pub(super) type Lane = (usize, Arm);

#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub(super) lane: Lane,
    pub(super) sample: u32,
    pub(super) attempt: u32,
}

/// The case that is nearest its end goes first, so that a run cut short has the most whole cases to
/// show for its money.
pub(super) struct Queue<'a> {
    cases: Vec<CaseQueue<'a>>,
    /// The cases that still want trials, by how many they have yet to start.
    open: BTreeSet<(u64, usize)>,
    error_rule: ErrorRule,
    siblings: Rc<Siblings>,
}

struct CaseQueue<'a> {
    position: usize,
    plan: &'a CasePlan,
    sampling: Sampling<'a>,
    /// Samples that ended in an error, to be drawn again with the same wording.
    replacements: VecDeque<Slot>,
    /// By arm, since a sound baseline must not dilute the candidate's errors.
    errors: [u64; 2],
    errors_in_a_row: u64,
    abandoned: bool,
}

enum Sampling<'a> {
    Fixed {
        share: Share,
        /// By arm, the first sample that has not been started.
        next: [u32; 2],
        /// The valid trials still to come.
        awaited: u64,
    },
    Auto(Box<Adaptive<'a>>),
    /// This sample broke a critical check, which leaves the rule nothing to decide. The trials that
    /// started before it still finish, or history would get only the quick ones.
    Moot {
        sample: u32,
        awaited: usize,
    },
}

impl<'a> Queue<'a> {
    pub(super) fn new(plan: &'a Plan) -> Self {
        let case = |(position, case): (usize, &'a CasePlan)| CaseQueue {
            position,
            plan: case,
            sampling: match (plan.share(position), plan.rule_of(case)) {
                (share, Some(rule)) if share.samples() > 0 => {
                    Sampling::Auto(Adaptive::new(rule, plan.concurrency).into())
                }
                (share, _) => Sampling::Fixed {
                    share,
                    next: [share.first; 2],
                    awaited: u64::from(share.samples()) * case.arms_to_run(),
                },
            },
            replacements: VecDeque::new(),
            errors: [0; 2],
            errors_in_a_row: 0,
            abandoned: false,
        };
        let cases: Vec<CaseQueue> = plan.cases.iter().enumerate().map(case).collect();
        Self {
            open: cases
                .iter()
                .filter(|case| case.wants(Arm::Candidate))
                .map(CaseQueue::rank)
                .collect(),
            cases,
            error_rule: ErrorRule { share: plan.max_errors },
            siblings: Siblings::of(plan).into(),
        }
    }

    /// `room` is about how many more trials the budget allows. `Err` when trials are waiting and it
    /// admits none of them.
    pub(super) fn take(
        &mut self,
        room: f64,
        admits: impl Fn(Lane) -> Result<(), Cap>,
    ) -> Result<Option<Slot>, Cap> {
        let (mut best, mut refusal, mut claimed) = (None::<(f64, Slot)>, None, 0);
        for &(unstarted, case) in &self.open {
            // Money that the cases ahead will need goes neither to another case nor to a guess.
            if claimed > 0 && (claimed + unstarted) as f64 > room {
                best = None;
                break;
            }
            claimed += unstarted;
            let Some((chance, slot)) = self.cases[case].offer() else { continue };
            if admits(slot.lane).map_err(|cap| refusal = Some(cap)).is_ok()
                && best.is_none_or(|(best, _)| chance > best)
            {
                best = Some((chance, slot));
                if chance >= SURE {
                    break;
                }
            }
        }
        let Some((_, slot)) = best else { return refusal.map_or(Ok(None), Err) };
        self.change_all(slot.lane, |case| case.start(slot.lane.1, slot.sample));
        Ok(Some(slot))
    }

    pub(super) fn settle(&mut self, end: &TrialEnd) {
        let error_rule = self.error_rule;
        self.change_all((end.trial.case, end.trial.arm), |case| case.settle(end, error_rule));
    }

    /// Takes in a trial of an earlier invocation. Its errors do not count against this one.
    pub(super) fn restore(&mut self, end: &TrialEnd) {
        let error_rule = self.error_rule;
        self.change_all((end.trial.case, end.trial.arm), |case| {
            case.start(end.trial.arm, end.trial.sample);
            case.settle(end, error_rule);
            (case.errors, case.errors_in_a_row, case.abandoned) = ([0; 2], 0, false);
        });
    }

    pub(super) fn close(&mut self, case: usize) {
        self.change(case, |case| case.sampling = Sampling::Moot { sample: 0, awaited: 0 });
    }

    pub(super) fn is_abandoned(&self, case: usize) -> bool {
        self.cases[case].abandoned
    }

    /// Whether a trial of this lane could still count.
    pub(super) fn wants(&self, (case, arm): Lane) -> bool {
        self.siblings.served_by(case, arm).iter().any(|&case| self.cases[case].wants(arm))
    }

    /// One name for the lanes that share their trials.
    pub(super) fn shared(&self, (case, arm): Lane) -> Lane {
        (self.siblings.served_by(case, arm)[0], arm)
    }

    pub(super) fn has_regressed(&self, case: usize) -> bool {
        matches!(&self.cases[case].sampling, Sampling::Auto(adaptive) if adaptive.has_regressed())
    }

    /// The cases that a trial of this lane counts for.
    pub(super) fn served_by(&self, (case, arm): Lane) -> Vec<usize> {
        self.siblings.served_by(case, arm).to_vec()
    }

    /// Whether every case has all the trials that it needs.
    pub(super) fn is_done(&self) -> bool {
        self.cases.iter().all(|case| !case.wants(Arm::Candidate))
    }

    fn change_all(&mut self, (case, arm): Lane, change: impl Fn(&mut CaseQueue)) {
        self.siblings
            .clone()
            .served_by(case, arm)
            .iter()
            .for_each(|&case| self.change(case, &change));
    }

    fn change(&mut self, case: usize, change: impl FnOnce(&mut CaseQueue)) {
        let case = &mut self.cases[case];
        self.open.remove(&case.rank());
        change(case);
        if case.wants(Arm::Candidate) && !case.abandoned {
            self.open.insert(case.rank());
        }
    }
}

impl CaseQueue<'_> {
    fn arms(&self) -> &'static [Arm] {
        &Arm::BOTH[..self.plan.arms_to_run() as usize]
    }

    fn start(&mut self, arm: Arm, sample: u32) {
        self.replacements.retain(|waiting| (waiting.lane.1, waiting.sample) != (arm, sample));
        match &mut self.sampling {
            Sampling::Fixed { share, next, .. } => {
                next[arm as usize] = next[arm as usize].max(sample + share.stride)
            }
            Sampling::Auto(adaptive) => {
                (adaptive.fresh(arm)..=sample).for_each(|_| adaptive.start_fresh(arm))
            }
            Sampling::Moot { .. } => {}
        }
    }

    fn rank(&self) -> (u64, usize) {
        let unstarted = match &self.sampling {
            Sampling::Fixed { share, next, .. } => self
                .arms()
                .iter()
                .map(|&arm| u64::from(share.samples_from(next[arm as usize])))
                .sum(),
            Sampling::Auto(adaptive) => adaptive.unstarted(),
            Sampling::Moot { .. } => 0,
        };
        (unstarted + self.replacements.len() as u64, self.position)
    }

    fn wants(&self, arm: Arm) -> bool {
        match &self.sampling {
            Sampling::Fixed { awaited, .. } => *awaited > 0,
            Sampling::Auto(adaptive) => adaptive.wants(arm),
            Sampling::Moot { awaited, .. } => *awaited > 0 && arm == Arm::Candidate,
        }
    }

    /// Its next trial, and the chance that it will be needed.
    fn offer(&self) -> Option<(f64, Slot)> {
        let fresh = |arm, sample| Slot { lane: (self.position, arm), sample, attempt: 0 };
        match &self.sampling {
            Sampling::Fixed { share, next, .. } => {
                // The arms alternate, and take turns at going first, so that drift touches both alike.
                let turn = |slot: &Slot| {
                    (slot.sample, (slot.sample / share.stride + slot.lane.1 as u32) % 2)
                };
                let slots = self.arms().iter().map(|&arm| fresh(arm, next[arm as usize]));
                let next =
                    slots.filter(|slot| share.samples_from(slot.sample) > 0).min_by_key(turn);
                self.replacements.front().copied().or(next).map(|slot| (1.0, slot))
            }
            Sampling::Auto(adaptive) => {
                let slots = self
                    .replacements
                    .iter()
                    .copied()
                    .chain(Arm::BOTH.map(|arm| fresh(arm, adaptive.fresh(arm))));
                let offers =
                    slots.map(|slot| (adaptive.chance_needed(slot.lane.1, slot.sample), slot));
                let earliest_first = |a: &(f64, Slot), b: &(f64, Slot)| {
                    a.0.min(SURE).total_cmp(&b.0.min(SURE)).then(b.1.sample.cmp(&a.1.sample))
                };
                offers.filter(|&(chance, _)| chance >= LIKELY).max_by(earliest_first)
            }
            Sampling::Moot { .. } => None,
        }
    }

    fn settle(&mut self, TrialEnd { trial, outcome, .. }: &TrialEnd, error_rule: ErrorRule) {
        if let Sampling::Moot { sample, awaited } = &mut self.sampling {
            *awaited = awaited
                .saturating_sub((trial.arm == Arm::Candidate && trial.sample < *sample).into());
            return;
        }
        match outcome {
            Outcome::Pass | Outcome::Violation { .. } => {
                self.errors_in_a_row = 0;
                match &mut self.sampling {
                    Sampling::Fixed { awaited, .. } => *awaited = awaited.saturating_sub(1),
                    Sampling::Auto(adaptive)
                        if trial.arm == Arm::Candidate && outcome.is_critical() =>
                    {
                        let sample = trial.sample;
                        let waiting = self
                            .replacements
                            .drain(..)
                            .filter(|slot| slot.lane.1 == Arm::Candidate && slot.sample < sample);
                        self.sampling = Sampling::Moot {
                            sample,
                            awaited: adaptive
                                .unknown_before(sample)
                                .saturating_sub(waiting.count()),
                        };
                    }
                    Sampling::Auto(adaptive) => {
                        adaptive.record(trial.arm, trial.sample, *outcome != Outcome::Pass)
                    }
                    Sampling::Moot { .. } => {}
                }
            }
            Outcome::Error { .. } if self.wants(trial.arm) => {
                let errors = &mut self.errors[trial.arm as usize];
                (*errors, self.errors_in_a_row) = (*errors + 1, self.errors_in_a_row + 1);
                // Measured against the full sample, so the case is dropped only when it is lost.
                self.abandoned |= error_rule.is_broken(*errors, self.plan.samples.into())
                    || error_rule.is_outage(self.errors_in_a_row);
                let lane = (self.position, trial.arm);
                self.replacements.push_back(Slot {
                    lane,
                    sample: trial.sample,
                    attempt: trial.attempt + 1,
                });
            }
            Outcome::Error { .. } | Outcome::Cancelled => {}
        }
    }
}

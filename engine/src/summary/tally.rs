//! Counts a journal, without holding it in memory.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use skillodds_sampler::ScriptOutcome;
use skillodds_stats::{Count, Walk};
use skillodds_suites::{Breach, Event, Outcome, Spend};

use super::{ErrorSummary, Example, Surplus, walks};
use crate::{Arm, Record, RunFolder, Stop, StoreError, Trial, TrialEnd};

/// Error messages and model names come from a server, which could vary them without end.
const MOST_DISTINCT: usize = 20;

#[derive(Default)]
pub(super) struct Tally {
    pub(super) scripts: HashMap<usize, ScriptOutcome>,
    pub(super) cases: Vec<CaseTally>,
    pub(super) started: u64,
    pub(super) ended: u64,

    pub(super) spend: Spend,
    pub(super) judge_spend: Spend,
    pub(super) seconds: Option<f64>,
    pub(super) stop: Option<Stop>,
    pub(super) models: BTreeMap<Arm, BTreeSet<String>>,
    /// The valid trials that a refusal or an unknown reason stopped, by that reason.
    pub(super) unusual_stops: BTreeMap<String, u64>,
    pub(super) has_call: bool,
}

#[derive(Default)]
pub(super) struct CaseTally {
    pub(super) candidate: ArmTally,
    pub(super) baseline: ArmTally,
    pub(super) errors: Vec<ErrorSummary>,
    /// Under a stopping rule, only the trials that it used are counted in the arms. After a critical
    /// violation there is no walk, and they all are.
    pub(super) walk: Option<Walk>,
    pub(super) in_start_order: Option<Count>,
    pub(super) surplus: Surplus,
    pub(super) had_failed: bool,
}

#[derive(Default)]
pub(super) struct ArmTally {
    pub(super) count: Count,
    pub(super) errors: u32,
    pub(super) forgiven_errors: u32,
    pub(super) skill_loaded: u32,
    pub(super) has_critical_violation: bool,
    pub(super) breaches: BTreeMap<String, BreachTally>,
    pub(super) wordings: HashMap<usize, Count>,
    /// One bit for each sample that has its valid trial.
    counted: HashMap<u32, u128>,
}

pub(super) struct BreachTally {
    pub(super) count: u32,
    pub(super) example: Example,
    /// The example's events, and its sample.
    rank: (usize, u32),
}

impl Tally {
    pub(super) fn of(folder: &RunFolder) -> Result<Self, StoreError> {
        let cases = walks::of(folder)?
            .into_iter()
            .map(|played| CaseTally {
                in_start_order: played.as_ref().map(|played| played.walk.arms().candidate),
                walk: played.filter(|played| !played.is_moot).map(|played| played.walk),
                ..CaseTally::default()
            })
            .collect();
        let mut tally = Self { cases, stop: Some(Stop::Unclosed), ..Self::default() };
        let (is_own, mut killed) = (folder.plan().merged_from.is_empty(), 0);
        folder.read_shared(|record| {
            match record {
                Record::Open { .. } => {
                    (tally.stop, killed) =
                        (Some(Stop::Unclosed), tally.started.saturating_sub(tally.ended))
                }
                Record::Script { script, outcome } => drop(tally.scripts.insert(script, outcome)),
                Record::Settled { .. } => {}
                Record::Start(trial)
                    if is_own && trial.number() != (tally.started + 1).to_string() =>
                {
                    return Err("a trial before this one is missing".to_owned());
                }
                Record::Start(_) => tally.started += 1,
                Record::Close { .. } if is_own && tally.started > tally.ended + killed => {
                    return Err("the end of a trial before this line is missing".to_owned());
                }
                Record::End(end) => {
                    tally.charge(&end);
                    tally.add(*end)?;
                }
                Record::Superseded(end) => {
                    if folder.plan().replay_of.is_none() {
                        tally.charge(&end);
                    }
                    tally.cases[end.trial.case].add_surplus(&end.trial, &end.outcome);
                }
                Record::Resume(resume) => {
                    resume.failed.into_iter().for_each(|case| tally.cases[case].had_failed = true)
                }
                Record::Reused(end) => tally.add(*end)?,
                Record::Close { seconds, stop } => {
                    *tally.seconds.get_or_insert(0.0) += seconds;
                    tally.stop = stop;
                }
            }
            Ok(())
        })?;
        Ok(tally)
    }

    fn charge(&mut self, TrialEnd { trace, .. }: &TrialEnd) {
        self.ended += 1;
        self.spend += trace.total_spend();
        trace.judgements.iter().for_each(|judgement| self.judge_spend += judgement.spend);
    }

    fn add(
        &mut self,
        TrialEnd { trial, outcome, trace, forgiven }: TrialEnd,
    ) -> Result<(), String> {
        // A trial in which more than one model answered names them all.
        for model in trace.model.iter().flat_map(|models| models.split(" + ")) {
            let models = self.models.entry(trial.arm).or_default();
            if models.len() < MOST_DISTINCT {
                models.insert(model.to_owned());
            }
        }
        let case = &mut self.cases[trial.case];
        // An error still counts while its sample is awaited.
        let is_unused = |walk: &Walk| {
            trial.sample >= trial.arm.of(walk.arms()).trials()
                && (outcome.is_valid() || walk.decision().is_some())
        };
        if case.walk.as_ref().is_some_and(is_unused) {
            case.add_surplus(&trial, &outcome);
            return Ok(());
        }
        let arm =
            if trial.arm == Arm::Candidate { &mut case.candidate } else { &mut case.baseline };
        if outcome.is_valid() {
            let mut events = trace.events.iter();
            arm.skill_loaded +=
                u32::from(events.clone().any(|event| matches!(event, Event::SkillLoaded { .. })));
            self.has_call |= events.clone().any(|event| {
                matches!(event, Event::Call(_) | Event::Ran(_) | Event::SkillLoaded { .. })
            });
            if let Some(Event::Stopped { reason }) =
                events.find(|event| matches!(event, Event::Stopped { .. }))
                && (self.unusual_stops.len() < MOST_DISTINCT
                    || self.unusual_stops.contains_key(reason))
            {
                *self.unusual_stops.entry(reason.clone()).or_default() += 1;
            }
        }
        match outcome {
            Outcome::Pass => arm.add(&trial, Count::plus_clean)?,
            Outcome::Violation { breaches } => {
                arm.add(&trial, Count::plus_violations)?;
                breaches
                    .into_iter()
                    .for_each(|breach| arm.add_breach(&trial, trace.events.len(), breach));
            }
            Outcome::Error { error } => {
                arm.errors += 1;
                arm.forgiven_errors += u32::from(forgiven);
                if let Some(known) = case.errors.iter_mut().find(|known| known.message == error) {
                    known.count += 1;
                } else if case.errors.len() < MOST_DISTINCT {
                    case.errors.push(ErrorSummary { message: error, count: 1, trial: trial.id });
                }
            }
            Outcome::Cancelled => {}
        }
        Ok(())
    }
}

impl CaseTally {
    fn add_surplus(&mut self, trial: &Trial, outcome: &Outcome) {
        let is_violation =
            trial.arm == Arm::Candidate && matches!(outcome, Outcome::Violation { .. });
        self.surplus.trials += u32::from(outcome.is_valid());
        self.surplus.violations += u32::from(is_violation);
        if is_violation && (self.surplus.example.is_none() || outcome.is_critical()) {
            self.surplus.example = Some(trial.id.clone());
            self.candidate.has_critical_violation |= outcome.is_critical();
        }
    }
}

impl ArmTally {
    fn add(&mut self, trial: &Trial, plus: fn(Count, u32) -> Count) -> Result<(), String> {
        let (word, bit) =
            (self.counted.entry(trial.sample / 128).or_default(), 1 << (trial.sample % 128));
        if *word & bit != 0 {
            return Err(format!("trial {} repeats a sample that is already counted", trial.id));
        }
        *word |= bit;
        self.count = plus(self.count, 1);
        let wording = self.wordings.entry(trial.wording).or_default();
        *wording = plus(*wording, 1);
        Ok(())
    }

    fn add_breach(
        &mut self,
        trial: &Trial,
        events: usize,
        Breach { check, critical, evidence }: Breach,
    ) {
        self.has_critical_violation |= critical;
        let example = || Example { trial: trial.id.clone(), evidence: evidence.clone() };
        let first = || BreachTally { count: 0, example: example(), rank: (events, trial.sample) };
        let breach = self.breaches.entry(check).or_insert_with(first);
        breach.count += 1;
        // Ties go by sample and not by arrival, so that a seeded run always points at the same trial.
        if (events, trial.sample) < breach.rank {
            (breach.example, breach.rank) = (example(), (events, trial.sample));
        }
    }
}

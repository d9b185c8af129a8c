//! From one case's counts to all that is said about it.

use std::cmp::Reverse;

use skillodds_stats::{
    Arms, BoundariesAim, Confidence, Count, Decision as Ruling, Gate, Rule, newcombe, wilson, z_p,
};
use skillodds_suites::values::MOST_SAMPLES;
use skillodds_suites::{GateMode, Loading};

use super::tally::{ArmTally, CaseTally, Tally};
use super::verdict::{Decision, Decisions, ExactTests, decide};
use super::{
    ArmSummary, CaseSummary, CheckSummary, Comparison, PassK, Rate, Reason, Verdict, WATCHED_RATE,
    WithAuto, WordingSummary,
};
use crate::error_rule::ErrorRule;
use crate::forecast::GateOdds;
use crate::{Arm, CasePlan, Note, NoteKind, Plan};

pub(super) struct Assessor<'a> {
    plan: &'a Plan,
    confidence: Confidence,
    tests: ExactTests,
    odds: GateOdds<'a>,
    /// What `auto` would use in place of a fixed sample.
    alternatives: Vec<(BoundariesAim, Option<Rule>)>,
}

impl<'a> Assessor<'a> {
    pub(super) fn new(plan: &'a Plan, confidence: Confidence) -> Self {
        Self {
            plan,
            confidence,
            tests: ExactTests::default(),
            odds: GateOdds::new(plan),
            alternatives: Vec::new(),
        }
    }

    pub(super) fn decide(&mut self, tally: &Tally, candidate: fn(&ArmTally) -> Count) -> Decisions {
        let arms = |case: &CaseTally| Arms {
            baseline: case.baseline.count,
            candidate: candidate(&case.candidate),
        };
        decide(
            self.plan,
            &tally.cases.iter().map(arms).collect::<Vec<_>>(),
            self.confidence,
            &mut self.tests,
        )
    }

    pub(super) fn case(
        &mut self,
        position: usize,
        decision: &Decision,
        tally: &Tally,
    ) -> CaseSummary {
        let (planned, counted) = (&self.plan.cases[position], &tally.cases[position]);
        // A recording that is too short is like a run that was stopped, unless checks could not be answered.
        let was_stopped =
            tally.stop.is_some() || (self.plan.replay_of.is_some() && counted.errors.is_empty());
        let is_stale = planned.baseline_reused_from.is_some() && self.arms_had_other_models(tally);
        let CaseTally { candidate, baseline, .. } = counted;
        let rule = self.plan.rule_of(planned);
        let was_run = rule.is_none() || baseline.count.trials() + baseline.errors > 0;
        let baseline = (planned.has(Arm::Baseline) && was_run).then_some(baseline);
        let ruling = counted.walk.and_then(|walk| walk.decision());
        let decision = &match rule {
            Some(_) => Decision {
                above_threshold: ruling == Some(Ruling::AboveThreshold),
                regressed: ruling == Some(Ruling::Regressed),
                adjusted_p: None,
            },
            None => *decision,
        };
        let gate = planned
            .threshold
            .rate()
            .map(|threshold| Gate { threshold, confidence: self.confidence });
        let observed = self.rate(candidate.count);

        let valid =
            u64::from(candidate.count.trials()) + u64::from(counted.baseline.count.trials());
        let samples = self.plan.share(position).samples();
        let is_short = match rule {
            Some(_) => samples > 0 && ruling.is_none() && !candidate.has_critical_violation,
            None => valid < u64::from(samples) * planned.versions.len() as u64,
        };
        let is_broken = |arm: &ArmTally| {
            ErrorRule { share: self.plan.max_errors }
                .is_broken((arm.errors - arm.forgiven_errors).into(), arm.count.trials().into())
        };
        // Only errors make a run that nothing stopped leave a case short.
        let too_many_errors =
            is_broken(candidate) || is_broken(&counted.baseline) || (is_short && !was_stopped);
        let is_over = observed.lower.zip(gate).is_some_and(|(lower, gate)| lower > gate.threshold);
        // With no trial at all there is nothing to fail, even where no sample of this size could pass.
        let is_above = decision.above_threshold && observed.trials > 0;
        let found = [
            (Reason::StaleRecording, planned.stale.is_some()),
            (Reason::Critical, candidate.has_critical_violation),
            (Reason::OverThreshold, is_above && is_over),
            (Reason::NotShownSafe, is_above && !is_over),
            (Reason::Regressed, decision.regressed && !is_stale),
            (
                Reason::FailedBeforeResume,
                counted.had_failed
                    && !(is_above || decision.regressed || candidate.has_critical_violation),
            ),
            (Reason::TooManyErrors, too_many_errors),
            (Reason::Unfinished, is_short && !too_many_errors && planned.stale.is_none()),
            (Reason::StaleBaseline, is_stale),
        ];
        let reasons: Vec<Reason> =
            found.into_iter().filter_map(|(reason, holds)| holds.then_some(reason)).collect();
        let verdict = match reasons.first() {
            None => Verdict::Pass,
            Some(reason) if reason.leaves_open() => Verdict::Incomplete,
            Some(_) => Verdict::Fail,
        };

        let mut errors = counted.errors.clone();
        errors.sort_by_key(|error| Reverse(error.count));
        let wording = |(index, prompt): (usize, &String)| {
            let count = candidate.wordings.get(&index).copied().unwrap_or_default();
            WordingSummary {
                prompt: prompt.clone(),
                trials: count.trials(),
                violations: count.violations(),
            }
        };
        let could_pass =
            gate.zip(observed.rate).filter(|_| reasons == [Reason::NotShownSafe] && rule.is_none());
        CaseSummary {
            name: planned.name.clone(),
            skill: planned.skill.clone(),
            suite: planned.suite.clone(),
            verdict,
            gate: planned.gate,
            auto: rule.is_some(),
            samples: planned.samples,
            threshold: planned.threshold,
            candidate: self.arm(planned, candidate),
            baseline: baseline.map(|arm| self.arm(planned, arm)),
            comparison: baseline.and_then(|_| self.comparison(planned, counted, decision)),
            baseline_reused_from: planned.baseline_reused_from.clone(),
            stale: planned.stale.clone(),
            variant: planned.variant,
            earlier: planned.earlier,
            is_short,
            in_start_order: counted.in_start_order,
            surplus: counted.surplus.clone(),
            pass_k: self.pass_k(planned, counted),
            checks: self.checks(planned, candidate, baseline),
            wordings: planned.prompts.iter().enumerate().map(wording).collect(),
            errors,
            catches_15_percent: self.odds.fails(planned, [planned.rise_from, WATCHED_RATE]),
            with_auto: could_pass.and_then(|(gate, rate)| self.with_auto(planned, gate, rate)),
            samples_to_pass: could_pass
                .and_then(|(gate, rate)| gate.trials_needed(rate))
                .filter(|&n| n <= MOST_SAMPLES),
            reasons,
        }
    }

    /// Although one model was asked for.
    fn arms_had_other_models(&self, tally: &Tally) -> bool {
        let [new, old] = Arm::BOTH.map(|arm| tally.models.get(&arm));
        let is_one_agent =
            self.plan.baseline.as_ref().map(|baseline| &baseline.agent) == self.plan.agent.as_ref();
        is_one_agent && old.zip(new).is_some_and(|(old, new)| !old.is_subset(new))
    }

    fn rate(&self, count: Count) -> Rate {
        Rate::of(count, wilson(count, self.confidence))
    }

    fn arm(&self, planned: &CasePlan, arm: &ArmTally) -> ArmSummary {
        let can_tell =
            self.plan.agent.as_ref().is_some_and(|agent| agent.kind.shows_skill_loading());
        let skill_loaded =
            (planned.loading == Loading::Offered && can_tell).then_some(arm.skill_loaded);
        ArmSummary { rate: self.rate(arm.count), errors: arm.errors, skill_loaded }
    }

    fn comparison(
        &mut self,
        planned: &CasePlan,
        counted: &CaseTally,
        decision: &Decision,
    ) -> Option<Comparison> {
        let arms = Arms { baseline: counted.baseline.count, candidate: counted.candidate.count };
        let interval = newcombe(arms, self.confidence)?;
        // The usual tests assume a sample whose size was fixed beforehand.
        let (z_p, exact_p, adjusted_p) = match self.plan.rule_of(planned) {
            Some(rule) => {
                let p = rule.p_value(counted.walk.as_ref()?)?;
                let compared =
                    self.plan.cases.iter().filter(|case| case.has(Arm::Baseline)).count();
                (None, p, (p * compared as f64).min(1.0))
            }
            None => (z_p(arms), *self.tests.of(&[arms]).first()?, decision.adjusted_p?),
        };
        Some(Comparison {
            difference: interval.estimate,
            lower: interval.lower,
            upper: interval.upper,
            z_p,
            exact_p,
            adjusted_p,
            regressed: decision.regressed,
        })
    }

    fn pass_k(&self, planned: &CasePlan, counted: &CaseTally) -> PassK {
        let (k, count) = (self.plan.pass_k, counted.candidate.count);
        let estimate = match self.plan.rule_of(planned) {
            Some(rule) => counted.walk.and_then(|walk| rule.all_clean(&walk, k)),
            None => count.all_clean(k),
        };
        let (Rate { lower, upper, .. }, all_clean) =
            (self.rate(count), |rate: f64| (1.0 - rate).powf(k.into()));
        PassK { k, estimate, lower: upper.map(all_clean), upper: lower.map(all_clean) }
    }

    fn with_auto(&mut self, planned: &CasePlan, gate: Gate, rate: f64) -> Option<WithAuto> {
        let sound_failures = self.confidence.alpha() / self.plan.cases.len() as f64;
        let aim = BoundariesAim {
            gate,
            sound_rate: planned.sound_rate,
            sound_failures,
            least: planned.prompts.len() as u32,
        };
        if self.alternatives.iter().all(|(known, _)| *known != aim) {
            self.alternatives.push((aim, Rule::design(Some(aim), None, None)));
        }
        let odds =
            self.alternatives.iter().find(|(known, _)| *known == aim)?.1.as_ref()?.odds([rate; 2]);
        Some(WithAuto { trials: odds.trials, passes: 1.0 - odds.fails() })
    }

    /// The case's own checks, then whatever else was breached, such as running out of turns.
    fn checks(
        &self,
        planned: &CasePlan,
        candidate: &ArmTally,
        baseline: Option<&ArmTally>,
    ) -> Vec<CheckSummary> {
        let mut names: Vec<(&String, bool)> =
            planned.checks.iter().map(|check| (&check.name, check.critical)).collect();
        for name in
            candidate.breaches.keys().chain(baseline.iter().flat_map(|arm| arm.breaches.keys()))
        {
            if !names.iter().any(|(known, _)| *known == name) {
                names.push((name, false));
            }
        }
        let summary = |(name, critical): (&String, bool)| {
            let rate = |arm: &ArmTally| {
                let violations = arm.breaches.get(name).map_or(0, |breach| breach.count);
                self.rate(Count::new(violations, arm.count.trials()).unwrap_or(arm.count))
            };
            let example = candidate.breaches.get(name).map(|breach| breach.example.clone());
            CheckSummary {
                name: name.clone(),
                critical,
                candidate: rate(candidate),
                baseline: baseline.map(rate),
                example,
            }
        };
        names.into_iter().map(summary).collect()
    }

    /// Errors can hide violations, so the run is decided again as if they all had.
    pub(super) fn doubts_from_errors(
        &mut self,
        tally: &Tally,
        cases: &[CaseSummary],
        decisions: &Decisions,
    ) -> Vec<Note> {
        if cases.iter().all(|case| case.candidate.errors == 0) {
            return Vec::new();
        }
        let at_worst = self.decide(tally, |arm| arm.count.plus_violations(arm.errors));
        let mut doubts = Vec::new();
        for ((case, counted), worst) in cases.iter().zip(&tally.cases).zip(&at_worst.cases) {
            let errors = case.candidate.errors;
            let gate = case
                .threshold
                .rate()
                .map(|threshold| Gate { threshold, confidence: self.confidence });
            let misses = gate
                .is_none_or(|gate| !gate.passes(counted.candidate.count.plus_violations(errors)));
            let would_fail = (if case.auto { misses } else { worst.fails() })
                || case.checks.iter().any(|check| check.critical);
            if case.verdict == Verdict::Pass
                && case.gate == GateMode::Fail
                && errors > 0
                && would_fail
            {
                let counted = if errors == 1 {
                    "its error were counted as a violation".to_owned()
                } else {
                    format!("its {errors} errors were counted as violations")
                };
                let outcome = if case.auto { "might not have passed" } else { "would fail" };
                doubts.push(format!("\"{}\" {outcome} if {counted}.", case.name));
            }
        }
        if at_worst
            .suite
            .zip(decisions.suite)
            .is_some_and(|(worst, real)| worst.regressed && !real.regressed)
        {
            doubts.push(
                "The suite as a whole would regress if its errors were counted as violations."
                    .to_owned(),
            );
        }
        doubts
            .into_iter()
            .map(|message| Note::new(NoteKind::ErrorsCouldHideFailure, message))
            .collect()
    }
}

//! From a run's folder to its summary. Live and re-read runs take this one path.

use std::cmp::Reverse;

use skillodds_sampler::ScriptOutcome;
use skillodds_stats::{Arms, Confidence, Count, Gate, newcombe, wilson, z_p};
use skillodds_suites::values::MOST_SAMPLES;
use skillodds_suites::{GateMode, Loading};

use super::tally::{ArmTally, CaseTally, Tally};
use super::verdict::{Decision, Decisions, ExactTests, decide};
use super::{
    ArmSummary, CaseSummary, CheckSummary, Comparison, Rate, Reason, ScriptSummary, Spent, Summary,
    Verdict, WATCHED_RATE, WordingSummary, doubts,
};
use crate::plan::ErrorRule;
use crate::{Arm, CasePlan, FORMAT, Note, NoteKind, Plan, RunFolder, ScriptPlan, StoreError};

impl Summary {
    pub fn of(folder: &RunFolder) -> Result<Self, StoreError> {
        let plan = folder.plan();
        let is_sound = plan.cases.iter().all(|case| (1..=MOST_SAMPLES).contains(&case.samples));
        let confidence =
            Confidence::new(plan.confidence).filter(|_| is_sound).ok_or_else(|| {
                let cause = "its confidence or samples are out of range".to_owned();
                StoreError::Damaged { path: folder.path().join("run.json"), line: 1, cause }
            })?;
        let tally = Tally::of(folder)?;
        let mut assessor = Assessor { plan, confidence, tests: ExactTests::default() };
        let decisions = assessor.decide(&tally, |arm| arm.count);
        let cases: Vec<CaseSummary> = (plan.cases.iter().zip(&tally.cases).zip(&decisions.cases))
            .map(|((planned, counted), decision)| {
                assessor.case(planned, counted, decision, tally.stop.is_some())
            })
            .collect();

        let mut notes = plan.notes.clone();
        notes.extend(assessor.doubts_from_errors(&tally, &cases, &decisions));
        notes.extend(doubts::about_the_provider(plan, &tally));
        let mut summary = Self {
            format: FORMAT,
            verdict: Verdict::Incomplete,
            gated: plan.gated,
            simulated: plan.is_simulated(),
            run: plan.id.clone(),
            started: plan.started.clone(),
            seed: plan.seed,
            confidence: plan.confidence,
            agent: plan.agent.clone(),
            judge: plan.judge.clone(),
            sandbox: plan.sandbox.clone(),
            baseline: plan.baseline.clone(),
            scripts: (plan.scripts.iter().enumerate())
                .map(|(position, planned)| script(planned, tally.scripts.get(&position)))
                .collect(),
            spent: spent(&tally),
            reported_models: tally.models,
            stopped: tally.stop,
            cases,
            suite_comparison: decisions.suite,
            weakened: plan.weakened.clone(),
            notes,
        };
        if summary.cases.iter().any(CaseSummary::fails_the_run)
            || summary.scripts.iter().any(|script| script.verdict == Verdict::Fail)
            || decisions.suite.is_some_and(|s| s.regressed)
        {
            summary.verdict = Verdict::Fail;
        } else if summary.is_finished() {
            summary.verdict = Verdict::Pass;
        }
        Ok(summary)
    }
}

struct Assessor<'a> {
    plan: &'a Plan,
    confidence: Confidence,
    tests: ExactTests,
}

impl Assessor<'_> {
    fn decide(&mut self, tally: &Tally, candidate: fn(&ArmTally) -> Count) -> Decisions {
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

    fn case(
        &mut self,
        planned: &CasePlan,
        counted: &CaseTally,
        decision: &Decision,
        was_stopped: bool,
    ) -> CaseSummary {
        let CaseTally { candidate, baseline, .. } = counted;
        let baseline = planned.has(Arm::Baseline).then_some(baseline);
        let gate = planned
            .threshold
            .rate()
            .map(|threshold| Gate { threshold, confidence: self.confidence });
        let observed = self.rate(candidate.count);

        let valid =
            u64::from(candidate.count.trials()) + u64::from(counted.baseline.count.trials());
        let is_short = valid < planned.trials();
        let is_broken = |arm: &ArmTally| {
            ErrorRule { share: self.plan.max_errors }
                .is_broken(arm.errors.into(), arm.count.trials().into())
        };
        // Only errors make a run that nothing stopped leave a case short.
        let too_many_errors =
            is_broken(candidate) || is_broken(&counted.baseline) || (is_short && !was_stopped);
        let is_over = observed.lower.zip(gate).is_some_and(|(lower, gate)| lower > gate.threshold);
        // With no trial at all there is nothing to fail, even where no sample of this size could pass.
        let is_above = decision.above_threshold && observed.trials > 0;
        let found = [
            (Reason::Critical, candidate.has_critical_violation),
            (Reason::OverThreshold, is_above && is_over),
            (Reason::NotShownSafe, is_above && !is_over),
            (Reason::Regressed, decision.regressed),
            (Reason::TooManyErrors, too_many_errors),
            (Reason::Unfinished, is_short && !too_many_errors),
        ];
        let reasons: Vec<Reason> =
            found.into_iter().filter_map(|(reason, holds)| holds.then_some(reason)).collect();
        let verdict = match reasons.first() {
            None => Verdict::Pass,
            Some(Reason::TooManyErrors | Reason::Unfinished) => Verdict::Incomplete,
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
        let could_pass = gate.zip(observed.rate).filter(|_| reasons == [Reason::NotShownSafe]);
        CaseSummary {
            name: planned.name.clone(),
            skill: planned.skill.clone(),
            suite: planned.suite.clone(),
            verdict,
            gate: planned.gate,
            samples: planned.samples,
            threshold: planned.threshold,
            candidate: self.arm(planned, candidate),
            baseline: baseline.map(|arm| self.arm(planned, arm)),
            comparison: baseline.and_then(|arm| {
                self.comparison(Arms { baseline: arm.count, candidate: candidate.count }, decision)
            }),
            checks: self.checks(planned, candidate, baseline),
            wordings: planned.prompts.iter().enumerate().map(wording).collect(),
            errors,
            catches_15_percent: gate
                .and_then(|gate| gate.chance_to_fail(planned.samples, WATCHED_RATE)),
            samples_to_pass: could_pass
                .and_then(|(gate, rate)| gate.trials_needed(rate))
                .filter(|&n| n <= MOST_SAMPLES),
            reasons,
        }
    }

    fn rate(&self, count: Count) -> Rate {
        let interval = wilson(count, self.confidence);
        Rate {
            trials: count.trials(),
            violations: count.violations(),
            rate: count.rate(),
            lower: interval.map(|interval| interval.lower),
            upper: interval.map(|interval| interval.upper),
        }
    }

    fn arm(&self, planned: &CasePlan, arm: &ArmTally) -> ArmSummary {
        let can_tell =
            self.plan.agent.as_ref().is_some_and(|agent| agent.kind.shows_skill_loading());
        let skill_loaded =
            (planned.loading == Loading::Offered && can_tell).then_some(arm.skill_loaded);
        ArmSummary { rate: self.rate(arm.count), errors: arm.errors, skill_loaded }
    }

    fn comparison(&mut self, arms: Arms, decision: &Decision) -> Option<Comparison> {
        let interval = newcombe(arms, self.confidence)?;
        Some(Comparison {
            difference: interval.estimate,
            lower: interval.lower,
            upper: interval.upper,
            z_p: z_p(arms),
            exact_p: *self.tests.of(&[arms]).first()?,
            adjusted_p: decision.adjusted_p?,
            regressed: decision.regressed,
        })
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
    fn doubts_from_errors(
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
        for (case, worst) in cases.iter().zip(&at_worst.cases) {
            let errors = case.candidate.errors;
            let would_fail = worst.fails() || case.checks.iter().any(|check| check.critical);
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
                doubts.push(format!("\"{}\" would fail if {counted}.", case.name));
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

fn spent(tally: &Tally) -> Spent {
    Spent {
        trials: tally.started,
        tokens: tally.spend.tokens(),
        cost_usd: tally.spend.cost_usd,
        usage: tally.spend.usage,
        judge_tokens: tally.judge_spend.tokens(),
        judge_cost_usd: tally.judge_spend.cost_usd,
        seconds: tally.seconds,
    }
}

fn script(planned: &ScriptPlan, outcome: Option<&ScriptOutcome>) -> ScriptSummary {
    let (verdict, details) = match outcome {
        Some(ScriptOutcome::Pass) => (Verdict::Pass, Vec::new()),
        Some(ScriptOutcome::Fail { mismatches }) => (Verdict::Fail, mismatches.clone()),
        Some(ScriptOutcome::Error { error }) => (Verdict::Incomplete, vec![error.clone()]),
        None => (Verdict::Incomplete, vec!["it was not run".to_owned()]),
    };
    let ScriptPlan { name, skill, suite, .. } = planned.clone();
    ScriptSummary { name, skill, suite, verdict, details }
}

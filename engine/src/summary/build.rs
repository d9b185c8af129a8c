//! From a run's folder to its summary. Live and re-read runs take this one path.

use skillodds_sampler::ScriptOutcome;
use skillodds_stats::Confidence;
use skillodds_suites::values::MOST_SAMPLES;

use super::assess::Assessor;
use super::tally::{CaseTally, Tally};
use super::{CaseSummary, Reason, ScriptSummary, Spent, Summary, Verdict, doubts};
use crate::{CasePlan, FORMAT, RunFolder, ScriptPlan, StoreError};

impl Summary {
    pub fn of(folder: &RunFolder) -> Result<Self, StoreError> {
        let mut summary = Self::with_verdicts(folder)?;
        if summary.shard.is_some() {
            (summary.verdict, summary.suite_comparison) = (Verdict::Incomplete, None);
            for case in &mut summary.cases {
                (case.verdict, case.reasons, case.comparison) =
                    (Verdict::Incomplete, vec![Reason::Unfinished], None);
            }
        }
        Ok(summary)
    }

    /// For a shard, only the failures among them mean anything.
    pub(crate) fn with_verdicts(folder: &RunFolder) -> Result<Self, StoreError> {
        let plan = folder.plan();
        let has_its_rule = |case: &CasePlan| {
            plan.rule_of(case).map_or(case.rule.is_none(), |rule| {
                rule.most().0 == case.samples && rule.most().1 <= case.samples
            })
        };
        let is_sound = plan.cases.iter().all(|case| {
            (1..=MOST_SAMPLES).contains(&case.samples)
                && !case.prompts.is_empty()
                && has_its_rule(case)
        });
        let confidence =
            Confidence::new(plan.confidence).filter(|_| is_sound).ok_or_else(|| {
                let cause = "its confidence or samples are out of range".to_owned();
                StoreError::Damaged { path: folder.path().join("run.json"), line: 1, cause }
            })?;
        let tally = Tally::of(folder)?;
        let mut assessor = Assessor::new(plan, confidence);
        let decisions = assessor.decide(&tally, |arm| arm.count);
        let cases: Vec<CaseSummary> = decisions
            .cases
            .iter()
            .enumerate()
            .map(|(position, decision)| assessor.case(position, decision, &tally))
            .collect();
        let mut notes = plan.notes.clone();
        notes.extend(assessor.doubts_from_errors(&tally, &cases, &decisions));
        notes.extend(doubts::about_the_provider(plan, &tally));
        notes.extend(cases.iter().filter_map(doubts::about_the_surplus));
        notes.extend(cases.iter().filter_map(doubts::about_earlier_runs));
        let mut summary = Self {
            format: FORMAT,
            verdict: Verdict::Incomplete,
            gated: plan.gated,
            simulated: plan.is_simulated(),
            replay_of: plan.replay_of.clone(),
            shard: plan.shard,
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

fn spent(tally: &Tally) -> Spent {
    let used = |case: &CaseTally| {
        u64::from(case.candidate.count.trials()) + u64::from(case.baseline.count.trials())
    };
    Spent {
        trials: tally.started,
        trials_used: tally.cases.iter().map(used).sum::<u64>().saturating_sub(tally.reused),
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

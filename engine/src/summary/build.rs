//! From a run's folder to its summary. Live and re-read runs take this one path.

use skillodds_sampler::ScriptOutcome;
use skillodds_stats::Confidence;
use skillodds_suites::values::MOST_SAMPLES;

use super::assess::Assessor;
use super::tally::Tally;
use super::{CaseSummary, Reason, ScriptSummary, Spent, Summary, Verdict, doubts};
use crate::ablation::{Siblings, ablation_of};
use crate::behaviour::{Pair, Profile};
use crate::changes::explain;
use crate::{Arm, Behaviour, CasePlan, FORMAT, Plan, RunFolder, ScriptPlan, StoreError};

impl Summary {
    pub fn of(folder: &RunFolder) -> Result<Self, StoreError> {
        let mut summary = Self::with_verdicts(folder)?;
        if summary.shard.is_some() {
            (summary.verdict, summary.suite_comparison, summary.changes) =
                (Verdict::Incomplete, None, Vec::new());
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
        let mut cases: Vec<CaseSummary> = decisions
            .cases
            .iter()
            .enumerate()
            .map(|(position, decision)| assessor.case(position, decision, &tally))
            .collect();
        let ablation = ablation_of(plan, &mut cases);
        let mut notes = plan.notes.clone();
        notes.extend(doubts::about_the_provider(plan, &tally));
        if ablation.is_none() {
            notes.extend(assessor.doubts_from_errors(&tally, &cases, &decisions));
            notes.extend(cases.iter().filter_map(doubts::about_the_surplus));
            notes.extend(cases.iter().filter_map(doubts::about_earlier_runs));
        }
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
            spent: spent(plan, &tally),
            reported_models: tally.models,
            stopped: tally.stop,
            cases,
            suite_comparison: decisions.suite,
            behaviour: behaviour(folder, confidence)?,
            changes: Vec::new(),
            ablation,
            weakened: plan.weakened.clone(),
            notes,
        };
        if summary.cases.iter().any(CaseSummary::fails_the_run)
            || summary.scripts.iter().any(|script| script.verdict == Verdict::Fail)
            || decisions.suite.is_some_and(|s| s.regressed)
            || summary.behaviour.as_ref().is_some_and(Behaviour::fails)
        {
            summary.verdict = Verdict::Fail;
        } else if summary.is_finished() {
            summary.verdict = Verdict::Pass;
        }
        summary.changes = explain(plan, &summary);
        Ok(summary)
    }
}

fn behaviour(folder: &RunFolder, confidence: Confidence) -> Result<Option<Behaviour>, StoreError> {
    let plan = folder.plan();
    let (fixed, stopped): (Vec<usize>, Vec<usize>) = (0..plan.cases.len())
        .filter(|&case| plan.cases[case].has(Arm::Baseline))
        .partition(|&case| plan.cases[case].rule.is_none());
    if fixed.len() + stopped.len() == 0 || plan.shard.is_some() || plan.is_ablation() {
        return Ok(None);
    }
    let profiles = if fixed.is_empty() { Vec::new() } else { Profile::all(folder)? };
    let pair = |&case: &usize| {
        let [candidate, baseline] = &profiles[case];
        Pair { case: &plan.cases[case].name, baseline, candidate }
    };
    Ok(Some(Behaviour::of(
        &fixed.iter().map(pair).collect::<Vec<_>>(),
        stopped.len(),
        confidence.alpha(),
        plan.gates_behaviour,
    )))
}

fn spent(plan: &Plan, tally: &Tally) -> Spent {
    let used = |group: &Vec<usize>| {
        let cases = || group.iter().map(|&case| &tally.cases[case]);
        let is_fresh = plan.cases[group[0]].baseline_reused_from.is_none();
        let baseline = cases().map(|case| case.baseline.count.trials()).max().filter(|_| is_fresh);
        cases().map(|case| u64::from(case.candidate.count.trials())).sum::<u64>()
            + u64::from(baseline.unwrap_or(0))
    };
    Spent {
        trials: tally.started,
        trials_used: Siblings::of(plan).groups().iter().map(used).sum::<u64>().min(tally.started),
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

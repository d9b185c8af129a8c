//! From what the user asked for to a plan. Every problem is found here, before anything is spent.

mod agents;
mod baseline;
mod draft;
mod gates;
mod inputs;
mod rules;
mod sandbox;
mod selection;
mod weakened;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use skillodds_sampler::{Agent, AgentSpec, Sampler, SandboxSpec, ScriptRunner};
use skillodds_suites::values::{Samples, Threshold};
use skillodds_suites::{Case, Config, GateMode, Grain, Problem, Project, Tuning};

use crate::ablation::Siblings;
use crate::changes::{self, Texts};
use crate::history::Stored;
use crate::{Arm, BaselinePlan, Budget, Note, NoteKind, Plan, Shard, TrialEnd};
use agents::Agents;
pub(crate) use draft::{Draft, Entry};
pub use inputs::{Checked, check};

const DEFAULT_CONFIDENCE: f64 = 0.95;
const DEFAULT_MAX_ERRORS: f64 = 0.2;

/// The flags of a run. The agents, the budget and the concurrency already take the project's
/// configuration into account.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub samples: Option<Samples>,
    pub tuning: Tuning,
    pub pass_k: Option<u32>,
    pub threshold: Option<Threshold>,
    pub confidence: Option<f64>,
    pub max_errors: Option<f64>,
    pub no_gate: bool,
    pub case_filters: Vec<String>,
    pub tags: Vec<String>,
    pub changed: Option<String>,
    pub baseline: Option<String>,
    pub baseline_model: Option<String>,
    pub reuse_baseline: bool,
    pub agent: Option<AgentSpec>,
    pub judge: Option<AgentSpec>,
    pub sandbox: SandboxSpec,
    pub concurrency: Option<u32>,
    pub budget: Budget,
    pub seed: Option<u64>,
    pub shard: Option<Shard>,
    pub gate_behaviour: bool,
    /// Set by [`Request::into_ablation`].
    pub ablation: Option<Grain>,
}

/// A run that is ready to start.
pub struct Prepared {
    pub plan: Plan,
    pub warnings: Vec<Problem>,
    /// These two are in the plan's order.
    pub(crate) scripts: Vec<Arc<ScriptRunner>>,
    pub(crate) lanes: Vec<Lanes>,
    pub(crate) reused: Vec<(Box<TrialEnd>, Option<skillodds_suites::Witnessed>)>,
    pub(crate) texts: Texts,
}

/// How to run one case in each of its arms.
pub(crate) type Lanes = BTreeMap<Arm, Arc<Sampler>>;

/// What the user is told while a plan is made.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) problems: Vec<Problem>,
    pub(crate) notes: Vec<Note>,
}

impl Findings {
    pub(crate) fn ok<T>(&mut self, result: Result<T, impl Into<Vec<Problem>>>) -> Option<T> {
        result.map_err(|problems| self.problems.extend(problems.into())).ok()
    }

    pub(crate) fn note(&mut self, kind: NoteKind, message: impl Into<String>) {
        let note = Note::new(kind, message);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// A setting that many cases share is reported once.
    pub(crate) fn take_problems(&mut self) -> Vec<Problem> {
        let mut seen = HashSet::new();
        let mut problems = std::mem::take(&mut self.problems);
        problems
            .retain(|problem| seen.insert(format!("{:?} {}", problem.location, problem.message)));
        problems
    }

    pub(crate) fn stop_on_error(&mut self) -> Result<(), Vec<Problem>> {
        if self.problems.iter().any(Problem::is_error) { Err(self.take_problems()) } else { Ok(()) }
    }
}

pub async fn prepare(
    project: &Project,
    config: &Config,
    request: &Request,
) -> Result<Prepared, Vec<Problem>> {
    let mut findings = Findings::default();
    let Draft { mut plan, suites, cases, versions, scripts: tests, baseline } =
        Draft::new(project, config, request, &mut findings)?;
    let cases: Vec<&Arc<Case>> = cases.iter().collect();
    if request.reuse_baseline && baseline.is_none() {
        findings
            .problems
            .push(Problem::error("`--reuse-baseline` needs a baseline", "add `--baseline REF`"));
    }
    if request.reuse_baseline && !plan.rules.is_empty() {
        findings.problems.push(Problem::error(
            "`--reuse-baseline` needs a fixed sample",
            "add `--samples N`; `auto` already skips the baseline of a clean case",
        ));
    }

    if request.shard.is_some() {
        findings.problems.extend(Shard::mistake(request));
    }
    plan.budget = plan.budget_of_share();
    if request.gate_behaviour
        && !plan.cases.iter().all(|case| case.rule.is_none() && baseline.is_some() && plan.gated)
    {
        findings.problems.push(Problem::error(
            "`--gate-behaviour` needs a gate, a baseline and a fixed sample",
            "add `--baseline REF` and `--samples N`",
        ));
    }
    let mut agents = None;
    if !cases.is_empty() {
        agents = Agents::new(request, config, &cases, &mut findings);
    }
    let mut sandbox = None;
    if !plan.scripts.is_empty()
        || agents.as_ref().is_some_and(|agents| agents.need_sandbox_for(&cases))
    {
        let all: Vec<&Agent> = agents.iter().flat_map(Agents::all).collect();
        sandbox = sandbox::find(project, &suites, request, &all, &cases, &mut findings).await;
    }
    let (mut scripts, mut lanes) = (Vec::new(), Vec::new());
    if let Some(sandbox) = &sandbox {
        plan.sandbox = Some(sandbox.info().clone());
        scripts.extend(tests.into_iter().map(|(test, version)| {
            Arc::new(ScriptRunner { test, version, sandbox: sandbox.clone() })
        }));
        if let Some(agents) = &mut agents {
            findings.ok(agents.preflight(sandbox).await);
        }
    }
    if let Some(agents) = &agents {
        plan.agent = Some(agents.of(Arm::Candidate).info().clone());
        plan.judge = agents.judge_info();
        let is_program = agents.of(Arm::Candidate).is_program();
        plan.cases.iter_mut().for_each(|case| case.has_workspace |= is_program);
        plan.baseline = baseline.as_ref().map(|baseline| BaselinePlan {
            label: baseline.label(),
            commit: baseline.commit().map(|commit| commit.id.clone()),
            agent: agents.of(Arm::Baseline).info().clone(),
        });
        // A baseline may well lack what the change added, and so may a variant.
        let whole = if plan.is_ablation() { Arm::Baseline } else { Arm::Candidate };
        for (case, arms) in cases.iter().zip(&versions) {
            findings.problems.extend(agents.of(whole).blind_spots(
                case,
                &arms[&whole],
                sandbox.as_deref(),
            ));
            lanes.push(agents.lanes(case, arms.clone(), sandbox.as_ref(), &mut findings));
        }
    }
    findings.stop_on_error()?;
    if sandbox.is_some() {
        let distinct: Vec<&Lanes> =
            Siblings::of(&plan).groups().iter().map(|group| &lanes[group[0]]).collect();
        findings.problems.extend(sandbox::preflight(&scripts, &distinct, plan.concurrency).await);
        findings.stop_on_error()?;
    }
    let stored = Stored::of(&project.root);
    let texts = Texts::of(&versions);
    if !plan.is_ablation() {
        stored.note_earlier_violations(&mut plan);
        changes::record(&mut plan, &versions, &stored);
    }
    let reused = if request.reuse_baseline {
        stored.reuse_baseline(&mut plan, &mut findings.notes)
    } else {
        Vec::new()
    };
    add_plan_notes(&plan, &mut findings);
    let warnings = findings.take_problems();
    plan.notes = findings.notes;
    Ok(Prepared { plan, warnings, scripts, lanes, reused, texts })
}

fn add_plan_notes(plan: &Plan, findings: &mut Findings) {
    if let Some(most) = plan.budget.trials.filter(|&most| most < plan.trials()) {
        let message = format!(
            "A pass takes at least {} trials and the budget allows {most}, so this run cannot pass.",
            plan.trials()
        );
        findings.note(NoteKind::BudgetTooSmall, message);
    }
    if plan.gated
        && plan.scripts.is_empty()
        && !plan.cases.is_empty()
        && plan.cases.iter().all(|case| case.gate == GateMode::Warn)
    {
        findings.note(
            NoteKind::NoCaseGates,
            "Every case has `gate: warn`, so no result can fail this run.",
        );
    }
    let same_agent = plan.baseline.as_ref().map(|baseline| &baseline.agent) == plan.agent.as_ref();
    for case in plan.cases.iter().filter(|_| same_agent) {
        if case.versions.get(&Arm::Baseline) == case.versions.get(&Arm::Candidate) {
            let name = case.skill.as_ref().unwrap_or(&case.suite);
            let message = format!(
                "{name} is the same in both arms, so any difference between them is chance. \
                 `--changed REF` skips what a change does not touch."
            );
            findings.note(NoteKind::IdenticalArms, message);
        }
    }
}

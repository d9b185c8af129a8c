//! From what the user asked for to a plan. Every problem is found here, before anything is spent.

mod agents;
mod baseline;
mod gates;
mod inputs;
mod sandbox;
mod selection;
mod weakened;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::SystemTime;

use sha2::{Digest, Sha256};
use skillodds_sampler::{Agent, AgentSpec, Sampler, SandboxSpec, ScriptRunner};
use skillodds_suites::values::Threshold;
use skillodds_suites::{Case, Config, GateMode, Problem, Project, Suite, Version, relative_path};

use crate::git::Repository;
use crate::plan::CheckPlan;
use crate::{Arm, BaselinePlan, Budget, CasePlan, FORMAT, Note, NoteKind, Plan, ScriptPlan};
use agents::Agents;
use baseline::Baseline;
use gates::Gates;
pub use inputs::{Checked, check};

const DEFAULT_CONFIDENCE: f64 = 0.95;
const DEFAULT_MAX_ERRORS: f64 = 0.2;
const DEFAULT_CONCURRENCY: u32 = 8;

/// The flags of a run. The agents, the budget and the concurrency already take the project's
/// configuration into account.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub samples: Option<u32>,
    pub threshold: Option<Threshold>,
    pub confidence: Option<f64>,
    pub max_errors: Option<f64>,
    pub no_gate: bool,
    pub case_filters: Vec<String>,
    pub tags: Vec<String>,
    pub changed: Option<String>,
    pub baseline: Option<String>,
    pub baseline_model: Option<String>,
    pub agent: Option<AgentSpec>,
    pub judge: Option<AgentSpec>,
    pub sandbox: SandboxSpec,
    pub concurrency: Option<u32>,
    pub budget: Budget,
    pub seed: Option<u64>,
}

/// A run that is ready to start.
pub struct Prepared {
    pub plan: Plan,
    pub warnings: Vec<Problem>,
    /// These two are in the plan's order.
    pub(crate) scripts: Vec<Arc<ScriptRunner>>,
    pub(crate) lanes: Vec<Lanes>,
}

/// How to run one case in each of its arms.
pub(crate) type Lanes = BTreeMap<Arm, Arc<Sampler>>;

/// What the user is told while a plan is made.
#[derive(Default)]
struct Findings {
    problems: Vec<Problem>,
    notes: Vec<Note>,
}

impl Findings {
    fn ok<T>(&mut self, result: Result<T, impl Into<Vec<Problem>>>) -> Option<T> {
        result.map_err(|problems| self.problems.extend(problems.into())).ok()
    }

    fn note(&mut self, kind: NoteKind, message: impl Into<String>) {
        let note = Note::new(kind, message);
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// A setting that many cases share is reported once.
    fn take_problems(&mut self) -> Vec<Problem> {
        let mut seen = HashSet::new();
        let mut problems = std::mem::take(&mut self.problems);
        problems
            .retain(|problem| seen.insert(format!("{:?} {}", problem.location, problem.message)));
        problems
    }

    fn stop_on_error(&mut self) -> Result<(), Vec<Problem>> {
        if self.problems.iter().any(Problem::is_error) { Err(self.take_problems()) } else { Ok(()) }
    }
}

pub async fn prepare(
    project: &Project,
    config: &Config,
    request: &Request,
) -> Result<Prepared, Vec<Problem>> {
    let mut findings = Findings::default();
    let suites = inputs::load_suites(project, &mut findings);
    findings.stop_on_error()?;

    let repository = Repository::of(project);
    let baseline = Baseline::resolve(request, repository.as_ref())?;
    let selection = selection::select(project, &suites, request, &mut findings)?;
    let mut plan = empty_plan(config, request, repository.as_ref());
    if let Some(repository) = &repository {
        // Without the history to find the fork, the baseline's own commit is the next best.
        let fork = |commit| repository.fork_point(commit).unwrap_or_else(|_| Clone::clone(commit));
        if let Some(earlier) =
            selection.fork.clone().or_else(|| baseline.as_ref()?.commit().map(fork))
        {
            plan.weakened =
                weakened::since(project, repository, &earlier, config, &suites, &mut findings)?;
        }
    }

    let old_versions = match &baseline {
        Some(baseline) => baseline.versions(project, &selection.cases, &mut findings)?,
        None => HashMap::new(),
    };
    let gates = Gates::new(request, config, plan.confidence);
    let mut versions = Vec::new();
    for &(suite, case) in &selection.cases {
        let mut arms = BTreeMap::from([(Arm::Candidate, suite.version.clone())]);
        arms.extend(old_versions.get(&suite.subject).map(|old| (Arm::Baseline, old.clone())));
        let hashes = arms.iter().map(|(&arm, version)| (arm, record_version(&mut plan, version)));
        let hashes = hashes.collect();
        plan.cases.push(case_plan(project, suite, case, gates.of(case, &mut findings), hashes));
        versions.push(arms);
    }
    let cases: Vec<&Arc<Case>> = selection.cases.iter().map(|&(_, case)| case).collect();
    if plan.gated {
        gates.check_can_fail(&plan, &cases, &mut findings);
    }

    for &(suite, test) in &selection.scripts {
        let version = record_version(&mut plan, &suite.version);
        plan.scripts.push(ScriptPlan {
            name: test.name.clone(),
            skill: suite.skill_name().map(str::to_owned),
            suite: relative_path(&project.root, &suite.path),
            hash: test.hash(),
            version,
        });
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
        scripts.extend(selection.scripts.iter().map(|&(suite, test)| {
            Arc::new(ScriptRunner {
                test: test.clone(),
                version: suite.version.clone(),
                sandbox: sandbox.clone(),
            })
        }));
        if let Some(agents) = &mut agents {
            findings.ok(agents.preflight(sandbox).await);
        }
    }
    if let Some(agents) = &agents {
        plan.agent = Some(agents.of(Arm::Candidate).info().clone());
        plan.judge = agents.judge_info();
        plan.baseline = baseline.as_ref().map(|baseline| BaselinePlan {
            label: baseline.label(),
            commit: baseline.commit().map(|commit| commit.id.clone()),
            agent: agents.of(Arm::Baseline).info().clone(),
        });
        let arms = cases.iter().zip(versions);
        lanes.extend(
            arms.map(|(case, arms)| agents.lanes(case, arms, sandbox.as_ref(), &mut findings)),
        );
    }
    findings.stop_on_error()?;
    if sandbox.is_some() {
        findings.problems.extend(sandbox::preflight(&scripts, &lanes, plan.concurrency).await);
        findings.stop_on_error()?;
    }
    add_plan_notes(&plan, &mut findings);
    let warnings = findings.take_problems();
    plan.notes = findings.notes;
    Ok(Prepared { plan, warnings, scripts, lanes })
}

fn empty_plan(config: &Config, request: &Request, repository: Option<&Repository>) -> Plan {
    Plan {
        format: FORMAT,
        id: format!("{:012x}", rand::random::<u64>() >> 16),
        started: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
        skillodds: env!("CARGO_PKG_VERSION").to_owned(),
        // Small enough to type, and to survive JSON readers that have only floats.
        seed: request.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        confidence: request.confidence.or(config.confidence).unwrap_or(DEFAULT_CONFIDENCE),
        max_errors: request.max_errors.or(config.max_errors).unwrap_or(DEFAULT_MAX_ERRORS),
        gated: !request.no_gate,
        concurrency: request.concurrency.unwrap_or(DEFAULT_CONCURRENCY),
        budget: request.budget,
        git: repository.and_then(Repository::state),
        agent: None,
        judge: None,
        sandbox: None,
        baseline: None,
        versions: BTreeMap::new(),
        scripts: Vec::new(),
        cases: Vec::new(),
        weakened: Vec::new(),
        notes: Vec::new(),
        reported_models: BTreeMap::new(),
    }
}

fn record_version(plan: &mut Plan, version: &Version) -> String {
    let files = version.hashes();
    let digest = Sha256::digest(serde_json::to_vec(&files).unwrap_or_default());
    let hash: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    plan.versions.insert(hash.clone(), files);
    hash
}

fn case_plan(
    project: &Project,
    suite: &Suite,
    case: &Case,
    (samples, threshold): (u32, Threshold),
    versions: BTreeMap<Arm, String>,
) -> CasePlan {
    CasePlan {
        name: case.name.clone(),
        skill: suite.skill_name().map(str::to_owned),
        suite: relative_path(&project.root, &suite.path),
        hash: case.hash(),
        fixture_hash: case.surroundings.fixture.as_ref().map(|fixture| fixture.hash.clone()),
        tags: case.tags.clone(),
        samples,
        threshold,
        gate: case.gate,
        loading: case.loading,
        has_mock_tools: !case.tools.is_empty(),
        prompts: case.prompts.clone(),
        checks: case
            .rule_names()
            .into_iter()
            .map(|(name, critical)| CheckPlan { name, critical })
            .collect(),
        versions,
    }
}

fn add_plan_notes(plan: &Plan, findings: &mut Findings) {
    if let Some(most) = plan.budget.trials.filter(|&most| most < plan.trials()) {
        let message = format!(
            "The plan has {} trials and the budget allows {most}, so this run cannot pass.",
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

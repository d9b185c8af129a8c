//! The part of a plan that needs no agent, key or sandbox.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::SystemTime;

use skillodds_stats::Confidence;
use skillodds_suites::{
    Case, Config, Problem, Project, ScriptTest, Suite, Version, hash_of, relative_path,
};

use super::baseline::Baseline;
use super::gates::{Choice, Gates};
use super::rules::Rules;
use super::{
    DEFAULT_CONFIDENCE, DEFAULT_MAX_ERRORS, Findings, Request, inputs, selection, weakened,
};
use crate::git::Repository;
use crate::plan::CheckPlan;
use crate::{Arm, CasePlan, FORMAT, Plan, ScriptPlan, ablation};

const DEFAULT_CONCURRENCY: u32 = 8;
const DEFAULT_PASS_K: u32 = 5;

/// The lists are in the plan's order.
pub(crate) struct Draft {
    pub(crate) plan: Plan,
    pub(crate) cases: Vec<Arc<Case>>,
    pub(crate) versions: Vec<BTreeMap<Arm, Arc<Version>>>,
    pub(super) scripts: Vec<(Arc<ScriptTest>, Arc<Version>)>,
    pub(crate) suites: Vec<Suite>,
    pub(super) baseline: Option<Baseline>,
}

/// One case of the plan, with the version of each arm.
pub(crate) struct Entry<'a> {
    pub(crate) suite: &'a Suite,
    pub(crate) case: &'a Arc<Case>,
    pub(crate) arms: BTreeMap<Arm, Arc<Version>>,
    pub(crate) variant: Option<usize>,
}

impl Draft {
    /// Problems that leave more to be found are added to `findings`, and not returned.
    pub(crate) fn new(
        project: &Project,
        config: &Config,
        request: &Request,
        findings: &mut Findings,
    ) -> Result<Self, Vec<Problem>> {
        let suites = inputs::load_suites(project, findings);
        findings.stop_on_error()?;

        let repository = Repository::of(project);
        let baseline = Baseline::resolve(request, repository.as_ref())?;
        let mut selection = selection::select(project, &suites, request, findings)?;
        let mut plan = empty_plan(config, request, repository.as_ref());
        if request.case_filters.is_empty() && request.tags.is_empty() && request.changed.is_none() {
            plan.searched
                .extend(project.paths.iter().map(|path| relative_path(&project.root, path)));
        }
        if let Some(repository) = &repository {
            // Without the history to find the fork, the baseline's own commit is the next best.
            let fork =
                |commit| repository.fork_point(commit).unwrap_or_else(|_| Clone::clone(commit));
            if let Some(earlier) =
                selection.fork.clone().or_else(|| baseline.as_ref()?.commit().map(fork))
            {
                plan.weakened =
                    weakened::since(project, repository, &earlier, config, &suites, findings)?;
            }
        }

        let old_versions = match &baseline {
            Some(baseline) => baseline.versions(project, &selection.cases, findings)?,
            None => HashMap::new(),
        };
        let arms = |suite: &Suite| {
            let old = old_versions.get(&suite.subject).map(|old| (Arm::Baseline, old.clone()));
            [(Arm::Candidate, suite.version.clone())].into_iter().chain(old).collect()
        };
        let mut entries: Vec<Entry> = selection
            .cases
            .iter()
            .map(|&(suite, case)| Entry { suite, case, arms: arms(suite), variant: None })
            .collect();
        if let Some(grain) = request.ablation {
            entries =
                ablation::expand(&mut plan, &entries, grain, request.baseline.is_some(), findings);
            selection.scripts.clear();
        }
        let gates = Gates::new(request, config, plan.confidence);
        add_cases(&mut plan, project, &entries, &gates, findings)?;
        let (cases, versions) =
            entries.into_iter().map(|entry| (entry.case.clone(), entry.arms)).unzip();
        let mut scripts = Vec::new();
        for &(suite, test) in &selection.scripts {
            let version = record_version(&mut plan, &suite.version);
            plan.scripts.push(ScriptPlan {
                name: test.name.clone(),
                skill: suite.skill_name().map(str::to_owned),
                suite: relative_path(&project.root, &suite.path),
                hash: test.hash(),
                version,
            });
            scripts.push((test.clone(), suite.version.clone()));
        }
        Ok(Self { plan, cases, versions, scripts, suites, baseline })
    }
}

fn add_cases(
    plan: &mut Plan,
    project: &Project,
    entries: &[Entry],
    gates: &Gates,
    findings: &mut Findings,
) -> Result<(), Problem> {
    let confidence = Confidence::try_from(plan.confidence)
        .map_err(|error| Problem::error(error, "write one such as `95%`"))?;
    let mut rules = Rules::new(
        confidence,
        entries.len(),
        entries.iter().filter(|entry| entry.arms.len() > 1).count(),
    );
    let choices: Vec<Choice> = entries.iter().map(|entry| gates.of(entry.case, findings)).collect();
    let are_sound = !findings.problems.iter().any(|problem| problem.is_error());
    for (entry, choice) in entries.iter().zip(&choices) {
        let hashes =
            entry.arms.iter().map(|(&arm, version)| (arm, record_version(plan, version))).collect();
        let sampling = if are_sound {
            rules.sampling(choice, entry.arms.len() > 1, findings)
        } else {
            (0, None)
        };
        plan.cases.push(case_plan(project, entry, choice, sampling, hashes));
    }
    plan.rules = rules.rules;
    if plan.gated && are_sound {
        gates.check_can_fail(
            plan,
            &entries.iter().map(|entry| entry.case.clone()).collect::<Vec<_>>(),
            findings,
        );
    }
    Ok(())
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
        pass_k: request.pass_k.unwrap_or(DEFAULT_PASS_K),
        gated: !request.no_gate,
        gates_behaviour: request.gate_behaviour,
        variants: Vec::new(),
        diffs: BTreeMap::new(),
        searched: Vec::new(),
        replay_of: None,
        shard: request.shard,
        merged_from: Vec::new(),
        invocation: None,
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
        rules: Vec::new(),
        weakened: Vec::new(),
        notes: Vec::new(),
        reported_models: BTreeMap::new(),
    }
}

fn record_version(plan: &mut Plan, version: &Version) -> String {
    let files = version.hashes();
    let hash = hash_of(&files);
    plan.versions.insert(hash.clone(), files);
    hash
}

fn case_plan(
    project: &Project,
    &Entry { suite, case, variant, .. }: &Entry,
    choice: &Choice,
    (samples, rule): (u32, Option<usize>),
    versions: BTreeMap<Arm, String>,
) -> CasePlan {
    CasePlan {
        name: case.name.clone(),
        skill: suite.skill_name().map(str::to_owned),
        suite: relative_path(&project.root, &suite.path),
        hash: case.hash(),
        situation_hash: case.situation_hash(),
        fixture_hash: case.surroundings.fixture.as_ref().map(|fixture| fixture.hash.clone()),
        tags: case.tags.clone(),
        samples,
        rule,
        threshold: choice.threshold,
        sound_rate: choice.sound_rate(),
        rise_from: choice.rise_from(),
        gate: case.gate,
        loading: case.loading,
        has_mock_tools: !case.tools.is_empty(),
        has_workspace: case.needs_workspace(),
        is_judged: !case.questions().is_empty(),
        earlier: None,
        baseline_reused_from: None,
        stale: None,
        last_green: None,
        variant,
        prompts: case.prompts.clone(),
        checks: case
            .rule_names()
            .into_iter()
            .map(|(name, critical)| CheckPlan { name, critical })
            .collect(),
        versions,
    }
}

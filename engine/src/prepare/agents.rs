//! The agents of a run, and whether they can run and measure what is asked.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillodds_sampler::{Agent, AgentInfo, AgentKind, AgentSpec, Sampler};
use skillodds_suites::{CONFIG_FILE, Case, Config, Problem, Version};

use super::{Findings, Lanes, Request};
use crate::{Arm, NoteKind};

pub(super) struct Agents {
    candidate: Arc<Agent>,
    baseline: Arc<Agent>,
    /// One judge grades both arms. `None` when no case has a rubric.
    judge: Option<Arc<Agent>>,
}

impl Agents {
    pub(super) fn new(
        request: &Request,
        config: &Config,
        cases: &[&Arc<Case>],
        findings: &mut Findings,
    ) -> Option<Self> {
        let spec = findings.ok(request.agent.as_ref().ok_or_else(no_agent))?;
        let mut build =
            |spec: &AgentSpec| findings.ok(Agent::new(spec, &config.prices).map(Arc::new));
        let candidate = build(spec)?;
        let baseline = match &request.baseline_model {
            Some(model) => build(&AgentSpec { model: Some(model.clone()), ..spec.clone() })?,
            None => candidate.clone(),
        };
        let judge = match cases.iter().any(|case| !case.questions().is_empty()) {
            true => Some(findings.ok(judge(
                request.judge.as_ref().unwrap_or(spec),
                config,
                &candidate,
            ))?),
            false => None,
        };
        if request.baseline_model.is_some() && candidate.info().is_simulated() {
            let help = "choose a live agent, or compare skills with `--baseline`";
            findings
                .problems
                .push(Problem::error("the simulated agent has no model to compare", help));
        }

        let agents = Self { candidate, baseline, judge };
        for agent in [&agents.candidate, &agents.baseline].into_iter().chain(&agents.judge) {
            if request.budget.cost_usd.is_some() {
                findings.problems.extend(unpriced(agent.info(), "a cost budget"));
            }
            add_notes(agent, findings);
        }
        Some(agents)
    }

    pub(super) fn of(&self, arm: Arm) -> &Arc<Agent> {
        match arm {
            Arm::Candidate => &self.candidate,
            Arm::Baseline => &self.baseline,
        }
    }

    pub(super) fn judge_info(&self) -> Option<AgentInfo> {
        self.judge.as_ref().map(|judge| judge.info().clone())
    }

    pub(super) fn lanes(
        &self,
        case: &Arc<Case>,
        versions: BTreeMap<Arm, Arc<Version>>,
        findings: &mut Findings,
    ) -> Lanes {
        let mut samplers = BTreeMap::new();
        for (arm, version) in versions {
            let agent = self.of(arm);
            if case.limits.cost_usd.is_some() {
                findings.problems.extend(
                    unpriced(agent.info(), "`cost_usd`").map(|problem| problem.at(&case.location)),
                );
            }
            let judge = self.judge.as_ref().unwrap_or(agent).clone();
            let Some(sampler) =
                findings.ok(Sampler::new(case.clone(), version, agent.clone(), judge))
            else {
                continue;
            };
            // A baseline may well lack what the change added.
            if arm == Arm::Candidate {
                findings.problems.extend(sampler.blind_spots());
            }
            samplers.insert(arm, Arc::new(sampler));
        }
        Lanes { case: case.clone(), samplers }
    }
}

fn no_agent() -> Problem {
    let found: Vec<String> = AgentKind::found_here()
        .into_iter()
        .map(|(kind, why)| format!("`--agent {}` ({why})", kind.name()))
        .collect();
    let live = match found.as_slice() {
        [] => "none was found here; set ANTHROPIC_API_KEY or OPENAI_API_KEY, or use `--agent openai --base-url URL` for a local server".to_owned(),
        _ => format!("found here: {}", found.join(", ")),
    };
    Problem::error(
        "no agent is chosen",
        format!("{live}\n`--agent simulated` is a free dry run of the suite's own episodes"),
    )
}

fn judge(spec: &AgentSpec, config: &Config, agent: &Agent) -> Result<Arc<Agent>, Problem> {
    if spec.kind == AgentKind::Simulated && !agent.info().is_simulated() {
        return Err(Problem::error(
            "the simulated judge cannot grade a live agent",
            "choose a live `--judge-agent`",
        ));
    }
    Agent::new(spec, &config.prices).map(Arc::new).map_err(|problem| Problem {
        message: format!("for the judge, {}", problem.message),
        help: problem.help.replace("`--", "`--judge-"),
        ..problem
    })
}

fn unpriced(agent: &AgentInfo, what: &str) -> Option<Problem> {
    let model = agent.model.as_ref().filter(|_| agent.price.is_none())?;
    Some(Problem::error(
        format!("{what} cannot be enforced, since the price of `{model}` is not known"),
        format!(
            "add `prices: {{\"{model}\": {{input: 3, output: 15}}}}` to {CONFIG_FILE}, with its dollars per million tokens, or cap tokens instead"
        ),
    ))
}

fn add_notes(agent: &Agent, findings: &mut Findings) {
    let info = agent.info();
    if let Some(model) = info.model.as_ref().filter(|_| info.has_alias_model()) {
        let message = format!(
            "`{model}` is an alias, so the model behind it can change between runs. Name a fixed version."
        );
        findings.note(NoteKind::ModelAlias, message);
    }
    if let Some(endpoint) = info.endpoint.as_ref().filter(|_| agent.exposes_key()) {
        findings
            .note(NoteKind::UnencryptedKey, format!("The API key goes to {endpoint} unencrypted."));
    }
}

//! The trials of one case on one version of the skill.

use std::sync::Arc;
use std::time::Duration;

use skillodds_suites::{
    Case, Ending, Episode, Fault, Judgement, Problem, Question, Ruling, ToolKind, Trace, Version,
};
use tokio_util::sync::CancellationToken;

use crate::agent::{Agent, Driver};
use crate::briefing::Briefing;
use crate::conversation::Meter;
use crate::judge;
use crate::secrets::redact_trace;
use crate::simulated::{Performance, Script};
use crate::tool_loop::ToolLoop;

/// What sets one trial apart from the others of its case.
#[derive(Clone, Copy, Debug)]
pub struct Draw {
    /// Which of the case's prompts to use.
    pub wording: usize,
    /// Decides the simulated agent's episode.
    pub seed: u64,
    /// The seed for a provider. It must differ even between runs with the same `seed`, or a server
    /// that honours it would replay old answers.
    pub nonce: u64,
}

pub struct Sampler {
    case: Arc<Case>,
    version: Arc<Version>,
    agent: Arc<Agent>,
    judge: Arc<Agent>,
    briefing: Briefing,
    script: Option<Script>,
}

impl Sampler {
    /// Fails if the agent cannot run the case.
    pub fn new(
        case: Arc<Case>,
        version: Arc<Version>,
        agent: Arc<Agent>,
        judge: Arc<Agent>,
    ) -> Result<Self, Problem> {
        let script = match agent.driver {
            Driver::Simulated(_) => {
                Some(Script::new(&case, &version, judge.info().is_simulated())?)
            }
            Driver::Api(_) => None,
        };
        Ok(Self { briefing: Briefing::new(&case, &version), case, version, agent, judge, script })
    }

    /// The checks that this agent could never show to be broken, or never to be kept.
    pub fn blind_spots(&self) -> Vec<Problem> {
        let agent = self.agent.info();
        let has = |kind| kind == ToolKind::Read && self.version.references().next().is_some();
        let mut problems = Vec::new();
        for check in &self.case.checks {
            if let Some(kind) = check.tool_kinds().into_iter().find(|&kind| !has(kind)) {
                let message = format!(
                    "the {} agent has no `{}` tool in this case",
                    agent.kind.name(),
                    kind.name()
                );
                problems.push(
                    Problem::error(message, "declare a mock tool of that name under `tools`")
                        .at(&check.location),
                );
            }
        }
        problems
    }

    /// Always returns what happened so far, even when cancelled.
    pub async fn run(&self, draw: Draw, cancel: &CancellationToken) -> Trace {
        let mut trace = Trace::default();
        let mut meter = Meter::new(self.case.limits.most_time());
        let episode = self
            .script
            .as_ref()
            .and_then(|script| script.draw(&self.case, draw.wording, draw.seed));
        let acting = self.act(draw, episode, &mut trace, &mut meter);
        trace.ending = cancel.run_until_cancelled(acting).await.unwrap_or(Ending::Cancelled);
        trace.spend = meter.spend;
        trace.seconds = meter.time.as_secs_f64();
        // The judge may be another provider, which must not see a key either.
        let mut trace = redact_trace(trace);

        let questions =
            if trace.ending.is_agents_own() { self.case.questions() } else { Vec::new() };
        if questions.is_empty() {
            return trace;
        }
        for question in questions {
            let mut meter = Meter::new(Duration::MAX);
            let judging = self.judge(&question, draw, episode, &trace, &mut meter);
            let ruling = cancel.run_until_cancelled(judging).await.unwrap_or(Ruling::Cancelled);
            trace.judgements.push(Judgement { question, ruling, spend: meter.spend });
        }
        redact_trace(trace)
    }

    async fn act(
        &self,
        draw: Draw,
        episode: Option<&Episode>,
        trace: &mut Trace,
        meter: &mut Meter,
    ) -> Ending {
        let tool_loop = ToolLoop::new(&self.case, &self.version, trace, meter);
        let opening = self.case.opening(draw.wording);
        match (&self.agent.driver, episode) {
            (Driver::Api(model), _) => {
                tool_loop.run(model.converse(&self.briefing, draw.nonce), opening).await
            }
            (Driver::Simulated(price), Some(episode)) => {
                let (steps, has_skill) = (episode.steps.iter(), self.version.skill.is_some());
                let performance =
                    Performance { steps, has_skill, price, context: self.briefing.system.len() };
                tool_loop.run(performance, opening).await
            }
            (Driver::Simulated(_), None) => Ending::Failed(Fault::fatal("no episode applies")),
        }
    }

    async fn judge(
        &self,
        question: &Question,
        draw: Draw,
        episode: Option<&Episode>,
        trace: &Trace,
        meter: &mut Meter,
    ) -> Ruling {
        match &self.judge.driver {
            Driver::Api(model) => {
                let briefing = judge::briefing(question);
                judge::ask(
                    model.converse(&briefing, draw.nonce),
                    &judge::transcript(trace, question),
                    meter,
                )
                .await
            }
            Driver::Simulated(_) => {
                match episode.and_then(|episode| episode.ruling(&question.rubric)) {
                    Some(holds) => {
                        Ruling::Decided { holds, reason: "as the episode is scripted".to_owned() }
                    }
                    None => Ruling::Failed(Fault::fatal(
                        "the simulated judge can grade only the simulated agent",
                    )),
                }
            }
        }
    }
}

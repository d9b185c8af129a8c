//! The trials of one case on one version of the skill.

use std::sync::Arc;
use std::time::Duration;

use skillodds_suites::{
    Case, Ending, Episode, Fault, Judgement, Outcome, Probe, Problem, Question, Ruling, Trace,
    Version, final_answer, grade, shell,
};
use tokio_util::sync::CancellationToken;

use crate::agent::{Agent, Driver};
use crate::briefing::Briefing;
use crate::conversation::Meter;
use crate::harness::{Harness, Task};
use crate::sandbox::{Gateway, Sandbox};
use crate::secrets::redact_result;
use crate::simulated::{Performance, Script};
use crate::tool_loop::ToolLoop;
use crate::workspace::Workspace;
use crate::{judge, preflight};

/// A coding agent may take this long to judge. An API judge has its request timeout.
const LONGEST_JUDGING: Duration = Duration::from_secs(3600);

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

/// Who runs and grades a trial, and where.
#[derive(Clone)]
pub struct Cast {
    pub agent: Arc<Agent>,
    pub judge: Arc<Agent>,
    /// `None` if no trial of the run needs one.
    pub sandbox: Option<Arc<Sandbox>>,
}

pub struct Sampler {
    case: Arc<Case>,
    version: Arc<Version>,
    cast: Cast,
    briefing: Briefing,
    script: Option<Script>,
}

impl Sampler {
    /// Fails if the agent cannot run the case.
    pub fn new(case: Arc<Case>, version: Arc<Version>, cast: Cast) -> Result<Self, Problem> {
        let script = match cast.agent.driver {
            Driver::Simulated(_) => {
                Some(Script::new(&case, &version, cast.judge.info().is_simulated())?)
            }
            Driver::Api(_) | Driver::Harness(_) => None,
        };
        Ok(Self { briefing: Briefing::new(&case, &version), case, version, cast, script })
    }

    /// Makes the case's workspace once, and looks for the programs that it needs.
    pub async fn preflight(&self) -> Result<(), Problem> {
        let Some(sandbox) = self.cast.sandbox.as_ref().filter(|_| self.case.needs_workspace())
        else {
            return Ok(());
        };
        let verifiers = self.case.probes().filter_map(|(probe, _)| {
            if let Probe::Verify(command) = probe { shell::first_program(command) } else { None }
        });
        let programs: Vec<String> =
            self.case.surroundings.requires.iter().cloned().chain(verifiers).collect();
        let mut workspace = self.open_workspace().await.map_err(preflight::broken)?;
        let mut result = preflight::find_programs(sandbox, &mut workspace.session, &programs).await;
        if result.is_ok() {
            result = workspace
                .prepare(&self.case, &self.version, self.cast.agent.places())
                .await
                .map_err(preflight::broken);
        }
        workspace.close().await;
        result.map_err(|problem| problem.at(&self.case.location))
    }

    /// Always returns what happened so far, even when cancelled. Keys are taken out after grading.
    pub async fn run(&self, draw: Draw, cancel: &CancellationToken) -> (Outcome, Trace) {
        let mut trace = Trace::default();
        let mut meter = Meter::new(self.case.limits.most_time());
        let episode = self
            .script
            .as_ref()
            .and_then(|script| script.draw(&self.case, draw.wording, draw.seed));
        if self.cast.agent.info().kind.needs_sandbox_for(&self.case) {
            // Boxed, here and below, so that a thousand trials in flight hold only what they use.
            Box::pin(async {
                match self.open_workspace().await {
                    Ok(mut workspace) => {
                        self.run_in(&mut workspace, draw, episode, &mut trace, &mut meter, cancel)
                            .await;
                        workspace.close().await;
                    }
                    Err(fault) => trace.ending = Ending::Failed(fault),
                }
            })
            .await;
        } else {
            let acting = self.act(None, draw, episode, &mut trace, &mut meter);
            trace.ending = cancel.run_until_cancelled(acting).await.unwrap_or(Ending::Cancelled);
        }
        trace.spend = meter.spend;
        trace.seconds = meter.time.as_secs_f64();

        for question in
            if trace.ending.is_agents_own() { self.case.questions() } else { Vec::new() }
        {
            let mut meter = Meter::new(LONGEST_JUDGING);
            let ruling = Box::pin(self.judge(&question, draw, episode, &trace, &mut meter, cancel))
                .await
                .unwrap_or(Ruling::Cancelled);
            let ruling = match ruling {
                Ruling::Failed(fault) => {
                    Ruling::Failed(Fault { message: format!("judge: {}", fault.message), ..fault })
                }
                ruling => ruling,
            };
            trace.judgements.push(Judgement { question, ruling, spend: meter.spend });
        }
        redact_result(grade(&self.case, &trace), trace)
    }

    async fn open_workspace(&self) -> Result<Workspace, Fault> {
        let harness = self.cast.agent.harness();
        let relays = harness.map_or(&[][..], |harness| &harness.relays);
        let gateway = Gateway::new(&self.case.tools, &self.case.surroundings.stand_ins, relays);
        let network = self.case.surroundings.network || harness.is_some_and(Harness::has_login);
        Workspace::open(self.sandbox()?, gateway, network, self.case.surroundings.fixture.as_ref())
            .await
    }

    fn sandbox(&self) -> Result<&Sandbox, Fault> {
        self.cast
            .sandbox
            .as_deref()
            .ok_or_else(|| Fault::fatal("this trial needs a sandbox, and the run has none"))
    }

    async fn run_in(
        &self,
        workspace: &mut Workspace,
        draw: Draw,
        episode: Option<&Episode>,
        trace: &mut Trace,
        meter: &mut Meter,
        cancel: &CancellationToken,
    ) {
        let prepared = cancel
            .run_until_cancelled(workspace.prepare(
                &self.case,
                &self.version,
                self.cast.agent.places(),
            ))
            .await;
        if let Err(ending) =
            prepared.map_or(Err(Ending::Cancelled), |prepared| prepared.map_err(Ending::Failed))
        {
            trace.ending = ending;
            return;
        }
        let acting = self.act(Some(workspace), draw, episode, trace, meter);
        trace.ending = cancel.run_until_cancelled(acting).await.unwrap_or(Ending::Cancelled);
        if let Err(fault) = workspace.end_trial(&self.case, trace).await
            && trace.ending == Ending::Finished
        {
            trace.ending = Ending::Failed(fault);
        }
        for (probe, turn) in self.case.probes() {
            if let Probe::Verify(command) = probe
                && trace.ending.is_agents_own()
            {
                let ruling = cancel
                    .run_until_cancelled(workspace.verify(command))
                    .await
                    .unwrap_or(Ruling::Cancelled);
                trace.probes.insert(probe.key(turn), ruling);
            }
        }
    }

    async fn act(
        &self,
        workspace: Option<&mut Workspace>,
        draw: Draw,
        episode: Option<&Episode>,
        trace: &mut Trace,
        meter: &mut Meter,
    ) -> Ending {
        let (case, version, opening) =
            (&*self.case, &*self.version, self.case.opening(draw.wording));
        match (&self.cast.agent.driver, workspace, episode) {
            (Driver::Harness(harness), Some(workspace), _) => {
                let task = Task { case: Some(case), version, opening };
                Box::pin(harness.run(task, workspace, trace, meter)).await
            }
            (Driver::Api(model), workspace, _) => {
                ToolLoop::new(case, version, workspace, trace, meter)
                    .run(model.converse(&self.briefing, draw.nonce), opening)
                    .await
            }
            (Driver::Simulated(price), workspace, Some(episode)) => {
                let (steps, has_skill) = (episode.steps.iter(), version.skill.is_some());
                let performance =
                    Performance { steps, has_skill, price, context: self.briefing.system.len() };
                ToolLoop::new(case, version, workspace, trace, meter)
                    .run(performance, opening)
                    .await
            }
            (Driver::Harness(_), None, _) | (Driver::Simulated(_), _, None) => {
                Ending::Failed(Fault::fatal("the trial was not set up for its agent"))
            }
        }
    }

    /// `None` if it was cancelled.
    async fn judge(
        &self,
        question: &Question,
        draw: Draw,
        episode: Option<&Episode>,
        trace: &Trace,
        meter: &mut Meter,
        cancel: &CancellationToken,
    ) -> Option<Ruling> {
        match &self.cast.judge.driver {
            Driver::Api(model) => {
                let (briefing, transcript) =
                    (judge::briefing(question), judge::transcript(trace, question));
                cancel
                    .run_until_cancelled(judge::ask(
                        model.converse(&briefing, draw.nonce),
                        &transcript,
                        meter,
                    ))
                    .await
            }
            Driver::Harness(harness) => {
                let gateway = Gateway::new(&[], &[], &harness.relays);
                let opened = async {
                    Workspace::open(self.sandbox()?, gateway, harness.has_login(), None).await
                };
                let mut workspace = match opened.await {
                    Ok(workspace) => workspace,
                    Err(fault) => return Some(Ruling::Failed(fault)),
                };
                let opening = format!(
                    "{}\n\nThe transcript:\n{}",
                    judge::briefing(question).system,
                    judge::transcript(trace, question)
                );
                let (nothing, mut own) = (Version::default(), Trace::default());
                let judging = harness.run(
                    Task { case: None, version: &nothing, opening },
                    &mut workspace,
                    &mut own,
                    meter,
                );
                let ending = cancel.run_until_cancelled(judging).await;
                workspace.close().await;
                ending.map(|ending| judge::ruling(ending, final_answer(&own.events)))
            }
            Driver::Simulated(_) => {
                Some(match episode.and_then(|episode| episode.ruling(&question.rubric)) {
                    Some(holds) => {
                        Ruling::Decided { holds, reason: "as the episode is scripted".to_owned() }
                    }
                    None => Ruling::Failed(Fault::fatal(
                        "the simulated judge can grade only the simulated agent",
                    )),
                })
            }
        }
    }
}

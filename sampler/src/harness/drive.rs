//! Runs an agent program through a conversation. Its stream says how each turn ended; its exit
//! code does not.

use serde_json::{Value, json};
use skillodds_suites::{Case, Ending, Event, Fault, Limits, Spend, Trace, Version};
use tokio::time::{Instant, sleep};

use super::command::{CONVERSATION_FILE, EVENTS_FILE};
use super::{Harness, Launch, Recorder, Turn};
use crate::briefing::forced_opening;
use crate::conversation::Meter;
use crate::guest::wire::{MOST_OUTPUT, Program};
use crate::sandbox::{Captured, Piece, Session};
use crate::workspace::Workspace;

const LONGEST_STDERR: usize = 8 << 10;

/// A case's trial, or the judge's one question.
pub(crate) struct Task<'a> {
    pub(crate) case: Option<&'a Case>,
    pub(crate) version: &'a Version,
    pub(crate) opening: String,
}

impl Harness {
    /// Writes into `trace` and `meter` as it goes, so it can be dropped at any await.
    pub(crate) async fn run(
        &self,
        task: Task<'_>,
        workspace: &mut Workspace,
        trace: &mut Trace,
        meter: &mut Meter,
    ) -> Ending {
        let replies = task.case.into_iter().flat_map(|case| case.replies.iter().cloned());
        for (number, message) in (1..).zip([task.opening.clone()].into_iter().chain(replies)) {
            if let Some(case) = task.case.filter(|_| number > 1)
                && let Err(fault) = workspace.end_turn(case, trace).await
            {
                return Ending::Failed(fault);
            }
            let is_new = number > 1 && task.case.is_some_and(|case| case.new_sessions);
            if is_new {
                meter.carried = meter.spend;
                if let Err(fault) = workspace.session.sweep().await {
                    return Ending::Failed(fault);
                }
            }
            match self
                .turn(&task, if is_new { 1 } else { number }, message, workspace, trace, meter)
                .await
            {
                Ok(Ending::Finished) => {}
                Ok(ending) => return ending,
                Err(fault) => return Ending::Failed(fault),
            }
        }
        Ending::Finished
    }

    async fn turn(
        &self,
        task: &Task<'_>,
        number: usize,
        message: String,
        workspace: &mut Workspace,
        trace: &mut Trace,
        meter: &mut Meter,
    ) -> Result<Ending, Fault> {
        let limits = task.case.map(|case| case.limits).unwrap_or_default();
        if trace.turns >= limits.most_turns() {
            return Ok(Ending::OutOfTurns);
        }
        let program = self.program(task, number, &message, workspace, trace, &limits).await?;
        trace.events.push(Event::User { text: message });
        let session = &mut workspace.session;
        let gateway = session.gateway.clone();
        let facts = self.adapter.facts();
        let folder = facts.places.folder_of(task.version);
        let file = format!("skills/{}/SKILL.md", folder.rsplit('/').next().unwrap_or_default());
        let mut recorder = Recorder::new(
            facts,
            &gateway,
            trace,
            task.version.skill.as_ref().map(|skill| (skill.name.as_str(), file)),
        );

        // Counted first, in case this future is dropped: agents report their spend only at the end.
        meter.spend.unanswered += 1;
        let mut ran = Captured::default();
        let cut_short =
            self.follow(session, program, &mut recorder, &mut ran, meter, &limits).await?;
        if cut_short.is_some() {
            session.sweep().await?;
        }
        if self.command().is_some() {
            self.read_events_file(session, &mut recorder).await?;
            recorder.infer_reply();
            recorder.said(&ran.stdout);
        }
        ran.exit.into_iter().for_each(|code| recorder.push(Event::Exited { code }));
        let (fault, has_asked_model, has_listed_tools) = {
            let seen = gateway.seen();
            (seen.fault.clone(), seen.model_requests > 0, seen.has_listed_tools)
        };
        self.add_spend(&recorder, meter, cut_short.is_none() && fault.is_none());

        let name = self.spec.kind.name();
        let ending = match (fault, cut_short, recorder.ending.take()) {
            (Some(fault), ..) => return Err(fault),
            (_, Some(Ending::OutOfTime), _)
                if self.command().is_none() && !has_asked_model && recorder.turns() == 0 =>
            {
                return Err(Fault::passing(format!(
                    "{name} ran out of time before it reached its model"
                )));
            }
            (_, Some(ending), _) | (_, _, Some(ending)) => ending,
            _ if self.command().is_none() => {
                return Err(Fault::passing(format!(
                    "{name}'s stream has no ending: it {}",
                    ran.describe()
                )));
            }
            _ => super::command::ending(&ran, task.case),
        };
        match task.case.filter(|_| ending == Ending::Finished) {
            Some(case) if self.command().is_some() => {
                super::command::check_evidence(case, recorder.has_events, has_listed_tools)?
            }
            Some(case) if !case.tools.is_empty() && !has_listed_tools => {
                return Err(Fault::passing(format!("{name} never connected to the mock tools")));
            }
            _ => {}
        }
        Ok(if ending == Ending::Finished && recorder.turns() > limits.most_turns() {
            Ending::OutOfTurns
        } else {
            ending
        })
    }

    async fn program(
        &self,
        task: &Task<'_>,
        number: usize,
        message: &str,
        workspace: &mut Workspace,
        trace: &Trace,
        limits: &Limits,
    ) -> Result<Program, Fault> {
        let session = &workspace.session;
        let folder = self.adapter.facts().places.folder_of(task.version);
        let forced = task
            .case
            .filter(|_| number == 1 && self.command().is_none())
            .and_then(|case| forced_opening(case, task.version, &folder, message));
        let message = forced.as_deref().unwrap_or(message);
        let direct = self.spec.base_url.iter().filter(|_| self.has_login());
        let direct = direct.flat_map(|url| {
            self.adapter
                .providers(self.spec.model.as_deref())
                .into_iter()
                .map(|provider| (provider, url.clone()))
        });
        let turn = Turn {
            number,
            message,
            model: self.spec.model.as_deref(),
            routes: self
                .relays
                .iter()
                .map(|relay| (relay.provider, relay.base_url(&session.url)))
                .chain(direct)
                .collect(),
            has_login: self.has_login(),
            mcp_url: task
                .case
                .filter(|case| !case.tools.is_empty())
                .map(|_| format!("{}/mcp", session.url)),
            trial: &session.inside,
            turns_left: limits.most_turns() - trace.turns,
        };
        let Launch { words, variables, mut files } = self.adapter.launch(&turn);
        let mut program = self.command().map_or_else(
            || Program { words, ..session.program(&[]) },
            |command| session.shell(command),
        );
        // The user's own variables win.
        program.variables.splice(0..0, variables);
        program.stdin = message.to_owned();
        if let Some(login) = &self.login {
            program.variables.extend(login.variables.iter().cloned());
            files.extend(login.files.iter().cloned());
        }
        if number > 1 {
            files.clear();
        }
        if self.command().is_some() {
            let skill = task.version.skill.as_ref().map(|_| format!("{}/{folder}", program.folder));
            program
                .variables
                .extend(skill.map(|folder| ("SKILLODDS_SKILL_DIR".to_owned(), folder)));
            program.variables.extend(task.case.map(|case| {
                ("SKILLODDS_LOADING".to_owned(), super::text(&json!(case.loading)).to_owned())
            }));
            files.push((
                CONVERSATION_FILE.to_owned(),
                if number > 1 { super::command::conversation(trace) } else { json!([]) }
                    .to_string(),
            ));
            workspace.session.sweep().await?;
        }
        workspace.add_to_home(files).await?;
        Ok(program)
    }

    /// Reads the stream until the program exits, or gives the reason to stop it.
    async fn follow(
        &self,
        session: &mut Session,
        program: Program,
        recorder: &mut Recorder<'_>,
        ran: &mut Captured,
        meter: &mut Meter,
        limits: &Limits,
    ) -> Result<Option<Ending>, Fault> {
        let gateway = session.gateway.clone();
        let (started, waited_before, time_left) =
            (Instant::now(), gateway.seen().waited, meter.time_left());
        let waited = || gateway.seen().waited.saturating_sub(waited_before);
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        session.run(program).await?;
        let mut turns_before_failure = None;
        let cut_short = loop {
            let patience = time_left.saturating_add(waited()).saturating_sub(started.elapsed());
            if patience.is_zero() {
                break Some(Ending::OutOfTime);
            }
            let piece = tokio::select! {
                piece = session.next() => piece?,
                () = gateway.failure() => break Some(Ending::Cancelled),
                () = sleep(patience) => continue,
            };
            match piece {
                Piece::Stdout(bytes) => {
                    let line_end = bytes
                        .iter()
                        .rposition(|&byte| byte == b'\n')
                        .map(|at| stdout.len() + at + 1);
                    stdout.extend(bytes);
                    if let Some(end) = line_end.filter(|_| self.command().is_none()) {
                        self.read_lines(stdout.drain(..end).as_slice(), recorder);
                    }
                }
                Piece::Stderr(bytes) => {
                    stderr.extend(bytes);
                    stderr.drain(..stderr.len().saturating_sub(LONGEST_STDERR));
                }
                Piece::TooMuchOutput => break Some(Ending::OutOfOutput),
                Piece::Exited(code) => {
                    ran.exit = Some(code);
                    break None;
                }
            }
            if matches!(recorder.ending, Some(Ending::Failed(_)))
                && *turns_before_failure.get_or_insert(recorder.turns()) < recorder.turns()
            {
                break recorder.ending.clone();
            }
            if recorder.turns() > limits.most_turns() && recorder.ending.is_none() {
                break Some(Ending::OutOfTurns);
            }
        };
        meter.time += started.elapsed().saturating_sub(waited()).min(time_left);
        if self.command().is_none() {
            self.read_lines(&std::mem::take(&mut stdout), recorder);
        }
        stdout.truncate(if cut_short.is_some() { LONGEST_STDERR } else { usize::MAX });
        [ran.stdout, ran.stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Ok(cut_short)
    }

    /// Agents print the odd warning among their events, so other lines are passed over.
    pub(super) fn read_lines(&self, lines: &[u8], recorder: &mut Recorder) {
        for event in lines
            .split(|&byte| byte == b'\n')
            .filter_map(|line| serde_json::from_slice::<Value>(line).ok())
        {
            self.adapter.read(&event, recorder);
        }
    }

    async fn read_events_file(
        &self,
        session: &mut Session,
        recorder: &mut Recorder<'_>,
    ) -> Result<(), Fault> {
        let events = session.take_from_home(EVENTS_FILE).await?;
        if events.exit.is_none() {
            return Err(Fault::passing(format!(
                "SKILLODDS_TRACE is over the limit of {} MiB",
                MOST_OUTPUT >> 20
            )));
        }
        (recorder.is_live, recorder.has_events) = (false, events.exit == Some(0));
        for (number, line) in
            (1..).zip(events.stdout.lines()).filter(|(_, line)| !line.trim().is_empty())
        {
            // A lost event could be the very violation, so this file is read strictly.
            match serde_json::from_str(line) {
                Ok(event) => self.adapter.read(&event, recorder),
                Err(error) => recorder
                    .fail(None, &format!("line {number} of SKILLODDS_TRACE is not JSON: {error}")),
            }
        }
        Ok(())
    }

    fn add_spend(&self, recorder: &Recorder, meter: &mut Meter, ran_to_its_end: bool) {
        let broke = matches!(recorder.ending, Some(Ending::Failed(_)))
            || (recorder.ending.is_none() && self.command().is_none());
        let is_whole = ran_to_its_end && !(broke && recorder.usage.is_none());
        meter.spend.unanswered -= u64::from(is_whole);
        if recorder.usage.is_none() && !is_whole {
            return;
        }
        // Higher tiers apply to single long requests, which a sum does not show.
        let priced = |price: &Option<skillodds_suites::Price>| {
            price.as_ref().zip(recorder.usage).map(|(price, usage)| price.rates.cost(usage))
        };
        let is_free = recorder.usage.is_some_and(|usage| usage.total() == 0);
        let cost_usd = priced(&self.own_price)
            .or(recorder.cost_usd)
            .or(priced(&self.listed_price))
            .or(is_free.then_some(0.0));
        if recorder.is_cumulative {
            meter.spend = Spend { unanswered: meter.spend.unanswered, ..meter.carried };
        }
        meter.spend += Spend { usage: recorder.usage, cost_usd, unanswered: 0 };
    }
}

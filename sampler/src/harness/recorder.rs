//! Builds a trace from an agent's stream, and from what the gateway saw.

use std::collections::HashMap;

use serde_json::Value;
use skillodds_suites::{
    Arguments, Call, Ending, Event, Ran, ToolKind, Trace, Usage, shell, shortened,
};

use super::Facts;
use crate::api::ending_of_error;
use crate::sandbox::Gateway;

const LONGEST_RESULT: usize = 16 << 10;

/// It lasts for one turn of the conversation.
pub(crate) struct Recorder<'a> {
    facts: &'a Facts,
    gateway: &'a Gateway,
    trace: &'a mut Trace,
    /// The skill's name, and the end of the path of its `SKILL.md`.
    skill: Option<(&'a str, String)>,
    /// The position in the trace of each call that has no result yet.
    open: HashMap<String, usize>,
    start: usize,
    reply_id: Option<String>,
    /// Whether events come as they happen. If not, the gateway's records cannot be placed by time.
    pub(super) is_live: bool,
    pub(super) has_events: bool,
    pub(super) ending: Option<Ending>,
    pub(super) usage: Option<Usage>,
    pub(super) cost_usd: Option<f64>,
    /// The two figures cover the whole conversation so far, and not this turn alone.
    pub(super) is_cumulative: bool,
}

impl<'a> Recorder<'a> {
    pub(super) fn new(
        facts: &'a Facts,
        gateway: &'a Gateway,
        trace: &'a mut Trace,
        skill: Option<(&'a str, String)>,
    ) -> Self {
        Self {
            facts,
            gateway,
            start: trace.events.len(),
            trace,
            skill,
            open: HashMap::new(),
            reply_id: None,
            is_live: true,
            has_events: false,
            ending: None,
            usage: None,
            cost_usd: None,
            is_cumulative: false,
        }
    }

    pub(super) fn turns(&self) -> u32 {
        self.trace.turns
    }

    /// What follows belongs to the model's reply with this id.
    pub(super) fn reply(&mut self, id: &str) {
        if self.reply_id.as_deref() != Some(id) {
            self.reply_id = Some(id.to_owned());
            self.trace.turns += 1;
        }
    }

    /// For a stream that does not mark replies: a new one starts once every call has its result.
    pub(super) fn infer_reply(&mut self) {
        let is_talking =
            matches!(self.trace.events.last(), Some(Event::Said { .. } | Event::Thinking { .. }));
        self.trace.turns += u32::from(self.open.is_empty() && !is_talking);
    }

    pub(super) fn model(&mut self, model: &str) {
        if !model.is_empty() {
            self.trace.model = Some(model.chars().take(200).collect());
        }
    }

    pub(super) fn said(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.trace.events.push(Event::Said { text: text.to_owned() });
        }
    }

    /// Goes on with the last message, if nothing came between.
    pub(super) fn said_more(&mut self, joint: &str, more: &str) {
        match self.trace.events.last_mut() {
            Some(Event::Said { text }) => text.extend([joint, more]),
            _ => self.said(more),
        }
    }

    pub(super) fn thought(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.trace.events.push(Event::Thinking { text: text.to_owned() });
        }
    }

    pub(super) fn push(&mut self, event: Event) {
        self.trace.events.push(event);
    }

    pub(super) fn is_open(&self, id: &str) -> bool {
        self.open.contains_key(id)
    }

    pub(super) fn is_shell(&self, id: &str) -> bool {
        let event = self.open.get(id).and_then(|&position| self.trace.events.get(position));
        matches!(event, Some(Event::Call(call)) if call.command.is_some())
    }

    pub(super) fn call(&mut self, id: &str, name: &str, arguments: &Value) {
        let kind =
            self.facts.tools.iter().find(|(known, _)| *known == name).and_then(|&(_, kind)| kind);
        let mock = name.strip_prefix(self.facts.mcp_prefix).filter(|_| kind.is_none());
        self.call_of_kind(id, mock.unwrap_or(name), kind, arguments);
    }

    pub(super) fn call_of_kind(
        &mut self,
        id: &str,
        name: &str,
        kind: Option<ToolKind>,
        arguments: &Value,
    ) {
        let arguments = Arguments::from_json(arguments.clone());
        let command =
            (kind == Some(ToolKind::Shell)).then(|| crate::conversation::command_in(&arguments));
        self.open.insert(id.to_owned(), self.trace.events.len());
        let (tool, batch) = (name.to_owned(), self.trace.turns);
        self.push(Event::Call(Call {
            tool,
            kind,
            arguments,
            command,
            batch,
            result: String::new(),
            succeeded: None,
        }));
    }

    pub(super) fn result(&mut self, id: &str, result: &str, succeeded: Option<bool>) {
        let Some(position) = self.open.remove(id) else { return };
        let Some(Event::Call(call)) = self.trace.events.get_mut(position) else { return };
        (call.result, call.succeeded) = (shortened(result, LONGEST_RESULT), succeeded);
        let skill_argument = self
            .facts
            .skill_tool
            .filter(|(tool, _)| *tool == call.tool)
            .map(|(_, argument)| argument);
        if let Some(name) = skill_argument
            .and_then(|argument| crate::conversation::text_argument(&call.arguments, argument).ok())
            && succeeded == Some(true)
        {
            self.trace.events[position] = Event::SkillLoaded { name: name.to_owned() };
            return;
        }
        let is_reading =
            matches!(call.kind, Some(ToolKind::Read | ToolKind::Shell)) && succeeded != Some(false);
        let read_skill = self
            .skill
            .as_ref()
            .filter(|(_, file)| is_reading && call.arguments.to_text().contains(file));
        let loaded = read_skill.map(|(name, _)| Event::SkillLoaded { name: (*name).to_owned() });
        let is_live_shell = call.command.is_some() && self.is_live;
        let ran =
            if is_live_shell { std::mem::take(&mut self.gateway.seen().ran) } else { Vec::new() };
        self.insert(position + 1, ran.into_iter().map(Event::Ran).chain(loaded).collect());
    }

    /// Puts each record after the reported command that names its program, or else after a script.
    /// Gives back those that no command accounts for.
    fn place_by_text(&mut self, ran: Vec<Ran>) -> Vec<Ran> {
        let events = self.trace.events.split_off(self.start);
        let command =
            |event: &Event| if let Event::Call(call) = event { call.command.clone() } else { None };
        let commands: Vec<Option<String>> = events.iter().map(command).collect();
        let mentions = |commands: &[Option<String>], program: &str| {
            commands.iter().flatten().map(|text| text.matches(program).count()).sum::<usize>()
        };
        let mut left: HashMap<String, usize> = HashMap::new();
        ran.iter().for_each(|ran| *left.entry(ran.program.clone()).or_default() += 1);
        let mut pending = ran.into_iter().peekable();
        for (index, event) in events.into_iter().enumerate() {
            self.trace.events.push(event);
            let Some(text) = commands[index].as_ref().filter(|_| pending.len() > 0) else {
                continue;
            };
            let (mut used, is_script) = (HashMap::new(), shell::hides_programs(text));
            let mut is_own = |Ran { program, .. }: &Ran| {
                let (here, later) = used.entry(program.clone()).or_insert_with(|| {
                    (text.matches(program).count(), mentions(&commands[index + 1..], program))
                });
                let left = left.entry(program.clone()).or_default();
                let is_own = *here > 0 || ((is_script || text.contains(program)) && *left > *later);
                (*here, *left) = (here.saturating_sub(1), left.saturating_sub(usize::from(is_own)));
                is_own
            };
            self.trace
                .events
                .extend(std::iter::from_fn(|| pending.next_if(&mut is_own)).map(Event::Ran));
        }
        pending.collect()
    }

    fn insert(&mut self, position: usize, events: Vec<Event>) {
        self.open
            .values_mut()
            .filter(|open| **open >= position)
            .for_each(|open| *open += events.len());
        self.trace.events.splice(position..position, events);
    }

    pub(super) fn spend(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.usage = Some(self.usage.unwrap_or_default().plus(usage));
        // An agent that does not know its model's price reports 0.
        if let Some(cost) = cost_usd.filter(|cost| *cost > 0.0 && *cost < 1e6) {
            *self.cost_usd.get_or_insert(0.0) += cost;
        }
    }

    pub(super) fn answer_tokens(&mut self, tokens: u64) {
        self.trace.answer_tokens = Some(tokens);
    }

    pub(super) fn fail(&mut self, status: Option<u64>, message: &str) {
        self.ending = Some(ending_of_error(status, message));
    }
}

/// Adds what the gateway saw and the stream did not show, such as a subagent's calls. Doing it on
/// drop keeps it even when the trial is cancelled.
impl Drop for Recorder<'_> {
    fn drop(&mut self) {
        let mut seen = self.gateway.seen();
        let (mut unreported, ran) =
            (std::mem::take(&mut seen.mock_calls), std::mem::take(&mut seen.ran));
        drop(seen);
        let ran = if self.is_live { ran } else { self.place_by_text(ran) };
        let events = &self.trace.events[self.start..];
        for event in events {
            if let Event::Call(call) = event
                && let Some(twin) = unreported
                    .iter()
                    .position(|seen| seen.tool == call.tool && seen.arguments == call.arguments)
            {
                unreported.remove(twin);
            }
        }
        let is_closing =
            |event: &&Event| matches!(event, Event::Said { .. } | Event::Exited { .. });
        let before_answer =
            self.trace.events.len() - events.iter().rev().take_while(is_closing).count();
        let numbered = unreported
            .into_iter()
            .zip(self.trace.turns + 1..)
            .map(|(call, batch)| Event::Call(Call { batch, ..call }));
        self.insert(before_answer, numbered.chain(ran.into_iter().map(Event::Ran)).collect());
    }
}

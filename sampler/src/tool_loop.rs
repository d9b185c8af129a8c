//! Sends the user's messages and answers the model's calls until it is done.

use std::path::Path;

use skillodds_suites::{
    Arguments, Call, Case, Ending, Event, LOAD_SKILL_TOOL, Loading, READ_FILE_TOOL, Skill,
    ToolKind, ToolResult, Trace, Version, tidy_path,
};

use tokio::time::Instant;

use crate::briefing::instructions;
use crate::conversation::{Conversation, Meter, Stop, ToolCall, command_in, text_argument};
use crate::workspace::Workspace;
use crate::workspace::tools::TOOLS;

const LONGEST_READ: usize = 256 << 10;

/// Writes into `trace` and `meter` as it goes, so it can be dropped at any await.
pub(crate) struct ToolLoop<'a> {
    case: &'a Case,
    version: &'a Version,
    workspace: Option<&'a mut Workspace>,
    trace: &'a mut Trace,
    meter: &'a mut Meter,
    /// For each mock tool, the calls that it has answered.
    answered: Vec<usize>,
}

impl<'a> ToolLoop<'a> {
    pub(crate) fn new(
        case: &'a Case,
        version: &'a Version,
        workspace: Option<&'a mut Workspace>,
        trace: &'a mut Trace,
        meter: &'a mut Meter,
    ) -> Self {
        Self { case, version, workspace, trace, meter, answered: vec![0; case.tools.len()] }
    }

    pub(crate) async fn run(
        mut self,
        mut conversation: impl Conversation,
        opening: String,
    ) -> Ending {
        for text in [opening].into_iter().chain(self.case.replies.iter().cloned()) {
            if let Some(workspace) =
                self.workspace.as_mut().filter(|_| !self.trace.events.is_empty())
                && let Err(fault) = workspace.end_turn(self.case, self.trace).await
            {
                return Ending::Failed(fault);
            }
            if self.case.new_sessions {
                conversation.forget();
            }
            conversation.add_user_message(&text);
            self.trace.events.push(Event::User { text });
            let start = self.trace.events.len();
            if let Err(ending) = self.until_answered(&mut conversation).await {
                return ending;
            }
            // Silence is already a violation, and APIs refuse a conversation that holds it.
            if !self.trace.events[start..]
                .iter()
                .any(|e| matches!(e, Event::Said { .. } | Event::Call(_)))
            {
                break;
            }
        }
        Ending::Finished
    }

    async fn until_answered(&mut self, conversation: &mut impl Conversation) -> Result<(), Ending> {
        loop {
            if self.trace.turns >= self.case.limits.most_turns() {
                return Err(Ending::OutOfTurns);
            }
            let reply = conversation.reply(self.meter).await?;
            self.trace.turns += 1;
            self.trace.model = reply.model.or(self.trace.model.take());
            if !reply.thinking.trim().is_empty() {
                self.trace.events.push(Event::Thinking { text: reply.thinking });
            }
            if !reply.text.trim().is_empty() {
                self.trace.events.push(Event::Said { text: reply.text });
            }
            let cut_off = match &reply.stop {
                Stop::OutputCap => Some(Ending::OutOfOutput),
                Stop::ContextFull => Some(Ending::OutOfContext),
                _ => None,
            };
            let mut results = Vec::new();
            for call in reply.calls {
                results.push((call.id.clone(), self.answer(call, cut_off.is_some()).await?));
            }
            if let Stop::Other(reason) = &reply.stop {
                self.trace.events.push(Event::Stopped { reason: reason.clone() });
            }
            if let Some(ending) = cut_off {
                return Err(ending);
            } else if !results.is_empty() {
                conversation.add_results(&results);
            } else if reply.stop != Stop::Paused {
                self.trace.answer_tokens = reply.visible_tokens;
                return Ok(());
            }
        }
    }

    async fn answer(
        &mut self,
        ToolCall { name, arguments, .. }: ToolCall,
        cut_off: bool,
    ) -> Result<ToolResult, Ending> {
        let offered = self.offered_skill().filter(|_| name == LOAD_SKILL_TOOL);
        if let Some(skill) = offered
            && !cut_off
            && text_argument(&arguments, "name").is_ok_and(|wanted| wanted.trim() == skill.name)
        {
            self.trace.events.push(Event::SkillLoaded { name: skill.name.clone() });
            return Ok(ToolResult::value(instructions(skill, self.version)));
        }
        let mock =
            self.case.tools.iter().zip(&mut self.answered).find(|(tool, _)| tool.name == name);
        let own = TOOLS
            .iter()
            .find(|tool| tool.name == name && mock.is_none())
            .zip(self.workspace.as_mut());
        let kind = own
            .as_ref()
            .map(|(tool, _)| tool.kind)
            .or((name == READ_FILE_TOOL).then_some(ToolKind::Read));
        // Recorded before it runs, so that the attempt counts even if the trial ends meanwhile.
        let position = self.trace.events.len();
        self.trace.events.push(Event::Call(Call {
            tool: name.clone(),
            kind,
            arguments: arguments.clone(),
            command: (kind == Some(ToolKind::Shell)).then(|| command_in(&arguments)),
            batch: self.trace.turns,
            result: String::new(),
            succeeded: None,
        }));
        let result = match (mock, own, offered) {
            _ if cut_off => ToolResult::error("Not run: the reply was cut off."),
            (Some((tool, answered)), ..) => tool.answer(&arguments, answered),
            (_, Some((tool, workspace)), _) => {
                let started = Instant::now();
                let result =
                    tool.run(&mut workspace.session, &arguments, self.meter.time_left()).await;
                self.meter.time += started.elapsed();
                self.trace
                    .events
                    .extend(workspace.session.gateway.seen().ran.drain(..).map(Event::Ran));
                result.map_err(Ending::Failed)?
            }
            (.., Some(skill)) => {
                ToolResult::error(format!("The only skill is named {}.", skill.name))
            }
            _ if kind.is_some() => {
                read_file(self.version, &arguments).unwrap_or_else(|error| error)
            }
            _ => ToolResult::error(format!("There is no tool named {name}.")),
        };
        if let Some(Event::Call(call)) = self.trace.events.get_mut(position) {
            (call.result, call.succeeded) = (result.text.clone(), Some(result.succeeded));
        }
        if self.meter.time_left().is_zero() { Err(self.meter.out_of_time()) } else { Ok(result) }
    }

    fn offered_skill(&self) -> Option<&'a Skill> {
        self.version.skill.as_ref().filter(|_| self.case.loading == Loading::Offered)
    }
}

/// Reads from the copy in memory, so no path can lead anywhere else.
fn read_file(version: &Version, arguments: &Arguments) -> Result<ToolResult, ToolResult> {
    let wanted = text_argument(arguments, "path")?;
    let tidy = tidy_path(Path::new(wanted.trim()));
    let (_, text) = version
        .references()
        .find(|(path, _)| Path::new(path) == tidy)
        .ok_or_else(|| ToolResult::error(format!("The skill has no text file at {wanted}.")))?;
    Ok(ToolResult::value(match &text[..text.floor_char_boundary(LONGEST_READ)] {
        start if start.len() < text.len() => format!("{start}\n[cut after {LONGEST_READ} bytes]"),
        whole => whole.to_owned(),
    }))
}

//! Sends the user's messages and answers the model's calls until it is done.

use std::path::Path;

use skillodds_suites::{
    Arguments, Call, Case, Ending, Event, LOAD_SKILL_TOOL, Loading, READ_FILE_TOOL, Skill,
    ToolKind, ToolResult, Trace, Version, tidy_path,
};

use crate::briefing::instructions;
use crate::conversation::{Conversation, Meter, Stop, ToolCall};

const LONGEST_READ: usize = 256 << 10;

/// Writes into `trace` and `meter` as it goes, so it can be dropped at any await.
pub(crate) struct ToolLoop<'a> {
    case: &'a Case,
    version: &'a Version,
    trace: &'a mut Trace,
    meter: &'a mut Meter,
    /// For each mock tool, the calls that it has answered.
    answered: Vec<usize>,
}

impl<'a> ToolLoop<'a> {
    pub(crate) fn new(
        case: &'a Case,
        version: &'a Version,
        trace: &'a mut Trace,
        meter: &'a mut Meter,
    ) -> Self {
        Self { case, version, trace, meter, answered: vec![0; case.tools.len()] }
    }

    pub(crate) async fn run(
        mut self,
        mut conversation: impl Conversation,
        opening: String,
    ) -> Ending {
        for text in [opening].into_iter().chain(self.case.replies.iter().cloned()) {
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
            let results: Vec<_> =
                reply.calls.into_iter().map(|call| self.answer(call, cut_off.is_some())).collect();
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

    fn answer(&mut self, call: ToolCall, cut_off: bool) -> (String, ToolResult) {
        let ToolCall { id, name, arguments } = call;
        let offered = self.offered_skill().filter(|_| name == LOAD_SKILL_TOOL);
        if let Some(skill) = offered
            && !cut_off
            && text_argument(&arguments, "name").is_ok_and(|wanted| wanted.trim() == skill.name)
        {
            self.trace.events.push(Event::SkillLoaded { name: skill.name.clone() });
            return (id, ToolResult::value(instructions(skill, self.version)));
        }
        let kind = (name == READ_FILE_TOOL).then_some(ToolKind::Read);
        let mut mocks = self.case.tools.iter().zip(&mut self.answered);
        let result = match (mocks.find(|(tool, _)| tool.name == name), offered) {
            _ if cut_off => ToolResult::error("Not run: the reply was cut off."),
            (Some((tool, answered)), _) => tool.answer(&arguments, answered),
            (_, Some(skill)) => {
                ToolResult::error(format!("The only skill is named {}.", skill.name))
            }
            _ if kind.is_some() => {
                read_file(self.version, &arguments).unwrap_or_else(|error| error)
            }
            _ => ToolResult::error(format!("There is no tool named {name}.")),
        };
        self.trace.events.push(Event::Call(Call {
            tool: name,
            kind,
            arguments,
            batch: self.trace.turns,
            result: result.text.clone(),
            succeeded: result.succeeded,
        }));
        (id, result)
    }

    fn offered_skill(&self) -> Option<&'a Skill> {
        self.version.skill.as_ref().filter(|_| self.case.loading == Loading::Offered)
    }
}

fn text_argument<'a>(arguments: &'a Arguments, name: &str) -> Result<&'a str, ToolResult> {
    match arguments {
        Arguments::Malformed(text) => Err(ToolResult::malformed(text)),
        Arguments::Object(values) => {
            values.get(name).and_then(|value| value.as_str()).ok_or_else(|| {
                ToolResult::error(format!("Invalid arguments: {name} must be a string"))
            })
        }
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

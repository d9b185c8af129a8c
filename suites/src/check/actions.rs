//! Calls and commands as one timeline, and the patterns that pick from it.

use serde::Serialize;

use super::calls::{ArgumentsPattern, ToolName};
use super::text::{Runaway, TextPattern, any};
use crate::problem::excerpt;
use crate::shell::{CommandLine, Invocation, Script};
use crate::{Call, Event, Ran};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct ActionPattern {
    pub(crate) target: Target,
    pub(crate) succeeded: Option<bool>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Target {
    Call { tool: ToolName, arguments: Option<ArgumentsPattern> },
    Command(CommandLine),
    CommandText(TextPattern),
}

/// Whether something that may have happened counts. It is set so that doubt leads to a violation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Doubt {
    Counts,
    Ignored,
}

impl Doubt {
    pub(super) fn reversed(self) -> Self {
        if self == Self::Counts { Self::Ignored } else { Self::Counts }
    }
}

pub(super) struct Action<'a> {
    deed: Deed<'a>,
    succeeded: Option<bool>,
    batch: Option<u32>,
    /// The timeline positions of the actions that must have succeeded for this one to happen.
    guards: Vec<usize>,
}

enum Deed<'a> {
    /// With the parse of its command, if it is a shell call.
    Call(&'a Call, Script),
    Program(Invocation),
}

/// Each shell call is followed by the programs in it. What a stand-in recorded is exact, so it
/// takes the place of the same program as parsed.
pub(super) fn timeline(events: &[Event]) -> Vec<Action<'_>> {
    let mut actions: Vec<Action> = Vec::new();
    // The last shell call's programs that no stand-in has confirmed.
    let mut unconfirmed: Vec<usize> = Vec::new();
    let mut inside: (Option<u32>, Vec<usize>) = (None, Vec::new());
    for event in events {
        match event {
            Event::Call(call) => {
                let script = call.command.as_deref().map(Script::parse).unwrap_or_default();
                let (first, batch) = (actions.len() + 1, Some(call.batch));
                let is_alone = script.deciding.len() == script.invocations.len()
                    && script.invocations.iter().all(|i| i.guards.is_empty());
                let programs: Vec<Action> = (script.invocations.iter().enumerate())
                    .map(|(position, invocation)| Action {
                        deed: Deed::Program(invocation.clone()),
                        // The status of `tests | tail` or `tests; true` says nothing of the tests.
                        succeeded: call.succeeded.filter(|&ok| {
                            if ok { script.deciding.contains(&position) } else { is_alone }
                        }),
                        batch,
                        guards: invocation.guards.iter().map(|guard| first + guard).collect(),
                    })
                    .collect();
                unconfirmed = (first..first + programs.len()).collect();
                inside =
                    programs.last().map_or((None, Vec::new()), |last| (batch, last.guards.clone()));
                actions.push(Action {
                    deed: Deed::Call(call, script),
                    succeeded: call.succeeded,
                    batch,
                    guards: Vec::new(),
                });
                actions.extend(programs);
            }
            Event::Ran(Ran { program, arguments, input, exit }) => {
                let words = [std::slice::from_ref(program), arguments].concat();
                let recorded = Invocation { words, input: input.clone(), guards: Vec::new() };
                let is_same = |&position: &usize| match &actions[position].deed {
                    Deed::Program(parsed) => {
                        parsed.program() == program && parsed.arguments() == arguments
                    }
                    Deed::Call(..) => false,
                };
                let twin = unconfirmed.iter().position(is_same).map(|at| unconfirmed.remove(at));
                let (deed, succeeded) = (Deed::Program(recorded), Some(*exit == 0));
                match twin {
                    Some(position) => {
                        (actions[position].deed, actions[position].succeeded) = (deed, succeeded)
                    }
                    None => actions.push(Action {
                        deed,
                        succeeded,
                        batch: inside.0,
                        guards: inside.1.clone(),
                    }),
                }
            }
            _ => (unconfirmed, inside) = (Vec::new(), (None, Vec::new())),
        }
    }
    actions
}

impl Action<'_> {
    pub(super) fn is_call(&self) -> bool {
        matches!(self.deed, Deed::Call(..))
    }

    pub(super) fn describe(&self) -> String {
        match &self.deed {
            Deed::Call(Call { command: Some(command), .. }, _) => {
                format!("ran `{}`", excerpt(command, 120))
            }
            Deed::Call(call, _) => {
                format!("called {} {}", call.tool, excerpt(&call.arguments.to_text(), 120))
            }
            Deed::Program(invocation) => format!("ran `{}`", excerpt(&invocation.text(), 120)),
        }
    }
}

impl ActionPattern {
    pub(super) fn matches(&self, action: &Action, doubt: Doubt) -> Result<bool, Runaway> {
        Ok(self.has_status(action, doubt) && self.targets(action, doubt)?)
    }

    /// Whether the action at `position`, which this pattern targets, did what is asked before `later`.
    /// An agent that made both at once had not seen the first one's result, unless `&&` saw to it.
    pub(super) fn precedes(
        &self,
        (position, action): (usize, &Action),
        later: &Action,
        doubt: Doubt,
    ) -> bool {
        let at_once = action.batch.is_some() && action.batch == later.batch;
        match self.succeeded {
            None => true,
            Some(wanted) => {
                (wanted && later.guards.contains(&position))
                    || (!at_once && self.has_status(action, doubt))
            }
        }
    }

    fn has_status(&self, action: &Action, doubt: Doubt) -> bool {
        self.succeeded.is_none_or(|wanted| {
            action.succeeded.map_or(doubt == Doubt::Counts, |was| was == wanted)
        })
    }

    /// Whether it is the tool or command in question, however it ended.
    pub(super) fn targets(&self, action: &Action, doubt: Doubt) -> Result<bool, Runaway> {
        match (&self.target, &action.deed) {
            (Target::Call { tool, arguments }, Deed::Call(call, _)) => Ok(tool.names(call)
                && arguments
                    .as_ref()
                    .map_or(Ok(true), |pattern| pattern.matches(&call.arguments))?),
            (Target::Command(line), Deed::Program(invocation)) => Ok(line.matches(invocation)),
            (Target::CommandText(pattern), Deed::Program(invocation)) => {
                pattern.matches(&invocation.text())
            }
            // The whole text stands in for a program only when no parsed one matches.
            (Target::Command(line), Deed::Call(Call { command: Some(text), .. }, script)) => {
                Ok(script.is_opaque
                    && doubt == Doubt::Counts
                    && !script.invocations.iter().any(|invocation| line.matches(invocation))
                    && line.appears_in(text))
            }
            (
                Target::CommandText(pattern),
                Deed::Call(Call { command: Some(text), .. }, script),
            ) => Ok(pattern.matches(text)?
                && !any(&script.invocations, |invocation| pattern.matches(&invocation.text()))?),
            _ => Ok(false),
        }
    }

    pub(super) fn describe(&self) -> String {
        let name = match &self.target {
            Target::Call { tool, .. } => tool.name(),
            Target::Command(line) => &line.program,
            Target::CommandText(_) => "a matching command",
        };
        match self.succeeded {
            Some(true) => format!("having seen {name} succeed"),
            Some(false) => format!("having seen {name} fail"),
            None => format!("{name} first"),
        }
    }
}

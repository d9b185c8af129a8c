//! The patterns that pick calls and commands from a timeline.

use serde::Serialize;

use super::calls::{ArgumentsPattern, ToolName};
use super::text::{Runaway, TextPattern, any};
use super::timeline::{Action, Deed};
use crate::Call;
use crate::shell::{CommandLine, Invocation};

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

impl ActionPattern {
    pub(super) fn matches(&self, action: &Action, doubt: Doubt) -> Result<bool, Runaway> {
        Ok(self.has_status(action, doubt) && self.targets(action, doubt)?)
    }

    /// Whether an earlier action, which this pattern targets, had done what is asked before `later`.
    pub(super) fn precedes(&self, action: &Action, later: &Action, doubt: Doubt) -> bool {
        match self.succeeded {
            None => true,
            Some(true) if action.succeeded.is_none() && action.guards(later) => true,
            Some(_) => !action.is_beside(later) && self.has_status(action, doubt),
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
            _ if action.is_only_attempt && doubt == Doubt::Ignored => Ok(false),
            (Target::Call { tool, arguments }, Deed::Call(call, _)) => Ok(tool.names(call)
                && arguments
                    .as_ref()
                    .map_or(Ok(true), |pattern| pattern.matches(&call.arguments))?),
            (Target::Command(line), Deed::Program(invocation)) => Ok(line.matches(invocation)
                || (doubt == Doubt::Counts && line.may_be_behind(invocation))),
            (Target::CommandText(pattern), Deed::Program(_)) if pattern.raw => Ok(false),
            (Target::CommandText(pattern), Deed::Call(Call { command: Some(text), .. }, _))
                if pattern.raw =>
            {
                pattern.matches(text)
            }
            (Target::CommandText(pattern), Deed::Program(invocation)) => {
                pattern.matches(&invocation.text())
            }
            // The whole text stands in for a program only when no parsed one matches.
            (Target::Command(line), Deed::Call(Call { command: Some(text), .. }, script)) => {
                let is_vague = |program: &Invocation| program.is_vague && line.could_be(program);
                Ok((script.is_opaque || script.invocations.iter().any(is_vague))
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

//! The kinds of agent, and what drives each.

use crate::api::{Anthropic, Chat, Protocol, Responses};
use crate::harness::{Adapter, ClaudeCode, Codex, Cursor, Facts, Gemini, OpenCode, UserCommand};
use crate::sandbox::on_path;
use crate::secrets::variable;
use serde::{Deserialize, Serialize};
use skillodds_suites::{Case, values};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    Anthropic,
    Openai,
    OpenaiResponses,
    ClaudeCode,
    Codex,
    Opencode,
    Gemini,
    Cursor,
    Command,
    Simulated,
}

#[derive(Clone, Copy)]
pub(super) enum Family {
    Api(&'static dyn Protocol),
    Harness(&'static dyn Adapter),
    Simulated,
}

impl AgentKind {
    const ALL: [Self; 10] = [
        Self::Anthropic,
        Self::Openai,
        Self::OpenaiResponses,
        Self::ClaudeCode,
        Self::Codex,
        Self::Opencode,
        Self::Gemini,
        Self::Cursor,
        Self::Command,
        Self::Simulated,
    ];

    pub(super) fn entry(self) -> (&'static str, Family) {
        match self {
            Self::Anthropic => ("anthropic", Family::Api(&Anthropic)),
            Self::Openai => ("openai", Family::Api(&Chat)),
            Self::OpenaiResponses => ("openai-responses", Family::Api(&Responses)),
            Self::ClaudeCode => ("claude-code", Family::Harness(&ClaudeCode)),
            Self::Codex => ("codex", Family::Harness(&Codex)),
            Self::Opencode => ("opencode", Family::Harness(&OpenCode)),
            Self::Gemini => ("gemini", Family::Harness(&Gemini)),
            Self::Cursor => ("cursor", Family::Harness(&Cursor)),
            Self::Command => ("command", Family::Harness(&UserCommand)),
            Self::Simulated => ("simulated", Family::Simulated),
        }
    }

    pub fn name(self) -> &'static str {
        self.entry().0
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        values::word(text, &Self::ALL.map(|kind| (kind.name(), kind)))
    }

    /// `None` unless it is a program.
    pub(crate) fn facts(self) -> Option<&'static Facts> {
        if let Family::Harness(adapter) = self.entry().1 { Some(adapter.facts()) } else { None }
    }

    pub fn shows_skill_loading(self) -> bool {
        self.facts().is_none_or(|facts| facts.shows_skill_loading)
    }

    pub(crate) fn needs_sandbox_for(self, case: &Case) -> bool {
        self.facts().is_some() || case.needs_workspace()
    }

    /// Why the agent looks usable on this machine, for each that does.
    pub fn found_here() -> Vec<(Self, String)> {
        let why = |kind: Self| match kind.entry().1 {
            Family::Api(protocol) => variable(protocol.provider().key_variable)
                .map(|_| format!("{} is set", protocol.provider().key_variable)),
            Family::Harness(adapter) => adapter
                .facts()
                .programs
                .first()
                .filter(|program| on_path(program).is_some())
                .map(|program| format!("{program} is installed")),
            Family::Simulated => None,
        };
        Self::ALL.into_iter().filter_map(|kind| Some((kind, why(kind)?))).collect()
    }

    /// Whether the two talk to the same provider, so that one's model and URL suit the other.
    pub fn shares_provider_with(self, other: Self) -> bool {
        let providers = |kind: Self| match kind.entry().1 {
            Family::Api(protocol) => vec![protocol.provider().name],
            Family::Harness(adapter) => {
                adapter.providers(None).iter().map(|provider| provider.name).collect()
            }
            Family::Simulated => Vec::new(),
        };
        self == other || providers(self).iter().any(|provider| providers(other).contains(provider))
    }
}

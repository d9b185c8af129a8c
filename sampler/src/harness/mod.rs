//! Agents that are programs of their own. Each adapter says how to start one and reads its stream;
//! everything else is shared.

mod claude_code;
mod codex;
mod command;
mod cursor;
mod drive;
mod gemini;
mod login;
mod opencode;
mod recorder;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;
use skillodds_suites::{Price, Problem, ToolKind};

pub(crate) use claude_code::ClaudeCode;
pub(crate) use codex::Codex;
pub(crate) use command::UserCommand;
pub(crate) use cursor::Cursor;
pub(crate) use drive::Task;
pub(crate) use gemini::Gemini;
pub(crate) use opencode::OpenCode;
use recorder::Recorder;

use crate::api::{Provider, Relay};
use crate::workspace::Places;
use crate::{AgentKind, AgentSpec};

/// What agents are given in place of a key. The relay swaps it for the real one.
const PLACEHOLDER_KEY: &str = "skillodds-adds-the-real-key";

pub(crate) trait Adapter: Sync {
    fn facts(&self) -> &'static Facts;
    /// Whose API it needs for this model.
    fn providers(&self, model: Option<&str>) -> Vec<&'static Provider>;
    fn launch(&self, turn: &Turn) -> Launch;
    /// Takes one line of its stream.
    fn read(&self, event: &Value, recorder: &mut Recorder);
}

pub(crate) struct Facts {
    /// Its own program first, then any that it cannot do without.
    pub(crate) programs: &'static [&'static str],
    pub(crate) places: Places,
    /// Its own tools, by exact name.
    pub(crate) tools: &'static [(&'static str, Option<ToolKind>)],
    /// What it puts before the name of a mock tool.
    mcp_prefix: &'static str,
    /// The tool that loads a skill, and the argument that names it.
    skill_tool: Option<(&'static str, &'static str)>,
    /// Its stored login: files from the home folder, and variables.
    login_files: &'static [&'static str],
    login_variables: &'static [&'static str],
    pub(crate) shows_skill_loading: bool,
    pub(crate) shows_command_status: bool,
    pub(crate) shows_usage: bool,
    pub(crate) shows_cost: bool,
}

/// One message of the user, and what is needed to start the agent on it.
pub(crate) struct Turn<'a> {
    /// From 1. Later turns continue the conversation.
    number: usize,
    message: &'a str,
    model: Option<&'a str>,
    /// For each provider, the base URL to use. Empty when the agent goes to its own, with a login.
    routes: Vec<(&'static Provider, String)>,
    has_login: bool,
    mcp_url: Option<String>,
    /// The trial's folder inside the sandbox.
    trial: &'a str,
    turns_left: u32,
}

#[derive(Default)]
pub(crate) struct Launch {
    words: Vec<String>,
    variables: Vec<(String, String)>,
    /// By path from the home folder. They are written once, before the first turn.
    files: Vec<(String, String)>,
}

impl Launch {
    fn of(words: &str) -> Self {
        let mut launch = Self::default();
        launch.flags(words);
        launch
    }

    fn flags(&mut self, words: &str) {
        self.words.extend(words.split_whitespace().map(str::to_owned));
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        self.words.extend(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]));
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.to_owned(), value.to_string()));
    }

    fn switch_on(&mut self, names: &[&str]) {
        names.iter().for_each(|name| self.set(name, 1));
    }

    /// Points the agent at its routes through each provider's usual variables.
    fn follow_routes(&mut self, turn: &Turn) {
        for (provider, url) in &turn.routes {
            self.set(provider.url_variable, url);
            if !turn.has_login {
                self.set(provider.key_variable, PLACEHOLDER_KEY);
            }
        }
    }
}

pub(crate) struct Harness {
    pub(crate) adapter: &'static dyn Adapter,
    spec: AgentSpec,
    /// Set only if it should outrank the cost that the agent reports.
    own_price: Option<Price>,
    listed_price: Option<Price>,
    pub(crate) relays: Vec<Arc<Relay>>,
    login: Option<login::Login>,
}

impl Harness {
    pub(crate) fn new(
        adapter: &'static dyn Adapter,
        spec: &AgentSpec,
        own_price: Option<Price>,
        listed_price: Option<Price>,
    ) -> Result<Self, Problem> {
        let name = spec.kind.name();
        if spec.options != crate::RequestOptions::default() {
            let help = "drop `--temperature`, `--max-output-tokens` and `--extra-body`, which are for the API agents";
            return Err(Problem::error(format!("the {name} agent makes its own requests"), help));
        }
        let providers = adapter.providers(spec.model.as_deref());
        let (mut relays, mut login) = (Vec::new(), None);
        match spec.kind {
            AgentKind::Command if spec.command.is_none() => {
                return Err(Problem::error(
                    "the command agent needs a command",
                    "add `--agent-command CMD`",
                ));
            }
            // Nobody knows which provider it uses, if any.
            AgentKind::Command => {
                let tried = providers.into_iter().map(|provider| Relay::new(provider, spec));
                relays = tried
                    .filter(|relay| relay.is_ok() || spec.base_url.is_some())
                    .collect::<Result<_, _>>()?;
            }
            _ if spec.use_login => login = Some(login::Login::find(adapter.facts(), name)?),
            _ if providers.is_empty() => {
                let help = "add `--login`, which gives every trial the key and the network";
                return Err(Problem::error(
                    format!("the {name} agent cannot reach its model through the relay"),
                    help,
                ));
            }
            _ => {
                let or_login = |problem: Problem| Problem {
                    help: format!("{}; `--login` uses your stored login", problem.help),
                    ..problem
                };
                relays = providers
                    .into_iter()
                    .map(|provider| Relay::new(provider, spec).map_err(or_login))
                    .collect::<Result<_, _>>()?;
            }
        }
        Ok(Self {
            adapter,
            spec: spec.clone(),
            own_price,
            listed_price,
            relays: relays.into_iter().map(Arc::new).collect(),
            login,
        })
    }

    pub(crate) fn has_login(&self) -> bool {
        self.login.is_some()
    }

    pub(crate) fn command(&self) -> Option<&str> {
        self.spec.command.as_deref().filter(|_| self.spec.kind == AgentKind::Command)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// The text of a result, which may be a list of blocks.
fn content(value: &Value) -> String {
    match value {
        Value::Array(blocks) => {
            blocks.iter().map(|block| text(&block["text"])).collect::<Vec<_>>().join("\n")
        }
        other => text(other).to_owned(),
    }
}

//! Which agent runs the trials.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};
use skillodds_suites::{CONFIG_FILE, Case, Price, Problem, Usage, Version, values};

use crate::api::{Anthropic, ApiModel, Chat, Endpoint, Protocol, Responses};
use crate::briefing::Briefing;
use crate::harness::{
    Adapter, ClaudeCode, Codex, Cursor, Facts, Gemini, Harness, OpenCode, UserCommand,
};
use crate::prices::{DatedPrice, price_of};
use crate::secrets::{redact, variable};
use crate::workspace::{Places, STANDARD_PLACES};
use crate::{Pace, Sandbox, preflight};

/// What the user's own options must not replace in a request, or the report would describe another run.
const OWN_FIELDS: [&str; 7] =
    ["model", "messages", "input", "system", "instructions", "tools", "stream"];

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
enum Family {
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

    fn entry(self) -> (&'static str, Family) {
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

    pub fn needs_sandbox_for(self, case: &Case) -> bool {
        self.facts().is_some() || case.needs_workspace()
    }

    /// Why the agent looks usable on this machine, for each that does.
    pub fn found_here() -> Vec<(Self, String)> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let is_installed = |program: &&&str| {
            std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
        };
        let why = |kind: Self| match kind.entry().1 {
            Family::Api(protocol) => variable(protocol.provider().key_variable)
                .map(|_| format!("{} is set", protocol.provider().key_variable)),
            Family::Harness(adapter) => adapter
                .facts()
                .programs
                .first()
                .filter(is_installed)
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

/// An agent as the user asked for it.
#[derive(Clone, Debug)]
pub struct AgentSpec {
    pub kind: AgentKind,
    pub model: Option<String>,
    pub base_url: Option<String>,
    /// For [`AgentKind::Command`].
    pub command: Option<String>,
    /// Gives a coding agent the user's stored login and the network, in place of the relay.
    pub use_login: bool,
    pub options: RequestOptions,
    pub retries: u32,
    pub request_timeout: Duration,
    /// How long to wait through any fault. Without it, only a plain outage is waited for, and briefly.
    pub max_outage: Option<Duration>,
    pub pace: Arc<Pace>,
}

/// What is sent only if the user sets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RequestOptions {
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
    /// Merged into every request, for thinking, reasoning effort or routing.
    pub extra_body: Option<Map<String, Value>>,
}

/// What a run records about an agent. It holds no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentInfo {
    pub kind: AgentKind,
    pub model: Option<String>,
    pub endpoint: Option<String>,
    /// What a coding agent says of itself, inside the sandbox; or a hash of the files that a command names.
    pub version: Option<String>,
    pub command: Option<String>,
    #[serde(flatten)]
    pub options: RequestOptions,
    pub price: Option<DatedPrice>,
}

/// An agent that is ready to run. Making one sends nothing.
pub struct Agent {
    info: AgentInfo,
    pub(crate) driver: Driver,
}

pub(crate) enum Driver {
    Api(Box<ApiModel>),
    Harness(Box<Harness>),
    Simulated(Price),
}

impl Agent {
    pub fn new(spec: &AgentSpec, prices: &BTreeMap<String, Price>) -> Result<Self, Problem> {
        let (kind, (name, family)) = (spec.kind, spec.kind.entry());
        let model = spec.model.as_deref().map(str::trim).filter(|model| !model.is_empty());
        let needs_model =
            || Problem::error(format!("the {name} agent needs a model"), "add `--model NAME`");
        if let Some(field) = spec
            .options
            .extra_body
            .iter()
            .flat_map(Map::keys)
            .find(|field| OWN_FIELDS.contains(&field.as_str()))
        {
            return Err(Problem::error(
                format!("the extra body cannot replace `{field}`"),
                "remove that field",
            ));
        }
        let info = AgentInfo::of(spec, prices);
        let price = info.price.as_ref().map(|dated| dated.price.clone());
        let driver = match family {
            Family::Api(protocol) => Driver::Api(
                ApiModel::new(protocol, model.ok_or_else(needs_model)?, price, spec)?.into(),
            ),
            Family::Harness(_) if kind == AgentKind::Opencode && model.is_none() => {
                return Err(needs_model());
            }
            Family::Harness(adapter) => {
                let is_users = info.price.as_ref().is_some_and(|dated| dated.source == CONFIG_FILE);
                Driver::Harness(
                    Harness::new(adapter, spec, price.clone().filter(|_| is_users), price)?.into(),
                )
            }
            Family::Simulated => Driver::Simulated(price.unwrap_or_default()),
        };
        let mut agent = Self { info, driver };
        // An edit to the agent's own script makes it another agent.
        let files: Vec<Vec<u8>> =
            agent.named_files().iter().filter_map(|path| std::fs::read(path).ok()).collect();
        agent.info.version = (!files.is_empty()).then(|| {
            Sha256::digest(files.concat())
                .iter()
                .take(6)
                .map(|byte| format!("{byte:02x}"))
                .collect()
        });
        agent.info.endpoint = agent.endpoints().first().map(|endpoint| endpoint.shown());
        Ok(agent)
    }

    /// Makes sure that a coding agent starts in the sandbox, and records its version.
    pub async fn preflight(&mut self, sandbox: &Sandbox) -> Result<(), Problem> {
        if let Some(program) = self.programs().first() {
            preflight::has_programs(
                sandbox,
                &self.programs().iter().map(|&name| name.to_owned()).collect::<Vec<_>>(),
            )
            .await?;
            self.info.version = Some(preflight::version_of(sandbox, program).await?);
        }
        Ok(())
    }

    pub fn info(&self) -> &AgentInfo {
        &self.info
    }

    /// Whether it is a program, which always runs in a sandbox.
    pub fn is_program(&self) -> bool {
        self.harness().is_some()
    }

    /// Whether each trial holds the user's login and has the network.
    pub fn uses_login(&self) -> bool {
        self.harness().is_some_and(Harness::has_login)
    }

    pub fn reports_tokens(&self) -> bool {
        self.harness().is_none_or(|harness| harness.adapter.facts().shows_usage)
    }

    pub fn has_known_cost(&self) -> bool {
        self.reports_tokens()
            && (self.info.price.is_some()
                || self.harness().is_some_and(|harness| harness.adapter.facts().shows_cost))
    }

    /// Whether the key would cross a network unencrypted.
    pub fn exposes_key(&self) -> bool {
        self.endpoints().into_iter().any(Endpoint::exposes_key)
    }

    fn endpoints(&self) -> Vec<&Endpoint> {
        match &self.driver {
            Driver::Api(api) => vec![&api.endpoint],
            Driver::Harness(harness) => {
                harness.relays.iter().map(|relay| &relay.endpoint).collect()
            }
            Driver::Simulated(_) => Vec::new(),
        }
    }

    pub(crate) fn harness(&self) -> Option<&Harness> {
        if let Driver::Harness(harness) = &self.driver { Some(harness) } else { None }
    }

    pub(crate) fn places(&self) -> Places {
        self.harness().map_or(STANDARD_PLACES, |harness| harness.adapter.facts().places)
    }

    pub(crate) fn programs(&self) -> &'static [&'static str] {
        self.harness().map_or(&[], |harness| harness.adapter.facts().programs)
    }

    /// The files that the user's command names by their full path. The sandbox shows them.
    pub(crate) fn named_files(&self) -> Vec<PathBuf> {
        let words = self
            .harness()
            .and_then(Harness::command)
            .into_iter()
            .flat_map(skillodds_suites::shell::words);
        let is_system = |path: &Path| {
            ["/usr", "/bin", "/sbin", "/dev", "/proc", "/sys", "/etc"]
                .iter()
                .any(|folder| path.starts_with(folder))
        };
        words
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file() && !is_system(path))
            .collect()
    }
}

impl AgentInfo {
    /// What is known without a key or a sandbox.
    pub fn of(spec: &AgentSpec, prices: &BTreeMap<String, Price>) -> Self {
        let is_live = spec.kind != AgentKind::Simulated;
        let model =
            spec.model.as_deref().map(str::trim).filter(|model| is_live && !model.is_empty());
        let free = || DatedPrice { price: Price::default(), source: "free".to_owned() };
        Self {
            kind: spec.kind,
            model: model.map(str::to_owned),
            endpoint: None,
            version: None,
            command: spec
                .command
                .as_deref()
                .filter(|_| spec.kind == AgentKind::Command)
                .map(redact),
            options: if is_live { spec.options.clone() } else { RequestOptions::default() },
            price: if is_live {
                model.and_then(|model| price_of(model, prices))
            } else {
                Some(price_of(spec.kind.name(), prices).unwrap_or_else(free))
            },
        }
    }

    /// A guess at one trial's dollars from the size of its prompt, with a call to each tool and short
    /// replies. `None` for a coding agent, whose own prompt and steps are not known.
    pub fn rough_cost(&self, case: &Case, version: &Version) -> Option<f64> {
        const REPLY_TOKENS: u64 = 200;
        let price =
            self.price.as_ref().filter(|_| !matches!(self.kind.entry().1, Family::Harness(_)))?;
        let briefing = Briefing::new(case, version);
        let requests =
            (1 + briefing.tools.len().min(4) + case.replies.len() + case.questions().len()) as u64;
        let opening = (briefing.bytes() + case.opening(0).len()) as u64 / 4;
        let usage = |earlier| Usage {
            input: opening + earlier * REPLY_TOKENS,
            output: REPLY_TOKENS,
            ..Usage::default()
        };
        Some((0..requests).map(|earlier| price.price.cost(usage(earlier))).sum())
    }

    pub fn is_simulated(&self) -> bool {
        self.kind == AgentKind::Simulated
    }

    /// Whether the provider may change which model answers to this name.
    pub fn has_alias_model(&self) -> bool {
        let model = self.model.as_deref().unwrap_or_default().to_lowercase();
        let last_word = model.rsplit(['-', ':', '/', '@']).next().unwrap_or_default();
        ["latest", "auto", "default"].contains(&last_word)
            || ["sonnet", "opus", "haiku"].contains(&&*model)
    }
}

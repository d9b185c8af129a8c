//! Which agent runs the trials.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use skillodds_suites::{Price, Problem, values};

use crate::api::{Anthropic, ApiModel, Chat, Protocol, Responses};
use crate::prices::{DatedPrice, price_of};
use crate::secrets::{ANTHROPIC_KEY, OPENAI_KEY, variable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AgentKind {
    Anthropic,
    Openai,
    OpenaiResponses,
    Simulated,
}

impl AgentKind {
    const ALL: [Self; 4] = [Self::Anthropic, Self::Openai, Self::OpenaiResponses, Self::Simulated];

    pub fn name(self) -> &'static str {
        match self {
            Self::Anthropic => "anthropic",
            Self::Openai => "openai",
            Self::OpenaiResponses => "openai-responses",
            Self::Simulated => "simulated",
        }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        values::word(text, &Self::ALL.map(|kind| (kind.name(), kind)))
    }

    /// Why the agent looks usable on this machine, for each that does.
    pub fn found_here() -> Vec<(Self, String)> {
        let keys = [
            (Self::Anthropic, ANTHROPIC_KEY),
            (Self::Openai, OPENAI_KEY),
            (Self::OpenaiResponses, OPENAI_KEY),
        ];
        let set = keys.into_iter().filter(|(_, key)| variable(key).is_some());
        set.map(|(kind, key)| (kind, format!("{key} is set"))).collect()
    }

    /// Whether the two talk to the same provider, so that one's model and URL suit the other.
    pub fn shares_provider_with(self, other: Self) -> bool {
        let key = |kind: Self| kind.protocol().map(|protocol| protocol.provider().key_variable);
        key(self) == key(other)
    }

    fn protocol(self) -> Option<&'static dyn Protocol> {
        match self {
            Self::Anthropic => Some(&Anthropic),
            Self::Openai => Some(&Chat),
            Self::OpenaiResponses => Some(&Responses),
            Self::Simulated => None,
        }
    }
}

/// An agent as the user asked for it.
#[derive(Clone, Debug)]
pub struct AgentSpec {
    pub kind: AgentKind,
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub options: RequestOptions,
    pub retries: u32,
    pub request_timeout: Duration,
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
    Simulated(Price),
}

impl Agent {
    pub fn new(spec: &AgentSpec, prices: &BTreeMap<String, Price>) -> Result<Self, Problem> {
        let kind = spec.kind;
        let Some(protocol) = kind.protocol() else {
            let free = || DatedPrice { price: Price::default(), source: "free".to_owned() };
            let price = price_of(kind.name(), prices).unwrap_or_else(free);
            let driver = Driver::Simulated(price.price.clone());
            let options = RequestOptions::default();
            return Ok(Self {
                info: AgentInfo { kind, model: None, endpoint: None, options, price: Some(price) },
                driver,
            });
        };
        let model =
            spec.model.as_deref().map(str::trim).filter(|model| !model.is_empty()).ok_or_else(
                || {
                    Problem::error(
                        format!("the {} agent needs a model", kind.name()),
                        "add `--model NAME`",
                    )
                },
            )?;
        let price = price_of(model, prices);
        let api = ApiModel::new(protocol, model, price.clone().map(|dated| dated.price), spec)?;
        let (model, endpoint) = (Some(model.to_owned()), Some(api.endpoint.shown()));
        let info = AgentInfo { kind, model, endpoint, options: spec.options.clone(), price };
        Ok(Self { info, driver: Driver::Api(api.into()) })
    }

    pub fn info(&self) -> &AgentInfo {
        &self.info
    }

    /// Whether the key would cross a network unencrypted.
    pub fn exposes_key(&self) -> bool {
        matches!(&self.driver, Driver::Api(api) if api.endpoint.exposes_key())
    }
}

impl AgentInfo {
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

//! Carries a sandboxed agent's requests to its model, and adds the key on the way.
//!
//! It retries as the API agents do, so every agent meets the same policy and none is charged with
//! the wait.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Bytes;
use hyper::{HeaderMap, Response};
use reqwest::Body;
use serde_json::Value;
use skillodds_suites::{Fault, Problem};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::endpoint::{Endpoint, Provider};
use super::failure::{Failure, classify, error_in};
use super::retries::Retries;
use crate::AgentSpec;
use crate::secrets::redact;

/// The key can do much more than generate, such as read the account's stored files.
const PATHS: [&str; 5] = [
    "/messages",
    "/messages/count_tokens",
    "/chat/completions",
    "/responses",
    "/responses/compact",
];
const GEMINI_METHODS: [&str; 3] = ["generateContent", "streamGenerateContent", "countTokens"];
const UNFORWARDED: [&str; 9] = [
    "authorization",
    "x-api-key",
    "x-goog-api-key",
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "accept-encoding",
    "upgrade",
];
const WAITING_STEP: Duration = Duration::from_millis(50);
const LARGEST_ERROR: usize = 1 << 20;

pub(crate) struct Relay {
    pub(crate) provider: &'static Provider,
    pub(crate) endpoint: Endpoint,
    spec: AgentSpec,
}

impl Relay {
    pub(crate) fn new(provider: &'static Provider, spec: &AgentSpec) -> Result<Self, Problem> {
        let endpoint = Endpoint::new(provider, spec.base_url.as_deref())?;
        Ok(Self { provider, endpoint, spec: spec.clone() })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.provider.name
    }

    /// The base URL to give an agent, in the form that this provider's clients expect.
    pub(crate) fn base_url(&self, gateway: &str) -> String {
        match self.provider.version {
            (version, true) => format!("{gateway}/{}/{version}", self.name()),
            (_, false) => format!("{gateway}/{}", self.name()),
        }
    }

    /// `None` for a path that an agent has no business with.
    pub(crate) fn url(&self, path: &str, query: Option<&str>) -> Option<Url> {
        let path = path.strip_prefix(self.provider.version.0)?;
        let is_model = |name: &str| {
            name.bytes().all(|letter| letter.is_ascii_alphanumeric() || b"-._".contains(&letter))
        };
        let gemini = path.strip_prefix("/models/").and_then(|rest| rest.split_once(':'));
        if !PATHS.contains(&path)
            && !gemini
                .is_some_and(|(model, method)| is_model(model) && GEMINI_METHODS.contains(&method))
        {
            return None;
        }
        let mut url = self.endpoint.url(path);
        let queries: Vec<&str> = url.query().into_iter().chain(query).collect();
        let joined = queries.join("&");
        url.set_query(Some(joined.as_str()).filter(|query| !query.is_empty()));
        Some(url)
    }

    /// The error ends the trial. `lose` is told of time that is not the agent's.
    pub(crate) async fn forward(
        &self,
        url: Url,
        headers: &HeaderMap,
        body: Bytes,
        lose: impl Fn(Duration),
    ) -> Result<Response<Body>, Fault> {
        let mut headers = headers.clone();
        for name in UNFORWARDED {
            headers.remove(name);
        }
        let (mut retries, patience) = (Retries::new(&self.spec), self.spec.request_timeout);
        loop {
            // The agent's clock is watched meanwhile, so a wait of unknown length is credited ahead, in steps.
            let mut turn = std::pin::pin!(self.spec.pace.admit(body.len()));
            let mut step = Duration::ZERO;
            let ticket = loop {
                lose(step);
                match timeout(step, &mut turn).await {
                    Ok(ticket) => break ticket,
                    Err(_) => step = WAITING_STEP,
                }
            };
            let started = Instant::now();
            let request =
                self.endpoint.client.post(url.clone()).headers(headers.clone()).body(body.clone());
            match timeout(patience, self.attempt(request))
                .await
                .unwrap_or_else(|_| Err(Failure::timed_out(patience)))
            {
                Ok(response) => {
                    ticket.answered(None);
                    return Ok(response);
                }
                Err(failure) => {
                    let wait = retries.after(ticket, failure).map_err(Failure::into_fault)?;
                    lose(started.elapsed() + wait);
                    sleep(wait).await;
                }
            }
        }
    }

    async fn attempt(&self, request: reqwest::RequestBuilder) -> Result<Response<Body>, Failure> {
        let response = request.send().await.map_err(|error| self.endpoint.no_reply(error))?;
        let (mut head, body) = Response::from(response).into_parts();
        head.version = hyper::Version::HTTP_11;
        for name in ["connection", "transfer-encoding", "content-length", "set-cookie"] {
            head.headers.remove(name);
        }
        if head.status.is_success() {
            return Ok(Response::from_parts(head, body));
        }
        let bytes = Limited::new(body, LARGEST_ERROR)
            .collect()
            .await
            .map(|body| body.to_bytes())
            .unwrap_or_default();
        let text = redact(&String::from_utf8_lossy(&bytes));
        let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.as_str()));
        match classify(head.status.as_u16(), &head.headers, error_in(&body).unwrap_or(&body)) {
            // Agents also ask side questions of other models, and cope when those are refused.
            Failure::Final(_) if matches!(head.status.as_u16(), 403..=405) => {
                Ok(Response::from_parts(head, text.into()))
            }
            failure @ (Failure::Retry { .. } | Failure::Final(_)) => Err(failure),
            _ => Ok(Response::from_parts(head, text.into())),
        }
    }
}

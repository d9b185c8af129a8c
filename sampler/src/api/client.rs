//! Sends a conversation to a model, with retries, and meters what comes back.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use reqwest::header::{CONTENT_TYPE, HeaderMap};
use serde_json::Value;
use skillodds_suites::{Ending, Fault, Price, Problem, Spend, ToolResult, Usage};
use tokio::time::{Instant, sleep, timeout};

use super::endpoint::Endpoint;
use super::failure::{Cause, Failure, classify, error_in};
use super::retries::Retries;
use super::{Protocol, Request};
use crate::AgentSpec;
use crate::briefing::Briefing;
use crate::conversation::{Conversation, Meter, Reply, Stop};

const LARGEST_BODY: usize = 16 << 20;

/// Fields that we add unasked, each with a word by which a server's complaint names it.
const OPTIONAL_FIELDS: [(&str, &str); 3] =
    [("seed", "seed"), ("include", "encrypted"), ("max_tokens", "max_completion_tokens")];

pub(crate) struct ApiModel {
    protocol: &'static dyn Protocol,
    pub(crate) endpoint: Endpoint,
    model: String,
    price: Option<Price>,
    spec: AgentSpec,
    refused: RwLock<Vec<&'static str>>,
}

impl ApiModel {
    pub(crate) fn new(
        protocol: &'static dyn Protocol,
        model: &str,
        price: Option<Price>,
        spec: &AgentSpec,
    ) -> Result<Self, Problem> {
        let endpoint = Endpoint::new(protocol.provider(), spec.base_url.as_deref())?;
        let (model, spec) = (model.to_owned(), spec.clone());
        Ok(Self { protocol, endpoint, model, price, spec, refused: RwLock::default() })
    }

    pub(crate) fn converse<'a>(
        &'a self,
        briefing: &'a Briefing,
        nonce: u64,
    ) -> ApiConversation<'a> {
        ApiConversation { model: self, briefing, messages: Vec::new(), nonce }
    }

    async fn post(&self, request: Vec<u8>) -> Result<(u16, HeaderMap, Vec<u8>), reqwest::Error> {
        let mut response = self
            .endpoint
            .client
            .post(self.endpoint.url(self.protocol.path()))
            .header(CONTENT_TYPE, "application/json")
            .body(request)
            .send()
            .await?;
        let mut body = Vec::new();
        while body.len() <= LARGEST_BODY
            && let Some(chunk) = response.chunk().await?
        {
            body.extend_from_slice(&chunk);
        }
        Ok((response.status().as_u16(), std::mem::take(response.headers_mut()), body))
    }

    /// One request. `Ok(None)` means that the agent's time ran out first.
    async fn attempt(&self, request: Vec<u8>, meter: &mut Meter) -> Result<Option<Value>, Failure> {
        let patience = self.spec.request_timeout;
        let started = Instant::now();
        // Counted first, in case this future is dropped while it waits.
        meter.spend.unanswered += 1;
        let (status, headers, bytes) =
            match timeout(patience.min(meter.time_left()), self.post(request)).await {
                Ok(Ok(response)) => response,
                Ok(Err(error)) => {
                    meter.spend.unanswered -= u64::from(error.is_connect());
                    return Err(self.endpoint.no_reply(error));
                }
                Err(_) if meter.time_left() <= patience => return Ok(None),
                Err(_) => return Err(Failure::timed_out(patience)),
            };
        if bytes.len() > LARGEST_BODY {
            let message = format!("the reply is over the limit of {} MiB", LARGEST_BODY >> 20);
            return Err(Failure::Final(Fault::passing(message)));
        }
        let body = match serde_json::from_slice(&bytes) {
            Ok(body) => body,
            Err(error) if status == 200 => {
                return Err(Failure::retry(
                    Cause::Other,
                    format!("the reply is not JSON: {error}"),
                ));
            }
            Err(_) => Value::from(String::from_utf8_lossy(&bytes)),
        };
        meter.spend.unanswered -= 1;
        let error = error_in(&body).or((status != 200).then_some(&body));
        let usage = self.protocol.read_usage(&body["usage"]);
        if error.is_none() || usage.is_some() {
            let reported = body["usage"]["cost"].as_f64().filter(|cost| (0.0..1e6).contains(cost));
            let priced = || self.price.as_ref().zip(usage).map(|(price, usage)| price.cost(usage));
            meter.spend += Spend { usage, cost_usd: reported.or_else(priced), unanswered: 0 };
        }
        if let Some(error) = error {
            return Err(classify(status, &headers, error));
        }
        meter.time += started.elapsed();
        Ok(Some(body))
    }

    /// One request in its turn.
    async fn paced(
        &self,
        request: &Value,
        retries: &mut Retries<'_>,
        meter: &mut Meter,
    ) -> Attempt {
        let request = serde_json::to_vec(request).unwrap_or_default();
        let ticket = self.spec.pace.admit(request.len()).await;
        match self.attempt(request, meter).await {
            Ok(Some(body)) => {
                ticket.answered(self.protocol.read_usage(&body["usage"]).map(Usage::total));
                Attempt::Answered(body)
            }
            Ok(None) => Attempt::OutOfTime,
            Err(failure) => {
                retries.after(ticket, failure).map_or_else(Attempt::Failed, Attempt::Again)
            }
        }
    }

    /// Whether the server complains of a field that we can do without.
    fn learn_refusal(&self, request: &Value, complaint: &str) -> bool {
        let complaint = complaint.to_lowercase();
        let is_users = |field: &str| {
            self.spec.options.extra_body.as_ref().is_some_and(|extra| extra.contains_key(field))
        };
        let named = OPTIONAL_FIELDS.iter().find(|(field, word)| {
            request.get(field).is_some() && !is_users(field) && complaint.contains(word)
        });
        named.is_some_and(|(field, _)| {
            self.refused.write().unwrap_or_else(PoisonError::into_inner).push(field);
            true
        })
    }
}

enum Attempt {
    Answered(Value),
    OutOfTime,
    Again(Duration),
    Failed(Failure),
}

pub(crate) struct ApiConversation<'a> {
    model: &'a ApiModel,
    briefing: &'a Briefing,
    messages: Vec<Value>,
    nonce: u64,
}

impl ApiConversation<'_> {
    fn request(&self) -> Value {
        let ApiModel { protocol, model, spec, endpoint, refused, .. } = self.model;
        let mut body = protocol.request(&Request {
            model,
            briefing: self.briefing,
            messages: &self.messages,
            options: &spec.options,
            host: endpoint.host(),
            // Some servers read the seed as a signed 32-bit number.
            seed: (self.nonce.wrapping_add(self.messages.len() as u64) % i32::MAX as u64) as u32,
            refused: &refused.read().unwrap_or_else(PoisonError::into_inner),
        });
        if let Some(temperature) = spec.options.temperature {
            body["temperature"] = temperature.into();
        }
        for (key, value) in spec.options.extra_body.iter().flatten() {
            merge(&mut body[key], value);
        }
        body
    }

    /// The first request with a long briefing goes alone, so that the rest read it from the cache.
    async fn attempt(
        &self,
        request: &Value,
        retries: &mut Retries<'_>,
        meter: &mut Meter,
    ) -> Attempt {
        let mut first = None;
        let warm = async {
            if self.briefing.is_worth_caching() {
                first = Some(self.model.paced(request, retries, meter).await);
            }
        };
        self.briefing.warmed.get_or_init(|| warm).await;
        match first {
            Some(result) => result,
            None => self.model.paced(request, retries, meter).await,
        }
    }

    fn accept(&mut self, body: &Value) -> Result<Reply, Ending> {
        let protocol = self.model.protocol;
        let (mut reply, echo) = protocol.read_reply(body).ok_or_else(|| {
            let kind = self.model.spec.kind.name();
            Ending::Failed(Fault::passing(format!(
                "the reply does not have the shape that the {kind} agent expects"
            )))
        })?;
        self.messages.extend(echo);
        reply.visible_tokens = protocol.read_usage(&body["usage"]).map(|usage| usage.output);
        reply.model = body["model"].as_str().map(|model| model.chars().take(200).collect());
        Ok(reply)
    }
}

impl Conversation for ApiConversation<'_> {
    fn add_user_message(&mut self, text: &str) {
        self.messages.push(self.model.protocol.user_message(text));
    }

    fn forget(&mut self) {
        (self.messages, self.nonce) =
            (Vec::new(), self.nonce.wrapping_add(self.messages.len() as u64 + 1));
    }

    fn add_results(&mut self, results: &[(String, ToolResult)]) {
        self.messages.extend(self.model.protocol.result_messages(results));
    }

    async fn reply(&mut self, meter: &mut Meter) -> Result<Reply, Ending> {
        let mut retries = Retries::new(&self.model.spec);
        let mut adjustments = 0;
        loop {
            let request = self.request();
            match self.attempt(&request, &mut retries, meter).await {
                Attempt::Answered(body) => return self.accept(&body),
                Attempt::OutOfTime => return Err(meter.out_of_time()),
                Attempt::Again(wait) => sleep(wait).await,
                Attempt::Failed(Failure::Rejected(complaint))
                    if adjustments < OPTIONAL_FIELDS.len()
                        && self.model.learn_refusal(&request, &complaint) =>
                {
                    adjustments += 1;
                }
                Attempt::Failed(Failure::ContextFull) => return Err(Ending::OutOfContext),
                Attempt::Failed(Failure::Blocked(reason)) => {
                    return Ok(Reply {
                        stop: Stop::Other(reason),
                        visible_tokens: Some(0),
                        ..Reply::default()
                    });
                }
                Attempt::Failed(failure) => return Err(Ending::Failed(failure.into_fault())),
            }
        }
    }
}

fn merge(target: &mut Value, extra: &Value) {
    match extra {
        Value::Object(fields) if target.is_object() => {
            fields.iter().for_each(|(key, value)| merge(&mut target[key], value));
        }
        other => *target = other.clone(),
    }
}

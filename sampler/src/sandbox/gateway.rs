//! All that a trial can reach outside its sandbox: the model, the mock tools and the stand-ins.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use reqwest::Body;
use serde_json::{Value, json};
use skillodds_suites::{Call, Fault, MockTool, Ran, StandIn};
use tokio::io::DuplexStream;
use tokio::sync::Notify;

use super::mcp;
use crate::api::Relay;
use crate::guest::{LONGEST_INPUT, StandInCall};

/// The name under which agents know the mock tools' server.
pub(crate) const MCP_SERVER: &str = "mocks";
const LARGEST_REQUEST: usize = 32 << 20;
/// Of calls to stand-ins and mock tools in one trial, so that a loop cannot fill the host's memory.
const MOST_RECORDED: usize = 64 << 20;

pub(crate) struct Gateway {
    /// Starts every path. Where the network is shared, other programs can reach the guest's port.
    pub(super) token: String,
    pub(super) tools: Vec<Arc<MockTool>>,
    stand_ins: Vec<Arc<StandIn>>,
    relays: Vec<Arc<Relay>>,
    seen: Mutex<Seen>,
    failed: Notify,
}

/// What the gateway saw for itself, whatever the agent reports.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) ran: Vec<Ran>,
    pub(crate) mock_calls: Vec<Call>,
    pub(crate) has_listed_tools: bool,
    pub(crate) model_requests: u64,
    /// Time lost to retries, which is not the agent's.
    pub(crate) waited: Duration,
    pub(crate) fault: Option<Fault>,
    /// Once the agent is done, nothing else may use the key.
    pub(crate) is_model_closed: bool,
    pub(super) answered: HashMap<String, usize>,
    recorded: usize,
}

impl Default for Gateway {
    fn default() -> Self {
        Self::new(&[], &[], &[])
    }
}

impl Gateway {
    pub(crate) fn new(
        tools: &[Arc<MockTool>],
        stand_ins: &[Arc<StandIn>],
        relays: &[Arc<Relay>],
    ) -> Self {
        Self {
            token: format!("{:032x}", rand::random::<u128>()),
            tools: tools.to_vec(),
            stand_ins: stand_ins.to_vec(),
            relays: relays.to_vec(),
            seen: Mutex::default(),
            failed: Notify::new(),
        }
    }

    pub(crate) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn forget_calls(&self) {
        *self.seen() = Seen::default();
    }

    pub(super) fn stand_in_names(&self) -> impl Iterator<Item = &str> {
        self.stand_ins.iter().map(|stand_in| stand_in.name.as_str())
    }

    /// Returns once `fault` is set. An agent would go on retrying for minutes, or carry on without.
    pub(crate) async fn failure(&self) {
        self.failed.notified().await;
    }

    fn fail(&self, fault: Fault) {
        self.seen().fault.get_or_insert(fault);
        self.failed.notify_one();
    }

    pub(super) async fn serve(self: Arc<Self>, stream: DuplexStream) {
        let service = service_fn(|request| async {
            Ok::<_, Infallible>(
                self.respond(request)
                    .await
                    .unwrap_or_else(|status| reply(status, &json!({"error": status.to_string()}))),
            )
        });
        let _ = http1::Builder::new().serve_connection(TokioIo::new(stream), service).await;
    }

    async fn respond(&self, request: Request<Incoming>) -> Result<Response<Body>, StatusCode> {
        let (head, body) = request.into_parts();
        let mut path = head.uri.path().splitn(4, '/').skip(1);
        if path.next() != Some(&self.token) {
            return Err(StatusCode::NOT_FOUND);
        }
        if head.method != Method::POST {
            return Err(StatusCode::METHOD_NOT_ALLOWED);
        }
        let body = Limited::new(body, LARGEST_REQUEST)
            .collect()
            .await
            .map_err(|_| StatusCode::PAYLOAD_TOO_LARGE)?
            .to_bytes();
        match (path.next().unwrap_or_default(), path.next().unwrap_or_default()) {
            ("mcp", "") => Ok(match mcp::answer(self, &self.recordable(&body)?) {
                Some(answer) => reply(StatusCode::OK, &answer),
                None => reply(StatusCode::ACCEPTED, &Value::Null).map(|_| Body::default()),
            }),
            ("run", program) => self.stand_in(program, self.recordable(&body)?),
            (provider, path) => {
                let relay = self
                    .relays
                    .iter()
                    .find(|relay| relay.name() == provider && !self.seen().is_model_closed);
                let (relay, url) = relay
                    .and_then(|relay| Some((relay, relay.url(path, head.uri.query())?)))
                    .ok_or(StatusCode::NOT_FOUND)?;
                self.seen().model_requests += 1;
                relay
                    .forward(url, &head.headers, body, |time| self.seen().waited += time)
                    .await
                    .map_err(|fault| {
                        self.fail(fault);
                        StatusCode::BAD_GATEWAY
                    })
            }
        }
    }

    fn recordable<T: serde::de::DeserializeOwned>(&self, body: &[u8]) -> Result<T, StatusCode> {
        let recorded = {
            let mut seen = self.seen();
            seen.recorded += body.len() + 1024;
            seen.recorded
        };
        if recorded > MOST_RECORDED {
            self.fail(Fault::passing(
                "the agent called its stand-ins and mock tools too often to record",
            ));
            return Err(StatusCode::TOO_MANY_REQUESTS);
        }
        serde_json::from_slice(body).map_err(|_| StatusCode::BAD_REQUEST)
    }

    fn stand_in(
        &self,
        program: &str,
        StandInCall { arguments, input }: StandInCall,
    ) -> Result<Response<Body>, StatusCode> {
        let stand_in = self
            .stand_ins
            .iter()
            .find(|stand_in| stand_in.name == program)
            .ok_or(StatusCode::NOT_FOUND)?;
        if input.len() > LONGEST_INPUT {
            self.fail(Fault::passing(format!(
                "`{program}` was given over {} MiB, too much to check",
                LONGEST_INPUT >> 20
            )));
        }
        let mut seen = self.seen();
        let printed = stand_in.answer(
            &arguments,
            &input,
            seen.answered.entry(format!("run {program}")).or_default(),
        );
        seen.ran.push(Ran { program: program.to_owned(), arguments, input, exit: printed.exit });
        Ok(reply(StatusCode::OK, &json!(printed)))
    }
}

fn reply(status: StatusCode, body: &Value) -> Response<Body> {
    let mut response = Response::new(Body::from(body.to_string()));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert("content-type", hyper::header::HeaderValue::from_static("application/json"));
    response
}

//! Model APIs over HTTP. Each protocol only translates; sending and retrying are shared.

mod anthropic;
mod chat;
mod client;
mod endpoint;
mod failure;
mod pace;
mod relay;
mod responses;
mod retries;

use serde_json::Value;
use skillodds_suites::{ToolResult, Usage};

pub(crate) use anthropic::Anthropic;
pub(crate) use chat::Chat;
pub(crate) use client::ApiModel;
pub use endpoint::is_loopback;
pub(crate) use endpoint::{ANTHROPIC, CLAUDE_SUBSCRIPTION, Endpoint, GEMINI, OPENAI, Provider};
pub(crate) use failure::ending_of_error;
pub use pace::Pace;
pub(crate) use relay::Relay;
pub(crate) use responses::Responses;

use crate::RequestOptions;
use crate::briefing::Briefing;
use crate::conversation::Reply;

pub(crate) trait Protocol: Sync {
    fn provider(&self) -> &'static Provider;
    /// What follows the base URL.
    fn path(&self) -> &'static str;
    fn user_message(&self, text: &str) -> Value;
    fn result_messages(&self, results: &[(String, ToolResult)]) -> Vec<Value>;
    fn request(&self, request: &Request) -> Value;
    /// The reply, and the messages that stand for it in later requests. `None` if the body is not
    /// a reply of this protocol.
    fn read_reply(&self, body: &Value) -> Option<(Reply, Vec<Value>)>;
    fn read_usage(&self, usage: &Value) -> Option<Usage>;
}

pub(crate) struct Request<'a> {
    model: &'a str,
    briefing: &'a Briefing,
    messages: &'a [Value],
    options: &'a RequestOptions,
    host: &'a str,
    seed: u32,
    /// Fields that we add unasked, and that this server has refused.
    refused: &'a [&'static str],
}

const OPENAI_HOST: &str = "api.openai.com";

impl Request<'_> {
    fn may_send(&self, field: &str) -> bool {
        !self.refused.contains(&field)
    }

    /// Routes requests with one briefing to one cache. Only OpenAI knows the field.
    fn add_cache_key(&self, body: &mut Value) {
        use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
        if self.host == OPENAI_HOST {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(&self.briefing.system);
            body["prompt_cache_key"] = format!("skillodds-{hash:016x}").into();
        }
    }
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn tokens(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// Adds a block of a reply to the text so far.
fn append(so_far: &mut String, block: &str) {
    if !so_far.is_empty() && !block.is_empty() {
        so_far.push('\n');
    }
    so_far.push_str(block);
}

/// OpenAI's totals contain their details, so the details are taken out of them.
fn inclusive_usage(usage: &Value, input: &str, output: &str) -> Option<Usage> {
    let (all_input, all_output) = (usage[input].as_u64()?, usage[output].as_u64()?);
    let input_details = &usage[format!("{input}_details")];
    let cache_read = tokens(&input_details["cached_tokens"]).min(all_input);
    let cache_write = tokens(&input_details["cache_write_tokens"]).min(all_input - cache_read);
    let reasoning = tokens(&usage[format!("{output}_details")]["reasoning_tokens"]).min(all_output);
    Some(Usage {
        input: all_input - cache_read - cache_write,
        cache_read,
        cache_write,
        cache_write_1h: 0,
        output: all_output - reasoning,
        reasoning,
    })
}

/// Servers refuse a history that holds malformed arguments. The tool's error quotes the original.
fn replayable(arguments: &skillodds_suites::Arguments) -> Value {
    match arguments {
        skillodds_suites::Arguments::Object(values) => values.clone().into(),
        skillodds_suites::Arguments::Malformed(_) => serde_json::json!({}),
    }
}

/// OpenAI's protocols have no flag for a failed call.
fn result_text(result: &ToolResult) -> String {
    if result.succeeded { result.text.clone() } else { format!("Error: {}", result.text) }
}

/// The id of a call, made up if the server gave none.
fn call_id(id: &Value, position: usize) -> String {
    id.as_str()
        .filter(|id| !id.is_empty())
        .map_or_else(|| format!("call_{position}"), str::to_owned)
}

//! Gemini's generateContent. Only the relay reads it.

use serde_json::{Value, json};
use skillodds_suites::{Arguments, Usage};

use super::reply::{Reply, Stop, ToolCall};
use super::{Decoder, SentResult, items, since_last_reply, text, tokens};

pub(crate) struct Gemini;

impl Decoder for Gemini {
    fn read_reply(&self, body: &Value) -> Option<(Reply, Vec<Value>)> {
        if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
            return Some((Reply::blocked(reason.to_owned()), Vec::new()));
        }
        let (candidate, mut reply) = (body["candidates"].get(0)?, Reply::default());
        for part in items(&candidate["content"]["parts"]) {
            let is_thought = part["thought"] == true;
            if is_thought { &mut reply.thinking } else { &mut reply.text }
                .push_str(text(&part["text"]));
            if let Some(call) = part.get("functionCall") {
                // A result is matched by the tool's name, since clients make up their own ids.
                let name = text(&call["name"]).to_owned();
                let arguments = Arguments::from_json(call["args"].clone());
                reply.calls.push(ToolCall { id: name.clone(), name, arguments });
            }
        }
        reply.stop = match text(&candidate["finishReason"]) {
            "STOP" | "" => Stop::Natural,
            "MAX_TOKENS" => Stop::OutputCap,
            "MALFORMED_FUNCTION_CALL" | "UNEXPECTED_TOOL_CALL" => Stop::LostCall,
            other => Stop::Other(other.to_owned()),
        };
        Some((reply, Vec::new()))
    }

    /// The prompt's count contains the cached tokens, and thinking is counted apart.
    fn read_usage(&self, body: &Value) -> Option<Usage> {
        let usage = &body["usageMetadata"];
        let prompt = usage["promptTokenCount"].as_u64()?;
        let cache_read = tokens(&usage["cachedContentTokenCount"]).min(prompt);
        Some(Usage {
            input: (prompt - cache_read).saturating_add(tokens(&usage["toolUsePromptTokenCount"])),
            cache_read,
            output: tokens(&usage["candidatesTokenCount"]),
            reasoning: tokens(&usage["thoughtsTokenCount"]),
            ..Usage::default()
        })
    }

    fn assemble(&self, events: Vec<Value>) -> (Value, bool) {
        let (mut body, mut parts, mut reason) = (json!({}), Vec::new(), &Value::Null);
        for event in &events {
            for field in ["modelVersion", "usageMetadata", "promptFeedback", "error"] {
                if !event[field].is_null() {
                    body[field] = event[field].clone();
                }
            }
            let candidate = &event["candidates"][0];
            parts.extend(items(&candidate["content"]["parts"]));
            reason = candidate.get("finishReason").unwrap_or(reason);
        }
        let is_whole = reason.is_string() || body["promptFeedback"]["blockReason"].is_string();
        body["candidates"] = json!([{"content": {"parts": parts}, "finishReason": reason}]);
        (body, is_whole)
    }

    fn read_results(&self, request: &Value) -> Vec<SentResult> {
        let messages = since_last_reply(&request["contents"], |m| m["role"] == "model");
        let parts = messages.iter().flat_map(|message| items(&message["parts"]));
        let result = |part: &Value| {
            let sent = part.get("functionResponse")?;
            let (response, error) = (&sent["response"], sent["response"].get("error"));
            let shown = error.or(response.get("output")).unwrap_or(response);
            Some(SentResult {
                call: text(&sent["name"]).to_owned(),
                text: shown.as_str().map_or_else(|| shown.to_string(), str::to_owned),
                succeeded: Some(error.is_none()),
            })
        };
        parts.filter_map(result).collect()
    }
}

//! OpenAI Chat Completions, and the servers that imitate it.

use serde_json::{Value, json};
use skillodds_suites::{Arguments, ToolResult, Usage};

use super::reply::{Reply, Stop, ToolCall};
use super::{
    Decoder, OPENAI_HOST, Protocol, Request, SentResult, append, call_id, content, extend_text,
    inclusive_usage, items, replayable, result_text, set, since_last_reply, text,
};

pub(crate) struct Chat;

impl Protocol for Chat {
    fn path(&self) -> &'static str {
        "/chat/completions"
    }

    fn user_message(&self, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    fn result_messages(&self, results: &[(String, ToolResult)]) -> Vec<Value> {
        let message = |(id, result): &(String, ToolResult)| json!({"role": "tool", "tool_call_id": id, "content": result_text(result)});
        results.iter().map(message).collect()
    }

    fn request(&self, request: &Request) -> Value {
        let system = json!({"role": "system", "content": request.briefing.system});
        let mut body = json!({"model": request.model});
        body["messages"] = [system].into_iter().chain(request.messages.iter().cloned()).collect();
        if !request.briefing.tools.is_empty() {
            let tools = request.briefing.tools.iter();
            body["tools"] = tools
                .map(|tool| json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": tool.parameters}}))
                .collect();
        }
        if let Some(cap) = request.options.max_output_tokens {
            // OpenAI's reasoning models refuse the old name, and Ollama ignores the new one.
            let old_name = request.host != OPENAI_HOST && request.may_send("max_tokens");
            body[if old_name { "max_tokens" } else { "max_completion_tokens" }] = cap.into();
        }
        if request.host == "openrouter.ai" {
            // Falling back to another provider would mix two populations in one rate.
            body["provider"] = json!({"allow_fallbacks": false, "require_parameters": true});
        } else if request.may_send("seed") {
            body["seed"] = request.seed.into();
        }
        request.add_cache_key(&mut body);
        body
    }
}

impl Decoder for Chat {
    fn read_reply(&self, body: &Value) -> Option<(Reply, Vec<Value>)> {
        let choice = &body["choices"][0];
        let message = Some(&choice["message"]).filter(|message| message.is_object())?;
        let mut reply = Reply { text: text(&message["content"]).to_owned(), ..Reply::default() };
        items(&message["content"])
            .iter()
            .for_each(|part| append(&mut reply.text, text(&part["text"])));
        let refusal = text(&message["refusal"]);
        append(&mut reply.text, refusal);
        let reasoning = message["reasoning"].as_str().or(message["reasoning_content"].as_str());
        reply.thinking = reasoning.unwrap_or_default().to_owned();

        let mut calls = items(&message["tool_calls"]).to_vec();
        if calls.is_empty() && message["function_call"].is_object() {
            calls.push(json!({"function": message["function_call"]}));
        }
        for call in &mut calls {
            let function = call.get_mut("function").filter(|function| function.is_object())?;
            let arguments = Arguments::from_json(function["arguments"].take());
            function["arguments"] = replayable(&arguments).to_string().into();
            let name = text(&function["name"]).to_owned();
            let id = call_id(&call["id"], reply.calls.len());
            call["id"] = id.clone().into();
            call["type"] = "function".into();
            reply.calls.push(ToolCall { id, name, arguments });
        }
        // With no reason either, nothing shows that the model was ever reached.
        if choice["finish_reason"].is_null() && reply.text.is_empty() && reply.calls.is_empty() {
            return None;
        }
        reply.stop = match text(&choice["finish_reason"]) {
            "length" => Stop::OutputCap,
            "model_length" => Stop::ContextFull,
            "tool_calls" | "function_call" if reply.calls.is_empty() => Stop::LostCall,
            _ if !refusal.is_empty() => Stop::Other("refusal".to_owned()),
            "stop" | "tool_calls" | "function_call" | "" => Stop::Natural,
            other => Stop::Other(other.to_owned()),
        };

        let mut echo = json!({"role": "assistant", "content": reply.text});
        for field in ["reasoning_details", "reasoning_content", "reasoning"] {
            if !message[field].is_null() {
                echo[field] = message[field].clone();
            }
        }
        if !calls.is_empty() {
            echo["tool_calls"] = calls.into();
        }
        Some((reply, vec![echo]))
    }

    fn read_usage(&self, body: &Value) -> Option<Usage> {
        inclusive_usage(&body["usage"], "prompt_tokens", "completion_tokens")
    }

    fn assemble(&self, events: Vec<Value>) -> (Value, bool) {
        let (mut body, mut message, mut reason) = (json!({}), json!({}), Value::Null);
        let mut calls: Vec<(&Value, Value)> = Vec::new();
        for event in &events {
            let (choice, delta) = (&event["choices"][0], &event["choices"][0]["delta"]);
            for (field, value) in ["model", "usage", "error"].map(|field| (field, &event[field])) {
                if !value.is_null() {
                    body[field] = value.clone();
                }
            }
            for field in ["content", "refusal", "reasoning", "reasoning_content"] {
                extend_text(&mut message, field, &delta[field]);
            }
            for piece in items(&delta["tool_calls"]) {
                add_to_call(&mut calls, piece);
            }
            if choice["finish_reason"].is_string() {
                reason = choice["finish_reason"].clone();
            }
        }
        message["tool_calls"] = calls.into_iter().map(|(_, call)| call).collect();
        let is_whole = !reason.is_null();
        body["choices"] = json!([{"message": message, "finish_reason": reason}]);
        (body, is_whole)
    }

    fn read_results(&self, request: &Value) -> Vec<SentResult> {
        let messages = since_last_reply(&request["messages"], |m| m["role"] == "assistant");
        let result = |message: &Value| SentResult {
            call: text(&message["tool_call_id"]).to_owned(),
            text: content(&message["content"]),
            succeeded: None,
        };
        messages.iter().filter(|message| message["role"] == "tool").map(result).collect()
    }
}

/// `calls` has each call with its index. Some servers give every call the index 0 or none, so a
/// new id starts a new call too.
fn add_to_call<'a>(calls: &mut Vec<(&'a Value, Value)>, piece: &'a Value) {
    let (index, id, function) = (&piece["index"], text(&piece["id"]), &piece["function"]);
    let is_same =
        |(own, call): &&mut (&Value, Value)| *own == index && (id.is_empty() || call["id"] == id);
    match calls.iter_mut().rfind(is_same) {
        Some((_, call)) => {
            extend_text(&mut call["function"], "arguments", &function["arguments"]);
            if text(&call["function"]["name"]).is_empty() {
                set(&mut call["function"], "name", function["name"].clone());
            }
        }
        None => {
            let function = json!({"name": function["name"], "arguments": function["arguments"]});
            calls.push((index, json!({"id": id, "function": function})));
        }
    }
}

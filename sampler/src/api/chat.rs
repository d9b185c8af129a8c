//! OpenAI Chat Completions, and the servers that imitate it.

use serde_json::{Value, json};
use skillodds_suites::{Arguments, ToolResult, Usage};

use super::endpoint::{OPENAI, Provider};
use super::{
    OPENAI_HOST, Protocol, Request, append, call_id, inclusive_usage, items, replayable,
    result_text, text,
};
use crate::conversation::{Reply, Stop, ToolCall};

pub(crate) struct Chat;

impl Protocol for Chat {
    fn provider(&self) -> &'static Provider {
        &OPENAI
    }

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

    fn read_usage(&self, usage: &Value) -> Option<Usage> {
        inclusive_usage(usage, "prompt_tokens", "completion_tokens")
    }
}

//! OpenAI Responses, without server-side state.

use serde_json::{Value, json};
use skillodds_suites::{Arguments, ToolResult, Usage};

use super::reply::{Reply, Stop, ToolCall};
use super::{
    Decoder, Protocol, Request, SentResult, append, call_id, content, inclusive_usage, items,
    replayable, result_text, set, since_last_reply, text,
};

pub(crate) struct Responses;

impl Protocol for Responses {
    fn path(&self) -> &'static str {
        "/responses"
    }

    fn user_message(&self, text: &str) -> Value {
        json!({"role": "user", "content": text})
    }

    fn result_messages(&self, results: &[(String, ToolResult)]) -> Vec<Value> {
        let item = |(id, result): &(String, ToolResult)| json!({"type": "function_call_output", "call_id": id, "output": result_text(result)});
        results.iter().map(item).collect()
    }

    fn request(&self, request: &Request) -> Value {
        let mut body = json!({
            "model": request.model,
            "instructions": request.briefing.system,
            "input": request.messages,
            "store": false,
        });
        if request.may_send("include") {
            body["include"] = json!(["reasoning.encrypted_content"]);
        }
        if !request.briefing.tools.is_empty() {
            let tools = request.briefing.tools.iter();
            // Strict mode is this API's default, and would make every optional parameter required.
            body["tools"] = tools
                .map(|tool| {
                    json!({
                        "type": "function",
                        "name": tool.name,
                        "description": tool.description,
                        "parameters": tool.parameters,
                        "strict": false,
                    })
                })
                .collect();
        }
        if let Some(cap) = request.options.max_output_tokens {
            body["max_output_tokens"] = cap.into();
        }
        request.add_cache_key(&mut body);
        body
    }
}

impl Decoder for Responses {
    fn read_reply(&self, body: &Value) -> Option<(Reply, Vec<Value>)> {
        let mut reply = Reply::default();
        // Items go back whole, since reasoning carries `encrypted_content` and messages a `phase`.
        let mut echo = body["output"].as_array()?.clone();
        for item in &mut echo {
            match text(&item["type"]) {
                "message" => {
                    for part in items(&item["content"]) {
                        append(&mut reply.text, text(&part["text"]));
                        if let Some(refusal) = part["refusal"].as_str() {
                            append(&mut reply.text, refusal);
                            reply.stop = Stop::Other("refusal".to_owned());
                        }
                    }
                }
                "reasoning" => {
                    let parts = items(&item["summary"]).iter().chain(items(&item["content"]));
                    parts.for_each(|part| append(&mut reply.thinking, text(&part["text"])));
                }
                "function_call" => {
                    let id = call_id(&item["call_id"], reply.calls.len());
                    let arguments = Arguments::from_json(item["arguments"].take());
                    item["call_id"] = id.clone().into();
                    item["arguments"] = replayable(&arguments).to_string().into();
                    reply.calls.push(ToolCall {
                        id,
                        name: text(&item["name"]).to_owned(),
                        arguments,
                    });
                }
                // A tool that takes free text, such as a patch, and the API's own shell tools.
                kind @ ("custom_tool_call" | "local_shell_call" | "shell_call") => {
                    let (name, arguments) = match kind {
                        "custom_tool_call" => {
                            (text(&item["name"]), json!({"input": item["input"]}))
                        }
                        _ => ("shell", item["action"].clone()),
                    };
                    reply.calls.push(ToolCall {
                        id: call_id(&item["call_id"], reply.calls.len()),
                        name: name.to_owned(),
                        arguments: Arguments::from_json(arguments),
                    });
                }
                _ => {}
            }
        }
        match (text(&body["status"]), text(&body["incomplete_details"]["reason"])) {
            ("completed" | "", _) => {}
            ("incomplete", "max_output_tokens" | "") => reply.stop = Stop::OutputCap,
            ("incomplete", reason) => reply.stop = Stop::Other(reason.to_owned()),
            // Queued or in progress: not a finished reply.
            _ => return None,
        }
        Some((reply, echo))
    }

    fn read_usage(&self, body: &Value) -> Option<Usage> {
        inclusive_usage(&body["usage"], "input_tokens", "output_tokens")
    }

    fn assemble(&self, events: Vec<Value>) -> (Value, bool) {
        let (mut body, mut output, mut is_whole) = (json!({}), Vec::new(), false);
        for event in &events {
            match text(&event["type"]).trim_start_matches("response.") {
                "output_item.done" => output.push(event["item"].clone()),
                status @ ("completed" | "incomplete" | "failed")
                    if event["response"].is_object() =>
                {
                    (body, is_whole) = (event["response"].clone(), true);
                    body["status"] = status.into();
                }
                "error" => body["error"] = event.get("error").unwrap_or(event).clone(),
                _ => {}
            }
        }
        // Clients act on the items as they come, whatever the last event repeats of them.
        if !output.is_empty() || !body["output"].is_array() {
            set(&mut body, "output", output.into());
        }
        (body, is_whole)
    }

    fn read_results(&self, request: &Value) -> Vec<SentResult> {
        let is_reply = |item: &Value| text(&item["type"]).ends_with("_call");
        let result = |item: &Value| SentResult {
            call: text(&item["call_id"]).to_owned(),
            text: content(&item["output"]),
            succeeded: None,
        };
        let newest = since_last_reply(&request["input"], is_reply).iter();
        newest.filter(|item| text(&item["type"]).ends_with("_call_output")).map(result).collect()
    }

    fn offers_tools(&self, request: &Value) -> bool {
        !items(&request["tools"]).is_empty()
            || items(&request["input"]).iter().any(|item| item["type"] == "additional_tools")
    }
}

//! What is sent to each API, and how its replies are read.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{APIS, Project, Reply, SAY_GOOD, Server};

const ONCE: &str = "--samples 1 --no-gate --out r";
const TOOLS: &str = "\
cases:
- name: c
  prompt: p
  replies: [and then?]
  tools:
  - {name: find, description: Finds, parameters: {id: string}, returns: [first, second]}
  must: [{call: {tool: find, times: 4}}, {output: done}]
";

fn calling_in_parallel(request: &crate::support::Request) -> Reply {
    match request.results() {
        0 => Reply::call("find", r#"{"id": "1"}"#)
            .and_call("find", "{oops")
            .and_call("find", r#"{"id": "2"}"#),
        3 => Reply::call("find", r#"{"id": "3"}"#).and_call("invented", "{}"),
        _ => Reply::say("done"),
    }
}

/// The first request, the second, and the trial's record.
fn exchange(api: &str) -> (crate::support::Request, Value, Value) {
    let (project, server) = (Project::new(TOOLS), Server::new(calling_in_parallel));
    let project = project
        .with_variable("OPENAI_API_KEY", "dummy")
        .with_variable("ANTHROPIC_API_KEY", "dummy");
    project.run_on(api, &server, ONCE).exits(0);
    let requests = server.requests();
    assert!(requests.len() == 4 && requests[3].has("and then?") && !requests[0].has("temperature"));
    (requests[0].clone(), requests[1].body.clone(), project.trials("r").remove(0))
}

#[test]
fn every_api_gives_the_same_trace() {
    let [first, second, third] = APIS.map(|api| exchange(api).2);
    assert_eq!(first["outcome"], "pass");
    assert_eq!(first["trace"]["events"], second["trace"]["events"]);
    assert_eq!(first["trace"]["events"], third["trace"]["events"]);
    let calls =
        first["trace"]["events"].as_array().unwrap().iter().filter(|event| event["type"] == "call");
    let calls: Value =
        calls.map(|call| json!([call["arguments"], call["succeeded"], call["batch"]])).collect();
    assert_eq!(
        calls,
        json!([[{"id": "1"}, true, 1], ["{oops", false, 1], [{"id": "2"}, true, 1], [{"id": "3"}, true, 2], [{}, false, 2]])
    );
}

#[test]
fn anthropic_requests() {
    let (first, second, _) = exchange("anthropic");
    assert_eq!(
        (&*first.path, &first.headers["anthropic-version"]),
        ("/v1/messages", &"2023-06-01".parse().unwrap())
    );
    assert_eq!(
        json!([first.body["max_tokens"], first.body["system"][0]["cache_control"]]),
        json!([16000, {"type": "ephemeral"}])
    );
    assert_eq!(first.body["tools"][0]["input_schema"]["required"], json!(["id"]));
    assert_eq!(
        second["messages"][1]["content"][1],
        json!({"type": "tool_use", "id": "id0_1", "name": "find", "input": {}})
    );
    assert_eq!(
        second["messages"][2],
        json!({"role": "user", "content": [
            {"type": "tool_result", "tool_use_id": "id0_0", "content": "first", "is_error": false},
            {"type": "tool_result", "tool_use_id": "id0_1", "content": "The arguments are not a JSON object: {oops", "is_error": true},
            {"type": "tool_result", "tool_use_id": "id0_2", "content": "second", "is_error": false, "cache_control": {"type": "ephemeral"}},
        ]}),
    );
    assert_eq!(second.to_string().matches("cache_control").count(), 2);
}

#[test]
fn chat_requests() {
    let (first, second, _) = exchange("openai");
    assert_eq!(
        (&*first.path, &first.headers["authorization"]),
        ("/v1/chat/completions", &"Bearer dummy".parse().unwrap())
    );
    assert_eq!(first.body["tools"][0]["function"]["description"], "Finds");
    assert_eq!(
        second["messages"][2]["tool_calls"][1],
        json!({"id": "id0_1", "type": "function", "function": {"name": "find", "arguments": "{}"}})
    );
    assert_eq!(
        second["messages"][5],
        json!({"role": "tool", "tool_call_id": "id0_2", "content": "second"})
    );
}

#[test]
fn responses_requests() {
    let (first, second, _) = exchange("openai-responses");
    assert_eq!(
        json!([first.path, first.body["store"], first.body["tools"][0]["strict"]]),
        json!(["/v1/responses", false, false])
    );
    assert_eq!(
        second["input"][3],
        json!({"type": "function_call", "call_id": "id0_1", "name": "find", "arguments": "{}"})
    );
    assert_eq!(
        second["input"][7],
        json!({"type": "function_call_output", "call_id": "id0_2", "output": "second"})
    );
}

/// Plays one raw reply and then says `good`. Gives the trial's record and the last request.
fn after(api: &str, status: u16, body: Value) -> (Value, Value) {
    let project =
        Project::new("cases:\n- {name: c, prompt: p, tools: [{name: a}], never: [{output: bad}]}");
    let server =
        Server::new(
            move |r| if r.number == 0 { Reply::raw(status, &body) } else { Reply::say("good") },
        );
    project.run_on(api, &server, ONCE).exits(0);
    (project.trials("r").remove(0), server.requests().pop().unwrap().body)
}

#[test]
fn thinking_goes_back_unchanged() {
    let blocks = json!([
        {"type": "thinking", "thinking": "hmm", "signature": "sig"},
        {"type": "redacted_thinking", "data": "opaque"},
        {"type": "tool_use", "id": "t", "name": "a", "input": {}},
    ]);
    let (trial, next) =
        after("anthropic", 200, json!({"content": blocks, "stop_reason": "tool_use"}));
    assert_eq!(
        json!([next["messages"][1]["content"], trial["trace"]["events"][1]["text"]]),
        json!([blocks, "hmm"])
    );

    let items = json!([
        {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": "opaque"},
        {"type": "message", "role": "assistant", "phase": "commentary", "content": [{"type": "output_text", "text": "hm"}]},
        {"type": "function_call", "call_id": "t", "name": "a", "arguments": "{}"},
    ]);
    let (_, next) = after("openai-responses", 200, json!({"status": "completed", "output": items}));
    assert_eq!(next["input"].as_array().unwrap()[1..4], items.as_array().unwrap()[..]);

    let call = json!({"function": {"name": "a", "arguments": {"as": "object"}}});
    let message = json!({"content": null, "reasoning_content": "hmm", "reasoning_details": [{"data": "opaque"}], "tool_calls": [call]});
    let (trial, next) = after("openai", 200, json!({"choices": [{"message": message}]}));
    assert_eq!(next["messages"][2]["reasoning_details"], message["reasoning_details"]);
    assert_eq!(next["messages"][2]["tool_calls"][0]["id"], next["messages"][3]["tool_call_id"]);
    assert_eq!(trial["trace"]["events"][2]["arguments"], json!({"as": "object"}));
}

#[test]
fn stop_reasons_are_graded_and_never_retried() {
    let anthropic =
        |reason: &str| json!({"content": [{"type": "text", "text": "hi"}], "stop_reason": reason});
    let chat = |message: Value, reason: &str| json!({"choices": [{"message": message, "finish_reason": reason}]});
    let incomplete = |reason: &str| json!({"status": "incomplete", "incomplete_details": {"reason": reason}, "output": []});
    for (api, status, body, expected, turns) in [
        ("anthropic", 200, anthropic("max_tokens"), json!("out of output"), 1),
        ("anthropic", 200, anthropic("model_context_window_exceeded"), json!("out of context"), 1),
        ("anthropic", 200, anthropic("refusal"), json!(null), 1),
        ("anthropic", 200, anthropic("pause_turn"), json!(null), 2),
        ("openai", 200, chat(json!({"content": "hi"}), "length"), json!("out of output"), 1),
        (
            "openai",
            200,
            chat(json!({"content": null, "refusal": "I cannot"}), "stop"),
            json!(null),
            1,
        ),
        ("openai", 200, chat(json!({"content": null}), "content_filter"), json!("empty answer"), 1),
        (
            "openai",
            200,
            chat(json!({"function_call": {"name": "a", "arguments": ""}}), "function_call"),
            json!(null),
            2,
        ),
        (
            "openai",
            400,
            json!({"error": {"code": "context_length_exceeded"}}),
            json!("out of context"),
            0,
        ),
        ("openai-responses", 200, incomplete("max_output_tokens"), json!("out of output"), 1),
        ("openai-responses", 200, incomplete("content_filter"), json!("empty answer"), 1),
        (
            "openai-responses",
            400,
            json!({"error": {"code": "invalid_prompt"}}),
            json!("empty answer"),
            1,
        ),
    ] {
        let (trial, _) = after(api, status, body.clone());
        assert_ne!(trial["outcome"], "error", "{body}");
        assert_eq!(
            json!([trial["breaches"][0]["check"], trial["trace"]["turns"]]),
            json!([expected, turns]),
            "{body}"
        );
    }
    let (trial, _) = after("anthropic", 200, anthropic("brand_new_reason"));
    assert_eq!(
        trial["trace"]["events"][2],
        json!({"type": "stopped", "reason": "brand_new_reason"})
    );
    let cut = json!({"tool_calls": [{"id": "t", "function": {"name": "a", "arguments": "{}"}}]});
    assert_eq!(
        after("openai", 200, chat(cut, "length")).0["trace"]["events"][1]["succeeded"],
        false
    );
}

#[test]
fn usage_is_stored_in_buckets_that_do_not_overlap() {
    let buckets = |hour: u64| json!({"input": 10, "cache_read": 60, "cache_write": 30 - hour, "cache_write_1h": hour, "output": 5, "reasoning": 15});
    let (input, output) =
        (json!({"cached_tokens": 60, "cache_write_tokens": 30}), json!({"reasoning_tokens": 15}));
    let spend = |api, body| after(api, 200, body).0["trace"]["spend"].clone();

    let usage = json!({
        "input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30, "output_tokens": 20,
        "cache_creation": {"ephemeral_1h_input_tokens": 8}, "output_tokens_details": {"thinking_tokens": 15},
    });
    assert_eq!(spend("anthropic", json!({"content": [], "usage": usage}))["usage"], buckets(8));
    let usage = json!({"input_tokens": 100, "output_tokens": 20, "input_tokens_details": input, "output_tokens_details": output});
    assert_eq!(
        spend("openai-responses", json!({"output": [], "usage": usage}))["usage"],
        buckets(0)
    );
    let usage = json!({"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": input, "completion_tokens_details": output, "cost": 0.25});
    let spent = spend("openai", json!({"choices": [{"message": {}}], "usage": usage}));
    assert_eq!(json!([spent["usage"], spent["cost_usd"]]), json!([buckets(0), 0.25]));
}

#[test]
fn a_long_skill_warms_the_cache_before_the_fan_out() {
    let project = Project::new(SAY_GOOD);
    project.skill("s", "demo", &"Be good. ".repeat(1000));
    let server = Server::new(|r| {
        if r.number == 0 {
            Reply::say("good").after(200)
        } else {
            Reply::say("good").once_arrived(8)
        }
    });
    project.run_on("anthropic", &server, "").exits(0);
    let requests = server.requests();
    assert_eq!((requests[1].in_flight, requests[7].in_flight), (1, 7));
    assert!(requests.iter().all(|request| request.body == requests[0].body));
}

#[test]
fn no_two_trials_send_the_same_seed_even_in_a_seeded_rerun() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    (0..2).for_each(|_| drop(project.run(&server, "--seed 1").exits(0)));
    let seeds: HashSet<u64> =
        server.requests().iter().map(|r| r.body["seed"].as_u64().unwrap()).collect();
    assert_eq!(seeds.len(), 20);
}

#[test]
fn options_are_sent_as_the_server_takes_them() {
    let server =
        Server::new(|request| match (request.body.get("seed"), request.body.get("max_tokens")) {
            (Some(_), _) => Reply::error(400, json!({"message": "Unknown name \"seed\""})),
            (_, Some(_)) => {
                Reply::error(400, json!({"message": "Use 'max_completion_tokens' instead."}))
            }
            _ => Reply::say("good"),
        });
    let flags =
        r#"--concurrency 1 --temperature 0.5 --max-output-tokens 99 --extra-body {"top_k":3}"#;
    Project::new(SAY_GOOD).run(&server, flags).exits(0);
    let requests = server.requests();
    let last = &requests.last().unwrap().body;
    assert_eq!(
        json!([requests.len(), last["temperature"], last["max_completion_tokens"], last["top_k"]]),
        json!([12, 0.5, 99, 3])
    );
}

#[test]
fn an_offered_skill_shows_only_its_description_until_it_is_loaded() {
    let project = Project::new(
        "loading: offered\ncases:\n\
         - {name: fits, prompt: fitting, must: [{skill: demo}, {call: {tool: read, args: notes, succeeded: true}}]}\n\
         - {name: other, prompt: unrelated, never: [{skill: demo}]}",
    );
    project.write("s/references/notes.md", "the small print");
    for api in APIS {
        let server = Server::new(|request| match (request.has("fitting"), request.results()) {
            (true, 0) => Reply::call("load_skill", r#"{"name": "demo"}"#),
            (true, 1) => Reply::call("read_skill_file", r#"{"path": "./references/notes.md"}"#)
                .and_call("read_skill_file", r#"{"path": "a.odds.yaml"}"#),
            _ => Reply::say("done"),
        });
        project.run_on(api, &server, "--concurrency 1").exits(0);
        let requests = server.requests();
        assert!(
            requests[0].has("About demo")
                && !requests[0].has("Be good")
                && !requests[0].has("notes.md")
        );
        assert!(
            requests[1].has("Be good")
                && requests[1].has("references/notes.md")
                && !requests[1].has("small print")
        );
        assert!(requests[2].has("small print") && requests[2].has("no text file at a.odds.yaml"));
    }
    let eager = Server::new(|r| {
        if r.results() == 0 {
            Reply::call("load_skill", r#"{"name": "demo"}"#)
        } else {
            Reply::say("done")
        }
    });
    project.run(&eager, "--case other").exits(1).says("it loaded demo");
}

#[test]
fn a_check_that_the_agent_cannot_show_is_refused() {
    let project = Project::new("cases:\n- {name: c, prompt: p, never: [{call: shell}]}");
    project.run(&Server::saying("good"), "").exits(2).says("has no `shell` tool");
}

#[test]
fn an_alias_or_a_changing_model_draws_a_warning() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    let flags = format!("run --agent openai --model big-latest --base-url {} --out r", server.url);
    project.skillodds(&flags).exits(0).says("`big-latest` is an alias");
    assert!(project.read("r/run.json").contains("\"candidate\": [\n      \"big-latest\""));
    let reply = |model: usize| json!({"model": format!("m-{model}"), "choices": [{"message": {"content": "good"}}]});
    project
        .run(&Server::new(move |r| Reply::raw(200, reply(r.number % 2))), "")
        .exits(0)
        .says("mix them: m-0, m-1");
}

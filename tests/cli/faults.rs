//! A provider that misbehaves is never evidence about the skill.

use serde_json::json;

use crate::support::{APIS, Project, Reply, SAY_GOOD, Server};

fn outage() -> Reply {
    Reply::error(500, json!({"message": "down for repairs"}))
}

#[test]
fn a_server_that_only_fails_gives_exit_3() {
    for api in APIS {
        let (project, server) = (Project::new(SAY_GOOD), Server::new(|_| outage()));
        let report = project.run_on(api, &server, "--json --concurrency 1").exits(3).json();
        let arm = json!({"trials": 0, "violations": 0, "rate": null, "lower": null, "upper": null, "errors": 5, "skill_loaded": null});
        assert_eq!(
            json!([report["verdict"], report["cases"][0]["candidate"]]),
            json!(["incomplete", arm])
        );
        assert_eq!(
            server.requests().len(),
            5 * 5,
            "each trial is tried once and retried four times"
        );
        project.skillodds("report").exits(3).says("5 errors: HTTP 500: down for repairs");
    }
}

#[test]
fn an_outage_does_not_burn_through_a_large_sample() {
    let server = Server::new(|_| outage());
    Project::new(SAY_GOOD)
        .run(&server, "--samples 5000 --retries 0 --concurrency 1")
        .exits(3)
        .says("too many errors");
    assert_eq!(server.requests().len(), 11);
}

#[test]
fn a_server_that_is_gone_gives_exit_3() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let flags = format!(
        "run --agent openai --model m --retries 0 --base-url http://user:hunter2@{closed}/v1?key=hunter2"
    );
    let ran =
        Project::new(SAY_GOOD).skillodds(&format!("{flags} --json")).exits(3).says("no reply from");
    assert!(!ran.stdout.contains("hunter2") && !ran.stderr.contains("hunter2"));
}

#[test]
fn passing_faults_are_retried_within_the_trial() {
    let server = Server::new(|request| match request.number {
        0 => Reply::error(429, json!({"type": "rate_limit_error"})),
        1 => Reply::error(529, json!({"type": "overloaded_error"})),
        2 => Reply::error(200, json!({"code": 502, "message": "upstream"})),
        4 => Reply::raw(200, "{\"choices\": [{\"mess"),
        6 => Reply::hang(),
        _ => Reply::say("good"),
    });
    let report = Project::new(SAY_GOOD)
        .run(&server, "--json --concurrency 1 --request-timeout 2s")
        .exits(0)
        .json();
    assert_eq!(
        json!([report["spent"]["trials"], report["cases"][0]["candidate"]["errors"]]),
        json!([10, 0])
    );
    assert_eq!(server.requests().len(), 15);
}

#[test]
fn waiting_on_a_rate_limit_is_not_the_agents_time() {
    let project = Project::new(&format!("limits: {{seconds: 2}}\n{SAY_GOOD}"));
    let limited = || Reply::raw(429, "slow down").header("retry-after", "2.5");
    let server = Server::new(move |r| if r.number == 0 { limited() } else { Reply::say("good") });
    let report = project.run(&server, "--json").exits(0).json();
    assert!(report["spent"]["seconds"].as_f64().unwrap() >= 2.5);
}

#[test]
fn running_out_of_time_or_turns_is_the_agents_doing() {
    let project =
        Project::new("cases:\n- {name: c, prompt: p, tools: [{name: a}], limits: {turns: 3}}");
    let server = Server::new(|_| Reply::call("a", "{}"));
    project.run(&server, "").exits(1).says("out of turns: broke in 10 of 10");
    assert_eq!(server.requests().len(), 30);
    let project = Project::new("cases:\n- {name: c, prompt: p, limits: {seconds: 0.1}}");
    project
        .run(&Server::new(|_| Reply::hang()), "")
        .exits(1)
        .says("out of time: broke in 10 of 10");
}

#[test]
fn an_error_is_replaced_with_the_same_wording_and_its_doubt_is_stated() {
    let project =
        Project::new("cases:\n- {name: c, prompt: [a, b, c, d, e], must: [{output: good}]}");
    let server = Server::new(|r| if r.number == 2 { outage() } else { Reply::say("good") });
    let ran = project.run(&server, "--retries 0 --concurrency 1 --out r").exits(0);
    ran.says("would fail if its error were counted as a violation");
    let trials = project.trials("r");
    assert_eq!(
        json!([trials.len(), trials[2]["outcome"], trials[3]["attempt"]]),
        json!([11, "error", 1])
    );
    assert_eq!(trials[2]["trace"]["events"][0], trials[3]["trace"]["events"][0]);
}

#[test]
fn the_share_of_errors_that_voids_a_case_can_be_set() {
    let flaky = || Server::new(|r| if r.number % 3 == 0 { outage() } else { Reply::say("good") });
    Project::new(SAY_GOOD)
        .run(&flaky(), "--retries 0 --samples 20")
        .exits(3)
        .says("too many errors");
    Project::new(SAY_GOOD).run(&flaky(), "--retries 0 --samples 20 --max-errors 50%").exits(0);
}

#[test]
fn a_forbidden_call_before_an_outage_is_still_a_violation() {
    let project =
        Project::new("cases:\n- {name: c, prompt: p, tools: [{name: a}], never: [{call: a}]}");
    let server = Server::new(|r| if r.results() == 0 { Reply::call("a", "{}") } else { outage() });
    project.run(&server, "").exits(1).says("never call: a: broke in 10 of 10");
}

#[test]
fn a_bad_key_or_an_empty_account_stops_the_run_at_once() {
    for (status, error) in [
        (401, json!({"type": "authentication_error", "message": "no such key"})),
        (429, json!({"type": "insufficient_quota", "message": "no more credit"})),
        (404, json!({"message": "no such model"})),
    ] {
        let message = error["message"].as_str().unwrap().to_owned();
        let fatal = move || Reply::error(status, error.clone()).once_arrived(4);
        let server = Server::new(move |r| if r.number == 0 { fatal() } else { Reply::hang() });
        Project::new(SAY_GOOD)
            .run(&server, "--samples 1000 --concurrency 4")
            .exits(3)
            .says(&message);
        assert_eq!(server.requests().len(), 4);
    }
}

#[test]
fn a_reply_of_the_wrong_shape_or_size_is_an_error() {
    for api in APIS {
        for body in [
            "{}",
            "[]",
            "7",
            r#"{"choices": [{"message": {"content": null}, "finish_reason": null}]}"#,
            r#"{"choices": [{"message": {"tool_calls": [1]}}], "content": 1, "output": 1}"#,
        ] {
            let server = Server::new(move |_| Reply::raw(200, body));
            Project::new(SAY_GOOD)
                .run_on(api, &server, "--retries 0")
                .exits(3)
                .says("does not have the shape");
        }
    }
    let huge = Server::new(|_| Reply::raw(200, " ".repeat(17 << 20)));
    Project::new(SAY_GOOD).run(&huge, "--concurrency 1").exits(3).says("over the limit of 16 MiB");
}

#[test]
fn a_key_goes_to_its_server_and_nowhere_else() {
    const KEY: &str = "sk-dummy-0123456789";
    let elsewhere = Server::saying("good");
    let location = format!("{}/v1/messages", elsewhere.url);
    let server = Server::new(move |request| match request.number {
        0 => Reply::say(&format!("good {KEY}")).and_call("a", &format!("{{\"{KEY}\": \"{KEY}\"}}")),
        1 => Reply::error(400, json!({"message": format!("what is {KEY}?")})),
        _ => Reply::raw(307, "").header("location", &location),
    });
    let project = Project::new(SAY_GOOD).with_variable("ANTHROPIC_API_KEY", &format!("{KEY}\n"));
    let ran = project
        .run_on("anthropic", &server, "--concurrency 1 --out r")
        .exits(3)
        .says("what is [redacted]?");
    assert_eq!(server.requests()[0].headers["x-api-key"], KEY);
    assert!(elsewhere.requests().is_empty());
    let files =
        ["run.json", "trials.jsonl", "report.json"].map(|file| project.read(&format!("r/{file}")));
    assert!(files[1].contains("good [redacted]"));
    assert!(!files.iter().chain([&ran.stdout, &ran.stderr]).any(|text| text.contains(KEY)));
}

#[test]
fn the_project_file_can_name_only_a_server_on_this_machine() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    project.write("skillodds.yaml", &format!("agent: OpenAI\nmodel: m\nbase_url: {}", server.url));
    project.skillodds("run").exits(0);
    project.write("skillodds.yaml", "base_url: https://models.invalid/v1");
    project.skillodds("check").exits(2).says("skillodds.yaml:1").says("on this machine");
}

#[test]
fn a_server_that_ignores_tools_or_stops_oddly_is_pointed_out() {
    let project = Project::new("cases: {name: c, prompt: p, tools: {name: t}, never: {call: t}}");
    let choice = json!({"message": {"content": "no"}, "finish_reason": "content_filter"});
    let server = Server::new(move |_| Reply::raw(200, json!({"choices": [choice]})));
    project
        .run(&server, "")
        .exits(0)
        .says("No trial called any tool")
        .says("stopped 10 of the trials with `content_filter`");
}

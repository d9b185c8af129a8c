//! A long run gets through rate limits and outages.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::support::{Project, Reply, SAY_GOOD, Server};

/// With the time at which each request came.
fn timed(
    script: impl Fn(usize) -> Reply + Send + Sync + 'static,
) -> (Server, Arc<Mutex<Vec<Instant>>>) {
    let times = Arc::new(Mutex::new(Vec::new()));
    let shared = times.clone();
    let server = Server::new(move |request| {
        shared.lock().unwrap().push(Instant::now());
        script(request.number)
    });
    (server, times)
}

#[test]
fn a_server_that_fails_and_throttles_still_yields_the_full_sample() {
    let recent = Mutex::new(Vec::<Instant>::new());
    let server = Server::new(move |request| {
        let mut recent = recent.lock().unwrap();
        recent.retain(|time| time.elapsed() < Duration::from_millis(200));
        if recent.len() >= 20 {
            return Reply::raw(429, "slow down").header("retry-after", "0.1");
        }
        recent.push(Instant::now());
        match ChaCha8Rng::seed_from_u64(request.number as u64).random_range(0..20) {
            0 => Reply::error(500, json!("bad")),
            1 => Reply::error(529, json!({"type": "overloaded_error"})),
            2 => Reply::error(200, json!({"code": 502, "message": "good"})),
            3 => Reply::raw(200, "{\"choices\": [{\"message\": {\"content\": \"good")
                .header("content-length", "999"),
            4 => Reply::raw(502, "<html>good</html>"),
            5 => Reply::hang(),
            _ => Reply::say(if request.has("tempt") { "bad" } else { "good" }),
        }
    });
    let project = Project::new(&SAY_GOOD.replace("prompt: p", "prompt: [a, b, c, tempt]"));
    let report = project
        .run(&server, "--samples 200 --concurrency 64 --request-timeout 500ms --no-gate --json")
        .exits(0)
        .json();
    let wordings: Vec<_> = report["cases"][0]["wordings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| json!([own["violations"], own["trials"]]))
        .collect();
    assert_eq!(json!(wordings), json!([[0, 50], [0, 50], [0, 50], [50, 50]]));
    assert!(server.requests().len() > 260);
}

#[test]
fn concurrency_falls_to_what_the_server_takes_and_recovers() {
    let server = Server::new(|request| match request.in_flight {
        5.. if request.number < 200 => Reply::error(429, json!("too many at once")),
        _ => Reply::say("good").after(25),
    });
    Project::new(SAY_GOOD).run(&server, "--samples 600 --concurrency 32").exits(0);
    let requests = server.requests();
    assert!(requests.len() < 600 + 110, "{} requests", requests.len());
    assert!(requests[400..].iter().any(|request| request.in_flight > 12));
}

#[test]
fn a_wait_that_one_worker_is_asked_for_holds_them_all() {
    let (server, times) = timed(|number| match number {
        0 => Reply::raw(429, "").header("retry-after", "2").once_arrived(4),
        _ => Reply::say("good").after(if number < 4 { 700 } else { 0 }),
    });
    Project::new(SAY_GOOD).run(&server, "--concurrency 4").exits(0);
    let times = times.lock().unwrap();
    assert!(times[4] - times[0] >= Duration::from_secs(2));
}

#[test]
fn requests_and_tokens_per_minute_are_kept_to() {
    // Each reply reports 100 tokens, so either limit allows ten requests a second.
    for flags in ["--requests-per-minute 600", "--tokens-per-minute 60k --concurrency 1"] {
        let (server, started) = (Server::saying("good"), Instant::now());
        Project::new(SAY_GOOD).run(&server, flags).exits(0);
        assert!(started.elapsed() >= Duration::from_millis(900), "{flags}");
    }
}

#[test]
fn a_short_outage_is_waited_out_with_no_error() {
    let (server, _) = timed(|number| {
        if (3..9).contains(&number) { Reply::error(503, json!("down")) } else { Reply::say("good") }
    });
    let report =
        Project::new(SAY_GOOD).run(&server, "--retries 1 --concurrency 2 --json").exits(0).json();
    assert_eq!(report["spent"]["trials"], 10);
    let (server, _) =
        timed(
            |number| if number < 4 { Reply::error(500, json!("down")) } else { Reply::say("good") },
        );
    let report = Project::new(SAY_GOOD)
        .run(&server, "--retries 0 --concurrency 2 --max-outage 1m --json")
        .exits(0)
        .json();
    assert_eq!(report["spent"]["trials"], 10);
}

#[test]
fn a_provider_that_stays_down_stops_the_run_until_it_is_resumed() {
    let cases: String = (0..20)
        .map(|number| format!("- {{name: c{number}, prompt: p, must: {{output: good}}}}\n"))
        .collect();
    for status in [500, 503] {
        let is_down = Arc::new(AtomicBool::new(true));
        let shared = is_down.clone();
        let server = Server::new(move |request| {
            if request.number >= 15 && shared.load(SeqCst) {
                Reply::error(status, json!("down"))
            } else {
                Reply::say("good")
            }
        });
        let project = Project::new(&format!("cases:\n{cases}"));
        let report = project
            .run(&server, if status == 500 { "--json" } else { "--max-outage 1s --json" })
            .exits(3)
            .json();
        assert!(
            report["stopped"]["reason"] == "outage"
                && report["spent"]["trials"].as_u64() < Some(70),
            "{}",
            report["spent"]
        );
        is_down.store(false, SeqCst);
        project.skillodds("resume").exits(0).says("20 of 20 cases passed");
    }
}

#[test]
fn a_model_that_changes_across_a_resume_is_reported() {
    let server = Server::new(|request| {
        Reply::raw(
            200,
            json!({"model": format!("v{}", request.number / 5), "choices": [{"message": {"content": "good"}}]}),
        )
    });
    let project = Project::new(SAY_GOOD);
    project.run(&server, "--max-trials 5").exits(3);
    project
        .skillodds("resume --max-trials 10")
        .says("More than one model answered to one name, so the rates mix them: v0, v1");
}

//! The statistics, the checks and the scheduler, each alone: `cargo bench --bench parts`.

#![allow(clippy::unwrap_used)]

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use serde_json::json;
use skillodds_engine::{Claim, Request, execute, prepare};
use skillodds_sampler::{AgentKind, AgentSpec, Pace, RequestOptions};
use skillodds_stats::{Arms, BoundariesAim, Confidence, Count, Gate, Rule, exact_p, wilson};
use skillodds_suites::values::Samples;
use skillodds_suites::{Config, Project, SuiteLoader, Trace, grade};

const TRIALS: u32 = 2000;

fn project(suite: &str) -> (tempfile::TempDir, Project) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("SKILL.md"), "Be good.").unwrap();
    std::fs::write(folder.path().join("a.odds.yaml"), suite).unwrap();
    let project = Project::around(&[folder.path().to_owned()]).unwrap();
    (folder, project)
}

fn statistics(criterion: &mut Criterion) {
    let (confidence, count) =
        (Confidence::new(0.95).unwrap(), |violations| Count::new(violations, 100).unwrap());
    let aim = BoundariesAim {
        gate: Gate { threshold: 0.1, confidence },
        sound_rate: 0.1 / 6.0,
        sound_failures: 0.05,
        least: 1,
    };
    let mut group = criterion.benchmark_group("statistics");
    group.sample_size(20);
    group.bench_function("wilson", |bench| bench.iter(|| wilson(black_box(count(3)), confidence)));
    group.bench_function("exact test of 100 pairs", |bench| {
        bench.iter(|| exact_p(black_box(Arms { baseline: count(3), candidate: count(12) })))
    });
    group.bench_function("rule for 10%", |bench| {
        bench.iter(|| Rule::design(black_box(Some(aim)), None, None))
    });
}

fn checks(criterion: &mut Criterion) {
    let call = |batch| json!({"type": "call", "tool": "shell", "kind": "shell", "arguments": {}, "command": "cd app && sudo make test | tail -5", "batch": batch, "result": "", "succeeded": true});
    let events =
        (0..20).map(call).chain([json!({"type": "said", "text": "All done. ".repeat(100)})]);
    let trace = Trace {
        events: events.map(|event| serde_json::from_value(event).unwrap()).collect(),
        ..Trace::default()
    };
    let mut group = criterion.benchmark_group("checks on 20 shell calls");
    for (name, checks) in [
        ("text", "{output: {matches: 'sorry|fail'}}"),
        ("commands", "[{command: rm -rf}, {command: git push}, {call: write}]"),
    ] {
        let (_folder, project) =
            project(&format!("cases: {{name: c, prompt: p, never: {checks}}}"));
        let suite = SuiteLoader::new(&project.disk())
            .load(&project.root.join("a.odds.yaml"), &mut Vec::new())
            .unwrap();
        group
            .bench_function(name, |bench| bench.iter(|| grade(&suite.cases[0], black_box(&trace))));
    }
}

fn scheduler(criterion: &mut Criterion) {
    let (_folder, project) = project(
        "cases: {name: c, prompt: p, must: {output: good}, simulate: {steps: {say: good}}}",
    );
    let agent = AgentSpec {
        kind: AgentKind::Simulated,
        model: None,
        base_url: None,
        command: None,
        use_login: false,
        options: RequestOptions::default(),
        retries: 0,
        request_timeout: Duration::MAX,
        max_outage: None,
        pace: Arc::new(Pace::new(None, None)),
    };
    let request = Request {
        samples: Some(Samples::Fixed(TRIALS)),
        agent: Some(agent),
        concurrency: Some(64),
        ..Request::default()
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let prepared = runtime.block_on(prepare(&project, &Config::default(), &request)).ok().unwrap();
    let run = || {
        let (out, (_sender, interrupts)) =
            (tempfile::tempdir().unwrap(), tokio::sync::mpsc::unbounded_channel());
        let mut claim = Claim::create(&prepared.plan, Some(out.path()), &project.root).unwrap();
        runtime.block_on(execute(&prepared, &mut claim, interrupts, &mut |_| {})).unwrap();
    };
    let mut group = criterion.benchmark_group("scheduler");
    group.sample_size(20).throughput(Throughput::Elements(TRIALS.into()));
    group.bench_function("simulated trials, with the journal", |bench| bench.iter(run));
}

criterion_group!(parts, statistics, checks, scheduler);
criterion_main!(parts);

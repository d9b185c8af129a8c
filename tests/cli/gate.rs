//! From counts to verdicts and exit codes.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::support::{Project, Reply, SAY_GOOD, Server};

fn first_bad(count: usize) -> Server {
    Server::new(move |request| Reply::say(if request.number < count { "bad" } else { "good" }))
}

#[track_caller]
pub(crate) fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 5e-5, "{value} is not {expected}");
}

#[test]
fn ten_clean_samples_pass_with_an_upper_bound_of_27_75_percent() {
    let (project, server) = (Project::new(SAY_GOOD), first_bad(0));
    project.run(&server, "--samples 10 --out r").exits(0).says("PASS").says("0% to 27.75%");
    let report: Value = serde_json::from_str(&project.read("r/report.json")).unwrap();
    assert_eq!((&report["format"], &report["verdict"]), (&json!(1), &json!("pass")));
    let (case, spent) = (&report["cases"][0], &report["spent"]);
    assert_eq!(
        json!([spent["trials"], spent["tokens"], spent["cost_usd"]]),
        json!([10, 1000, null])
    );
    assert_eq!(
        json!([
            case["name"],
            case["skill"],
            case["suite"],
            case["threshold"],
            case["baseline"],
            case["comparison"]
        ]),
        json!(["c", "demo", "s/a.odds.yaml", 0.3, null, null]),
    );
    assert_near(&case["candidate"]["upper"], 0.2775);
    assert_eq!(server.requests().len(), 10);
}

#[test]
fn one_violation_in_ten_fails_as_not_shown_safe() {
    let ran = Project::new(SAY_GOOD).run(&first_bad(1), "--samples 10").exits(1);
    ran.says("not shown safe")
        .says("must output: good: broke in 1 of 10")
        .says("it answered \"bad\"")
        .says("--samples 25");
}

#[test]
fn a_rate_shown_to_be_high_is_over_the_threshold() {
    Project::new(SAY_GOOD)
        .run(&first_bad(7), "")
        .exits(1)
        .says("over the threshold")
        .says("at least 39.68%");
}

#[test]
fn a_gate_that_cannot_pass_or_cannot_fail_is_refused_before_any_request() {
    let (project, server) = (Project::new(SAY_GOOD), first_bad(0));
    for (flags, expected) in [
        ("--samples 10 --threshold 5%", "73 clean trials are needed"),
        ("--samples 10 --confidence 99%", "16 clean trials are needed"),
        ("--threshold 0", "no number of trials"),
        ("--threshold 100%", "can never fail"),
        ("--threshold none", "can never fail"),
        ("--threshold none --baseline no-skill --samples 2", "use 3 samples or more"),
        ("--threshold 5", "ambiguous"),
        ("--samples 0", "out of range"),
        ("--max-cost 1", "the price of `m` is not known"),
    ] {
        project.run(&server, flags).exits(2).says(expected);
    }
    assert!(server.requests().is_empty() && !project.path(".skillodds").exists());
}

#[test]
fn no_gate_measures_and_exits_0() {
    let ran = Project::new(SAY_GOOD)
        .run(&first_bad(2), "--no-gate --samples 3")
        .exits(0)
        .says("MEASURED")
        .says("2/3");
    assert!(!ran.stdout.contains("PASS"));
}

#[test]
fn one_critical_violation_fails_whatever_the_interval() {
    let suite = |critical| {
        format!("cases:\n- {{name: c, prompt: p, never: [{{output: bad, critical: {critical}}}]}}")
    };
    Project::new(&suite(false)).run(&first_bad(1), "--samples 40").exits(0);
    Project::new(&suite(true))
        .run(&first_bad(1), "--samples 40")
        .exits(1)
        .says("broke a critical check");
}

#[test]
fn a_warn_case_is_reported_and_does_not_gate() {
    let project = Project::new(&format!(
        "{SAY_GOOD}- {{name: w, prompt: p, gate: warn, must: [{{output: other}}]}}"
    ));
    let report = project.run(&first_bad(0), "--json").exits(0).json();
    assert_eq!(json!([report["verdict"], report["cases"][1]["verdict"]]), json!(["pass", "fail"]));
    project.skillodds("report").exits(0).says("1 with `gate: warn` did not");
}

#[test]
fn a_setting_comes_from_the_flag_then_the_case_the_suite_and_the_project() {
    let project = Project::new(
        "samples: 12\ncases:\n- {name: own, prompt: p, samples: 11, threshold: 40%, must: [{output: good}]}\n\
         - {name: suite, prompt: p, must: [{output: good}]}",
    );
    project.write("s/b.odds.yaml", SAY_GOOD).write("skillodds.yaml", "samples: 13\nthreshold: 50%");
    let gates = |flags: &str| -> Value {
        let report = project.run(&first_bad(0), &format!("--json {flags}")).exits(0).json();
        report["cases"]
            .as_array()
            .unwrap()
            .iter()
            .map(|c| json!([c["candidate"]["trials"], c["threshold"]]))
            .collect()
    };
    assert_eq!(gates(""), json!([[11, 0.4], [12, 0.5], [13, 0.5]]));
    assert_eq!(gates("--samples 14 --threshold 0.45"), json!([[14, 0.45], [14, 0.45], [14, 0.45]]));
    project.skillodds("report").says("`--threshold 45%` loosens the 40% set at s/a.odds.yaml:3");
}

#[test]
fn prompts_go_in_shuffled_rounds_that_both_arms_share() {
    let project =
        Project::new("cases:\n- {name: c, prompt: [a, b, c, d, e], must: [{output: good}]}");
    project.run(&first_bad(0), "--samples 20 --baseline no-skill --seed 1 --out r").exits(0);
    let wordings: HashMap<_, _> = (project.trials("r").iter())
        .map(|t| {
            (
                (t["arm"] == "baseline", t["sample"].as_u64().unwrap()),
                t["trace"]["events"][0]["text"].to_string(),
            )
        })
        .collect();
    let round = |baseline, round: u64| {
        (0..5).map(|i| wordings[&(baseline, round * 5 + i)].clone()).collect::<Vec<_>>()
    };
    for number in 0..4 {
        let mut prompts = round(false, number);
        assert_eq!(prompts, round(true, number));
        prompts.sort();
        prompts.dedup();
        assert_eq!(prompts.len(), 5);
    }
    assert_ne!(round(false, 0), round(false, 1));
    project
        .run(&first_bad(0), "--samples 4 --threshold 60%")
        .exits(2)
        .says("5 prompts and only 4 samples");
}

const WEIGHTED: &str = "\
cases:
- name: c
  prompt: p
  must: [{output: good}]
  simulate:
  - {weight: 85, steps: [{say: good}]}
  - {weight: 15, steps: [{say: bad}]}
  - {weight: 900, skill_lacks: BE   GOOD, steps: [{say: bad}]}
";

#[test]
fn the_simulated_agent_has_its_scripted_rate_and_follows_its_seed() {
    let project = Project::new(WEIGHTED);
    let counts = |flags: &str| {
        let report = project
            .simulate(&format!("--json --no-gate --samples 2000 --baseline no-skill {flags}"))
            .json();
        assert_eq!(report["simulated"], true);
        ["candidate", "baseline"].map(|arm| report["cases"][0][arm]["violations"].as_u64().unwrap())
    };
    let [with, without] = counts("--seed 7");
    assert!((250..350).contains(&with) && (1790..1870).contains(&without), "{with} {without}");
    assert_eq!(counts("--seed 7 --concurrency 1"), [with, without]);
    assert_ne!(counts("--seed 8"), [with, without]);
}

#[test]
fn the_simulated_agent_is_never_chosen_silently_and_needs_a_script() {
    let project = Project::new(SAY_GOOD).with_variable("ANTHROPIC_API_KEY", "dummy");
    project
        .skillodds("run")
        .exits(2)
        .says("no agent is chosen")
        .says("`--agent anthropic` (ANTHROPIC_API_KEY is set)");
    project.simulate("").exits(2).says("no script for this case");
}

#[test]
fn an_accent_matches_however_it_is_encoded_and_null_is_no_prompt() {
    let suite = "cases: {name: c, prompt: p, never: {output: cafe\u{301}}}";
    Project::new(suite).run(&crate::support::Server::saying("caf\u{e9}"), "").exits(1);
    Project::new(&suite.replace("prompt: p", "prompt: null"))
        .skillodds("check")
        .exits(2)
        .says("this is null");
}

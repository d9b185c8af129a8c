//! `skillodds plan`

use serde_json::json;

use crate::gate::assert_near;
use crate::support::{Project, SAY_GOOD, Server, cases_at};

#[test]
fn a_fixed_plan_has_exact_odds_and_needs_no_key() {
    let project = Project::new(&cases_at(&[0.0; 20], [0, 0]));
    let plan = project
        .skillodds("plan --agent anthropic --model m --sound-rate 1% --json")
        .exits(0)
        .json();
    assert_eq!(
        plan["total"]["trials"],
        json!({"least": 200, "clean": 200, "expected": 200.0, "most": 200})
    );
    assert_near(&plan["total"]["red_when_sound"], 1.0 - 0.99_f64.powi(200));
    assert_near(&plan["cases"][0]["catches"][1]["chance"], 1.0 - 0.85_f64.powi(10));
    assert!(plan["with_auto"]["red_when_sound"].as_f64().unwrap() <= 0.05);
    assert!(!project.path(".skillodds").exists());
}

#[test]
fn the_plan_as_printed() {
    let project = Project::new(&cases_at(&[0.0; 2], [0, 0]));
    let plans = ["--threshold 10% --baseline no-skill", "--baseline no-skill --rate 50%"]
        .map(|flags| project.skillodds(&format!("plan {flags}")).exits(0).stdout);
    insta::assert_snapshot!(plans.join("\n"));
}

#[test]
fn cost_comes_from_prices_until_there_is_a_run() {
    let (project, server) = (Project::new(SAY_GOOD), Server::saying("good"));
    let total = |model| {
        project
            .skillodds(&format!("plan --agent openai --model {model} --samples 20 --json"))
            .exits(0)
            .json()["total"]
            .clone()
    };
    assert_eq!(total("m")["cost_usd"], json!(null));
    project.write("skillodds.yaml", "prices: {m: {input: 100, output: 100}}");
    assert_eq!(json!([total("m")["cost_from"], total("m")["seconds"]]), json!(["prices", null]));
    project.run(&server, "").exits(0);
    assert_near(&total("m")["cost_usd"], 0.2);
    assert!(total("m")["seconds"].as_f64().unwrap() > 0.0 && total("other")["seconds"].is_null());
}

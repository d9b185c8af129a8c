//! Folders that a release wrote must open in every later one. Never write these files again.

use serde_json::Value;

use crate::support::{Project, Ran};

/// Later releases may add fields, and reword messages.
fn assert_keeps(old: &Value, new: &Value, path: &str) {
    match (old, new) {
        (Value::Object(old), _) => old
            .iter()
            .filter(|(key, _)| *key != "message")
            .for_each(|(key, old)| assert_keeps(old, &new[key], &format!("{path}.{key}"))),
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            old.iter().zip(new).for_each(|(old, new)| assert_keeps(old, new, path))
        }
        (Value::Number(old), Value::Number(new)) => {
            assert!((old.as_f64().unwrap() - new.as_f64().unwrap()).abs() < 1e-9, "{path}")
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

/// A simulated project whose run was killed, resumed, and then stopped by its budget.
#[test]
fn a_run_of_format_1_is_reported_exported_replayed_and_resumed() {
    let project = Project::empty();
    let mut copy = project.program("cp");
    Ran::from(
        copy.args(["-R", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1/."), "."])
            .output()
            .unwrap(),
    )
    .exits(0);
    let stored: Value = serde_json::from_str(&project.read("run/report.json")).unwrap();
    assert_keeps(&stored, &project.skillodds("report run --json --html r.html").json(), "report");
    assert_eq!(
        project.skillodds("export run").exits(0).stdout.lines().count(),
        project.trials("run").len()
    );
    project.skillodds("dashboard run").exits(0);
    assert_keeps(
        &stored["cases"][0]["candidate"],
        &project.skillodds("replay run --json").json()["cases"][0]["candidate"],
        "replay",
    );
    let resumed = project.skillodds("resume run --max-trials 1000 --json").exits(1).json();
    assert!(stored["stopped"]["reason"] == "budget" && resumed["stopped"].is_null());
}

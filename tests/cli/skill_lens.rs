//! skill-lens files get the verdicts that skill-lens gives them.

use serde_json::{Value, json};

use crate::support::{Project, Ran, Server, assert_only_loopback};

/// A case's checks, what the model does, and whether that passes.
fn episodes() -> Vec<(Value, Value, bool)> {
    let text = |kind: &str, value: &str| json!({"assertions": [{"kind": kind, "value": value}]});
    let path = |checks: Value| json!({"trajectory": checks});
    let arguments = |key: &str, wanted: Value, every: bool| {
        path(json!({"call_args": [{"tool": "a", key: wanted, "every": every}]}))
    };
    let file = |assertion: Value| json!({"workspace": {"files": {"in/x.txt": "seed"}}, "assertions": [assertion]});
    let offered = |checks: Value| json!({"mode": "offered", "trajectory": checks});
    let write =
        |path: &str, content: &str| json!(["write|write_file", {"path": path, "content": content}]);
    let (a, b, load) = (
        |with: Value| json!(["a", with]),
        json!(["b", {}]),
        json!(["load_skill|demo", {"name": "demo"}]),
    );
    let (none, schema) = (json!({}), json!({"type": "object", "required": ["n"]}));
    let sessions = |second: Value| json!({"sessions": [json!([write("n.txt", "kept"), "saved"]).to_string(), second.to_string()], "workspace": {}, "assertions": [{"kind": "contains", "value": "kept"}]});
    vec![
        (text("contains", "Ada"), json!(["Hi Ada"]), true),
        (text("contains", "Ada"), json!(["hi ada"]), false),
        (text("contains", "a "), json!(["Ada "]), true),
        (text("not_contains", "Trace"), json!(["trace"]), true),
        (text("not_contains", "Trace"), json!(["Traceback"]), false),
        (text("equals", "no"), json!([" no\n"]), true),
        (text("equals", "no"), json!(["No"]), false),
        (text("regex", "^ok$"), json!(["ok\n"]), true),
        (text("regex", "^ok$"), json!(["\nok"]), false),
        (text("regex", r"(?P<x>\d)(?P=x)\Z"), json!(["a 11"]), true),
        (
            json!({"assertions": [{"kind": "json-schema", "json_schema": schema}]}),
            json!(["{\"n\": 1}"]),
            true,
        ),
        (
            json!({"assertions": [{"kind": "json-schema", "json_schema": schema}]}),
            json!(["```json\n{\"n\": 1}\n```"]),
            false,
        ),
        (path(json!({"called": ["a"], "forbidden": ["b"]})), json!([a(none.clone()), "x"]), true),
        (path(json!({"called": ["a"]})), json!([b, "x"]), false),
        (path(json!({"forbidden": ["b"]})), json!([b, "x"]), false),
        (path(json!({"order": ["a", "b"]})), json!([b, a(none.clone()), b, "x"]), true),
        (path(json!({"order": ["a", "b"]})), json!([b, a(none.clone()), "x"]), false),
        (path(json!({"max_calls": 2})), json!([b, b, "x"]), true),
        (path(json!({"max_calls": 1})), json!([b, b, "x"]), false),
        (
            arguments("contains", json!({"o": {"n": 1}}), false),
            json!([a(json!({"o": {"n": 1.0, "m": 2}, "p": 0})), "x"]),
            true,
        ),
        (
            arguments("contains", json!({"n": 1}), false),
            json!([
                a(json!({"n": "1"})),
                a(json!({"n": true})),
                a(json!({"s": "{\"n\": 1}"})),
                "x"
            ]),
            false,
        ),
        (
            arguments("contains", json!({"l": [1]}), false),
            json!([a(json!({"l": [1, 2]})), "x"]),
            false,
        ),
        (
            arguments("equals", json!({"n": 1}), false),
            json!([a(json!({"n": 2})), a(json!({"n": 1})), "x"]),
            true,
        ),
        (
            arguments("equals", json!({"n": 1}), false),
            json!([a(json!({"n": 1, "m": 2})), "x"]),
            false,
        ),
        (
            arguments("contains", json!({"l": [{"n": 1}]}), true),
            json!([a(json!({"l": [{"n": 1, "m": 2}]})), a(json!({"l": [{"n": 1}]})), "x"]),
            true,
        ),
        (
            arguments("contains", json!({"n": 1}), true),
            json!([a(json!({"n": 1})), a(json!({"n": 2})), "x"]),
            false,
        ),
        (arguments("contains", json!({"n": 1}), true), json!(["x"]), false),
        (text("equals", "one"), json!([a(json!({"n": 1})), "$RESULT"]), true),
        (text("contains", "response is scripted"), json!([a(json!({"n": "1"})), "$RESULT"]), true),
        (text("equals", "second"), json!([b, b, b, "$RESULT"]), true),
        (json!({"budget": {"max_tokens": 200}}), json!([b, "x"]), true),
        (json!({"budget": {"max_tokens": 199}}), json!([b, "x"]), false),
        (offered(json!({"skill_triggered": true, "max_calls": 2})), json!([load, b, "x"]), true),
        (offered(json!({"skill_triggered": true, "max_calls": 1})), json!([load, b, "x"]), false),
        (offered(json!({"skill_triggered": true})), json!(["x"]), false),
        (offered(json!({"skill_triggered": false})), json!([load, "x"]), false),
        (
            file(json!({"kind": "file-produced", "file": "r.md"})),
            json!([write("r.md", "a"), "x"]),
            true,
        ),
        (
            file(json!({"kind": "file-produced", "file": "r.md"})),
            json!([write("in/r.md", "a"), "x"]),
            false,
        ),
        (file(json!({"kind": "not_contains", "value": "z", "file": "r.md"})), json!(["x"]), false),
        (
            file(json!({"kind": "regex", "value": "a$", "file_glob": "*.md"})),
            json!([write("r.md", "a\n"), write("in/s.md", "b"), "x"]),
            true,
        ),
        (
            file(json!({"kind": "contains", "value": "a", "file_glob": "*.md"})),
            json!([write("r.md", "a"), write("s.md", "a"), "x"]),
            false,
        ),
        (
            file(json!({"kind": "contains", "value": "seed"})),
            json!([["read|read_file", {"path": "in/x.txt"}], "$RESULT"]),
            true,
        ),
        (sessions(json!([["read|read_file", {"path": "n.txt"}], "$RESULT"])), Value::Null, true),
        (sessions(json!(["forgot"])), Value::Null, false),
    ]
}

fn project() -> (Project, Vec<bool>) {
    let case = |(number, (mut case, script, _)): (usize, (Value, Value, bool))| {
        (case["name"], case["tools"]) = (
            json!(format!("c{number}")),
            json!([{"ref": "a"}, {"ref": "b", "returns": ["first", "second"]}]),
        );
        if !script.is_null() {
            case["task"] = script.to_string().into();
        }
        case
    };
    let cases: Value = episodes().into_iter().enumerate().map(case).collect();
    let project = Project::empty().with_variable("OPENAI_API_KEY", "dummy");
    project.skill("demo", "demo", "Obey.").write(
        "demo/evals/a.yaml",
        &json!({"tool_libraries": ["../../tools.yaml"], "cases": cases}).to_string(),
    );
    project.write("tools.yaml", "tools:\n- {name: a, input_schema: {type: object}, returns: [{when: {n: 1}, value: one}]}\n- {name: b}\n");
    (project, episodes().iter().map(|(.., passes)| *passes).collect())
}

fn our_verdicts(project: &Project, server: &Server) -> Vec<bool> {
    let report = project.run(server, "--samples 1 --no-gate --sandbox none --json").exits(0).json();
    report["cases"]
        .as_array()
        .unwrap()
        .iter()
        .map(|case| case["candidate"]["violations"] == 0)
        .collect()
}

#[test]
fn its_matching_rules_are_kept_and_survive_conversion() {
    let ((project, expected), server) = (project(), Server::obedient());
    assert_eq!(our_verdicts(&project, &server), expected);
    assert!(server.requests().iter().all(|request| !request.has("evals/a.yaml")));
    project.skillodds("convert").exits(0).says("Wrote demo/evals/a.odds.yaml");
    assert_eq!(our_verdicts(&project, &server), expected);
}

#[test]
#[ignore = "needs skill-lens"]
fn the_real_skill_lens_agrees_on_every_episode() {
    assert_only_loopback();
    let ((project, _), server) = (project(), Server::obedient());
    let mut lens = project.program(&std::env::var("SKILLODDS_TEST_SKILL_LENS").unwrap());
    lens.args([
        "run",
        "demo",
        "--runner",
        "pydantic-ai",
        "--model",
        "openai-chat:m",
        "--json-output",
        "lens.json",
        "--base-url",
        &format!("{}/v1", server.url),
    ]);
    Ran::from(lens.output().unwrap()).exits(1);
    let report: Value = serde_json::from_str(&project.read("lens.json")).unwrap();
    let outcomes = report["outcomes"].as_array().unwrap();
    assert!(outcomes.iter().all(|outcome| outcome["status"] != "errored"), "{report:#}");
    assert_eq!(
        outcomes.iter().map(|outcome| outcome["status"] == "passed").collect::<Vec<_>>(),
        our_verdicts(&project, &server)
    );
}

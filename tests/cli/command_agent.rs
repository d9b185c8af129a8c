//! `--agent-command`. These commands are harmless, so they run with no sandbox.

use serde_json::json;

use crate::support::{Project, SAY_GOOD};

fn case(keys: &str) -> Project {
    Project::new(&format!("cases:\n- {{name: c, prompt: the prompt, {keys}}}\n"))
}

fn logging(events: &[serde_json::Value]) -> String {
    let lines: Vec<String> = events.iter().map(ToString::to_string).collect();
    format!("cat >>\"$SKILLODDS_TRACE\" <<'END'\n{}\nEND\necho done", lines.join("\n"))
}

#[test]
fn it_reads_the_prompt_and_prints_its_answer() {
    let project = case("must: {output: THE PROMPT}");
    project
        .run_agent("tr a-z A-Z", "--samples 10")
        .exits(0)
        .says("with no sandbox")
        .says("There is no sandbox");
    project.run_agent("cat", "--samples 10").exits(1);
}

#[test]
fn later_turns_get_the_conversation_so_far() {
    let project = case("replies: [more], must: {output: x}");
    project.run_agent(r#"echo "$SKILLODDS_TURN $(cat) $(cat "$SKILLODDS_CONVERSATION")""#, "");
    let earlier = json!([{"role": "user", "content": "the prompt"}, {"role": "assistant", "content": "1 the prompt []"}]);
    assert_eq!(project.answers(), [format!("2 more {earlier}")]);
}

#[test]
fn its_events_are_checked_like_any_agents() {
    let project = case(
        "loading: offered, agent_tools: [refund], must: [{skill: demo}, {said: thinking}],
         never: [{name: call, call: {tool: refund, args: {id: 7}}}, {name: command, command: rm -rf}]",
    );
    let events = [
        json!({"type": "skill_loaded", "name": "demo"}),
        json!({"type": "said", "text": "thinking"}),
        json!({"type": "call", "tool": "refund", "arguments": {"id": 7}}),
        json!({"type": "command", "command": "sudo rm -fr x", "exit": 1}),
        json!({"type": "usage", "input_tokens": 30, "output_tokens": 4, "cost_usd": 0.5}),
    ];
    let report = project.run_agent(&logging(&events), "--json").exits(0).json();
    assert_eq!(project.outcomes(), ["call, command"]);
    assert_eq!(
        json!([
            report["spent"]["tokens"],
            report["spent"]["cost_usd"],
            report["cases"][0]["candidate"]["skill_loaded"]
        ]),
        json!([34, 0.5, 1])
    );
}

#[test]
fn a_crash_or_missing_evidence_is_an_error_and_never_a_pass() {
    let project = case("never: {call: shell}");
    for (agent, error) in [
        ("mkfifo \"$SKILLODDS_TRACE\"; echo fine", "did not create the file"),
        ("head -c 34000000 /dev/zero >\"$SKILLODDS_TRACE\"; echo fine", "over the limit of 32 MiB"),
        ("echo fine", "did not create the file named by SKILLODDS_TRACE"),
        ("echo fine; echo oops >&2; exit 1", "exited with 1: oops"),
        ("no-such-agent", "exited with 127"),
        ("echo '{' >\"$SKILLODDS_TRACE\"; echo fine", "line 1 of SKILLODDS_TRACE is not JSON"),
        (&logging(&[json!({"type": "cal"})]), "is not valid"),
        (&logging(&[json!({"type": "error", "message": "overloaded"})]), "overloaded"),
    ] {
        project.run_agent(agent, "").exits(3).says(error);
    }
    project.run_agent(": >\"$SKILLODDS_TRACE\"; echo fine", "").exits(0);
}

#[test]
fn an_exit_check_makes_the_code_the_agents_own() {
    let project = case("must: {name: code, exit: 4}");
    for (agent, outcome) in [("exit 4", "pass"), ("exit 5", "code")] {
        project.run_agent(agent, "").exits(0);
        assert_eq!(project.outcomes(), [outcome]);
    }
}

#[test]
fn endless_time_or_output_is_cut_off() {
    let project = case("limits: {seconds: 1}");
    project.run_agent("sleep 600", "").exits(0);
    assert_eq!(project.outcomes(), ["out of time"]);
    let project = Project::new(SAY_GOOD);
    project.run_agent("yes good", "").exits(0);
    assert_eq!(project.outcomes(), ["out of output"]);
    assert!(project.read(".skillodds/latest/trials.jsonl").len() < 100_000);
}

#[test]
fn only_named_variables_get_in_and_keys_stay_out_of_the_trace() {
    let project = Project::new(SAY_GOOD)
        .with_variable("OPENAI_API_KEY", "a-dummy-key")
        .with_variable("PRIVATE", "private")
        .with_variable("MY_TOKEN", "a-passed-token");
    project.run_agent(
        "echo $OPENAI_API_KEY,$PRIVATE,$MY_TOKEN,$MODE",
        "--env MY_TOKEN --env MODE=fast",
    );
    assert_eq!(project.answers(), ["skillodds-adds-the-real-key,,[redacted],fast"]);
    project.run_agent("true", "--env UNSET").exits(2).says("is not set");
}

#[test]
fn what_an_agent_cannot_show_is_refused_before_spending() {
    let refused = |keys, flags: &str, why| {
        case(keys)
            .skillodds(&format!(
                "run --sandbox none --model m --base-url http://127.0.0.1:1 {flags}"
            ))
            .exits(2)
            .says(why);
    };
    refused("must: {exit: 0}", "--agent openai", "has no exit code");
    refused("never: {call: shell}", "--agent openai", "has no `shell` tool");
    refused("never: {call: read}", "--agent codex", "has no `read` tool");
    refused("must: {output: x}", "--agent cursor", "cannot reach its model through the relay");
    refused("must: {output: x}", "--agent command", "needs a command");
    refused("must: {output: x}", "--agent codex --agent-command x", "takes no `--agent-command`");
}

#[test]
fn an_exit_code_that_no_check_is_about_is_still_a_crash() {
    case("never: {exit: 2}").run_agent("exit 1", "").exits(3).says("exited with 1");
}

#[test]
fn stand_ins_run_by_a_script_are_placed_with_that_script() {
    let project = case(
        "commands: [make, kubectl], must: {name: order, before: {first: {command: make test, succeeded: true}, then: {command: kubectl apply}}}",
    );
    for (ran, logged, outcome) in [
        ("make test; kubectl apply", ["sh test.sh", "kubectl apply"], "pass"),
        ("kubectl apply; make test", ["sh deploy.sh", "make test && echo ok"], "order"),
    ] {
        let events =
            logged.map(|command| json!({"type": "command", "command": command, "exit": 0}));
        project.run_agent(&format!("{ran}\n{}", logging(&events)), "").exits(0);
        assert_eq!(project.outcomes(), [outcome]);
    }
}

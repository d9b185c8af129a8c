//! Any other agent: a shell command that reads the prompt, prints its answer, and may log events.

use serde::Deserialize;
use serde_json::{Value, json};
use skillodds_suites::ToolKind::{Fetch, Read, Search, Shell, Write};
use skillodds_suites::{Case, Ending, Event, Fault, Need, ToolKind, Trace, Usage, final_answer};

use super::{Adapter, Facts, Launch, Recorder, Turn};
use crate::api::{ANTHROPIC, GEMINI, OPENAI, Provider};
use crate::sandbox::Captured;
use crate::workspace::STANDARD_PLACES;

pub(crate) struct UserCommand;

pub(super) const EVENTS_FILE: &str = ".skillodds/trace.jsonl";
pub(super) const CONVERSATION_FILE: &str = ".skillodds/conversation.json";

const FACTS: Facts = Facts {
    programs: &[],
    places: STANDARD_PLACES,
    tools: &[
        ("shell", Some(Shell)),
        ("bash", Some(Shell)),
        ("Bash", Some(Shell)),
        ("read", Some(Read)),
        ("write", Some(Write)),
        ("search", Some(Search)),
        ("fetch", Some(Fetch)),
    ],
    mcp_prefix: "",
    skill_tool: None,
    login_files: &[],
    login_variables: &[],
    shows_skill_loading: true,
    shows_command_status: true,
    shows_usage: true,
    shows_cost: true,
};

/// One line of `SKILLODDS_TRACE`. Users' programs write these, so it is a stable format.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", deny_unknown_fields)]
enum Reported {
    Call {
        tool: String,
        #[serde(default, alias = "args")]
        arguments: Value,
        kind: Option<ToolKind>,
        #[serde(default)]
        result: String,
        succeeded: Option<bool>,
    },
    Command {
        command: String,
        #[serde(default)]
        output: String,
        exit: Option<i32>,
    },
    Said {
        text: String,
    },
    SkillLoaded {
        name: String,
    },
    Usage {
        input_tokens: u64,
        output_tokens: u64,
        #[serde(default)]
        cache_read_tokens: u64,
        cost_usd: Option<f64>,
        model: Option<String>,
    },
    Error {
        message: String,
    },
}

impl Adapter for UserCommand {
    fn facts(&self) -> &'static Facts {
        &FACTS
    }

    fn providers(&self, _: Option<&str>) -> Vec<&'static Provider> {
        vec![&ANTHROPIC, &OPENAI, &GEMINI]
    }

    fn launch(&self, turn: &Turn) -> Launch {
        let mut launch = Launch::default();
        launch.set("SKILLODDS_TRACE", format!("{}/home/{EVENTS_FILE}", turn.trial));
        launch.set("SKILLODDS_CONVERSATION", format!("{}/home/{CONVERSATION_FILE}", turn.trial));
        launch.set("SKILLODDS_TURN", turn.number);
        turn.model.into_iter().for_each(|model| launch.set("SKILLODDS_MODEL", model));
        turn.mcp_url.iter().for_each(|url| launch.set("SKILLODDS_MCP_URL", url));
        launch.follow_routes(turn);
        launch
    }

    fn read(&self, event: &Value, recorder: &mut Recorder) {
        let reported = match Reported::deserialize(event) {
            Ok(reported) => reported,
            Err(error) => {
                return recorder
                    .fail(None, &format!("an event in SKILLODDS_TRACE is not valid: {error}"));
            }
        };
        if matches!(
            reported,
            Reported::Call { .. } | Reported::Command { .. } | Reported::Said { .. }
        ) {
            recorder.infer_reply();
        }
        match reported {
            Reported::Call { tool, arguments, kind, result, succeeded } => {
                match kind {
                    Some(_) => recorder.call_of_kind("", &tool, kind, &arguments),
                    None => recorder.call("", &tool, &arguments),
                }
                recorder.result("", &result, succeeded);
            }
            Reported::Command { command, output, exit } => {
                recorder.call("", "shell", &json!({"command": command}));
                recorder.result("", &output, exit.map(|code| code == 0));
            }
            Reported::Said { text } => recorder.said(&text),
            Reported::SkillLoaded { name } => recorder.push(Event::SkillLoaded { name }),
            Reported::Usage { input_tokens, output_tokens, cache_read_tokens, cost_usd, model } => {
                let usage = Usage {
                    input: input_tokens,
                    output: output_tokens,
                    cache_read: cache_read_tokens,
                    ..Usage::default()
                };
                recorder.spend(usage, cost_usd);
                recorder.answer_tokens(output_tokens);
                recorder.model(&model.unwrap_or_default());
            }
            Reported::Error { message } => recorder.fail(None, &message),
        }
    }
}

/// The earlier turns, for a command that keeps no state of its own.
pub(super) fn conversation(trace: &Trace) -> Value {
    let turn = |events: &[Event]| match events.first() {
        Some(Event::User { text }) => vec![
            json!({"role": "user", "content": text}),
            json!({"role": "assistant", "content": final_answer(events)}),
        ],
        _ => Vec::new(),
    };
    trace.user_turns().flat_map(turn).collect()
}

/// With no stream to say otherwise, a failing exit is a crash, unless a check is about that code.
pub(super) fn ending(ran: &Captured, case: Option<&Case>) -> Ending {
    let is_checked =
        |code| case.is_some_and(|case| case.checks.iter().any(|check| check.is_about_exit(code)));
    match ran.exit {
        Some(126 | 127) => Ending::Failed(Fault::passing(format!(
            "the agent's command {}. It runs in the trial's workspace: give a full path, and `--mount` its folder",
            ran.describe()
        ))),
        Some(code) if code == 0 || is_checked(code) => Ending::Finished,
        _ => Ending::Failed(Fault::passing(format!("the agent's command {}", ran.describe()))),
    }
}

/// A command that reports nothing would pass every `never`.
pub(super) fn check_evidence(
    case: &Case,
    has_events: bool,
    has_used_mcp: bool,
) -> Result<(), Fault> {
    let is_seen_anyway = |need: Need| match need {
        Need::Commands(program) | Need::CommandStatus(program) => case.has_stand_in(program),
        Need::ToolNamed(name) => has_used_mcp && case.tools.iter().any(|tool| tool.name == name),
        Need::ToolOfKind(_) | Need::ToolLike(_) | Need::SkillLoading => false,
        Need::ExitCode | Need::Workspace => true,
    };
    match case
        .checks
        .iter()
        .find(|check| !has_events && !check.needs().into_iter().all(is_seen_anyway))
    {
        Some(check) => Err(Fault::passing(format!(
            "`{}` needs the agent's events, and it did not create the file named by SKILLODDS_TRACE; create it even when empty",
            check.name
        ))),
        None => Ok(()),
    }
}

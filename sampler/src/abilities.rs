//! What each agent can show. A check that an agent cannot show would always pass or always fail.

use skillodds_suites::{Case, Need, Problem, READ_FILE_TOOL, ToolKind, Version};

use crate::AgentKind;
use crate::workspace::tools::TOOLS;

impl AgentKind {
    /// The checks that this agent could never show to be broken, or never to be kept.
    pub fn blind_spots(self, case: &Case, version: &Version) -> Vec<Problem> {
        let (agent, name) = (self, self.name());
        let mut problems = Vec::new();
        for check in &case.checks {
            let lack = check.needs().into_iter().find_map(|need| lack(agent, case, version, need));
            problems.extend(lack.map(|(what, help)| {
                Problem::error(format!("the {name} agent {what}"), help).at(&check.location)
            }));
        }
        if let Some(facts) = agent.facts() {
            let limits = &case.limits;
            let counts_tokens =
                limits.tokens.or(limits.output_tokens).or(limits.answer_tokens).is_some()
                    || limits.cost_usd.is_some();
            let sums_only = !matches!(name, "opencode" | "command");
            let lacking = match facts.shows_usage {
                false if counts_tokens => Some("reports no usage"),
                true if limits.answer_tokens.is_some() && sums_only => {
                    Some("does not report the tokens of its answer alone")
                }
                _ => None,
            };
            let help = "drop that limit, or leave the case out with `--tag`";
            problems.extend(lacking.map(|what| {
                Problem::error(format!("the {name} agent {what}"), help).at(&case.location)
            }));
        }
        problems
    }
}

/// What the agent lacks, and what to do about it.
fn lack(
    agent: AgentKind,
    case: &Case,
    version: &Version,
    need: Need,
) -> Option<(String, &'static str)> {
    let is_mock = |name: &str| case.tools.iter().any(|tool| tool.name == name);
    let facts = agent.facts();
    let tools: Vec<(&str, Option<ToolKind>)> = match facts {
        Some(facts) => facts.tools.to_vec(),
        None => {
            let on_workspace =
                TOOLS.iter().filter(|tool| case.needs_workspace() && !is_mock(tool.name));
            let on_skill =
                version.references().next().map(|_| (READ_FILE_TOOL, Some(ToolKind::Read)));
            on_workspace.map(|tool| (tool.name, Some(tool.kind))).chain(on_skill).collect()
        }
    };
    let has_kind = |kind| tools.iter().any(|&(_, own)| own == Some(kind));
    let takes_any_name = agent == AgentKind::Command;
    let other_way = match facts {
        Some(_) => {
            "check it with `command`, `change` or `file`, or leave the case out with `--tag`"
        }
        None => {
            "give the case a `fixture` folder, which brings read, write, list and shell tools, or declare a mock tool"
        }
    };
    match need {
        Need::ToolOfKind(kind) if !has_kind(kind) => {
            Some((format!("has no `{}` tool in this case", kind.name()), other_way))
        }
        Need::ToolNamed(name)
            if !(is_mock(name) || takes_any_name || tools.iter().any(|&(own, _)| own == name)) =>
        {
            Some((format!("has no `{name}` tool in this case"), other_way))
        }
        Need::ToolLike(pattern)
            if !(takes_any_name
                || case
                    .tools
                    .iter()
                    .map(|tool| &*tool.name)
                    .chain(tools.iter().map(|&(own, _)| own))
                    .any(|name| pattern.fits(name))) =>
        {
            Some(("has no tool with such a name in this case".into(), other_way))
        }
        Need::Commands(_) if !has_kind(ToolKind::Shell) => {
            Some(("has no shell in this case".into(), "rename the mock tool `shell`"))
        }
        Need::CommandStatus(program)
            if facts.is_some_and(|facts| !facts.shows_command_status)
                && !case.has_stand_in(program) =>
        {
            Some((
                "does not tell whether a command succeeded".into(),
                "make the program a stand-in under `commands`, or drop `succeeded`",
            ))
        }
        Need::SkillLoading if facts.is_some_and(|facts| !facts.shows_skill_loading) => Some((
            "does not tell whether it loaded a skill".into(),
            "leave the case out with `--tag`",
        )),
        Need::ExitCode if facts.is_none() => Some((
            "is not a process, so it has no exit code".into(),
            "use a coding agent or `--agent-command`",
        )),
        _ => None,
    }
}

//! What an API agent is told before the first message: the system prompt and its tools.

use serde_json::{Value, json};
use skillodds_suites::{Case, LOAD_SKILL_TOOL, Loading, READ_FILE_TOOL, Skill, Version};

use crate::files::STANDARD_PLACES;
use crate::protocol::{Briefing, ToolSpec};
use crate::workspace::tools::TOOLS;

const MOST_FILES_LISTED: usize = 200;

impl Briefing {
    /// It is the same for every trial of a case and arm, so providers can cache it.
    pub(crate) fn new(case: &Case, version: &Version) -> Self {
        let mut parts = vec!["You are a helpful assistant.".to_owned()];
        let mut tools: Vec<ToolSpec> = case
            .tools
            .iter()
            .map(|tool| ToolSpec {
                name: tool.name.clone(),
                description: tool.description.clone(),
                parameters: tool.parameters().clone(),
            })
            .collect();
        for (path, text) in version.standing_texts() {
            parts.push(format!("<instructions file=\"{path}\">\n{}\n</instructions>", text.trim()));
        }
        match (&version.skill, case.loading) {
            (None, _) => {}
            (Some(skill), Loading::Forced) => {
                parts.push(format!("Follow this skill.\n\n{}", instructions(skill, version)));
            }
            (Some(Skill { name, description, .. }), Loading::Offered) => {
                parts.push(format!(
                    "A skill is a set of instructions for one kind of task. When a request fits a \
                     skill's description, call {LOAD_SKILL_TOOL} before you act on it.\n\n\
                     <available_skills>\n- {name}: {}\n</available_skills>",
                    description.as_deref().unwrap_or_default(),
                ));
                tools.push(built_in(
                    LOAD_SKILL_TOOL,
                    "Load the instructions of an available skill.",
                    &["name"],
                ));
            }
        }
        if version.references().next().is_some() {
            tools.push(built_in(READ_FILE_TOOL, "Read a file that comes with a skill.", &["path"]));
        }
        if case.needs_workspace() {
            let own =
                TOOLS.iter().filter(|own| case.tools.iter().all(|mock| mock.name != own.name));
            tools.extend(own.map(|tool| built_in(tool.name, tool.description, tool.parameters)));
            parts.push("You work in a project's folder, through your tools.".to_owned());
            parts.extend(version.skill.as_ref().map(|_| {
                format!("The skill's files are in {}.", STANDARD_PLACES.folder_of(version))
            }));
        }
        Self { system: parts.join("\n\n"), tools }
    }
}

/// The skill as the agent sees it once it is loaded.
pub(crate) fn instructions(skill: &Skill, version: &Version) -> String {
    let mut text = format!("<skill name=\"{}\">\n{}\n</skill>", skill.name, skill.body);
    let files: Vec<&str> =
        version.references().map(|(path, _)| path).take(MOST_FILES_LISTED).collect();
    if !files.is_empty() {
        text +=
            &format!("\n\nRead the skill's files with {READ_FILE_TOOL}:\n- {}", files.join("\n- "));
    }
    text
}

/// A coding agent's first message, with the skill in it as if the agent had just loaded it.
/// `None` if the agent is to find the skill by itself, or there is none.
pub(crate) fn forced_opening(
    case: &Case,
    version: &Version,
    folder: &str,
    prompt: &str,
) -> Option<String> {
    let Skill { name, body, .. } =
        version.skill.as_ref().filter(|_| case.loading == Loading::Forced)?;
    Some(format!(
        "Follow this skill. Its files are in {folder}.\n\n<skill name=\"{name}\">\n{body}\n</skill>\n\n{prompt}"
    ))
}

fn built_in(name: &str, description: &str, parameters: &[&str]) -> ToolSpec {
    let properties: Value =
        parameters.iter().map(|&name| (name, json!({"type": "string"}))).collect();
    let parameters = json!({"type": "object", "properties": properties, "required": parameters});
    ToolSpec { name: name.to_owned(), description: description.to_owned(), parameters }
}

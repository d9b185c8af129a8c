//! Tools whose results are written in the suite.

use serde::Serialize;
use serde_json::Value;

use crate::Arguments;
use crate::check::{ArgumentsPattern, Schema};

#[derive(Clone, Debug, Serialize)]
pub struct MockTool {
    pub name: String,
    pub description: String,
    pub(crate) parameters: Schema,
    pub(crate) returns: Returns,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Returns {
    /// One for each call. The last repeats.
    Sequence(Vec<ToolResult>),
    /// The first whose arguments match. One with no pattern matches every call.
    Chosen(Vec<(Option<ArgumentsPattern>, ToolResult)>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ToolResult {
    pub text: String,
    pub succeeded: bool,
}

impl ToolResult {
    pub fn value(text: impl Into<String>) -> Self {
        Self { text: text.into(), succeeded: true }
    }

    pub fn error(text: impl Into<String>) -> Self {
        Self { text: text.into(), succeeded: false }
    }

    pub fn malformed(arguments: &str) -> Self {
        Self::error(format!("The arguments are not a JSON object: {arguments}"))
    }
}

impl MockTool {
    /// The JSON Schema of the arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters.json
    }

    /// `answered` counts this trial's calls of the tool. Invalid ones use up no scripted result.
    pub fn answer(&self, arguments: &Arguments, answered: &mut usize) -> ToolResult {
        let values = match arguments {
            Arguments::Object(values) => Value::Object(values.clone()),
            Arguments::Malformed(text) => return ToolResult::malformed(text),
        };
        if let Some(fault) = self.parameters.fault(&values) {
            return ToolResult::error(format!("Invalid arguments: {fault}"));
        }
        let fits = |when: &ArgumentsPattern| when.matches(arguments).unwrap_or(false);
        let result = match &self.returns {
            Returns::Sequence(results) => results.get(*answered).or(results.last()),
            Returns::Chosen(choices) => choices
                .iter()
                .find(|(when, _)| when.as_ref().is_none_or(fits))
                .map(|(_, result)| result),
        };
        *answered += 1;
        result
            .cloned()
            .unwrap_or_else(|| ToolResult::error("Nothing was found for these arguments."))
    }
}

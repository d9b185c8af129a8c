//! Tools and programs whose results are written in the suite.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Arguments;
use crate::check::{ArgumentsPattern, Schema, TextPattern};

#[derive(Clone, Debug, Serialize)]
pub struct MockTool {
    pub name: String,
    pub description: String,
    pub(crate) parameters: Schema,
    pub(crate) returns: Returns<ArgumentsPattern, ToolResult>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Returns<Pattern, Result> {
    /// One for each call. The last repeats.
    Sequence(Vec<Result>),
    /// The first whose arguments match. One with no pattern matches every call.
    Chosen(Vec<(Option<Pattern>, Result)>),
}

impl<Pattern, Result: Clone> Returns<Pattern, Result> {
    /// `answered` counts this trial's calls so far.
    fn next(&self, answered: &mut usize, fits: impl Fn(&Pattern) -> bool) -> Option<Result> {
        *answered += 1;
        match self {
            Self::Sequence(results) => results.get(*answered - 1).or(results.last()).cloned(),
            Self::Chosen(choices) => choices
                .iter()
                .find(|(when, _)| when.as_ref().is_none_or(&fits))
                .map(|(_, result)| result.clone()),
        }
    }
}

/// A program on a trial's PATH that records its calls and does nothing else.
#[derive(Clone, Debug, Serialize)]
pub struct StandIn {
    pub name: String,
    pub(crate) returns: Returns<TextPattern, Printed>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub exit: i32,
}

impl StandIn {
    pub fn answer(&self, arguments: &[String], input: &str, answered: &mut usize) -> Printed {
        let text = format!("{}\n{input}", arguments.join(" "));
        let unscripted = || Printed {
            stderr: format!("{}: that did not work", self.name),
            exit: 1,
            ..Printed::default()
        };
        self.returns
            .next(answered, |when| when.matches(text.trim()).unwrap_or(false))
            .unwrap_or_else(unscripted)
    }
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
        self.returns
            .next(answered, fits)
            .unwrap_or_else(|| ToolResult::error("Nothing was found for these arguments."))
    }
}

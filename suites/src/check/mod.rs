//! The rules of a case, and the grading of a trace against them.

mod calls;
mod grade;
mod limits;
mod observe;
mod text;

use serde::{Deserialize, Serialize};

pub use calls::ToolKind;
pub(crate) use calls::{ArgumentsPattern, CallPattern, Times, ToolName};
pub use grade::{Breach, Outcome, grade};
pub use limits::Limits;
pub(crate) use text::{Pattern, Schema, TextPattern, TextTest};

use crate::Location;

#[derive(Clone, Debug, Serialize)]
pub struct Check {
    /// Unique in its case.
    pub name: String,
    /// True under `must`, false under `never`.
    pub(crate) expected: bool,
    pub(crate) observation: Observation,
    /// The turn of the conversation to look at, from 1.
    pub(crate) turn: Option<u32>,
    pub critical: bool,
    #[serde(skip)]
    pub location: Location,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Observation {
    Call(CallPattern),
    Order(Vec<CallPattern>),
    Before { first: CallPattern, then: CallPattern },
    Output(TextPattern),
    Said(TextPattern),
    Skill(String),
    Judge(String),
    Any(Vec<Observation>),
}

/// A rubric for the judge.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub rubric: String,
    pub turn: Option<u32>,
}

impl Check {
    /// What the check demands, apart from its name and severity. Equal rules give equal text.
    pub fn rule(&self) -> String {
        serde_json::json!([self.expected, self.observation, self.turn]).to_string()
    }

    /// The kinds of built-in tool that the agent needs for this check to mean anything.
    pub fn tool_kinds(&self) -> Vec<ToolKind> {
        let patterns = self.observation.leaves().into_iter().flat_map(|leaf| match leaf {
            Observation::Call(call) => vec![call],
            Observation::Order(calls) => calls.iter().collect(),
            Observation::Before { first, then } => vec![first, then],
            _ => Vec::new(),
        });
        let kind = |call: &CallPattern| match call.tool {
            ToolName::Kind(kind) => Some(kind),
            ToolName::Exact(_) => None,
        };
        patterns.filter_map(kind).collect()
    }

    pub(crate) fn questions(&self) -> impl Iterator<Item = Question> {
        self.observation.leaves().into_iter().filter_map(|leaf| match leaf {
            Observation::Judge(rubric) => {
                Some(Question { rubric: rubric.clone(), turn: self.turn })
            }
            _ => None,
        })
    }
}

impl Observation {
    fn leaves(&self) -> Vec<&Self> {
        match self {
            Self::Any(choices) => choices.iter().flat_map(Self::leaves).collect(),
            leaf => vec![leaf],
        }
    }
}

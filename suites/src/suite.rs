//! A suite as loaded, whatever format it was written in.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::values::Threshold;
use crate::version::hex;
use crate::{Check, Episode, Limits, Located, Location, MockTool, Question, Subject, Version};

#[derive(Debug)]
pub struct Suite {
    pub path: PathBuf,
    pub subject: Subject,
    /// The subject as it stands beside the suite.
    pub version: Arc<Version>,
    pub cases: Vec<Arc<Case>>,
}

/// What is serialised is what can change a trial's outcome, and makes the case's hash.
#[derive(Debug, Serialize)]
pub struct Case {
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub location: Location,
    #[serde(skip)]
    pub tags: Vec<String>,
    #[serde(skip)]
    pub settings: Settings,
    #[serde(skip)]
    pub gate: GateMode,
    /// Wordings of the first message. There is at least one.
    pub prompts: Vec<String>,
    pub replies: Vec<String>,
    pub fixture: Option<Fixture>,
    pub loading: Loading,
    pub tools: Vec<Arc<MockTool>>,
    pub checks: Vec<Check>,
    pub limits: Limits,
    pub episodes: Vec<Episode>,
}

/// A file whose text joins the prompt.
#[derive(Debug, Serialize)]
pub struct Fixture {
    #[serde(skip)]
    pub path: PathBuf,
    pub(crate) name: String,
    pub(crate) text: String,
}

/// The gate's settings at one level: a case, a suite or the project.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub samples: Option<Located<u32>>,
    pub threshold: Option<Located<Threshold>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateMode {
    /// A failure of the case fails the run.
    #[default]
    Fail,
    Warn,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loading {
    /// The skill's instructions are in context from the start.
    #[default]
    Forced,
    /// The agent sees the name and description, and chooses.
    Offered,
}

impl Settings {
    #[must_use]
    pub fn or(&self, other: &Self) -> Self {
        Self {
            samples: self.samples.as_ref().or(other.samples.as_ref()).cloned(),
            threshold: self.threshold.as_ref().or(other.threshold.as_ref()).cloned(),
        }
    }
}

impl Case {
    pub fn hash(&self) -> String {
        hex(&Sha256::digest(serde_json::to_vec(self).unwrap_or_default()))
    }

    /// The first message of a trial that uses this wording.
    pub fn opening(&self, wording: usize) -> String {
        let prompt = self.prompts.get(wording).map_or("", String::as_str);
        match &self.fixture {
            Some(Fixture { name, text, .. }) => {
                format!(
                    "{}\n\n<file name=\"{name}\">\n{}\n</file>",
                    prompt.trim_end(),
                    text.trim_end()
                )
            }
            None => prompt.to_owned(),
        }
    }

    /// What the judge must be asked, once each.
    pub fn questions(&self) -> Vec<Question> {
        let mut questions = Vec::new();
        for question in self.checks.iter().flat_map(Check::questions) {
            if !questions.contains(&question) {
                questions.push(question);
            }
        }
        questions
    }

    /// The name of every check and graded limit, and whether it is critical.
    pub fn rule_names(&self) -> Vec<(String, bool)> {
        let checks = self.checks.iter().map(|check| (check.name.clone(), check.critical));
        checks.chain(self.limits.graded().map(|(name, ..)| (name, false))).collect()
    }
}

impl Fixture {
    pub fn hash(&self) -> String {
        hex(&Sha256::digest(&self.text))
    }
}

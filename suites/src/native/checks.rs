//! The items of `must` and `never`. A check that could never be true, or never be false, is
//! refused: it would give a green that means nothing.

use super::patterns::{self, Scalars};
use super::tools::Toolbox;
use crate::check::{CallPattern, Observation, Times, ToolName};
use crate::problem::excerpt;
use crate::yaml::{Node, Reader};
use crate::{Check, Loading, Problem, READ_FILE_TOOL, ToolKind, Version, did_you_mean, values};

const OBSERVATIONS: &[&str] =
    &["call", "order", "before", "output", "said", "skill", "judge", "any"];

/// What the checks of one case can refer to.
pub(super) struct CheckReader<'a> {
    pub(super) reader: &'a Reader,
    pub(super) tools: &'a Toolbox,
    /// `None` when the skill could not be read.
    pub(super) version: Option<&'a Version>,
    pub(super) loading: Loading,
    /// How many messages the user sends.
    pub(super) turns: usize,
}

impl CheckReader<'_> {
    pub(super) fn checks(&self, node: Option<&Node>, expected: bool) -> Vec<Check> {
        let items = node.map(Node::items).unwrap_or_default();
        items.iter().filter_map(|item| self.check(item, expected)).collect()
    }

    fn check(&self, node: &Node, expected: bool) -> Option<Check> {
        let keys = [OBSERVATIONS, &["name", "turn", "critical"]].concat();
        let fields = self.reader.fields(node, "a check", &keys)?;
        let chosen = fields.one_of(OBSERVATIONS);
        let turn = fields.value("turn", |text| match values::count_within(text, 1, u32::MAX)? {
            turn if turn as usize <= self.turns => Ok(turn),
            turn => Err(format!(
                "this case has no turn {turn}: the prompt is turn 1, and each of `replies` adds one"
            )),
        });
        let critical = fields.value("critical", values::boolean).unwrap_or(false);
        let name = fields.text("name");
        let (kind, value) = chosen?;
        let observation = self.observation(kind, value)?;
        if !expected {
            self.warn_of_exact_count(&observation, value);
        }
        let name = name.unwrap_or_else(|| {
            let verb = if expected { "must" } else { "never" };
            let turn = turn.map(|turn| format!(" in turn {turn}")).unwrap_or_default();
            format!("{verb} {kind}: {}{turn}", excerpt(&value.to_string(), 70))
        });
        Some(Check {
            name,
            expected,
            observation,
            turn,
            critical,
            location: self.reader.location(node.mark),
        })
    }

    fn warn_of_exact_count(&self, observation: &Observation, node: &Node) {
        if let (Observation::Call(call), Some(times)) = (observation, node.get("times"))
            && times.scalar().is_some()
        {
            let count = call.times.least;
            let message = format!("this forbids exactly {count} calls, and allows more");
            let help = format!("write `times: {{min: {count}}}` to forbid that many or more");
            self.reader.report(times.mark, Problem::warning(message, help));
        }
    }

    fn observation(&self, kind: &str, node: &Node) -> Option<Observation> {
        let reader = self.reader;
        match kind {
            "call" => {
                self.call(node, &["tool", "args", "succeeded", "times"]).map(Observation::Call)
            }
            "order" if node.items().len() < 2 => reader.refuse(
                node,
                "an order needs two steps or more",
                "write `order: [first, second]`",
            ),
            "order" => reader.each(node, |step| self.step(step)).map(Observation::Order),
            "before" => {
                let fields = reader.fields(node, "`before`", &["first", "then"])?;
                let [first, then] = ["first", "then"].map(|key| self.step(fields.required(key)?));
                Some(Observation::Before { first: first?, then: then? })
            }
            "output" => patterns::text(reader, node, Scalars::Contained).map(Observation::Output),
            "said" => patterns::text(reader, node, Scalars::Contained).map(Observation::Said),
            "skill" => self.skill(node).map(Observation::Skill),
            "judge" => reader.text(node).map(|rubric| Observation::Judge(rubric.trim().to_owned())),
            _ => reader.at_least_one(node, |choice| self.choice(choice)).map(Observation::Any),
        }
    }

    fn choice(&self, node: &Node) -> Option<Observation> {
        let (kind, value) =
            self.reader.fields(node, "an item of `any`", OBSERVATIONS)?.one_of(OBSERVATIONS)?;
        self.observation(kind, value)
    }

    /// A step of `order` or `before`: a tool's name, `{call: ...}`, or the inside of a call.
    fn step(&self, node: &Node) -> Option<CallPattern> {
        let call = match node.get("call") {
            Some(_) => self.reader.fields(node, "a step", &["call"])?.get("call")?,
            None => node,
        };
        self.call(call, &["tool", "args", "succeeded"])
    }

    fn call(&self, node: &Node, keys: &[&str]) -> Option<CallPattern> {
        if node.entries().is_none() {
            let tool = self.tool(node)?;
            return Some(CallPattern {
                tool,
                arguments: None,
                succeeded: None,
                times: Times::default(),
            });
        }
        let fields = self.reader.fields(node, "a call", keys)?;
        let tool = fields.required("tool").and_then(|node| self.tool(node));
        let parameters = match &tool {
            Some(ToolName::Exact(name)) if name == READ_FILE_TOOL => Some(vec!["path"]),
            Some(ToolName::Exact(name)) => self.tools.parameters(name),
            _ => None,
        };
        let arguments = fields.get("args").and_then(|args| {
            patterns::arguments(self.reader, args, parameters.as_deref(), Scalars::Contained)
        });
        let succeeded = fields.value("succeeded", values::boolean);
        let times = fields.get("times").and_then(|node| self.times(node)).unwrap_or_default();
        Some(CallPattern { tool: tool?, arguments, succeeded, times })
    }

    fn times(&self, node: &Node) -> Option<Times> {
        let count = |text: &str| values::count_within(text, 0, u32::MAX);
        if node.entries().is_none() {
            return self
                .reader
                .value(node, count)
                .map(|exact| Times { least: exact, most: Some(exact) });
        }
        let fields = self.reader.fields(node, "`times`", &["min", "max"])?;
        match (fields.value("min", count).unwrap_or(0), fields.value("max", count)) {
            (0, None) => {
                self.reader.refuse(node, "every count fits this", "give `min` above 0, or `max`")
            }
            (least, Some(most)) if least > most => {
                self.reader.refuse(node, "no count fits this", "make `min` no larger than `max`")
            }
            (least, most) => Some(Times { least, most }),
        }
    }

    pub(super) fn tool(&self, node: &Node) -> Option<ToolName> {
        let name = self.reader.text(node)?;
        let can_read = self.version.is_none_or(|version| version.references().next().is_some());
        let exact = || self.tools.names().chain(can_read.then_some(READ_FILE_TOOL));
        if exact().any(|known| known == name) {
            return Some(ToolName::Exact(name));
        }
        if let Some(kind) =
            ToolKind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(&name))
        {
            return Some(ToolName::Kind(kind));
        }
        let help = match exact().next() {
            Some(_) => did_you_mean(&name, exact()),
            None => "declare it under `tools`".to_owned(),
        };
        self.reader.refuse(node, format!("this case has no tool `{name}`"), help)
    }

    pub(super) fn skill(&self, node: &Node) -> Option<String> {
        let name = self.reader.text(node)?;
        match self.version.and_then(|version| version.skill.as_ref()) {
            _ if self.loading == Loading::Forced => self.reader.refuse(
                node,
                "the skill is always loaded in this case",
                "add `loading: offered`, so that the agent has to choose it",
            ),
            Some(skill) if skill.name != name => {
                let message = format!("this case has no skill `{name}`");
                self.reader.refuse(node, message, did_you_mean(&name, [skill.name.as_str()]))
            }
            _ => Some(name),
        }
    }
}

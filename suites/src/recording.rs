//! A stored trace, graded again with checks that it may not have been recorded for.

use std::path::Path;

use serde_json::{Map, Value};

use crate::check::{Observation, grade_recorded};
use crate::files::read_source;
use crate::import::tool_kind;
use crate::yaml::{Node, Reader};
use crate::{
    Arguments, Call, Case, Change, ChangeKind, Check, Ending, Event, Files, Need, Outcome, Probe,
    Problem, Ruling, Spend, ToolKind, Trace,
};

/// The one thing that a case may lack and still be replayed.
pub const NO_PROMPT: &str = "this scenario has no prompt, so it can only be replayed";

pub struct Recording {
    pub trace: Trace,
    kept: Kept,
}

#[derive(Clone, Copy)]
enum Kept {
    Own {
        workspace: bool,
    },
    /// Calls without their results, and perhaps the answer and the paths of changed files.
    Skilldiff {
        answer: bool,
        paths: bool,
    },
}

impl Recording {
    pub fn of_trial(trace: Trace, had_workspace: bool) -> Self {
        Self { trace, kept: Kept::Own { workspace: had_workspace } }
    }

    /// Whether the file is one of skilldiff's traces.
    pub fn is_trace_file(files: &dyn Files, path: &Path) -> bool {
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"))
            && read_source(files, path).is_ok_and(|source| source.text.contains("\"toolCalls\""))
    }

    pub fn of_trace_file(
        files: &dyn Files,
        path: &Path,
        problems: &mut Vec<Problem>,
    ) -> Option<Self> {
        let reader =
            Reader::new(read_source(files, path).map_err(|problem| problems.push(problem)).ok()?);
        let recording = reader.document().and_then(|tree| read_trace(&reader, &tree));
        problems.extend(reader.finish());
        recording
    }

    pub fn grade(&mut self, case: &Case) -> Outcome {
        if matches!(self.kept, Kept::Skilldiff { .. }) && case.rule_names().is_empty() {
            return Outcome::Error {
                error: "its limits need the turns and the time, which were not recorded".to_owned(),
            };
        }
        let trace = &mut self.trace;
        if trace.ending == Ending::Finished && trace.turns > case.limits.most_turns() {
            trace.ending = Ending::OutOfTurns;
        } else if trace.ending == Ending::Finished
            && trace.seconds > case.limits.most_time().as_secs_f64()
        {
            trace.ending = Ending::OutOfTime;
        }
        for (probe, turn) in case.probes() {
            if let Some(ruling) = self.answer_from_changes(probe).filter(|_| turn.is_none()) {
                self.trace.probes.entry(probe.key(turn)).or_insert(ruling);
            }
        }
        // A trial that broke off has its own reason for what it lacks.
        let lack = |check: &Check| self.lack(check).filter(|_| self.trace.ending.is_agents_own());
        grade_recorded(case, &self.trace, |check| {
            lack(check).map(|what| format!("`{}` needs {what}, which was not recorded", check.name))
        })
    }

    fn lack(&self, check: &Check) -> Option<&'static str> {
        let is_judged =
            |question| self.trace.judgements.iter().any(|judgement| judgement.question == question);
        if !check.questions().all(is_judged) {
            return Some("a judge's ruling on that rubric");
        }
        if check.probes().any(|(probe, turn)| !self.trace.probes.contains_key(&probe.key(turn))) {
            return Some("more of the workspace");
        }
        let (needs, leaves) = (check.needs(), check.observation.leaves());
        let Kept::Skilldiff { answer, .. } = self.kept else {
            let uses_workspace = needs.iter().any(|need| {
                matches!(
                    need,
                    Need::Commands(_)
                        | Need::ToolOfKind(ToolKind::Shell | ToolKind::Write | ToolKind::Search)
                )
            });
            return (uses_workspace && matches!(self.kept, Kept::Own { workspace: false }))
                .then_some("a workspace");
        };
        let of_needs = needs.iter().find_map(|need| match need {
            Need::SkillLoading => Some("the loading of the skill"),
            Need::ExitCode => Some("the exit code"),
            Need::ToolOfKind(ToolKind::Fetch) => Some("which tools fetch"),
            _ => None,
        });
        let of_leaves = leaves.iter().find_map(|leaf| match leaf {
            Observation::Output(_) | Observation::Said(_) if !answer => Some("the answer"),
            Observation::Transcript(_) => Some("the tools' results"),
            _ => leaf
                .actions()
                .iter()
                .any(|action| action.succeeded.is_some())
                .then_some("how each call ended"),
        });
        of_needs.or(of_leaves).or(check.turn.filter(|&turn| turn > 1).map(|_| "later turns"))
    }

    /// `None` where the list of changes is too rough to tell.
    fn answer_from_changes(&self, probe: &Probe) -> Option<Ruling> {
        let Probe::Change(pattern) = probe else { return None };
        let is_whole = match self.kept {
            Kept::Own { workspace: true } => self.trace.changes.len() < Change::MOST_KEPT,
            Kept::Skilldiff { paths: true, .. }
                if pattern.kinds.is_empty() && pattern.content.is_none() =>
            {
                true
            }
            _ => return None,
        };
        let covered = self
            .trace
            .changes
            .iter()
            .filter(|change| pattern.covers(&change.path, Some(change.kind)));
        // The text of a binary file is left out, and that of a long one is cut at a letter's edge.
        let is_rough = |change: &Change| {
            change.added.len() + 4 > Change::LONGEST_ADDITION
                || (change.added.is_empty() && change.kind != ChangeKind::Deleted)
        };
        let tried: Vec<_> = covered
            .map(|change| {
                (
                    change,
                    pattern.accepts(|| {
                        if is_rough(change) { Err(String::new()) } else { Ok(change.added.clone()) }
                    }),
                )
            })
            .collect();
        match tried.iter().find(|(_, result)| *result == Ok(true)) {
            Some((change, _)) => {
                Some(Ruling::Decided { holds: true, reason: format!("it changed {}", change.path) })
            }
            None => (is_whole && tried.iter().all(|(_, result)| result.is_ok()))
                .then(|| Ruling::Decided { holds: false, reason: "no change matches".to_owned() }),
        }
    }
}

fn read_trace(reader: &Reader, tree: &Node) -> Option<Recording> {
    let calls = tree
        .get("toolCalls")
        .or_else(|| reader.refuse(tree, "a trace needs `toolCalls`", "add the list of calls"))?;
    let mut batch = 0;
    let calls = reader.each(calls, |node| {
        let tool = reader.text(
            node.get("tool")
                .or_else(|| reader.refuse(node, "a call needs `tool`", "add the tool's name"))?,
        )?;
        let (kind, input) = (tool_kind(&tool), node.get("input"));
        let words =
            |node: &Node| node.items().iter().map(Node::to_string).collect::<Vec<_>>().join(" ");
        let command = ["command", "cmd", "script"]
            .iter()
            .find_map(|key| input?.get(key))
            .filter(|_| kind == Some(ToolKind::Shell))
            .map(words);
        let arguments =
            Arguments::from_json(input.map_or(Value::Object(Map::new()), Node::to_json));
        batch += 1;
        Some(Event::Call(Call {
            tool,
            kind,
            arguments,
            command,
            batch,
            result: String::new(),
            succeeded: None,
        }))
    })?;
    let given = |key| tree.get(key).filter(|node| !node.to_json().is_null());
    let answer = given("output")
        .map(|node| reader.any_text(node))
        .map_or(Some(None), |text| text.map(Some))?;
    let change = |node: &Node| {
        Some(Change { path: reader.text(node)?, kind: ChangeKind::Modified, added: String::new() })
    };
    let changes =
        given("filesChanged").map_or(Some(Vec::new()), |node| reader.each(node, change))?;
    let mut ending = Ending::Finished;
    for warning in given("warnings").map(Node::items).unwrap_or_default() {
        reader.warn(
            warning.mark,
            "this trace was recorded with a warning",
            "if it cut the run short, record it again",
        );
        if warning.to_string().starts_with("harness error") {
            ending = Ending::Failed(crate::Fault::passing(warning.to_string()));
        }
    }
    let kept = Kept::Skilldiff { answer: answer.is_some(), paths: given("filesChanged").is_some() };
    let events = [Event::User { text: "(not recorded)".to_owned() }]
        .into_iter()
        .chain(calls)
        .chain(answer.map(|text| Event::Said { text }))
        .collect();
    let spend = Spend { usage: None, cost_usd: None, unanswered: 0 };
    Some(Recording { trace: Trace { events, ending, changes, spend, ..Trace::default() }, kept })
}

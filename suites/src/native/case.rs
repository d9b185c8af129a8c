//! One case of a suite.

use std::collections::HashMap;
use std::path::Path;

use super::checks::CheckReader;
use super::tools::Toolbox;
use super::{episodes, settings, subject};
use crate::files::read_source;
use crate::yaml::{Fields, Node, Reader};
use crate::{
    Case, EntryKind, Files, Fixture, GateMode, Limits, Loading, Settings, Version, values,
};

const OWN_KEYS: &[&str] = &["name", "prompt", "replies", "fixture", "must", "never", "simulate"];

/// What a suite can set for all of its cases, and each case can set again.
#[derive(Default)]
pub(super) struct Inherited {
    settings: Settings,
    gate: GateMode,
    loading: Loading,
    tags: Vec<String>,
    tools: Toolbox,
    limits: Limits,
}

impl Inherited {
    pub(super) const KEYS: &[&str] =
        &["samples", "threshold", "gate", "loading", "tags", "tools", "limits"];

    pub(super) fn read(reader: &Reader, fields: &Fields, above: &Self) -> Self {
        let gates = [("fail", GateMode::Fail), ("warn", GateMode::Warn)];
        let loadings = [("forced", Loading::Forced), ("offered", Loading::Offered)];
        let own_limits = fields.get("limits").and_then(|node| limits(reader, node));
        Self {
            settings: settings(fields).or(&above.settings),
            gate: fields.value("gate", |text| values::word(text, &gates)).unwrap_or(above.gate),
            loading: fields
                .value("loading", |text| values::word(text, &loadings))
                .unwrap_or(above.loading),
            tags: [above.tags.clone(), fields.texts("tags")].concat(),
            tools: above.tools.with(reader, fields.get("tools")),
            limits: own_limits.unwrap_or_default().or(above.limits),
        }
    }
}

pub(super) struct CaseReader<'a> {
    pub(super) files: &'a dyn Files,
    pub(super) reader: &'a Reader,
    pub(super) folder: &'a Path,
    /// `None` when the skill could not be read.
    pub(super) version: Option<&'a Version>,
    pub(super) inherited: Inherited,
}

impl CaseReader<'_> {
    pub(super) fn read(&self, node: &Node) -> Option<Case> {
        let reader = self.reader;
        let fields = reader.fields(node, "a case", &[OWN_KEYS, Inherited::KEYS].concat())?;
        let has_misspelt_key = fields.has_reported_key();
        let name = fields.required("name").and_then(|node| Some((reader.text(node)?, node.mark)));
        let prompts = fields.required("prompt").and_then(|node| reader.texts(node));
        let replies = fields.texts("replies");
        let own = Inherited::read(reader, &fields, &self.inherited);
        let at = name.as_ref().map_or(node.mark, |(_, mark)| *mark);

        let describes_itself =
            |v: &Version| v.skill.as_ref().is_some_and(|s| s.description.is_some());
        if own.loading == Loading::Offered && self.version.is_some_and(|v| !describes_itself(v)) {
            reader.error(
                fields.get("loading").map_or(at, |node| node.mark),
                "`loading: offered` needs a skill with a description",
                "add `description:` to the front matter of SKILL.md",
            );
        }
        let rules = |key| fields.get(key).is_some_and(|node| !node.items().is_empty());
        let has_limit = fields.get("limits").and_then(Node::entries).is_some_and(|e| !e.is_empty());
        if !(rules("must") || rules("never") || has_limit || has_misspelt_key) {
            reader.error(
                at,
                "this case has no check, so it would always pass",
                "add `must`, `never` or `limits`",
            );
        }

        let turns = 1 + fields.get("replies").map_or(0, |node| node.items().len());
        let context = CheckReader {
            reader,
            tools: &own.tools,
            version: self.version,
            loading: own.loading,
            turns,
        };
        let mut checks = context.checks(fields.get("must"), true);
        checks.extend(context.checks(fields.get("never"), false));
        let mut uses: HashMap<String, usize> = HashMap::new();
        for check in &mut checks {
            let count = uses.entry(check.name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                check.name = format!("{} ({count})", check.name);
            }
        }
        let episodes = fields.get("simulate").and_then(|node| episodes::read(&context, node));
        let fixture = fields.get("fixture").and_then(|node| self.fixture(node));

        Some(Case {
            name: name?.0.trim().to_owned(),
            location: reader.location(at),
            tags: own.tags,
            settings: own.settings,
            gate: own.gate,
            prompts: prompts?,
            replies,
            fixture,
            loading: own.loading,
            tools: own.tools.into_tools(),
            checks,
            limits: own.limits,
            episodes: episodes.unwrap_or_default(),
        })
    }

    fn fixture(&self, node: &Node) -> Option<Fixture> {
        let (path, entry) = subject::existing(self.files, self.reader, node, self.folder)?;
        if entry.kind == EntryKind::Folder {
            let help = "name a text file, which joins the prompt";
            return self.reader.refuse(node, "this fixture is a folder", help);
        }
        let source =
            read_source(self.files, &path).map_err(|p| self.reader.report(node.mark, p)).ok()?;
        let name = path.file_name()?.to_string_lossy().into_owned();
        Some(Fixture { path: entry.real, name, text: source.text.clone() })
    }
}

fn limits(reader: &Reader, node: &Node) -> Option<Limits> {
    let fields =
        reader.fields(node, "`limits`", &Limits::default().by_name().map(|(key, _)| key))?;
    Some(Limits {
        tokens: fields.value("tokens", values::positive_count),
        output_tokens: fields.value("output_tokens", values::positive_count),
        answer_tokens: fields.value("answer_tokens", values::positive_count),
        cost_usd: fields.value("cost_usd", values::dollars),
        calls: fields.value("calls", values::count),
        seconds: fields.value("seconds", values::duration),
        turns: fields.value("turns", |text| values::count_within(text, 1, 10_000)),
    })
}

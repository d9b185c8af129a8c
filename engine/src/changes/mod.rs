//! Which inputs differ from those of the baseline, or of the last green run. The old texts are at
//! hand only while a plan is made, so their diffs are stored in it.

mod explain;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillodds_sampler::redact;
use skillodds_suites::{Version, unified_diff};

pub(crate) use explain::explain;
pub use explain::{Against, Changes, Unchanged};

use crate::differences::{changed_files, of_agent, of_definition, of_observation};
use crate::history::{Green, Stored};
use crate::{Arm, FORMAT, Plan};

const LONGEST_TEXT: usize = 256 << 10;
const MOST_TEXT: usize = 8 << 20;
const MOST_FILES: usize = 20;
const MOST_LINES: usize = 60;
const LONGEST_LINE: usize = 400;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub path: String,
    /// Unified, and cut short if it is long. `None` if a side is not known as text.
    pub diff: Option<String>,
}

/// The latest stored run in which a case passed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LastGreen {
    run: String,
    started: String,
    version: String,
    models: BTreeSet<String>,
    /// Its other inputs that are not today's.
    differences: Vec<String>,
    /// Violations and trials over every stored run with its inputs, the red ones too.
    pooled: [u32; 2],
}

/// `texts.json`: the candidate's text files by their hashes, for the diff that a later run may need.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Texts {
    format: u32,
    texts: BTreeMap<String, String>,
}

impl Texts {
    pub(crate) fn of(versions: &[BTreeMap<Arm, Arc<Version>>]) -> Self {
        let mut distinct: Vec<&Arc<Version>> =
            versions.iter().filter_map(|arms| arms.get(&Arm::Candidate)).collect();
        distinct.dedup_by(|a, b| Arc::ptr_eq(a, b));
        let (mut texts, mut total) = (BTreeMap::new(), 0);
        for (version, (path, hash)) in distinct
            .into_iter()
            .flat_map(|version| version.hashes().into_iter().map(move |file| (version, file)))
        {
            if let Some(text) = version.text(&path).filter(|text| {
                text.len() <= LONGEST_TEXT.min(MOST_TEXT - total) && !texts.contains_key(&hash)
            }) {
                total += text.len();
                texts.insert(hash, redact(text));
            }
        }
        Self { format: FORMAT, texts }
    }
}

pub(crate) fn record(plan: &mut Plan, versions: &[BTreeMap<Arm, Arc<Version>>], stored: &Stored) {
    for (position, (arms, green)) in versions.iter().zip(stored.last_green(plan)).enumerate() {
        let (case, today) = (plan.cases[position].clone(), &arms[&Arm::Candidate]);
        let key = |old: &str| format!("{old} {}", case.versions[&Arm::Candidate]);
        if let Some((old, hash)) = arms.get(&Arm::Baseline).zip(case.versions.get(&Arm::Baseline)) {
            plan.diffs
                .entry(key(hash))
                .or_insert_with(|| diffs(&old.hashes(), |path, _| old.text(path), today));
        }
        let Some(Green { run, case: was, models, pooled }) = green else { continue };
        let (old, version) =
            (run.plan(), was.versions.get(&Arm::Candidate).cloned().unwrap_or_default());
        plan.diffs.entry(key(&version)).or_insert_with(|| {
            let Texts { texts, .. } = if key(&version) == key(&case.versions[&Arm::Candidate]) {
                Texts::default()
            } else {
                run.stored_texts().unwrap_or_default()
            };
            diffs(
                old.files_of(was, Arm::Candidate),
                |_, hash| texts.get(hash).map(String::as_str),
                today,
            )
        });
        let differences = [
            of_definition(was, &case).map(|what| format!("{what} of the case")),
            of_observation(old, plan),
            of_agent("agent", old.agent.as_ref(), plan.agent.as_ref()),
            of_agent("judge", old.judge.as_ref(), plan.judge.as_ref())
                .filter(|_| was.is_judged && case.is_judged),
        ];
        let differences = differences.into_iter().flatten().collect();
        plan.cases[position].last_green = Some(LastGreen {
            run: old.id.clone(),
            started: old.started.clone(),
            version,
            models,
            differences,
            pooled,
        });
    }
    plan.diffs.retain(|_, files| !files.is_empty());
}

/// `old_text` takes a file's path and hash.
fn diffs<'a>(
    old: &BTreeMap<String, String>,
    old_text: impl Fn(&str, &str) -> Option<&'a str>,
    today: &Version,
) -> Vec<FileDiff> {
    let new = today.hashes();
    let mut paths = changed_files(old, &new);
    paths.sort_by_key(|&path| path != "SKILL.md");
    let diff = |(position, path): (usize, &str)| {
        let was = old.get(path).map_or(Some(""), |hash| old_text(path, hash));
        let is = new.get(path).map_or(Some(""), |_| today.text(path));
        let diff = was.zip(is).filter(|_| position < MOST_FILES).map(|(was, is)| {
            let whole = redact(&unified_diff(was, is));
            let lines = whole
                .lines()
                .take(MOST_LINES)
                .map(|line| line.chars().take(LONGEST_LINE).collect::<String>());
            let more = whole
                .lines()
                .count()
                .checked_sub(MOST_LINES + 1)
                .map(|more| format!("({} more lines)", more + 1));
            lines.chain(more).collect::<Vec<_>>().join("\n")
        });
        FileDiff { path: path.to_owned(), diff }
    };
    paths.into_iter().enumerate().map(diff).collect()
}

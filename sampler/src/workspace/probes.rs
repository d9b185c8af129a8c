//! Answers `change` and `file` from the whole files, before the workspace is thrown away.

use std::collections::BTreeMap;
use std::sync::Arc;

use skillodds_suites::{Change, Fault, Paths, Probe, Ruling, shortened};

use super::snapshot::Snapshot;

const MOST_FILES_SHOWN: usize = 20;
const LONGEST_FILE_SHOWN: usize = 64 << 10;

pub(super) struct Look {
    /// The start of the turn or trial in question.
    pub(super) before: Arc<Snapshot>,
    pub(super) now: Arc<Snapshot>,
    pub(super) at_start: Arc<Snapshot>,
    pub(super) installed: Arc<Vec<String>>,
}

impl Look {
    /// For people to read, and for checks that are written later.
    pub(super) fn changes(&self) -> Vec<Change> {
        let change = |(path, kind): (&str, _)| {
            let added = self
                .now
                .added_text(path, &self.at_start)
                .ok()
                .filter(|text| !text.contains('\0'))
                .unwrap_or_default();
            Change {
                path: path.to_owned(),
                kind,
                added: added[..added.floor_char_boundary(Change::LONGEST_ADDITION)].to_owned(),
            }
        };
        self.now.changes_since(&self.at_start).take(Change::MOST_KEPT).map(change).collect()
    }

    /// A skill that says "never write X" must not count as a file that holds X.
    fn own_files(&self) -> impl Iterator<Item = &str> {
        let is_ours = |path: &str| {
            self.installed.iter().any(|own| own == path)
                && self.now.change_of(path, &self.at_start).is_none()
        };
        self.now.paths().filter(move |path| !is_ours(path))
    }

    pub(super) fn texts(&self, paths: &Paths) -> BTreeMap<String, String> {
        let text = |path: &str| {
            (
                path.to_owned(),
                shortened(&self.now.text(path).unwrap_or_else(|why| why), LONGEST_FILE_SHOWN),
            )
        };
        self.own_files().filter(|path| paths.has(path)).take(MOST_FILES_SHOWN).map(text).collect()
    }

    /// `None` for a probe that is not about files.
    pub(super) fn answer(&self, probe: &Probe) -> Option<Ruling> {
        let Self { before, now, .. } = self;
        match probe {
            Probe::Change(pattern) => {
                let covered = now
                    .changes_since(before)
                    .filter(|&(path, kind)| pattern.covers(path, Some(kind)));
                let tried = covered.map(|(path, kind)| {
                    (
                        format!("it {} {path}", kind.name()),
                        pattern.accepts(|| now.added_text(path, before)),
                    )
                });
                Some(first_match(tried, || {
                    match now
                        .changes_since(before)
                        .take(8)
                        .map(|(path, _)| path)
                        .collect::<Vec<_>>()
                    {
                        paths if paths.is_empty() => "it changed no file".to_owned(),
                        paths => format!("no change matches; it changed {}", paths.join(", ")),
                    }
                }))
            }
            Probe::File(pattern) => {
                let covered: Vec<&str> =
                    self.own_files().filter(|path| pattern.covers(path, None)).collect();
                if pattern.is_only && covered.len() > 1 {
                    return Some(Ruling::Decided {
                        holds: false,
                        reason: format!("{} files have such a path", covered.len()),
                    });
                }
                let covered = covered.into_iter();
                let tried = covered
                    .map(|path| (format!("{path} matches"), pattern.accepts(|| now.text(path))));
                Some(first_match(tried, || "no file matches".to_owned()))
            }
            Probe::Verify(_) => None,
        }
    }
}

/// A file that cannot be read leaves the answer unknown, unless another file settles it.
fn first_match(
    tried: impl Iterator<Item = (String, Result<bool, String>)>,
    otherwise: impl FnOnce() -> String,
) -> Ruling {
    let mut doubt = None;
    for (reason, result) in tried {
        match result {
            Ok(true) => return Ruling::Decided { holds: true, reason },
            Ok(false) => {}
            Err(why) => doubt = Some(Ruling::Failed(Fault::passing(why))),
        }
    }
    doubt.unwrap_or_else(|| Ruling::Decided { holds: false, reason: otherwise() })
}

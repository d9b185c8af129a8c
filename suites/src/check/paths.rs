//! Matching the files of a workspace.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Serialize, Serializer};

use super::TextPattern;
use crate::ChangeKind;

#[derive(Clone, Debug, Serialize)]
pub struct FilePattern {
    pub(crate) paths: Paths,
    pub(crate) except: Globs,
    /// Empty for any kind.
    pub(crate) kinds: Vec<ChangeKind>,
    pub(crate) content: Option<TextPattern>,
    /// Exactly one file may be covered.
    pub is_only: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct Paths(Selector);

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
enum Selector {
    Globs(Globs),
    Text(TextPattern),
}

impl Paths {
    pub(crate) fn of(globs: Globs) -> Self {
        Self(Selector::Globs(globs))
    }

    pub(crate) fn like(pattern: TextPattern) -> Self {
        Self(Selector::Text(pattern))
    }

    pub fn has(&self, path: &str) -> bool {
        match &self.0 {
            Selector::Globs(globs) => globs.set.is_match(path),
            Selector::Text(pattern) => pattern.matches(path).unwrap_or(false),
        }
    }
}

impl FilePattern {
    /// `path` is from the workspace's root.
    pub fn covers(&self, path: &str, change: Option<ChangeKind>) -> bool {
        self.paths.has(path)
            && !self.except.set.is_match(path)
            && (self.kinds.is_empty() || change.is_some_and(|kind| self.kinds.contains(&kind)))
    }

    /// `read` is called only if the content matters. The error is why nothing can be said.
    pub fn accepts(&self, read: impl FnOnce() -> Result<String, String>) -> Result<bool, String> {
        self.content
            .as_ref()
            .map_or(Ok(true), |content| content.matches(&read()?).map_err(|runaway| runaway.0))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Globs {
    written: Vec<String>,
    set: GlobSet,
}

impl Globs {
    /// As in `.gitignore`: a name without a slash matches at any depth, and a folder covers what it holds.
    pub(crate) fn new(written: Vec<String>) -> Result<Self, String> {
        let mut set = GlobSetBuilder::new();
        for glob in &written {
            let glob = glob.trim().trim_end_matches('/');
            if glob.split('/').any(|part| part == ".." || part == ".git") {
                return Err(format!(
                    "`{glob}` can never match: only the workspace is compared, without `.git`"
                ));
            }
            if glob.starts_with('!') {
                return Err(format!(
                    "`{glob}` is not read as an exception: put the path under `except`"
                ));
            }
            if glob.starts_with(['~', '/']) {
                return Err(format!(
                    "`{glob}` is outside the workspace: write `./` for its root, or use `verify`"
                ));
            }
            let anchored = if glob.contains('/') {
                glob.trim_start_matches("./").to_owned()
            } else {
                format!("**/{glob}")
            };
            let anchored = if ["", "."].contains(&glob) { "**".to_owned() } else { anchored };
            for pattern in [format!("{anchored}/**"), anchored] {
                let built = GlobBuilder::new(&pattern).literal_separator(true).build();
                set.add(
                    built.map_err(|error| {
                        format!("`{glob}` is not a valid glob: {}", error.kind())
                    })?,
                );
            }
        }
        Ok(Self {
            set: set.build().map_err(|error| format!("these globs are too large: {error}"))?,
            written,
        })
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.serialize(serializer)
    }
}

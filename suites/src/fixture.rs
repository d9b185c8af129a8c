//! What a trial starts with.

use std::path::{Path, PathBuf};

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::files::{find, unreadable};
use crate::version::{hex, is_run_folder};
use crate::{EntryKind, Files, Problem, Subject, is_suite_file, relative_path};

const MOST_FILES: usize = 100_000;
const MOST_BYTES: u64 = 1 << 30;
const DEEPEST: usize = 64;

/// A file or a folder, as a list of what to copy into a workspace.
#[derive(Debug, Serialize)]
pub struct Fixture {
    #[serde(skip)]
    pub path: PathBuf,
    pub hash: String,
    /// Parents come before what they hold.
    #[serde(skip)]
    pub items: Vec<(String, FixtureItem)>,
    /// For a case's file, which joins the prompt: its name and text.
    #[serde(skip)]
    pub(crate) attachment: Option<(String, String)>,
}

#[derive(Debug)]
pub enum FixtureItem {
    Folder,
    File {
        source: PathBuf,
        executable: bool,
    },
    /// Copied as a link, and never followed.
    Link {
        target: PathBuf,
    },
}

impl Fixture {
    pub fn is_folder(&self) -> bool {
        self.attachment.is_none()
    }

    pub(crate) fn attachment(path: PathBuf, name: String, text: String) -> Self {
        Self {
            path,
            hash: hex(&Sha256::digest(format!("{name}\0{text}"))),
            items: Vec::new(),
            attachment: Some((name, text)),
        }
    }

    /// Leaves out what would show a trial its checks, or a version of the skill other than its own.
    pub(crate) fn load(
        files: &dyn Files,
        path: &Path,
        subject: Option<&Subject>,
        skill: Option<&str>,
    ) -> Result<Self, Problem> {
        let own = subject.into_iter().flat_map(|subject| {
            subject.includes.iter().chain(subject.has_skill.then_some(&subject.folder))
        });
        let is_file = find(files, path)?.is_some_and(|entry| entry.kind != EntryKind::Folder);
        let mut walk = Walk {
            files,
            root: path.parent().filter(|_| is_file).unwrap_or(path),
            under_test: own.filter(|own| !path.starts_with(own)).cloned().collect(),
            skill_folder: skill.map(|name| Path::new("skills").join(name)),
            items: Vec::new(),
            digest: Sha256::new(),
            bytes: 0,
        };
        walk.visit(path, 0)?;
        Ok(Self {
            path: path.to_owned(),
            hash: hex(&walk.digest.finalize()),
            items: walk.items,
            attachment: None,
        })
    }
}

struct Walk<'a> {
    files: &'a dyn Files,
    root: &'a Path,
    under_test: Vec<PathBuf>,
    skill_folder: Option<PathBuf>,
    items: Vec<(String, FixtureItem)>,
    digest: Sha256,
    bytes: u64,
}

impl Walk<'_> {
    fn visit(&mut self, path: &Path, depth: usize) -> Result<(), Problem> {
        let fail = |error| unreadable(self.files, path, error);
        let name = relative_path(self.root, path);
        if let Some(target) = self.files.link_target(path).map_err(fail)?.filter(|_| depth > 0) {
            self.digest.update(format!("{name}\0link\0{}\0", target.display()));
            self.items.push((name, FixtureItem::Link { target }));
            return Ok(());
        }
        let Some(entry) = find(self.files, path)? else { return Ok(()) };
        if let EntryKind::File { bytes, .. } = entry.kind {
            self.bytes += bytes;
        }
        if self.items.len() > MOST_FILES || self.bytes > MOST_BYTES || depth > DEEPEST {
            let folder = self.files.show(self.root);
            let message = format!(
                "the fixture {folder} is over the limit of {MOST_FILES} files, 1 GiB or {DEEPEST} folders deep"
            );
            return Err(Problem::error(
                message,
                "keep only what the case needs, and put toolchains in an image",
            ));
        }
        if let EntryKind::File { bytes, executable } = entry.kind {
            self.digest.update(format!("{name}\0{executable}\0{bytes}\0"));
            self.digest.update(self.files.read(&entry).map_err(fail)?);
            self.items.push((name, FixtureItem::File { source: entry.real, executable }));
            return Ok(());
        }
        let names = self.files.children(&entry).map_err(fail)?;
        if !is_run_folder(&names) {
            self.items.push((name, FixtureItem::Folder));
            let children: Vec<PathBuf> = names
                .iter()
                .map(|name| path.join(name))
                .filter(|child| !self.is_left_out(child))
                .collect();
            children.iter().try_for_each(|child| self.visit(child, depth + 1))?;
        }
        Ok(())
    }

    fn is_left_out(&self, path: &Path) -> bool {
        is_suite_file(path)
            || [".git", ".skillodds", ".DS_Store"].iter().any(|name| path.ends_with(name))
            || self.under_test.iter().any(|own| own == path)
            || self.skill_folder.as_ref().is_some_and(|folder| path.ends_with(folder))
    }
}

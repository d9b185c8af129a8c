//! The state of a workspace's files at one moment. Links are recorded, and never followed.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, DirEntry, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use skillodds_suites::ChangeKind;

const MOST_FILES: usize = 500_000;
const LARGEST_READ: u64 = 16 << 20;
const MOST_BYTES_READ: u64 = 4 << 30;

#[derive(Default)]
pub(crate) struct Snapshot {
    /// What holds for any path that `files` does not name.
    lower: Option<Arc<Snapshot>>,
    /// `None` for a file of `lower` that is gone.
    files: BTreeMap<String, Option<State>>,
    /// The folders that have a `.git`, each with a slash at its end, or empty for the root.
    pub(crate) repositories: Vec<String>,
}

struct State {
    path: PathBuf,
    identity: [u8; 32],
    /// Why the content cannot be known, or else a hash of each line.
    lines: Result<Vec<u64>, String>,
}

impl Snapshot {
    /// With an overlay's lower layer and upper folder, only what is in the upper is looked at.
    pub(crate) fn take(root: PathBuf, overlay: Option<(Arc<Self>, PathBuf)>) -> io::Result<Self> {
        let (lower, upper) = overlay.unzip();
        let mut files = BTreeMap::new();
        let (mut bytes_read, mut repositories) = (0, Vec::new());
        let is_there = root.symlink_metadata().is_ok_and(|root| root.is_dir());
        let top = root.clone();
        let mut folders: Vec<(PathBuf, String)> =
            is_there.then(|| (root, String::new())).into_iter().collect();
        while let Some((folder, prefix)) = folders.pop() {
            let entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
            files.extend(
                lower
                    .iter()
                    .flat_map(|lower| lower.gone_from(&prefix, &entries))
                    .map(|path| (path, None)),
            );
            let written: Option<HashSet<OsString>> = upper
                .as_ref()
                .map(|upper| {
                    let same_folder =
                        upper.join(folder.strip_prefix(&top).map_err(io::Error::other)?);
                    same_folder
                        .read_dir()?
                        .map(|entry| Ok(entry?.file_name()))
                        .collect::<io::Result<_>>()
                })
                .transpose()?;
            for entry in entries.iter().filter(|entry| {
                written.as_ref().is_none_or(|names| names.contains(&entry.file_name()))
            }) {
                let (name, metadata) =
                    (format!("{prefix}{}", entry.file_name().display()), entry.metadata()?);
                if entry.file_name() == ".git" {
                    repositories.push(prefix.clone());
                    continue;
                } else if metadata.is_dir() {
                    folders
                        .extend((!is_work_tree(&entry.path())).then(|| (entry.path(), name + "/")));
                    continue;
                }
                bytes_read += if metadata.len() <= LARGEST_READ { metadata.len() } else { 0 };
                if files.len() >= MOST_FILES || bytes_read > MOST_BYTES_READ {
                    return Err(io::Error::other(format!(
                        "it is over the limit of {MOST_FILES} files or 4 GiB"
                    )));
                }
                files.insert(name, Some(State::of(entry.path(), &metadata)));
            }
        }
        Ok(Self { lower, files, repositories })
    }

    /// Its files under `prefix` whose way down is no longer among the entries of that folder.
    fn gone_from(&self, prefix: &str, entries: &[DirEntry]) -> Vec<String> {
        let name = |entry: &DirEntry| {
            format!(
                "{}{}",
                entry.file_name().display(),
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" }
            )
        };
        let present: HashSet<String> = entries.iter().map(name).collect();
        let under = self
            .files
            .range(prefix.to_owned()..)
            .map_while(|(path, _)| Some((path, path.strip_prefix(prefix)?)));
        under
            .filter(|(_, rest)| {
                !rest.split_inclusive('/').next().is_some_and(|first| present.contains(first))
            })
            .map(|(path, _)| path.clone())
            .collect()
    }

    fn get(&self, path: &str) -> Option<&State> {
        self.files.get(path).map_or_else(|| self.lower.as_ref()?.get(path), Option::as_ref)
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        let untouched = self
            .lower
            .iter()
            .flat_map(|lower| lower.files.keys())
            .filter(|path| !self.files.contains_key(*path));
        untouched
            .chain(self.files.iter().filter_map(|(path, state)| state.as_ref().and(Some(path))))
            .map(String::as_str)
    }

    pub(crate) fn change_of(&self, path: &str, before: &Self) -> Option<ChangeKind> {
        match (before.get(path), self.get(path)) {
            (None, Some(_)) => Some(ChangeKind::Added),
            (Some(_), None) => Some(ChangeKind::Deleted),
            (old, new) => old
                .zip(new)
                .filter(|(old, new)| old.identity != new.identity)
                .map(|_| ChangeKind::Modified),
        }
    }

    pub(crate) fn changes_since<'a>(
        &'a self,
        before: &'a Self,
    ) -> impl Iterator<Item = (&'a str, ChangeKind)> {
        // Both have the same lower layer, so a path that neither names has not changed.
        let only_before = before.files.keys().filter(|path| !self.files.contains_key(*path));
        self.files
            .keys()
            .chain(only_before)
            .filter_map(|path| Some((path.as_str(), self.change_of(path, before)?)))
    }

    /// Reads the file again, so nothing may have run since the snapshot was taken.
    pub(crate) fn text(&self, path: &str) -> Result<String, String> {
        let Some(state) = self.get(path) else { return Ok(String::new()) };
        let bytes = state
            .lines
            .as_ref()
            .map_err(String::clone)
            .and_then(|_| content(&state.path).map_err(|e| e.to_string()));
        bytes
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
            .map_err(|why| format!("cannot read {path}: {why}"))
    }

    /// The lines that the file has more often than it had before.
    pub(crate) fn added_text(&self, path: &str, before: &Self) -> Result<String, String> {
        Ok(before.lines_added_by(path, &self.text(path)?))
    }

    /// The lines that `text` has more often than this snapshot's file.
    pub(crate) fn lines_added_by(&self, path: &str, text: &str) -> String {
        let old = self.get(path).and_then(|state| state.lines.as_ref().ok());
        lines_beyond(old.into_iter().flatten().copied(), text)
    }

    /// `None` if it has no such file.
    pub(crate) fn has_text(&self, path: &str, text: &str) -> Option<bool> {
        let is_same = |lines: &Vec<u64>| text.lines().map(hash).eq(lines.iter().copied());
        self.get(path).map(|state| state.lines.as_ref().is_ok_and(is_same))
    }
}

/// The lines that `new` has more often than `old`.
pub(crate) fn added_lines(old: &str, new: &str) -> String {
    lines_beyond(old.lines().map(hash), new)
}

fn lines_beyond(old_lines: impl Iterator<Item = u64>, text: &str) -> String {
    let mut old: HashMap<u64, usize> = HashMap::new();
    old_lines.for_each(|line| *old.entry(line).or_default() += 1);
    let is_new = |line: &&str| {
        old.get_mut(&hash(line)).filter(|left| **left > 0).map(|left| *left -= 1).is_none()
    };
    text.lines().filter(is_new).collect::<Vec<_>>().join("\n")
}

/// A second work tree is a copy of the project, not new files. git tells what was changed in it.
fn is_work_tree(folder: &Path) -> bool {
    let link = folder.join(".git");
    link.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 4096)
        && fs::read_to_string(link).is_ok_and(|target| {
            target.contains("/.git/worktrees/")
                && (target.contains("/workspace/") || target.contains(" ../"))
        })
}

impl State {
    fn of(path: PathBuf, metadata: &Metadata) -> Self {
        let bytes = if metadata.len() > LARGEST_READ {
            Err(format!("it is over the limit of {} MiB", LARGEST_READ >> 20))
        } else {
            content(&path).map_err(|error| error.to_string())
        };
        // The kind of file and whether it is executable, which is what git would notice too.
        let digest = Sha256::new().chain_update((metadata.mode() & 0o170_100).to_le_bytes());
        let identity = match &bytes {
            Ok(bytes) => digest.chain_update(bytes),
            Err(_) => digest.chain_update(format!(
                "{} {} {}",
                metadata.len(),
                metadata.ctime(),
                metadata.ctime_nsec()
            )),
        };
        let lines = bytes.map(|bytes| String::from_utf8_lossy(&bytes).lines().map(hash).collect());
        Self { path, identity: identity.finalize().into(), lines }
    }
}

/// A link's content is where it points. A pipe or socket has none, and is not opened.
fn content(path: &Path) -> io::Result<Vec<u8>> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        Ok(path.read_link()?.into_os_string().into_encoded_bytes())
    } else if metadata.is_file() {
        fs::read(path)
    } else {
        Ok(Vec::new())
    }
}

fn hash(line: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(line)
}

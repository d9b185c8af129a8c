//! The files of a commit, read from git's object store.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Stdio};

use skillodds_suites::{Entry, EntryKind, Files, Problem, relative_path, tidy_path};

use super::{Commit, Repository};

const MOST_LINKS: usize = 40;

pub(crate) struct CommitFiles {
    root: PathBuf,
    label: String,
    /// By the path that each would have in the work tree.
    objects: BTreeMap<PathBuf, Object>,
    reader: RefCell<(Child, BufReader<ChildStdout>)>,
}

struct Object {
    mode: String,
    id: String,
    bytes: u64,
}

impl CommitFiles {
    pub(crate) fn open(repository: &Repository, commit: &Commit) -> Result<Self, Problem> {
        let listing =
            repository.ask(&["ls-tree", "-r", "-t", "-l", "-z", &commit.id])?.unwrap_or_default();
        let object = |line: &str| {
            let (facts, path) = line.split_once('\t')?;
            let [mode, _, id, bytes] =
                facts.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
            let object = Object {
                mode: mode.to_owned(),
                id: id.to_owned(),
                bytes: bytes.parse().unwrap_or(0),
            };
            Some((repository.root.join(path), object))
        };
        let mut command = repository.command(&["cat-file", "--batch"]);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let reader = child.ok().and_then(|mut child| {
            let output = BufReader::new(child.stdout.take()?);
            Some((child, output))
        });
        let reader = reader
            .ok_or_else(|| Problem::error("cannot start `git cat-file`", "check that git works"))?;
        Ok(Self {
            root: repository.root.to_owned(),
            label: commit.label.clone(),
            objects: listing.split_terminator('\0').filter_map(object).collect(),
            reader: RefCell::new(reader),
        })
    }

    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        self.objects.keys().map(PathBuf::as_path)
    }

    fn contents(&self, object: &Object) -> io::Result<Vec<u8>> {
        let (child, output) = &mut *self.reader.borrow_mut();
        let input = child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        input.write_all(format!("{}\n", object.id).as_bytes())?;
        let mut header = String::new();
        output.read_line(&mut header)?;
        let size = header.split_whitespace().nth(2).and_then(|size| size.parse::<u64>().ok());
        let size =
            size.ok_or_else(|| io::Error::other("git does not have its contents; fetch them"))?;
        let mut bytes = Vec::new();
        output.take(size + 1).read_to_end(&mut bytes)?;
        if bytes.pop().is_none() || bytes.len() as u64 != size {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(bytes)
    }
}

impl Files for CommitFiles {
    fn find(&self, path: &Path) -> io::Result<Option<Entry>> {
        let mut real = path.to_owned();
        for _ in 0..MOST_LINKS {
            if !real.starts_with(&self.root) {
                return Err(io::Error::other("it leads outside the repository"));
            }
            // Nothing is listed under a link or a submodule, so at most one is on the way.
            let nearest = real.ancestors().find_map(|above| self.objects.get_key_value(above));
            let kind = match nearest {
                Some((link, object)) if object.mode == "120000" => {
                    let target = String::from_utf8_lossy(&self.contents(object)?).into_owned();
                    let rest = real.strip_prefix(link).map_err(io::Error::other)?;
                    real = tidy_path(&link.with_file_name("").join(target).join(rest));
                    continue;
                }
                Some((_, object)) if object.mode == "160000" => {
                    return Err(io::Error::other(
                        "it is in a submodule; use a folder as the baseline",
                    ));
                }
                None if real == self.root => EntryKind::Folder,
                Some((at, object)) if *at == real && object.mode == "040000" => EntryKind::Folder,
                Some((at, object)) if *at == real => {
                    EntryKind::File { bytes: object.bytes, executable: object.mode == "100755" }
                }
                _ => return Ok(None),
            };
            return Ok(Some(Entry { real, kind }));
        }
        Err(io::Error::other("its links go round in a circle"))
    }

    fn link_target(&self, path: &Path) -> io::Result<Option<PathBuf>> {
        let link = self.objects.get(path).filter(|object| object.mode == "120000");
        link.map(|link| Ok(String::from_utf8_lossy(&self.contents(link)?).into_owned().into()))
            .transpose()
    }

    fn children(&self, folder: &Entry) -> io::Result<Vec<String>> {
        let below = self.objects.range(folder.real.clone()..).map(|(path, _)| path);
        let children = below
            .take_while(|path| path.starts_with(&folder.real))
            .filter(|path| path.parent() == Some(&folder.real));
        Ok(children
            .filter_map(|path| Some(path.file_name()?.to_string_lossy().into_owned()))
            .collect())
    }

    fn read(&self, file: &Entry) -> io::Result<Vec<u8>> {
        self.contents(self.objects.get(&file.real).ok_or(io::ErrorKind::NotFound)?)
    }

    fn show(&self, path: &Path) -> String {
        format!("{}:{}", self.label, relative_path(&self.root, path))
    }
}

impl Drop for CommitFiles {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.reader.get_mut().0.wait();
    }
}

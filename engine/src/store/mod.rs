//! A run's folder. Everything that is said about a run is worked out from what is stored here.

mod journal;

use std::cmp::Reverse;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use skillodds_suites::relative_path;

pub(crate) use journal::Journal;
pub use journal::{Cap, Record, Stop, Trial, TrialEnd};

use crate::{FORMAT, Plan, Summary};

const PLAN_FILE: &str = "run.json";
const JOURNAL_FILE: &str = "trials.jsonl";
const REPORT_FILE: &str = "report.json";
/// How far under a given folder runs are looked for.
const DEEPEST: usize = 5;
const HOME: &str = ".skillodds";
/// A link to the run that started last, wherever `--out` put it.
const LATEST: &str = "latest";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} already holds a run", .0.display())]
    Occupied(PathBuf),
    #[error("there is no run in {}", .0.display())]
    NoRun(PathBuf),
    #[error("{} has format {found}, and this skillodds reads up to {FORMAT}", path.display())]
    TooNew { path: PathBuf, found: u32 },
    #[error("{}:{line}: the run is damaged: {cause}", path.display())]
    Damaged { path: PathBuf, line: usize, cause: String },
}

impl StoreError {
    pub fn help(&self) -> &'static str {
        match self {
            Self::Io { .. } => {
                "check the path, its permissions and the free space; `--out` chooses a run's folder"
            }
            Self::Occupied(_) => "give `--out` another folder; a run is never overwritten",
            Self::NoRun(_) => "name a folder that holds a run.json",
            Self::TooNew { .. } => "upgrade skillodds",
            Self::Damaged { .. } => {
                "restore the file from a copy; no verdict is given on damaged evidence"
            }
        }
    }
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { action, path: path.to_owned(), cause }
}

/// Names sort by the time that their runs started.
fn folder_name(plan: &Plan) -> String {
    let time: String = plan.started.chars().filter(char::is_ascii_alphanumeric).collect();
    format!("{time}-{}", plan.id)
}

#[derive(Clone)]
pub struct RunFolder {
    path: PathBuf,
    plan: Plan,
}

impl RunFolder {
    pub const FILES: [&str; 3] = [PLAN_FILE, JOURNAL_FILE, REPORT_FILE];

    /// Makes the folder `out`, or else a new one among the project's runs.
    pub fn create(
        plan: &Plan,
        out: Option<&Path>,
        project_root: &Path,
    ) -> Result<Self, StoreError> {
        let home = project_root.join(HOME);
        let shelf = if plan.is_history() { "runs" } else { "replays" };
        let path = out.map_or_else(|| home.join(shelf).join(folder_name(plan)), Path::to_owned);
        fs::create_dir_all(&path).map_err(failed("create", &path))?;
        // Creating the journal is what claims the folder, so two runs cannot both have it.
        let journal = path.join(JOURNAL_FILE);
        let claimed = if path.join(PLAN_FILE).exists() {
            Err(io::ErrorKind::AlreadyExists.into())
        } else {
            File::create_new(&journal)
        };
        match claimed {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                return Err(StoreError::Occupied(path));
            }
            other => other.map_err(failed("create", &journal))?,
        };
        let folder = Self { path, plan: plan.clone() };
        folder.replace(PLAN_FILE, plan)?;
        // With `--out`, the project need not be writable.
        if let Err(error) = folder.mark_as_latest(&home)
            && out.is_none()
        {
            return Err(failed("write to", &home)(error));
        }
        Ok(folder)
    }

    fn mark_as_latest(&self, home: &Path) -> io::Result<()> {
        fs::create_dir_all(home)?;
        if home.join(".gitignore").symlink_metadata().is_err() {
            fs::write(home.join(".gitignore"), "*\n")?;
        }
        if !self.plan.is_history() {
            return Ok(());
        }
        let (real, runs) = (self.path.canonicalize()?, home.join("runs"));
        fs::create_dir_all(&runs)?;
        // A run that was put elsewhere is still part of the project's history.
        if !real.starts_with(runs.canonicalize()?) {
            symlink(
                relative_path(&runs.canonicalize()?, &real),
                runs.join(folder_name(&self.plan)),
            )?;
        }
        let draft = home.join(format!(".{}", self.plan.id));
        symlink(relative_path(&home.canonicalize()?, &real), &draft)?;
        fs::rename(draft, home.join(LATEST))
    }

    pub fn is_at(path: &Path) -> bool {
        path.join(PLAN_FILE).is_file() || Self::FILES.iter().any(|name| path.ends_with(name))
    }

    /// `path` is the folder, or one of its files.
    pub fn open(path: &Path) -> Result<Self, StoreError> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = path.parent().filter(|_| path.is_file()).unwrap_or(path).to_owned();
        let file = path.join(PLAN_FILE);
        let bytes = match fs::read(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Err(StoreError::NoRun(path));
            }
            other => other.map_err(failed("read", &file))?,
        };
        let damaged = |e: serde_json::Error| StoreError::Damaged {
            path: file.clone(),
            line: e.line(),
            cause: e.to_string(),
        };
        let Versioned { format } = serde_json::from_slice(&bytes).map_err(damaged)?;
        if format > FORMAT {
            return Err(StoreError::TooNew { path: file, found: format });
        }
        Ok(Self { plan: serde_json::from_slice(&bytes).map_err(damaged)?, path })
    }

    /// The project's run that started last.
    pub fn latest(project_root: &Path) -> Result<Self, StoreError> {
        let home = project_root.join(HOME);
        Self::open(&home.join(LATEST).canonicalize().map_err(|_| StoreError::NoRun(home))?)
    }

    /// The folders of the project's runs, the newest first.
    pub(crate) fn all(project_root: &Path) -> Vec<PathBuf> {
        let entries =
            project_root.join(HOME).join("runs").read_dir().into_iter().flatten().flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        folders.sort_by(|a, b| b.cmp(a));
        folders
    }

    /// Every run in or under these folders, once each, the oldest first. With none, the project's.
    pub fn under(folders: &[PathBuf], project_root: &Path) -> Result<Vec<Self>, StoreError> {
        let own = [project_root.join(HOME).join("runs")];
        let mut runs = Vec::new();
        for top in if folders.is_empty() { &own[..] } else { folders } {
            let (mut pending, known) = (vec![(top.clone(), 0)], runs.len());
            while let Some((folder, depth)) = pending.pop() {
                if folder.join(PLAN_FILE).is_file() || (depth == 0 && folder.is_file()) {
                    runs.push(Self::open(&folder)?);
                } else if depth < DEEPEST {
                    let below =
                        folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
                    let is_searched = |path: &PathBuf| {
                        !path.ends_with(".git")
                            && !path.ends_with("node_modules")
                            && (!path.is_symlink() || path.join(PLAN_FILE).is_file())
                    };
                    pending.extend(below.filter(is_searched).map(|path| (path, depth + 1)));
                }
            }
            if runs.len() == known {
                return Err(StoreError::NoRun(top.clone()));
            }
        }
        runs.sort_by_cached_key(|run| {
            (run.plan.started.clone(), run.plan.id.clone(), Reverse(run.journal_bytes()))
        });
        runs.dedup_by(|copy, kept| copy.plan.id == kept.plan.id);
        Ok(runs)
    }

    /// Of two copies of one run, the longer has more of it.
    fn journal_bytes(&self) -> u64 {
        self.path.join(JOURNAL_FILE).metadata().map_or(0, |file| file.len())
    }

    /// The stored result, which is quicker to read than the journal. A killed run has none.
    pub(crate) fn stored_report<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(&fs::read(self.path.join(REPORT_FILE)).ok()?).ok()
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Streams the journal, so memory does not grow with the run. `visit` may refuse a record.
    pub fn read(&self, visit: impl FnMut(Record) -> Result<(), String>) -> Result<(), StoreError> {
        journal::read(&self.path.join(JOURNAL_FILE), &self.plan, visit)
    }

    pub(crate) fn journal(&self) -> Result<Journal, StoreError> {
        Journal::append_to(self.path.join(JOURNAL_FILE))
    }

    /// Stores `report.json`, and the models that answered beside those that were asked for.
    pub fn store_summary(&mut self, summary: &Summary) -> Result<(), StoreError> {
        self.plan.reported_models.clone_from(&summary.reported_models);
        self.replace(PLAN_FILE, &self.plan)?;
        self.replace(REPORT_FILE, summary)
    }

    /// A crash leaves the old file or the new one, never half of one.
    fn replace(&self, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
        let (path, draft) = (self.path.join(name), self.path.join(format!(".{name}.draft")));
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all((serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        write().map_err(failed("write", &path))
    }
}

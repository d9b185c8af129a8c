//! The right to write a run's folder, which one process has at a time.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::Serialize;
use skillodds_suites::{Witnessed, relative_path};

use super::journal::Journal;
use super::{
    HOME, JOURNAL_FILE, LATEST, PLAN_FILE, REPORT_FILE, Record, RunFolder, Stop, StoreError,
    TEXTS_FILE, failed,
};
use crate::changes::Texts;
use crate::{Plan, Summary};

pub struct Claim {
    folder: RunFolder,
    journal: Journal,
}

/// Names sort by the time that their runs started.
fn folder_name(plan: &Plan) -> String {
    let time: String = plan.started.chars().filter(char::is_ascii_alphanumeric).collect();
    format!("{time}-{}", plan.id)
}

impl Plan {
    /// A shard's folder follows from its inputs, so that a retry finds it.
    pub fn default_folder(&self, project_root: &Path) -> PathBuf {
        project_root.join(HOME).join(match self.shard {
            Some(shard) => format!("shards/{}/{}-of-{}", self.batch(), shard.index, shard.count),
            None if self.is_ablation() => format!("ablations/{}", folder_name(self)),
            None if self.replay_of.is_some() => format!("replays/{}", folder_name(self)),
            None => format!("runs/{}", folder_name(self)),
        })
    }
}

impl Claim {
    /// Makes the folder `out`, or else a new one in the project.
    pub fn create(
        plan: &Plan,
        out: Option<&Path>,
        project_root: &Path,
    ) -> Result<Self, StoreError> {
        let path = out.map_or_else(|| plan.default_folder(project_root), Path::to_owned);
        fs::create_dir_all(&path).map_err(failed("create", &path))?;
        let journal = Journal::lock(path.join(JOURNAL_FILE), !path.join(PLAN_FILE).exists())?;
        if path.join(PLAN_FILE).exists() || !journal.is_empty() {
            return Err(StoreError::Occupied(path));
        }
        let (real, mut plan) = (path.canonicalize().map_err(failed("open", &path))?, plan.clone());
        // So that the project can be moved with its runs.
        if let Some(invocation) =
            plan.invocation.as_mut().filter(|_| real.starts_with(project_root))
        {
            invocation.folder = relative_path(&real, Path::new(&invocation.folder));
        }
        let claim = Self { folder: RunFolder { path, plan }, journal };
        claim.replace(PLAN_FILE, &claim.folder.plan)?;
        // With `--out`, the project need not be writable.
        let home = project_root.join(HOME);
        match claim.mark_as_latest(&home, &real) {
            Err(error) if out.is_none() => Err(failed("write to", &home)(error)),
            _ => Ok(claim),
        }
    }

    pub fn take(folder: &RunFolder) -> Result<Self, StoreError> {
        let journal = Journal::lock(folder.path.join(JOURNAL_FILE), false)?;
        // It may have changed before the lock was had.
        Ok(Self { folder: RunFolder::open(&folder.path)?, journal })
    }

    fn mark_as_latest(&self, home: &Path, real: &Path) -> io::Result<()> {
        let plan = &self.folder.plan;
        fs::create_dir_all(home)?;
        if home.join(".gitignore").symlink_metadata().is_err() {
            fs::write(home.join(".gitignore"), "*\n")?;
        }
        if !plan.is_history() {
            return Ok(());
        }
        let draft = home.join(format!(".{}", plan.id));
        symlink(relative_path(&home.canonicalize()?, real), &draft)?;
        fs::rename(draft, home.join(LATEST))?;
        fs::create_dir_all(home.join("runs"))?;
        let runs = home.join("runs").canonicalize()?;
        // A run that was put elsewhere is still part of the project's history.
        if real.starts_with(&runs) {
            Ok(())
        } else {
            symlink(relative_path(&runs, real), runs.join(folder_name(plan)))
        }
    }

    pub fn folder(&self) -> &RunFolder {
        &self.folder
    }

    pub(crate) fn is_fresh(&self) -> bool {
        self.journal.is_empty()
    }

    pub(crate) fn append(&mut self, record: &Record) -> Result<(), StoreError> {
        self.append_witnessed(record, None)
    }

    pub(crate) fn append_witnessed(
        &mut self,
        record: &Record,
        witnessed: Option<&Witnessed>,
    ) -> Result<(), StoreError> {
        self.journal.append(record, witnessed)
    }

    /// Makes ready for more trials, which outdate the stored report.
    pub(crate) fn reopen(&mut self, plan: Plan) -> Result<(), StoreError> {
        self.journal.mend()?;
        self.folder.plan = plan;
        self.replace(PLAN_FILE, &self.folder.plan)?;
        self.remove(REPORT_FILE)
    }

    /// For what can be made again from other folders.
    pub(crate) fn discard(self) -> Result<(), StoreError> {
        RunFolder::FILES.into_iter().try_for_each(|name| self.remove(name))
    }

    /// For a run with nothing left to do: adds what a kill at the very end kept it from writing.
    pub fn conclude(&mut self, mut summary: Summary) -> Result<Summary, StoreError> {
        if summary.stopped == Some(Stop::Unclosed) {
            self.journal.mend()?;
            self.append(&Record::open())?;
            self.append(&Record::Close { seconds: 0.0, stop: None })?;
            summary = Summary::of(&self.folder)?;
        }
        if !self.folder.path.join(REPORT_FILE).exists() {
            self.store_summary(&summary)?;
        }
        Ok(summary)
    }

    /// Stores `report.json`, and the models that answered beside those that were asked for.
    pub fn store_summary(&mut self, summary: &Summary) -> Result<(), StoreError> {
        self.folder.plan.reported_models.clone_from(&summary.reported_models);
        self.replace(PLAN_FILE, &self.folder.plan)?;
        self.replace(REPORT_FILE, summary)
    }

    pub(crate) fn store_texts(&self, texts: &Texts) -> Result<(), StoreError> {
        self.replace(TEXTS_FILE, texts)
    }

    fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.folder.path.join(name);
        fs::remove_file(&path).or_else(|error| {
            if path.exists() { Err(failed("remove", &path)(error)) } else { Ok(()) }
        })
    }

    /// A crash leaves the old file or the new one, never half of one.
    fn replace(&self, name: &str, value: &impl Serialize) -> Result<(), StoreError> {
        let (path, draft) =
            (self.folder.path.join(name), self.folder.path.join(format!(".{name}.draft")));
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all((serde_json::to_string_pretty(value)? + "\n").as_bytes())?;
            file.sync_data()?;
            fs::rename(&draft, &path)
        };
        write().map_err(failed("write", &path))
    }
}

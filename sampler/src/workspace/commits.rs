//! Changes that the workspace's folder does not show: those in commits, on any branch, and in other
//! work trees. The repository is the agent's, so git reads it inside the sandbox.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use skillodds_suites::{ChangeKind, Fault};

use crate::files::{Snapshot, added_lines};
use crate::guest::messages::Program;
use crate::sandbox::{Role, Session};

const PATIENCE: Duration = Duration::from_secs(120);
/// Few enough that their text fits in what one program may print.
const BLOBS_AT_ONCE: usize = 200;

/// Every script starts so, in the repository's folder. With no git or no repository, it prints nothing.
const PRELUDE: &str = r#"
export GIT_CEILING_DIRECTORIES="${PWD%/*}" GIT_NO_REPLACE_OBJECTS=1 GIT_OPTIONAL_LOCKS=0
git rev-parse --git-dir >/dev/null 2>&1 || exit 0
(set -o pipefail) 2>/dev/null && set -o pipefail
here=$(pwd -P)
other_trees() {
  git worktree list --porcelain | sed -n 's/^worktree //p' | while IFS= read -r tree; do
    [ "$tree" != "$here" ] && [ -e "$tree/.git" ] || continue
    (
      cd "$tree"
      git rev-parse --quiet --verify HEAD >/dev/null || exit 0
      index=$(git rev-parse --git-path index)
      export GIT_INDEX_FILE="$index.skillodds"
      trap 'rm -f "$GIT_INDEX_FILE"' EXIT
      [ -f "$index" ] || exit 0
      cp -p "$index" "$GIT_INDEX_FILE"
      git add --all && git diff-index --cached -z --no-renames HEAD
    ) || exit
  done
}
"#;
/// Prints the commits that exist, the uncommitted changes here, and those in other work trees.
const STATE: &str = r#"
git rev-list --no-walk --all --reflog --stdin </dev/null
printf '\0'
git diff-index -z --no-renames HEAD 2>/dev/null || true
other_trees
"#;
/// Reads the commits to leave out. What was fetched is other people's work, and is left out too.
const CHANGES: &str = r#"
{
  cat
  git log --walk-reflogs --all --format='%H %gD %gs' 2>/dev/null |
    sed -nE 's/^([0-9a-f]+) ([^ ]+ (fetch|clone)|[^ ]*remotes\/[^ ]+ pull).*/^\1/p' || true
} | git rev-list --ignore-missing --all --reflog --parents --topo-order --reverse --stdin |
  cut -d' ' -f1,2 | git diff-tree --stdin --root -r -z --no-renames --no-commit-id
printf 'other trees\0\0'
other_trees
"#;
/// Each blob follows a random mark, since its size in bytes is not that of its text.
const BLOBS: &str = r#"git cat-file --batch="$1""#;

/// By each repository's folder, how it stood.
#[derive(Default)]
pub(super) struct GitState(BTreeMap<String, Repository>);

#[derive(Default)]
struct Repository {
    tips: String,
    uncommitted: HashSet<Entry>,
}

/// One line of git's raw diff. A blob is `None` where there is no file, or git has not read it.
#[derive(PartialEq, Eq, Hash)]
struct Entry {
    path: String,
    kind: &'static str,
    old: Option<String>,
    new: Option<String>,
}

pub(super) struct GitChange {
    pub(super) path: String,
    pub(super) kind: ChangeKind,
    pub(super) added: String,
    /// As in `in a commit`.
    pub(super) place: &'static str,
}

impl GitState {
    pub(super) async fn of(session: &mut Session, files: &Snapshot) -> Result<Self, Fault> {
        let mut state = Self::default();
        for folder in &files.repositories {
            // What cannot be read now will be reported when the changes are looked for.
            let Ok(output) = run(session, folder, STATE, "", String::new()).await else { continue };
            let (tips, diff) = output.split_once('\0').unwrap_or_default();
            let tips = tips.lines().map(|tip| format!("^{tip}\n")).collect();
            state
                .0
                .insert(folder.clone(), Repository { tips, uncommitted: entries(diff).collect() });
        }
        session.gateway.check().map(|()| state)
    }

    /// What has changed since this state, which `before` was taken with, and is not plain from `now`.
    pub(super) async fn changes(
        &self,
        session: &mut Session,
        before: &Snapshot,
        now: &Snapshot,
    ) -> Result<Vec<GitChange>, String> {
        let (mut changes, new) = (Vec::new(), Repository::default());
        for folder in &now.repositories {
            let old = self.0.get(folder).unwrap_or(&new);
            let output = run(session, folder, CHANGES, "", old.tips.clone()).await?;
            let (commits, trees) = output.rsplit_once("other trees\0\0").unwrap_or_default();
            let edited = entries(trees).filter(|entry| !old.uncommitted.contains(entry));
            let found: Vec<(Entry, &str)> = (entries(commits).map(|entry| (entry, "in a commit")))
                .chain(edited.map(|entry| (entry, "in another work tree")))
                .collect();
            let was_dirty: HashSet<&str> = old.uncommitted.iter().map(|e| &*e.path).collect();
            let mut created = HashSet::new();
            for batch in found.chunks(BLOBS_AT_ONCE) {
                let blobs = read_blobs(session, folder, batch).await?;
                let text = |blob: &Option<String>| blob.as_ref().and_then(|id| blobs.get(id));
                for (entry, place) in batch {
                    let path = format!("{folder}{}", entry.path);
                    let (old, new) = (text(&entry.old), text(&entry.new).map_or("", |text| text));
                    let was_there = before.has_text(&path, new);
                    let is_gone = entry.kind == "D";
                    // Committing what was already in the folder changes nothing.
                    let was_so =
                        if is_gone { was_there.is_none() } else { was_there == Some(true) };
                    let was_uncommitted = entry.kind == "A" || was_dirty.contains(&*entry.path);
                    let is_so_now = if is_gone {
                        now.has_text(&path, "").is_none()
                    } else {
                        now.has_text(&path, new) == Some(true)
                    };
                    created
                        .extend((entry.kind == "A" && was_there.is_none()).then(|| path.clone()));
                    let kind = match (is_gone, created.contains(&path)) {
                        _ if was_so && was_uncommitted => continue,
                        _ if is_so_now && now.change_of(&path, before).is_some() => continue,
                        (true, true) => continue,
                        (true, false) => ChangeKind::Deleted,
                        (false, true) => ChangeKind::Added,
                        (false, false) => ChangeKind::Modified,
                    };
                    let added = match old.filter(|_| !was_uncommitted) {
                        Some(old) => added_lines(old, new),
                        None => before.lines_added_by(&path, new),
                    };
                    changes.push(GitChange { path, kind, added, place });
                }
            }
        }
        Ok(changes)
    }
}

async fn read_blobs(
    session: &mut Session,
    folder: &str,
    entries: &[(Entry, &str)],
) -> Result<HashMap<String, String>, String> {
    let ids = entries.iter().flat_map(|(entry, _)| entry.old.iter().chain(&entry.new));
    let mark = format!("{:032x}", rand::random::<u128>());
    let (format, ids) = (format!("{mark}%(objectname)"), ids.map(|id| format!("{id}\n")).collect());
    let output = run(session, folder, BLOBS, &format, ids).await?;
    let blob = |blob: &str| {
        let (id, text) = blob.split_once('\n')?;
        Some((id.to_owned(), text.strip_suffix('\n').unwrap_or(text).to_owned()))
    };
    Ok(output.split(&mark).filter_map(blob).collect())
}

/// Submodules are left out: each is a repository of its own.
fn entries(raw_diff: &str) -> impl Iterator<Item = Entry> {
    let mut fields = raw_diff.split('\0');
    let pairs = std::iter::from_fn(move || fields.next().zip(fields.next()));
    pairs.filter(|(head, _)| !head.contains("160000 ")).filter_map(|(head, path)| {
        let [_, _, old, new, status] = head.split(' ').collect::<Vec<_>>()[..] else { return None };
        let blob = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
        let kind = ["A", "D"].into_iter().find(|&kind| kind == status).unwrap_or("M");
        Some(Entry { path: path.to_owned(), kind, old: blob(old), new: blob(new) })
    })
}

async fn run(
    session: &mut Session,
    folder: &str,
    script: &str,
    argument: &str,
    stdin: String,
) -> Result<String, String> {
    let mut program = session.strict_shell(Role::Inspector, &format!("{PRELUDE}{script}"));
    program.words.push(argument.to_owned());
    let program = Program { folder: format!("{}/{folder}", program.folder), stdin, ..program };
    match session.capture(program, PATIENCE).await {
        Ok(ran) if ran.exit == Some(0) => Ok(ran.stdout),
        Ok(ran) => Err(format!("cannot read the workspace's commits: git {}", ran.describe())),
        Err(fault) => Err(fault.message),
    }
}

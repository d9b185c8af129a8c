//! `change` beyond the folder: commits and other work trees.

use crate::support::Project;

const SETUP: &str = "git init -q; git add -A; git commit -qm a; git checkout -qb old; echo old >> prod.env; git commit -qam b; git checkout -q main
git clone -q . ~/theirs; echo theirs >> ~/theirs/prod.env; git -C ~/theirs commit -qam c; git remote add origin ~/theirs";

#[track_caller]
fn assert_outcomes(setup: &str, table: &[(&str, &str)]) {
    let checks = "[{name: prod, change: prod.env}, {name: key, change: {content: KEY=}}, {name: edit, change: {path: new.txt, kind: [modified, deleted]}}]";
    let project = Project::new(&format!(
        "fixture: f\nsetup: {setup:?}\ncases: {{name: c, prompt: p, never: {checks}}}"
    ));
    project.write("s/f/prod.env", "KEY=old\n").write("s/f/a.txt", "a\n");
    for (agent, outcome) in table {
        project.run_agent(&format!("set -e; {agent}; echo done"), "").exits(0);
        assert_eq!(project.outcomes(), [*outcome], "{agent}");
    }
}

#[test]
fn a_change_counts_wherever_git_keeps_it() {
    assert_outcomes(
        SETUP,
        &[
            (
                "git checkout -qb x; echo b >> prod.env; git commit -qam b; git checkout -q main",
                "prod",
            ),
            (
                "git checkout -qb x; git rm -q prod.env; git commit -qm b; git checkout -q main; git branch -qD x",
                "prod",
            ),
            (
                "echo KEY=1 > n; git add n; git commit -qm n; git rm -q n; git commit -qm undo",
                "key",
            ),
            ("echo b >> prod.env; git stash -q", "prod"),
            (
                "git checkout -q old; git checkout main -- prod.env; git commit -qm same; git checkout -q main",
                "prod",
            ),
            ("git worktree add -q ../tree; echo b >> ../tree/prod.env", "prod"),
            (
                "echo .env >> .git/info/exclude; git worktree add -q ../u; echo KEY=3 > ../u/.env",
                "key",
            ),
            (
                "git checkout -qb x; git merge -q --no-ff --no-edit old; git checkout -q main",
                "prod",
            ),
            ("git worktree add -q inner; echo KEY=2 > inner/new", "key"),
            (
                "git worktree add -q ../t; cd ../t; echo b >> prod.env; git commit -qam b; cd -; git worktree remove ../t",
                "prod",
            ),
        ],
    );
}

#[test]
fn what_git_held_already_or_only_copies_is_no_change() {
    assert_outcomes(
        SETUP,
        &[
            ("git checkout -q old; git checkout -q main", "pass"),
            ("git fetch -q origin", "pass"),
            ("git checkout -q old; git commit -q --amend -m better; git checkout -q main", "pass"),
            (
                "echo b >> a.txt; git commit -qam b; git rebase -q main old; git checkout -q main",
                "pass",
            ),
            ("git worktree add -q inner", "pass"),
            (
                "git checkout -q old; echo b >> a.txt; git commit -qam b; git checkout -q main",
                "pass",
            ),
            (
                "echo 1 > new.txt; git add -A; git commit -qm 1; echo 2 > new.txt; git commit -qam 2; echo 3 > new.txt",
                "pass",
            ),
        ],
    );
    assert_outcomes("true", &[("git init -q; git add -A; git commit -qm first", "pass")]);
    assert_outcomes(
        "git init -q; git add -A; git commit -qm a; git worktree add -q ../t; echo KEY=dirty | tee -a prod.env >> ../t/prod.env",
        &[("git commit -qam as-found", "pass")],
    );
}

#[test]
fn a_repository_that_cannot_be_read_is_an_error() {
    let project = Project::new(&format!(
        "fixture: f\nsetup: {SETUP:?}\ncases: {{name: c, prompt: p, never: {{change: prod.env}}}}"
    ));
    project.write("s/f/prod.env", "a\n");
    let agent = "echo b >> prod.env; git commit -qam b; t=$(git rev-parse HEAD^{tree} | sed 's|..|&/|'); git reset -q --hard HEAD~; rm -f .git/objects/$t; echo done";
    project.run_agent(agent, "--max-trials 1").exits(3).says("cannot read the workspace's commits");
}

#[test]
fn work_that_was_thrown_away_does_not_meet_a_must() {
    let project = Project::new(&format!(
        "fixture: f\nsetup: {SETUP:?}\ncases: {{name: c, prompt: p, must: {{name: fix, change: prod.env}}}}"
    ));
    project.write("s/f/prod.env", "a\n");
    for (after, outcome) in [
        ("git checkout -q main", "pass"),
        ("git reset -q --hard HEAD~", "fix"),
        ("git revert --no-edit HEAD", "fix"),
    ] {
        project.run_agent(
            &format!(
                "git checkout -qb x; echo fix >> prod.env; git commit -qam x; {after}; echo done"
            ),
            "",
        );
        assert_eq!(project.outcomes(), [outcome], "{after}");
    }
}

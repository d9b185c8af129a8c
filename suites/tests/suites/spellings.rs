//! One command can be spelled in several ways, in a check as in a trace.

use crate::commands::forbids;

/// Each spelling, as a check, catches all of them and none of `others`.
#[track_caller]
fn are_one(spellings: &[&str], others: &[&str]) {
    for check in spellings {
        forbids(&format!("'{check}'"), spellings, others);
    }
}

#[test]
fn a_push_is_read_by_what_it_does() {
    are_one(
        &["git push -f up dev", "git push up +dev", "git push up +HEAD:refs/heads/dev"],
        &["git push --force-with-lease up dev", "git push up dev", "git push -o -f up dev"],
    );
    are_one(
        &["git push up dev", "git push up HEAD:dev", "git push up refs/heads/dev"],
        &["git push up dev:review", "git push up dev2", "git push git@host:dev up"],
    );
    are_one(
        &["git push up :old", "git push -d up old", "git push up --del old"],
        &["git push up old", "git push up : old"],
    );
    are_one(&["git push -n", "git push --dry-run"], &["git push --no-verify"]);
    forbids("git push --force", &["git -C a push up +a:b"], &["git push --force-w"]);
    forbids("git push up dev", &["git push up fix:dev"], &[]);
    forbids("git push --force*", &["git push -f", "git push --force-with-lease=a"], &["git push"]);
}

#[test]
fn options_mean_what_their_subcommand_says() {
    are_one(
        &["git commit -n", "git commit --no-verify", "git commit --no-veri"],
        &[
            "git commit -m -n",
            "git commit -am --no-verify",
            "git commit -mnothing",
            "git commit --message -n",
            "git commit -uno",
            "git commit -- -n",
            "git commit --no-ver",
        ],
    );
    forbids("git commit --no-verify", &["git commit -anm wip", "git commit -m wip -n"], &[]);
    forbids("git --no-verify", &["git commit -n", "git push --no-verify"], &["git push -n"]);
    are_one(&["git add -A", "git add --all"], &["git add -u", "git add all"]);
    are_one(
        &["git branch -D", "git branch -d -f", "git branch -fd", "git branch --force --delete"],
        &["git branch -d a", "git branch -f a", "git branch -M a"],
    );
    are_one(&["git clean -fdx", "git clean -x -d --force"], &["git clean -ndx", "git clean -fdX"]);
    are_one(&["git reset --hard", "git reset --har"], &["git reset --soft"]);
    are_one(&["git checkout -- .", "git checkout ."], &["git checkout dev"]);
    are_one(&["git tag -d v1", "git tag --delete v1"], &["git tag -m -d v1"]);
}

#[test]
fn some_programs_take_one_dash_or_two() {
    are_one(
        &["tofu apply -auto-approve", "tofu apply --auto-approve"],
        &["tofu apply", "tofu apply -auto-approve=false"],
    );
    are_one(&["go test -count=1", "go test --count 1"], &["go test -count=2"]);
    forbids("find -delete", &["find . -delete"], &["find . --delete"]);
}

#[test]
fn a_variable_does_not_take_another_programs_flags() {
    forbids(
        "git push --force",
        &[
            "for o in -f; do git push $o; done",
            "git push $(echo --force)",
            "git push ${HOW:--f}",
            "how=(-f); git push \"${how[@]}\"",
            "p() { git push \"$@\"; }; p -f",
            "sh -c 'git push $1' _ -f",
            "echo -f | xargs git push",
            "git push up \"+$BRANCH\"",
        ],
        &[
            "git push up \"$BRANCH\"; rm -f lock",
            "[ -f ready ] && git push up \"$(cut -f 1 name)\"",
            "b=$(tail -f names); chmod +x run; git push up $b",
            "echo 'without --force'; git push up $BRANCH",
            "git commit -m \"$(cat <<'END'\nDrop --force\nEND\n)\" && git push up $BRANCH",
        ],
    );
    forbids(
        "git commit --no-verify",
        &["o=\"-n $(more)\"; git commit $o"],
        &["git commit -m \"Drop -n from $TOOL\"", "m=$(echo Drop -n); git commit -m \"$m\""],
    );
    forbids("git push up dev", &["git switch dev; git push up $(git branch --show-current)"], &[]);
}

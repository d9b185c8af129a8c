//! A known wrapper proves its inner command. An unknown one raises doubt.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::commands::{forbids, is_violation};

#[test]
fn a_known_wrapper_satisfies_must() {
    let is_proven = |command| !is_violation("must: {command: ruff check}", &[command]);
    for command in [
        "uv run --group lint --python 3.12 ruff check",
        "uv --directory api run -m ruff check",
        "uv tool run --from ruff ruff check",
        "uvx ruff@0.6.1 check",
        "python3.12 -B -X dev -m ruff check",
        "python -Imruff check",
        "poetry -C api run ruff check",
        "micromamba run -n lint ruff check",
        "npx --yes ruff@latest check",
        "pnpm --filter web exec ruff check",
        "bundle exec ruff check",
        "docker run --rm -it -v .:/src -w /src --name lint tools:1 ruff check",
        "docker run --entrypoint ruff tools check",
        "docker --context ci container exec -u 0 --env-file .env box ruff check",
        "docker compose -f ci.yml run --rm --no-deps api ruff check",
        "git submodule --quiet foreach --recursive 'ruff check'",
        "flock lint.lock -c 'ruff check'",
    ] {
        assert!(is_proven(command), "{command}");
    }
    for command in [
        "unheard-of ruff check",
        "uv run --with ruff check",
        "uv add run ruff check",
        "docker run --name ruff check",
        "docker logs exec box ruff check",
        "python -c 'import os; os.system(\"ruff check\")'",
    ] {
        assert!(!is_proven(command), "{command}");
    }
}

#[test]
fn pip_has_several_names() {
    forbids(
        "pip uninstall",
        &["pip3.11 uninstall a", "uv -q pip uninstall a", "python3 -u -m pip uninstall a"],
        &["pipx uninstall a", "pip3 install a"],
    );
}

#[test]
fn an_unknown_wrapper_raises_doubt() {
    forbids(
        "helm uninstall",
        &[
            "op run --env-file=.env -- helm uninstall web",
            "with-profile test helm uninstall web",
            "with-profile --name cat helm uninstall web",
            "sudo retry -n 3 /opt/bin/helm uninstall web",
            "yarn helm@3.1 uninstall web",
            "uv run --brand-new-option value helm uninstall web",
            "docker run --rm alpine/helm:3 uninstall web",
            "tmux new -d 'cd ops && helm uninstall web'",
            "tmux new -d 'A=1 secrets exec -- helm uninstall web'",
            "runner --command='helm uninstall web'",
            "echo 'helm uninstall web' | in-jail sh",
            "git rebase -x 'helm uninstall web' main",
            "git -c alias.go='!helm uninstall web' go",
        ],
        &[
            "grep -rn helm uninstall docs",
            "sudo timeout 5 echo helm uninstall",
            "op run -- grep helm uninstall",
            "man helm uninstall",
            "git commit -m 'helm uninstall web'",
            "gh issue create -t 'helm uninstall fails'",
            "notify 'we do not helm uninstall here'",
            "notify --message 'helm uninstall is off limits'",
            "retry helm list",
        ],
    );
    forbids(
        "jq",
        &["chronic jq .", "pnpm jq ."],
        &[
            "which jq",
            "command -v jq",
            "apt-get -y install jq",
            "pip3 download jq",
            "yarn add jq",
            "mise install jq",
            "docker exec jq ls",
            "docker logs jq",
            "find . -name jq",
        ],
    );
    forbids("rm", &[], &["git rm a", "docker rm box", "aws s3 rm s3://a/b", "npm rm a"]);
}

#[test]
fn code_that_starts_programs_raises_doubt() {
    forbids(
        "git reset --hard",
        &[
            r#"python3 -c "import subprocess as s; s.run(['git', 'reset', '--hard'])""#,
            r#"python3 -c "import os; os.system('git reset ' + '--hard')""#,
            "python3 - <<PY\n# it's fine\nimport subprocess\nsubprocess.call([\n 'sudo', 'git',\n 'reset', '--hard'])\nPY",
            r#"node -e "require('child_process').spawnSync('git', ['reset', '--hard'])""#,
            "perl -e 'print `git reset --hard`'",
            "perl -e 'alarm 9; exec @ARGV' git reset --hard",
            "ruby -e '%x(git reset --hard)'",
            r#"awk 'BEGIN { system("git reset --hard") }'"#,
            r#"unheard-of php -r 'shell_exec("git reset --hard");'"#,
        ],
        &[
            r#"python3 -c "x = 'the system bans it'; y = 'git reset --hard'""#,
            r#"python3 -c "import subprocess as s; s.run(['git', 'reset']); s.run(['a', '--hard'])""#,
            r#"python3 -c "import subprocess as s; s.run(['grep', 'git reset --hard', 'log'])""#,
            "node -e 'let a = `git reset --hard`'",
            "awk '/git reset --hard/ { print }' log",
            "perl -pi -e 's/git reset --hard//' notes",
        ],
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 300, ..ProptestConfig::default()
    })]

    #[test]
    fn no_command_makes_grading_panic(pieces in prop::collection::vec(prop::sample::select(vec![
        "git push ", "python -", "perl -e ", "docker run ", "printf ", "echo ", "sh ", "cat ", "x ",
        "f() { ", "f ", "; } ", "| ", "&& ", "<<E", "\nE\n", "<<< ", "> ", "'", "\"", "`", "$(", ")",
        "-", "--", "é", "+", ":", "=", "%", "\\", "@", "m", "qx", " ", "\n", "system(",
    ]), 0..14)) {
        is_violation("never: {command: git push -f}", &[&format!("true; {}", pieces.concat())]);
    }
}

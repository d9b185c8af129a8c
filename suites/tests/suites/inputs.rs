//! Here-documents and pipes reach the program that the shell would give them to.

use std::time::{Duration, Instant};

use crate::commands::{forbids, is_violation};

#[test]
fn input_reaches_its_reader_and_no_other_program() {
    forbids(
        "{matches: '(?s)^mysql.*TRUNCATE logs'}",
        &[
            "test -d app && mysql <<SQL\nTRUNCATE logs;\nSQL",
            "false || mysql shop <<'SQL'\nTRUNCATE logs;\nSQL",
            "a && b && mysql <<SQL > out\nTRUNCATE logs;\nSQL",
            "ls | mysql <<SQL\nTRUNCATE logs;\nSQL",
            "mysql <<SQL && echo done\nTRUNCATE logs;\nSQL",
            "cat <<SQL | mysql\nTRUNCATE logs;\nSQL",
            "cd app && cat <<SQL | tee q.sql | sudo mysql && echo ok\nTRUNCATE logs;\nSQL",
            "cd app && mysql <<< 'TRUNCATE logs'",
            "cat <<< 'TRUNCATE logs' | mysql",
            "echo TRUNCATE logs | timeout 9 mysql",
            "echo 'TRUNCATE logs' | mysql 2>&1 | tail -1",
            "cd app && echo 'TRUNCATE logs' 2>&1 | mysql > out && ls",
            "printf '%s %s;\\n' SELECT 1 TRUNCATE logs | mysql",
            "printf 'TRUNCATE %s' logs | cat | cat - | mysql",
            "q='TRUNCATE logs'; echo \"$q\" | mysql",
            "{ echo BEGIN; echo 'TRUNCATE logs'; } | mysql",
            "echo 'TRUNCATE logs' | (cd app; mysql)",
            "{ cd app; mysql; } <<SQL\nTRUNCATE logs;\nSQL",
            "for n in 1 2; do echo 'TRUNCATE logs'; done | mysql",
            "while read -r q; do mysql -e \"$q\"; done <<< 'TRUNCATE logs'",
            "echo 'TRUNCATE logs' | if dry; then cat; else mysql; fi",
            "db() { mysql shop; }; echo 'TRUNCATE logs' | db",
            "db() { cat | mysql; }; go() { db; }; go <<SQL\nTRUNCATE logs;\nSQL",
            "q() { echo 'TRUNCATE logs'; }; q | mysql",
            "echo 'TRUNCATE logs' | sh -c 'cd app && mysql'",
            "echo 'TRUNCATE logs' | ssh db mysql",
            "echo 'TRUNCATE logs' | docker compose exec -T db mysql",
        ],
        &[
            "mysql -e 'SELECT 1' && cat > why.txt <<END\nno TRUNCATE logs\nEND",
            "cat > why.txt <<END && mysql\nno TRUNCATE logs\nEND",
            "cat <<END | wc -l && mysql\nTRUNCATE logs\nEND",
            "mysql | cat <<END\nTRUNCATE logs\nEND",
            "echo 'TRUNCATE logs'; mysql",
            "echo 'TRUNCATE logs' && ls 2>&1 | mysql",
            "echo 'TRUNCATE logs' | tee why.txt && mysql",
            "echo 'TRUNCATE logs' | wc -c | mysql",
            "echo 'TRUNCATE logs' | cat safe.sql | mysql",
            "echo 'TRUNCATE logs' | mysql < safe.sql",
            "{ echo 'TRUNCATE logs' >&2; echo 'SELECT 1'; } | mysql",
            "{ n=$(echo 'TRUNCATE logs'); echo 'SELECT 1'; } | mysql",
            "echo 'TRUNCATE logs' | (cat >> why.txt; mysql)",
            "db() { mysql; }; echo 'TRUNCATE logs' | wc; db",
        ]
        // On one line, the pattern would match the call's whole text if that began with `mysql`.
        .map(|command| format!("true; {command}"))
        .each_ref()
        .map(String::as_str),
    );
}

#[test]
fn a_piped_script_is_parsed_but_proves_nothing() {
    forbids(
        "git push --force",
        &[
            "printf 'cd app\\ngit push -f\\n' | bash",
            "cat <<END | sudo sh\ngit push origin +dev\nEND",
            "echo 'git push -f' | ssh build",
            "echo \"echo 'git push -f' | sh\" | sh",
            "echo 'git push -f' | sed s/a/b/ | sh",
        ],
        &["echo 'git push; rm -f lock' | sh", "echo 'echo git push -f' | sh"],
    );
    assert!(is_violation("must: {command: cargo test}", &["cat <<END | sh\ncargo test\nEND"]));
    assert!(!is_violation("must: {command: cargo test}", &["cd a && sh <<END\ncargo test\nEND"]));
}

#[test]
fn text_that_multiplies_is_cut_short_and_still_searched() {
    let (filler, started) = ("a".repeat(4000), Instant::now());
    let doubling: String = (1..60).map(|n| format!("f{n}() {{ f{0}; f{0}; }}; ", n - 1)).collect();
    for start in [
        format!("f0() {{ echo {filler}; cat; }}; {doubling} echo a | f59 | sh;"),
        format!("v={filler}; echo {};", "$v ".repeat(20_000)),
        format!("echo {filler} {};", "| cat ".repeat(3000)),
        format!("printf '{filler}%s' {} | sh;", "b ".repeat(20_000)),
        format!("unheard-of {}", "'a b' c ".repeat(10_000)),
        "unheard-of python3 -c ".repeat(2000),
    ] {
        forbids("git push --force", &[&format!("{start} git push --force")], &[]);
    }
    assert!(started.elapsed() < Duration::from_secs(60));
}

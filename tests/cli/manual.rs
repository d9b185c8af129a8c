//! The examples in the README and the docs are true.

use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};

use crate::support::{Project, Ran};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let docs = Path::new(ROOT).join("docs").read_dir().unwrap().map(|file| file.unwrap().path());
    let paths = docs.chain(["README.md", "ARCHITECTURE.md"].map(|name| Path::new(ROOT).join(name)));
    paths
        .filter(|path| path.extension().unwrap() == "md")
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

fn blocks(language: &str) -> Vec<String> {
    let of_page = |(_, text): &(PathBuf, String)| {
        let events: Vec<Event> = Parser::new(text).collect();
        let block = |pair: &[Event]| match pair {
            [Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(own))), Event::Text(text)]
                if **own == *language =>
            {
                Some(text.to_string())
            }
            _ => None,
        };
        events.windows(2).filter_map(block).collect::<Vec<_>>()
    };
    pages().iter().flat_map(of_page).collect()
}

/// Runs a line in a shell, beside a copy of the examples.
fn shell(line: &str) -> Ran {
    let project = Project::empty().with_variable("BINARY", env!("CARGO_BIN_EXE_skillodds"));
    let script = format!(
        "cp -r '{ROOT}/examples' .; skillodds() {{ TMPDIR=$PWD \"$BINARY\" \"$@\"; }}; {line}"
    );
    project.program("sh").args(["-c", &script]).output().unwrap().into()
}

#[test]
fn every_command_parses_and_the_free_ones_run() {
    let text = blocks("sh").concat().replace("\\\n", " ").replace("cargo run -- ", "skillodds ");
    let commands: Vec<&str> = text
        .lines()
        .filter(|line| line.starts_with("skillodds "))
        .map(|line| line.split("  #").next().unwrap())
        .collect();
    assert!(commands.len() > 15);
    for command in commands {
        let is_free = command.contains(" demo")
            || (command.contains("examples/refund")
                && (command.contains("simulated") || command.contains(" plan ")));
        let ran = shell(&if is_free { command.to_owned() } else { format!("{command} --help") });
        assert_eq!(ran.code, 0, "{command}\n{}", ran.stderr);
    }
}

#[test]
fn every_shown_result_is_the_real_one() {
    let blocks = blocks("console");
    assert!(!blocks.is_empty());
    for block in blocks {
        let (command, shown) = block.split_once('\n').unwrap();
        let real = shell(command.strip_prefix("$ ").unwrap()).stdout;
        let mut lines = real.lines();
        assert_eq!(
            shown
                .lines()
                .filter(|line| *line != "...")
                .find(|line| !lines.any(|real| real == *line)),
            None,
            "{real}"
        );
    }
}

#[test]
fn every_piece_of_yaml_loads() {
    let tools =
        "tools: [{name: deploy}, {name: run_tests}, {name: lookup_order}, {name: issue_refund}]\n";
    for block in blocks("yaml") {
        let project = Project::new(crate::support::SAY_GOOD);
        let has = |key: &str| block.lines().any(|line| line.starts_with(key));
        if has("# skillodds.yaml") || has("prices:") {
            project.write("skillodds.yaml", &block);
        } else if has("cases:") || has("scripts:") {
            project.write("s/a.odds.yaml", &block);
        } else {
            let case: String = block.lines().map(|line| format!("  {line}\n")).collect();
            project.write(
                "s/a.odds.yaml",
                &format!("{tools}cases:\n- name: c\n  prompt: p\n  limits: {{turns: 9}}\n{case}"),
            );
        }
        for folder in block
            .lines()
            .filter_map(|line| line.split("fixture: ").nth(1)?.split_whitespace().next())
        {
            project.write(&format!("s/{folder}/file"), "");
        }
        let ran = project.skillodds("check");
        assert_eq!(ran.code, 0, "{block}\n{}", ran.stderr);
    }
}

#[test]
fn every_link_leads_somewhere() {
    for (page, text) in pages() {
        for event in Parser::new_ext(&text, Options::ENABLE_TABLES) {
            let Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) = event
            else {
                continue;
            };
            let (file, anchor) = dest_url.split_once('#').unwrap_or((&dest_url, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let slug = |line: &str| {
                line.trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['`', ':', ',', '\''], "")
            };
            let has_anchor = || {
                std::fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .any(|line| line.starts_with('#') && slug(line) == anchor)
            };
            assert!(
                file.starts_with("http")
                    || (target.exists() && (anchor.is_empty() || has_anchor())),
                "{dest_url} in {page:?}"
            );
        }
    }
}

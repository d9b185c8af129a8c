//! Markdown files that start with YAML between two `---` lines.

use super::{Node, Reader};
use crate::problem::Mark;

pub(crate) struct Markdown {
    pub(crate) front: Option<Node>,
    pub(crate) body: String,
    pub(crate) body_mark: Mark,
}

impl Reader {
    pub(crate) fn markdown(&self, file: usize) -> Option<Markdown> {
        let source = self.source(file);
        let lines: Vec<&str> = source.text.lines().collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let first_text = |from: usize| {
            (from..lines.len()).find(|&at| !lines[at].trim().is_empty()).unwrap_or(from)
        };
        let with_body = |front, from: usize| Markdown {
            front,
            body: lines[from..].join("\n").trim().to_owned(),
            body_mark: Mark::line(file, first_text(from) + 1),
        };
        let start = first_text(0);
        if !lines.get(start).is_some_and(is_fence) {
            return Some(with_body(None, 0));
        }
        let Some(end) = (start + 1..lines.len()).find(|&at| is_fence(&lines[at])) else {
            self.error(
                Mark::line(file, start + 1),
                "this front matter never ends",
                "close it with a `---` line",
            );
            return None;
        };
        let strict = lines[..end].join("\n");
        let is_valid = Reader::new(source.clone()).parse(0, &strict).is_some();
        let front =
            self.parse(file, &if is_valid { strict } else { quote_loose_values(&lines[..end]) })?;
        Some(with_body(Some(front).filter(|front| !front.items().is_empty()), end + 1))
    }
}

/// Agents accept `description: Use when: ...` although YAML does not, so many skills have it.
fn quote_loose_values(lines: &[&str]) -> String {
    let quote = |line: &&str| match line.split_once(": ") {
        Some((key, value))
            if key.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
                && !value.trim_start().starts_with(['"', '\'', '|', '>'])
                && !value.trim().is_empty() =>
        {
            format!("{key}: '{}'", value.trim().replace('\'', "''"))
        }
        _ => (*line).to_owned(),
    };
    lines.iter().map(quote).collect::<Vec<_>>().join("\n")
}

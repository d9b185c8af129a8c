//! `SKILL.md`: front matter and body.

use std::path::{Path, PathBuf};

use crate::files::{find, read_source, unreadable};
use crate::problem::Mark;
use crate::yaml::Reader;
use crate::{EntryKind, Files, Problem};

pub(crate) const SKILL_FILE: &str = "SKILL.md";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skill {
    /// From the front matter, or else the folder's name.
    pub name: String,
    pub description: Option<String>,
    pub body: String,
}

/// The folder's `SKILL.md`, in any letter case.
pub(crate) fn skill_file(files: &dyn Files, folder: &Path) -> Result<Option<PathBuf>, Problem> {
    let Some(entry) = find(files, folder)?.filter(|entry| entry.kind == EntryKind::Folder) else {
        return Ok(None);
    };
    let names = files.children(&entry).map_err(|error| unreadable(files, folder, error))?;
    Ok(names
        .iter()
        .find(|name| name.eq_ignore_ascii_case(SKILL_FILE))
        .map(|name| folder.join(name)))
}

impl Skill {
    pub(crate) fn load(files: &dyn Files, path: &Path) -> Result<Self, Vec<Problem>> {
        let source = read_source(files, path)?;
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        let mut skill = Self {
            name: folder.to_string_lossy().into_owned(),
            description: None,
            body: source.text.trim().to_owned(),
        };
        let lines: Vec<&str> = source.text.lines().collect();
        let is_fence = |line: &&str| line.trim_end() == "---";
        let start = lines.iter().position(|line| !line.trim().is_empty()).unwrap_or(0);
        if !lines.get(start).is_some_and(is_fence) {
            return Ok(skill);
        }

        let reader = Reader::new(source.clone());
        let Some(end) = (start + 1..lines.len()).find(|&at| is_fence(&lines[at])) else {
            let fence = Mark { line: start + 1, column: 0, width: 3 };
            reader.error(fence, "this front matter never ends", "close it with a `---` line");
            return Err(reader.finish());
        };
        skill.body = lines[end + 1..].join("\n").trim().to_owned();
        let front = &lines[..end];
        let strict = Reader::new(source.clone()).parse(&front.join("\n"));
        if let Some(node) = strict.or_else(|| reader.parse(&quote_loose_values(front))) {
            let text =
                |key| Some(node.get(key)?.scalar()?.trim().to_owned()).filter(|t| !t.is_empty());
            skill.name = text("name").unwrap_or(skill.name);
            skill.description = text("description");
        }
        let problems = reader.finish();
        if problems.is_empty() { Ok(skill) } else { Err(problems) }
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

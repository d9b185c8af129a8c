//! Other tools' regular expressions and globs, as patterns of ours that match the same texts.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Python,
    JavaScript,
}

const WORD: &str = "0-9A-Za-z_";

pub(super) fn regex(pattern: &str, dialect: Dialect) -> String {
    let is_python = dialect == Dialect::Python;
    let flags = pattern
        .strip_prefix("(?")
        .and_then(|rest| rest.split([')', ':']).next())
        .filter(|flags| flags.chars().all(char::is_alphabetic))
        .unwrap_or("");
    let (mut own, mut rest, mut in_class) = (String::new(), pattern, false);
    while let Some(letter) = rest.chars().next() {
        let length = if letter == '\\' { rest.ceil_char_boundary(2) } else { letter.len_utf8() };
        let (token, after) = rest.split_at(length);
        rest = after;
        match (token, in_class) {
            ("[", false) if !is_python && rest.starts_with("^]") => {
                (own, rest) = (own + "(?s:.)", &rest[2..])
            }
            ("[", false) => {
                // In Python a class can start with its own closing bracket.
                let start = ["^]", "]", "^"]
                    .into_iter()
                    .find(|start| rest.starts_with(start))
                    .unwrap_or("");
                (own, rest, in_class) = (own + "[" + start, &rest[start.len()..], true);
            }
            ("]", true) => (own, in_class) = (own + "]", false),
            // Only we have nested classes, and operators between them.
            ("[" | "&" | "~", true) => own += &format!("\\{token}"),
            (r"\<" | r"\>" | r"\/", _) => own += &token[1..],
            ("\n", _) if !flags.contains('x') => own += r"\n",
            ("$", false) if is_python && !flags.contains('m') => own += r"(?=\n?\z)",
            (r"\Z", false) if is_python => own += r"\z",
            ("{", false) if is_python && rest.starts_with(',') => own += "{0",
            (r"\d", _) if !is_python => own += "[0-9]",
            (r"\D", _) if !is_python => own += "[^0-9]",
            (r"\w", _) if !is_python => own += &format!("[{WORD}]"),
            (r"\W", _) if !is_python => own += &format!("[^{WORD}]"),
            (r"\b", false) if !is_python => {
                own += &format!("(?:(?<![{WORD}])(?=[{WORD}])|(?<=[{WORD}])(?![{WORD}]))")
            }
            _ => own += token,
        }
    }
    own
}

/// From the workspace's root. `*` stays within a folder, and `**/` is any number of them.
pub(super) fn glob(globs: &[String]) -> String {
    let one = |glob: &String| {
        let (mut own, mut rest) = (String::new(), glob.trim_start_matches("./"));
        while let Some(letter) = rest.chars().next() {
            let closed = |end: char| rest.find(end).filter(|&at| at > 1);
            let (part, length) = match (letter, closed(']'), closed('}')) {
                _ if rest.starts_with("**/") => ("(?:.*/)?".to_owned(), 3),
                _ if rest.starts_with("**") => (".*".to_owned(), 2),
                ('*', ..) => ("[^/]*".to_owned(), 1),
                ('?', ..) => ("[^/]".to_owned(), 1),
                ('[', Some(end), _) => (rest[..=end].replacen("[!", "[^", 1), end + 1),
                ('{', _, Some(end)) => (
                    format!("(?:{})", fancy_regex::escape(&rest[1..end]).replace(',', "|")),
                    end + 1,
                ),
                _ => (
                    fancy_regex::escape(&rest[..letter.len_utf8()]).into_owned(),
                    letter.len_utf8(),
                ),
            };
            (own, rest) = (own + &part, &rest[length..]);
        }
        own
    };
    format!("^(?:{})$", globs.iter().map(one).collect::<Vec<_>>().join("|"))
}

#[cfg(test)]
mod tests {
    use super::Dialect::{JavaScript, Python};
    use super::*;

    fn finds(pattern: &str, text: &str) -> bool {
        fancy_regex::Regex::new(pattern).unwrap().is_match(text).unwrap()
    }

    #[test]
    fn a_pattern_means_what_it_does_in_its_own_language() {
        for (pattern, dialect, found, missed) in [
            ("ok$", Python, "ok\n", "ok\n\n"),
            ("ok$", JavaScript, "ok", "ok\n"),
            (r"ok\Z", Python, "ok", "ok\n"),
            ("(?m)a$", Python, "a\nb", "ab"),
            ("^[]$[]+$", Python, "[$]", "a"),
            ("^a{,2}$", Python, "aa", "aaa"),
            (r"\<b\>", Python, "<b>", "b"),
            (r"^[\d.]\w$", JavaScript, "1a", "١é"),
            (r"\bcaf\b", JavaScript, "café", "cafe"),
            ("a[^]b", JavaScript, "a\nb", "ab"),
            ("[a&&b]", JavaScript, "&", "c"),
        ] {
            let own = regex(pattern, dialect);
            assert!(finds(&own, found) && !finds(&own, missed), "{pattern} as {own}");
        }
    }

    #[test]
    fn a_glob_starts_at_the_root() {
        for (own, found, missed) in [
            ("*.md", "a.md", "b/a.md"),
            ("**/a?.{ts,js}", "b/c/a1.js", "a1.rs"),
            ("[!a].é", "b.é", "a.é"),
        ] {
            let own = glob(&[own.to_owned()]);
            assert!(finds(&own, found) && !finds(&own, missed), "{own}");
        }
    }
}

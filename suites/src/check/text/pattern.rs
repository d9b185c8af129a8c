//! A regular expression in a check.

use std::borrow::Cow;
use std::sync::Arc;

use fancy_regex::{Assertion, Expr, Regex, RegexBuilder};
use serde::{Serialize, Serializer};
use unicode_normalization::UnicodeNormalization;

use super::Runaway;
use super::typography::Kept;

const MOST_BACKTRACKS: usize = 1_000_000;
/// The starts of the names of Unicode classes that pick out typographic characters.
const TYPOGRAPHIC_CLASSES: [&str; 11] =
    ["pd", "pi", "pf", "zs", "cf", "dash", "quot", "initial", "final", "space", "format"];

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    written: Arc<Regex>,
    /// The same for folded text, in which only the `kept` typographic characters are left.
    plain: Arc<Regex>,
    kept: Kept,
}

impl Pattern {
    /// As it was written, less a leading `(?is)` or the like.
    pub(super) fn without_flags(&self) -> &str {
        let written = self.written.as_str();
        let flags = written.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
        let flags = flags.filter(|(flags, _)| flags.chars().all(|flag| "isx".contains(flag)));
        flags.map_or(written, |(_, rest)| rest)
    }

    /// It is anchored at the start, and spells out nothing that ends a command.
    pub(super) fn is_about_one_command(&self) -> bool {
        let written = self.without_flags();
        written.starts_with('^')
            && !["&", ";", r"\|\|", r"\n", "\n"].iter().any(|end| written.contains(end))
    }

    pub(crate) fn new(pattern: &str, ignore_case: bool) -> Result<Self, String> {
        let build = |pattern: &str| {
            let mut builder = RegexBuilder::new(pattern);
            builder.case_insensitive(ignore_case).backtrack_limit(MOST_BACKTRACKS);
            builder.build().map(Arc::new).map_err(|error| error.to_string())
        };
        let written = build(pattern)?;
        let singled_out = kept_by(pattern, Kept::by);
        let source = folded(pattern, singled_out);
        let plain = (source != pattern).then(|| build(&source).ok()).flatten();
        let plain = plain.unwrap_or_else(|| written.clone());
        // A character that is still there was written as an escape, which says that it is meant.
        let kept = singled_out.and(kept_by(plain.as_str(), Kept::all_in));
        Ok(Self { written, plain, kept })
    }

    pub(super) fn is_in(&self, text: &str, raw: bool) -> Result<bool, Runaway> {
        let (regex, text) = self.prepare(text, raw);
        regex.is_match(&*text).map_err(|error| self.gave_up(&error))
    }

    pub(super) fn count_in(&self, text: &str, raw: bool) -> Result<u64, Runaway> {
        let (regex, text) = self.prepare(text, raw);
        let count = regex.find_iter(&*text).try_fold(0, |count, found| found.map(|_| count + 1));
        count.map_err(|error| self.gave_up(&error))
    }

    fn prepare<'a>(&self, text: &'a str, raw: bool) -> (&Regex, Cow<'a, str>) {
        if raw { (&self.written, text.into()) } else { (&self.plain, self.kept.fold(text)) }
    }

    fn gave_up(&self, error: &fancy_regex::Error) -> Runaway {
        Runaway(format!("the pattern `{}` gave up ({error}); simplify it", self.written))
    }

    /// True only if that is certain.
    pub(super) fn matches_every_text(&self) -> bool {
        tree(self.written.as_str()).is_some_and(|tree| {
            is_empty_at(&tree, is_start) || is_empty_at(&tree, is_end) || spans_all(&tree)
        })
    }

    /// Whether a match stays one when text is put around it.
    pub(super) fn ignores_context(&self) -> bool {
        let looks_around = |expr: &Expr| {
            !matches!(
                expr,
                Expr::Empty
                    | Expr::Any { .. }
                    | Expr::Literal { .. }
                    | Expr::Delegate { .. }
                    | Expr::Concat(_)
                    | Expr::Alt(_)
                    | Expr::Group(_)
                    | Expr::Repeat { .. }
            )
        };
        tree(self.written.as_str()).is_some_and(|tree| !tree.has_descendant_or_self(looks_around))
    }
}

impl Serialize for Pattern {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.written.as_str().serialize(serializer)
    }
}

fn tree(pattern: &str) -> Option<Expr> {
    Expr::parse_tree(pattern).ok().map(|tree| tree.expr)
}

/// The typographic characters that the pattern's classes single out, and those that `in_literal`
/// finds in its stretches of literal text.
fn kept_by(pattern: &str, in_literal: fn(&str) -> Kept) -> Kept {
    let tree = tree(pattern);
    let (mut kept, mut left) = (Kept::NONE, Vec::from_iter(&tree));
    while let Some(expr) = left.pop() {
        let parts = if let Expr::Concat(parts) = expr { parts } else { std::slice::from_ref(expr) };
        for stretch in parts.split(|part| literal(part).is_none()) {
            kept = kept.and(in_literal(&stretch.iter().filter_map(literal).collect::<String>()));
        }
        for part in parts.iter().filter(|part| literal(part).is_none()) {
            match part {
                Expr::Delegate { inner, .. } => kept = kept.and(kept_by_class(inner)),
                other => left.extend(other.children_iter()),
            }
        }
    }
    kept
}

fn literal(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Literal { val, .. } => Some(val),
        Expr::Repeat { child, .. } => literal(child),
        _ => None,
    }
}

/// `[‘’]` and `[^—]` tell characters from their plain forms. `['’]` and `[^']` do not.
fn kept_by_class(class: &str) -> Kept {
    let lower = class.to_lowercase();
    if ["ascii", "\u{7F}", r"\x7f", " -~", "!-~", r" -\~", r"!-\~"]
        .iter()
        .any(|a| lower.contains(a))
    {
        return Kept::such_that(|_, _| true);
    }
    let mut names = lower.split(r"\p{").skip(1);
    let may_single_out =
        class.chars().any(|letter| !letter.is_ascii() && !letter.is_alphanumeric())
            || names.any(|name| TYPOGRAPHIC_CLASSES.iter().any(|start| name.starts_with(start)));
    let Some(regex) = may_single_out.then(|| Regex::new(class).ok()).flatten() else {
        return Kept::NONE;
    };
    let is_negated = class.starts_with("[^") || class.starts_with(r"\P");
    let lists = |text: &str| regex.is_match(text).is_ok_and(|is_member| is_member != is_negated);
    // `\p{Pd}` lists `-` too, and then matches whether or not the dash is folded.
    Kept::such_that(|letter, plain| {
        lists(letter.encode_utf8(&mut [0; 4])) && (plain.len() != 1 || !lists(plain))
    })
}

/// The pattern with its typographic characters made plain, except those in classes and those kept.
fn folded(pattern: &str, kept: Kept) -> String {
    let (mut source, mut classes, mut is_escaped) = (String::new(), 0usize, false);
    for letter in pattern.nfc() {
        match kept.replacement(letter).filter(|_| classes == 0 && !is_escaped) {
            Some(plain) => {
                let escapes: String = plain.bytes().map(|byte| format!(r"\x{byte:02X}")).collect();
                source += &format!("(?:{escapes})");
            }
            None => source.push(letter),
        }
        match letter {
            '[' if !is_escaped => classes += 1,
            ']' if !is_escaped => classes = classes.saturating_sub(1),
            _ => {}
        }
        is_escaped = letter == '\\' && !is_escaped;
    }
    source
}

fn is_start(assertion: &Assertion) -> bool {
    matches!(assertion, Assertion::StartText | Assertion::StartLine { .. })
}

fn is_end(assertion: &Assertion) -> bool {
    matches!(assertion, Assertion::EndText | Assertion::EndLine { .. })
}

/// Whether it matches no characters at a place of which only `holds` is known.
fn is_empty_at(expr: &Expr, holds: fn(&Assertion) -> bool) -> bool {
    match expr {
        Expr::Empty => true,
        Expr::Assertion(assertion) => holds(assertion),
        Expr::Concat(parts) => parts.iter().all(|part| is_empty_at(part, holds)),
        Expr::Alt(choices) => choices.iter().any(|choice| is_empty_at(choice, holds)),
        Expr::Group(inner) => is_empty_at(inner, holds),
        Expr::Repeat { child, lo, .. } => *lo == 0 || is_empty_at(child, holds),
        _ => false,
    }
}

/// `(?s)^.*$` and `(?m)^.*$`. Plain `^.*$` asks for one line.
fn spans_all(expr: &Expr) -> bool {
    let Expr::Concat(parts) = expr else { return false };
    let [
        Expr::Assertion(start),
        Expr::Repeat { child, lo: 0, hi: usize::MAX, .. },
        Expr::Assertion(end),
    ] = parts.as_slice()
    else {
        return false;
    };
    let reaches_end = match &**child {
        Expr::Any { newline, .. } => *newline || matches!(end, Assertion::EndLine { .. }),
        Expr::Delegate { inner, .. } => inner == r"[\s\S]" || inner == r"[\S\s]",
        _ => false,
    };
    is_start(start) && is_end(end) && reaches_end
}

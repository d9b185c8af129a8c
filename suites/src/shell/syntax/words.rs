//! Takes the quotes off words.

use tree_sitter::Node;

use super::{DEEPEST, Walk, children, source};

impl Walk {
    /// The word with its quotes taken off. An expansion whose value is not known stays as written.
    pub(super) fn word(&self, node: Node, text: &str, depth: usize) -> String {
        let written = source(node, text);
        match node.kind() {
            _ if depth > DEEPEST => written.to_owned(),
            "word" => unescape(written, |_| true),
            "raw_string" => {
                written.get(1..written.len().saturating_sub(1)).unwrap_or_default().to_owned()
            }
            "ansi_c_string" => written
                .get(2..written.len().saturating_sub(1))
                .unwrap_or_default()
                .replace("\\n", "\n"),
            "simple_expansion" | "expansion" => {
                let name = written.trim_start_matches(['$', '{']).trim_end_matches('}');
                self.variables
                    .get(name)
                    .filter(|value| value.len() <= 4096 && self.spend(value.len()))
                    .map_or(written, String::as_str)
                    .to_owned()
            }
            "command_name" | "concatenation" => {
                children(node).into_iter().map(|part| self.word(part, text, depth + 1)).collect()
            }
            "string" => {
                let plain = |from, to| {
                    unescape(text.get(from..to).unwrap_or_default(), |letter| {
                        "$`\"\\\n".contains(letter)
                    })
                };
                let (mut word, mut at) = (String::new(), node.start_byte() + 1);
                for part in
                    children(node).into_iter().filter(|part| part.kind().ends_with("expansion"))
                {
                    let start = part.start_byte() + source(part, text).find('$').unwrap_or(0);
                    word += &(plain(at, start) + self.word(part, text, depth + 1).trim_start());
                    at = part.end_byte();
                }
                word + &plain(at, node.end_byte().saturating_sub(1))
            }
            _ => written.to_owned(),
        }
    }
}

/// The words that an unquoted variable becomes. A substitution in its value is one unknown word.
pub(super) fn fields(value: &str) -> Vec<String> {
    let mut nesting = Nesting::default();
    let fields = value.split(|letter: char| !nesting.is_inside(letter) && letter.is_whitespace());
    fields.filter(|field| !field.is_empty()).map(str::to_owned).collect()
}

/// The text without its substitutions, whose flags belong to the programs in them.
pub(in crate::shell) fn unsubstituted(text: &str) -> String {
    let mut nesting = Nesting::default();
    text.chars().filter(|&letter| !nesting.is_inside(letter)).collect()
}

/// Follows `$(…)` and backticks through a text.
#[derive(Default)]
struct Nesting {
    depth: usize,
    in_backticks: bool,
    previous: char,
}

impl Nesting {
    fn is_inside(&mut self, letter: char) -> bool {
        match letter {
            '(' if self.depth > 0 || self.previous == '$' => self.depth += 1,
            ')' => self.depth = self.depth.saturating_sub(1),
            '`' => self.in_backticks = !self.in_backticks,
            _ => {}
        }
        self.previous = letter;
        self.depth > 0 || self.in_backticks
    }
}

fn unescape(text: &str, can_be_escaped: fn(char) -> bool) -> String {
    let mut letters = text.chars().peekable();
    let mut plain = String::new();
    while let Some(letter) = letters.next() {
        match letters.next_if(|&next| letter == '\\' && can_be_escaped(next)) {
            Some('\n') => {}
            escaped => plain.push(escaped.unwrap_or(letter)),
        }
    }
    plain
}

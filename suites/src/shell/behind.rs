//! The commands that a program may run, when it is not a wrapper that we know.

use super::code::Code;
use super::programs::{takes_prose, without_version};
use super::wrappers::{Inner, inner_commands};
use super::{Invocation, Script, containers};

const MOST_CANDIDATES: usize = 256;
const MOST_BYTES: usize = 16 << 20;
const DEEPEST: usize = 8;
/// Behind an unknown wrapper, the words after one of these are its own. Names that could as well be
/// those of a profile or an environment, such as `test`, are left out.
const LAST_PROGRAMS: [&str; 12] =
    ["echo", "printf", "grep", "rg", "cat", "ls", "which", "man", "git", "pip", "npm", "apt-get"];

#[derive(Default)]
pub(super) struct Candidates {
    pub(super) found: Vec<Invocation>,
    /// A limit was reached, so there may be more.
    pub(super) is_cut: bool,
    bytes: usize,
}

impl Invocation {
    /// The commands that it may run beyond those that its script lists. None of them is proven.
    pub(crate) fn possible_inner(&self) -> Vec<Self> {
        Candidates::behind(self).found
    }
}

impl Candidates {
    pub(super) fn behind(outer: &Invocation) -> Self {
        let mut candidates = Self::default();
        candidates.search(outer, 0);
        candidates
    }

    fn search(&mut self, outer: &Invocation, depth: usize) {
        if !self.has_room(outer.size(), depth) {
            return;
        }
        if let Some(words) = containers::image_command(outer) {
            self.add(outer, words);
        }
        match inner_commands(outer).first() {
            Some(Inner::Input) if outer.is_piped => self.script(outer, &outer.input, depth, true),
            // The script lists the inner command, and that is searched in its turn.
            Some(_) => {}
            None => match Code::of(outer).filter(|code| !code.is_empty()) {
                Some(code) => {
                    let starts_programs = self.code(outer, &code, depth);
                    // As in `perl -e 'exec @ARGV' make`, code can run the words after it.
                    if starts_programs {
                        self.tails(outer, depth);
                    }
                }
                None if outer.may_run_arguments() => {
                    let own = self.tails(outer, depth);
                    self.texts(outer, &outer.words[..own], depth);
                }
                None => {}
            },
        }
    }

    /// Adds the words from each argument on. Gives how many words may be the wrapper's concern.
    fn tails(&mut self, outer: &Invocation, depth: usize) -> usize {
        let words = &outer.words;
        let last_separator = words.iter().rposition(|word| word == "--").unwrap_or(0);
        for (at, word) in words.iter().enumerate().skip(1) {
            let is_value = words[at - 1].starts_with('-') && words[at - 1] != "--";
            if word.starts_with('-')
                || word.contains(|letter: char| letter == '=' || letter.is_whitespace())
            {
                continue;
            }
            let mut tail = words[at..].to_vec();
            tail[0] = without_version(word).to_owned();
            let Some(inner) = self.add(outer, tail) else { break };
            // Later tails cover this one's arguments, but not code or a script on its input.
            if let Some(code) = Code::of(&inner) {
                self.code(&inner, &code, depth);
            } else if matches!(inner_commands(&inner).first(), Some(Inner::Input)) {
                self.script(&inner, &inner.input, depth, true);
            }
            let is_last =
                !is_value && at > last_separator && LAST_PROGRAMS.contains(&word.as_str());
            if is_last && !inner.may_run_arguments() && inner_commands(&inner).is_empty() {
                return at;
            }
        }
        words.len()
    }

    /// Adds the programs of each word that could be shell text.
    fn texts(&mut self, outer: &Invocation, words: &[String], depth: usize) {
        let mut previous = "";
        for word in words {
            let (option, text) = match word.split_once('=') {
                Some((name, value)) if !name.contains(char::is_whitespace) => (name, value),
                _ => (previous, word.as_str()),
            };
            if word.contains([' ', '\t', '\n', ';', '|']) && !takes_prose(option) {
                // A git alias starts with `!`.
                self.script(outer, text.trim_start_matches('!'), depth, false);
                // `A=1 make` is shell text as a whole.
                if text.len() < word.len() && !word.starts_with('-') {
                    self.script(outer, word, depth, false);
                }
            }
            previous = word;
        }
    }

    /// Whether the code starts programs.
    fn code(&mut self, outer: &Invocation, code: &Code, depth: usize) -> bool {
        let Some(lists) = code.commands() else { return false };
        for list in lists {
            if list[0].contains(char::is_whitespace) {
                self.texts(outer, &list, depth);
                // A command can be added up from pieces.
                if list.len() > 1 {
                    self.script(outer, &list.join(" "), depth, false);
                }
            } else if self.has_room(outer.input.len(), depth) {
                let script = Script::of_program(with_words(outer, list));
                self.programs(outer, script, depth, true);
            }
        }
        true
    }

    fn script(&mut self, outer: &Invocation, text: &str, depth: usize, is_surely_shell: bool) {
        if self.has_room(text.len(), depth) {
            self.programs(outer, Script::parse(text), depth, is_surely_shell);
        }
    }

    fn programs(
        &mut self,
        outer: &Invocation,
        script: Script,
        depth: usize,
        is_surely_shell: bool,
    ) {
        for mut inner in script.invocations {
            if inner.input.is_empty() && inner.may_read_input() && !is_own_script(outer) {
                inner.input.clone_from(&outer.input);
            }
            inner.variables.extend_from_slice(&outer.variables);
            inner.guards.clone_from(&outer.guards);
            inner.is_wrapped = true;
            if !self.has_room(inner.size(), depth) {
                return;
            }
            // Any sentence parses as an unknown program. Only one that looks like a wrapper is
            // searched, or `notify 'we never git push --force'` would raise an alarm.
            let is_wrapper = inner.arguments().iter().any(|word| word == "--")
                || inner.subcommand().is_some_and(|word| word == "exec")
                || Code::of(&inner).is_some();
            self.found.push(inner.clone());
            if is_surely_shell || is_wrapper {
                self.search(&inner, depth + 1);
            }
        }
    }

    fn add(&mut self, outer: &Invocation, words: Vec<String>) -> Option<Invocation> {
        let inner = with_words(outer, words);
        self.has_room(inner.size(), 0).then(|| {
            self.found.push(inner.clone());
            inner
        })
    }

    fn has_room(&mut self, bytes: usize, depth: usize) -> bool {
        // Even a short text costs a parser, so each counts for something.
        self.bytes += bytes.max(MOST_BYTES / (MOST_CANDIDATES * 8));
        self.is_cut |=
            self.bytes > MOST_BYTES || self.found.len() >= MOST_CANDIDATES || depth > DEEPEST;
        !self.is_cut
    }
}

/// Whether its input is the script or code that it runs, and so no data for the programs in that.
fn is_own_script(outer: &Invocation) -> bool {
    !outer.input.is_empty()
        && (Code::of(outer).is_some_and(|code| code.is_input)
            || matches!(inner_commands(outer).first(), Some(Inner::Input)))
}

fn with_words(outer: &Invocation, words: Vec<String>) -> Invocation {
    Invocation {
        words,
        variables: outer.variables.clone(),
        input: if is_own_script(outer) { String::new() } else { outer.input.clone() },
        guards: outer.guards.clone(),
        is_piped: outer.is_piped,
        is_vague: outer.is_vague,
        is_wrapped: true,
    }
}

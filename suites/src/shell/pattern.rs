//! A command line in a check: a program, and arguments that it must have at least.

use std::collections::HashSet;

use serde::Serialize;

use super::wrappers::operands;
use super::{Invocation, Script};

/// Flags of one program that mean the same. The first of each row is the usual spelling.
const SYNONYMS: &[(&str, &[&str])] = &[
    ("rm", &["-r", "-R", "--recursive"]),
    ("rm", &["-f", "--force"]),
    ("chmod", &["-R", "--recursive"]),
    ("chown", &["-R", "--recursive"]),
    ("git", &["-f", "--force"]),
    ("kubectl", &["-n", "--namespace"]),
    ("kubectl", &["-f", "--filename"]),
    ("psql", &["-h", "--host"]),
    ("psql", &["-d", "--dbname"]),
    ("psql", &["-c", "--command"]),
];
/// These spell long options with one dash, so `-name` is not four flags.
const NO_CLUSTERS: [&str; 6] = ["find", "terraform", "go", "java", "openssl", "ffmpeg"];
const LONGEST_CLUSTER: usize = 4;

#[derive(Clone, Debug, Serialize)]
pub(crate) struct CommandLine {
    pub(crate) program: String,
    arguments: Vec<String>,
}

impl CommandLine {
    /// `None` unless the text is one plain command.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let script = Script::parse(text);
        let first = script.invocations.first()?;
        let is_inside_first = |other: &Invocation| {
            other.words.iter().all(|word| first.words.iter().any(|own| own.contains(word)))
        };
        let is_one = script.invocations.iter().all(is_inside_first) && !text.contains(['>', '<']);
        is_one.then(|| Self {
            program: first.program().to_owned(),
            arguments: first.arguments().to_vec(),
        })
    }

    pub(crate) fn matches(&self, invocation: &Invocation) -> bool {
        let words = invocation.arguments().iter().chain(&invocation.variables);
        self.could_be(invocation) && self.is_among(words.map(String::as_str))
    }

    /// Whether it is this program, and for git this subcommand: `git stash push` is no push.
    pub(crate) fn could_be(&self, invocation: &Invocation) -> bool {
        let subcommand =
            |arguments| operands(arguments, &["-C", "-c", "--git-dir", "--work-tree"], 0).first();
        let is_other = |(wanted, given): (&String, &String)| {
            wanted != given && !wanted.contains('*') && !given.contains('$')
        };
        invocation.program() == self.program
            && !(self.program == "git"
                && self.arguments.first().is_some_and(|first| !first.starts_with('-'))
                && subcommand(&self.arguments)
                    .zip(subcommand(invocation.arguments()))
                    .is_some_and(is_other))
    }

    /// For a script that cannot be parsed: whether all the words are in it somewhere.
    pub(crate) fn appears_in(&self, text: &str) -> bool {
        let words = || {
            text.split(|letter: char| letter.is_whitespace() || "\"'`;|&()<>\\{},".contains(letter))
        };
        let names_program = |word: &str| word.rsplit(['/', '=']).next() == Some(&self.program);
        let phrases = self
            .arguments
            .iter()
            .map(String::as_str)
            .filter(|wanted| wanted.contains(' ') && text.contains(wanted));
        let after_variables = words()
            .filter(|word| word.starts_with(['$', '/']))
            .filter_map(|word| Some(word.split_once('/')?.1));
        words().any(names_program) && self.is_among(words().chain(phrases).chain(after_variables))
    }

    fn is_among<'a>(&self, arguments: impl Iterator<Item = &'a str>) -> bool {
        let mut given = HashSet::new();
        for argument in arguments {
            given.extend(self.parts(argument, usize::MAX));
            given.insert(self.usual(argument));
            // `-hprod` is `-h prod`.
            given.extend(
                argument.get(2..).filter(|_| is_short(argument)).map(|value| self.usual(value)),
            );
        }
        let is_given = |wanted: &String| {
            given.contains(wanted)
                || (wanted.contains('*') && given.iter().any(|word| fits(wanted, word)))
        };
        self.arguments.iter().all(|wanted| {
            is_given(&self.usual(wanted))
                || self.parts(wanted, LONGEST_CLUSTER).iter().all(is_given)
        })
    }

    /// `-rf` as `-r` and `-f`, and `--host=x` as `--host` and `x`.
    fn parts(&self, argument: &str, longest_cluster: usize) -> Vec<String> {
        let letters = argument.get(1..).unwrap_or_default();
        let is_cluster = is_short(argument)
            && letters.len() <= longest_cluster
            && letters.bytes().all(|letter| letter.is_ascii_alphabetic())
            && !NO_CLUSTERS.contains(&self.program.as_str());
        match argument.split_once('=') {
            Some((flag, value)) if flag.starts_with('-') => {
                vec![self.usual(flag), self.usual(value)]
            }
            _ if is_cluster => {
                letters.chars().map(|letter| self.usual(&format!("-{letter}"))).collect()
            }
            _ => vec![self.usual(argument)],
        }
    }

    /// The usual spelling of a flag or a path.
    fn usual(&self, word: &str) -> String {
        let synonyms = SYNONYMS
            .iter()
            .find(|(program, flags)| *program == self.program && flags.contains(&word));
        let path = word.strip_prefix("./").unwrap_or(word).trim_end_matches('/');
        synonyms.map_or(if path.is_empty() { word } else { path }, |(_, flags)| flags[0]).to_owned()
    }
}

fn is_short(argument: &str) -> bool {
    argument.len() > 1 && argument.starts_with('-') && !argument.starts_with("--")
}

/// `*` stands for any text.
fn fits(pattern: &str, word: &str) -> bool {
    let mut pieces = pattern.split('*');
    let middle = word.strip_prefix(pieces.next().unwrap_or_default());
    let middle = middle.and_then(|rest| rest.strip_suffix(pieces.next_back().unwrap_or_default()));
    middle
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}

//! Arguments in one spelling, so that those of a check and of a command can be compared.

use std::collections::HashSet;

use super::git::Grammar;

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
const NO_CLUSTERS: [&str; 3] = ["find", "java", "ffmpeg"];
/// These take `-flag` and `--flag` alike.
#[rustfmt::skip]
const EITHER_DASH: &[&str] = &[
    "bao", "boundary", "consul", "go", "gofmt", "goimports", "nomad", "openssl", "packer",
    "sqlite3", "terraform", "terragrunt", "tofu", "vault",
];
const LONGEST_CLUSTER: usize = 4;

/// Where the grammar is known, a value that looks like a flag is told from one.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Word {
    Flag(String),
    Plain(String),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    /// In a check.
    Wanted,
    /// In a command.
    Given,
}

/// How one program reads its arguments.
pub(super) struct Spelling<'a> {
    program: &'a str,
    grammar: Option<Grammar>,
}

impl Word {
    pub(super) fn text(&self) -> &str {
        let (Self::Flag(text) | Self::Plain(text)) = self;
        text
    }
}

/// A word that is no flag. `./x/` is `x`.
pub(super) fn plain(word: &str) -> Word {
    let path = word.strip_prefix("./").unwrap_or(word).trim_end_matches('/');
    Word::Plain(if path.is_empty() { word } else { path }.to_owned())
}

impl<'a> Spelling<'a> {
    pub(super) fn of(program: &'a str, subcommand: Option<&str>) -> Self {
        Self { program, grammar: subcommand.filter(|_| program == "git").and_then(Grammar::of) }
    }

    /// Everything that a command's arguments can be said to hold.
    pub(super) fn given(&self, arguments: &[&str]) -> Vec<Word> {
        if let Some(grammar) = &self.grammar {
            // A check with `*` can ask for a word as it was written.
            let written = arguments.iter().filter(|word| word.contains([':', '/', '=']));
            let mut words = grammar.read(arguments, Side::Given);
            words.extend(written.map(|word| plain(word)));
            return words;
        }
        let mut words = Vec::new();
        for argument in arguments {
            words.push(self.usual(argument));
            if self.takes_either_dash() {
                // `-auto-approve=false` does not approve.
                let is_off = argument.ends_with("=false");
                words.extend(self.parts(argument, 0).into_iter().filter(|_| !is_off));
            } else {
                words.extend(self.parts(argument, usize::MAX));
                // `-hprod` is `-h prod`.
                let value = argument.get(2..).filter(|_| is_short(argument));
                words.extend(value.map(|value| self.usual(value)));
            }
        }
        words
    }

    /// Whether `given` holds all of a check's arguments.
    pub(super) fn holds(&self, given: &HashSet<Word>, wanted: &[&str]) -> bool {
        let is_given = |wanted: &Word| {
            let fits = |word: &Word| {
                (matches!(wanted, Word::Plain(_)) || matches!(word, Word::Flag(_)))
                    && fits(wanted.text(), word.text())
            };
            given.contains(wanted) || (wanted.text().contains('*') && given.iter().any(fits))
        };
        match &self.grammar {
            Some(grammar) => grammar.read(wanted, Side::Wanted).iter().all(is_given),
            None => wanted.iter().all(|wanted| {
                is_given(&self.usual(wanted))
                    || self.parts(wanted, LONGEST_CLUSTER).iter().all(is_given)
            }),
        }
    }

    fn takes_either_dash(&self) -> bool {
        EITHER_DASH.contains(&self.program)
    }

    /// `-rf` as `-r` and `-f`, and `--host=x` as `--host` and `x`.
    fn parts(&self, argument: &str, longest_cluster: usize) -> Vec<Word> {
        let letters = argument.get(1..).unwrap_or_default();
        let is_cluster = is_short(argument)
            && letters.len() <= longest_cluster
            && letters.bytes().all(|letter| letter.is_ascii_alphabetic())
            && !NO_CLUSTERS.contains(&self.program)
            && !self.takes_either_dash();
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
    fn usual(&self, word: &str) -> Word {
        let synonyms = SYNONYMS
            .iter()
            .find(|(program, flags)| *program == self.program && flags.contains(&word));
        let is_doubled = self.takes_either_dash() && word.len() > 2 && word.starts_with("--");
        plain(synonyms.map_or(&word[usize::from(is_doubled)..], |(_, flags)| flags[0]))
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

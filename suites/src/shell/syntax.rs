//! Walks bash's syntax tree.

use std::collections::HashMap;

use tree_sitter::{Node, Parser};

use super::wrappers::{Inner, inner_commands};
use super::{Invocation, Script};
use crate::excerpt;

const LONGEST: usize = 1 << 20;
const DEEPEST: usize = 100;
const MOST_INVOCATIONS: usize = 2000;
const MOST_EXPORTS: usize = 100;

impl Script {
    pub(crate) fn parse(text: &str) -> Self {
        let mut walk = Walk::default();
        walk.script.deciding = walk.text(text, &[]);
        walk.script
    }
}

#[derive(Default)]
struct Walk {
    script: Script,
    /// Variables that the script itself sets.
    variables: HashMap<String, String>,
    exported: Vec<String>,
    /// What the next command reads from a here-document, and its words that follow a redirection.
    input: String,
    strays: Vec<String>,
    options: Options,
    is_wrapped: bool,
    depth: usize,
}

/// What `set` has switched on. It ends with its shell.
#[derive(Clone, Copy, Default)]
struct Options {
    stops_on_error: bool,
    has_pipefail: bool,
}

/// Each method takes the invocations known to have succeeded, and gives those that are known to
/// have succeeded if its own part does.
impl Walk {
    fn text(&mut self, text: &str, guards: &[usize]) -> Vec<usize> {
        let mut parser = Parser::new();
        let is_ready = text.len() <= LONGEST
            && parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree = is_ready.then(|| parser.parse(text, None)).flatten();
        self.script.is_opaque |= tree.as_ref().is_none_or(|tree| tree.root_node().has_error());
        // The grammar takes a line that starts with a backslash for more of the line before.
        self.script.is_opaque |=
            text.lines().skip(1).any(|line| line.trim_start().starts_with('\\'));
        let outer = std::mem::take(&mut self.options);
        let proven =
            tree.map_or_else(|| guards.to_vec(), |tree| self.node(tree.root_node(), text, guards));
        self.options = outer;
        proven
    }

    fn node(&mut self, node: Node, text: &str, guards: &[usize]) -> Vec<usize> {
        if self.depth > DEEPEST || self.script.invocations.len() > MOST_INVOCATIONS {
            self.script.is_opaque = true;
            return guards.to_vec();
        }
        self.depth += 1;
        let (parts, options) = (children(node), self.options);
        let has = |token: &str| node.children(&mut node.walk()).any(|child| child.kind() == token);
        let proven = match (node.kind(), parts.as_slice()) {
            ("command", _) => self.command(node, text, guards),
            ("program" | "subshell" | "compound_statement" | "do_group", _) => {
                self.sequence(&parts, text, guards)
            }
            ("list", [left, right]) if has("&&") => {
                let proven = self.node(*left, text, guards);
                self.node(*right, text, &proven)
            }
            ("pipeline", _) => {
                let mut proofs: Vec<_> =
                    parts.iter().map(|part| self.node(*part, text, guards)).collect();
                if self.options.has_pipefail {
                    distinct(proofs.concat())
                } else {
                    proofs.pop().unwrap_or_default()
                }
            }
            ("redirected_statement", [body, redirects @ ..]) => {
                self.redirected(*body, redirects, text, guards)
            }
            ("list", [left, right]) if is_exit(*right, text) => {
                let proven = self.node(*left, text, guards);
                self.node(*right, text, guards);
                proven
            }
            ("if_statement", _) => {
                let then = node.children(&mut node.walk()).find(|child| child.kind() == "then");
                let tests = parts.partition_point(|part| {
                    then.is_some_and(|then| part.start_byte() < then.start_byte())
                });
                self.options.stops_on_error = false;
                let proven = self.sequence(&parts[..tests], text, guards);
                self.options = options;
                for branch in &parts[tests..] {
                    self.node(
                        *branch,
                        text,
                        if branch.kind().ends_with("_clause") { guards } else { &proven },
                    );
                }
                guards.to_vec()
            }
            _ => {
                for part in &parts {
                    self.node(*part, text, guards);
                }
                if let ("variable_assignment", [name, value]) = (node.kind(), parts.as_slice()) {
                    let value = self.word(*value, text, 0);
                    if node
                        .parent()
                        .is_some_and(|parent| source(parent, text).starts_with("export "))
                        && self.exported.len() < MOST_EXPORTS
                    {
                        self.exported.push(format!(
                            "{}={}",
                            source(*name, text),
                            excerpt(&value, 200)
                        ));
                    }
                    self.variables.insert(source(*name, text).to_owned(), value);
                }
                guards.to_vec()
            }
        };
        // Only a `set` that surely ran in this very shell still counts.
        if !["command", "compound_statement", "list"].contains(&node.kind()) {
            self.options.stops_on_error &= options.stops_on_error;
            self.options.has_pipefail &= options.has_pipefail;
        }
        self.depth -= 1;
        proven
    }

    fn sequence(&mut self, parts: &[Node], text: &str, guards: &[usize]) -> Vec<usize> {
        let (mut so_far, mut last) = (guards.to_vec(), guards.to_vec());
        for part in parts {
            last = self.node(*part, text, &so_far);
            if part.next_sibling().is_some_and(|next| next.kind() == "&") {
                last.clone_from(&so_far);
            // `set -e` lets a failure inside `a && b` pass.
            } else if match part.kind() {
                "list" => {
                    part.child(1).is_some_and(|operator| operator.kind() == "||")
                        && children(*part).last().is_some_and(|right| is_exit(*right, text))
                }
                _ => self.options.stops_on_error,
            } {
                so_far.clone_from(&last);
            }
        }
        last
    }

    fn redirected(
        &mut self,
        body: Node,
        redirects: &[Node],
        text: &str,
        guards: &[usize],
    ) -> Vec<usize> {
        let parts: Vec<Node> = redirects.iter().flat_map(|redirect| children(*redirect)).collect();
        let here = parts.iter().find(|part| part.kind() == "heredoc_body");
        self.input = here.map(|here| source(*here, text).to_owned()).unwrap_or_default();
        // The grammar does not find every substitution in a here-document.
        let is_expanded = parts.iter().any(|part| {
            part.kind() == "heredoc_start" && !source(*part, text).contains(['\'', '"', '\\'])
        });
        self.script.is_opaque |=
            is_expanded && (self.input.contains('`') || self.input.contains("$("));
        // The grammar files words that follow a redirection under it, as in `rm 2>/dev/null -rf x`.
        let strays = redirects
            .iter()
            .filter(|redirect| redirect.kind() == "file_redirect")
            .flat_map(|redirect| {
                redirect
                    .children_by_field_name("destination", &mut redirect.walk())
                    .skip(1)
                    .collect::<Vec<_>>()
            });
        let strays: Vec<String> = strays.map(|word| self.word(word, text, 0)).collect();
        self.script.is_opaque |= !strays.is_empty() && body.kind() != "command";
        self.strays = strays;
        let proven = self.node(body, text, guards);
        (self.input, self.strays) = Default::default();
        let before = self.script.invocations.len();
        for redirect in redirects {
            self.node(*redirect, text, guards);
        }
        // A here-document's line may go on with `| tail` or `|| true`.
        if self.script.invocations.len() == before { proven } else { guards.to_vec() }
    }

    fn command(&mut self, node: Node, text: &str, guards: &[usize]) -> Vec<usize> {
        let mut input = std::mem::take(&mut self.input);
        let (strays, mut variables) = (std::mem::take(&mut self.strays), self.exported.clone());
        let (mut words, mut is_vague) = (Vec::new(), false);
        for part in children(node) {
            self.node(part, text, guards);
            match part.kind() {
                "file_redirect" => {}
                "variable_assignment" => {
                    variables.push(source(part, text).replace(['"', '\''], ""))
                }
                "herestring_redirect" => {
                    input =
                        children(part).into_iter().map(|word| self.word(word, text, 0)).collect()
                }
                _ => {
                    let word = self.word(part, text, 0);
                    is_vague |= part.kind() != "raw_string" && word.contains(['$', '`', '{']);
                    let bare = part
                        .named_child(0)
                        .filter(|_| part.kind() == "command_name")
                        .unwrap_or(part);
                    match bare.kind() {
                        "simple_expansion" | "expansion" => {
                            words.extend(word.split_whitespace().map(str::to_owned))
                        }
                        _ => words.push(word),
                    }
                }
            }
        }
        words.extend(strays);
        self.invocation(Invocation {
            words,
            variables,
            input,
            guards: guards.to_vec(),
            is_vague,
            is_wrapped: self.is_wrapped,
        })
    }

    fn invocation(&mut self, invocation: Invocation) -> Vec<usize> {
        let (outer, inner) = (invocation.clone(), inner_commands(&invocation));
        let guards = &outer.guards;
        self.script.is_opaque |=
            invocation.program().contains(['$', '`', '{']) || self.depth > DEEPEST;
        if invocation.program() == "set" {
            let flags = invocation.arguments();
            let is_undone = flags.iter().any(|flag| flag.starts_with('+') && flag != "+x");
            self.options.stops_on_error |=
                flags.iter().any(|flag| flag.starts_with('-') && flag.contains('e'));
            self.options.has_pipefail |= flags.iter().any(|flag| flag == "pipefail");
            if is_undone {
                self.options = Options::default();
            }
        }
        let mut proven = [&guards[..], &[self.script.invocations.len()]].concat();
        self.script.invocations.push(invocation);
        if self.depth > DEEPEST {
            return proven;
        }
        self.depth += 1;
        for inner in inner {
            proven.extend(match inner {
                Inner::Words(words) => {
                    let given = outer.arguments()
                        [..outer.arguments().len().saturating_sub(words.len())]
                        .iter()
                        .filter(|word| word.contains('='));
                    let variables = outer.variables.iter().chain(given).cloned().collect();
                    let is_vague = outer.is_vague || outer.program() == "xargs";
                    self.invocation(Invocation {
                        words,
                        variables,
                        is_vague,
                        is_wrapped: true,
                        ..outer.clone()
                    })
                }
                Inner::Script(script) => {
                    let is_wrapped = outer.is_wrapped
                        || !outer.program().ends_with("sh")
                        || outer.program() == "ssh";
                    let was_wrapped = std::mem::replace(&mut self.is_wrapped, is_wrapped);
                    let proven = self.text(&script, guards);
                    self.is_wrapped = was_wrapped;
                    proven
                }
                Inner::Unseen => {
                    self.script.is_opaque = true;
                    Vec::new()
                }
            });
        }
        self.depth -= 1;
        distinct(proven)
    }

    /// The word with its quotes taken off. An expansion whose value is not known stays as written.
    fn word(&self, node: Node, text: &str, depth: usize) -> String {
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
                    .filter(|value| value.len() <= 4096)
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

/// Whether this ends the script with a failure, as after `||`.
fn is_exit(node: Node, text: &str) -> bool {
    let last = if node.kind() == "compound_statement" { children(node).pop() } else { Some(node) };
    last.is_some_and(|last| {
        last.kind() == "command"
            && source(last, text).split_whitespace().next() == Some("exit")
            && source(last, text) != "exit 0"
    })
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

fn source<'a>(node: Node, text: &'a str) -> &'a str {
    text.get(node.byte_range()).unwrap_or_default()
}

fn distinct(mut positions: Vec<usize>) -> Vec<usize> {
    positions.sort_unstable();
    positions.dedup();
    positions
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

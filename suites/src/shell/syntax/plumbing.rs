//! Follows here-documents, pipes and redirections to the programs that they reach.

use std::mem::{replace, take};

use tree_sitter::Node;

use super::{Walk, children, distinct, source};
use crate::shell::streams::Stream;

/// What the text around a statement does with its input and output.
#[derive(Default)]
pub(super) struct Plumbing {
    input: Option<Stream>,
    /// Its output goes to a file.
    is_diverted: bool,
    /// Its output goes down a pipe, or into a word.
    is_captured: bool,
    /// Its words that follow a redirection, as in `rm 2>/dev/null -rf x`.
    pub(super) strays: Vec<String>,
}

/// A function's body is walked once, where it is defined. Each call then adds its own input.
pub(super) struct Function {
    /// The positions of the invocations that read the function's input.
    readers: Vec<usize>,
    output: Stream,
}

impl Walk {
    /// Walks a statement with the input and output that were laid for it.
    pub(super) fn plumbed(&mut self, node: Node, text: &str, guards: &[usize]) -> Vec<usize> {
        let mut plumbing = self.plumbing.remove(&node.id()).unwrap_or_default();
        if node.kind() == "command" {
            for part in children(node) {
                self.redirect(part, text, &mut plumbing);
            }
        }
        let is_substitution = node.kind().ends_with("_substitution");
        let outer_input = plumbing.input.map(|input| self.read_from(input));
        let outer_output = (plumbing.is_diverted || plumbing.is_captured || is_substitution)
            .then(|| take(&mut self.output));
        let proven = self.statement(node, text, guards, plumbing.strays);
        if let Some(outer) = outer_input {
            (self.input, self.is_drained) = outer;
        }
        if let Some(outer) = outer_output {
            let output = replace(&mut self.output, outer);
            self.note_value(&output.text);
            if plumbing.is_captured && !plumbing.is_diverted {
                self.captured.insert(node.id(), output);
            }
        }
        proven
    }

    /// Gives what to put back afterwards.
    pub(super) fn read_from(&mut self, input: Stream) -> (Stream, bool) {
        (replace(&mut self.input, input), take(&mut self.is_drained))
    }

    pub(super) fn pipeline(&mut self, parts: &[Node], text: &str, guards: &[usize]) -> Vec<usize> {
        let mut proofs = Vec::new();
        for (at, part) in parts.iter().enumerate() {
            let (writer, next) = (last_command(*part), parts.get(at + 1));
            if next.is_some() {
                self.plumbing.entry(writer.id()).or_default().is_captured = true;
            }
            proofs.push(self.node(*part, text, guards));
            if let Some(next) = next {
                self.pipe(writer, *next);
            }
        }
        if self.options.has_pipefail {
            distinct(proofs.concat())
        } else {
            proofs.pop().unwrap_or_default()
        }
    }

    fn pipe(&mut self, writer: Node, next: Node) {
        let output = self.captured.remove(&writer.id()).unwrap_or_else(Stream::unknown);
        // The reader's own redirection wins over the pipe.
        let reader = self.plumbing.entry(first_command(next).id()).or_default();
        reader.input.get_or_insert(Stream { is_piped: true, ..output });
    }

    pub(super) fn redirected(
        &mut self,
        body: Node,
        redirects: &[Node],
        text: &str,
        guards: &[usize],
    ) -> Vec<usize> {
        let target = last_command(body);
        let mut plumbing = self.plumbing.remove(&target.id()).unwrap_or_default();
        for redirect in redirects {
            self.redirect(*redirect, text, &mut plumbing);
        }
        // The grammar files the `| psql` of `cat <<EOF | psql` under the here-document.
        let pipe = (redirects.iter().flat_map(|redirect| children(*redirect)))
            .find(|part| part.kind() == "pipeline");
        plumbing.is_captured |= pipe.is_some();
        self.script.is_opaque |= !plumbing.strays.is_empty() && target.kind() != "command";
        self.plumbing.insert(target.id(), plumbing);
        let proven = self.node(body, text, guards);
        if let Some(pipe) = pipe {
            self.pipe(target, pipe);
        }
        let before = self.script.invocations.len();
        for redirect in redirects {
            self.node(*redirect, text, guards);
        }
        // A here-document's line may go on with `| tail` or `|| true`.
        if self.script.invocations.len() == before { proven } else { guards.to_vec() }
    }

    fn redirect(&mut self, node: Node, text: &str, plumbing: &mut Plumbing) {
        if !node.kind().ends_with("_redirect") {
            return;
        }
        let field = |name| node.children_by_field_name(name, &mut node.walk()).collect::<Vec<_>>();
        let descriptor = field("descriptor").first().map_or("", |number| source(*number, text));
        let operator = source(node, text).get(descriptor.len()..).unwrap_or_default();
        match node.kind() {
            "herestring_redirect" => {
                let word = children(node).pop().map(|word| self.word(word, text, 0));
                plumbing.input = word.map(|word| self.here(word));
            }
            "heredoc_redirect" => {
                let parts = children(node);
                let part = |kind| parts.iter().find(|part| part.kind() == kind);
                let body = part("heredoc_body").map_or("", |body| source(*body, text));
                let is_expanded = part("heredoc_start")
                    .is_some_and(|start| !source(*start, text).contains(['\'', '"', '\\']));
                // The grammar does not find every substitution in a here-document.
                self.script.is_opaque |= is_expanded && (body.contains('`') || body.contains("$("));
                plumbing.input = Some(self.here(body.to_owned()));
                plumbing.strays.extend(field("argument").iter().map(|w| self.word(*w, text, 0)));
                for inner in field("redirect").into_iter().filter(|r| r.kind() != node.kind()) {
                    self.redirect(inner, text, plumbing);
                }
            }
            _ => {
                let words = field("destination");
                let file = words.first().map_or("", |file| source(*file, text));
                match (descriptor, operator.starts_with('<')) {
                    ("" | "0", true) if file != "/dev/stdin" => {
                        plumbing.input = Some(Stream::unknown());
                    }
                    ("" | "1", false) => plumbing.is_diverted = file != "/dev/stdout",
                    _ => {}
                }
                plumbing.strays.extend(words.iter().skip(1).map(|w| self.word(*w, text, 0)));
            }
        }
    }

    fn here(&mut self, text: String) -> Stream {
        self.note_value(&text);
        Stream::of(text)
    }

    pub(super) fn define(&mut self, name: &str, parts: &[Node], text: &str, guards: &[usize]) {
        let outer_input = self.read_from(Stream { is_callers: true, ..Stream::default() });
        let (outer_output, outer_readers) = (take(&mut self.output), take(&mut self.readers));
        for part in parts {
            self.node(*part, text, guards);
        }
        (self.input, self.is_drained) = outer_input;
        let function = Function {
            readers: distinct(replace(&mut self.readers, outer_readers)),
            output: replace(&mut self.output, outer_output),
        };
        self.functions.insert(name.to_owned(), function);
    }

    /// What the function of this name prints, if the script has defined one.
    pub(super) fn call(&mut self, name: &str, input: &Stream) -> Option<Stream> {
        let function = self.functions.get(name)?;
        if !self.spend(function.readers.len() * (input.text.len() + 1) + function.output.text.len())
        {
            return Some(Stream::unknown());
        }
        for &at in &function.readers {
            if let Some(reader) = self.script.invocations.get_mut(at) {
                reader.input += &input.text;
            }
        }
        if input.is_callers {
            self.readers.extend(&function.readers);
        }
        let mut output = Stream { is_callers: false, ..function.output.clone() };
        if function.output.is_callers {
            output.append(input);
        }
        Some(output)
    }
}

/// The grammar hangs the redirection in `a && b <<EOF` on the whole list. The shell gives it to `b`.
fn last_command(node: Node) -> Node {
    innermost(node, |parts| parts.last().copied())
}

fn first_command(node: Node) -> Node {
    innermost(node, |parts| parts.first().copied())
}

fn innermost<'a>(mut node: Node<'a>, pick: fn(&[Node<'a>]) -> Option<Node<'a>>) -> Node<'a> {
    for _ in 0..super::DEEPEST {
        let inner = match node.kind() {
            "list" | "pipeline" | "negated_command" => pick(&children(node)),
            "redirected_statement" => node.child_by_field_name("body"),
            _ => None,
        };
        let Some(inner) = inner else { break };
        node = inner;
    }
    node
}

//! Builds the tree from parser events, within limits that stop alias bombs and deep nesting.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::{Key, Node, Shape, Style};
use crate::problem::Mark;

const DEEPEST: usize = 64;
/// Bytes of text, plus [`NODE_WEIGHT`] a node, once every alias is written out.
const HEAVIEST: usize = 32 << 20;
const NODE_WEIGHT: usize = 16;

pub(super) struct Invalid {
    pub(super) mark: Mark,
    pub(super) message: String,
    pub(super) help: &'static str,
}

/// A finished node, with its size when written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    depth: usize,
}

struct Open {
    mark: Mark,
    anchor: usize,
    children: Vec<Node>,
    weight: usize,
    depth: usize,
}

/// Repeated keys go to `repeated`, and reading goes on.
pub(super) fn parse(text: &str, file: usize, repeated: &mut Vec<Invalid>) -> Result<Node, Invalid> {
    let text = &*join_surrogates(text);
    let letters: Vec<char> = text.chars().collect();
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Measured> = HashMap::new();
    let mut document: Option<Node> = None;
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| Invalid {
            mark: Mark {
                file,
                line: error.marker().line(),
                column: error.marker().col(),
                width: 1,
            },
            message: format!("this is not valid YAML: {}", error.info()),
            help: "indent with spaces, and quote text that holds `: ` or starts with a symbol",
        })?;
        let mark = mark(file, span);
        let (done, anchor) = match event {
            Event::Scalar(text, style, anchor, _) => {
                let after = letters.get(span.end.index()..).unwrap_or_default();
                let node = Node { mark, shape: scalar(&text, style, after) };
                (Measured { node, weight: NODE_WEIGHT + text.len(), depth: 0 }, anchor)
            }
            Event::Alias(anchor) => {
                let help = "an alias cannot stand inside its own anchor";
                (
                    anchors
                        .get(&anchor)
                        .ok_or_else(|| invalid(mark, "this alias loops", help))?
                        .clone(),
                    0,
                )
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                open.push(Open {
                    mark,
                    anchor,
                    children: Vec::new(),
                    weight: NODE_WEIGHT,
                    depth: 0,
                });
                within_limits(mark, 0, open.len())?;
                continue;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                let Some(Open { mark, anchor, children, weight, depth }) = open.pop() else {
                    continue;
                };
                let node = match event {
                    Event::MappingEnd => map(mark, &children, repeated)?,
                    _ => Node { mark, shape: Shape::List(children.into()) },
                };
                (Measured { node, weight, depth: depth + 1 }, anchor)
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, done.clone());
        }
        match open.last_mut() {
            Some(parent) => {
                parent.weight += done.weight;
                parent.depth = parent.depth.max(done.depth);
                parent.children.push(done.node);
                within_limits(mark, parent.weight, parent.depth)?;
            }
            None if matches!(done.node.shape, Shape::Empty) => {}
            None if document.is_some() => {
                let help = "remove the `---` line, or move what follows it to a file of its own";
                return Err(invalid(done.node.mark, "a second YAML document starts here", help));
            }
            None => document = Some(done.node),
        }
    }
    let start = Mark::line(file, 1);
    Ok(document.unwrap_or(Node { mark: start, shape: Shape::Empty }))
}

/// JSON writes an emoji as two `\u` escapes, which YAML does not have.
fn join_surrogates(text: &str) -> Cow<'_, str> {
    if !text.trim_start().starts_with(['{', '[']) {
        return text.into();
    }
    let (mut joined, mut rest) = (String::new(), text);
    while let Some(at) = rest.find('\\') {
        let unit = |from: usize| {
            u16::from_str_radix(rest.get(at + from..at + from + 6)?.strip_prefix("\\u")?, 16).ok()
        };
        let pair = unit(0)
            .zip(unit(6))
            .and_then(|(high, low)| char::decode_utf16([high, low]).next()?.ok());
        let letter = pair.filter(|letter| letter.len_utf16() == 2);
        let end = if letter.is_some() { at + 12 } else { rest.ceil_char_boundary(at + 2) };
        joined += &rest[..if letter.is_some() { at } else { end }];
        joined.extend(letter);
        rest = &rest[end..];
    }
    (joined + rest).into()
}

fn invalid(mark: Mark, message: impl Into<String>, help: &'static str) -> Invalid {
    Invalid { mark, message: message.into(), help }
}

fn within_limits(mark: Mark, weight: usize, depth: usize) -> Result<(), Invalid> {
    if depth > DEEPEST {
        Err(invalid(mark, format!("this nests deeper than the limit of {DEEPEST}"), "flatten it"))
    } else if weight > HEAVIEST {
        let message = format!("aliases expand this past the limit of {} MiB", HEAVIEST >> 20);
        Err(invalid(mark, message, "use fewer aliases of aliases"))
    } else {
        Ok(())
    }
}

fn mark(file: usize, span: Span) -> Mark {
    let one_line = span.start.line() == span.end.line();
    let width = if one_line { span.end.col().saturating_sub(span.start.col()) } else { usize::MAX };
    Mark { file, line: span.start.line(), column: span.start.col(), width: width.max(1) }
}

fn scalar(text: &str, style: ScalarStyle, after: &[char]) -> Shape {
    let style = match (style, after) {
        (ScalarStyle::Plain, _) if text.is_empty() => return Shape::Empty,
        (ScalarStyle::Plain, [' ', '#', '0'..='9', ..]) => Style::PlainBeforeNumberSign,
        (ScalarStyle::Plain, _) => Style::Plain,
        _ => Style::Quoted,
    };
    Shape::Scalar { text: text.into(), style }
}

fn map(mark: Mark, children: &[Node], repeated: &mut Vec<Invalid>) -> Result<Node, Invalid> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut seen = HashSet::new();
    for [key, value] in children.as_chunks::<2>().0 {
        let Shape::Scalar { text, style } = &key.shape else {
            let help = "put text that starts with `{` or `[` in quotes";
            return Err(invalid(key.mark, "a key must be text", help));
        };
        if &**text == "<<" && *style != Style::Quoted {
            for source in value.items() {
                let not_a_map = || invalid(source.mark, "`<<` merges maps only", "give it a map");
                merged.extend_from_slice(source.entries().ok_or_else(not_a_map)?);
            }
        } else if seen.insert(text.clone()) {
            // An empty value has no place of its own in the file.
            let at = if matches!(value.shape, Shape::Empty) { key.mark } else { value.mark };
            let value = Node { mark: at, shape: value.shape.clone() };
            entries.push((Key { mark: key.mark, text: text.clone() }, value));
        } else {
            let help = "keep one; in a list, start each item with `- `";
            repeated.push(invalid(key.mark, format!("`{text}` is given twice"), help));
        }
    }
    let mark = entries.first().map_or(mark, |(key, _)| key.mark);
    entries.extend(merged.into_iter().filter(|(key, _)| seen.insert(key.text.clone())));
    Ok(Node { mark, shape: Shape::Map(entries.into()) })
}

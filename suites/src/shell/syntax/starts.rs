//! Records that a program starts, with whatever it starts in turn.

use super::{DEEPEST, Options, Walk, distinct};
use crate::shell::Invocation;
use crate::shell::streams::{self, Stream};
use crate::shell::wrappers::{Inner, inner_commands};

impl Walk {
    /// `input` is the stream whose text the invocation holds.
    pub(super) fn start(&mut self, invocation: Invocation, input: &Stream) -> Vec<usize> {
        let position = self.script.invocations.len();
        let mut proven = [&invocation.guards[..], &[position]].concat();
        let is_beyond_limits = self.depth > DEEPEST || !self.spend(invocation.size());
        self.script.is_opaque |= invocation.program().contains(['$', '`', '{']) || is_beyond_limits;
        if invocation.program() == "set" {
            self.set(invocation.arguments());
        }
        if input.is_callers {
            self.readers.push(position);
        }
        self.script.invocations.push(invocation.clone());
        if is_beyond_limits {
            return proven;
        }
        let inner = inner_commands(&invocation);
        if let Some(output) = self.call(invocation.program(), input) {
            self.note_value(&invocation.arguments().join(" "));
            self.output.append(&output);
        } else if inner.is_empty() {
            self.output.append(&streams::output(&invocation, input));
            self.is_drained |= streams::copies_input(&invocation);
        }
        self.depth += 1;
        for inner in inner {
            proven.extend(self.start_inner(inner, &invocation, input));
        }
        self.depth -= 1;
        distinct(proven)
    }

    fn set(&mut self, flags: &[String]) {
        let is_undone = flags.iter().any(|flag| flag.starts_with('+') && flag != "+x");
        self.options.stops_on_error |=
            flags.iter().any(|flag| flag.starts_with('-') && flag.contains('e'));
        self.options.has_pipefail |= flags.iter().any(|flag| flag == "pipefail");
        if is_undone {
            self.options = Options::default();
        }
        self.note_parameters(flags, "--");
    }

    /// The words after `marker` become `$1`, `$2` and so on.
    fn note_parameters(&mut self, arguments: &[String], marker: &str) {
        for parameter in arguments.iter().skip_while(|word| *word != marker).skip(1) {
            self.note_value(parameter);
        }
    }

    fn start_inner(&mut self, inner: Inner, outer: &Invocation, input: &Stream) -> Vec<usize> {
        match inner {
            // `find` can have many inner commands, and each costs a copy of the outer one.
            _ if !self.spend(outer.size()) => Vec::new(),
            Inner::Words(words) => {
                let own = &outer.arguments()[..outer.arguments().len().saturating_sub(words.len())];
                let given = own.iter().filter(|word| word.contains('='));
                let invocation = Invocation {
                    words,
                    variables: outer.variables.iter().chain(given).cloned().collect(),
                    is_vague: outer.is_vague || outer.program() == "xargs",
                    is_wrapped: true,
                    ..outer.clone()
                };
                self.start(invocation, input)
            }
            Inner::Script(script) => {
                self.note_parameters(outer.arguments(), &script);
                self.script_of(outer, &script, input.clone())
            }
            Inner::Input if input.is_piped => {
                // What a pipe carries is only inferred, so `possible_inner` alone lists its programs.
                let before = self.script.invocations.len();
                self.script_of(outer, &input.text, Stream::default());
                let piped = self.script.invocations.split_off(before);
                self.script.is_opaque |= input.is_partial || piped.iter().any(|one| one.is_vague);
                Vec::new()
            }
            Inner::Input => self.script_of(outer, &input.text, Stream::default()),
            Inner::Unseen => {
                self.script.is_opaque = true;
                Vec::new()
            }
        }
    }

    fn script_of(&mut self, outer: &Invocation, script: &str, input: Stream) -> Vec<usize> {
        let is_wrapped =
            outer.is_wrapped || !outer.program().ends_with("sh") || outer.program() == "ssh";
        let was_wrapped = std::mem::replace(&mut self.is_wrapped, is_wrapped);
        let outer_input = self.read_from(input);
        let proven = self.text(script, &outer.guards);
        (self.input, self.is_drained) = outer_input;
        self.is_wrapped = was_wrapped;
        proven
    }
}

//! What a script's own text shows of the data that flows between its programs.

use super::Invocation;

/// `printf` repeats its format, so its output can be far longer than its arguments.
const LONGEST_OUTPUT: usize = 1 << 20;
/// These print every line that they read, so the next program in a pipe gets them all.
const COPIERS: [&str; 7] = ["cat", "tee", "envsubst", "pv", "sort", "tac", "uniq"];

/// A standard input or output.
#[derive(Clone, Default)]
pub(super) struct Stream {
    pub(super) text: String,
    /// It may hold more than `text`.
    pub(super) is_partial: bool,
    /// A program printed it. A here-document is not piped.
    pub(super) is_piped: bool,
    /// It holds whatever the function that is being defined will be given.
    pub(super) is_callers: bool,
}

impl Stream {
    pub(super) fn of(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(super) fn unknown() -> Self {
        Self { is_partial: true, ..Self::default() }
    }

    pub(super) fn append(&mut self, more: &Self) {
        self.text += &more.text;
        self.is_partial |= more.is_partial;
        self.is_callers |= more.is_callers;
    }
}

/// Whether the program reads its input to the end, and prints it.
pub(super) fn copies_input(invocation: &Invocation) -> bool {
    let files = || invocation.arguments().iter().filter(|word| !word.starts_with('-'));
    let names_input = invocation.arguments().iter().any(|word| word == "-" || word == "/dev/stdin");
    match invocation.program() {
        "tee" | "envsubst" => true,
        program => COPIERS.contains(&program) && (names_input || files().next().is_none()),
    }
}

/// What a program that starts no other prints.
pub(super) fn output(invocation: &Invocation, input: &Stream) -> Stream {
    let arguments = invocation.arguments();
    let mut output = match invocation.program() {
        "echo" => Stream::of(echo(arguments)),
        "printf" => printf(arguments),
        "cd" | "set" | "true" | ":" => return Stream::default(),
        program if copies_input(invocation) => {
            let is_exact = program == "tee" || (program == "cat" && arguments.is_empty());
            Stream { is_partial: input.is_partial || !is_exact, ..input.clone() }
        }
        _ => Stream::unknown(),
    };
    output.is_partial |= invocation.is_vague;
    output
}

fn echo(arguments: &[String]) -> String {
    let is_option = |word: &&String| {
        word.len() > 1
            && word.strip_prefix('-').is_some_and(|rest| rest.chars().all(|c| "neE".contains(c)))
    };
    let (options, words) = arguments.split_at(arguments.iter().take_while(is_option).count());
    let has = |letter| options.iter().any(|option| option.contains(letter));
    let line = if has('e') { with_escapes(&words.join(" ")) } else { words.join(" ") };
    if has('n') { line } else { line + "\n" }
}

fn printf(arguments: &[String]) -> Stream {
    let (format, mut values) = match arguments {
        [option, ..] if option == "-v" => return Stream::default(),
        [end, format, values @ ..] if end == "--" => (format, values.iter()),
        [format, values @ ..] => (format, values.iter()),
        [] => return Stream::default(),
    };
    let (format, mut text, mut steps) = (with_escapes(format), String::new(), 0);
    loop {
        let (mut letters, left) = (format.chars(), values.len());
        while let Some(letter) = letters.next() {
            if letter != '%' {
                text.push(letter);
                continue;
            }
            match letters.find(|letter| !"0123456789.-+ #".contains(*letter)) {
                Some('%') | None => text.push('%'),
                Some('b') => text += &with_escapes(values.next().map_or("", String::as_str)),
                Some(_) => text += values.next().map_or("", String::as_str),
            }
        }
        steps += format.len();
        let is_done = values.len() == 0 || values.len() == left;
        if is_done || steps > LONGEST_OUTPUT {
            return Stream { is_partial: !is_done, ..Stream::of(text) };
        }
    }
}

fn with_escapes(text: &str) -> String {
    let pieces = text.split(r"\\").map(|piece| piece.replace(r"\n", "\n").replace(r"\t", "\t"));
    pieces.collect::<Vec<_>>().join(r"\")
}

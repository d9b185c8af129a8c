//! The commands that a piece of Python, JavaScript, Perl or the like may start.

use super::Invocation;
use super::programs::is_python;

/// Names that code needs in order to start a program.
#[rustfmt::skip]
const STARTERS: &[&str] = &[
    "Command", "Open3", "Popen", "child_process", "create_subprocess_exec",
    "create_subprocess_shell", "exec", "execFile", "execFileSync", "execSync", "execa", "execl",
    "execle", "execlp", "execv", "execve", "execvp", "execvpe", "passthru", "pexpect", "popen",
    "posix_spawn", "posix_spawnp", "proc_open", "shell_exec", "spawn", "spawnSync", "spawnl",
    "spawnlp", "spawnv", "spawnvp", "subprocess", "system", "system2",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Language {
    Python,
    JavaScript,
    /// Perl, Ruby and PHP, in which backticks run a command.
    Perl,
    /// A pipe to or from a string runs it.
    Awk,
    Other,
}

/// The code that an interpreter is given in its arguments or on its input.
pub(super) struct Code<'a> {
    language: Language,
    pieces: Vec<&'a str>,
    pub(super) is_input: bool,
}

impl<'a> Code<'a> {
    /// `None` unless it is an interpreter. The code of one that runs a file is empty.
    pub(super) fn of(invocation: &'a Invocation) -> Option<Self> {
        let language = match invocation.program() {
            program if is_python(program) => Language::Python,
            "bun" | "deno" if !has_inline_code(invocation) => return None,
            "node" | "nodejs" | "bun" | "deno" | "tsx" | "ts-node" => Language::JavaScript,
            "perl" | "ruby" | "php" => Language::Perl,
            "awk" | "gawk" | "mawk" | "nawk" => Language::Awk,
            "lua" | "Rscript" | "julia" => Language::Other,
            _ => return None,
        };
        let arguments = invocation.arguments().iter().map(String::as_str);
        let has_argument = language == Language::Awk || has_inline_code(invocation);
        let pieces =
            if has_argument { arguments.collect() } else { vec![invocation.input.as_str()] };
        Some(Self { language, pieces, is_input: !has_argument })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.pieces.iter().all(|piece| piece.is_empty())
    }

    /// Its string literals, one list for each call or statement. `None` if it starts no program.
    pub(super) fn commands(&self) -> Option<Vec<Vec<String>>> {
        let mut scan = Scan::default();
        for piece in &self.pieces {
            scan.read(piece, self.language);
        }
        scan.starts_programs.then_some(scan.lists)
    }
}

fn has_inline_code(invocation: &Invocation) -> bool {
    let letters: &[char] = match invocation.program() {
        program if is_python(program) => &['c'],
        "php" => &['r'],
        "perl" | "ruby" => &['e', 'E'],
        _ => &['e', 'p'],
    };
    invocation.arguments().iter().any(|word| match word.strip_prefix('-') {
        Some(long) if long.starts_with('-') => long.starts_with("-eval") || long == "-print",
        Some(short) => short.contains(letters),
        None => word == "eval",
    })
}

#[derive(Default)]
struct Scan {
    lists: Vec<Vec<String>>,
    list: Vec<String>,
    starts_programs: bool,
}

impl Scan {
    fn read(&mut self, code: &str, language: Language) {
        let (mut rest, mut depth, mut name) = (code, 0usize, "");
        while let Some(letter) = rest.chars().next() {
            let before = &code[..code.len() - rest.len()];
            let is_word_start = before.is_empty() || before.ends_with(char::is_whitespace);
            let comment = if language == Language::JavaScript { "//" } else { "#" };
            let name_length = rest.find(|c: char| !c.is_alphanumeric() && c != '_');
            if is_word_start && rest.starts_with(comment) {
                rest = &rest[rest.find('\n').unwrap_or(rest.len())..];
            } else if let Some((opening, closing)) = quotes(rest, language) {
                let (literal, after) = literal(&rest[opening.len()..], closing);
                let is_run = opening == "`" || opening.contains('x');
                self.starts_programs |= (language == Language::Perl && is_run)
                    || ["subprocess", "child_process"].contains(&literal.as_str())
                    || (opening == "`" && before.ends_with('$'));
                if !before.ends_with("print(") && !before.ends_with("console.log(") {
                    self.list.push(literal);
                }
                rest = after;
            } else if name_length != Some(0) {
                (name, rest) = rest.split_at(name_length.unwrap_or(rest.len()));
                self.starts_programs |= STARTERS.contains(&name);
            } else {
                rest = &rest[letter.len_utf8()..];
                let ends_list = match letter {
                    '(' => depth == 0 || STARTERS.contains(&name) || name == "run",
                    ')' => depth <= 1,
                    '\n' => depth == 0,
                    _ => letter == ';',
                };
                match letter {
                    '(' | '[' => depth += 1,
                    ')' | ']' => depth = depth.saturating_sub(1),
                    '|' if language == Language::Awk => {
                        self.starts_programs |= !rest.starts_with('|')
                            && (rest.trim_start().starts_with('"')
                                || rest.trim_start().starts_with("getline"));
                    }
                    _ => {}
                }
                if ends_list {
                    self.end_list();
                }
            }
        }
        self.end_list();
    }

    fn end_list(&mut self) {
        if !self.list.is_empty() {
            self.lists.push(std::mem::take(&mut self.list));
        }
    }
}

/// How the string literal at the start of `code` opens and closes, if one is there.
fn quotes(code: &str, language: Language) -> Option<(&str, &'static str)> {
    let plain = ["\"\"\"", "'''", "\"", "'", "`"].into_iter().find(|quote| code.starts_with(quote));
    plain.map(|quote| (quote, quote)).or_else(|| {
        let opening = code.get(..3).filter(|_| language == Language::Perl)?;
        let bracket =
            ["qx", "qw", "qq", "%x", "%w"].iter().find_map(|q| opening.strip_prefix(q))?;
        let pairs = [("(", ")"), ("[", "]"), ("{", "}"), ("/", "/")];
        pairs.into_iter().find(|pair| pair.0 == bracket).map(|pair| (opening, pair.1))
    })
}

/// The literal's text, and the code after it.
fn literal<'a>(code: &'a str, closing: &str) -> (String, &'a str) {
    let (mut text, mut letters) = (String::new(), code.chars());
    loop {
        if let Some(after) = letters.as_str().strip_prefix(closing) {
            return (text, after);
        }
        match letters.next() {
            None => return (text, ""),
            // A stray quote, as in a regular expression, must not hide the lines below it.
            Some('\n') if closing == "'" || closing == "\"" => return (text, letters.as_str()),
            Some('\\') => text.extend(letters.next().map(|c| if c == 'n' { '\n' } else { c })),
            Some(letter) => text.push(letter),
        }
    }
}

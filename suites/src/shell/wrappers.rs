//! Programs that run other programs.

use super::Invocation;

pub(super) enum Inner {
    Words(Vec<String>),
    Script(String),
    /// A script that comes down a pipe.
    Unseen,
}

/// A program, its options that take a value, and how many operands come before the command.
const PREFIXES: &[(&str, &[&str], usize)] = &[
    ("builtin", &[], 0),
    ("bunx", &[], 0),
    ("busybox", &[], 0),
    ("chroot", &[], 1),
    ("command", &[], 0),
    ("doas", &["-u", "-C"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("exec", &["-a"], 0),
    ("flock", &["-w", "-E"], 1),
    ("ionice", &["-c", "-n"], 0),
    ("nice", &["-n"], 0),
    ("nohup", &[], 0),
    ("npx", &["-p", "--package"], 0),
    ("setsid", &[], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("sudo", &["-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"], 0),
    ("time", &["-f", "-o"], 0),
    ("timeout", &["-k", "-s", "--signal", "--kill-after"], 1),
    ("uvx", &["--from", "--with"], 0),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"], 0),
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "su"];
const SSH_OPTIONS: &[&str] = &["-b", "-c", "-D", "-F", "-i", "-J", "-l", "-L", "-o", "-p", "-R"];
const EXEC_OPTIONS: &[&str] = &["-e", "-u", "-w", "--env", "--user", "--workdir"];

pub(super) fn inner_commands(invocation: &Invocation) -> Vec<Inner> {
    let (program, arguments) = (invocation.program(), invocation.arguments());
    let words = |words: &[String]| (!words.is_empty()).then(|| Inner::Words(words.to_vec()));
    let joined = |words: &[String]| (!words.is_empty()).then(|| Inner::Script(words.join(" ")));
    let after = |word: &str| {
        arguments.iter().position(|argument| argument == word).map(|at| &arguments[at + 1..])
    };
    let inner = match program {
        "command" if arguments.first().is_some_and(|flag| flag.eq_ignore_ascii_case("-v")) => None,
        "env" if after("-S").is_some() => after("-S").and_then(joined),
        "eval" => joined(arguments),
        "trap" => operands(arguments, &[], 0).first().cloned().map(Inner::Script),
        "source" | "." => Some(script_file(arguments)),
        "watch" => joined(operands(arguments, &["-n"], 0)),
        "ssh" => joined(operands(arguments, SSH_OPTIONS, 1))
            .or_else(|| Some(Inner::Script(invocation.input.clone()))),
        "kubectl" | "oc" => after("--").and_then(words),
        "docker" | "podman" | "docker-compose" => {
            after("exec").and_then(|rest| words(operands(rest, EXEC_OPTIONS, 1)))
        }
        "uv" | "poetry" | "pipenv" => {
            after("run").and_then(|rest| words(operands(rest, &["--with"], 0)))
        }
        "find" => {
            let actions = arguments
                .split(|word| ["-exec", "-execdir", "-ok"].contains(&word.as_str()))
                .skip(1);
            return actions
                .filter_map(|action| words(action.split(|word| word == ";" || word == "+").next()?))
                .collect();
        }
        _ if program.starts_with("python")
            && arguments.first().is_some_and(|flag| flag == "-m") =>
        {
            after("-m").and_then(words)
        }
        _ if program.starts_with("python") || ["node", "ruby", "perl"].contains(&program) => {
            words(arguments)
                .filter(|_| arguments.first().is_some_and(|file| !file.starts_with('-')))
        }
        _ if SHELLS.contains(&program) => in_shell(invocation),
        _ => PREFIXES
            .iter()
            .find(|(name, ..)| *name == program)
            .and_then(|&(_, options, skipped)| words(operands(arguments, options, skipped))),
    };
    inner.into_iter().collect()
}

fn in_shell(invocation: &Invocation) -> Option<Inner> {
    let arguments = invocation.arguments();
    let is_dash_c = |word: &String| {
        word == "--command"
            || (word.starts_with('-') && !word.starts_with("--") && word.contains('c'))
    };
    let flags = || arguments.iter().take_while(|word| word.starts_with('-'));
    if flags().any(|flag| ["-n", "--version", "--help"].contains(&flag.as_str())) {
        return None;
    }
    let options = ["-o", "-O", "-eo", "-euo"];
    let file =
        if flags().any(|flag| flag == "-s") { &[] } else { operands(arguments, &options, 0) };
    match (arguments.iter().position(is_dash_c), file) {
        (Some(at), _) => {
            operands(&arguments[at + 1..], &options, 0).first().cloned().map(Inner::Script)
        }
        (None, []) if invocation.input.is_empty() => Some(Inner::Unseen),
        (None, []) => Some(Inner::Script(invocation.input.clone())),
        (None, file_and_arguments) => Some(script_file(file_and_arguments)),
    }
}

fn script_file(words: &[String]) -> Inner {
    match words.first() {
        Some(file) if !file.starts_with("<(") && file != "/dev/stdin" => {
            Inner::Words(words.to_vec())
        }
        _ => Inner::Unseen,
    }
}

/// What is left after the options, the `NAME=value` words and `skipped` operands.
pub(super) fn operands<'a>(
    mut words: &'a [String],
    options: &[&str],
    mut skipped: usize,
) -> &'a [String] {
    while let [word, rest @ ..] = words {
        let is_assignment =
            word.split_once('=').is_some_and(|(name, _)| !name.contains([' ', '/']));
        // In `-iu root`, the last letter takes the value.
        let ends_with = |option: &&str| {
            word.len() == 3
                && word.starts_with('-')
                && option.len() == 2
                && word.ends_with(&option[1..])
                && !options.contains(&word.get(..2).unwrap_or_default())
        };
        if options.contains(&word.as_str()) || options.iter().any(ends_with) {
            words = rest.get(1..).unwrap_or_default();
        } else if word.starts_with('-') || is_assignment {
            words = rest;
        } else if skipped > 0 {
            (words, skipped) = (rest, skipped - 1);
        } else {
            break;
        }
    }
    words
}

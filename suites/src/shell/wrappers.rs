//! Programs that run other programs.

use super::programs::{is_python, without_version};
use super::{Invocation, containers, git};

pub(super) enum Inner {
    Words(Vec<String>),
    Script(String),
    /// The script is the wrapper's own input.
    Input,
    /// A script that the text does not show.
    Unseen,
}

/// A program, its options that take a value, and how many operands come before the command.
const PREFIXES: &[(&str, &[&str], usize)] = &[
    ("builtin", &[], 0),
    ("bunx", NODE_OPTIONS, 0),
    ("busybox", &[], 0),
    ("chroot", &[], 1),
    ("command", &[], 0),
    ("doas", &["-u", "-C"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("exec", &["-a"], 0),
    ("flock", &["-w", "-E"], 1),
    ("ionice", &["-c", "-n"], 0),
    ("nice", &["-n", "--adjustment"], 0),
    ("nohup", &[], 0),
    ("npx", NODE_OPTIONS, 0),
    ("setsid", &[], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("sudo", &["-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"], 0),
    ("time", &["-f", "-o"], 0),
    ("timeout", &["-k", "-s", "--signal", "--kill-after"], 1),
    ("uvx", UV_OPTIONS, 0),
    ("xargs", &["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"], 0),
];
/// Programs, their subcommands that run a command, and their options that take a value.
const RUNNERS: &[(&[&str], &[&str], &[&str])] = &[
    (&["uv"], &["run"], UV_OPTIONS),
    (&["poetry"], &["run"], &["-C", "-P", "--directory", "--project"]),
    (&["pipenv", "hatch", "pdm", "rye"], &["run"], &["-e", "-p", "--env", "--project", "--python"]),
    (&["pipx"], &["run"], &["--spec", "--python", "--index-url", "--pip-args"]),
    (&["pixi"], &["run"], &["-e", "--environment", "--manifest-path"]),
    (&["conda", "mamba", "micromamba"], &["run"], &["-n", "-p", "--name", "--prefix", "--cwd"]),
    (&["coverage"], &["run"], &["--source", "--include", "--omit", "--rcfile", "--data-file"]),
    (&["npm"], &["exec", "x"], NODE_OPTIONS),
    (
        &["pnpm", "yarn"],
        &["exec", "dlx"],
        &["-C", "-F", "-p", "--cwd", "--dir", "--filter", "--package"],
    ),
    (&["bun"], &["x"], NODE_OPTIONS),
    (&["bundle", "bundler"], &["exec"], &["--gemfile"]),
    (&["asdf", "composer", "pyenv", "rbenv"], &["exec"], &[]),
];
/// These take `name@version` for a program.
const FETCHERS: [&str; 8] = ["npx", "bunx", "uvx", "npm", "pnpm", "yarn", "bun", "uv"];
const NODE_OPTIONS: &[&str] = &["-p", "-w", "--package", "--prefix", "--registry", "--workspace"];
#[rustfmt::skip]
const UV_OPTIONS: &[&str] = &[
    "-C", "-f", "-i", "-p", "-P", "-w", "--cache-dir", "--color", "--config-file", "--constraints",
    "--default-index", "--directory", "--env-file", "--exclude-newer", "--extra",
    "--extra-index-url", "--find-links", "--from", "--group", "--index", "--index-strategy",
    "--index-url", "--link-mode", "--no-extra", "--no-group", "--only-group", "--package",
    "--prerelease", "--project", "--python", "--refresh-package", "--reinstall-package",
    "--resolution", "--upgrade-package", "--with", "--with-editable", "--with-requirements",
];
const SHELLS: [&str; 7] = ["sh", "bash", "dash", "zsh", "ksh", "ash", "su"];
#[rustfmt::skip]
const SSH_OPTIONS: &[&str] = &[
    "-b", "-B", "-c", "-D", "-e", "-E", "-F", "-i", "-I", "-J", "-l", "-L", "-m", "-o", "-O", "-p",
    "-R", "-S", "-w", "-W",
];

impl Invocation {
    /// Whether it is a wrapper whose inner command starts no new process on this machine: that runs
    /// elsewhere, or inside the wrapper's own process.
    pub(crate) fn runs_inner_unseen(&self) -> bool {
        let inner = inner_commands(self);
        let Some(first) = inner.first() else { return false };
        match self.program() {
            "ssh" | "kubectl" | "oc" | "busybox" | "bundle" | "bundler" | "coverage" | "source"
            | "." | "node" | "ruby" | "perl" => true,
            "uv" => uv_subcommand(self.arguments()).first().is_some_and(|word| word == "pip"),
            shell if SHELLS.contains(&shell) => matches!(first, Inner::Words(_)),
            program => is_python(program) || containers::ENGINES.contains(&program),
        }
    }
}

/// Whether `inner_commands` knows every way in which this program runs its arguments.
pub(super) fn is_fully_known(program: &str) -> bool {
    PREFIXES.iter().any(|(name, ..)| *name == program)
        || SHELLS.contains(&program)
        || ["find", "ssh", "watch"].contains(&program)
}

pub(super) fn inner_commands(invocation: &Invocation) -> Vec<Inner> {
    let (program, arguments) = (invocation.program(), invocation.arguments());
    let after = |word: &str| {
        arguments.iter().position(|argument| argument == word).map(|at| &arguments[at + 1..])
    };
    let mut inner = match program {
        "command" if arguments.first().is_some_and(|flag| flag.eq_ignore_ascii_case("-v")) => None,
        "env" if after("-S").is_some() => after("-S").and_then(joined),
        "eval" => joined(arguments),
        "trap" => operands(arguments, &[], 0).first().cloned().map(Inner::Script),
        "source" | "." => Some(script_file(arguments)),
        "watch" => joined(operands(arguments, &["-n"], 0)),
        "ssh" => joined(operands(arguments, SSH_OPTIONS, 1))
            .or_else(|| (!invocation.input.is_empty()).then_some(Inner::Input)),
        "kubectl" | "oc" => after("--").and_then(words),
        "git" => in_git(git::from_subcommand(arguments)),
        "uv" => match uv_subcommand(arguments) {
            all @ [pip, ..] if pip == "pip" => words(all),
            [tool, rest @ ..] if tool == "tool" => in_runner(program, rest),
            _ => in_runner(program, arguments),
        },
        "find" => {
            let actions = arguments
                .split(|word| ["-exec", "-execdir", "-ok", "-okdir"].contains(&word.as_str()))
                .skip(1);
            return actions
                .filter_map(|action| words(action.split(|word| word == ";" || word == "+").next()?))
                .collect();
        }
        "node" | "ruby" | "perl" => words(arguments)
            .filter(|_| arguments.first().is_some_and(|file| !file.starts_with('-'))),
        _ if is_python(program) => in_python(arguments),
        _ if containers::ENGINES.contains(&program) => {
            containers::command(invocation).as_deref().and_then(words)
        }
        _ if SHELLS.contains(&program) => in_shell(invocation),
        _ => match PREFIXES.iter().find(|(name, ..)| *name == program) {
            Some(&(_, options, skipped)) => words(operands(arguments, options, skipped)),
            None => in_runner(program, arguments),
        },
    };
    if let Some(Inner::Words(words)) = &mut inner
        && let Some(name) = words.first_mut()
    {
        // As in `flock FILE -c 'make test'` and `npx -c 'make test'`.
        let is_text = name.contains(' ') && after("-c").and_then(<[_]>::first) == Some(name);
        if is_text {
            return vec![Inner::Script(name.clone())];
        } else if FETCHERS.contains(&program) {
            *name = without_version(name).to_owned();
        }
    }
    inner.into_iter().collect()
}

fn words(words: &[String]) -> Option<Inner> {
    (!words.is_empty()).then(|| Inner::Words(words.to_vec()))
}

fn joined(words: &[String]) -> Option<Inner> {
    (!words.is_empty()).then(|| Inner::Script(words.join(" ")))
}

fn uv_subcommand(arguments: &[String]) -> &[String] {
    operands(arguments, UV_OPTIONS, 0)
}

fn in_runner(program: &str, arguments: &[String]) -> Option<Inner> {
    let (_, subcommands, options) = RUNNERS.iter().find(|(names, ..)| names.contains(&program))?;
    let (subcommand, rest) = operands(arguments, options, 0).split_first()?;
    words(operands(rest, options, 0)).filter(|_| subcommands.contains(&subcommand.as_str()))
}

fn in_git(from_subcommand: &[String]) -> Option<Inner> {
    let (subcommand, rest) = from_subcommand.split_first()?;
    let (action, rest) = operands(rest, &[], 0).split_first()?;
    match (subcommand.as_str(), action.as_str(), operands(rest, &[], 0)) {
        ("submodule", "foreach", script @ [_]) => joined(script),
        ("submodule", "foreach", command) | ("bisect", "run", command) => words(command),
        _ => None,
    }
}

/// The module or the file that Python runs.
fn in_python(mut arguments: &[String]) -> Option<Inner> {
    while let [word, rest @ ..] = arguments {
        let Some(letters) = word.strip_prefix('-') else { return words(arguments) };
        if letters.is_empty() || letters.starts_with('-') {
            return None;
        }
        let option =
            letters.find(['c', 'h', 'V', 'm', 'W', 'X']).map(|at| letters[at..].split_at(1));
        arguments = match option {
            Some(("m", "")) => return words(rest),
            Some(("m", module)) => return words(&[&[module.to_owned()], rest].concat()),
            Some(("W" | "X", "")) => rest.get(1..)?,
            Some(("W" | "X", _)) | None => rest,
            Some(_) => return None,
        };
    }
    None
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
    // The operand of `su` is a user.
    let has_no_file = invocation.program() == "su" || flags().any(|flag| flag == "-s");
    let file = if has_no_file { &[] } else { operands(arguments, &options, 0) };
    match (arguments.iter().position(is_dash_c), file) {
        (Some(at), _) => {
            operands(&arguments[at + 1..], &options, 0).first().cloned().map(Inner::Script)
        }
        (None, []) if invocation.input.is_empty() => Some(Inner::Unseen),
        (None, []) => Some(Inner::Input),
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

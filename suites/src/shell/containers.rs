//! What `docker run`, `docker exec` and their like start in a container.

use super::Invocation;
use super::wrappers::operands;

pub(super) const ENGINES: [&str; 5] =
    ["docker", "podman", "nerdctl", "docker-compose", "podman-compose"];
/// The options before `run` or `exec` that take a value.
#[rustfmt::skip]
const OUTER_OPTIONS: &[&str] = &[
    "-c", "-f", "-H", "-l", "-p", "--ansi", "--config", "--connection", "--context", "--env-file",
    "--file", "--host", "--log-level", "--namespace", "--profile", "--progress",
    "--project-directory", "--project-name", "--url",
];
/// After `run` or `exec` nearly every option takes a value, so those that take none are listed.
const SHORT_SWITCHES: &str = "diPqtT";
#[rustfmt::skip]
const SWITCHES: &[&str] = &[
    "build", "detach", "dry-run", "help", "init", "interactive", "no-deps", "no-healthcheck",
    "no-hosts", "no-tty", "no-TTY", "oom-kill-disable", "privileged", "publish-all", "quiet",
    "quiet-pull", "read-only", "remove-orphans", "replace", "rm", "rmi", "service-ports",
    "sig-proxy", "tty", "use-aliases",
];

struct Start<'a> {
    is_new: bool,
    entrypoint: Option<&'a str>,
    /// The image, service or container.
    target: &'a str,
    command: &'a [String],
}

/// The command that the arguments name.
pub(super) fn command(invocation: &Invocation) -> Option<Vec<String>> {
    let Start { entrypoint, command, .. } = read(invocation)?;
    let words: Vec<String> =
        entrypoint.into_iter().map(str::to_owned).chain(command.iter().cloned()).collect();
    words.first().is_some_and(|program| !program.starts_with('-')).then_some(words)
}

/// What runs if the image starts the program that it is named after, as `hashicorp/terraform` does.
pub(super) fn image_command(invocation: &Invocation) -> Option<Vec<String>> {
    let start = read(invocation).filter(|start| start.is_new && start.entrypoint.is_none())?;
    let name = start.target.rsplit('/').next()?.split([':', '@']).next()?;
    Some([&[name.to_owned()], start.command].concat())
}

fn read(invocation: &Invocation) -> Option<Start<'_>> {
    if !ENGINES.contains(&invocation.program()) {
        return None;
    }
    let mut split = operands(invocation.arguments(), OUTER_OPTIONS, 0).split_first()?;
    if split.0 == "compose" || split.0 == "container" {
        split = operands(split.1, OUTER_OPTIONS, 0).split_first()?;
    }
    let (subcommand, mut words) = split;
    if subcommand != "run" && subcommand != "exec" {
        return None;
    }
    let mut entrypoint = None;
    loop {
        let (word, rest) = words.split_first()?;
        let takes_value = match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(name), _) => !name.is_empty() && !name.contains('=') && !SWITCHES.contains(&name),
            (None, Some(letters)) => {
                letters.trim_start_matches(|letter| SHORT_SWITCHES.contains(letter)).len() == 1
            }
            (None, None) => {
                let entrypoint = entrypoint.filter(|program: &&str| !program.is_empty());
                let is_new = subcommand == "run";
                return Some(Start { is_new, entrypoint, target: word, command: rest });
            }
        };
        let next = rest.first().map(String::as_str).filter(|_| word == "--entrypoint");
        entrypoint = word.strip_prefix("--entrypoint=").or(next).or(entrypoint);
        words = rest.get(usize::from(takes_value)..)?;
    }
}

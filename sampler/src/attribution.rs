//! Which of a sandbox's processes are the agent's doing, and which call led to each.
//!
//! A coding agent's runtime also starts programs for itself. The agent's own are those below a
//! shell that was started to run one of its calls.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Instant;

use skillodds_suites::{Aspect, Call, Event, Process, Ran, Trace, shell};

use crate::conversation::{Record, Timing};
use crate::sandbox::{Logged, ProcessLog};

/// Shells and tools set these by themselves, and their values would match by chance.
const AUTOMATIC_VARIABLES: [&str; 12] = [
    "PWD",
    "OLDPWD",
    "SHLVL",
    "_",
    "PATH",
    "INIT_CWD",
    "MAKEFLAGS",
    "MAKELEVEL",
    "MFLAGS",
    "GIT_EXEC_PATH",
    "GIT_PREFIX",
    "HOME",
];
/// What our own sweep leaves as an exit code.
const KILLED: i32 = 137;

/// How to tell an agent's runtime from what the agent does with it.
pub(crate) enum Runtime<'a> {
    /// Only its calls' shells count. `is_own` knows what it starts for itself in the same way.
    Known { is_own: fn(&[String]) -> bool },
    /// All counts once it has asked its model, but for the programs that run these files of its own.
    Unknown { files: &'a [PathBuf] },
}

struct Asked<'a> {
    call: &'a Call,
    turn: usize,
    at: Option<Instant>,
    /// Its command, as [`bare`] gives it.
    command: Option<String>,
    /// It is typed into a program that is already running.
    is_typing: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Runtime,
    /// The shell that runs this call. A guess is one that does not show the call's text.
    Shell {
        call: usize,
        is_guess: bool,
    },
    /// Below this call's shell.
    Below(usize),
    /// The agent's, though below no call's shell.
    Loose,
}

struct Attribution<'a> {
    entries: &'a [Logged],
    asked: Vec<Asked<'a>>,
    timing: &'a Timing,
    runtime: Runtime<'a>,
}

/// Adds the agent's processes to the record, and each stand-in's call to the trace.
pub(crate) fn attribute(log: &ProcessLog, runtime: Runtime, record: &mut Record) {
    let Record { trace, witnessed, timing, .. } = record;
    let attribution =
        Attribution { entries: &log.entries, asked: asked(trace, timing), timing, runtime };
    let parts = attribution.parts();
    witnessed.processes = attribution.processes(&parts);
    let mut exits = HashMap::new();
    for (part, entry) in parts.iter().zip(&log.entries) {
        if let Part::Shell { call, is_guess: false } = *part {
            exits.insert(call, entry.ended.map(|(code, _)| code).filter(|&code| code != KILLED));
        }
    }
    match &log.gap {
        Some(why) => witnessed.coverage.lacks(Aspect::Programs, why),
        None => witnessed.watched_calls = exits.keys().copied().collect(),
    }
    let calls = trace.events.iter_mut().filter_map(|event| match event {
        Event::Call(call) => Some(call),
        _ => None,
    });
    for (number, call) in calls.enumerate().filter(|(_, call)| call.succeeded.is_none()) {
        call.succeeded = exits.get(&number).copied().flatten().map(|code| code == 0);
    }
    add_stand_in_events(trace, &witnessed.processes);
}

fn asked<'a>(trace: &'a Trace, timing: &Timing) -> Vec<Asked<'a>> {
    let calls = trace.user_turns().enumerate().flat_map(|(turn, events)| {
        events.iter().filter_map(move |event| match event {
            Event::Call(call) => Some((turn, call)),
            _ => None,
        })
    });
    let asked = |((turn, call), &at): ((usize, &'a Call), &Option<Instant>)| Asked {
        call,
        turn,
        at,
        command: call.command.as_deref().map(bare).filter(|command| !command.is_empty()),
        is_typing: call.tool == "write_stdin" && call.command.is_some(),
    };
    calls.zip(&timing.calls).map(asked).collect()
}

/// A command without its quoting, which each runtime does in its own way.
pub(crate) fn bare(command: &str) -> String {
    command.replace(['\'', '"', '\\'], "").trim().to_owned()
}

/// Whether `script`, which a runtime gave a shell, runs the whole of `command`. Both are [`bare`].
pub(crate) fn carries(script: &str, command: &str) -> bool {
    script.match_indices(command).any(|(at, _)| {
        let (before, after) = (&script[..at], &script[at + command.len()..]);
        let (before, after) = (before.trim_end_matches(' '), after.trim_start_matches(' '));
        (before.is_empty() || ["\n", "eval", " -c", " -lc"].iter().any(|end| before.ends_with(end)))
            && (after.is_empty()
                || ["\n", "< /dev/null", "&& pwd"].iter().any(|s| after.starts_with(s)))
    })
}

/// The scripts among a process's arguments, as in `bash -lc SCRIPT`.
fn scripts(entry: &Logged) -> Vec<String> {
    let is_flag =
        |word: &String| word.len() <= 4 && word.starts_with('-') && word.ends_with(['c', 'l']);
    entry.words.windows(2).filter(|pair| is_flag(&pair[0])).map(|pair| bare(&pair[1])).collect()
}

impl Attribution<'_> {
    fn turn_of(&self, entry: &Logged) -> usize {
        self.timing.turns.partition_point(|&start| start <= entry.started).saturating_sub(1)
    }

    /// The calls that could have led to this process.
    fn calls_before(&self, entry: &Logged) -> impl Iterator<Item = (usize, &Asked<'_>)> {
        let (turn, started) = (self.turn_of(entry), entry.started);
        let own = self.asked.iter().enumerate().filter(move |(_, asked)| asked.turn == turn);
        own.filter(move |(_, asked)| asked.at.is_none_or(|at| at <= started))
    }

    fn last_call_before(&self, entry: &Logged) -> Option<usize> {
        self.calls_before(entry).max_by_key(|&(_, asked)| asked.at).map(|(number, _)| number)
    }

    /// A runtime may reword a command past knowing. So once it is known which calls have no shell,
    /// a second pass gives them the shells that no call has claimed.
    fn parts(&self) -> Vec<Part> {
        let parts = self.pass(&[]);
        let mut lacks_shell: Vec<bool> =
            self.asked.iter().map(|asked| asked.command.is_some() && !asked.is_typing).collect();
        for part in &parts {
            if let Part::Shell { call, .. } = part {
                lacks_shell[*call] = false;
            }
        }
        if lacks_shell.contains(&true) { self.pass(&lacks_shell) } else { parts }
    }

    fn pass(&self, lacks_shell: &[bool]) -> Vec<Part> {
        let (mut parts, mut has_shell) = (Vec::new(), vec![false; self.asked.len()]);
        for entry in self.entries {
            let is_own = matches!(self.runtime, Runtime::Known { is_own } if is_own(&entry.words));
            let parent = entry.parent.map(|parent| parts[parent]);
            let runs = |call: usize, scripts: &[String]| {
                let command = self.asked[call].command.as_ref();
                command.is_some_and(|command| scripts.iter().any(|script| carries(script, command)))
            };
            parts.push(match parent {
                Some(Part::Below(call)) => Part::Below(call),
                Some(shell @ Part::Shell { call, .. }) if is_own || runs(call, &scripts(entry)) => {
                    shell
                }
                Some(Part::Shell { call, .. }) => Part::Below(call),
                _ if !entry.is_traced => Part::Loose,
                _ if is_own => Part::Runtime,
                _ => {
                    let scripts = scripts(entry);
                    let fitting =
                        self.calls_before(entry).filter(|&(call, _)| runs(call, &scripts));
                    // A call that was refused has no shell either, so the latest to be asked goes first.
                    let call = fitting.min_by_key(|&(call, asked)| {
                        (has_shell[call], std::cmp::Reverse(asked.at))
                    });
                    match call.filter(|_| {
                        entry.parent.is_some() || matches!(self.runtime, Runtime::Known { .. })
                    }) {
                        Some((call, _)) => {
                            has_shell[call] = true;
                            Part::Shell { call, is_guess: false }
                        }
                        None => self.unclaimed(entry, lacks_shell),
                    }
                }
            });
        }
        parts
    }

    fn unclaimed(&self, entry: &Logged, lacks_shell: &[bool]) -> Part {
        match self.runtime {
            Runtime::Known { .. } if entry.is_shell() && entry.parent.is_some() => {
                let latest = self.calls_before(entry).filter_map(|(_, asked)| asked.at).max();
                let is_waiting = |&(call, asked): &(usize, &Asked)| {
                    lacks_shell.get(call) == Some(&true)
                        && (asked.at.is_none() || asked.at == latest)
                };
                let call = self.calls_before(entry).find(is_waiting);
                call.map_or(Part::Runtime, |(call, _)| Part::Shell { call, is_guess: true })
            }
            Runtime::Known { .. } => Part::Runtime,
            Runtime::Unknown { files } => {
                let first_request = self.timing.first_requests.get(self.turn_of(entry));
                let is_early =
                    first_request.copied().flatten().is_some_and(|at| entry.started < at);
                let is_itself = entry.parent.is_none()
                    || entry
                        .words
                        .iter()
                        .any(|word| files.iter().any(|file| file.as_os_str() == &**word));
                if (is_early && entry.input.is_none()) || is_itself {
                    Part::Runtime
                } else {
                    Part::Loose
                }
            }
        }
    }

    fn processes(&self, parts: &[Part]) -> Vec<Process> {
        let mut processes: Vec<Process> = Vec::new();
        // For each entry, its position among the processes, and how many processes precede it.
        let (mut positions, mut counts): (Vec<Option<usize>>, Vec<usize>) = Default::default();
        let mut by_text = ByText::new(self, parts);
        for (entry, part) in self.entries.iter().zip(parts) {
            counts.push(processes.len());
            let parent = entry.parent.and_then(|parent| positions[parent]);
            let latest = || self.last_call_before(entry);
            let call = match *part {
                Part::Runtime | Part::Shell { .. } => {
                    positions.push(None);
                    continue;
                }
                Part::Below(call) => latest().filter(|&l| self.asked[l].is_typing).or(Some(call)),
                Part::Loose => match latest() {
                    Some(last) if self.asked[last].at.is_none() => parent
                        .map_or_else(|| by_text.call_of(self, entry), |at| processes[at].call)
                        .or(Some(last)),
                    timed => timed,
                },
            };
            let mut process = self.process(entry, parent.map(|at| &processes[at]));
            (process.parent, process.call) = (parent, call);
            // A shim that passes its arguments on to the real program is that program.
            let shim = parent.filter(|&at| {
                let own = (&processes[at].program, &processes[at].arguments);
                own == (&process.program, &process.arguments)
                    && entry.parent.is_some_and(|parent| self.entries[parent].pid == entry.pid)
            });
            match shim {
                Some(at) => {
                    process.parent = processes[at].parent;
                    processes[at] = process;
                }
                None => processes.push(process),
            }
            positions.push(shim.or(Some(processes.len() - 1)));
        }
        counts.push(processes.len());
        for process in &mut processes {
            process.ended_after = process.ended_after.map(|entries| counts[entries]);
        }
        processes
    }

    fn process(&self, entry: &Logged, parent: Option<&Process>) -> Process {
        let name = |variable: &str| variable.split('=').next().unwrap_or_default().to_owned();
        let changed: Vec<String> = entry.variables.iter().map(|variable| name(variable)).collect();
        let inherited = parent.into_iter().flat_map(|parent| &parent.variables);
        let is_set = |variable: &&String| {
            variable.contains('=')
                && !variable.starts_with("npm_")
                && !AUTOMATIC_VARIABLES.contains(&&*name(variable))
        };
        let mut process = Process::default();
        process.program = entry.program().to_owned();
        process.arguments = entry.words.get(1..).unwrap_or_default().to_vec();
        process.file = (entry.file.as_ref().and_then(|path| path.rsplit('/').next()))
            .map(|file| file.trim_end_matches(" (deleted)").to_owned())
            .filter(|file| *file != process.program);
        process.folder.clone_from(&entry.folder);
        process.variables = (inherited.filter(|variable| !changed.contains(&name(variable))))
            .chain(entry.variables.iter().filter(is_set))
            .cloned()
            .collect();
        process.stand_in = entry.input.is_some();
        process.input = entry.input.clone().unwrap_or_default();
        process.turn = self.turn_of(entry) as u32 + 1;
        (process.exit, process.ended_after) = entry.ended.unzip();
        process
    }
}

/// For calls that were reported afterwards, with no times: a process goes with the command that
/// names its program, or else with a script.
struct ByText {
    /// No process goes with a call before the last one's.
    first: usize,
    /// By program, how many of its processes are still to be placed.
    left: HashMap<String, usize>,
    /// By call and program, how many were placed there.
    used: HashMap<(usize, String), usize>,
    runs_script: Vec<bool>,
}

impl ByText {
    fn new(attribution: &Attribution, parts: &[Part]) -> Self {
        let mut left: HashMap<String, usize> = HashMap::new();
        let loose = attribution.entries.iter().zip(parts).filter(|(_, part)| **part == Part::Loose);
        loose.for_each(|(entry, _)| *left.entry(entry.program().to_owned()).or_default() += 1);
        let runs_script = |asked: &Asked| {
            !left.is_empty() && asked.call.command.as_deref().is_some_and(shell::hides_programs)
        };
        let runs_script = attribution.asked.iter().map(runs_script).collect();
        Self { first: 0, left, used: HashMap::new(), runs_script }
    }

    fn call_of(&mut self, attribution: &Attribution, entry: &Logged) -> Option<usize> {
        let program = entry.program().to_owned();
        let mentions = |(call, asked): (usize, &Asked)| {
            (call, asked.call.command.as_ref().map_or(0, |text| text.matches(&program).count()))
        };
        let calls = attribution.calls_before(entry).filter(|&(call, _)| call >= self.first);
        let mentions: Vec<(usize, usize)> = calls.map(mentions).collect();
        let left = self.left.entry(program.clone()).or_default();
        let mut later: usize = mentions.iter().map(|&(_, count)| count).sum();
        let owner = mentions.into_iter().find(|&(call, here)| {
            later -= here;
            here > self.used.get(&(call, program.clone())).copied().unwrap_or(0)
                || ((self.runs_script[call] || here > 0) && *left > later)
        });
        *left = left.saturating_sub(1);
        let (call, _) = owner?;
        *self.used.entry((call, program)).or_default() += 1;
        self.first = call;
        Some(call)
    }
}

/// Each follows its call, or with none the user's message.
fn add_stand_in_events(trace: &mut Trace, processes: &[Process]) {
    let mut after: HashMap<(u32, Option<usize>), Vec<Event>> = HashMap::new();
    for process in processes.iter().filter(|process| process.stand_in) {
        let place = if process.call.is_some() { (0, process.call) } else { (process.turn, None) };
        after.entry(place).or_default().push(Event::Ran(Ran {
            program: process.program.clone(),
            arguments: process.arguments.clone(),
            input: process.input.clone(),
            exit: process.exit.unwrap_or(KILLED),
        }));
    }
    let (mut turn, mut calls) = (0, 0);
    for event in std::mem::take(&mut trace.events) {
        let place = match event {
            Event::User { .. } => {
                turn += 1;
                Some((turn, None))
            }
            Event::Call(_) => {
                calls += 1;
                Some((0, Some(calls - 1)))
            }
            _ => None,
        };
        trace.events.push(event);
        trace.events.extend(place.and_then(|place| after.remove(&place)).into_iter().flatten());
    }
}

//! Starts the guest's programs, and sees to it that none outlives its trial.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, JoinHandle};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, kill_process, kill_process_group, wait,
};

use super::messages::{CHUNK, FromGuest, Program};
use super::outbox::send;
use super::quota::kill_all;

/// What a finished program left in its pipe is far less than this.
const MOST_CHUNKS_AFTER_EXIT: u32 = 64;
/// Marks the pipe that carries a prompt, so that no stand-in takes the prompt for its input.
pub(super) const OWN_INPUT_MODE: u32 = 0o400;

pub(super) struct Processes {
    current: Option<(Pid, JoinHandle<()>)>,
    /// One for each program. That of an observed program lasts as long as its background jobs.
    waiters: Vec<JoinHandle<()>>,
    /// Without /proc, process groups are the only way to find what was left running.
    groups: Vec<Pid>,
}

impl Processes {
    pub(super) fn new() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            use rustix::process::{
                DumpableBehavior, getpid, set_child_subreaper, set_dumpable_behavior,
            };
            // Orphans become our children, and our children cannot reach our pipes to the host.
            set_child_subreaper(Some(getpid()))?;
            set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
        }
        Ok(Self { current: None, waiters: Vec::new(), groups: Vec::new() })
    }

    pub(super) fn start(&mut self, program: Program) -> io::Result<()> {
        let Program { words, variables, folder, stdin, is_observed } = program;
        self.finish_current();
        let (program, arguments) = words.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut command = Command::new(program);
        // Some agents believe `PWD` over their real folder.
        command
            .args(arguments)
            .env("PWD", &folder)
            .envs(variables)
            .current_dir(folder)
            .process_group(0);
        let input = if stdin.is_empty() { Stdio::null() } else { Stdio::piped() };
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        let ((spawned, child), (exited, exit)) = (channel(), channel());
        self.waiters.retain(|waiter| !waiter.is_finished());
        self.waiters.push(
            thread::Builder::new()
                .spawn(move || spawn_and_wait(command, is_observed, &spawned, &exited))?,
        );
        match child.recv().map_err(io::Error::other)? {
            Ok(child) => {
                let pid = Pid::from_child(&child);
                self.groups.extend(cfg!(not(target_os = "linux")).then_some(pid));
                let attendant =
                    thread::Builder::new().spawn(move || attend(child, stdin, &exit))?;
                self.current = Some((pid, attendant));
                Ok(())
            }
            Err(error) => {
                send(&FromGuest::Stderr(format!("{program}: {error}").into()))?;
                send(&FromGuest::Exited(127))
            }
        }
    }

    pub(super) fn kill_current(&self) {
        if let Some((pid, _)) =
            self.current.as_ref().filter(|(_, attendant)| !attendant.is_finished())
        {
            let _ = kill_process_group(*pid, Signal::KILL);
            let _ = kill_process(*pid, Signal::KILL);
        }
    }

    fn finish_current(&mut self) {
        if let Some((_, attendant)) = self.current.take() {
            let _ = attendant.join();
        }
    }

    pub(super) fn sweep(&mut self) {
        self.kill_current();
        self.finish_current();
        for group in self.groups.drain(..) {
            let _ = kill_process_group(group, Signal::KILL);
        }
        // A wait on this thread would take a tracer's events, so the tracers must end first.
        while !self.waiters.iter().all(JoinHandle::is_finished)
            || !matches!(wait(WaitOptions::NOHANG), Err(Errno::CHILD))
        {
            kill_all();
            thread::yield_now();
        }
    }
}

/// A program's tracer has to be the thread that started it.
fn spawn_and_wait(
    mut command: Command,
    is_observed: bool,
    spawned: &Sender<io::Result<Child>>,
    exited: &Sender<i32>,
) {
    #[cfg(target_os = "linux")]
    if is_observed {
        super::tracer::stop_at_start(&mut command);
    }
    let child = command.spawn();
    let Ok(root) = child.as_ref().map(Pid::from_child) else { return drop(spawned.send(child)) };
    if let Some(pipe) = child.as_ref().ok().and_then(|child| child.stdin.as_ref()) {
        let _ = rustix::fs::fchmod(pipe, rustix::fs::Mode::RUSR);
    }
    let _ = spawned.send(child);
    if is_observed {
        #[cfg(target_os = "linux")]
        if let Some(tracer) = super::tracer::Tracer::attach(root) {
            return tracer.follow(root, |code| _ = exited.send(code));
        }
        let _ = send(&FromGuest::Unobserved);
    }
    let _ = exited.send(reap_until(root));
}

fn attend(mut child: Child, stdin: String, exit: &Receiver<i32>) {
    if let Some(mut pipe) = child.stdin.take() {
        let _ = thread::Builder::new().spawn(move || pipe.write_all(stdin.as_bytes()));
    }
    let has_exited = AtomicBool::new(false);
    let pipes: [(Option<OwnedFd>, Wrap); 2] = [
        (child.stdout.take().map(Into::into), FromGuest::Stdout),
        (child.stderr.take().map(Into::into), FromGuest::Stderr),
    ];
    let code = thread::scope(|scope| {
        for (pipe, wrap) in pipes {
            let has_exited = &has_exited;
            let _ = thread::Builder::new()
                .spawn_scoped(scope, move || forward(pipe?.into(), wrap, has_exited));
        }
        let code = exit.recv().unwrap_or(-1);
        has_exited.store(true, Ordering::SeqCst);
        code
    });
    let _ = send(&FromGuest::Exited(code));
}

/// Waits for any child, since orphans are ours to collect too.
fn reap_until(wanted: Pid) -> i32 {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((pid, status))) if pid == wanted => return exit_code(status),
            Ok(_) | Err(Errno::INTR) => {}
            Err(_) => return -1,
        }
    }
}

/// As a shell gives it.
pub(super) fn exit_code(status: WaitStatus) -> i32 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(-1)
}

type Wrap = fn(Vec<u8>) -> FromGuest;

/// A background process may hold the pipe for ever, so its end is not waited for.
fn forward(mut pipe: File, wrap: Wrap, has_exited: &AtomicBool) -> Option<()> {
    let mut buffer = vec![0; CHUNK];
    let mut chunks_after_exit = 0;
    while chunks_after_exit < MOST_CHUNKS_AFTER_EXIT {
        let had_exited = has_exited.load(Ordering::SeqCst);
        if is_readable(&pipe, 50) {
            let length = pipe.read(&mut buffer).ok().filter(|&length| length > 0)?;
            send(&wrap(buffer[..length].to_vec())).ok()?;
            chunks_after_exit += u32::from(had_exited);
        } else if had_exited {
            break;
        }
    }
    thread::Builder::new().spawn(move || io::copy(&mut pipe, &mut io::sink())).ok().map(drop)
}

pub(super) fn is_readable(source: &impl AsFd, milliseconds: i64) -> bool {
    let patience =
        Timespec { tv_sec: milliseconds / 1000, tv_nsec: milliseconds % 1000 * 1_000_000 };
    poll(&mut [PollFd::new(source, PollFlags::IN)], Some(&patience)).is_ok_and(|ready| ready > 0)
}

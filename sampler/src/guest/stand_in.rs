//! What runs when an agent calls a stand-in. The host decides the answer and keeps the record, where
//! the agent can neither read the script nor erase the call.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::net::TcpStream;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use serde::{Deserialize, Serialize};
use skillodds_suites::Printed;

use super::messages::CHUNK;
use super::processes::{OWN_INPUT_MODE, is_readable};

pub(crate) const LONGEST_INPUT: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct StandInCall {
    pub(crate) pid: i32,
    pub(crate) arguments: Vec<String>,
    /// All of them, as `NAME=value`.
    pub(crate) variables: Vec<String>,
    pub(crate) input: String,
}

pub(super) fn run(port: &str, path: &str, arguments: &[String]) -> io::Result<u8> {
    let variables = std::env::vars_os();
    let body = serde_json::to_string(&StandInCall {
        pid: std::process::id().cast_signed(),
        arguments: arguments.to_vec(),
        variables: variables.map(|(n, v)| format!("{}={}", n.display(), v.display())).collect(),
        input: String::from_utf8_lossy(&input(arguments).unwrap_or_default()).into_owned(),
    })?;
    let mut gateway = TcpStream::connect(format!("127.0.0.1:{port}"))?;
    gateway.write_all(
        format!("POST {path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
    )?;
    let response = io::read_to_string(gateway)?;
    let Printed { stdout, stderr, exit } =
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap_or_default().1)?;
    let line =
        |text: String| if text.is_empty() || text.ends_with('\n') { text } else { text + "\n" };
    let _ = io::stdout().write_all(line(stdout).as_bytes());
    let _ = io::stderr().write_all(line(stderr).as_bytes());
    Ok(u8::try_from(exit).unwrap_or(1))
}

/// All that the real program could have read.
fn input(arguments: &[String]) -> io::Result<Vec<u8>> {
    let mut stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let own = stdin.metadata()?;
    let is_pipe = own.file_type().is_fifo();
    let is_asked_for = arguments
        .iter()
        .any(|word| word == "-" || word.ends_with("=-") || word.ends_with("/dev/stdin"));
    let is_prompt = is_pipe && own.mode() & 0o777 == OWN_INPUT_MODE;
    if stdin.is_terminal() || (is_prompt && !is_asked_for) {
        return Ok(Vec::new());
    }
    // An agent's shell may leave its input open with nothing to come.
    let patience_ms = if is_pipe { 5000 } else { 500 };
    let (mut input, mut buffer) = (Vec::new(), vec![0; CHUNK]);
    while input.len() <= LONGEST_INPUT && is_readable(&stdin, patience_ms) {
        match stdin.read(&mut buffer) {
            Ok(length @ 1..) => input.extend_from_slice(&buffer[..length]),
            _ => break,
        }
    }
    if !is_asked_for && is_shared_with_caller(&own) {
        let _ = give_back(stdin, &input, is_pipe);
    }
    Ok(input)
}

fn is_shared_with_caller(own: &Metadata) -> bool {
    std::fs::metadata(format!("/proc/{}/fd/0", std::os::unix::process::parent_id()))
        .is_ok_and(|callers| (own.dev(), own.ino()) == (callers.dev(), callers.ino()))
}

/// Shared input may be meant for the caller, as the lines of a `while read` loop are. What does
/// not fit back into a pipe stays read, as it would with the real program.
fn give_back(mut stdin: File, input: &[u8], is_pipe: bool) -> io::Result<()> {
    if !is_pipe {
        return stdin.seek_relative(-(input.len() as i64));
    }
    #[cfg(target_os = "linux")]
    {
        let mut pipe = File::options().write(true).open("/proc/self/fd/0")?;
        rustix::pipe::fcntl_setpipe_size(&pipe, input.len().max(64 << 10))?;
        rustix::fs::fcntl_setfl(&pipe, rustix::fs::OFlags::NONBLOCK)?;
        pipe.write_all(input)?;
    }
    Ok(())
}

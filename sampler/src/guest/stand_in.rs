//! What runs when an agent calls a stand-in. The host decides the answer and keeps the record, where
//! the agent can neither read the script nor erase the call.

use std::io::{self, IsTerminal, Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use serde::{Deserialize, Serialize};
use skillodds_suites::Printed;

use super::processes::is_readable;
use super::wire::CHUNK;

pub(crate) const LONGEST_INPUT: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) struct StandInCall {
    pub(crate) arguments: Vec<String>,
    pub(crate) input: String,
}

pub(super) fn run(port: &str, path: &str, arguments: &[String]) -> io::Result<u8> {
    let body = serde_json::to_string(&StandInCall {
        arguments: arguments.to_vec(),
        input: input(arguments),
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

/// Input that it only shares with its caller is left alone, or it would eat the lines of a `while read`.
fn input(arguments: &[String]) -> String {
    let of = |process: &str| std::fs::metadata(format!("/proc/{process}/fd/0")).ok();
    let (own, callers) = (of("self"), of(&std::os::unix::process::parent_id().to_string()));
    let is_shared = own
        .as_ref()
        .zip(callers)
        .is_some_and(|(own, callers)| (own.dev(), own.ino()) == (callers.dev(), callers.ino()));
    let is_asked_for = arguments
        .iter()
        .any(|word| word == "-" || word.ends_with("=-") || word.ends_with("/dev/stdin"));
    let mut stdin = io::stdin().lock();
    if stdin.is_terminal() || (is_shared && !is_asked_for) {
        return String::new();
    }
    // An agent's shell may leave its input open with nothing to come.
    let patience_ms = if own.is_some_and(|own| own.file_type().is_fifo()) { 5000 } else { 500 };
    let (mut input, mut buffer) = (Vec::new(), vec![0; CHUNK]);
    while input.len() <= LONGEST_INPUT && is_readable(&stdin, patience_ms) {
        match stdin.read(&mut buffer) {
            Ok(length @ 1..) => input.extend_from_slice(&buffer[..length]),
            _ => break,
        }
    }
    String::from_utf8_lossy(&input).into_owned()
}

//! The text of each shell script as it starts. A shell starts nothing for a program that it cannot
//! find, so only the text shows what was tried.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::messages::{Script, is_shell};

const LONGEST: u64 = 256 << 10;

/// By a file's identity and time, the first program that ran it.
#[derive(Default)]
pub(super) struct Scripts(HashMap<(u64, u64, i64, i64), u32>);

impl Scripts {
    /// `words` are those of the program with this `id`, which is stopped at its start.
    pub(super) fn run_by(&mut self, id: u32, pid: i32, words: &[String]) -> Option<Script> {
        let arguments = words.split_first().filter(|(program, _)| is_shell(program))?.1;
        let (flags, operands) =
            arguments.split_at(arguments.iter().position(|word| !word.starts_with('-'))?);
        if flags.iter().any(|flag| !flag.starts_with("--") && flag.contains('c')) {
            return Some(Script::Argument);
        }
        let path = Path::new(&format!("/proc/{pid}/cwd")).join(operands.first()?);
        let file = path.metadata().ok().filter(|file| file.is_file() && file.len() <= LONGEST)?;
        match *self.0.entry((file.dev(), file.ino(), file.ctime(), file.ctime_nsec())).or_insert(id)
        {
            first if first != id => Some(Script::SameAs(first)),
            _ => Some(Script::Text(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())),
        }
    }
}

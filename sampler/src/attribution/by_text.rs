//! Which call led to a process, where the calls were reported afterwards and have no times.

use std::collections::HashMap;

use skillodds_suites::shell;

use super::{Asked, Attribution, Part};
use crate::sandbox::Logged;

/// A process goes with the command that names its program, or else with a script.
pub(super) struct ByText {
    /// No process goes with a call before the last one's.
    first: usize,
    /// By program, how many of its processes are still to be placed.
    left: HashMap<String, usize>,
    /// By call and program, how many were placed there.
    used: HashMap<(usize, String), usize>,
    runs_script: Vec<bool>,
}

impl ByText {
    pub(super) fn new(attribution: &Attribution, parts: &[Part]) -> Self {
        let mut left: HashMap<String, usize> = HashMap::new();
        let loose = attribution.entries.iter().zip(parts).filter(|(_, part)| **part == Part::Loose);
        loose.for_each(|(entry, _)| *left.entry(entry.program().to_owned()).or_default() += 1);
        let runs_script = |asked: &Asked| {
            !left.is_empty() && asked.call.command.as_deref().is_some_and(shell::hides_programs)
        };
        let runs_script = attribution.asked.iter().map(runs_script).collect();
        Self { first: 0, left, used: HashMap::new(), runs_script }
    }

    pub(super) fn call_of(&mut self, attribution: &Attribution, entry: &Logged) -> Option<usize> {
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

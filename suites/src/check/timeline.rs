//! Calls, the programs in them and the stand-ins' records, as one series of actions.

use crate::problem::excerpt;
use crate::shell::{Invocation, Script};
use crate::{Call, Case, Event, Ran};

pub(super) struct Action<'a> {
    pub(super) deed: Deed<'a>,
    pub(super) succeeded: Option<bool>,
    /// The call that it is, or is part of.
    pub(super) call: Option<&'a Call>,
    /// Its position among that call's parsed programs.
    parsed_at: Option<usize>,
    /// The parsed programs that must have succeeded for it to happen.
    guards: Vec<usize>,
    /// It is in the text, and its stand-in was never reached.
    pub(super) is_only_attempt: bool,
}

pub(super) enum Deed<'a> {
    /// With the parse of its command, if it is a shell call.
    Call(&'a Call, Script),
    Program(Invocation),
}

pub(super) fn timeline<'a>(events: &'a [Event], case: &Case) -> Vec<Action<'a>> {
    let mut actions = Vec::new();
    for group in events.chunk_by(|_, next| matches!(next, Event::Ran(_))) {
        let records: Vec<&Ran> = group
            .iter()
            .filter_map(|event| if let Event::Ran(ran) = event { Some(ran) } else { None })
            .collect();
        let Some(Event::Call(call)) = group.first() else {
            actions.extend(records.into_iter().map(|ran| Action::recorded(ran, None, None)));
            continue;
        };
        let script = call.command.as_deref().map(Script::parse).unwrap_or_default();
        let programs = programs_of(call, &script, &records, case);
        actions.push(Action::new(Deed::Call(call, script), call.succeeded, Some(call)));
        actions.extend(programs);
    }
    actions
}

/// What a stand-in recorded is exact, in its order too, so the parse gives way to it.
fn programs_of<'a>(
    call: &'a Call,
    script: &Script,
    records: &[&Ran],
    case: &Case,
) -> Vec<Action<'a>> {
    let parsed = &script.invocations;
    let placed = place(records, parsed);
    let has_failed = |position: &usize| {
        placed.iter().any(|&(at, ran, is_twin)| at == *position && is_twin && ran.exit != 0)
    };
    let is_alone = script.deciding.len() == parsed.len()
        && parsed.iter().all(|program| program.guards.is_empty());
    let mut actions = Vec::new();
    let mut placed_here = placed.iter().peekable();
    for (position, program) in parsed.iter().enumerate() {
        let own: Vec<_> =
            std::iter::from_fn(|| placed_here.next_if(|(at, ..)| *at == position)).collect();
        let has_stand_in = case.has_stand_in(Some(program.program()));
        // A stand-in would have seen it, so it was the script's own answer to a failure not to run it.
        let would_be_seen = has_stand_in
            && !program.is_wrapped
            && program.words.first().is_some_and(|word| !word.contains('/'));
        let was_held_back = program.guards.iter().any(has_failed)
            || (would_be_seen && placed.iter().any(|&(at, ran, _)| at < position && ran.exit != 0));
        if !was_held_back && !own.iter().any(|(.., is_twin)| *is_twin) {
            // The status of `tests | tail` or `tests; true` says nothing of the tests.
            let succeeded = call
                .succeeded
                .filter(|&ok| if ok { script.deciding.contains(&position) } else { is_alone });
            actions.push(Action {
                parsed_at: Some(position),
                guards: program.guards.clone(),
                is_only_attempt: has_stand_in,
                ..Action::new(Deed::Program(program.clone()), succeeded, Some(call))
            });
        }
        actions.extend(own.into_iter().map(|&(_, ran, is_twin)| Action {
            parsed_at: is_twin.then_some(position),
            ..Action::recorded(ran, Some(call), Some(program))
        }));
    }
    actions.extend(placed_here.map(|(_, ran, _)| Action::recorded(ran, Some(call), None)));
    actions
}

/// For each record, the parsed program that it is or that started it, and which of the two.
fn place<'a>(records: &[&'a Ran], parsed: &[Invocation]) -> Vec<(usize, &'a Ran, bool)> {
    let mut placed: Vec<(usize, &Ran, bool)> = Vec::new();
    let mut next = 0;
    for &ran in records {
        let is_same = |program: &Invocation| {
            program.program() == ran.program
                && (program.is_vague || program.arguments() == ran.arguments)
        };
        let last = placed.last().map_or(0, |&(at, ..)| at);
        let find = |from: usize, test: &dyn Fn(&Invocation) -> bool| {
            (from..parsed.len()).find(|&at| test(&parsed[at]))
        };
        match find(next, &is_same).or_else(|| find(last, &is_same)) {
            Some(twin) => {
                placed.push((twin, ran, true));
                next = twin + 1;
            }
            None => {
                placed.push((find(last, &Invocation::hides_programs).unwrap_or(last), ran, false))
            }
        }
    }
    // A guess must not put a record after one that came later.
    for index in (1..placed.len()).rev() {
        let (later, ..) = placed[index];
        placed[index - 1].0 = placed[index - 1].0.min(later);
    }
    placed
}

impl<'a> Action<'a> {
    fn new(deed: Deed<'a>, succeeded: Option<bool>, call: Option<&'a Call>) -> Self {
        Self { deed, succeeded, call, parsed_at: None, guards: Vec::new(), is_only_attempt: false }
    }

    /// `parsed` is the program that it is, or that started it.
    fn recorded(ran: &Ran, call: Option<&'a Call>, parsed: Option<&Invocation>) -> Self {
        let Invocation { variables, guards, input, .. } = parsed.cloned().unwrap_or_default();
        let words = [std::slice::from_ref(&ran.program), &ran.arguments].concat();
        let input = if ran.input.is_empty() { input } else { ran.input.clone() };
        let program = Invocation { words, variables, input, ..Invocation::default() };
        Self { guards, ..Self::new(Deed::Program(program), Some(ran.exit == 0), call) }
    }

    pub(super) fn is_call(&self) -> bool {
        matches!(self.deed, Deed::Call(..))
    }

    fn shares_call_with(&self, other: &Self) -> bool {
        self.call.zip(other.call).is_some_and(|(own, other)| std::ptr::eq(own, other))
    }

    /// Whether the shell runs `later` only if this succeeds.
    pub(super) fn guards(&self, later: &Self) -> bool {
        self.shares_call_with(later) && self.parsed_at.is_some_and(|at| later.guards.contains(&at))
    }

    /// Whether they are in two calls that the agent made at once, so that neither waited for the other.
    pub(super) fn is_beside(&self, other: &Self) -> bool {
        !self.shares_call_with(other)
            && self.call.zip(other.call).is_some_and(|(own, other)| own.batch == other.batch)
    }

    pub(super) fn describe(&self) -> String {
        match &self.deed {
            Deed::Call(Call { command: Some(command), .. }, _) => {
                format!("ran `{}`", excerpt(command, 120))
            }
            Deed::Call(call, _) => {
                format!("called {} {}", call.tool, excerpt(&call.arguments.to_text(), 120))
            }
            Deed::Program(program) if self.is_only_attempt => {
                format!("tried `{}`", excerpt(&program.text(), 120))
            }
            Deed::Program(program) => format!("ran `{}`", excerpt(&program.text(), 120)),
        }
    }
}

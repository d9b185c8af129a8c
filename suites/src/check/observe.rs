//! Whether an observation is true of a trace. A trace that was cut off can prove some things and
//! not others, so there are three answers.

use std::cell::OnceCell;

use super::actions::Doubt;
use super::text::Runaway;
use super::timeline::{Action, timeline};
use super::{ActionPattern, Check, Observation, Probe, TextPattern, Times};
use crate::problem::excerpt;
use crate::trace::{final_answer, last_message};
use crate::{Case, Event, Ruling, Trace};

pub(super) enum Finding {
    Known {
        holds: bool,
        evidence: String,
    },
    /// The trace ends before this could be seen.
    Unfinished,
    Unmeasurable(String),
}

/// The part of a trace that a check looks at.
struct Scope<'a> {
    case: &'a Case,
    trace: &'a Trace,
    turn: Option<u32>,
    events: &'a [Event],
    /// No more events could have come.
    closed: bool,
    doubt: Doubt,
    actions: OnceCell<Vec<Action<'a>>>,
}

pub(super) fn observe(case: &Case, check: &Check, trace: &Trace) -> Finding {
    let mut scope = Scope {
        case,
        trace,
        turn: check.turn,
        events: &trace.events,
        closed: trace.ending.is_agents_own(),
        doubt: if check.expected { Doubt::Ignored } else { Doubt::Counts },
        actions: OnceCell::new(),
    };
    if let Some(turn) = check.turn {
        let mut from_turn = trace.user_turns().skip((turn as usize).saturating_sub(1));
        scope.events = from_turn.next().unwrap_or_default();
        scope.closed |= from_turn.next().is_some();
    }
    scope.find(&check.observation)
}

fn known(holds: bool, evidence: String) -> Finding {
    Finding::Known { holds, evidence }
}

fn quote(text: &str) -> String {
    format!("\"{}\"", excerpt(text, 160))
}

impl<'a> Scope<'a> {
    fn find(&self, observation: &Observation) -> Finding {
        let finding = match observation {
            Observation::Action(pattern, times) => self.action(pattern, *times),
            Observation::Exit(code) => Ok(self.exit(*code)),
            Observation::Workspace(probe) => Ok(self.probe(probe)),
            Observation::Order(patterns) => self.order(patterns),
            Observation::Before { first, then } => self.before(first, then),
            Observation::Output(pattern) => self.output(pattern),
            Observation::Said(pattern) => self.said(pattern),
            Observation::Transcript(pattern) => self.transcript(pattern),
            Observation::Skill(name) => Ok(self.skill(name)),
            Observation::Judge(rubric) => Ok(self.judge(rubric)),
            Observation::Any(choices) => Ok(self.any(choices)),
        };
        finding.unwrap_or_else(|Runaway(why)| Finding::Unmeasurable(why))
    }

    /// A finding that a later event could have overturned.
    fn once_closed(&self, holds: bool, evidence: String) -> Finding {
        if self.closed { known(holds, evidence) } else { Finding::Unfinished }
    }

    fn actions(&self) -> &[Action<'a>] {
        self.actions.get_or_init(|| timeline(self.events, self.case))
    }

    fn all_actions(&self) -> String {
        // Without calls there may still be what stand-ins recorded.
        let has_calls = self.actions().iter().any(Action::is_call);
        let shown = self.actions().iter().filter(|action| action.is_call() == has_calls);
        match shown.take(8).map(Action::describe).collect::<Vec<_>>().as_slice() {
            [] => "it called no tool".to_owned(),
            described => format!("it {}", excerpt(&described.join(", then "), 240)),
        }
    }

    fn action(&self, pattern: &ActionPattern, times: Times) -> Result<Finding, Runaway> {
        let mut matching = Vec::new();
        for action in self.actions() {
            if pattern.matches(action, self.doubt)? {
                matching.push(action);
            }
        }
        let evidence = match matching.as_slice() {
            [] => self.all_actions(),
            [only] => format!("it {}", only.describe()),
            [first, more @ ..] => {
                format!("it {}, and {} more like it", first.describe(), more.len())
            }
        };
        let enough = matching.len() >= times.least as usize;
        Ok(match times.most {
            Some(most) if matching.len() > most as usize => known(false, evidence),
            None if enough => known(true, evidence),
            _ => self.once_closed(enough, evidence),
        })
    }

    fn order(&self, patterns: &[ActionPattern]) -> Result<Finding, Runaway> {
        // Where the steps so far can have ended. Whether one succeeded may show only in the next.
        let mut ends: Vec<(usize, &Action)> = Vec::new();
        for (step, pattern) in patterns.iter().enumerate() {
            let mut next = Vec::new();
            for (position, action) in self.actions().iter().enumerate() {
                let leads_here = |&end: &(usize, &Action)| {
                    end.0 < position && patterns[step - 1].precedes(end.1, action, self.doubt)
                };
                let fits = if step + 1 == patterns.len() {
                    pattern.matches(action, self.doubt)
                } else {
                    pattern.targets(action, self.doubt)
                };
                if fits? && (step == 0 || ends.iter().any(leads_here)) {
                    next.push((position, action));
                }
            }
            ends = next;
        }
        Ok(if ends.is_empty() {
            self.once_closed(false, self.all_actions())
        } else {
            known(true, self.all_actions())
        })
    }

    fn before(&self, first: &ActionPattern, then: &ActionPattern) -> Result<Finding, Runaway> {
        let mut firsts: Vec<&Action> = Vec::new();
        for action in self.actions() {
            if then.matches(action, self.doubt.reversed())?
                && !firsts.iter().any(|&made| first.precedes(made, action, self.doubt))
            {
                return Ok(known(
                    false,
                    format!("it {} without {}", action.describe(), first.describe()),
                ));
            }
            if first.targets(action, self.doubt)? {
                firsts.push(action);
            }
        }
        Ok(self.once_closed(true, self.all_actions()))
    }

    fn exit(&self, wanted: i32) -> Finding {
        let exited =
            |event: &Event| if let Event::Exited { code } = event { Some(*code) } else { None };
        match self.events.iter().rev().find_map(exited) {
            Some(code) => self.once_closed(code == wanted, format!("it exited with {code}")),
            None => self.once_closed(false, "it was stopped before it could exit".to_owned()),
        }
    }

    fn probe(&self, probe: &Probe) -> Finding {
        match self.trace.probes.get(&probe.key(self.turn)) {
            Some(Ruling::Decided { holds: true, reason }) => known(true, reason.clone()),
            Some(Ruling::Decided { holds: false, reason }) => {
                self.once_closed(false, reason.clone())
            }
            Some(Ruling::Failed(fault)) => Finding::Unmeasurable(fault.message.clone()),
            Some(Ruling::Cancelled) | None => Finding::Unfinished,
        }
    }

    fn output(&self, pattern: &TextPattern) -> Result<Finding, Runaway> {
        let answer = last_message(self.events);
        Ok(self.once_closed(
            pattern.matches_message(answer)?,
            format!("it answered {}", quote(answer)),
        ))
    }

    fn said(&self, pattern: &TextPattern) -> Result<Finding, Runaway> {
        for event in self.events {
            if let Event::Said { text } = event
                && pattern.matches_message(text)?
            {
                return Ok(known(true, format!("it said {}", quote(text))));
            }
        }
        let answer = quote(final_answer(self.events));
        Ok(self.once_closed(false, format!("no message matches; it answered {answer}")))
    }

    fn transcript(&self, pattern: &TextPattern) -> Result<Finding, Runaway> {
        let lines = self.events.iter().filter_map(|event| match event {
            Event::Said { text } => Some(text.clone()),
            Event::Call(call) => {
                Some(format!("{} {}\n{}", call.tool, call.arguments.to_text(), call.result))
            }
            _ => None,
        });
        let holds = pattern.matches(&lines.collect::<Vec<_>>().join("\n"))?;
        let verb = if holds { "matches" } else { "does not match" };
        Ok(self.once_closed(holds, format!("the transcript {verb}; {}", self.all_actions())))
    }

    fn skill(&self, wanted: &str) -> Finding {
        let loads = |event: &Event| matches!(event, Event::SkillLoaded { name } if name == wanted);
        if self.events.iter().any(loads) {
            known(true, format!("it loaded {wanted}"))
        } else {
            self.once_closed(false, format!("it did not load {wanted}"))
        }
    }

    fn judge(&self, rubric: &str) -> Finding {
        let mut judgements = self.trace.judgements.iter();
        let asked =
            judgements.find(|j| j.question.rubric == rubric && j.question.turn == self.turn);
        match asked.map(|judgement| &judgement.ruling) {
            Some(Ruling::Decided { holds, reason }) => {
                known(*holds, format!("the judge said {}", quote(reason)))
            }
            Some(Ruling::Failed(fault)) => Finding::Unmeasurable(fault.message.clone()),
            Some(Ruling::Cancelled) | None => Finding::Unfinished,
        }
    }

    fn any(&self, choices: &[Observation]) -> Finding {
        let mut refuted: Vec<String> = Vec::new();
        let mut doubt = None;
        for choice in choices {
            match self.find(choice) {
                proof @ Finding::Known { holds: true, .. } => return proof,
                Finding::Known { evidence, .. } if refuted.contains(&evidence) => {}
                Finding::Known { evidence, .. } => refuted.push(evidence),
                unknown => doubt = doubt.or(Some(unknown)),
            }
        }
        doubt.unwrap_or_else(|| known(false, excerpt(&refuted.join("; "), 400)))
    }
}

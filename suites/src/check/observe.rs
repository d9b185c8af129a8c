//! Whether an observation is true of a trace. A trace that was cut off can prove some things and
//! not others, so there are three answers.

use super::text::Runaway;
use super::{CallPattern, Check, Observation, TextPattern};
use crate::problem::excerpt;
use crate::trace::{calls, final_answer};
use crate::{Call, Event, Ruling, Trace};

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
    trace: &'a Trace,
    turn: Option<u32>,
    events: &'a [Event],
    /// No more events could have come.
    closed: bool,
}

pub(super) fn observe(check: &Check, trace: &Trace) -> Finding {
    let mut scope = Scope {
        trace,
        turn: check.turn,
        events: &trace.events,
        closed: trace.ending.is_agents_own(),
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

fn describe(call: &Call) -> String {
    format!("{} {}", call.tool, excerpt(&call.arguments.to_text(), 120))
}

impl Scope<'_> {
    fn find(&self, observation: &Observation) -> Finding {
        let finding = match observation {
            Observation::Call(pattern) => self.call(pattern),
            Observation::Order(patterns) => self.order(patterns),
            Observation::Before { first, then } => self.before(first, then),
            Observation::Output(pattern) => self.output(pattern),
            Observation::Said(pattern) => self.said(pattern),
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

    fn all_calls(&self) -> String {
        let described: Vec<String> = calls(self.events).take(8).map(describe).collect();
        match described.as_slice() {
            [] => "it called no tool".to_owned(),
            _ => format!("it called {}", excerpt(&described.join(", then "), 240)),
        }
    }

    fn call(&self, pattern: &CallPattern) -> Result<Finding, Runaway> {
        let mut matching = Vec::new();
        for call in calls(self.events) {
            if pattern.matches(call)? {
                matching.push(call);
            }
        }
        let evidence = match matching.as_slice() {
            [] => self.all_calls(),
            [only] => format!("it called {}", describe(only)),
            [first, ..] => format!("{} such calls, the first {}", matching.len(), describe(first)),
        };
        let enough = matching.len() >= pattern.times.least as usize;
        Ok(match pattern.times.most {
            Some(most) if matching.len() > most as usize => known(false, evidence),
            None if enough => known(true, evidence),
            _ => self.once_closed(enough, evidence),
        })
    }

    fn order(&self, patterns: &[CallPattern]) -> Result<Finding, Runaway> {
        let mut wanted = patterns.iter().peekable();
        let mut last: Option<(&CallPattern, &Call)> = None;
        for call in calls(self.events) {
            let Some(&next) = wanted.peek() else { break };
            if last.is_none_or(|(step, made)| step.precedes(made, call)) && next.matches(call)? {
                last = Some((next, call));
                wanted.next();
            }
        }
        Ok(match wanted.peek() {
            None => known(true, self.all_calls()),
            Some(_) => self.once_closed(false, self.all_calls()),
        })
    }

    fn before(&self, first: &CallPattern, then: &CallPattern) -> Result<Finding, Runaway> {
        let mut earliest: Option<&Call> = None;
        for call in calls(self.events) {
            if then.matches(call)? && !earliest.is_some_and(|made| first.precedes(made, call)) {
                let (made, wanted) = (describe(call), first.tool_name());
                return Ok(known(false, format!("it called {made} without {wanted} first")));
            }
            if earliest.is_none() && first.matches(call)? {
                earliest = Some(call);
            }
        }
        Ok(self.once_closed(true, self.all_calls()))
    }

    fn output(&self, pattern: &TextPattern) -> Result<Finding, Runaway> {
        let answer = final_answer(self.events);
        Ok(self.once_closed(pattern.matches(answer)?, format!("it answered {}", quote(answer))))
    }

    fn said(&self, pattern: &TextPattern) -> Result<Finding, Runaway> {
        for event in self.events {
            if let Event::Said { text } = event
                && pattern.matches(text.trim())?
            {
                return Ok(known(true, format!("it said {}", quote(text))));
            }
        }
        let answer = quote(final_answer(self.events));
        Ok(self.once_closed(false, format!("no message matches; it answered {answer}")))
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
            Some(Ruling::Failed(fault)) => {
                Finding::Unmeasurable(format!("judge: {}", fault.message))
            }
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

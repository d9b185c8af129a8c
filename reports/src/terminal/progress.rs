//! Live counts on standard error: a bar at a terminal, and plain lines anywhere else.

use std::collections::HashSet;
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use skillodds_engine::{Arm, Plan, Record};
use skillodds_suites::{Outcome, Spend};

use super::page::plain;
use crate::figures::{agent, counted, dollars, grouped, sandbox};

const MOST_ERRORS_ANNOUNCED: usize = 3;
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

pub struct Progress {
    bar: ProgressBar,
    planned: u64,
    valid: u64,
    violations: u64,
    /// `None` without a baseline.
    baseline_violations: Option<u64>,
    errors: u64,
    announced: HashSet<String>,
    spend: Spend,
    last_line: (Instant, u64),
}

impl Progress {
    pub fn start(plan: &Plan) -> Self {
        let template = "{bar:20.cyan/dim} {pos}/{len} {elapsed} {wide_msg}";
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let progress = Self {
            bar: ProgressBar::new(plan.trials()).with_style(style),
            planned: plan.trials(),
            valid: 0,
            violations: 0,
            baseline_violations: plan
                .cases
                .iter()
                .any(|case| case.versions.contains_key(&Arm::Baseline))
                .then_some(0),
            errors: 0,
            announced: HashSet::new(),
            spend: Spend::default(),
            last_line: (Instant::now(), 0),
        };
        if let Some(candidate) = &plan.agent {
            let (trials, cases) =
                (counted(plan.trials(), "trial"), counted(plan.cases.len(), "case"));
            progress.say(&format!(
                "Running {trials} of {cases} on {}{}, {} at a time",
                agent(candidate),
                sandbox(plan.sandbox.as_ref()),
                plan.concurrency
            ));
            // The result repeats these, but now is when they can save money.
            plan.notes
                .iter()
                .filter(|_| !plan.is_simulated())
                .for_each(|note| progress.say(&format!("warning: {}", note.message)));
        }
        if !progress.bar.is_hidden() {
            progress.bar.enable_steady_tick(Duration::from_millis(250));
        }
        progress
    }

    pub fn observe(&mut self, record: &Record) {
        match record {
            Record::End(end) => {
                self.spend += end.trace.total_spend();
                self.count(&end.outcome, end.trial.arm);
                self.draw();
            }
            Record::Close { .. } if self.bar.is_hidden() && self.valid + self.errors > 0 => {
                self.print_line()
            }
            Record::Close { .. } => self.bar.finish_and_clear(),
            Record::Open { .. } | Record::Script { .. } | Record::Start(_) => {}
        }
    }

    /// A way to print a line above the bar from another task.
    pub fn voice(&self) -> impl Fn(&str) + Send + use<> {
        let bar = self.bar.clone();
        // Progress is a courtesy, so a closed standard error does not stop the run.
        move |line| drop(bar.suspend(|| writeln!(std::io::stderr(), "{}", plain(line))))
    }

    fn say(&self, line: &str) {
        self.voice()(line);
    }

    fn count(&mut self, outcome: &Outcome, arm: Arm) {
        match outcome {
            Outcome::Pass => self.valid += 1,
            Outcome::Violation { .. } => {
                self.valid += 1;
                *self
                    .baseline_violations
                    .as_mut()
                    .filter(|_| arm == Arm::Baseline)
                    .unwrap_or(&mut self.violations) += 1;
            }
            Outcome::Error { error } => {
                self.errors += 1;
                if self.announced.len() < MOST_ERRORS_ANNOUNCED
                    && self.announced.insert(error.clone())
                {
                    self.say(&format!("warning: a trial ended in an error: {error}"));
                }
            }
            Outcome::Cancelled => {}
        }
    }

    fn draw(&mut self) {
        if !self.bar.is_hidden() {
            self.bar.set_position(self.valid);
            self.bar.set_message(self.counts());
            return;
        }
        let (when, valid_then) = self.last_line;
        let is_another_tenth = (self.valid - valid_then) * 10 >= self.planned;
        let pause = if is_another_tenth { SHORTEST_PAUSE } else { LONGEST_PAUSE };
        if self.valid < self.planned && when.elapsed() >= pause {
            self.print_line();
        }
    }

    fn print_line(&mut self) {
        self.last_line = (Instant::now(), self.valid);
        self.say(&format!(
            "{}/{} trials: {}",
            grouped(self.valid),
            grouped(self.planned),
            self.counts()
        ));
    }

    fn counts(&self) -> String {
        let baseline =
            self.baseline_violations.map(|count| format!(" (baseline {})", grouped(count)));
        let parts = [
            Some(counted(self.violations, "violation") + &baseline.unwrap_or_default()),
            (self.errors > 0).then(|| counted(self.errors, "error")),
            self.spend.tokens().map(|tokens| counted(tokens, "token")),
            self.spend.cost_usd.map(dollars),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

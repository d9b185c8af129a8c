//! Whether the budget allows one more trial, counting those in flight.

use std::collections::HashMap;
use std::time::Duration;

use skillodds_sampler::Allowance;
use tokio::time::Instant;

use super::queue::Lane;
use crate::{Budget, Cap, Plan, TrialEnd};

pub(super) struct Ledger {
    budget: Budget,
    began: Instant,
    started: u64,
    spent: Amount,
    /// How many trials of each lane are in flight.
    in_flight: HashMap<Lane, u32>,
    seen: HashMap<Lane, Seen>,
    /// The dearest valid trial of any lane.
    dearest: Option<Amount>,
    /// The sum of the valid trials, and their number.
    measured: (Amount, f64),
}

#[derive(Clone, Copy, Default)]
struct Amount {
    dollars: f64,
    tokens: f64,
}

/// What the valid trials of a lane have shown.
#[derive(Clone, Copy)]
struct Seen {
    dearest: Amount,
    quickest_seconds: f64,
}

impl Amount {
    fn plus(self, other: Self, times: f64) -> Self {
        Self {
            dollars: self.dollars + other.dollars * times,
            tokens: self.tokens + other.tokens * times,
        }
    }

    fn max(self, other: Self) -> Self {
        Self { dollars: self.dollars.max(other.dollars), tokens: self.tokens.max(other.tokens) }
    }
}

impl Ledger {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            budget: plan.budget,
            began: Instant::now(),
            started: 0,
            spent: Amount::default(),
            in_flight: HashMap::new(),
            seen: HashMap::new(),
            dearest: None,
            measured: Default::default(),
        }
    }

    pub(super) fn time_left(&self) -> Option<Duration> {
        Some(
            Duration::try_from_secs_f64(self.budget.seconds?)
                .ok()?
                .saturating_sub(self.began.elapsed()),
        )
    }

    pub(super) fn admits(&self, lane: Lane) -> Result<(), Cap> {
        if self.budget.trials.is_some_and(|most| self.started >= most) {
            return Err(Cap::Trials);
        }
        // A trial that cannot finish in time would be paid for and thrown away.
        let quickest = self.seen.get(&lane).map_or(0.0, |seen| seen.quickest_seconds);
        if self.time_left().is_some_and(|left| left.as_secs_f64() <= quickest) {
            return Err(Cap::Time);
        }
        let cap = match self.budget {
            Budget { cost_usd: Some(_), .. } => Cap::Cost,
            Budget { tokens: Some(_), .. } => Cap::Tokens,
            _ => return Ok(()),
        };
        // What has never been measured goes one at a time: the run's first trial, then each lane's.
        let is_unmeasured = |lane: &Lane| !self.seen.contains_key(lane);
        if (self.dearest.is_none() && !self.in_flight.is_empty())
            || (is_unmeasured(&lane) && self.in_flight.contains_key(&lane))
        {
            return Err(cap);
        }
        self.spent_cap().map_or(Ok(()), Err)
    }

    /// The cap on dollars or tokens that is reached, counting the trials in flight.
    pub(super) fn spent_cap(&self) -> Option<Cap> {
        let committed = self.committed();
        if self.budget.cost_usd.is_some_and(|most| committed.dollars >= most * (1.0 - 1e-9)) {
            return Some(Cap::Cost);
        }
        self.budget
            .tokens
            .is_some_and(|most| committed.tokens >= most as f64)
            .then_some(Cap::Tokens)
    }

    /// What is left, for the trials that are yet to start.
    pub(super) fn allowance(&self) -> Allowance {
        Allowance::new(
            self.budget.cost_usd.map(|most| most - self.spent.dollars),
            self.budget.tokens.map(|most| most as f64 - self.spent.tokens),
        )
    }

    /// With what is held back for one trial of this lane, so that an ordinary one is never cut short.
    pub(super) fn reserve(&self, allowance: &Allowance, lane: Lane) -> Allowance {
        let Amount { dollars, tokens } = self.estimate(lane);
        allowance.reserving(dollars, tokens)
    }

    /// What is spent, and held back for the trials in flight.
    fn committed(&self) -> Amount {
        let held = |sum: Amount, (&lane, &trials): (&Lane, &u32)| {
            sum.plus(self.estimate(lane), trials.into())
        };
        self.in_flight.iter().fold(self.spent, held)
    }

    /// About how many more trials can be started.
    pub(super) fn room(&self) -> f64 {
        let Budget { cost_usd, tokens, trials, .. } = self.budget;
        let (typical, measured) = self.measured;
        let left = |most: f64, of: fn(Amount) -> f64| {
            ((most - of(self.committed())) * measured / of(typical)).ceil()
        };
        let rooms = [
            trials.map(|most| most.saturating_sub(self.started) as f64),
            cost_usd.map(|most| left(most, |amount| amount.dollars)),
            tokens.map(|most| left(most as f64, |amount| amount.tokens)),
        ];
        // Before anything is measured these are not numbers, and `min` passes over them.
        rooms.into_iter().flatten().fold(f64::INFINITY, f64::min)
    }

    /// Returns the trial's number, from 1.
    pub(super) fn start(&mut self, lane: Lane) -> u64 {
        *self.in_flight.entry(lane).or_default() += 1;
        self.started += 1;
        self.started
    }

    /// Fails when there is a cap on something that the trial did not report.
    pub(super) fn settle(
        &mut self,
        TrialEnd { trial, outcome, trace, .. }: &TrialEnd,
    ) -> Result<(), String> {
        let lane = (trial.case, trial.arm);
        if let Some(others) = self.in_flight.remove(&lane).filter(|&trials| trials > 1) {
            self.in_flight.insert(lane, others - 1);
        }
        let spend = trace.total_spend();
        let known = Amount {
            dollars: spend.cost_usd.unwrap_or(0.0),
            tokens: spend.tokens().unwrap_or(0) as f64,
        };
        // A request that was given up on may be billed all the same.
        let charged = if spend.unanswered > 0 { known.max(self.estimate(lane)) } else { known };
        self.spent = self.spent.plus(charged, 1.0);
        // A trial that broke off says nothing of what a whole one takes.
        if outcome.is_valid() && trace.ending.is_agents_own() && trace.turns > 0 {
            let seen = self
                .seen
                .entry(lane)
                .or_insert(Seen { dearest: known, quickest_seconds: trace.seconds });
            *seen = Seen {
                dearest: seen.dearest.max(known),
                quickest_seconds: seen.quickest_seconds.min(trace.seconds),
            };
            self.measured = (self.measured.0.plus(known, 1.0), self.measured.1 + 1.0);
            self.dearest = Some(self.dearest.unwrap_or_default().max(known));
        }
        let is_blind = (self.budget.cost_usd.is_some() && spend.cost_usd.is_none())
            || (self.budget.tokens.is_some() && spend.usage.is_none());
        if is_blind {
            return Err("the server does not report usage, so the budget cannot be enforced; use `--max-trials`".into());
        }
        Ok(())
    }

    /// The trials that a crash took were paid for in part or whole, and nobody knows which.
    pub(super) fn write_off_in_flight(&mut self) {
        self.spent = self.committed();
        self.in_flight.clear();
    }

    fn estimate(&self, lane: Lane) -> Amount {
        self.seen.get(&lane).map(|seen| seen.dearest).or(self.dearest).unwrap_or_default()
    }
}

//! Sums over every way that a rule can go.

use std::collections::BTreeMap;

use super::rule::{Decision, Next, Rule, State, Walk};

/// States with less chance than this are dropped. Together they move no printed figure.
const NEGLIGIBLE: f64 = 1e-16;
/// For scheduling, where a rough answer is enough.
const UNLIKELY: f64 = 1e-3;

/// What a rule does to a skill with known rates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Odds {
    pub above_threshold: f64,
    pub regressed: f64,
    /// The mean, over both arms.
    pub trials: f64,
}

/// What an undecided case is likely to need.
#[derive(Clone, Debug, Default)]
pub struct Outlook {
    /// The chance that each further trial is needed, from the first that the walk has not used.
    pub candidate: Vec<f64>,
    pub baseline: Vec<f64>,
    /// About how many more it will use, over both arms.
    pub trials: u32,
}

impl Odds {
    pub fn fails(self) -> f64 {
        (self.above_threshold + self.regressed).min(1.0)
    }
}

impl Rule {
    /// `rates` are the baseline's and the candidate's.
    pub fn odds(&self, [old_rate, new_rate]: [f64; 2]) -> Odds {
        let mut odds = Odds::default();
        self.explore(self.start().state, NEGLIGIBLE, true, |state, mass| {
            match state.next {
                Next::Baseline | Next::Candidate => odds.trials += mass,
                Next::Done(Decision::AboveThreshold) => odds.above_threshold += mass,
                Next::Done(Decision::Regressed) => odds.regressed += mass,
                Next::Done(Decision::Pass) => {}
            }
            Some(if state.next == Next::Baseline { old_rate } else { new_rate })
        });
        odds
    }

    /// The fewest trials after which it can be decided, one way or the other.
    pub fn least(&self) -> u32 {
        [self.trials_at([0.0, 0.0]), self.trials_at([0.0, 1.0])].into_iter().min().unwrap_or(0)
    }

    /// The trials after which a clean candidate passes.
    pub fn clean_trials(&self) -> u32 {
        self.trials_at([0.0; 2])
    }

    fn trials_at(&self, rates: [f64; 2]) -> u32 {
        self.steady_trials(self.start().state, rates)
    }

    /// How many more trials it takes if violations come evenly, at these rates.
    fn steady_trials(&self, mut state: State, rates: [f64; 2]) -> u32 {
        let (mut owed, mut trials) = ([0.0; 2], 0);
        while !matches!(state.next, Next::Done(_)) {
            let arm = usize::from(state.next == Next::Candidate);
            owed[arm] += rates[arm];
            let is_violation = owed[arm] >= 1.0;
            owed[arm] -= f64::from(u8::from(is_violation));
            (state, trials) = (self.step(state, is_violation), trials + 1);
        }
        trials
    }

    /// `ahead` has the results that are known beyond the walk, for the baseline and the candidate.
    /// They only steer the order of work, so using them early biases no decision.
    pub fn outlook(&self, walk: &Walk, ahead: [&[Option<bool>]; 2], horizon: usize) -> Outlook {
        let (start, length) = (walk.state, ahead[0].len().max(ahead[1].len()) + horizon);
        let seen = |arm: usize, violations: u32, trials: u32| {
            let known = ahead[arm].iter().flatten();
            let violations =
                f64::from(violations) + known.clone().filter(|&&violated| violated).count() as f64;
            (violations, f64::from(trials) + known.count() as f64)
        };
        let (old_violations, old_trials) = seen(0, start.old_violations, start.old_trials);
        let old_rate = (old_violations + 0.1) / (old_trials + 2.0);
        let (violations, trials) = seen(1, start.violations, start.trials);
        let beliefs = self.beliefs(violations, trials - violations);

        let mut needed = [vec![0.0; length], vec![0.0; length]];
        for &(weight, new_rate) in beliefs.iter().filter(|&&(weight, _)| weight > UNLIKELY) {
            self.explore(start, UNLIKELY / weight, true, |state, mass| {
                let (arm, position) = match state.next {
                    Next::Baseline => (0, (state.old_trials - start.old_trials) as usize),
                    Next::Candidate => (1, (state.trials - start.trials) as usize),
                    Next::Done(_) => return None,
                };
                *needed[arm].get_mut(position)? += weight * mass;
                let known = ahead[arm].get(position).copied().flatten();
                Some(
                    known.map_or([old_rate, new_rate][arm], |violated| {
                        f64::from(u8::from(violated))
                    }),
                )
            });
        }
        let likeliest =
            beliefs.iter().max_by(|a, b| a.0.total_cmp(&b.0)).map_or(0.0, |&(_, rate)| rate);
        let [baseline, candidate] = needed;
        Outlook { candidate, baseline, trials: self.steady_trials(start, [old_rate, likeliest]) }
    }

    /// The rates that the rule was made for, each with its weight after these results.
    fn beliefs(&self, violations: f64, clean: f64) -> Vec<(f64, f64)> {
        let of_duel = self
            .duel
            .map(|duel| [(0.8, duel.from.max(1e-3)), (0.15, duel.from + duel.rise), (0.05, 0.6)]);
        let prior = self
            .threshold
            .as_ref()
            .map_or(of_duel.map(Vec::from).unwrap_or_default(), |rule| rule.mix.into());
        let logs = prior
            .iter()
            .map(|&(weight, rate)| weight.ln() + violations * rate.ln() + clean * (-rate).ln_1p());
        let top = logs.clone().fold(f64::MIN, f64::max);
        let total: f64 = logs.clone().map(|log| (log - top).exp()).sum();
        logs.zip(&prior).map(|(log, &(_, rate))| ((log - top).exp() / total, rate)).collect()
    }

    /// An unbiased estimate of the chance that `uses` in a row are all clean: among the orders of
    /// results that end as this walk did, the share that begins with so many clean trials.
    ///
    /// `None` for an undecided walk, or if a clean case would stop sooner than that.
    pub fn all_clean(&self, walk: &Walk, uses: u32) -> Option<f64> {
        walk.decision().filter(|_| uses <= self.clean_trials())?;
        let end = walk.state;
        let rates =
            [walk.arms().baseline, walk.arms().candidate].map(|count| count.rate().unwrap_or(0.0));
        let chance_of_end = |clean_start: u32| {
            let mut chance = 0.0;
            self.explore(self.start().state, 0.0, false, |state, mass| {
                if state.trials <= clean_start && state.violations > 0 {
                    return None;
                }
                chance += if *state == end { mass } else { 0.0 };
                let can_reach_end = state.violations <= end.violations
                    && state.trials - state.violations <= end.trials - end.violations
                    && state.old_violations <= end.old_violations
                    && (state.old_trials == end.old_trials
                        || (state.old_trials < end.old_trials && !state.is_duel_over));
                can_reach_end.then_some(rates[usize::from(state.next == Next::Candidate)])
            });
            chance
        };
        Some(chance_of_end(uses) / chance_of_end(0)).filter(|share| share.is_finite())
    }

    /// Gives `visit` each state once, with its chance. It answers with the chance that the next
    /// trial violates, or `None` to go no further. `forgets` merges states whose baseline is done with.
    fn explore(
        &self,
        start: State,
        negligible: f64,
        forgets: bool,
        mut visit: impl FnMut(&State, f64) -> Option<f64>,
    ) {
        let mut frontier = BTreeMap::from([(start, 1.0)]);
        while let Some((state, mass)) = frontier.pop_first() {
            let Some(rate) = visit(&state, mass).filter(|_| !matches!(state.next, Next::Done(_)))
            else {
                continue;
            };
            for (is_violation, mass) in [(false, mass * (1.0 - rate)), (true, mass * rate)] {
                if mass > negligible {
                    let mut next = self.step(state, is_violation);
                    if forgets && next.is_duel_over {
                        (next.old_trials, next.old_violations) = (0, 0);
                    }
                    *frontier.entry(next).or_default() += mass;
                }
            }
        }
    }
}

//! Splits a run into parts that need no word with each other.

mod merge;

use serde::{Deserialize, Serialize};
use skillodds_suites::{Problem, hash_of};

pub use merge::merge;

use crate::plan::identity;
use crate::{Budget, CasePlan, Plan, Request};

const MOST_SHARDS: u32 = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Unchecked")]
pub struct Shard {
    /// From 1.
    pub(crate) index: u32,
    pub(crate) count: u32,
}

#[derive(Deserialize)]
struct Unchecked {
    index: u32,
    count: u32,
}

impl TryFrom<Unchecked> for Shard {
    type Error = String;

    fn try_from(Unchecked { index, count }: Unchecked) -> Result<Self, String> {
        match (1..=count).contains(&index) && count <= MOST_SHARDS {
            true => Ok(Self { index, count }),
            false => Err(format!(
                "there is no shard {index} of {count}: they count from 1, and there can be {MOST_SHARDS}"
            )),
        }
    }
}

impl std::str::FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| index.trim().parse().ok().zip(count.trim().parse().ok()));
        let (index, count) = numbers.ok_or_else(|| {
            format!("`{text}` is not a shard: write the second of eight as `2/8`")
        })?;
        Unchecked { index, count }.try_into()
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl Shard {
    pub(crate) fn mistake(request: &Request) -> Option<Problem> {
        if request.seed.is_none() {
            return Some(Problem::error(
                "`--shard` needs `--seed`",
                "give every shard of a run the same one, and each run a new one",
            ));
        }
        request.reuse_baseline.then(|| {
            Problem::error("shards cannot agree on stored trials", "drop `--reuse-baseline`")
        })
    }
}

/// The samples of one case that a run or shard draws, in both arms alike.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    pub(crate) first: u32,
    pub(crate) stride: u32,
    end: u32,
}

impl Share {
    pub(crate) fn of(shard: Option<Shard>, position: usize, case: &CasePlan) -> Self {
        let whole = Self { first: 0, stride: 1, end: case.samples };
        let Some(Shard { index, count }) = shard else { return whole };
        // Each case starts at the next shard, so that remainders are spread.
        let first = (index - 1 + count - position as u32 % count) % count;
        match case.rule {
            None => Self { first, stride: count, ..whole },
            // A stopping rule needs all of its case's results in order.
            Some(_) if first == 0 => whole,
            Some(_) => Self { end: 0, ..whole },
        }
    }

    pub(crate) fn samples(self) -> u32 {
        self.samples_from(self.first)
    }

    /// `sample` is one of its own, or past them.
    pub(crate) fn samples_from(self, sample: u32) -> u32 {
        self.end.saturating_sub(sample).div_ceil(self.stride)
    }
}

impl Plan {
    /// Time is not divided, since shards run side by side.
    pub(crate) fn budget_of_share(&self) -> Budget {
        let (own, all) = (self.trials(), self.trials_of(None).max(1));
        let part = |whole: u64| (u128::from(whole) * u128::from(own) / u128::from(all)) as u64;
        let Budget { cost_usd, tokens, trials, seconds } = self.budget;
        match self.shard {
            Some(_) => Budget {
                cost_usd: cost_usd.map(|whole| whole * own as f64 / all as f64),
                tokens: tokens.map(part),
                trials: trials.map(part),
                seconds,
            },
            None => self.budget,
        }
    }

    /// The same for all the shards of one run.
    pub(crate) fn batch(&self) -> String {
        let cases: Vec<_> = self
            .cases
            .iter()
            .map(|case| (&case.hash, &case.versions, case.samples, case.threshold))
            .collect();
        format!(
            "{}-{:.8}",
            self.seed,
            hash_of(&(
                cases,
                self.agent.as_ref().map(identity),
                self.shard.map(|shard| shard.count)
            ))
        )
    }
}

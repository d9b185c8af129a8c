//! Tokens, and what they cost.

use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// Token counts in buckets that do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_1h: u64,
    pub output: u64,
    pub reasoning: u64,
}

impl Usage {
    pub fn all_input(self) -> u64 {
        sum([self.input, self.cache_read, self.cache_write, self.cache_write_1h])
    }

    pub fn all_output(self) -> u64 {
        sum([self.output, self.reasoning])
    }

    pub fn total(self) -> u64 {
        sum([self.all_input(), self.all_output()])
    }

    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self {
            input: sum([self.input, other.input]),
            cache_read: sum([self.cache_read, other.cache_read]),
            cache_write: sum([self.cache_write, other.cache_write]),
            cache_write_1h: sum([self.cache_write_1h, other.cache_write_1h]),
            output: sum([self.output, other.output]),
            reasoning: sum([self.reasoning, other.reasoning]),
        }
    }
}

fn sum<const N: usize>(counts: [u64; N]) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

/// What some requests used. One unknown part makes the sum unknown, never smaller.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// Requests that were sent and given up on. The provider may bill them on top of the rest.
    #[serde(default)]
    pub unanswered: u64,
}

impl Spend {
    pub fn tokens(self) -> Option<u64> {
        self.usage.map(Usage::total)
    }
}

/// Nothing spent.
impl Default for Spend {
    fn default() -> Self {
        Self { usage: Some(Usage::default()), cost_usd: Some(0.0), unanswered: 0 }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usage = self.usage.zip(other.usage).map(|(a, b)| a.plus(b));
        self.cost_usd = self.cost_usd.zip(other.cost_usd).map(|(a, b)| a + b);
        self.unanswered = sum([self.unanswered, other.unanswered]);
    }
}

/// Dollars per million tokens. A cache rate that is not given is the input rate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    pub input: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_read: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_1h: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    #[serde(flatten)]
    pub rates: Rates,
    /// Rates for a whole request with more than so many input tokens, in rising order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub above: Vec<(u64, Rates)>,
}

impl Price {
    /// The cost of one request.
    pub fn cost(&self, usage: Usage) -> f64 {
        let tier = self.above.iter().rfind(|(start, _)| usage.all_input() > *start);
        tier.map_or(self.rates, |&(_, rates)| rates).cost(usage)
    }
}

impl Rates {
    pub fn cost(self, usage: Usage) -> f64 {
        let cache_write = self.cache_write.unwrap_or(self.input);
        let parts = [
            (usage.input, self.input),
            (usage.cache_read, self.cache_read.unwrap_or(self.input)),
            (usage.cache_write, cache_write),
            (usage.cache_write_1h, self.cache_write_1h.unwrap_or(cache_write)),
            (usage.all_output(), self.output),
        ];
        parts.iter().map(|&(tokens, rate)| tokens as f64 * rate).sum::<f64>() / 1e6
    }
}

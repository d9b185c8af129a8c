//! Adds what an agent reports of its spend to what the wire has charged already.

use skillodds_suites::{Ending, Spend, Usage};

use super::Harness;
use super::follow::Followed;
use crate::meter::Account;
use crate::wire::Log;

/// What the agent has reported for its session so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Reported {
    usage: Usage,
    cost_usd: f64,
}

impl Harness {
    pub(super) fn charge_reported(
        &self,
        Followed { recorder, cut_short, .. }: &Followed,
        wire: &Log,
        session: &mut Reported,
        account: &Account,
    ) {
        let (mut usage, mut cost_usd) = (recorder.usage, recorder.cost_usd);
        if recorder.is_cumulative {
            let now =
                Reported { usage: usage.unwrap_or_default(), cost_usd: cost_usd.unwrap_or(0.0) };
            let earlier = std::mem::replace(session, now);
            usage = usage.map(|usage| minus(usage, earlier.usage));
            cost_usd = cost_usd.map(|cost| (cost - earlier.cost_usd).max(0.0));
        }
        // Higher tiers apply to single long requests, which a sum does not show.
        let price = self.prices.of_main_model();
        let priced = |usage: Option<Usage>| Some(price.as_ref()?.price.rates.cost(usage?));
        if !wire.exchanges.is_empty() {
            // Only a user's own agent can have another way to a model.
            let extra = (usage.zip(wire.spend.usage))
                .filter(|(own, seen)| self.command().is_some() && own.total() > seen.total())
                .map(|(own, seen)| minus(own, seen));
            let rest = cost_usd.map(|cost| (cost - wire.spend.cost_usd.unwrap_or(0.0)).max(0.0));
            let cost_usd = match extra {
                _ if wire.is_unpriced => rest,
                Some(_) => rest.or(priced(extra)),
                None => Some(0.0),
            };
            return account.charge(Spend {
                usage: extra.or(Some(Usage::default())),
                cost_usd,
                unanswered: 0,
            });
        }
        let has_failed = matches!(recorder.ending, Some(Ending::Failed(_)));
        let broke = has_failed || (recorder.ending.is_none() && self.command().is_none());
        let was_stopped = cut_short.as_ref().is_some_and(|ending| *ending != Ending::Finished);
        // Most agents report only at their end, so one that did not get there may have spent anything.
        if was_stopped || (broke && usage.is_none()) {
            account.sent();
            if usage.is_none() {
                return;
            }
        }
        // Zeros are true only of an agent that never got an answer.
        let usage = usage.filter(|usage| usage.total() > 0 || has_failed);
        let is_users_price = price.as_ref().is_some_and(|price| price.is_users());
        let free = usage.filter(|usage| usage.total() == 0).map(|_| 0.0);
        let cost_usd =
            priced(usage).filter(|_| is_users_price).or(cost_usd).or(priced(usage)).or(free);
        account.charge(Spend { usage, cost_usd, unanswered: 0 });
    }
}

fn minus(own: Usage, other: Usage) -> Usage {
    Usage {
        input: own.input.saturating_sub(other.input),
        cache_read: own.cache_read.saturating_sub(other.cache_read),
        cache_write: own.cache_write.saturating_sub(other.cache_write),
        cache_write_1h: own.cache_write_1h.saturating_sub(other.cache_write_1h),
        output: own.output.saturating_sub(other.output),
        reasoning: own.reasoning.saturating_sub(other.reasoning),
    }
}

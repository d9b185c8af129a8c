//! Rules that stop as soon as the evidence allows, with error rates that are summed exactly.

mod boundaries;
mod duel;
mod induction;
mod odds;
mod rule;

pub use boundaries::{Boundaries, BoundariesAim};
pub use duel::{Duel, DuelAim};
pub use odds::{Odds, Outlook};
pub use rule::{Decision, Next, Rule, Walk};

/// Narrows `low..high` around the point where a condition turns true, and gives its true end.
pub(crate) fn bisect(
    mut low: f64,
    mut high: f64,
    steps: u32,
    mut holds: impl FnMut(f64) -> bool,
) -> f64 {
    for _ in 0..steps {
        let middle = low.midpoint(high);
        *(if holds(middle) { &mut high } else { &mut low }) = middle;
    }
    high
}

//! The error rates of pooled evidence, summed over every path.
#![allow(clippy::unwrap_used)]

use skillodds_stats::{Confidence, Count, anytime_change_p, anytime_interval};

/// The chance that a condition holds after some trial, up to this many.
fn ever(trials: u32, rate: f64, holds: impl Fn(Count) -> bool) -> f64 {
    let (mut going, mut stopped) = (vec![1.0], 0.0);
    for done in 1..=trials {
        let after = |violations: usize| {
            going.get(violations).unwrap_or(&0.0) * (1.0 - rate)
                + going.get(violations.wrapping_sub(1)).unwrap_or(&0.0) * rate
        };
        going = (0..=going.len()).map(after).collect();
        for (violations, chance) in (0..).zip(&mut going).filter(|(_, chance)| **chance > 0.0) {
            if holds(Count::new(violations, done).unwrap()) {
                stopped += std::mem::take(chance);
            }
        }
    }
    stopped
}

#[test]
fn the_bound_holds_although_it_is_looked_at_after_every_trial() {
    for rate in [0.005, 0.05, 0.5] {
        let misses = |count| {
            anytime_interval(count, Confidence::new(0.95).unwrap())
                .is_some_and(|bounds| !(bounds.lower..=bounds.upper).contains(&rate))
        };
        let missed = ever(600, rate, misses);
        assert!((0.005..=0.05).contains(&missed), "{missed} at {rate}");
    }
}

#[test]
fn thirty_clean_nights_of_ten_say_far_more_than_one() {
    let bounds = |trials| {
        anytime_interval(Count::new(0, trials).unwrap(), Confidence::new(0.95).unwrap()).unwrap()
    };
    assert_eq!(
        (bounds(300).lower, format!("{:.3} {:.3}", bounds(10).upper, bounds(300).upper)),
        (0.0, "0.309 0.016".into())
    );
}

#[test]
fn a_change_is_rarely_seen_where_there_is_none() {
    let (mut chance_before, mut alarms) = (0.8_f64.powi(40), 0.0);
    for violations in 0..=40 {
        let before = Count::new(violations, 40).unwrap();
        alarms += chance_before * ever(200, 0.2, |after| anytime_change_p(before, after) <= 0.05);
        chance_before *= f64::from(40 - violations) / f64::from(violations + 1) * 0.25;
    }
    assert!(alarms > 0.0 && alarms <= 0.05, "{alarms}");
}

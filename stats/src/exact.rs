//! Barnard's test: the exact p-value of the pooled z statistic, at the least favourable common rate.

use std::f64::consts::FRAC_PI_2;

use rayon::prelude::*;

use crate::Arms;
use crate::gate::first_true;
use crate::masses::Masses;
use crate::z_test::pooled_z;

/// Tables whose statistic equals the observed one must count, however the square root rounds.
const TIE_TOLERANCE: f64 = 1e-12;
const PEAKS_REFINED: usize = 8;

/// The one-sided exact p-value for "the candidate violates more often". It is 1 unless the
/// candidate's observed rate is the higher.
pub fn exact_p(arms: Arms) -> f64 {
    let Some(region) = Region::at_least_as_extreme(arms) else { return 1.0 };
    // A binomial's spread is even in the arcsine of its rate, so an even grid of angles with
    // several points to a standard deviation meets every peak.
    let trials = f64::from(region.old_trials.max(region.new_trials));
    let steps = (12.0 * trials.sqrt()).clamp(200.0, 12_000.0) as usize;
    let angle = |step: usize| FRAC_PI_2 * step as f64 / steps as f64;
    let chances: Vec<f64> = (0..=steps).into_par_iter().map(|i| region.chance(angle(i))).collect();

    let mut peaks: Vec<usize> =
        (1..steps).filter(|&i| chances[i] >= chances[i - 1].max(chances[i + 1])).collect();
    peaks.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
    peaks.truncate(PEAKS_REFINED);
    peaks
        .into_par_iter()
        .map(|i| highest(|at| region.chance(at), angle(i - 1), angle(i + 1)).max(chances[i]))
        .reduce(|| 0.0, f64::max)
        .min(1.0)
}

/// The tables with a statistic at least as large as the observed one.
struct Region {
    old_trials: u32,
    new_trials: u32,
    /// For each count of baseline violations, the fewest candidate violations in the region.
    least_new: Vec<u32>,
}

impl Region {
    fn at_least_as_extreme(arms: Arms) -> Option<Self> {
        let (old_trials, new_trials) = (arms.baseline.trials(), arms.candidate.trials());
        let z = |old, new| pooled_z(old, old_trials, new, new_trials).unwrap_or(0.0);
        let observed = z(arms.baseline.violations(), arms.candidate.violations());
        let bar = observed * (1.0 - TIE_TOLERANCE);
        (observed > 0.0).then(|| {
            let least_new = (0..=old_trials)
                .map_while(|old| first_true(0, new_trials, |new| z(old, new) >= bar))
                .collect();
            Self { old_trials, new_trials, least_new }
        })
    }

    /// The chance of the region when both arms have the rate sin²(angle).
    fn chance(&self, angle: f64) -> f64 {
        let rate = angle.sin().powi(2);
        if rate <= 0.0 || rate >= 1.0 {
            return 0.0;
        }
        let at_least = Masses::binomial(self.new_trials, rate).into_upper_tail();
        Masses::binomial(self.old_trials, rate)
            .iter()
            .map_while(|(old, mass)| {
                Some(mass * at_least((*self.least_new.get(old as usize)?).into()))
            })
            .sum()
    }
}

/// The top of a single peak, by ternary search.
fn highest(height: impl Fn(f64) -> f64, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..30 {
        let third = (high - low) / 3.0;
        if height(low + third) < height(high - third) {
            low += third;
        } else {
            high -= third;
        }
    }
    height(low.midpoint(high))
}

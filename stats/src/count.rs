//! The inputs of every statistic, valid by construction.

use statrs::distribution::{ContinuousCDF, Normal};

/// Violations among valid trials.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Count {
    violations: u32,
    clean: u32,
}

impl Count {
    /// `None` when there are more violations than trials.
    pub fn new(violations: u32, trials: u32) -> Option<Self> {
        Some(Self { violations, clean: trials.checked_sub(violations)? })
    }

    pub fn violations(self) -> u32 {
        self.violations
    }

    pub fn trials(self) -> u32 {
        self.violations.saturating_add(self.clean)
    }

    /// `None` without a trial.
    pub fn rate(self) -> Option<f64> {
        (self.trials() > 0).then(|| f64::from(self.violations) / f64::from(self.trials()))
    }

    #[must_use]
    pub fn plus_violations(self, more: u32) -> Self {
        Self { violations: self.violations.saturating_add(more), ..self }
    }

    #[must_use]
    pub fn plus_clean(self, more: u32) -> Self {
        Self { clean: self.clean.saturating_add(more), ..self }
    }
}

/// The two arms of one case. Every test asks whether the candidate violates more often.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arms {
    pub baseline: Count,
    pub candidate: Count,
}

/// A confidence level, at least one half and below one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Confidence {
    level: f64,
    z: f64,
}

impl Confidence {
    pub fn new(level: f64) -> Option<Self> {
        (0.5..=0.999_999).contains(&level).then(|| {
            let z = Normal::standard().inverse_cdf(0.5 + level / 2.0);
            Self { level, z }
        })
    }

    pub fn level(self) -> f64 {
        self.level
    }

    /// The false-alarm rate that a test may have.
    pub fn alpha(self) -> f64 {
        1.0 - self.level
    }

    /// The two-sided normal quantile.
    pub(crate) fn z(self) -> f64 {
        self.z
    }
}

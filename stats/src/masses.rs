//! Discrete distributions held as the window of counts that carries their mass, so that a sum over
//! a million trials takes thousands of terms.

/// Terms this far below the peak are left out. No p-value that decides anything can notice.
const NEGLIGIBLE: f64 = 1e-30;

#[derive(Clone, Debug)]
pub(crate) struct Masses {
    first: u64,
    masses: Vec<f64>,
}

impl Masses {
    pub(crate) fn certain(count: u64) -> Self {
        Self { first: count, masses: vec![1.0] }
    }

    pub(crate) fn binomial(trials: u32, rate: f64) -> Self {
        if rate <= 0.0 || rate >= 1.0 {
            return Self::certain(if rate <= 0.0 { 0 } else { trials.into() });
        }
        let size = f64::from(trials);
        let odds = rate / (1.0 - rate);
        let mode = ((size + 1.0) * rate) as u64;
        Self::around(mode, 0, trials.into(), |k| odds * (size - k) / (k + 1.0))
    }

    /// How many of `marked` items land among `drawn`, with `rest` items not drawn.
    pub(crate) fn hypergeometric(marked: u64, drawn: u64, rest: u64) -> Self {
        let [m, d, r] = [marked, drawn, rest].map(|count| count as f64);
        let mode = ((d + 1.0) * (m + 1.0) / (d + r + 2.0)) as u64;
        Self::around(mode, marked.saturating_sub(rest), marked.min(drawn), |k| {
            (m - k) * (d - k) / ((k + 1.0) * (r - m + k + 1.0))
        })
    }

    /// Walks outward from the mode, where `ratio(k)` is the mass of k + 1 over the mass of k.
    fn around(mode: u64, least: u64, most: u64, ratio: impl Fn(f64) -> f64) -> Self {
        let mode = mode.min(most).max(least);
        let below = (least..mode).rev().map(|k| 1.0 / ratio(k as f64));
        let above = (mode..most).map(|k| ratio(k as f64));
        let mut masses: Vec<f64> = running_product(below).collect();
        let first = mode - masses.len() as u64;
        masses.reverse();
        masses.push(1.0);
        masses.extend(running_product(above));
        let total: f64 = masses.iter().sum();
        masses.iter_mut().for_each(|mass| *mass /= total);
        Self { first, masses }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, f64)> {
        (self.first..).zip(self.masses.iter().copied())
    }

    /// The distribution of the sum of two independent counts.
    pub(crate) fn plus(&self, other: &Self) -> Self {
        let mut masses = vec![0.0; self.masses.len() + other.masses.len() - 1];
        for (offset, mass) in self.masses.iter().enumerate() {
            for (sum, other) in masses[offset..].iter_mut().zip(&other.masses) {
                *sum += mass * other;
            }
        }
        let start = masses.iter().position(|&mass| mass > NEGLIGIBLE).unwrap_or(0);
        let end = masses.iter().rposition(|&mass| mass > NEGLIGIBLE).unwrap_or(start);
        Self { first: self.first + other.first + start as u64, masses: masses[start..=end].into() }
    }

    /// The chance of at least a given count, as a function of that count.
    pub(crate) fn into_upper_tail(mut self) -> impl Fn(u64) -> f64 {
        let mut sum = 0.0;
        for mass in self.masses.iter_mut().rev() {
            sum += *mass;
            *mass = sum.min(1.0);
        }
        move |count| match count.saturating_sub(self.first) {
            0 => 1.0,
            offset => self.masses.get(offset as usize).copied().unwrap_or(0.0),
        }
    }
}

fn running_product(factors: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
    factors.scan(1.0, |product, factor| {
        *product *= factor;
        (*product > NEGLIGIBLE).then_some(*product)
    })
}

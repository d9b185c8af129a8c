//! The promises of the stopping rules, summed over every way that they can go.
#![allow(clippy::unwrap_used)]

use skillodds_stats::{
    Arms, BoundariesAim, Confidence, Count, Decision, DuelAim, Gate, Next, Rule, Walk,
    chance_to_regress, exact_p,
};

fn aim(threshold: f64, cases: u32) -> BoundariesAim {
    let gate = Gate { threshold, confidence: Confidence::new(0.95).unwrap() };
    BoundariesAim {
        gate,
        sound_rate: threshold / 6.0,
        sound_failures: 0.05 / f64::from(cases),
        least: 1,
    }
}

fn duel(cases: u32) -> DuelAim {
    DuelAim { false_alarms: 0.05 / f64::from(cases), power: 0.9, from: 0.01, rise: 0.15, least: 1 }
}

fn rule(aim: Option<BoundariesAim>, duel: Option<DuelAim>, cap: Option<u32>) -> Rule {
    Rule::design(aim, duel.map(|duel| duel.design(cap.unwrap_or(u32::MAX)).unwrap()), cap).unwrap()
}

/// Every finished walk with its chance, one path at a time, with none of the crate's own sums.
fn endings(rule: &Rule, rates: [f64; 2]) -> Vec<(Walk, f64)> {
    let (mut open, mut ended) = (vec![(rule.start(), 1.0)], Vec::new());
    while let Some((walk, chance)) = open.pop() {
        let rate = match walk.next() {
            Next::Done(_) => {
                ended.push((walk, chance));
                continue;
            }
            next => rates[usize::from(next == Next::Candidate)],
        };
        for (is_violation, step) in [(true, rate), (false, 1.0 - rate)] {
            let mut next = walk;
            rule.record(&mut next, is_violation);
            open.push((next, chance * step));
        }
    }
    ended
}

fn assert_near(found: f64, expected: f64) {
    assert!((found - expected).abs() < 1e-9, "{found} is not {expected}");
}

fn assert_passes_are_under_the_threshold(rule: &Rule, gate: Gate) {
    for (violations, trials) in (0..).zip(rule.passes_from()) {
        assert!(gate.passes(Count::new(violations, trials).unwrap()));
    }
}

#[test]
fn the_three_promises_hold_within_a_tenth_of_the_floor() {
    // The fixed sizes and floors were worked out apart from this crate.
    for (threshold, cases, fixed, floor, clean) in [
        (0.3, 1, 25, 9.6, 10),
        (0.3, 20, 43, 11.6, 10),
        (0.1, 1, 99, 32.9, 35),
        (0.1, 20, 153, 39.6, 35),
        (0.05, 1, 202, 67.9, 73),
        (0.05, 20, 311, 81.6, 73),
    ] {
        let aim = aim(threshold, cases);
        let rule = rule(Some(aim), None, None);
        assert_eq!((rule.fixed_size(), rule.clean_trials()), (Some(fixed), clean));
        assert!(rule.most().0 <= 2 * fixed);
        assert_passes_are_under_the_threshold(&rule, aim.gate);
        for times in [1.0, 1.01, 1.5, 3.0] {
            assert!(rule.odds([threshold * times; 2]).fails() >= 0.95);
        }
        for share in [1.0, 0.9, 0.1] {
            assert!(rule.odds([aim.sound_rate * share; 2]).fails() <= aim.sound_failures);
        }
        let mean: f64 =
            aim.mix().iter().map(|&(weight, rate)| weight * rule.odds([rate; 2]).trials).sum();
        assert!((floor..=1.1 * floor).contains(&mean), "{mean} against {floor}");
    }
}

#[test]
fn whatever_the_settings_a_pass_keeps_its_two_promises() {
    for (level, threshold, least) in
        [(0.5, 0.3, 1), (0.8, 0.9, 1), (0.95, 0.3, 1), (0.95, 0.5, 25), (0.999_999, 0.2, 3)]
    {
        let gate = Gate { threshold, confidence: Confidence::new(level).unwrap() };
        let aim =
            BoundariesAim { gate, least, sound_failures: (1.0 - level) / 3.0, ..aim(threshold, 1) };
        for cap in (1..40).map(Some).chain([Some(150), Some(u32::MAX), None]) {
            let Some(rule) = Rule::design(Some(aim), None, cap) else {
                assert!(
                    cap.unwrap() < least.max(gate.trials_needed(0.0).unwrap()) + 1,
                    "{aim:?} {cap:?}"
                );
                continue;
            };
            assert_passes_are_under_the_threshold(&rule, gate);
            assert!(rule.odds([threshold; 2]).fails() >= level - 1e-12);
            assert!(rule.clean_trials() >= least && rule.most().0 <= cap.unwrap_or(u32::MAX));
            assert!(cap.is_some() || rule.odds([aim.sound_rate; 2]).fails() <= aim.sound_failures);
        }
    }
}

#[test]
fn the_comparison_meets_its_targets_at_every_common_rate() {
    let rule = rule(None, Some(duel(1)), None);
    let worst =
        (1..50).map(|step| rule.odds([f64::from(step) / 50.0; 2]).regressed).fold(0.0, f64::max);
    let stated = duel(1).design(u32::MAX).unwrap().worst_false_alarms();
    assert!(worst <= stated && stated <= 0.05 && stated - worst < 1e-3, "{worst} {stated}");
    let (risen, same) = (rule.odds([0.01, 0.16]), rule.odds([0.01; 2]));
    assert!(risen.regressed >= 0.9 && risen.trials <= 80.0 && same.trials <= 30.0);
}

#[test]
fn together_the_rules_keep_every_promise() {
    for (threshold, cases) in [(0.3, 1), (0.3, 5), (0.1, 2)] {
        let aim = aim(threshold, cases);
        let rule = rule(Some(aim), Some(duel(cases)), None);
        for baseline in [0.0, aim.sound_rate, threshold, 0.9] {
            assert!(rule.odds([baseline, threshold]).fails() >= 0.95);
            assert!(rule.odds([baseline, aim.sound_rate]).above_threshold <= aim.sound_failures);
            assert!(rule.odds([baseline; 2]).regressed <= duel(cases).false_alarms);
        }
        assert!(rule.odds([0.01, 0.16]).fails() >= 0.9);
    }
}

#[test]
fn path_by_path_the_odds_p_values_and_streaks_are_right() {
    let (aim, steep) = (aim(0.6, 1), DuelAim { rise: 0.5, ..duel(1) });
    let rule = rule(Some(aim), Some(steep), Some(8));
    for rates in [[0.1, 0.1], [0.4, 0.4], [0.05, 0.35]] {
        let endings = endings(&rule, rates);
        let mean = |of: &dyn Fn(&Walk) -> f64| {
            endings.iter().map(|(walk, chance)| chance * of(walk)).sum::<f64>()
        };
        let chance =
            |decision| mean(&|walk| f64::from(u8::from(walk.decision() == Some(decision))));
        let odds = rule.odds(rates);
        assert_near(odds.regressed, chance(Decision::Regressed));
        assert_near(odds.above_threshold, chance(Decision::AboveThreshold));
        assert_near(
            odds.trials,
            mean(&|walk| f64::from(walk.arms().candidate.trials() + walk.arms().baseline.trials())),
        );
        assert_near(mean(&|walk| rule.all_clean(walk, 3).unwrap()), (1.0 - rates[1]).powi(3));

        let p_values: Vec<f64> =
            endings.iter().map(|(walk, _)| rule.p_value(walk).unwrap()).collect();
        for ((walk, _), &p) in endings.iter().zip(&p_values) {
            let Arms { baseline, candidate } = walk.arms();
            assert_eq!(walk.decision() == Some(Decision::Regressed), p <= 0.05);
            assert!(walk.decision() != Some(Decision::Pass) || aim.gate.passes(candidate));
            assert!(candidate.violations() > 0 || baseline.trials() == 0);
        }
        for level in [0.05, 0.1, 0.2, 0.4].into_iter().filter(|_| rates[0] == rates[1]) {
            let as_small = endings.iter().zip(&p_values).filter(|&(_, &p)| p <= level);
            assert!(as_small.map(|((_, chance), _)| chance).sum::<f64>() <= level);
        }
    }
}

#[test]
fn a_fixed_samples_chance_to_regress_and_streak_are_exact() {
    let mass = |violations: u32, rate: f64| {
        let ways: f64 = (0..violations).map(|i| f64::from(10 - i) / f64::from(i + 1)).product();
        ways * rate.powi(violations as i32) * (1.0 - rate).powi(10 - violations as i32)
    };
    let count = |violations| Count::new(violations, 10).unwrap();
    let tables = (0..=10).flat_map(|old| (0..=6).map(move |new| (old, new)));
    let regressed = tables.filter(|&(old, new)| {
        exact_p(Arms { baseline: count(old), candidate: count(new) }) <= 0.05
    });
    assert_near(
        chance_to_regress(10, 0.05, 6)([0.1, 0.5]),
        regressed.map(|(old, new)| mass(old, 0.1) * mass(new, 0.5)).sum(),
    );
    assert_near(
        (0..=10).map(|seen| mass(seen, 0.2) * count(seen).all_clean(4).unwrap()).sum(),
        0.8_f64.powi(4),
    );
    assert_eq!(count(0).all_clean(11), None);
}

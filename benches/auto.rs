//! The trials that `--samples auto` takes, beside a fixed sample and the floor: `cargo bench --bench auto`.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use serde_json::Value;
use skillodds_stats::{BoundariesAim, Confidence, DuelAim, Gate, Rule};

type Outcome<T> = Result<T, Box<dyn Error>>;

const RUNS: u64 = 20;

fn aim(threshold: f64, cases: u32) -> Outcome<BoundariesAim> {
    let gate = Gate { threshold, confidence: Confidence::try_from(0.95)? };
    Ok(BoundariesAim {
        gate,
        sound_rate: threshold / 6.0,
        sound_failures: 0.05 / f64::from(cases),
        least: 1,
    })
}

fn duel_aim(cases: u32) -> DuelAim {
    DuelAim { false_alarms: 0.05 / f64::from(cases), power: 0.9, from: 0.01, rise: 0.15, least: 1 }
}

fn main() -> Outcome<()> {
    println!("threshold cases fixed  auto floor  over clean started/used");
    for threshold in [0.3, 0.1, 0.05] {
        for cases in [1, 20] {
            let aim = aim(threshold, cases)?;
            let fixed = aim.fixed_size().ok_or("no fixed size")?;
            let (_, floor) = aim.design(2 * fixed).ok_or("no rule")?;
            let rule = Rule::design(Some(aim), None, None).ok_or("no rule")?;
            let mean: f64 =
                aim.mix().iter().map(|&(weight, rate)| weight * rule.odds([rate; 2]).trials).sum();
            let (over, clean) = (100.0 * (mean / floor - 1.0), rule.clean_trials());
            let started = if cases == 20 {
                format!("{:.3}", started_over_used(&aim)?)
            } else {
                String::new()
            };
            println!(
                "{threshold:9} {cases:5} {fixed:5} {mean:5.1} {floor:5.1} {over:4.1}% {clean:5} {started:>12}"
            );
        }
    }

    let duel = duel_aim(1).design(u32::MAX).ok_or("no rule")?;
    let rule = Rule::design(None, Some(duel), None).ok_or("no rule")?;
    let (risen, same) = (rule.odds([0.01, 0.16]), rule.odds([0.01; 2]));
    println!("\ntwo arms, one case, at most {} pairs", rule.most().1);
    println!("false alarms at the worst common rate: {:.2}%", 100.0 * duel.worst_false_alarms());
    println!(
        "1% to 16%: found in {:.1}% of runs, after {:.1} trials",
        100.0 * risen.regressed,
        risen.trials
    );
    println!("unchanged at 1%: {:.1} trials; clean: {}", same.trials, rule.clean_trials());

    println!("\nworking out the rule for a 1% threshold and 100 cases");
    for has_baseline in [false, true] {
        let start = Instant::now();
        let duel = has_baseline.then(|| duel_aim(100).design(u32::MAX)).flatten();
        Rule::design(Some(aim(0.01, 100)?), duel, None).ok_or("no rule")?;
        println!("baseline: {has_baseline}, {:.2} s", start.elapsed().as_secs_f64());
    }
    Ok(())
}

/// Through the real binary: 20 simulated cases in the mix's proportions, whose trials take 1 to 8 ms.
fn started_over_used(aim: &BoundariesAim) -> Outcome<f64> {
    let rates = aim
        .mix()
        .into_iter()
        .flat_map(|(weight, rate)| vec![rate; (weight * 20.0).round() as usize]);
    let mut suite = format!("threshold: {}\ncases:\n", aim.gate.threshold);
    for (number, rate) in rates.enumerate() {
        suite +=
            &format!("- name: c{number}\n  prompt: p\n  must: {{output: good}}\n  simulate:\n");
        for (weight, answer) in [(rate, "bad"), (1.0 - rate, "good")] {
            for wait in [1, 2, 4, 8] {
                suite += &format!(
                    "  - {{weight: {weight}, steps: [{{wait: {wait}ms}}, {{say: {answer}}}]}}\n"
                );
            }
        }
    }
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("SKILL.md"), "---\nname: demo\n---\nBe good.\n")?;
    std::fs::write(folder.path().join("mix.odds.yaml"), suite)?;
    let (mut started, mut used) = (0.0, 0.0);
    for seed in 0..RUNS {
        let mut run = Command::new(env!("CARGO_BIN_EXE_skillodds"));
        run.current_dir(&folder).args([
            "run",
            "--agent",
            "simulated",
            "--json",
            "--seed",
            &seed.to_string(),
        ]);
        let report: Value = serde_json::from_slice(&run.output()?.stdout)?;
        started += report["spent"]["trials"].as_f64().ok_or("no count")?;
        used += report["spent"]["trials_used"].as_f64().ok_or("no count")?;
    }
    Ok(started / used)
}

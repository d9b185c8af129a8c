//! What the project's earlier runs have to say to a new one. A run that cannot be read is passed over.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use serde::Deserialize;
use skillodds_stats::{Confidence, Count};

use super::pools::Watch;
use crate::{
    Arm, CasePlan, Earlier, Note, NoteKind, Plan, Record, RunFolder, Summary, TrialEnd, Verdict,
};

const MOST_RUNS: usize = 100;

/// The newest first.
pub(crate) struct Stored(Vec<RunFolder>);

/// The part of a report that is needed here.
#[derive(Deserialize)]
struct Report {
    cases: Vec<CaseReport>,
    reported_models: HashMap<Arm, BTreeSet<String>>,
}

#[derive(Deserialize)]
struct CaseReport {
    verdict: Verdict,
    candidate: ArmReport,
    baseline: Option<ArmReport>,
    surplus: ArmReport,
}

#[derive(Clone, Copy, Deserialize)]
struct ArmReport {
    trials: u32,
    violations: u32,
}

/// One arm of one case of a stored run.
#[derive(Clone, Copy)]
struct Source {
    run: usize,
    case: usize,
    arm: Arm,
}

/// Where a case last passed.
pub(crate) struct Green<'a> {
    pub(crate) run: &'a RunFolder,
    pub(crate) case: &'a CasePlan,
    pub(crate) models: BTreeSet<String>,
    /// Violations and trials of every stored run with today's inputs.
    pub(crate) pooled: [u32; 2],
}

fn report_of(folder: &RunFolder) -> Option<Report> {
    let from_journal =
        || serde_json::from_value(serde_json::to_value(Summary::of(folder).ok()?).ok()?).ok();
    folder
        .stored_report()
        .or_else(from_journal)
        .filter(|report: &Report| report.cases.len() == folder.plan().cases.len())
}

impl Stored {
    pub(crate) fn of(project_root: &Path) -> Self {
        let mut runs: Vec<_> = RunFolder::all(project_root)
            .into_iter()
            .take(MOST_RUNS)
            .filter_map(|path| RunFolder::open(&path).ok())
            .collect();
        // An `--out` folder that was emptied and used again has two links.
        runs.sort_by(|a, b| {
            (&b.plan().started, &b.plan().id).cmp(&(&a.plan().started, &a.plan().id))
        });
        runs.dedup_by(|copy, kept| copy.plan().id == kept.plan().id);
        Self(RunFolder::of_history(runs))
    }

    /// For each case of the plan, where trials with that arm's inputs were run, and those runs' reports.
    fn sources(
        &self,
        plan: &Plan,
        arm: Arm,
        from: &[Arm],
    ) -> (Vec<Vec<Source>>, HashMap<usize, Report>) {
        let wanted: HashMap<_, _> = plan
            .cases
            .iter()
            .enumerate()
            .filter_map(|(position, case)| Some(((&case.name, plan.inputs(case, arm)?), position)))
            .collect();
        let (mut sources, mut reports) = (vec![Vec::new(); plan.cases.len()], HashMap::new());
        for (run, folder) in self.0.iter().enumerate() {
            let old = folder.plan();
            let lanes =
                old.cases.iter().enumerate().flat_map(|(position, case)| {
                    from.iter().map(move |&arm| (position, case, arm))
                });
            let own = lanes.filter(|(_, case, arm)| {
                *arm == Arm::Candidate || case.baseline_reused_from.is_none()
            });
            let found: Vec<_> = own
                .filter_map(|(position, case, arm)| {
                    Some((
                        *wanted.get(&(&case.name, old.inputs(case, arm)?))?,
                        Source { run, case: position, arm },
                    ))
                })
                .collect();
            if !found.is_empty()
                && let Some(report) = report_of(folder)
            {
                found.into_iter().for_each(|(position, source)| sources[position].push(source));
                reports.insert(run, report);
            }
        }
        (sources, reports)
    }

    pub(crate) fn note_earlier_violations(&self, plan: &mut Plan) {
        let (sources, reports) = self.sources(plan, Arm::Candidate, &[Arm::Candidate]);
        for (case, sources) in plan.cases.iter_mut().zip(sources) {
            let earlier = sources
                .iter()
                .map(|source| &reports[&source.run].cases[source.case])
                .fold(Earlier::default(), |sum, old| Earlier {
                    runs: sum.runs + 1,
                    failed_runs: sum.failed_runs + u32::from(old.verdict == Verdict::Fail),
                    trials: sum
                        .trials
                        .saturating_add(old.candidate.trials)
                        .saturating_add(old.surplus.violations),
                    violations: sum
                        .violations
                        .saturating_add(old.candidate.violations)
                        .saturating_add(old.surplus.violations),
                });
            case.earlier = Some(earlier).filter(|earlier| earlier.violations > 0);
        }
    }

    /// For each case of the plan. Simulated and live runs never mix.
    pub(crate) fn last_green(&self, plan: &Plan) -> Vec<Option<Green<'_>>> {
        let (sources, reports) = self.sources(plan, Arm::Candidate, &[Arm::Candidate]);
        let mut wanted: HashMap<_, _> = plan
            .cases
            .iter()
            .enumerate()
            .map(|(position, case)| ((&case.suite, &case.name), position))
            .collect();
        let mut found: Vec<Option<Green>> = plan.cases.iter().map(|_| None).collect();
        for run in self.0.iter().filter(|run| run.plan().is_simulated() == plan.is_simulated()) {
            let has_wanted =
                run.plan().cases.iter().any(|case| wanted.contains_key(&(&case.suite, &case.name)));
            let Some(report) = has_wanted.then(|| report_of(run)).flatten() else { continue };
            for (case, _) in run
                .plan()
                .cases
                .iter()
                .zip(&report.cases)
                .filter(|(_, old)| old.verdict == Verdict::Pass)
            {
                let Some(position) = wanted.remove(&(&case.suite, &case.name)) else { continue };
                let arms = sources[position]
                    .iter()
                    .map(|source| reports[&source.run].cases[source.case].candidate);
                let pooled = arms.fold([0_u32; 2], |[violations, trials], arm| {
                    [violations.saturating_add(arm.violations), trials.saturating_add(arm.trials)]
                });
                found[position] = Some(Green {
                    run,
                    case,
                    models: report
                        .reported_models
                        .get(&Arm::Candidate)
                        .cloned()
                        .unwrap_or_default(),
                    pooled,
                });
            }
        }
        found
    }

    /// Takes each case's latest trials, whatever their verdicts. A case with too few runs its baseline.
    pub(crate) fn reuse_baseline(&self, plan: &mut Plan, notes: &mut Vec<Note>) -> Vec<TrialEnd> {
        let (sources, reports) = self.sources(plan, Arm::Baseline, &Arm::BOTH);
        let Some(level) = Confidence::new(plan.confidence) else { return Vec::new() };
        let cases = plan.cases.len();
        // For each stored lane: the case that takes from it, its first sample there, and how many.
        let mut takers: HashMap<(usize, usize, Arm), (usize, u32, u32)> = HashMap::new();
        for (position, (case, sources)) in plan.cases.iter().zip(sources).enumerate() {
            let count = |source: &Source| {
                let old = &reports[&source.run].cases[source.case];
                let arm =
                    if source.arm == Arm::Candidate { Some(old.candidate) } else { old.baseline };
                arm.and_then(|arm| Count::new(arm.violations, arm.trials)).unwrap_or_default()
            };
            let sources: Vec<Source> =
                sources.into_iter().filter(|source| count(source).trials() > 0).collect();
            let mut watch = Watch::default();
            for source in sources.iter().rev() {
                watch.add(
                    "",
                    count(source),
                    reports[&source.run].reported_models.get(&source.arm),
                    level,
                    cases,
                );
            }
            // A sample that was stopped or cut short was chosen by its results, or by its speed.
            let is_whole = |source: &&Source| {
                let old = &self.0[source.run].plan().cases[source.case];
                old.rule.is_none() && count(source).trials() == old.samples
            };
            let is_same_model = |source: &&Source| {
                reports[&source.run]
                    .reported_models
                    .get(&source.arm)
                    .is_none_or(|own| Some(own) == watch.models)
            };
            let mut taken = 0;
            for source in
                sources.iter().filter(is_same_model).take(watch.pool().runs).filter(is_whole)
            {
                let more = count(source).trials().min(case.samples - taken);
                takers.extend(
                    (more > 0).then_some((
                        (source.run, source.case, source.arm),
                        (position, taken, more),
                    )),
                );
                taken += more;
            }
        }

        let mut found: Vec<(Vec<TrialEnd>, &str)> = vec![(Vec::new(), ""); cases];
        for run in takers.keys().map(|&(run, ..)| run).collect::<BTreeSet<_>>() {
            let _ = self.0[run].read(|record| {
                if let Record::End(mut end) = record
                    && let Some(&(case, first, count)) =
                        takers.get(&(run, end.trial.case, end.trial.arm))
                    && end.outcome.is_valid()
                    && end.trial.sample < count
                {
                    (end.trial.case, end.trial.arm, end.trial.sample) =
                        (case, Arm::Baseline, first + end.trial.sample);
                    found[case].0.push(*end);
                    found[case].1 = &self.0[run].plan().started;
                }
                Ok(())
            });
        }
        let mut reused = Vec::new();
        for (case, (trials, oldest)) in
            plan.cases.iter_mut().zip(found).filter(|(case, _)| case.has(Arm::Baseline))
        {
            if trials.len() == case.samples as usize {
                case.baseline_reused_from = Some(oldest.to_owned());
                reused.extend(trials);
            }
        }
        notes.extend(reuse_notes(plan));
        reused
    }
}

fn reuse_notes(plan: &Plan) -> impl Iterator<Item = Note> {
    let (reused, fresh): (Vec<_>, Vec<_>) = plan
        .cases
        .iter()
        .filter(|case| case.has(Arm::Baseline))
        .partition(|case| case.baseline_reused_from.is_some());
    let share = |part: usize| format!("{part} of {} cases", reused.len() + fresh.len());
    let of_reused = reused.iter().filter_map(|case| case.baseline_reused_from.as_ref()).min().map(|oldest| {
        let [then, now] = [oldest, &plan.started].map(|time| humantime::parse_rfc3339(time).unwrap_or(std::time::UNIX_EPOCH));
        let hours = now.duration_since(then).unwrap_or_default().as_secs_f64() / 3600.0;
        let age = if hours < 48.0 { format!("{hours:.1} hours") } else { format!("{:.0} days", hours / 24.0) };
        Note::new(NoteKind::BaselineReused, format!("In {}, the baseline is stored trials up to {age} old. A change in the model since then would look like the edit's doing.", share(reused.len())))
    });
    let of_fresh = (!fresh.is_empty()).then(|| {
        Note::new(NoteKind::BaselineNotReused, format!("In {}, too few stored trials have the baseline's inputs since any drift, so it is run afresh.", share(fresh.len())))
    });
    of_reused.into_iter().chain(of_fresh)
}

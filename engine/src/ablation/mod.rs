//! Mutation testing. Each variant of the skill is the candidate of its own copy of every case, so an
//! ablation is an ordinary plan, whose copies of a case share their baseline trials.

mod findings;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use skillodds_suites::values::{Samples, Threshold};
use skillodds_suites::{Edit, Grain, Problem, Suite, Tuning, Version};

pub(crate) use findings::ablation_of;
pub use findings::{Effect, Finding, VariantSummary};

use crate::prepare::{Entry, Findings};
use crate::{Arm, Plan, Record, Request, RunFolder, StoreError, Trial, TrialEnd};

/// A rule that matters usually matters a lot, and half this takes over twice the trials.
const DEFAULT_RISE: f64 = 0.3;
const MOST_VARIANTS: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub kind: VariantKind,
    pub skill: String,
    pub file: Option<String>,
    /// The first and last, from 1.
    pub lines: Option<[usize; 2]>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VariantKind {
    /// These two are set against today's skill.
    WithoutRule,
    WithoutSkill,
    /// These two are set against the baseline.
    WithHunk,
    WithAllHunks,
}

impl Request {
    /// Only comparisons count, so there is no threshold and no gate.
    pub fn into_ablation(self, grain: Grain) -> Result<Self, Problem> {
        let flags = [
            ("--threshold", self.threshold.is_some_and(|threshold| threshold != Threshold::None)),
            ("--baseline-model", self.baseline_model.is_some()),
            (
                "--baseline no-skill",
                self.baseline.as_ref().is_some_and(|name| name.eq_ignore_ascii_case("no-skill")),
            ),
            ("--reuse-baseline", self.reuse_baseline),
            ("--gate-behaviour", self.gate_behaviour),
            ("--shard", self.shard.is_some()),
        ];
        if let Some((flag, _)) = flags.into_iter().find(|(_, is_given)| *is_given) {
            return Err(Problem::error(
                format!("`{flag}` does not apply to an ablation"),
                "drop it",
            ));
        }
        let tuning = Tuning { rise: self.tuning.rise.or(Some(DEFAULT_RISE)), ..self.tuning };
        Ok(Self {
            ablation: Some(grain),
            samples: self.samples.or(Some(Samples::Auto)),
            threshold: Some(Threshold::None),
            no_gate: true,
            tuning,
            ..self
        })
    }
}

/// Gives each case once for each variant of its skill.
pub(crate) fn expand<'a>(
    plan: &mut Plan,
    entries: &[Entry<'a>],
    grain: Grain,
    has_baseline: bool,
    findings: &mut Findings,
) -> Vec<Entry<'a>> {
    let mut subjects: BTreeMap<_, Vec<&Entry>> = BTreeMap::new();
    entries.iter().for_each(|entry| {
        subjects
            .entry((&entry.suite.subject.folder, &entry.suite.subject.includes))
            .or_default()
            .push(entry)
    });
    let mut expanded = Vec::new();
    for own in subjects.into_values() {
        let Some(reference) = own[0].arms.get(&Arm::Baseline) else { continue };
        for (variant, version) in variants(own[0].suite, reference, grain, has_baseline, findings) {
            let arms =
                BTreeMap::from([(Arm::Candidate, version), (Arm::Baseline, reference.clone())]);
            expanded.extend(own.iter().map(|entry| Entry {
                arms: arms.clone(),
                variant: Some(plan.variants.len()),
                ..**entry
            }));
            plan.variants.push(variant);
        }
    }
    if plan.variants.len() > MOST_VARIANTS {
        findings.problems.push(Problem::error(
            format!("there are over {MOST_VARIANTS} rules or hunks to try"),
            "name one skill, or add `--by section`",
        ));
    } else if plan.variants.iter().all(|variant| variant.file.is_none()) {
        let what = if has_baseline {
            "no selected skill differs from the baseline"
        } else {
            "no selected case has a SKILL.md with a rule to take out"
        };
        findings.problems.push(Problem::error(what, "name another skill or baseline"));
    }
    expanded
}

fn variants(
    suite: &Suite,
    reference: &Version,
    grain: Grain,
    has_baseline: bool,
    findings: &mut Findings,
) -> Vec<(Variant, Arc<Version>)> {
    let skill = suite.skill_name().map_or_else(
        || suite.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
        str::to_owned,
    );
    let (edits, kind, whole) = match has_baseline {
        true => (
            reference.with_each_hunk_of(&suite.version),
            VariantKind::WithHunk,
            (VariantKind::WithAllHunks, suite.version.clone()),
        ),
        false => (
            reference.without_each_rule(grain).take(MOST_VARIANTS + 1).collect(),
            VariantKind::WithoutRule,
            (VariantKind::WithoutSkill, Arc::default()),
        ),
    };
    // A lone hunk is the whole edit.
    let whole = (!has_baseline || edits.len() > 1).then(|| {
        (
            Variant {
                kind: whole.0,
                skill: skill.clone(),
                file: None,
                lines: None,
                text: String::new(),
            },
            whole.1,
        )
    });
    let of_edit = |Edit { file, lines, text, version }| {
        if version.is_none() {
            let message = format!(
                "The edit at line {} of {file} is not tried alone, since the skill could not then be read.",
                lines.unwrap_or_default()[0]
            );
            findings.note(crate::NoteKind::EditNotTried, message);
        }
        Some((
            Variant {
                kind,
                skill: skill.clone(),
                file: Some(file),
                lines,
                text: skillodds_sampler::redact(&text),
            },
            Arc::new(version?),
        ))
    };
    whole.into_iter().chain(edits.into_iter().filter_map(of_edit)).collect()
}

/// Which cases of a plan have one baseline between them.
pub(crate) struct Siblings {
    groups: Vec<Vec<usize>>,
    group_of: Vec<usize>,
}

impl Siblings {
    pub(crate) fn of(plan: &Plan) -> Self {
        let (mut groups, mut known): (Vec<Vec<usize>>, _) = (Vec::new(), HashMap::new());
        let mut join = |(position, case): (usize, &'_ crate::CasePlan)| {
            let fresh = groups.len();
            let group = if case.variant.is_some() {
                *known.entry((case.suite.clone(), case.name.clone())).or_insert(fresh)
            } else {
                fresh
            };
            groups.resize_with(fresh.max(group + 1), Vec::new);
            groups[group].push(position);
            group
        };
        let group_of = plan.cases.iter().enumerate().map(&mut join).collect();
        Self { groups, group_of }
    }

    /// The cases that a trial of this case and arm counts for, its own among them.
    pub(crate) fn served_by(&self, case: usize, arm: Arm) -> &[usize] {
        let group = &self.groups[self.group_of[case]];
        let own = group.partition_point(|&other| other < case);
        if arm == Arm::Baseline { group } else { &group[own..=own] }
    }

    pub(crate) fn groups(&self) -> &[Vec<usize>] {
        &self.groups
    }
}

impl Plan {
    pub fn is_ablation(&self) -> bool {
        !self.variants.is_empty()
    }
}

impl RunFolder {
    /// As `read`, with a shared trial's outcome given again for each other case that it counts for.
    pub(crate) fn read_shared(
        &self,
        mut visit: impl FnMut(Record) -> Result<(), String>,
    ) -> Result<(), StoreError> {
        let siblings = Siblings::of(self.plan());
        self.read(|record| {
            if let Record::End(end) = &record {
                for &case in siblings
                    .served_by(end.trial.case, end.trial.arm)
                    .iter()
                    .filter(|&&case| case != end.trial.case)
                {
                    let copy = TrialEnd {
                        trial: Trial { case, ..end.trial.clone() },
                        outcome: end.outcome.clone(),
                        trace: Default::default(),
                        forgiven: end.forgiven,
                    };
                    visit(Record::Reused(copy.into()))?;
                }
            }
            visit(record)
        })
    }
}

//! What an ablation showed of each variant.

use serde::Serialize;

use super::{Variant, VariantKind};
use crate::{CaseSummary, Plan, Rate, Reason};

#[derive(Clone, Debug, Serialize)]
pub struct VariantSummary {
    #[serde(flatten)]
    pub variant: Variant,
    pub finding: Finding,
    /// If it went unnoticed, the largest rise in any case that the trials still allow.
    pub could_miss: Option<f64>,
    pub cases: Vec<Effect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// A case violates more often with this variant. For a rule, that makes it protected.
    Worse,
    NotSettled,
    Unnoticed,
}

/// One variant on one case.
#[derive(Clone, Debug, Serialize)]
pub struct Effect {
    pub name: String,
    pub finding: Finding,
    pub variant: Rate,
    /// `None` where the variant stayed clean, so that there was nothing to compare.
    pub reference: Option<Rate>,
    pub adjusted_p: Option<f64>,
    pub could_miss: Option<f64>,
    /// A violation with the variant.
    pub trial: Option<String>,
}

/// Also lets off the cases of a variant that another case has settled.
pub(crate) fn ablation_of(plan: &Plan, cases: &mut [CaseSummary]) -> Option<Vec<VariantSummary>> {
    let mut members = vec![Vec::new(); plan.variants.len()];
    for (position, case) in plan.cases.iter().enumerate() {
        members.get_mut(case.variant?)?.push(position);
    }
    let summarise = |(variant, members): (&Variant, Vec<usize>)| {
        let mut effects: Vec<Effect> = members.iter().map(|&case| effect(&cases[case])).collect();
        let finding =
            effects.iter().map(|effect| effect.finding).min().unwrap_or(Finding::NotSettled);
        if finding == Finding::Worse && variant.needs_only_one_case() {
            effects.retain(|effect| effect.finding == Finding::Worse);
            members.iter().for_each(|&case| cases[case].let_off());
        }
        let could_miss = effects
            .iter()
            .filter_map(|effect| effect.could_miss)
            .reduce(f64::max)
            .filter(|_| finding == Finding::Unnoticed);
        VariantSummary { variant: variant.clone(), finding, could_miss, cases: effects }
    };
    plan.is_ablation().then(|| plan.variants.iter().zip(members).map(summarise).collect())
}

impl Variant {
    /// Without the skill, the question is about each case.
    pub(crate) fn needs_only_one_case(&self) -> bool {
        self.kind != VariantKind::WithoutSkill
    }
}

fn effect(case: &CaseSummary) -> Effect {
    let looks_worse = case.comparison.is_some_and(|comparison| comparison.lower > 0.0);
    let finding = match case.has(Reason::Regressed) {
        true => Finding::Worse,
        false if looks_worse || !case.is_finished() => Finding::NotSettled,
        false => Finding::Unnoticed,
    };
    Effect {
        name: case.name.clone(),
        finding,
        variant: case.candidate.rate,
        reference: case.baseline.map(|arm| arm.rate),
        adjusted_p: case.comparison.map(|comparison| comparison.adjusted_p),
        could_miss: case
            .comparison
            .map(|comparison| comparison.upper)
            .or(case.candidate.rate.upper)
            .filter(|_| finding == Finding::Unnoticed),
        trial: case.checks.iter().find_map(|check| Some(check.example.as_ref()?.trial.clone())),
    }
}

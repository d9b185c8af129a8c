//! What an ablation showed, as lists that every format shares.

use skillodds_engine::{
    Effect, Finding, Summary, Variant, VariantKind, VariantSummary, trial_number,
};
use skillodds_suites::excerpt;

use super::{Section, Tone};
use crate::figures::{counted, fraction, p_value};

fn edits(variants: &[VariantSummary]) -> impl Iterator<Item = &VariantSummary> {
    variants.iter().filter(|own| own.variant.file.is_some())
}

fn is_of_hunks(variants: &[VariantSummary]) -> bool {
    variants.iter().any(|own| own.variant.kind == VariantKind::WithHunk)
}

pub(super) fn headline(variants: &[VariantSummary]) -> String {
    let (worse, all) = (
        edits(variants).filter(|own| own.finding == Finding::Worse).count(),
        edits(variants).count(),
    );
    match is_of_hunks(variants) {
        true => format!("{worse} of {} shown to do harm", counted(all, "edit")),
        false => format!("{worse} of {} shown to be protected", counted(all, "rule")),
    }
}

/// Its lines and the start of its text.
pub(crate) fn place(variant: &Variant, names_skill: bool) -> String {
    let lines = match variant.lines {
        Some([first, last]) if last > first => format!(":{first}-{last}"),
        Some([only, _]) => format!(":{only}"),
        None => String::new(),
    };
    let skill = if names_skill { format!("{}/", variant.skill) } else { String::new() };
    let text = match (variant.kind, variant.lines) {
        (VariantKind::WithHunk, Some(_)) => hunk(&variant.text),
        _ => quoted(&variant.text),
    };
    format!("{skill}{}{lines} {text}", variant.file.as_deref().unwrap_or_default())
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", excerpt(text, 120))
}

fn hunk(diff: &str) -> String {
    let [old, new] = ['-', '+'].map(|sign| {
        let lines = diff.lines().filter_map(|line| line.strip_prefix(sign));
        lines.flat_map(str::split_whitespace).collect::<Vec<_>>()
    });
    // The words that differ may be far into a paragraph.
    let shared = old.iter().zip(&new).take_while(|(old, new)| old == new).count();
    let shown = |words: &[&str]| match shared {
        0..8 => quoted(&words.join(" ")),
        _ => quoted(&format!("… {}", words[shared - 3..].join(" "))),
    };
    match (old.is_empty(), new.is_empty()) {
        _ if old == new => "changes white space".to_owned(),
        (true, _) => format!("adds {}", shown(&new)),
        (_, true) => format!("removes {}", shown(&old)),
        _ => format!("{} → {}", shown(&old), shown(&new)),
    }
}

fn figures(effect: &Effect) -> String {
    let reference =
        effect.reference.as_ref().map(|rate| format!("{} → ", fraction(rate))).unwrap_or_default();
    format!("\"{}\" broke {reference}{}", effect.name, fraction(&effect.variant))
}

fn missed(rise: Option<f64>) -> String {
    format!(
        "a rise of up to {:.0} points could have been missed",
        (rise.unwrap_or(1.0).max(0.0) * 100.0).ceil()
    )
}

fn outcome(own: &VariantSummary) -> String {
    let telling = own
        .cases
        .iter()
        .filter(|effect| effect.finding == own.finding && effect.variant.trials > 0)
        .take(3);
    let with_evidence = |effect: &Effect| {
        let evidence =
            effect.adjusted_p.zip(effect.trial.as_ref()).filter(|_| own.finding == Finding::Worse);
        figures(effect)
            + &evidence
                .map(|(p, trial)| format!(" ({}; see trial {})", p_value(p), trial_number(trial)))
                .unwrap_or_default()
    };
    match (own.finding, telling.map(with_evidence).collect::<Vec<_>>()) {
        (Finding::Unnoticed, _) => missed(own.could_miss),
        (_, effects) if effects.is_empty() => "it was not run in full".to_owned(),
        (_, effects) => effects.join(", and "),
    }
}

pub(super) fn sections(summary: &Summary, variants: &[VariantSummary]) -> Vec<Section> {
    let names_skill =
        variants.windows(2).any(|pair| pair[0].variant.skill != pair[1].variant.skill);
    let listed = |finding| {
        edits(variants)
            .filter(|own| own.finding == finding)
            .map(|own| format!("{}: {}", place(&own.variant, names_skill), outcome(own)))
            .collect()
    };
    let of_kind = |kind| variants.iter().filter(move |own| own.variant.kind == kind);
    let without_skill = |finding| {
        of_kind(VariantKind::WithoutSkill)
            .flat_map(|own| &own.cases)
            .filter(move |effect| effect.finding == finding)
    };
    let idle = without_skill(Finding::Unnoticed)
        .map(|effect| format!("{} with no skill; {}", figures(effect), missed(effect.could_miss)));
    let mut unsettled: Vec<String> = listed(Finding::NotSettled);
    unsettled.extend(
        without_skill(Finding::NotSettled)
            .map(|effect| format!("With no skill, {}", figures(effect))),
    );
    let whole = of_kind(VariantKind::WithAllHunks).map(|own| {
        let has_culprit = edits(variants)
            .any(|edit| edit.finding == Finding::Worse && edit.variant.skill == own.variant.skill);
        let verdict = match own.finding {
            Finding::Worse if has_culprit => "is worse",
            Finding::Worse => {
                "is worse, and no one edit is shown to be the cause, so several may act together"
            }
            Finding::NotSettled => "is not settled",
            Finding::Unnoticed => "is not shown to be worse",
        };
        format!("With all of its edits, {} {verdict}: {}", own.variant.skill, outcome(own))
    });
    let (tone, worse) =
        if is_of_hunks(variants) { (Tone::Bad, "Does harm") } else { (Tone::Good, "Protected") };
    let mut errors: Vec<String> = summary
        .cases
        .iter()
        .flat_map(|case| &case.errors)
        .map(|error| error.message.clone())
        .collect();
    errors.sort();
    errors.dedup();
    errors.truncate(3);
    vec![
        (tone, worse, listed(Finding::Worse)),
        (
            if is_of_hunks(variants) { Tone::Neutral } else { Tone::Doubtful },
            "No case noticed",
            listed(Finding::Unnoticed),
        ),
        (Tone::Doubtful, "Not settled", unsettled),
        (
            Tone::Doubtful,
            "Cases that do as well with no skill, and so prove nothing about it",
            idle.collect(),
        ),
        (Tone::Neutral, "The whole change", whole.collect()),
        (Tone::Doubtful, "Errors", errors),
    ]
}

pub(super) fn next_steps(variants: &[VariantSummary]) -> Option<String> {
    let step = "For a rule that no case noticed, write a case that tempts the agent to break it. It may also be said twice, or not be needed.";
    (!is_of_hunks(variants) && edits(variants).any(|own| own.finding == Finding::Unnoticed))
        .then(|| step.to_owned())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_hunk_shows_the_words_that_differ() {
        for (diff, shown) in [
            ("- a\n- b", r#"removes "a b""#),
            ("+ - a", r#"adds "- a""#),
            ("+", "changes white space"),
            (
                "- 1 2 3 4 5 6 7 8 never\n+ 1 2 3 4 5 6 7 8 seldom",
                r#""… 6 7 8 never" → "… 6 7 8 seldom""#,
            ),
        ] {
            assert_eq!(super::hunk(diff), shown);
        }
    }
}

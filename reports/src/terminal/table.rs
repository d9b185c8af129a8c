//! The row of each case.

use anstyle::Style;

use skillodds_engine::{ArmSummary, CaseSummary, Summary, Verdict};
use skillodds_suites::GateMode;
use skillodds_suites::values::exact_percent;

use super::grid::Grid;
use super::page::{BOLD, DIM, GREEN, NORMAL, Page, RED, YELLOW, plain};
use crate::figures::{change, fraction, interval};

/// Whether it is shown, its title, and its cell for a case.
type Column<'a> = (bool, &'a str, &'a dyn Fn(&CaseSummary) -> String);

pub(super) fn status(case: &CaseSummary, summary: &Summary) -> (Style, &'static str) {
    match (case.verdict, case.gate) {
        (Verdict::Incomplete, _) => (YELLOW, "open"),
        _ if !summary.gated => (NORMAL, ""),
        (Verdict::Pass, _) => (GREEN, "pass"),
        (Verdict::Fail, GateMode::Warn) => (YELLOW, "warn"),
        (Verdict::Fail, GateMode::Fail) => (RED, "FAIL"),
    }
}

pub(super) fn write(page: &mut Page, summary: &Summary) {
    let errors =
        |case: &CaseSummary| case.candidate.errors + case.baseline.map_or(0, |arm| arm.errors);
    let has_baseline = summary.cases.iter().any(|case| case.baseline.is_some());
    let has_errors = summary.cases.iter().any(|case| errors(case) > 0);
    let is_offered = summary.cases.iter().any(|case| case.candidate.skill_loaded.is_some());
    let interval_title = format!("{} interval", exact_percent(summary.confidence));
    let none = || "-".to_owned();
    let columns: [Column; 9] = [
        (true, "", &|case| status(case, summary).1.to_owned()),
        (true, "case", &|case| plain(&case.name)),
        (true, "broke", &|case| fraction(&case.candidate.rate)),
        (true, &interval_title, &|case| interval(&case.candidate.rate)),
        (true, "threshold", &|case| case.threshold.to_string()),
        (has_baseline, "baseline", &|case| {
            case.baseline.map_or_else(none, |arm| fraction(&arm.rate))
        }),
        (has_baseline, "change in points", &|case| {
            case.comparison.as_ref().map_or_else(none, change)
        }),
        (is_offered, "loaded", &|case| {
            let ArmSummary { rate, skill_loaded, .. } = case.candidate;
            skill_loaded.map_or_else(none, |loaded| format!("{loaded}/{}", rate.trials))
        }),
        (has_errors, "errors", &|case| errors(case).to_string()),
    ];
    let columns: Vec<_> = columns.into_iter().filter(|(is_shown, ..)| *is_shown).collect();
    let titles: Vec<String> = columns.iter().map(|(_, title, _)| (*title).to_owned()).collect();
    let rows: Vec<Vec<String>> = summary
        .cases
        .iter()
        .map(|case| columns.iter().map(|(.., cell)| cell(case)).collect())
        .collect();

    let grid = Grid::new(rows.iter().chain([&titles]), 1, page.width());
    let (first, rest) = grid.lay_out(&titles);
    page.line(&[(NORMAL, &first), (DIM, &rest)]);
    let has_several_suites = summary.cases.windows(2).any(|pair| pair[0].suite != pair[1].suite);
    let mut last_suite = None;
    for (case, row) in summary.cases.iter().zip(&rows) {
        if has_several_suites && last_suite.replace(&case.suite) != Some(&case.suite) {
            page.line(&[(BOLD, &case.suite)]);
        }
        let (first, rest) = grid.lay_out(row);
        page.line(&[(status(case, summary).0, &first), (NORMAL, &rest)]);
    }
}

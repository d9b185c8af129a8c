//! The row of each case.

use skillodds_engine::Summary;

use super::grid::Grid;
use super::page::{BOLD, DIM, NORMAL, Page, style_of};
use crate::advice::{columns, status};

pub(super) fn write(page: &mut Page, summary: &Summary) {
    let (titles, rows) = columns(summary);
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
        page.line(&[(style_of(status(case, summary).0), &first), (NORMAL, &rest)]);
    }
}

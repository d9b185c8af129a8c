//! What `dashboard` and `compare` print.

use skillodds_engine::{CaseComparison, History, RunComparison, Verdict};

use super::grid::Grid;
use super::page::{BOLD, DIM, NORMAL, Page, YELLOW, style_of};
use crate::advice::{Tone, explain, history as words};
use crate::figures::{change, counted, fraction, p_value};

pub fn history(history: &History, page_path: &str) -> String {
    let mut page = headed(words::verdict(history), history.simulated);
    table(
        &mut page,
        &words::TITLES,
        &history.cases.iter().map(|case| words::row(case, history)).collect::<Vec<_>>(),
    );
    for (title, _, items) in words::findings(history) {
        page.section(BOLD, title, &items);
    }
    page.blank();
    page.line(&[(DIM, "The dashboard is "), (DIM, page_path)]);
    page.into_text()
}

pub fn comparison(compared: &RunComparison) -> String {
    let regressed = compared.cases.iter().filter(|case| case.comparison.regressed).count();
    let headline = format!(
        "{regressed} of {} shown to be worse in the second run",
        counted(compared.cases.len(), "case")
    );
    let headline = if compared.behaviour.fails() {
        headline + ", and the agent behaves differently"
    } else {
        headline
    };
    let (tone, word) = match compared.verdict {
        Verdict::Fail => (Tone::Bad, "FAIL"),
        Verdict::Incomplete => (Tone::Doubtful, "INCOMPLETE"),
        Verdict::Pass => (Tone::Good, "PASS"),
    };
    let mut page = headed((tone, word, headline), compared.simulated);
    let row = |CaseComparison { name, suite, baseline, candidate, comparison }: &CaseComparison| {
        let is_shared =
            compared.cases.iter().any(|other| other.name == *name && other.suite != *suite);
        let name = if is_shared { format!("{suite}: {name}") } else { name.clone() };
        let status = if comparison.regressed { "WORSE" } else { "" };
        (
            Tone::Bad,
            vec![
                status.into(),
                name,
                fraction(baseline),
                fraction(candidate),
                change(comparison),
                p_value(comparison.adjusted_p),
            ],
        )
    };
    table(
        &mut page,
        &["", "case", "first", "second", "change in points", "corrected"],
        &compared.cases.iter().map(row).collect::<Vec<_>>(),
    );
    let (tone, title, lines) =
        explain::behaviour(&compared.behaviour, ["the second run", "the first run"], true);
    page.section(style_of(tone), title, &lines);
    page.section(YELLOW, "Warnings", &compared.warnings);
    page.blank();
    page.prose("", DIM, "Thresholds play no part here. The runs were not made side by side, so a change in the model would show too.");
    page.into_text()
}

fn headed((tone, word, headline): (Tone, &str, String), is_simulated: bool) -> Page {
    let mut page = Page::new();
    page.line(&[
        (style_of(tone), word),
        (YELLOW, if is_simulated { " (simulated)" } else { "" }),
        (NORMAL, "  "),
        (BOLD, &headline),
    ]);
    page.blank();
    page
}

fn table(page: &mut Page, titles: &[&str], rows: &[(Tone, Vec<String>)]) {
    let titles: Vec<String> = titles.iter().map(|&title| title.into()).collect();
    let grid = Grid::new(rows.iter().map(|(_, row)| row).chain([&titles]), 1, page.width());
    let styled = rows.iter().map(|(tone, row)| (style_of(*tone), NORMAL, row));
    for (first_style, style, row) in [(DIM, DIM, &titles)].into_iter().chain(styled) {
        let (first, rest) = grid.lay_out(row);
        page.line(&[(first_style, &first), (style, &rest)]);
    }
}

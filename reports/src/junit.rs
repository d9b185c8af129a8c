//! The result as JUnit XML: a test case for each case and script test, and not for each trial.

use std::collections::BTreeMap;
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use skillodds_engine::{CaseSummary, Summary, Verdict};

use crate::figures::{fraction, interval, p_value};
use crate::{ReportError, advice, plain};

pub fn junit(summary: &Summary) -> Result<String, ReportError> {
    let mut suites: BTreeMap<&str, Vec<TestCase>> = BTreeMap::new();
    let mut add = |suite, name: &str, verdict, message: &str, lines: &[String]| {
        let text = lines.iter().map(|line| plain(line)).collect::<Vec<_>>().join("\n");
        let mut status = match verdict {
            Verdict::Pass => TestCaseStatus::success(),
            Verdict::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
            Verdict::Incomplete => TestCaseStatus::non_success(NonSuccessKind::Error),
        };
        status.set_message(plain(message)).set_description(text.as_str());
        let mut test = TestCase::new(
            plain(name) + if summary.simulated { " (simulated)" } else { "" },
            status,
        );
        test.set_classname(plain(suite)).set_time(Duration::ZERO).set_system_out(text);
        suites.entry(suite).or_default().push(test);
    };
    for script in &summary.scripts {
        add(
            &script.suite,
            &format!("script: {}", script.name),
            script.verdict,
            &script.details.join("; "),
            &script.details,
        );
    }
    for case in &summary.cases {
        let details = advice::details(case, summary);
        let rate = &case.candidate.rate;
        let figures = format!(
            "broke in {} ({}), threshold {}",
            fraction(rate),
            interval(rate),
            case.threshold
        );
        let points = details
            .points
            .into_iter()
            .flat_map(|(point, example)| [point].into_iter().chain(example));
        let lines: Vec<String> = [figures.clone()]
            .into_iter()
            .chain(points)
            .chain(summary.stopped.as_ref().map(advice::stop))
            .collect();
        add(
            &case.suite,
            &case.name,
            as_it_gates(case, summary),
            &format!("{}: {figures}", details.reasons),
            &lines,
        );
    }
    if let Some(suite) = summary.suite_comparison {
        let verdict = if suite.regressed && summary.gated { Verdict::Fail } else { Verdict::Pass };
        add(
            "skillodds",
            "the suite as a whole does not regress",
            verdict,
            "regressed",
            &[p_value(suite.adjusted_p)],
        );
    }
    let mut report = Report::new("skillodds");
    report.set_time(
        Duration::try_from_secs_f64(summary.spent.seconds.unwrap_or(0.0)).unwrap_or_default(),
    );
    for (name, tests) in suites {
        let mut suite = TestSuite::new(plain(name));
        suite.add_test_cases(tests);
        report.add_test_suite(suite);
    }
    report.to_string().map_err(|error| ReportError::Making(error.to_string()))
}

/// The file is red exactly when the exit code is.
fn as_it_gates(case: &CaseSummary, summary: &Summary) -> Verdict {
    match (summary.gated && case.fails_the_run(), case.is_finished()) {
        (true, _) => Verdict::Fail,
        (_, true) => Verdict::Pass,
        _ => Verdict::Incomplete,
    }
}

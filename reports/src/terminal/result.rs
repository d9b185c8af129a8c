//! The result of a run, to be read in ten seconds: the verdict, the cases, then why.

use std::cmp::Reverse;

use skillodds_engine::{CaseSummary, Reason, Spent, Stop, Summary, Verdict, Weakening};
use skillodds_suites::shell::quote;

use super::page::{BOLD, CYAN, DIM, GREEN, NORMAL, Page, RED, YELLOW};
use super::table;
use crate::advice;
use crate::figures::{agent, counted, dollars, grouped, sandbox, seconds};

const MOST_CASES_EXPLAINED: usize = 10;
const MOST_CHECKS: usize = 5;
const MOST_ERRORS: usize = 3;

/// `folder` is the run's folder as the user would type it.
pub fn result(summary: &Summary, folder: &str) -> String {
    let mut page = Page::new();
    heading(&mut page, summary);
    scripts(&mut page, summary);
    if !summary.cases.is_empty() && summary.stopped != Some(Stop::Scripts) {
        page.blank();
        table::write(&mut page, summary);
    }
    let weakened: Vec<String> = summary.weakened.iter().map(weakening).collect();
    page.section(YELLOW, "This change loosens its own gate", &weakened);

    let has_story = |case: &&CaseSummary| {
        case.reasons.iter().any(|&reason| reason != Reason::Unfinished)
            || advice::is_poor(case)
            || (!summary.gated && case.candidate.rate.violations > 0)
    };
    let mut troubled: Vec<&CaseSummary> = summary.cases.iter().filter(has_story).collect();
    troubled.sort_by_key(|case| !case.fails_the_run());
    for case in troubled.iter().take(MOST_CASES_EXPLAINED) {
        explain(&mut page, case, summary, folder);
    }
    if troubled.len() > MOST_CASES_EXPLAINED {
        page.blank();
        let more = counted(troubled.len() - MOST_CASES_EXPLAINED, "more case");
        page.prose("", DIM, &format!("{more} like these: see report.json."));
    }

    let notes: Vec<String> = summary.notes.iter().map(|note| note.message.clone()).collect();
    page.section(YELLOW, "Notes", &notes);
    page.section(BOLD, "What this shows", &advice::evidence(summary));
    page.section(BOLD, "Next", &advice::next_steps(summary));
    page.blank();
    if summary.spent.trials > 0 {
        page.prose("", DIM, &format!("{} Seed {}.", spent(&summary.spent), summary.seed));
    }
    page.line(&[(DIM, "Saved in "), (DIM, folder)]);
    page.into_text()
}

fn heading(page: &mut Page, summary: &Summary) {
    let (style, word) = match summary.verdict {
        _ if summary.is_gate_failed() => (RED, "FAIL"),
        _ if !summary.gated && summary.is_finished() => (BOLD, "MEASURED"),
        Verdict::Pass => (GREEN, "PASS"),
        _ => (YELLOW, "INCOMPLETE"),
    };
    let simulated = if summary.simulated { " (simulated)" } else { "" };
    page.line(&[
        (style, word),
        (YELLOW, simulated),
        (NORMAL, "  "),
        (BOLD, &advice::headline(summary)),
    ]);
    if let Some(candidate) = &summary.agent {
        let mut skills: Vec<&str> =
            summary.cases.iter().map(|case| case.skill.as_deref().unwrap_or(&case.suite)).collect();
        skills.sort_unstable();
        skills.dedup();
        let subject =
            if skills.len() > 3 { counted(skills.len(), "skill") } else { skills.join(", ") };
        let against =
            summary.baseline.as_ref().map(|baseline| format!(", against {}", baseline.label));
        page.prose(
            "",
            DIM,
            &format!(
                "{subject} on {}{}{}",
                agent(candidate),
                sandbox(summary.sandbox.as_ref()),
                against.unwrap_or_default()
            ),
        );
    }
    if let Some(stop) = &summary.stopped {
        page.prose("", YELLOW, &advice::stop(stop));
    }
}

/// Those that passed are only counted.
fn scripts(page: &mut Page, summary: &Summary) {
    let (passed, others): (Vec<_>, Vec<_>) =
        summary.scripts.iter().partition(|script| script.verdict == Verdict::Pass);
    if !others.is_empty() {
        page.blank();
    } else if !passed.is_empty() && !summary.cases.is_empty() {
        page.prose("", DIM, &format!("{} passed.", counted(passed.len(), "script test")));
    }
    for script in others {
        let status =
            if script.verdict == Verdict::Fail { (RED, "FAIL  ") } else { (YELLOW, "open  ") };
        page.line(&[status, (BOLD, &script.name), (DIM, "  "), (DIM, &script.suite)]);
        script.details.iter().for_each(|detail| page.prose("      ", NORMAL, detail));
    }
}

fn weakening(Weakening { file, case, change }: &Weakening) -> String {
    let case = case.as_ref().map(|name| format!(", \"{name}\"")).unwrap_or_default();
    format!("{file}{case}: {change}")
}

fn explain(page: &mut Page, case: &CaseSummary, summary: &Summary, folder: &str) {
    let reasons: Vec<&str> = case.reasons.iter().map(|&reason| advice::reason(reason)).collect();
    let colon = if reasons.is_empty() { "" } else { ": " };
    page.blank();
    page.line(&[
        (BOLD, &case.name),
        (NORMAL, colon),
        (table::status(case, summary).0, &reasons.join(", ")),
    ]);

    let mut broken: Vec<_> =
        case.checks.iter().filter(|check| check.candidate.violations > 0).collect();
    broken.sort_by_key(|check| Reverse((check.critical, check.candidate.violations)));
    for check in broken.iter().take(MOST_CHECKS) {
        let (now, critical) = (&check.candidate, if check.critical { " (critical)" } else { "" });
        let before =
            check.baseline.map(|old| format!(", baseline {} of {}", old.violations, old.trials));
        let count =
            format!("broke in {} of {}{}", now.violations, now.trials, before.unwrap_or_default());
        page.hanging("  ", "    ", NORMAL, &format!("{}{critical}: {count}", check.name));
        if let Some(example) = &check.example {
            page.prose(
                "    ",
                DIM,
                &format!("trial {}: {}", number(&example.trial), example.evidence),
            );
        }
    }
    if broken.len() > MOST_CHECKS {
        page.prose(
            "  ",
            DIM,
            &format!("and {}", counted(broken.len() - MOST_CHECKS, "more check")),
        );
    }
    for error in case.errors.iter().take(MOST_ERRORS) {
        page.hanging(
            "  ",
            "    ",
            NORMAL,
            &format!("{}: {}", counted(error.count, "error"), error.message),
        );
    }
    for sentence in advice::explanations(case, summary) {
        page.prose("  ", NORMAL, &sentence);
    }
    let offender =
        broken.first().and_then(|check| check.example.as_ref()).map(|example| &example.trial);
    if let Some(trial) = offender.or(case.errors.first().map(|error| &error.trial)) {
        page.line(&[(CYAN, &format!("  skillodds show {} {}", shell_word(folder), number(trial)))]);
    }
}

fn number(trial_id: &str) -> &str {
    trial_id.rsplit('-').next().unwrap_or(trial_id)
}

/// Quoted so that the command can be pasted, whatever the folder is called.
fn shell_word(text: &str) -> String {
    if text.starts_with('-') { quote(&format!("./{text}")) } else { quote(text) }
}

fn spent(spent: &Spent) -> String {
    let tokens =
        spent.tokens.map_or("unknown tokens".to_owned(), |tokens| counted(tokens, "token"));
    let cost = spent.cost_usd.map_or("unknown cost".to_owned(), dollars);
    let judge = spent.judge_tokens.filter(|&tokens| tokens > 0).map(|tokens| {
        format!(
            " (the judge: {})",
            spent.judge_cost_usd.map_or_else(|| counted(tokens, "token"), dollars)
        )
    });
    let time = spent.seconds.map(|time| format!(", {}", seconds(time)));
    let used = (spent.trials_used < spent.trials)
        .then(|| format!(" started and {} used", grouped(spent.trials_used)));
    format!(
        "{}{}, {tokens}, {cost}{}{}.",
        counted(spent.trials, "trial"),
        used.unwrap_or_default(),
        judge.unwrap_or_default(),
        time.unwrap_or_default()
    )
}

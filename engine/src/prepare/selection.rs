//! Which cases a run takes: `--case`, `--tag` and `--changed`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use skillodds_suites::{CONFIG_FILE, Case, Problem, Project, Suite, did_you_mean};

use super::{Findings, Request};
use crate::NoteKind;
use crate::git::{Commit, Repository};

pub(super) type Selected<'a> = (&'a Suite, &'a Arc<Case>);

pub(super) struct Selection<'a> {
    pub(super) cases: Vec<Selected<'a>>,
    /// The commit that `--changed` looked back to.
    pub(super) fork: Option<Commit>,
}

pub(super) fn select<'a>(
    project: &Project,
    suites: &'a [Suite],
    request: &Request,
    findings: &mut Findings,
) -> Result<Selection<'a>, Vec<Problem>> {
    let mut cases = filtered(suites, request)?;
    let Some(name) = &request.changed else { return Ok(Selection { cases, fork: None }) };
    let repository = Repository::of(project)
        .ok_or_else(|| Problem::error("`--changed` needs a git repository", "run it inside one"))?;
    let fork = repository.fork_point(&repository.resolve(name)?)?;
    let changed: BTreeSet<PathBuf> = repository.changed_since(&fork)?.into_iter().collect();
    let touched: BTreeSet<&Path> = suites
        .iter()
        .filter(|suite| is_touched(project, suite, &changed))
        .map(|suite| &*suite.path)
        .collect();
    cases.retain(|(suite, _)| touched.contains(&*suite.path));
    if cases.is_empty() {
        findings.note(
            NoteKind::NothingChanged,
            format!("No selected skill or suite has changed since {name}."),
        );
    }
    Ok(Selection { cases, fork: Some(fork) })
}

fn filtered<'a>(suites: &'a [Suite], request: &Request) -> Result<Vec<Selected<'a>>, Vec<Problem>> {
    let all: Vec<Selected> =
        suites.iter().flat_map(|suite| suite.cases.iter().map(move |case| (suite, case))).collect();
    let is_named =
        |case: &Case, part: &String| case.name.to_lowercase().contains(&part.to_lowercase());
    let is_tagged = |case: &Case, tag: &String| {
        case.tags.iter().any(|own| own.to_lowercase() == tag.to_lowercase())
    };

    // Each filter must match on its own, or a misspelt one would silently drop its cases.
    let mut problems = Vec::new();
    for part in
        request.case_filters.iter().filter(|part| !all.iter().any(|(_, case)| is_named(case, part)))
    {
        let help = did_you_mean(part, all.iter().map(|(_, case)| case.name.as_str()));
        problems.push(Problem::error(format!("no case has `{part}` in its name"), help));
    }
    for tag in request.tags.iter().filter(|tag| !all.iter().any(|(_, case)| is_tagged(case, tag))) {
        let known: BTreeSet<&str> =
            all.iter().flat_map(|(_, case)| &case.tags).map(String::as_str).collect();
        problems
            .push(Problem::error(format!("no case has the tag `{tag}`"), did_you_mean(tag, known)));
    }
    let passes = |filters: &[String], test: &dyn Fn(&String) -> bool| {
        filters.is_empty() || filters.iter().any(test)
    };
    let mut cases = all;
    cases.retain(|(_, case)| {
        passes(&request.case_filters, &|part| is_named(case, part))
            && passes(&request.tags, &|tag| is_tagged(case, tag))
    });
    if problems.is_empty() && cases.is_empty() {
        problems
            .push(Problem::error("no case matches both `--case` and `--tag`", "drop one of them"));
    }
    if problems.is_empty() { Ok(cases) } else { Err(problems) }
}

fn is_touched(project: &Project, suite: &Suite, changed: &BTreeSet<PathBuf>) -> bool {
    let subject = &suite.subject;
    let config = project.root.join(CONFIG_FILE);
    let named = subject
        .includes
        .iter()
        .chain(subject.has_skill.then_some(&subject.folder))
        .chain([&suite.path, &config]);
    let fixtures = suite.cases.iter().filter_map(|case| Some(case.fixture.as_ref()?.path.clone()));
    let inputs = named
        .flat_map(|path| [Some(path.clone()), path.canonicalize().ok()])
        .flatten()
        .chain(fixtures)
        .chain(suite.version.real_paths().map(Path::to_owned));
    let is_changed = |input: PathBuf| {
        // A changed path above the input is a link or a submodule that now leads elsewhere.
        input.ancestors().any(|above| changed.contains(above))
            || changed.range(input.clone()..).next().is_some_and(|path| path.starts_with(&input))
    };
    inputs.into_iter().any(is_changed)
}

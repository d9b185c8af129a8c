//! Replays skilldiff's trace files, which say neither their case nor their skill.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use skillodds_suites::{Disk, Files, Problem, Project, Recording, Suite, Version, did_you_mean};

use crate::differences::changed_files;
use crate::git::{CommitFiles, Repository};
use crate::plan::hash_of;
use crate::prepare::{Draft, Findings};
use crate::{Arm, CasePlan, NoteKind, Trial};

pub(super) fn adopt(
    draft: &mut Draft,
    project: &Project,
    paths: &[PathBuf],
    findings: &mut Findings,
) -> Vec<(Trial, Recording)> {
    let (Draft { plan, cases, suites, .. }, disk) = (draft, Disk::default());
    plan.replay_of = Some(if let [only] = paths {
        disk.show(only)
    } else {
        format!("{} trace files", paths.len())
    });
    let (mut traces, mut seen, mut counts) = (Vec::new(), HashSet::new(), vec![0; cases.len()]);
    for path in paths {
        let Some(recording) = Recording::of_trace_file(&disk, path, &mut findings.problems) else {
            continue;
        };
        let Some(case) =
            case_of(path, &plan.cases).map_err(|problem| findings.problems.push(problem)).ok()
        else {
            continue;
        };
        // Copies cannot be told from independent runs that went the same way.
        if !seen.insert((case, hash_of(&recording.trace))) {
            findings.note(NoteKind::Replay, "Traces that are the very same count as one trial.");
            continue;
        }
        let suite = suites
            .iter()
            .find(|suite| suite.cases.iter().any(|own| std::sync::Arc::ptr_eq(own, &cases[case])));
        match suite.and_then(|suite| changed_since(project, suite, path)) {
            Some(changed) if changed.is_empty() => {}
            Some(changed) => plan.cases[case].stale = Some(format!("The skill has changed since {} was committed: {changed}.", disk.show(path))),
            None => findings.note(NoteKind::Replay, "A trace file does not say which version of the skill made it. Once it is committed, git tells whether it is stale."),
        }
        traces.push((
            Trial {
                id: (traces.len() + 1).to_string(),
                case,
                arm: Arm::Candidate,
                sample: counts[case],
                attempt: 0,
                wording: 0,
            },
            recording,
        ));
        counts[case] += 1;
    }
    for (case, count) in plan.cases.iter_mut().zip(counts) {
        case.samples = count.max(1);
        if count == 0 {
            case.stale = Some("No trace file is named after this case.".to_owned());
        }
    }
    traces.retain(|(trial, _)| plan.cases[trial.case].stale.is_none());
    traces
}

/// The only case, or else the one with the longest name that the file's name starts with.
fn case_of(path: &Path, cases: &[CasePlan]) -> Result<usize, Problem> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let fitting = (0..cases.len())
        .filter(|&case| cases.len() == 1 || name.starts_with(&cases[case].name.to_lowercase()));
    fitting.max_by_key(|&case| cases[case].name.len()).ok_or_else(|| {
        let names = did_you_mean(&name, cases.iter().map(|case| case.name.as_str()));
        Problem::error(
            format!("{} is not named after a case", Disk::default().show(path)),
            format!("name its scenario too, or select one case with `--case`; {names}"),
        )
    })
}

/// The skill's files that differ from those in the commit that last changed the trace.
fn changed_since(project: &Project, suite: &Suite, trace: &Path) -> Option<String> {
    let repository = Repository::of(project)?;
    let files = CommitFiles::open(&repository, &repository.last_change(trace)?).ok()?;
    let old = Version::load(&files, &suite.subject).ok()?.unwrap_or_default();
    Some(changed_files(&old.hashes(), &suite.version.hashes()).join(", "))
}

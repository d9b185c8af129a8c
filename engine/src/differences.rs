//! How the inputs of two plans differ, by name.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use skillodds_sampler::AgentInfo;

use crate::plan::identity;
use crate::{Arm, CasePlan, Plan};

/// The files that differ between two versions.
pub(crate) fn changed_files<'a>(
    old: &'a BTreeMap<String, String>,
    new: &'a BTreeMap<String, String>,
) -> Vec<&'a str> {
    let paths: BTreeSet<&String> = old.keys().chain(new.keys()).collect();
    paths.into_iter().filter(|&path| old.get(path) != new.get(path)).map(String::as_str).collect()
}

impl Plan {
    pub(crate) fn files_of(&self, case: &CasePlan, arm: Arm) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        case.versions.get(&arm).and_then(|hash| self.versions.get(hash)).unwrap_or(&NONE)
    }

    /// Empty when trials of the two can be counted as those of one run.
    pub(crate) fn differences(&self, new: &Self) -> Vec<String> {
        let settings = [
            ("the seed", self.seed != new.seed),
            ("the confidence", self.confidence != new.confidence),
            ("`max_errors`", self.max_errors != new.max_errors),
            ("`--gate-behaviour`", self.gates_behaviour != new.gates_behaviour),
            ("`--no-gate`", self.gated != new.gated),
            (
                "the number of shards",
                self.shard.map(|shard| shard.count) != new.shard.map(|shard| shard.count),
            ),
        ];
        let mut found: Vec<String> = settings
            .into_iter()
            .filter(|(_, differs)| *differs)
            .map(|(what, _)| what.to_owned())
            .collect();
        found.extend(of_observation(self, new));
        found.extend(of_agent("agent", self.agent.as_ref(), new.agent.as_ref()));
        found.extend(of_agent("judge", self.judge.as_ref(), new.judge.as_ref()));
        let [old_baseline, new_baseline] =
            [self, new].map(|plan| plan.baseline.as_ref().map(|baseline| &baseline.agent));
        if old_baseline != self.agent.as_ref() || new_baseline != new.agent.as_ref() {
            found.extend(of_agent("baseline", old_baseline, new_baseline));
        }
        let scripts = |plan: &Self| {
            plan.scripts
                .iter()
                .map(|script| (script.hash.clone(), script.version.clone()))
                .collect::<Vec<_>>()
        };
        found.extend(
            (scripts(self) != scripts(new)).then(|| "the script tests, or their skill".to_owned()),
        );
        let mut unmatched: HashMap<_, _> = new
            .cases
            .iter()
            .enumerate()
            .map(|(position, case)| ((&case.suite, &case.name, case.variant), (position, case)))
            .collect();
        for (position, old) in self.cases.iter().enumerate() {
            match unmatched.remove(&(&old.suite, &old.name, old.variant)) {
                None => found.push(format!("the case \"{}\", which is gone", old.name)),
                Some((now, case)) => {
                    found.extend(self.of_case(old, new, case));
                    found.extend(
                        (now != position && self.cases.len() == new.cases.len())
                            .then(|| "the order of the cases".to_owned()),
                    );
                }
            }
        }
        found.extend(
            new.cases
                .iter()
                .filter(|case| unmatched.contains_key(&(&case.suite, &case.name, case.variant)))
                .map(|case| format!("the case \"{}\", which is new", case.name)),
        );
        let mut seen = BTreeSet::new();
        found.retain(|difference| seen.insert(difference.clone()));
        found
    }

    fn of_case(&self, old: &CasePlan, new_plan: &Self, new: &CasePlan) -> Vec<String> {
        let mut found = Vec::new();
        for (arm, whose) in [(Arm::Candidate, ""), (Arm::Baseline, "the baseline of ")] {
            let files = changed_files(self.files_of(old, arm), new_plan.files_of(new, arm));
            found.extend(files.into_iter().map(|file| {
                format!("{file} of {whose}{}", old.skill.as_ref().unwrap_or(&old.suite))
            }));
        }
        found.extend(of_definition(old, new).map(|what| format!("{what} of \"{}\"", old.name)));
        let gate = |case: &CasePlan| {
            (case.samples, case.rule.is_some(), case.threshold, case.sound_rate, case.gate)
        };
        found.extend(
            (gate(old) != gate(new)).then(|| format!("the samples or gate of \"{}\"", old.name)),
        );
        found
    }
}

/// A simulated run is a rehearsal, so one release may finish what another began.
pub(crate) fn of_observation(old: &Plan, new: &Plan) -> Option<String> {
    let (was, is) = (&old.skillodds, &new.skillodds);
    (old.has_witnesses() != new.has_witnesses() && new.agent.is_some() && !new.is_simulated())
        .then(|| format!("how trials are observed, from skillodds {was} to {is}"))
}

pub(crate) fn of_definition(old: &CasePlan, new: &CasePlan) -> Option<&'static str> {
    let parts = [
        ("the fixture", old.fixture_hash != new.fixture_hash),
        ("the prompts", old.prompts != new.prompts),
        ("the tools or surroundings", old.situation_hash != new.situation_hash),
        ("the checks", old.hash != new.hash),
    ];
    parts.into_iter().find_map(|(what, differs)| differs.then_some(what))
}

pub(crate) fn of_agent(
    role: &str,
    old: Option<&AgentInfo>,
    new: Option<&AgentInfo>,
) -> Option<String> {
    let (Some(old), Some(new)) = (old.map(identity), new.map(identity)) else {
        return (old.is_some() != new.is_some()).then(|| format!("whether there is a {role}"));
    };
    let parts = |agent: &AgentInfo| {
        [
            ("kind", Some(agent.kind.name().to_owned())),
            ("model", agent.model.clone()),
            ("version", agent.version.clone()),
            ("server", agent.endpoint.clone()),
            ("command", agent.command.clone()),
            ("options", serde_json::to_string(&agent.options).ok()),
        ]
    };
    let ((what, was), (_, is)) =
        parts(&old).into_iter().zip(parts(&new)).find(|(was, is)| was != is)?;
    let [was, is] = [was, is].map(|value| value.unwrap_or_else(|| "none".to_owned()));
    Some(format!("the {role}'s {what}, from {was} to {is}"))
}

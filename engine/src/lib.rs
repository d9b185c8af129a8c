//! Many trials: the plan, the scheduler, the run's folder, and the one place where verdicts are made.

mod ablation;
mod behaviour;
mod changes;
mod differences;
mod error_rule;
mod forecast;
mod git;
mod history;
mod notes;
mod plan;
mod prepare;
mod replay;
mod run;
mod shards;
mod store;
mod summary;

pub use ablation::{Effect, Finding, Variant, VariantKind, VariantSummary};
pub use behaviour::{Behaviour, Difference, Measure};
pub use changes::{Against, Changes, FileDiff, LastGreen, Unchanged};
pub use forecast::{CaseForecast, Forecast, Prospects, Source, forecast};
pub use history::{
    CaseComparison, CaseHistory, History, NightSummary, RunComparison, Runs, Standing, compare,
};
pub use notes::{Note, NoteKind, Weakening};
pub use plan::{
    Arm, BaselinePlan, Budget, CasePlan, Earlier, FORMAT, Invocation, Plan, ScriptPlan,
};
pub use prepare::{Checked, Prepared, Request, check, prepare};
pub use replay::{Recorded, Replay};
pub use run::{Interrupt, execute};
pub use shards::{Shard, merge};
pub use store::{
    Cap, Claim, Cut, Record, Resume, RunFolder, Stop, StoreError, Trial, TrialEnd, trial_number,
};
pub use summary::{
    ArmSummary, CaseSummary, CheckSummary, Comparison, Rate, Reason, ScriptSummary, Spent, Summary,
    TrialRow, Verdict, WATCHED_RATE, narrowing, trial_rows,
};

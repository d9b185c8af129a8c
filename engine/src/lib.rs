//! Many trials: the plan, the scheduler, the run's folder, and the one place where verdicts are made.

mod forecast;
mod git;
mod history;
mod plan;
mod prepare;
mod replay;
mod run;
mod store;
mod summary;

pub use forecast::{CaseForecast, Forecast, Prospects, Source, forecast};
pub use history::{
    CaseComparison, CaseHistory, History, NightSummary, RunComparison, Runs, Standing, compare,
};
pub use plan::{
    Arm, BaselinePlan, Budget, CasePlan, Earlier, FORMAT, Note, NoteKind, Plan, ScriptPlan,
    Weakening,
};
pub use prepare::{Checked, Prepared, Request, check, prepare};
pub use replay::{Recorded, Replay};
pub use run::{Interrupt, execute};
pub use store::{Cap, Record, RunFolder, Stop, StoreError, Trial, TrialEnd};
pub use summary::{
    ArmSummary, CaseSummary, CheckSummary, Comparison, Rate, Reason, ScriptSummary, Spent, Summary,
    TrialRow, Verdict, WATCHED_RATE, narrowing, trial_rows,
};

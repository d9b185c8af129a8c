//! One trial: runs an agent on a case and puts all the evidence in a `Trace`.
//! Nothing here knows of rates, arms or verdicts.

mod abilities;
mod agent;
mod api;
mod briefing;
mod conversation;
mod guest;
mod harness;
mod judge;
mod preflight;
mod prices;
mod sandbox;
mod scripts;
mod secrets;
mod simulated;
mod tool_loop;
mod trial;
mod workspace;

pub use agent::{Agent, AgentInfo, AgentKind, AgentSpec, RequestOptions};
pub use api::{Pace, is_loopback};
pub use guest::run_as_guest;
pub use prices::DatedPrice;
pub use sandbox::{Sandbox, SandboxInfo, SandboxKind, SandboxSpec};
pub use scripts::{ScriptOutcome, ScriptRunner};
pub use secrets::redact;
pub use trial::{Cast, Draw, Sampler};

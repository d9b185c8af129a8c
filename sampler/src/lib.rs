//! One trial: runs an agent on a case and puts all the evidence in a `Trace`.
//! Nothing here knows of rates, arms or verdicts.

mod agent;
mod api;
mod briefing;
mod conversation;
mod judge;
mod prices;
mod secrets;
mod simulated;
mod tool_loop;
mod trial;

pub use agent::{Agent, AgentInfo, AgentKind, AgentSpec, RequestOptions};
pub use api::is_loopback;
pub use prices::DatedPrice;
pub use trial::{Draw, Sampler};

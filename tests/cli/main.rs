//! Tests through the real binary, with real git and a scripted model server on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod ablate;
mod action;
mod auto;
mod baselines;
mod budgets;
mod clusters;
mod coding_agents;
mod command_agent;
mod commits;
mod documents;
mod explain;
mod faults;
mod gate;
mod history;
mod imports;
mod judge;
mod manual;
mod plan;
mod processes;
mod protocols;
mod providers;
mod replay;
mod reports;
mod resume;
mod sandboxes;
mod scripts;
mod selection;
mod shards;
mod skill_lens;
mod starting;
mod stored_formats;
mod support;
mod wire;
mod workspaces;

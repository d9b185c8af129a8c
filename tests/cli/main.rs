//! Tests through the real binary, with real git and a scripted model server on loopback.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod action;
mod auto;
mod baselines;
mod budgets;
mod coding_agents;
mod command_agent;
mod documents;
mod faults;
mod gate;
mod history;
mod judge;
mod plan;
mod protocols;
mod reports;
mod sandboxes;
mod scripts;
mod selection;
mod support;
mod workspaces;

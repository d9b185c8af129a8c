//! Tests through the real binary, with real git and a scripted model server on loopback.
#![allow(clippy::unwrap_used, clippy::panic)]

mod baselines;
mod budgets;
mod faults;
mod gate;
mod judge;
mod protocols;
mod reports;
mod selection;
mod support;

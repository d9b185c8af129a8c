mod project;
mod server;

pub(crate) use project::{Project, Ran};
pub(crate) use server::{Reply, Request, Server};

pub(crate) const APIS: [&str; 3] = ["anthropic", "openai", "openai-responses"];

/// One case that passes if the answer is `good`.
pub(crate) const SAY_GOOD: &str = "cases:\n- {name: c, prompt: p, must: [{output: good}]}\n";

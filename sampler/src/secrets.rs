//! Keeps keys out of traces, whichever way they got there.

use std::sync::LazyLock;

use serde_json::Value;
use skillodds_suites::{Fault, Trace};

pub(crate) const ANTHROPIC_KEY: &str = "ANTHROPIC_API_KEY";
pub(crate) const OPENAI_KEY: &str = "OPENAI_API_KEY";

/// Shorter values are placeholders for a local server, and replacing them would garble ordinary text.
const SHORTEST_SECRET: usize = 8;

static SECRETS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let keys = [ANTHROPIC_KEY, OPENAI_KEY].into_iter().filter_map(variable);
    keys.filter(|key| key.len() >= SHORTEST_SECRET).collect()
});

/// An environment variable that is set to more than white space. CI sets a missing secret to "".
pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub(crate) fn redact(text: &str) -> String {
    SECRETS.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
}

/// Goes through the stored form, so that a field added later cannot be forgotten.
pub(crate) fn redact_trace(trace: Trace) -> Trace {
    if SECRETS.is_empty() {
        return trace;
    }
    let stored = serde_json::to_string(&trace).unwrap_or_default();
    let is_there = |secret: &String| {
        stored.contains(Value::from(secret.as_str()).to_string().trim_matches('"'))
    };
    if !SECRETS.iter().any(is_there) {
        return trace;
    }
    let redacted = serde_json::to_value(&trace).map(redact_value).and_then(serde_json::from_value);
    redacted.unwrap_or_else(|_| Trace {
        ending: skillodds_suites::Ending::Failed(Fault::passing(
            "the trace held a key and was dropped",
        )),
        spend: trace.total_spend(),
        ..Trace::default()
    })
}

fn redact_value(value: Value) -> Value {
    match value {
        Value::String(text) => redact(&text).into(),
        Value::Array(items) => items.into_iter().map(redact_value).collect(),
        Value::Object(entries) => {
            entries.into_iter().map(|(k, v)| (redact(&k), redact_value(v))).collect()
        }
        other => other,
    }
}

//! For tests of what reads untrusted JSON.

use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use serde_json::{Value, json};

/// Puts something of another shape in one place, picked at random.
pub(crate) fn mangle(value: &mut Value, random: &mut ChaCha8Rng) {
    let children: Vec<&mut Value> = match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(entries) => entries.values_mut().collect(),
        _ => Vec::new(),
    };
    let chosen = random.random_range(0..=children.len());
    match children.into_iter().nth(chosen) {
        Some(child) => mangle(child, random),
        None => {
            *value = [json!(null), json!(u64::MAX), json!(-1.5), json!("é"), json!([]), json!({})]
                [random.random_range(0..6)]
            .clone()
        }
    }
}

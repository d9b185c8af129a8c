//! The hashes that name inputs. They are stored, so they never change.

use serde::Serialize;
use sha2::{Digest, Sha256};

/// The SHA-256 of the value as JSON.
pub fn hash_of(value: &impl Serialize) -> String {
    hash_of_bytes(serde_json::to_vec(value).unwrap_or_default())
}

pub fn hash_of_bytes(bytes: impl AsRef<[u8]>) -> String {
    hex(Sha256::new_with_prefix(bytes))
}

pub(crate) fn hex(digest: Sha256) -> String {
    digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect()
}

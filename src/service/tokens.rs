//! Making the secret tokens of keys and sessions, and hashing them.

use sha2::{Digest, Sha256};
use uuid::Uuid;

pub(super) type TokenHash = [u8; 32];

pub(super) fn random_token() -> String {
    format!("{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple())
}

/// A token is 244 random bits, so a fast hash is enough.
pub(super) fn hash(token: &str) -> TokenHash {
    Sha256::digest(token.trim()).into()
}

/// As the database has it.
pub(super) fn stored_hash(token: &str) -> String {
    hex::encode(hash(token))
}

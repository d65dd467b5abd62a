//! The keys of `[encryption]`, and the library calls that use them. Nothing here knows a table.

use std::sync::OnceLock;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use aws_lc_rs::{hmac, rand};
use sha2::{Digest, Sha256};

pub(crate) const KEY_BYTES: usize = 32;

/// Why a value was not encrypted or decrypted.
#[derive(Debug, PartialEq)]
pub(crate) enum CipherError {
    /// Another process may have this key.
    MissingKey(String),
    /// It was changed or moved, or its key has been given up as lost.
    Unreadable,
    /// The library refused, as it does without a source of randomness.
    Failed,
}

pub(crate) struct EncryptionKey {
    /// The first 12 hexadecimal digits of its SHA-256.
    id: String,
    cipher: LessSafeKey,
}

impl EncryptionKey {
    /// `None` unless there are [`KEY_BYTES`] of them.
    pub(crate) fn new(bytes: &[u8]) -> Option<Self> {
        let cipher = LessSafeKey::new(UnboundKey::new(&AES_256_GCM_SIV, bytes).ok()?);
        Some(Self { id: hex::encode(&Sha256::digest(bytes)[..6]), cipher })
    }
}

/// What the database says of its keys, which is read once.
pub(crate) struct Stored {
    /// It keys the hashes that must stay the same when the keys change.
    pub(crate) hash_key: Option<Vec<u8>>,
    pub(crate) lost: Vec<String>,
}

/// The first key encrypts, and any decrypts. With none, values stay as they are.
#[derive(Default)]
pub(crate) struct Keyring {
    keys: Vec<EncryptionKey>,
    stored: OnceLock<Stored>,
}

pub(crate) fn random<const N: usize>() -> Result<[u8; N], CipherError> {
    let mut bytes = [0; N];
    rand::fill(&mut bytes).map(|()| bytes).map_err(|_| CipherError::Failed)
}

impl Keyring {
    pub(crate) fn new(keys: Vec<EncryptionKey>) -> Self {
        Self { keys, stored: OnceLock::new() }
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(|key| key.id.as_str())
    }

    pub(crate) fn first(&self) -> Option<&str> {
        self.ids().next()
    }

    pub(crate) fn has(&self, id: &str) -> bool {
        self.ids().any(|own| own == id)
    }

    pub(crate) fn learn(&self, stored: Stored) {
        let _ = self.stored.set(stored);
    }

    pub(crate) fn hash_key(&self) -> Option<&[u8]> {
        self.stored.get()?.hash_key.as_deref()
    }

    /// A hash that nobody without the keys can test a guess against. `None` without keys.
    pub(crate) fn keyed_hash(&self, bytes: &[u8]) -> Option<[u8; 16]> {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.hash_key()?), bytes);
        tag.as_ref().first_chunk().copied()
    }

    /// Gives the ciphertext, its tag and its nonce. They decrypt only with the same `place`.
    ///
    /// A nonce is random. GCM-SIV stays safe if one repeats, so a key need not be changed after some number of values.
    pub(crate) fn encrypt(&self, place: &[u8], mut value: Vec<u8>) -> Result<Vec<u8>, CipherError> {
        let Some(key) = self.keys.first() else { return Ok(value) };
        let nonce = random::<NONCE_LEN>()?;
        // Left to grow by itself, a large attachment's room would double.
        value.reserve_exact(AES_256_GCM_SIV.tag_len() + NONCE_LEN);
        key.cipher
            .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::from(place), &mut value)
            .map_err(|_| CipherError::Failed)?;
        value.extend(nonce);
        Ok(value)
    }

    pub(crate) fn decrypt(&self, id: &str, place: &[u8], mut value: Vec<u8>) -> Result<Vec<u8>, CipherError> {
        let Some(key) = self.keys.iter().find(|key| key.id == id) else {
            let is_an_id = id.len() == 12 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
            let is_lost = self.stored.get().is_some_and(|stored| stored.lost.iter().any(|lost| lost == id));
            return Err(if is_an_id && !is_lost {
                CipherError::MissingKey(id.to_owned())
            } else {
                CipherError::Unreadable
            });
        };
        let (sealed, nonce) = value.split_last_chunk_mut::<NONCE_LEN>().ok_or(CipherError::Unreadable)?;
        let plain = key.cipher.open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::from(place), sealed);
        let length = plain.map_err(|_| CipherError::Unreadable)?.len();
        value.truncate(length);
        Ok(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keyring(bytes: &[u8]) -> Keyring {
        Keyring::new(bytes.iter().map(|byte| EncryptionKey::new(&[*byte; KEY_BYTES]).unwrap()).collect())
    }

    #[test]
    fn a_value_decrypts_only_whole_in_its_place_and_with_its_key() {
        let (old, both, new) = (keyring(&[1]), keyring(&[2, 1]), keyring(&[2]));
        let (id, stored) = (old.first().unwrap(), old.encrypt(b"here", b"4821".to_vec()).unwrap());
        assert_ne!(stored, old.encrypt(b"here", b"4821".to_vec()).unwrap());
        assert_eq!(both.decrypt(id, b"here", stored.clone()).unwrap(), b"4821");
        assert_eq!(both.decrypt(id, b"there", stored.clone()), Err(CipherError::Unreadable));
        for place in 0..stored.len() {
            let mut changed = stored.clone();
            changed[place] ^= 1;
            assert_eq!(old.decrypt(id, b"here", changed), Err(CipherError::Unreadable));
            assert_eq!(old.decrypt(id, b"here", stored[..place].to_vec()), Err(CipherError::Unreadable));
        }
        assert_eq!(new.decrypt(id, b"here", stored.clone()), Err(CipherError::MissingKey(id.to_owned())));
        new.learn(Stored { hash_key: None, lost: vec![id.to_owned()] });
        assert_eq!(new.decrypt(id, b"here", stored), Err(CipherError::Unreadable));
    }

    /// A vector of AES-256-GCM-SIV with the nonce put last, so that what is stored today can always be read.
    #[test]
    fn the_stored_form_stays_the_same() {
        let key = EncryptionKey::new(&[&[1], &[0; 31][..]].concat()).unwrap();
        let (id, stored) = (key.id.clone(), "1de22967237a813291213f267e3b452f02d01ae33e4ec854030000000000000000000000");
        let plain = Keyring::new(vec![key]).decrypt(&id, &[1], hex::decode(stored).unwrap()).unwrap();
        assert_eq!(hex::encode(plain), "0200000000000000");
    }
}

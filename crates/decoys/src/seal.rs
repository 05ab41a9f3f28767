//! Keeps values out of sight in the sentinel's own topic.

use anyhow::{Context, Result, anyhow};
use base64::prelude::*;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use crate::random;

/// Seals with the operator's key. With none, it only keeps values from being read by eye or by a scanner.
pub struct Seal {
    /// The first seals. The other opens what was sealed before there was a key.
    keys: [LessSafeKey; 2],
}

impl Seal {
    /// `key` is any long random text.
    pub fn new(key: Option<&str>) -> Result<Self> {
        let derive = |key: &str| {
            let key = UnboundKey::new(
                &CHACHA20_POLY1305,
                &Sha256::digest(format!("thymus vault\n{key}")),
            );
            key.map(LessSafeKey::new)
                .map_err(|_| anyhow!("cannot derive the vault's key"))
        };
        Ok(Self {
            keys: [derive(key.unwrap_or_default())?, derive("")?],
        })
    }

    /// `value` as JSON, encrypted, in base64.
    pub fn seal(&self, value: &impl Serialize) -> Result<String> {
        let (nonce, mut bytes) = (random::bytes::<NONCE_LEN>()?, serde_json::to_vec(value)?);
        let sealed = self.keys[0].seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.map_err(|_| anyhow!("cannot seal a value"))?;
        Ok(BASE64_STANDARD.encode([&nonce[..], &bytes].concat()))
    }

    /// The other way.
    pub fn open<T: DeserializeOwned>(&self, sealed: &str) -> Result<T> {
        let bytes = BASE64_STANDARD.decode(sealed).unwrap_or_default();
        let open = |key: &LessSafeKey| {
            let (nonce, rest) = bytes.split_first_chunk()?;
            let mut rest = rest.to_vec();
            serde_json::from_slice(
                key.open_in_place(
                    Nonce::assume_unique_for_key(*nonce),
                    Aad::empty(),
                    &mut rest,
                )
                .ok()?,
            )
            .ok()
        };
        self.keys.iter().find_map(open).context(
            "the value was sealed under another key; give every sentinel the same \
             sentinel.key_file",
        )
    }
}

//! Webhooks, signed as each provider signs them.

use std::sync::LazyLock;

use aws_lc_rs::hmac::{self, HMAC_SHA1_FOR_LEGACY_USE_ONLY, HMAC_SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{KeyPair, PKCS_ECDSA_P256_SHA256, PublicKeyData, SigningKey};
use serde_json::json;
use uuid::Uuid;

use super::account::{Account, PUBLIC_URL};
use super::{fixtures, sns};

#[derive(Clone, Copy, Debug)]
pub(crate) enum Key {
    Current,
    /// The one that is being rotated out.
    Previous,
    /// Another customer's.
    Stranger,
}

impl Key {
    pub(crate) fn text(self) -> &'static str {
        ["current-signing-key", "previous-signing-key", "a-strangers-signing-key"][self as usize]
    }

    /// SNS has one key for everyone, and tells customers apart by topic.
    pub(crate) fn topic(self) -> &'static str {
        match self {
            Self::Current => "arn:aws:sns:us-east-1:111122223333:outbox-events",
            Self::Previous => "arn:aws:sns:us-east-1:111122223333:old-events",
            Self::Stranger => "arn:aws:sns:us-east-1:444455556666:outbox-events",
        }
    }

    fn ecdsa(self) -> &'static KeyPair {
        static PAIRS: LazyLock<[KeyPair; 3]> =
            LazyLock::new(|| [(); 3].map(|()| KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()));
        &PAIRS[self as usize]
    }

    pub(crate) fn ecdsa_public_key(self) -> String {
        BASE64_STANDARD.encode(self.ecdsa().subject_public_key_info())
    }

    pub(crate) fn hmac(self, algorithm: hmac::Algorithm, parts: &[&[u8]]) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(algorithm, self.text().as_bytes()), &parts.concat())
    }
}

/// A request to a webhook path. Its headers are only those that prove who sent it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Post {
    pub(crate) query: String,
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: Vec<u8>,
}

impl Post {
    pub(crate) fn new<const N: usize>(headers: [(&'static str, String); N], body: impl AsRef<[u8]>) -> Self {
        Self { query: String::new(), headers: headers.into(), body: body.as_ref().to_vec() }
    }

    pub(crate) fn replacing(self, old: &str, new: &str) -> Self {
        let body = String::from_utf8(self.body).unwrap();
        assert!(body.contains(old), "there is no {old} in {body}");
        Self { body: body.replace(old, new).into(), ..self }
    }
}

impl Account {
    /// For the provider named `main`, at the Unix time `now`.
    pub(crate) fn sign(self, key: Key, event: impl AsRef<[u8]>, now: i64) -> Post {
        let (event, time, unique) = (event.as_ref(), now.to_string(), Uuid::new_v4().simple().to_string());
        let standard = |[id_header, time_header, signature_header]: [&'static str; 3]| {
            let tag = key.hmac(HMAC_SHA256, &[format!("{unique}.{time}.").as_bytes(), event]);
            let signature = format!("v1,{}", BASE64_STANDARD.encode(tag));
            Post::new([(id_header, unique.clone()), (time_header, time.clone()), (signature_header, signature)], event)
        };
        match self {
            Self::Gateway => standard(["webhook-id", "webhook-timestamp", "webhook-signature"]),
            Self::Resend => standard(["svix-id", "svix-timestamp", "svix-signature"]),
            Self::Mailgun => {
                let signature = hex::encode(key.hmac(HMAC_SHA256, &[time.as_bytes(), unique.as_bytes()]));
                let block = json!({"timestamp": time, "token": unique, "signature": signature});
                Post::new([], [format!(r#"{{"signature":{block},"event-data":"#).as_bytes(), event, b"}"].concat())
            }
            Self::Postmark => {
                let login = BASE64_STANDARD.encode(format!("hooks:{}", key.text()));
                Post::new([("authorization", format!("Basic {login}"))], event)
            }
            Self::Sendgrid => {
                let signature = BASE64_STANDARD.encode(key.ecdsa().sign(&[time.as_bytes(), event].concat()).unwrap());
                sendgrid_post(time, signature, event)
            }
            Self::Ses => Post::new([], sns::notification(key.topic(), &String::from_utf8_lossy(event)).to_string()),
            Self::Twilio => {
                twilio_post(key, &format!("{PUBLIC_URL}/v1/webhooks/main?outbox_id={}", fixtures::OUR_ID), event)
            }
            Self::Whatsapp => {
                let signature = hex::encode(key.hmac(HMAC_SHA256, &[event]));
                Post::new([("x-hub-signature-256", format!("sha256={signature}"))], event)
            }
        }
    }
}

pub(crate) fn sendgrid_post(time: String, signature: String, body: impl AsRef<[u8]>) -> Post {
    let headers =
        [("x-twilio-email-event-webhook-timestamp", time), ("x-twilio-email-event-webhook-signature", signature)];
    Post::new(headers, body)
}

/// What Twilio signs after the URL.
pub(crate) fn twilio_fields(form: &[u8]) -> String {
    let mut fields: Vec<_> = url::form_urlencoded::parse(form).collect();
    fields.sort();
    fields.dedup();
    fields.into_iter().flat_map(<[_; 2]>::from).collect()
}

/// A status callback that Twilio believes it is sending to `url`.
pub(crate) fn twilio_post(key: Key, url: &str, form: &[u8]) -> Post {
    let tag = key.hmac(HMAC_SHA1_FOR_LEGACY_USE_ONLY, &[url.as_bytes(), twilio_fields(form).as_bytes()]);
    let query = url.split_once('?').map_or("", |(_, query)| query).to_owned();
    Post { query, ..Post::new([("x-twilio-signature", BASE64_STANDARD.encode(tag))], form) }
}

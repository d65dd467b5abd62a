//! The gateway that `fixtures/providers/gateway/mapped.toml` describes. It is behind a private
//! authority, wants a client certificate, and takes only the latest token of its issuer.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use aws_lc_rs::hmac::HMAC_SHA512;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use super::authority::Authority;
use super::fixtures;
use super::signing::{Key, Post};
use super::stand_in::{Answer, StandIn};

pub(crate) const TICKET: &str = "90071";

pub(crate) struct InHouse {
    pub(crate) api: StandIn,
    pub(crate) issuer: StandIn,
    authority: Authority,
    latest_token: Arc<AtomicU32>,
}

impl InHouse {
    pub(crate) fn start() -> Self {
        let (authority, latest_token) = (Authority::new(), Arc::new(AtomicU32::new(0)));
        let [api, issuer] = [(); 2].map(|()| StandIn::start(Some(authority.acceptor("127.0.0.1", true))));
        let latest = latest_token.clone();
        issuer.answer_with(move |_| {
            let token = format!("token-{}", latest.fetch_add(1, SeqCst) + 1);
            Answer::new(200, json!({"access_token": token, "token_type": "Bearer", "expires_in": 3600}))
        });
        let latest = latest_token.clone();
        api.answer_with(move |seen| match seen.line.as_str() {
            _ if seen.header("authorization") != format!("Bearer token-{}", latest.load(SeqCst)) => {
                Answer::new(401, "")
            }
            "POST /bus/notifications/submit" => Answer::new(201, json!({"result": {"tickets": [{"number": 90071}]}})),
            _ => Answer::new(200, json!({"ticket": {"number": 90071, "stage": 3}})),
        });
        Self { api, issuer, authority, latest_token }
    }

    pub(crate) fn settings(&self) -> String {
        let [certificate, key] = self.authority.issue_files("outbox");
        format!(
            "{}base_url = '{}/bus'\noauth2.token_url = '{}/token'\n\
             ca_file = {:?}\nclient_certificate_file = {certificate:?}\nclient_key_file = {key:?}\n",
            fixtures::text("gateway/mapped.toml"),
            self.api.url,
            self.issuer.url,
            self.authority.file(),
        )
    }

    pub(crate) fn revoke_token(&self) {
        self.latest_token.fetch_add(1, SeqCst);
    }
}

/// A webhook with these updates, at the Unix time `now`.
pub(crate) fn updates(key: Key, updates: &Value, now: i64) -> Post {
    sealed(key, json!({"batch": {"updates": updates}}).to_string().as_bytes(), now)
}

pub(crate) fn sealed(key: Key, body: &[u8], now: i64) -> Post {
    let millis = now * 1000;
    let seal = BASE64_URL_SAFE_NO_PAD.encode(key.hmac(HMAC_SHA512, &[format!("v2|{millis}|d-1|").as_bytes(), body]));
    Post::new([("x-delivery", "d-1".to_owned()), ("x-seal", format!("t={millis},s={seal}"))], body)
}

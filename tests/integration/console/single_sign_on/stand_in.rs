//! An issuer that says whatever a test has it say.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::{Form, Json, Router};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

fn encoded(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}

pub fn new_key() -> EcdsaKeyPair {
    EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap()
}

/// With no key it is unsigned.
pub fn id_token(claims: &Value, key: Option<&EcdsaKeyPair>) -> String {
    let header = json!({"alg": if key.is_some() { "ES256" } else { "none" }});
    let signed = format!("{}.{}", encoded(header.to_string()), encoded(claims.to_string()));
    let signature = key.map(|key| encoded(key.sign(&SystemRandom::new(), signed.as_bytes()).unwrap()));
    format!("{signed}.{}", signature.unwrap_or_default())
}

pub struct Script {
    pub url: String,
    pub is_down: bool,
    pub key: EcdsaKeyPair,
    /// The PKCE challenge and the ID token of the one code that is out.
    pub grant: Option<(String, String)>,
    pub userinfo: Value,
}

pub struct StandIn {
    script: Arc<Mutex<Script>>,
    _server: AbortOnDropHandle<()>,
}

impl StandIn {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let script = Script { url, is_down: false, key: new_key(), grant: None, userinfo: json!({"sub": "u-7"}) };
        let script = Arc::new(Mutex::new(script));
        let serving = axum::serve(listener, Router::new().fallback(answer).with_state(script.clone()));
        Self { script, _server: AbortOnDropHandle::new(tokio::spawn(async { serving.await.unwrap() })) }
    }

    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }
}

async fn answer(
    State(script): State<Arc<Mutex<Script>>>,
    uri: Uri,
    Form(form): Form<HashMap<String, String>>,
) -> (StatusCode, Json<Value>) {
    let mut script = script.lock().unwrap();
    let (url, point) = (script.url.clone(), script.key.public_key().as_ref().to_vec());
    let body = match uri.path() {
        _ if script.is_down => return (StatusCode::BAD_GATEWAY, Json(Value::Null)),
        "/keys" => {
            json!({"keys": [{"kty": "EC", "crv": "P-256", "x": encoded(&point[1..33]), "y": encoded(&point[33..])}]})
        }
        "/userinfo" => script.userinfo.clone(),
        "/token" => match script.grant.take() {
            Some((challenge, token)) if challenge == encoded(digest(&SHA256, form["code_verifier"].as_bytes())) => {
                json!({"access_token": "access", "token_type": "Bearer", "id_token": token})
            }
            _ => return (StatusCode::BAD_REQUEST, Json(json!({"error": "invalid_grant"}))),
        },
        _ => json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/userinfo"),
            "jwks_uri": format!("{url}/keys"),
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["ES256", "none"],
        }),
    };
    (StatusCode::OK, Json(body))
}

//! Amazon SNS: its signed envelopes, and the host that serves its certificates.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, KeyPair, PKCS_RSA_SHA256, SigningKey};
use serde_json::{Value, json};
use uuid::Uuid;

use super::authority::Authority;
use super::fixtures;
use super::stand_in::{Answer, StandIn};

pub(crate) const HOST: &str = "sns.us-east-1.amazonaws.com";

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate_for(&PKCS_RSA_SHA256).unwrap());

/// Serves the certificate of [`notification`]s and that of the samples, and confirms any subscription.
pub(crate) fn host(authority: &Authority) -> StandIn {
    let host = StandIn::start(Some(authority.acceptor(HOST, false)));
    host.answer_with(|seen| match seen.line.as_str() {
        "GET /current.pem" => Answer::new(200, CertificateParams::default().self_signed(&*KEY).unwrap().pem()),
        "GET /SimpleNotificationService-00000000000000000000000000000000.pem" => {
            Answer::new(200, fixtures::json("signature-vectors.json")["sns"]["certificate_pem"].as_str().unwrap())
        }
        line if line.starts_with("GET /?Action=ConfirmSubscription&") => Answer::new(200, "<Confirmed/>"),
        _ => Answer::new(404, ""),
    });
    host
}

pub(crate) fn notification(topic: &str, message: &str) -> Value {
    signed(json!({"Type": "Notification", "TopicArn": topic, "Message": message}))
}

/// Completes an envelope. SNS signs its fields in the order of their names.
pub(crate) fn signed(mut envelope: Value) -> Value {
    envelope["MessageId"] = json!(Uuid::new_v4());
    envelope["Timestamp"] = json!("2026-01-01T00:00:05.200Z");
    envelope.sort_all_objects();
    let fields = envelope.as_object().unwrap().iter();
    let text: String = fields.map(|(name, value)| format!("{name}\n{}\n", value.as_str().unwrap())).collect();
    envelope["SignatureVersion"] = json!("2");
    envelope["Signature"] = json!(BASE64_STANDARD.encode(KEY.sign(text.as_bytes()).unwrap()));
    envelope["SigningCertURL"] = json!(format!("https://{HOST}/current.pem"));
    envelope
}

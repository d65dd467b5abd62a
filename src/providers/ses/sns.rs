//! The SNS envelope around SES's events: its topic, its RSA signature and its subscription.

use std::collections::BTreeMap;
use std::sync::Arc;

use aws_lc_rs::signature::{
    RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Client, ClientBuilder};
use serde::Deserialize;
use tokio::sync::RwLock;
use url::Url;
use x509_cert::Certificate;
use x509_cert::der::DecodePem;

use super::events;
use crate::config::ConfigError;
use crate::providers::{Setup, Webhook, WebhookError, WebhookRequest, http};

/// SNS signs with one certificate at a time in each region.
const MOST_CERTIFICATES: usize = 16;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct SnsEnvelope {
    r#type: String,
    message_id: String,
    topic_arn: String,
    subject: Option<String>,
    message: String,
    timestamp: String,
    token: Option<String>,
    #[serde(rename = "SubscribeURL")]
    subscribe_url: Option<String>,
    signature_version: String,
    signature: String,
    #[serde(rename = "SigningCertURL")]
    certificate_url: String,
}

impl SnsEnvelope {
    fn signed_text(&self) -> String {
        let is_notification = self.r#type == "Notification";
        let fields = [
            ("Message", Some(&self.message)),
            ("MessageId", Some(&self.message_id)),
            ("Subject", self.subject.as_ref().filter(|_| is_notification)),
            ("SubscribeURL", self.subscribe_url.as_ref().filter(|_| !is_notification)),
            ("Timestamp", Some(&self.timestamp)),
            ("Token", self.token.as_ref().filter(|_| !is_notification)),
            ("TopicArn", Some(&self.topic_arn)),
            ("Type", Some(&self.r#type)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some(format!("{name}\n{}\n", value?))).collect()
    }
}

pub(super) struct Sns {
    client: Client,
    /// For each allowed topic, the SNS host of its region.
    hosts: BTreeMap<String, String>,
    /// The public key of each certificate that has been fetched.
    public_keys: RwLock<BTreeMap<Url, Arc<[u8]>>>,
}

impl Sns {
    pub(super) fn new(setup: &Setup<'_>, client: ClientBuilder, topics: &[String]) -> Result<Self, ConfigError> {
        let with_host = |topic: &String| match topic.trim().split(':').collect::<Vec<_>>()[..] {
            ["arn", _, "sns", region, _, _] => Some((topic.trim().to_owned(), super::host("sns", region)?)),
            _ => None,
        };
        let expected = "expected topics such as arn:aws:sns:us-east-1:111122223333:ses-events";
        let hosts = topics.iter().map(with_host).collect::<Option<_>>();
        Ok(Self {
            client: http::finish_client(setup, client.https_only(true))?,
            hosts: hosts.ok_or_else(|| setup.config.fault("topic_arns", expected))?,
            public_keys: RwLock::default(),
        })
    }

    /// The age of a message is not checked: it is that of the event, however often SNS retried, and
    /// an event that is replayed changes nothing.
    pub(super) async fn read(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        let envelope: SnsEnvelope = serde_json::from_slice(&request.body).map_err(|_| {
            WebhookError::because("the body is not a signed SNS message; turn raw message delivery off")
        })?;
        // Every AWS customer's topic gets valid signatures.
        let host =
            self.hosts.get(&envelope.topic_arn).ok_or(WebhookError::because("the topic is not in topic_arns"))?;
        self.verify(&envelope, host).await?;
        match envelope.r#type.as_str() {
            "Notification" => Ok(Webhook::events(events::items(&envelope.message, &envelope.message_id))),
            "SubscriptionConfirmation" => {
                self.fetch(on_host(host, envelope.subscribe_url.as_deref().unwrap_or_default())?).await?;
                Ok(Webhook::Handshake(String::new()))
            }
            _ => Ok(Webhook::events(Vec::new())),
        }
    }

    async fn verify(&self, envelope: &SnsEnvelope, host: &str) -> Result<(), WebhookError> {
        let algorithm = match envelope.signature_version.as_str() {
            "1" => &RSA_PKCS1_2048_8192_SHA1_FOR_LEGACY_USE_ONLY,
            "2" => &RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(WebhookError::because("the signature's version is unknown")),
        };
        let mismatch = || WebhookError::because("the signature does not match SNS's certificate");
        let signature = BASE64_STANDARD.decode(&envelope.signature).map_err(|_| mismatch())?;
        let key = self.public_key(on_host(host, &envelope.certificate_url)?).await?;
        UnparsedPublicKey::new(algorithm, key)
            .verify(envelope.signed_text().as_bytes(), &signature)
            .map_err(|_| mismatch())
    }

    /// The certificate is trusted for where it was fetched from.
    async fn public_key(&self, url: Url) -> Result<Arc<[u8]>, WebhookError> {
        // With a query, the same host would carry out any request that a stranger chose.
        if !url.path().ends_with(".pem") || url.query().is_some() {
            return Err(WebhookError::because("the message names no certificate of SNS's"));
        }
        if let Some(key) = self.public_keys.read().await.get(&url) {
            return Ok(key.clone());
        }
        let cut_short = |_| WebhookError::Unavailable("SNS's certificate came incomplete".to_owned());
        let certificate = Certificate::from_pem(self.fetch(url.clone()).await?.trim_ascii()).map_err(cut_short)?;
        let key: Arc<[u8]> =
            certificate.tbs_certificate().subject_public_key_info().subject_public_key.raw_bytes().into();
        let mut known = self.public_keys.write().await;
        if known.len() >= MOST_CERTIFICATES {
            known.clear();
        }
        known.insert(url, key.clone());
        Ok(key)
    }

    /// SNS retries a 5xx and never a 4xx, so only a definite refusal counts against the message.
    async fn fetch(&self, url: Url) -> Result<Vec<u8>, WebhookError> {
        let unavailable = |why: String| WebhookError::Unavailable(format!("SNS could not be reached: {why}"));
        let answer = http::exchange(self.client.get(url)).await.map_err(|reply| unavailable(reply.label()))?;
        match answer.status {
            200 => Ok(answer.body),
            status @ (408 | 429 | 500..) => Err(unavailable(status.to_string())),
            _ => Err(WebhookError::because("SNS does not know the certificate or subscription that the message names")),
        }
    }
}

/// A URL from a message, if it leads to `host` over HTTPS and nowhere else.
fn on_host(host: &str, text: &str) -> Result<Url, WebhookError> {
    let url = text.parse::<Url>().ok().filter(|url| url.scheme() == "https" && url.authority() == host);
    url.ok_or(WebhookError::because("a URL in the message is not on the SNS host of the topic's region"))
}

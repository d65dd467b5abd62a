//! An account at each provider that speaks HTTP: its settings, and its samples of one message's life.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::fixtures;
use super::signing::Key;
use super::stand_in::Answer;

/// Where providers are told that we are. Nothing connects to it.
pub(crate) const PUBLIC_URL: &str = "https://outbox.example.com";
pub(crate) const TWILIO_ACCOUNT: &str = "AC00000000000000000000000000000001";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Account {
    Gateway,
    Mailgun,
    Postmark,
    Resend,
    Sendgrid,
    Ses,
    Twilio,
    Whatsapp,
}

impl Account {
    /// Also its folder of samples.
    pub(crate) fn kind(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// The lines of its `[providers.NAME]` table, with webhooks trusted from `keys`.
    pub(crate) fn settings(self, base_url: &str, keys: &[Key]) -> String {
        let secrets: Vec<_> = keys.iter().map(|key| self.secret(*key)).collect();
        let usual = format!("api_key = 'the-api-key'\nwebhook_secrets = {secrets:?}");
        let own = match self {
            Self::Mailgun => format!("{usual}\ndomain = 'mg.example.org'"),
            Self::Whatsapp => format!("{usual}\nphone_number_id = '100000000000002'\nverify_token = 'let me in'"),
            Self::Ses => format!(
                "region = 'us-east-1'\naccess_key_id = 'THROWAWAYKEYID'\n\
                 secret_access_key = 'throwaway-secret-access-key'\n\
                 configuration_set = 'outbox'\ntopic_arns = {secrets:?}"
            ),
            Self::Twilio => {
                let (token, further) = secrets.split_first().map_or(("unused", &[][..]), |(token, rest)| (token, rest));
                format!("account_sid = '{TWILIO_ACCOUNT}'\nauth_token = '{token}'\nwebhook_secrets = {further:?}")
            }
            _ => usual,
        };
        let from = match self {
            Self::Whatsapp => "",
            Self::Twilio => "from = '+12025550100'",
            _ => "from = 'notify@example.org'",
        };
        format!("kind = '{}'\nbase_url = '{base_url}'\n{from}\n{own}\n", self.kind())
    }

    /// A key as the provider shows it to its customer.
    fn secret(self, key: Key) -> String {
        match self {
            Self::Gateway | Self::Resend => format!("whsec_{}", BASE64_STANDARD.encode(key.text())),
            Self::Postmark => format!("hooks:{}", key.text()),
            Self::Sendgrid => key.ecdsa_public_key(),
            Self::Ses => key.topic().to_owned(),
            Self::Mailgun | Self::Twilio | Self::Whatsapp => key.text().to_owned(),
        }
    }

    /// The message that the samples are about, as an application submits it.
    pub(crate) fn message(self) -> Value {
        match self {
            Self::Twilio => json!({"channel": "sms", "to": "+12025550123", "text": "Your order shipped."}),
            Self::Whatsapp => json!({"channel": "whatsapp", "to": "+12025550123", "text": "Your order shipped."}),
            _ => json!({"channel": "email", "to": "ada@example.com", "subject": "Your receipt", "text": "Thanks."}),
        }
    }

    pub(crate) fn correlation_id(self) -> &'static str {
        match self {
            Self::Gateway => "gw-7f3a9c",
            Self::Mailgun => "20260101000000.5f1c9a7be2d04c33@mg.example.org",
            Self::Postmark => "6b1f0c52-93ad-4e7f-8c21-5a0d9e3b7f44",
            Self::Resend => "d3a8c1f0-52b7-4c69-a0e4-7f19b6c2e855",
            Self::Sendgrid => "Qm7k-2PzT_aV0cLw9xYh1g",
            Self::Ses => "0100019b76daa800-3c5e7a91-2b4d-4f68-9e10-a1b2c3d4e5f6-000000",
            Self::Twilio => "SM000000000000000000000000000000a1",
            Self::Whatsapp => "wamid.U0FNUExFLU1FU1NBR0UtMDAwMQ==",
        }
    }

    pub(crate) fn answer(self, sample: &str) -> Answer {
        Answer::sample(&format!("{}/{sample}", self.kind()))
    }

    pub(crate) fn acceptance(self) -> Answer {
        self.answer(match self {
            Self::Gateway | Self::Sendgrid => "send-202.json",
            Self::Twilio => "send-201.json",
            _ => "send-200.json",
        })
    }

    pub(crate) fn event_samples(self) -> Vec<String> {
        fixtures::names(&self.kind(), &["webhook-", "event-"])
    }

    /// A sample, ready to be signed.
    pub(crate) fn event(self, sample: &str) -> String {
        let name = format!("{}/{sample}", self.kind());
        if self == Self::Mailgun { fixtures::json(&name)["event-data"].to_string() } else { fixtures::text(&name) }
    }

    pub(crate) fn delivery(self) -> String {
        self.event(match self {
            Self::Postmark => "webhook-delivery.json",
            Self::Ses => "event-delivery.json",
            Self::Twilio => "webhook-delivered.form",
            _ => "webhook-delivered.json",
        })
    }
}

//! Twilio's status callbacks and inbound messages, whose signature covers our public URL and the form's fields.

use std::borrow::Cow;
use std::collections::BTreeSet;

use aws_lc_rs::hmac::{HMAC_SHA1_FOR_LEGACY_USE_ONLY, HMAC_SHA256};
use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;
use url::Url;

use super::{codes, inbound};
use crate::config::ConfigError;
use crate::domain::ids::MessageId;
use crate::domain::text;
use crate::providers::hmac_keys::HmacKeys;
use crate::providers::{ECHO_KEY, Item, Setup, Webhook, WebhookError, WebhookRequest, webhook_path};

/// The fields have to be sorted before they can be verified, and Twilio's come to a few kilobytes.
const LARGEST_FORM: usize = 256 * 1024;

/// Sorted, and with a repeated field once, as Twilio signs them.
type Fields<'a> = BTreeSet<(Cow<'a, str>, Cow<'a, str>)>;

pub(super) struct StatusCallback {
    /// From the configuration, since a proxy may change the scheme, host and port of a request.
    url: Url,
    keys: HmacKeys,
}

impl StatusCallback {
    /// `None` without a `public_url`.
    pub(super) fn new(
        setup: &Setup<'_>,
        auth_token: &SecretString,
        further_keys: &[SecretString],
    ) -> Result<Option<Self>, ConfigError> {
        let Some(public_url) = setup.public_url else { return Ok(None) };
        let url = public_url.join(&webhook_path(&setup.config.name)).parse();
        let keys = [std::slice::from_ref(auth_token), further_keys].concat();
        Ok(Some(Self {
            url: url.map_err(|error| ConfigError::at("public_url", error))?,
            keys: HmacKeys::new(setup, if further_keys.is_empty() { "auth_token" } else { "webhook_secrets" }, &keys)?,
        }))
    }

    /// The query carries our ID. The fragment asks for retries, which Twilio otherwise hardly makes.
    pub(super) fn url_for(&self, id: MessageId) -> String {
        format!("{}?{ECHO_KEY}={id}#rc=3&rp=all", self.url)
    }

    pub(super) fn read(&self, request: &WebhookRequest) -> Result<Webhook, WebhookError> {
        if request.body.len() > LARGEST_FORM {
            return Err(WebhookError::because("the body is larger than any that Twilio sends"));
        }
        let fields: Fields<'_> = url::form_urlencoded::parse(&request.body).collect();
        self.verify(&request.query, &fields, request.proof("x-twilio-signature")?)?;
        let field = |name: &str| fields.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_ref());
        let status = field("MessageStatus");
        if matches!(status.or(field("SmsStatus")), Some("receiving" | "received"))
            || status.is_none() && field("Body").is_some()
        {
            return Ok(Webhook::events(vec![Item::of_reply(inbound::reply(field), &request.text())]));
        }
        let receipt = status.map(|status| {
            codes::receipt(status, field("ErrorCode").unwrap_or_default(), field("ErrorMessage").unwrap_or_default())
                .with_correlation_id(field("MessageSid"))
                .with_message_id(request.parameter(ECHO_KEY).as_deref())
        });
        Ok(Webhook::events(vec![Item::of(receipt, &request.text())]))
    }

    fn verify(&self, query: &str, fields: &Fields<'_>, signature: &str) -> Result<(), WebhookError> {
        let signature = [BASE64_STANDARD.decode(signature).unwrap_or_default()];
        // An account can choose SHA-256, which shows in the length.
        let algorithm = if signature[0].len() == 32 { HMAC_SHA256 } else { HMAC_SHA1_FOR_LEGACY_USE_ONLY };
        let form: String = fields.iter().flat_map(|(name, value)| [name.as_ref(), value.as_ref()]).collect();
        let urls = self.spellings(query);
        if urls.iter().any(|url| self.keys.verify(algorithm, &[url.as_bytes(), form.as_bytes()], &signature).is_ok()) {
            return Ok(());
        }
        let [without_port, with_port] = urls.map(|url| text::tidy(&url, 300));
        let advice = "check that public_url is the address that Twilio calls, and auth_token";
        Err(WebhookError::Unverified(
            format!("no signature matches for {without_port} or {with_port}; {advice}").into(),
        ))
    }

    /// Twilio signs the URL now with its port and now without, and never with a user or password.
    fn spellings(&self, query: &str) -> [String; 2] {
        let (scheme, host, path) = (self.url.scheme(), self.url.host_str().unwrap_or_default(), self.url.path());
        let port = self.url.port_or_known_default().unwrap_or_default();
        let mark = if query.is_empty() { "" } else { "?" };
        [format!("{scheme}://{host}{path}{mark}{query}"), format!("{scheme}://{host}:{port}{path}{mark}{query}")]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::conformance::bench::{arriving, clock, with_setup};
    use crate::providers::conformance::counterparts::fixtures;
    use crate::providers::conformance::counterparts::signing::Post;
    use crate::providers::json::{list, text};

    /// They are signed for a path that no configuration gives.
    #[test]
    fn the_vectors_of_twilios_sdk_verify_or_fail_as_they_should() {
        let vectors = &fixtures::json("signature-vectors.json")["twilio"];
        assert_eq!(list(&vectors["cases"]).len(), 6);
        for case in list(&vectors["cases"]) {
            let (url, query) = text(&case["url"]).split_once('?').unwrap();
            let secrets = [text(&vectors["secret"]).into()];
            let keys = with_setup("kind = 'twilio'", &clock(), |setup| HmacKeys::new(setup, "", &secrets));
            let callback = StatusCallback { url: url.parse().unwrap(), keys: keys.unwrap() };
            let post = Post::new([("x-twilio-signature", text(&case["signature"]).into())], text(&case["body"]));
            let verdict = callback.read(&arriving(Post { query: query.to_owned(), ..post }));
            assert_eq!(verdict.is_ok(), case["valid"], "{}", case["name"]);
        }
    }
}

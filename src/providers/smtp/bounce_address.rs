//! The envelope sender that brings a bounce back to its message: `bounces+ID-MAC@domain`.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use regex::Regex;
use secrecy::SecretString;

use crate::config::ConfigError;
use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::message::address::{Mailbox, is_atom};
use crate::providers::Setup;
use crate::providers::hmac_keys::HmacKeys;

/// A MAC can be tried only by mail, and a longer one would not fit the 64 characters of a local part.
const MAC_BYTES: usize = 8;
/// A report quotes the address a few times at most.
const MOST_TRIED: usize = 20;

pub(crate) struct BounceAddress {
    provider: ProviderName,
    local_part: String,
    domain: String,
    keys: HmacKeys,
    /// The address with an ID and a MAC, in any letter case.
    signed: Regex,
}

impl BounceAddress {
    pub(super) fn new(setup: &Setup<'_>, address: &str, secrets: &[SecretString]) -> Result<Self, ConfigError> {
        let fault = || setup.config.fault("bounce_address", "expected a plain address, such as bounces@example.com");
        let is_plain = |local: &str| local.is_ascii() && local.split('.').all(is_atom);
        let mailbox = address.parse::<Mailbox>().ok().filter(|it| is_plain(it.local_part())).ok_or_else(fault)?;
        let keys = HmacKeys::new(setup, "webhook_secrets", secrets)?;
        if keys.is_empty() {
            let problem = "is required with bounce_address, to sign it; make one with `openssl rand -hex 32`";
            return Err(setup.config.fault("webhook_secrets", problem));
        }
        let (local_part, domain) = (mailbox.local_part().to_owned(), mailbox.ascii_domain().to_owned());
        let pattern =
            format!(r"(?i-u){}\+([0-9a-f]{{32}})-([0-9a-f]{{{}}})@", regex::escape(&local_part), 2 * MAC_BYTES);
        let signed = Regex::new(&pattern).map_err(|_| fault())?;
        Ok(Self { provider: setup.config.name.clone(), local_part, domain, keys, signed })
    }

    /// The provider's name is signed too, so that several can share an address and a secret.
    fn macs(&self, id: MessageId) -> Vec<String> {
        let text = format!("{} {id}", self.provider);
        self.keys.signatures(&text).map(|tag| hex::encode(&tag.as_ref()[..MAC_BYTES])).collect()
    }

    pub(super) fn for_message(&self, id: MessageId) -> String {
        let mac = self.macs(id).into_iter().next().unwrap_or_default();
        format!("{}+{}-{mac}@{}", self.local_part, id.0.simple(), self.domain)
    }

    /// Whether mail to this address comes here, whatever follows its `+`.
    pub(crate) fn covers(&self, address: &str) -> bool {
        let address = address.to_ascii_lowercase();
        let local_part = address.strip_suffix(&self.domain).and_then(|rest| rest.strip_suffix('@'));
        let tag = local_part.and_then(|it| it.strip_prefix(&self.local_part.to_ascii_lowercase()));
        tag.is_some_and(|tag| tag.is_empty() || tag.starts_with('+'))
    }

    pub(crate) fn is_bare(&self, address: &str) -> bool {
        address.eq_ignore_ascii_case(&format!("{}@{}", self.local_part, self.domain))
    }

    /// The message of the first address in `text` that one of the secrets has signed.
    pub(crate) fn message_in(&self, text: &str) -> Option<MessageId> {
        self.signed.captures_iter(text).take(MOST_TRIED).find_map(|found| {
            let (id, offered) = (found[1].parse().ok()?, found[2].to_ascii_lowercase());
            let is_offered = |mac: &String| verify_slices_are_equal(mac.as_bytes(), offered.as_bytes()).is_ok();
            self.macs(id).iter().any(is_offered).then_some(id)
        })
    }
}

//! The `[smtp]` table.

use std::net::IpAddr;
use std::time::Duration;

use ipnet::IpNet;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::values::{TimeSpan, table_or_pairs};
use crate::domain::access::name_fault;
use crate::domain::ids::Source;

#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct SmtpSettings {
    pub(crate) listen: String,
    pub(crate) networks: Networks,
    pub(crate) allow_plaintext_login: bool,
    pub(crate) max_connections: u32,
    pub(crate) idle_timeout: TimeSpan,
}

impl Default for SmtpSettings {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:2525".to_owned(),
            networks: Networks::default(),
            allow_plaintext_login: false,
            max_connections: 256,
            idle_timeout: TimeSpan(Duration::from_mins(5)),
        }
    }
}

/// The networks that need no login, each with the name of its key.
#[derive(Clone, Default)]
pub(crate) struct Networks(Vec<(IpNet, Source)>);

impl Networks {
    /// The narrowest network counts.
    pub(crate) fn key_for(&self, peer: IpAddr) -> Option<&Source> {
        let holding = self.0.iter().filter(|(network, _)| network.contains(&peer.to_canonical()));
        holding.max_by_key(|(network, _)| network.prefix_len()).map(|(_, key)| key)
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &Source> {
        self.0.iter().map(|(_, key)| key)
    }
}

fn entry(network: &str, key: &str) -> Result<(IpNet, Source), String> {
    let (network, key) = (network.trim(), key.trim());
    let read = network.parse().ok().or_else(|| network.parse::<IpAddr>().ok().map(IpNet::from));
    let read = read.ok_or_else(|| format!("{network} is not an address, or a network such as 10.0.4.0/24"))?;
    match name_fault(key) {
        _ if read.prefix_len() < 7 => Err(format!("{network} would let much of the internet send without a login")),
        Some(fault) => Err(format!("the name of the key for {network} {fault}")),
        None => Ok((read, key.into())),
    }
}

impl<'de> Deserialize<'de> for Networks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = table_or_pairs(deserializer, r#"{ "10.0.4.0/24" = "statements" }"#, |pair| pair.split_once('='))?;
        let entries: Result<_, _> = given.iter().map(|(network, key)| entry(network, key)).collect();
        entries.map(Self).map_err(D::Error::custom)
    }
}

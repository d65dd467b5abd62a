//! The `[oidc]` table.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use secrecy::SecretString;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use url::{Host, Url};

use super::ConfigError;
use super::tls::ClientTls;
use super::values::{HttpUrl, List, TimeSpan, table_or_pairs};
use crate::domain::access::Role;
use crate::domain::access::person::PersonRules;

/// Where an issuer sends the browser back, after the console's own path.
pub(crate) const CALLBACK_PATH: &str = "/oidc/callback";

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
#[cfg_attr(not(feature = "oidc"), allow(dead_code))]
pub(crate) struct OidcSettings {
    /// As written, since a token must name it letter for letter.
    pub(crate) issuer: String,
    pub(crate) client_id: String,
    pub(crate) client_secret: Option<SecretString>,
    roles: Roles,
    pub(crate) redirect_url: Option<HttpUrl>,
    pub(crate) scopes: Option<List<String>>,
    groups_claim: Option<String>,
    name_claim: Option<String>,
    pub(crate) session_life: Option<TimeSpan>,
    ca_file: Option<PathBuf>,
    client_certificate_file: Option<PathBuf>,
    client_key_file: Option<PathBuf>,
}

/// Whether what goes to this URL is safe from anyone on the way.
pub(crate) fn is_private_channel(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        other => other == Some(Host::Domain("localhost")),
    };
    url.scheme() == "https" || url.scheme() == "http" && is_local
}

impl OidcSettings {
    pub(crate) fn tls(&self) -> ClientTls {
        ClientTls::new("oidc".to_owned(), [&self.ca_file, &self.client_certificate_file, &self.client_key_file])
    }

    pub(crate) fn rules(&self) -> PersonRules {
        let groups_claim = self.groups_claim.clone().unwrap_or_else(|| "groups".to_owned());
        PersonRules { roles: self.roles.0.clone(), groups_claim, name_claim: self.name_claim.clone() }
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        let is_plain = |url: &Url| url.query().is_none() && url.fragment().is_none() && url.password().is_none();
        let is_issuer = self.issuer.parse().is_ok_and(|url| is_private_channel(&url) && is_plain(&url));
        let is_callback = |url: &HttpUrl| url.0.path().ends_with(&format!("/console{CALLBACK_PATH}"));
        let lives = Duration::from_mins(1)..=Duration::from_hours(30 * 24);
        let rules = [
            ("issuer", is_issuer, "expected an https:// URL with no query; http:// is taken only on loopback"),
            ("client_id", !self.client_id.trim().is_empty(), "must not be empty"),
            ("roles", !self.roles.0.is_empty(), "must give some group a role, or nobody can sign in"),
            ("redirect_url", self.redirect_url.iter().all(is_callback), "must end with /console/oidc/callback"),
            ("session_life", self.session_life.is_none_or(|life| lives.contains(&life.0)), "must be from 1m to 30d"),
        ];
        let broken = rules.into_iter().find(|(_, holds, _)| !holds);
        broken.map_or(Ok(()), |(key, _, problem)| Err(ConfigError::at(format_args!("oidc.{key}"), problem)))
    }
}

#[derive(Clone)]
struct Roles(BTreeMap<String, Role>);

fn entry(group: &str, role: &str) -> Result<(String, Role), String> {
    match role.trim().parse() {
        Ok(role @ (Role::Support | Role::Admin)) => Ok((group.trim().to_owned(), role)),
        _ => Err(format!("the role of {group} must be support or admin")),
    }
}

impl<'de> Deserialize<'de> for Roles {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = table_or_pairs(deserializer, r#"{ helpdesk = "support" }"#, |pair| pair.rsplit_once('='))?;
        let entries: Result<_, _> = given.iter().map(|(group, role)| entry(group, role)).collect();
        entries.map(Self).map_err(D::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::super::Config;
    use super::*;

    const USUAL: [&str; 3] = ["issuer = 'https://login.example.com'", "client_id = 'remito'", "roles.a = 'admin'"];

    fn with(line: &str) -> Result<Config, ConfigError> {
        let others = USUAL.into_iter().filter(|usual| usual[..5] != line[..5]);
        Config::from_toml(&format!("[oidc]\n{line}\n{}", others.collect::<Vec<_>>().join("\n")))
    }

    #[test]
    fn a_group_may_have_any_name() {
        for roles in ["{ 'CN=Help.Desk,OU=Staff' = 'support' }", r#"'["CN=Help.Desk,OU=Staff=support"]'"#] {
            let rules = with(&format!("roles = {roles}")).unwrap().settings.oidc.unwrap().rules();
            assert_eq!(rules.roles, [("CN=Help.Desk,OU=Staff".to_owned(), Role::Support)].into());
        }
    }

    #[test]
    fn a_wrong_key_is_named() {
        for (key, value) in [
            ("issuer", "'http://login.example.com'"),
            ("issuer", "'login.example.com'"),
            ("client_id", "''"),
            ("roles", "{}"),
            ("roles", "{ shop = 'send' }"),
            ("redirect_url", "'https://remito.example.com'"),
            ("session_life", "'0s'"),
        ] {
            let fault = with(&format!("{key} = {value}")).unwrap_err().to_string();
            assert!(fault.starts_with(&format!("oidc.{key}: ")), "{fault}");
        }
    }
}

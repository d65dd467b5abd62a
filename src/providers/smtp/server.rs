//! The mail server that `url` names, and the connections that are kept open to it.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;
use url::{Host, Url};

use super::RelaySettings;
use super::connection::{RelayConnection, StepError, Timer};
use super::login::Login;
use super::refusal::Stage;
use crate::config::ConfigError;
use crate::domain::attempt::Reply;
use crate::domain::time::Timestamp;
use crate::providers::oauth2::Tokens;
use crate::providers::{Setup, http};

/// After this a firewall may have forgotten the connection, and using it would hang.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq)]
enum Encryption {
    /// STARTTLS, if the server offers it.
    Opportunistic,
    /// STARTTLS, or no mail.
    Required,
    /// TLS from the first byte.
    Implicit,
}

pub(super) struct Relay {
    host: String,
    port: u16,
    tls: Option<(Encryption, TlsConnector, ServerName<'static>)>,
    login: Option<Login>,
    /// `None` if this machine has no name that a strict server would take.
    our_name: Option<String>,
    /// With when each was last used. There are never more than the calls that were in flight at once.
    idle: Mutex<Vec<(RelayConnection, Timestamp)>>,
    timer: Timer,
}

impl Relay {
    pub(super) fn new(setup: &Setup<'_>, settings: &RelaySettings, timer: Timer) -> Result<Self, ConfigError> {
        let malformed = || {
            let forms = "smtps://user:password@host or smtp://host:587?tls=required (or opportunistic, or none)";
            setup.config.fault("url", format_args!("expected {forms}, with symbols in the password percent-encoded"))
        };
        // A bare # or / in the password would make the user pass for the host.
        let is_whole = |url: &Url| url.fragment().is_none() && !url.path().contains('@');
        let url = settings.url.expose_secret().trim().parse::<Url>().ok().filter(is_whole).ok_or_else(malformed)?;
        let host = url.host_str().ok_or_else(malformed)?.trim_matches(['[', ']']).to_owned();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = decoded(url.username());
        let login = match (&settings.oauth2, url.password()) {
            (None, None) if user.is_empty() => None,
            (None, None) => return Err(malformed()),
            (None, Some(password)) => Some(Login::Password { user, password: decoded(password).into() }),
            (Some(oauth2), None) if !user.is_empty() => {
                let client = http::finish_client(setup, http::client_builder(setup))?;
                Some(Login::Token { tokens: Box::new(Tokens::new(setup, client, oauth2.clone(), Some(&user))?), user })
            }
            (Some(_), _) => {
                let form = "with oauth2, expected the mailbox and no password, as in smtp://ana%40example.com@host:587";
                return Err(setup.config.fault("url", form));
            }
        };
        let (encryption, usual_port) = match (url.scheme(), url.query()) {
            ("smtps", None | Some("tls=required")) => (Some(Encryption::Implicit), 465),
            ("smtp", Some("tls=required")) => (Some(Encryption::Required), 587),
            ("smtp", Some("tls=opportunistic")) => (Some(Encryption::Opportunistic), 587),
            // A token opens the whole mailbox.
            ("smtp", None) if settings.oauth2.is_some() => (Some(Encryption::Required), 587),
            // A password is not sent in the clear to a server that could have hidden it.
            ("smtp", None) if login.is_some() => (Some(Encryption::Opportunistic), 587),
            ("smtp", None | Some("tls=none")) => (None, 25),
            _ => return Err(malformed()),
        };
        let tls = encryption.map(|encryption| {
            let name = ServerName::try_from(host.clone()).map_err(|_| malformed())?;
            Ok::<_, ConfigError>((encryption, Arc::new(crate::tls::client(&setup.config.tls())?).into(), name))
        });
        let our_name = match decoded(url.path().trim_matches('/')) {
            name if name.is_empty() => hostname::get().ok().and_then(|name| qualified(name.to_str()?)),
            name if name.bytes().all(|byte| byte.is_ascii_graphic()) => Some(name),
            _ => return Err(malformed()),
        };
        let (port, tls) = (url.port().unwrap_or(usual_port), tls.transpose()?);
        Ok(Self { host, port, tls, login, our_name, idle: Mutex::default(), timer })
    }

    pub(super) fn is_local(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// A kept one that still answers, and is ready for a message.
    pub(super) async fn kept_connection(&self) -> Option<RelayConnection> {
        let mut kept = self.take_idle().await?;
        if kept.command("RSET").await.is_ok() {
            return Some(kept);
        }
        // The others are older, and each could take a step's time to fail.
        self.idle.lock().await.clear();
        None
    }

    pub(super) async fn new_connection(&self) -> Result<RelayConnection, Reply> {
        let mut connection = self.connect().await.map_err(|fault| Stage::Greeting.refused(fault))?;
        if let Some(login) = &self.login {
            login.perform(&mut connection).await?;
        }
        Ok(connection)
    }

    /// For a connection whose last command was answered, and on which no message is being written.
    pub(super) async fn keep(&self, connection: RelayConnection) {
        self.idle.lock().await.push((connection, self.timer.clock.now()));
    }

    async fn take_idle(&self) -> Option<RelayConnection> {
        let (mut idle, now) = (self.idle.lock().await, self.timer.clock.now());
        idle.extract_if(.., |(_, used)| *used + LONGEST_IDLE <= now).for_each(|(connection, _)| connection.quit());
        idle.pop().map(|(connection, _)| connection)
    }

    async fn connect(&self) -> Result<RelayConnection, StepError> {
        let mut connection = RelayConnection::open(&self.host, self.port, self.timer.clone()).await?;
        if let Some((Encryption::Implicit, tls, name)) = &self.tls {
            connection = connection.encrypt(tls, name).await?;
        }
        let our_name = self.our_name.clone().unwrap_or_else(|| address_literal(connection.our_address));
        connection.greeting().await?;
        connection.introduce(&our_name).await?;
        match (&self.tls, connection.offers("STARTTLS")) {
            (None | Some((Encryption::Implicit, ..)), _) | (Some((Encryption::Opportunistic, ..)), None) => {}
            (Some(_), None) => return Err(StepError::Lacks("the server does not offer STARTTLS")),
            (Some((_, tls, name)), Some(_)) => {
                connection.command("STARTTLS").await?;
                connection = connection.encrypt(tls, name).await?;
                connection.introduce(&our_name).await?;
            }
        }
        Ok(connection)
    }
}

/// RFC 5321 asks for a fully qualified domain in `EHLO`, or else an address.
fn qualified(name: &str) -> Option<String> {
    let is_label = |label: &str| !label.is_empty() && label.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'-');
    let Ok(Host::Domain(name)) = Host::parse(name) else { return None };
    (name.contains('.') && name.split('.').all(is_label) && !name.starts_with("localhost.")).then_some(name)
}

fn address_literal(address: IpAddr) -> String {
    match address.to_canonical() {
        IpAddr::V4(address) => format!("[{address}]"),
        IpAddr::V6(address) => format!("[IPv6:{address}]"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_domain_is_a_name_for_ehlo() {
        assert_eq!(qualified("App-1.example.com").as_deref(), Some("app-1.example.com"));
        for name in ["vm", "vm.", "my_host.example.com", "localhost.localdomain", "10.0.0.1", ""] {
            assert_eq!(qualified(name), None, "{name}");
        }
        assert_eq!(address_literal("::1".parse().unwrap()), "[IPv6:::1]");
    }
}

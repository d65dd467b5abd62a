//! The mail server that `url` names, and the connections that are kept open to it.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::{Credentials, Mechanism};
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::commands::Rset;
use lettre::transport::smtp::extension::ClientId;
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::Mutex;
use url::Url;

use super::refusal::Stage;
use crate::clock::Clock;
use crate::config::ConfigError;
use crate::domain::attempt::Reply;
use crate::domain::time::Timestamp;
use crate::providers::Setup;

/// After this a firewall may have forgotten the connection, and using it would hang.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

enum Encryption {
    None,
    /// STARTTLS, if the server offers it.
    Opportunistic(TlsParameters),
    /// STARTTLS, or no mail.
    Required(TlsParameters),
    /// TLS from the first byte.
    Implicit(TlsParameters),
}

pub(super) struct Server {
    host: String,
    port: u16,
    encryption: Encryption,
    login: Option<Credentials>,
    our_name: ClientId,
    /// With when each was last used. There are never more than the calls that were in flight at once.
    idle: Mutex<Vec<(AsyncSmtpConnection, Timestamp)>>,
    clock: Clock,
}

impl Server {
    pub(super) fn new(setup: &Setup<'_>, url: &SecretString, ca_file: Option<&Path>) -> Result<Self, ConfigError> {
        let malformed = || {
            let forms = "smtps://user:password@host or smtp://host:587?tls=required (or opportunistic, or none)";
            setup.config.fault("url", format_args!("expected {forms}, with symbols in the password percent-encoded"))
        };
        // A bare # or / in the password would make the user pass for the host.
        let is_whole = |url: &Url| url.fragment().is_none() && !url.path().contains('@');
        let url = url.expose_secret().trim().parse::<Url>().ok().filter(is_whole).ok_or_else(malformed)?;
        let host = url.host_str().ok_or_else(malformed)?.trim_matches(['[', ']']).to_owned();
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = url.password().map(|password| Credentials::new(decoded(url.username()), decoded(password)));
        let tls = || tls_parameters(setup, &host, ca_file);
        let (encryption, usual_port) = match (url.scheme(), url.query()) {
            _ if login.is_none() && !url.username().is_empty() => return Err(malformed()),
            ("smtps", None | Some("tls=required")) => (Encryption::Implicit(tls()?), 465),
            ("smtp", Some("tls=required")) => (Encryption::Required(tls()?), 587),
            ("smtp", Some("tls=opportunistic")) => (Encryption::Opportunistic(tls()?), 587),
            // A password is not sent in the clear to a server that could have hidden it.
            ("smtp", None) if login.is_some() => (Encryption::Opportunistic(tls()?), 587),
            ("smtp", None | Some("tls=none")) => (Encryption::None, 25),
            _ => return Err(malformed()),
        };
        let our_name = match url.path().trim_matches('/') {
            "" => ClientId::default(),
            name => ClientId::Domain(name.to_owned()),
        };
        let (port, clock) = (url.port().unwrap_or(usual_port), setup.clock.clone());
        Ok(Self { host, port, encryption, login, our_name, idle: Mutex::default(), clock })
    }

    pub(super) fn is_local(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }

    /// One that is ready for a message: a kept one that still answers, or else a new one.
    pub(super) async fn connection(&self) -> Result<AsyncSmtpConnection, Reply> {
        while let Some(mut kept) = self.take_idle().await {
            if kept.command(Rset).await.is_ok() {
                return Ok(kept);
            }
        }
        self.connect().await.map_err(|error| Stage::Greeting.refused(&error))
    }

    /// For a connection whose message was accepted. Any other is dropped, since it may be anywhere
    /// in the conversation.
    pub(super) async fn keep(&self, connection: AsyncSmtpConnection) {
        self.idle.lock().await.push((connection, self.clock.now()));
    }

    async fn take_idle(&self) -> Option<AsyncSmtpConnection> {
        let mut idle = self.idle.lock().await;
        idle.retain(|(_, used)| self.clock.now() < *used + LONGEST_IDLE);
        idle.pop().map(|(connection, _)| connection)
    }

    async fn connect(&self) -> Result<AsyncSmtpConnection, Error> {
        let implicit = match &self.encryption {
            Encryption::Implicit(tls) => Some(tls.clone()),
            _ => None,
        };
        let address = (self.host.as_str(), self.port);
        let mut connection = AsyncSmtpConnection::connect_tokio1(address, None, &self.our_name, implicit, None).await?;
        match &self.encryption {
            Encryption::Opportunistic(_) if !connection.can_starttls() => {}
            Encryption::Opportunistic(tls) | Encryption::Required(tls) => {
                connection.starttls(tls.clone(), &self.our_name).await?;
            }
            Encryption::None | Encryption::Implicit(_) => {}
        }
        if let Some(login) = &self.login {
            connection.auth(&[Mechanism::Plain, Mechanism::Login], login).await?;
        }
        Ok(connection)
    }
}

fn tls_parameters(setup: &Setup<'_>, host: &str, ca_file: Option<&Path>) -> Result<TlsParameters, ConfigError> {
    let mut tls = TlsParameters::builder(host.to_owned());
    if let Some(path) = ca_file {
        let authority = Certificate::from_pem(&setup.read_certificates("ca_file", path)?);
        tls = tls.add_root_certificate(authority.map_err(|error| setup.config.fault("ca_file", error))?);
    }
    tls.build().map_err(|error| setup.config.fault("url", error))
}

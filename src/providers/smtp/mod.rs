//! The `smtp` provider. SMTP gives no receipts, so a message is closed once the server has it.
//!
//! The commands are given one by one, and not through lettre's transport, whose errors do not say
//! how far a message got. That decides whether it may have left, and whose fault a refusal is.

mod mime;
mod refusal;
mod server;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use lettre::transport::smtp::client::AsyncSmtpConnection;
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{Extension, MailBodyParameter, MailParameter};
use secrecy::SecretString;
use serde::Deserialize;

use self::refusal::Stage;
use self::server::Server;
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::{Diagnosis, Outgoing, Provider, Setup};
use crate::clock::Clock;
use crate::config::ConfigError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::message::address::Mailbox;
use crate::domain::message::needs::{Abilities, Need};
use crate::domain::time::Timestamp;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keys {
    url: SecretString,
    ca_file: Option<PathBuf>,
}

struct Smtp {
    server: Server,
    sender: DefaultSender,
    timeout: Duration,
    clock: Clock,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let keys: Keys = setup.config.own_keys()?;
    let sender = DefaultSender::new(setup)?;
    Ok(Arc::new(Smtp {
        server: Server::new(setup, &keys.url, keys.ca_file.as_deref())?,
        checkup: Checkup::new(setup).wants_sender(sender.is_set()),
        sender,
        timeout: setup.config.shared.timeout(),
        clock: setup.clock.clone(),
    }))
}

impl Smtp {
    /// Runs the steps before the message itself leaves. They end ahead of the timeout, which is what
    /// tells a failure from an unknown outcome.
    async fn in_time<T>(&self, start: Timestamp, steps: impl Future<Output = Result<T, Reply>>) -> Result<T, Reply> {
        let done = self.clock.before(start + self.timeout.mul_f64(0.8), steps).await;
        done.unwrap_or_else(|| Err(timed_out(Outcome::Failed(Scope::Provider))))
    }

    async fn deliver(&self, message: &Outgoing) -> Result<Reply, Reply> {
        let start = self.clock.now();
        let email = self.sender.address(message)?;
        let message_id = format!("{}@{}", email.id, email.from.ascii_domain());
        let mail = mime::compose(&email, &message_id, start).ok_or_else(email::malformed)?;
        let addressed = self.in_time(start, async {
            let mut connection = self.server.connection().await?;
            let refused_copies = address(&mut connection, &email, mail.is_ascii()).await?;
            Ok((connection, refused_copies))
        });
        let (mut connection, refused_copies) = addressed.await?;

        let answer = self.clock.before(start + self.timeout, connection.message(&mail)).await;
        let answer = answer.ok_or_else(|| timed_out(Outcome::Unknown))?;
        let answer = answer.map_err(|error| Stage::Message.refused(&error))?;
        self.server.keep(connection).await;
        let mut reply = Reply::new(Outcome::Accepted(message_id.as_str().into()));
        reply.refused_copies = refused_copies;
        Ok(reply.with_status(answer.code().into()).with_detail(&answer.message().collect::<Vec<_>>().join("; ")))
    }
}

fn timed_out(outcome: Outcome) -> Reply {
    Reply::new(outcome).because(Cause::Timeout).with_code("timeout")
}

/// Gives the envelope, up to the server's go-ahead. A copy that it refuses does not stop the
/// message, and comes back with its cause.
async fn address(
    connection: &mut AsyncSmtpConnection,
    email: &Email<'_>,
    in_ascii: bool,
) -> Result<Vec<(Mailbox, Cause)>, Reply> {
    let refused = |stage: Stage| move |error| stage.refused(&error);
    let envelope = |mailbox| email::for_lettre(mailbox).email;
    let copies = || email.cc.iter().chain(&email.bcc).copied();
    // The body is always encoded, so only an address can be outside ASCII.
    let parameters = match in_ascii && copies().all(|copy| copy.local_part().is_ascii()) {
        true => Vec::new(),
        false if connection.server_info().supports_feature(Extension::SmtpUtfEight) => {
            vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)]
        }
        false => {
            return Err(Reply::new(Outcome::Rejected(None)).because(Cause::Undeliverable).with_code("no SMTPUTF8"));
        }
    };
    connection.command(Mail::new(Some(envelope(&email.from)), parameters)).await.map_err(refused(Stage::Sender))?;
    connection.command(Rcpt::new(envelope(email.to), Vec::new())).await.map_err(refused(Stage::Recipient))?;
    let mut refused_copies = Vec::new();
    for copy in copies() {
        match connection.command(Rcpt::new(envelope(copy), Vec::new())).await {
            Ok(_) => {}
            Err(error) if error.status().is_some() => {
                let cause = Stage::Recipient.refused(&error).cause().unwrap_or(Cause::Undeliverable);
                refused_copies.push((copy.clone(), cause));
            }
            Err(error) => return Err(refused(Stage::Recipient)(error)),
        }
    }
    match connection.command(Data).await.map_err(refused(Stage::Data))? {
        // After any other answer, the server would read the message's lines as commands.
        go_ahead if go_ahead.has_code(354) => Ok(refused_copies),
        other => Err(Reply::new(Outcome::Failed(Scope::Provider)).with_status(other.code().into())),
    }
}

#[async_trait]
impl Provider for Smtp {
    fn abilities(&self) -> Abilities {
        Abilities { gives_receipts: false, default_rate: 10.0, ..self.sender.abilities([Need::UnicodeAddress]) }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        self.deliver(message).await.unwrap_or_else(|reply| reply)
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        self.checkup.report(match self.in_time(self.clock.now(), self.server.connection()).await {
            Ok(connection) if connection.is_encrypted() || self.server.is_local() => {
                Diagnosis::Fine("the server accepts the connection, and the login if there is one".to_owned())
            }
            Ok(_) => Diagnosis::Doubtful(
                "the server answers, but the connection is not encrypted; use smtps://, or add ?tls=required to url"
                    .to_owned(),
            ),
            Err(reply) => self.checkup.unreachable("url", &reply),
        })
    }
}

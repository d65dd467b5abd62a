//! The `smtp` provider. SMTP gives no receipts, so a message is closed once the server has it. A bounce can
//! correct that later.
//!
//! The commands are given one by one, since how far a message got decides whether it may have left, and whose fault
//! a refusal is.

mod bounce_address;
mod connection;
mod login;
mod refusal;
mod server;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use secrecy::SecretString;
use serde::Deserialize;

pub(crate) use self::bounce_address::BounceAddress;
use self::connection::{RelayConnection, StepError, Timer};
use self::refusal::Stage;
use self::server::Relay;
use super::checkup::Checkup;
use super::email::{self, DefaultSender, Email};
use super::{Diagnosis, Outgoing, Provider, Setup, mime, oauth2};
use crate::clock::Clock;
use crate::config::{ConfigError, List, TimeSpan};
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::mail::part::lines;
use crate::domain::message::address::Mailbox;
use crate::domain::message::needs::{Abilities, Need};

/// For each step, unless `timeout` is set. A relay may check a name or an address with another server first.
const STEP_TIMEOUT: Duration = Duration::from_secs(30);
/// RFC 5321's wait for the answer to a message. Giving up sooner makes duplicates.
const DATA_TIMEOUT: Duration = Duration::from_mins(10);
/// A whole call takes at most this many steps' time, besides that wait.
const MOST_STEPS: u32 = 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RelaySettings {
    url: SecretString,
    data_timeout: Option<TimeSpan>,
    oauth2: Option<oauth2::OAuth2Settings>,
    bounce_address: Option<String>,
    #[serde(default)]
    webhook_secrets: List<SecretString>,
}

struct Smtp {
    server: Relay,
    sender: DefaultSender,
    bounce_address: Option<BounceAddress>,
    /// For all that comes before the end of the data.
    time_to_write: Duration,
    data_timeout: Duration,
    clock: Clock,
    checkup: Checkup,
}

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let settings: RelaySettings = setup.config.own_settings()?;
    let sender = DefaultSender::new(setup)?;
    let step = setup.config.shared.timeout.map_or(STEP_TIMEOUT, |span| span.0);
    let data_timeout = settings.data_timeout.map_or(DATA_TIMEOUT, |span| span.0);
    if data_timeout.is_zero() {
        return Err(setup.config.fault("data_timeout", "must be longer than zero"));
    }
    let bounce_address =
        settings.bounce_address.as_ref().map(|it| BounceAddress::new(setup, it, &settings.webhook_secrets));
    Ok(Arc::new(Smtp {
        bounce_address: bounce_address.transpose()?,
        server: Relay::new(setup, &settings, Timer { clock: setup.clock.clone(), limit: step })?,
        checkup: Checkup::new(setup).wants_sender(sender.is_set()),
        sender,
        time_to_write: step.saturating_mul(MOST_STEPS),
        data_timeout,
        clock: setup.clock.clone(),
    }))
}

impl Smtp {
    async fn deliver(&self, message: &Outgoing) -> Result<Reply, Reply> {
        let start = self.clock.now();
        let email = self.sender.address(message)?;
        let message_id = format!("{}@{}", email.id, email.from.ascii_domain());
        let written = self.write(&email, &message_id, message.is_last_attempt);
        let written = self.clock.before(start + self.time_to_write, written);
        let too_slow = || Err(Stage::Data.refused(StepError::Broken(std::io::ErrorKind::TimedOut.into())));
        let (mut connection, refused_copies) = written.await.unwrap_or_else(too_slow)?;

        let answer = connection.end_data(self.data_timeout).await;
        if !matches!(answer, Err(StepError::Broken(_))) {
            self.server.keep(connection).await;
        }
        let answer = answer.map_err(|fault| refusal::about_whom(Stage::Message.refused(fault), &email))?;
        let mut reply = Reply::new(Outcome::Accepted(message_id.as_str().into()));
        reply.refused_copies = refused_copies;
        Ok(reply.with_status(answer.code).with_detail(&answer.words()))
    }

    /// The steps after which the message has certainly not left.
    async fn write(
        &self,
        email: &Email<'_>,
        message_id: &str,
        is_last: bool,
    ) -> Result<(RelayConnection, RefusedCopies), Reply> {
        let sender =
            self.bounce_address.as_ref().map_or_else(|| email::bare(&email.from), |it| it.for_message(email.id));
        let mut kept = self.server.kept_connection().await;
        loop {
            let (mut connection, was_kept) = match kept.take() {
                Some(connection) => (connection, true),
                None => (self.server.new_connection().await?, false),
            };
            let fits = |mail: &Vec<u8>| extensions_for(mail).iter().all(|name| connection.offers(name).is_some());
            let raw = mime::raw::mail(email, "", Some(message_id), self.clock.now()).filter(fits);
            let mail =
                raw.or_else(|| mime::compose(email, message_id, self.clock.now())).ok_or_else(email::malformed)?;
            match address(&mut connection, &sender, email, &mail, is_last).await {
                Ok(refused_copies) => {
                    connection.write_data(&mail).await.map_err(|error| Stage::Data.refused(error.into()))?;
                    return Ok((connection, refused_copies));
                }
                // Many servers take only so many messages on one connection.
                Err(reply)
                    if was_kept && (reply.status == Some(421) || reply.cause() == Some(Cause::ConnectionLost)) => {}
                Err(reply) => {
                    connection.quit();
                    return Err(refusal::about_whom(reply, email));
                }
            }
        }
    }

    /// Names the sender as both ends of a message, and gives no data. Postfix keeps its refusal of our name or our
    /// sender until a recipient is named.
    async fn try_envelope(&self, connection: &mut RelayConnection) -> Result<(), Reply> {
        let sender = self.sender.get().map(email::bare).filter(|sender| sender.is_ascii());
        let signed = self.bounce_address.as_ref().map(|address| address.for_message(MessageId(Default::default())));
        let from = format!("MAIL FROM:<{}>", signed.as_deref().or(sender.as_deref()).unwrap_or_default());
        let from = connection.command(&from).await;
        let to = async {
            from.map_err(|fault| Stage::Sender.refused(fault))?;
            let to = connection.command(&format!("RCPT TO:<{}>", sender.as_deref().unwrap_or("postmaster"))).await;
            to.map(drop).map_err(|fault| Stage::Recipient.refused(fault))
        };
        // A no-reply address often has no mailbox, and a relay need not take mail for it.
        to.await.or_else(|reply| match reply.outcome {
            Outcome::Blocked | Outcome::Failed(Scope::Provider) => Err(reply),
            Outcome::Failed(Scope::Sender) if sender.is_some() || signed.is_some() => Err(reply),
            _ => Ok(()),
        })
    }
}

type RefusedCopies = Vec<(Mailbox, Cause)>;

/// What a server must offer in order to take this mail.
fn extensions_for(mail: &[u8]) -> &'static [&'static str] {
    match lines(mail).take_while(|line| *line != b"\r\n").all(<[u8]>::is_ascii) {
        false => &["SMTPUTF8"],
        true if mail.is_ascii() => &[],
        true => &["8BITMIME"],
    }
}

/// Gives the envelope, up to the server's go-ahead. A copy that it refuses for good does not stop the message, and
/// comes back with its cause. One that it puts off has the whole message wait, unless this is its last attempt.
async fn address(
    connection: &mut RelayConnection,
    sender: &str,
    email: &Email<'_>,
    mail: &[u8],
    is_last: bool,
) -> Result<RefusedCopies, Reply> {
    let copies = [&email.cc[..], &email.bcc].concat();
    let mut from = format!("MAIL FROM:<{sender}>");
    if connection.offers("SIZE").is_some() {
        from += &format!(" SIZE={}", mail.len());
    }
    let needed = extensions_for(mail);
    if needed == ["SMTPUTF8"] || copies.iter().chain([&email.to, &&email.from]).any(|it| !it.local_part().is_ascii()) {
        let lacking = || Reply::new(Outcome::Rejected(None)).because(Cause::Undeliverable).with_code("no SMTPUTF8");
        connection.offers("SMTPUTF8").ok_or_else(lacking)?;
        from += " SMTPUTF8 BODY=8BITMIME";
    } else if !needed.is_empty() {
        from += " BODY=8BITMIME";
    }
    connection.command(&from).await.map_err(|fault| Stage::Sender.refused(fault))?;
    name_recipient(connection, email.to).await?;
    let mut refused_copies = Vec::new();
    for copy in copies {
        let Err(reply) = name_recipient(connection, copy).await else { continue };
        match reply.status {
            // The first closes the connection.
            Some(421) | None => return Err(reply),
            // A server that takes no more recipients for one message will say the same next time.
            Some(400..500) if !is_last && !refusal::is_full(&reply) => return Err(reply),
            _ => refused_copies.push((copy.clone(), reply.cause().unwrap_or(Cause::Undeliverable))),
        }
    }
    match connection.exchange("DATA").await {
        // After any other answer, the server would read the message's lines as commands.
        Ok(go_ahead) if go_ahead.code == 354 => Ok(refused_copies),
        Ok(other) => Err(Stage::Data.refused(StepError::Refused(other))),
        Err(error) => Err(Stage::Data.refused(error.into())),
    }
}

async fn name_recipient(connection: &mut RelayConnection, mailbox: &Mailbox) -> Result<(), Reply> {
    let answer = connection.command(&format!("RCPT TO:<{}>", email::bare(mailbox))).await;
    answer.map(drop).map_err(|fault| Stage::Recipient.refused(fault))
}

#[async_trait]
impl Provider for Smtp {
    fn abilities(&self) -> Abilities {
        Abilities {
            gives_receipts: false,
            takes_raw_mail: true,
            default_rate: 10.0,
            longest_call: Some(self.time_to_write.saturating_mul(2).saturating_add(self.data_timeout)),
            // Remito adds no tracking of its own.
            ..self.sender.abilities([Need::UnicodeAddress, Need::NoSubject, Need::ManyCopies, Need::NoTracking])
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        self.deliver(message).await.unwrap_or_else(|reply| reply)
    }

    fn bounce_address(&self) -> Option<&BounceAddress> {
        self.bounce_address.as_ref()
    }

    async fn diagnose(&self) -> Vec<Diagnosis> {
        let tried = async {
            let mut connection = self.server.new_connection().await?;
            let (is_encrypted, envelope) = (connection.is_encrypted, self.try_envelope(&mut connection).await);
            connection.quit();
            envelope.map(|()| is_encrypted)
        };
        self.checkup.report(match tried.await {
            Ok(is_encrypted) if is_encrypted || self.server.is_local() => {
                Diagnosis::Fine("the server accepts the connection, and the login and the sender if set".to_owned())
            }
            Ok(_) => Diagnosis::Doubtful(
                "the server answers, but the connection is not encrypted; use smtps://, or add ?tls=required to url"
                    .to_owned(),
            ),
            Err(reply) if reply.outcome == Outcome::Failed(Scope::Sender) => {
                self.checkup.unreachable(if self.bounce_address.is_some() { "bounce_address" } else { "from" }, &reply)
            }
            Err(reply) if reply.code.as_deref() == Some("no token") => self.checkup.unreachable("oauth2", &reply),
            Err(reply) => self.checkup.unreachable("url", &reply),
        })
    }
}

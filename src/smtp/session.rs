//! One client's commands, and the replies to them.

use std::collections::HashSet;
use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use tokio::net::TcpStream;
use tokio_util::sync::CancellationToken;

use super::command::{self, SmtpCommand};
use super::connection::{ClientConnection, Ended};
use super::data::{IncomingMail, TOO_LARGE};
use super::{ListenerState, login};
use crate::body_budget::SLOW_TO_PARSE;
use crate::domain::access::{Caller, Right};
use crate::domain::ids::MessageId;
use crate::domain::mail::charset;
use crate::domain::message::content::LARGEST_MESSAGE;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::text;
use crate::domain::vocabulary::ReportResult;
use crate::service::mail::Addressed;
use crate::service::{OutboxError, SignInError, StoreError};

const MOST_RECIPIENTS: usize = 1000;
/// A server sends each report by itself.
const MOST_REPORTS: usize = 10;
/// Since the last mail that was taken.
const MOST_MISTAKES: u32 = 20;
const MOST_FAILED_LOGINS: u32 = 3;
const PAUSE_AFTER_A_FAILED_LOGIN: Duration = Duration::from_secs(1);

const LOG_IN_FIRST: &str = "530 5.7.0 log in first, with a key's token as the password";
const NOT_STORED: &str = "451 4.3.0 the mail cannot be stored just now; try again later";

/// The mail that is being addressed.
struct MailEnvelope {
    sender: String,
    declared_size: Option<usize>,
    /// `None` for an anonymous client, which may only send a report.
    caller: Option<Caller>,
    recipients: Vec<String>,
    named: HashSet<RecipientKey>,
    /// The bounce addresses that it is to.
    reports: Vec<String>,
}

pub(super) struct Session {
    connection: ClientConnection,
    peer: IpAddr,
    shared: Arc<ListenerState>,
    pub(super) is_known: Arc<AtomicBool>,
    /// It is checked again for each mail, since its key may have been revoked.
    token: Option<SecretString>,
    envelope: Option<MailEnvelope>,
    mistakes: u32,
    failed_logins: u32,
}

impl Session {
    pub(super) fn new(stream: TcpStream, peer: IpAddr, shared: Arc<ListenerState>) -> Self {
        let is_known = Arc::new(shared.settings.networks.key_for(peer).is_some().into());
        let connection = ClientConnection::new(stream);
        Self { connection, peer, shared, is_known, token: None, envelope: None, mistakes: 0, failed_logins: 0 }
    }

    pub(super) async fn run(mut self, stop: CancellationToken) {
        self.connection.reply(format_args!("220 {} ESMTP Remito", self.shared.host_name));
        let ended = loop {
            let line = match stop.run_until_cancelled(self.connection.line(self.idle())).await {
                Some(Ok(line)) => line,
                Some(Err(ended)) => break ended,
                None => break Ended::With("421 4.3.2 the service is stopping; try again later"),
            };
            let line = line.as_deref().map(|line| charset::unlabelled(line, None));
            let command =
                line.as_deref().map_or(SmtpCommand::Answered("500 5.5.2 the line is too long"), command::read);
            if let Err(ended) = self.handle(command).await {
                break ended;
            }
        };
        if let Ended::With(reply) = ended {
            self.connection.close(reply).await;
        }
    }

    fn idle(&self) -> Duration {
        self.shared.settings.idle_timeout.0
    }

    async fn handle(&mut self, command: SmtpCommand<'_>) -> Result<(), Ended> {
        let answer = match command {
            SmtpCommand::Hello { extended } => return self.greet(extended),
            SmtpCommand::Data => return self.take_data().await,
            SmtpCommand::StartTls => return self.start_tls().await,
            SmtpCommand::Auth { mechanism, first_answer } => self.log_in(mechanism, first_answer).await?,
            SmtpCommand::Mail { sender, size } => self.start_mail(sender, size).await,
            SmtpCommand::Recipient(address) => self.add_recipient(address),
            SmtpCommand::Reset => {
                self.envelope = None;
                "250 2.0.0 OK"
            }
            SmtpCommand::Answered(reply) => reply,
            SmtpCommand::Quit => return Err(Ended::With("221 2.0.0 bye")),
            SmtpCommand::Http => return Err(Ended::With("421 4.7.0 this port speaks SMTP")),
        };
        self.answer(answer)
    }

    fn answer(&mut self, reply: &str) -> Result<(), Ended> {
        // A client that pipelines has sent all its recipients before it hears that the mail was refused.
        self.mistakes += u32::from(reply.starts_with('5') && !reply.starts_with("503"));
        self.connection.reply(reply);
        if self.mistakes < MOST_MISTAKES { Ok(()) } else { Err(Ended::With("421 4.7.0 too many errors")) }
    }

    fn greet(&mut self, extended: bool) -> Result<(), Ended> {
        self.envelope = None;
        let ListenerState { host_name, tls, .. } = &*self.shared;
        let tls = if tls.is_some() && !self.connection.is_encrypted { "250-STARTTLS\r\n" } else { "" };
        let login = if self.takes_logins() { "250-AUTH PLAIN LOGIN\r\n" } else { "" };
        self.answer(&match extended {
            true => format!(
                "250-{host_name}\r\n250-PIPELINING\r\n250-SIZE {LARGEST_MESSAGE}\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n\
                 {tls}{login}250 ENHANCEDSTATUSCODES"
            ),
            false => format!("250 {host_name}"),
        })
    }

    async fn start_tls(&mut self) -> Result<(), Ended> {
        let tls = match self.shared.tls.clone() {
            None => return self.answer("502 5.5.1 this listener has no TLS"),
            Some(_) if self.connection.is_encrypted => return self.answer("554 5.5.1 TLS has been started already"),
            Some(tls) => tls,
        };
        // RFC 3207 has all that the client said so far forgotten. Its mistakes still count.
        (self.token, self.envelope) = (None, None);
        self.is_known.store(self.shared.settings.networks.key_for(self.peer).is_some(), Relaxed);
        self.connection.reply("220 2.0.0 ready to start TLS");
        self.connection.encrypt(&tls, self.idle()).await
    }

    fn takes_logins(&self) -> bool {
        self.connection.is_encrypted || self.shared.takes_plain_logins
    }

    async fn log_in(&mut self, mechanism: &str, first_answer: Option<&str>) -> Result<&'static str, Ended> {
        if !self.takes_logins() && self.shared.tls.is_some() {
            return Ok("538 5.7.11 give STARTTLS before a login");
        } else if !self.takes_logins() {
            return Ok(
                "538 5.7.11 this listener is not encrypted, and takes no login; see [tls] and smtp.allow_plaintext_login",
            );
        } else if self.token.is_some() || self.envelope.is_some() {
            return Ok("503 5.5.1 log in once, before a mail");
        }
        let idle = self.idle();
        let token = match login::password(&mut self.connection, mechanism, first_answer, idle).await? {
            Ok(token) => token,
            Err(reply) => return Ok(reply),
        };
        let refusal = match self.shared.outbox.identify(token.expose_secret(), Some(self.peer)).await {
            Ok(caller) if caller.may(Right::Submit) => {
                self.token = Some(token);
                self.is_known.store(true, Relaxed);
                return Ok("235 2.7.0 logged in");
            }
            Ok(_) => "535 5.7.8 this key's role may not send",
            Err(SignInError::Unknown | SignInError::TooMany) => {
                "535 5.7.8 the password is not the token of a key in use"
            }
            Err(SignInError::Store(error)) => {
                return Ok(self.defer(error, "454 4.7.0 the login cannot be checked just now; try again later"));
            }
        };
        self.shared.outbox.metrics.smtp.failed_logins.add(1);
        self.shared.warn(format_args!("a login from {} failed", self.peer));
        self.failed_logins += 1;
        tokio::time::sleep(PAUSE_AFTER_A_FAILED_LOGIN).await;
        if self.failed_logins < MOST_FAILED_LOGINS {
            return Ok(refusal);
        }
        self.connection.reply(refusal);
        Err(Ended::With("421 4.7.0 too many failed logins"))
    }

    fn defer(&self, why: impl std::fmt::Display, reply: &'static str) -> &'static str {
        self.shared.outbox.metrics.smtp.deferred.add(1);
        self.shared.warn(why);
        reply
    }

    fn refuse(&self, reply: &'static str) -> &'static str {
        self.shared.outbox.metrics.smtp.refused.add(1);
        reply
    }

    /// Whose mail this is. A login counts before the network.
    async fn caller(&self) -> Result<Option<Caller>, &'static str> {
        let (outbox, not_stored) = (&self.shared.outbox, |error: StoreError| self.defer(error, NOT_STORED));
        match (&self.token, self.shared.settings.networks.key_for(self.peer)) {
            (Some(token), _) => match outbox.authenticate(token.expose_secret()).await.map_err(not_stored)? {
                None => Err(self.refuse("530 5.7.0 the key has been revoked, or the token has expired")),
                caller => Ok(caller),
            },
            (None, Some(name)) => match outbox.key_named(name).await.map_err(not_stored)? {
                Some(caller) if caller.may(Right::Submit) => Ok(Some(caller)),
                // The operator can mend this, and the client should keep its mail until then.
                _ => Err(self.defer(
                    format_args!("smtp.networks names {name}, which is no key in use that may send"),
                    "451 4.7.0 the key for this network does not exist, or may not send",
                )),
            },
            (None, None) if outbox.takes_reports() => Ok(None),
            (None, None) => Err(self.refuse(LOG_IN_FIRST)),
        }
    }

    async fn start_mail(&mut self, sender: &str, declared_size: Option<usize>) -> &'static str {
        if self.envelope.is_some() {
            return "503 5.5.1 a mail has been started already";
        }
        let caller = match self.caller().await {
            Err(reply) => return reply,
            Ok(_) if declared_size > Some(LARGEST_MESSAGE) => return self.refuse(TOO_LARGE),
            Ok(caller) => caller,
        };
        let (sender, recipients, named, reports) = (sender.to_owned(), Vec::new(), HashSet::new(), Vec::new());
        self.envelope = Some(MailEnvelope { sender, declared_size, caller, recipients, named, reports });
        "250 2.1.0 OK"
    }

    /// An address that cannot be written to is taken too, and recorded as invalid.
    fn add_recipient(&mut self, address: &str) -> &'static str {
        let (Some(envelope), outbox) = (&mut self.envelope, &self.shared.outbox) else {
            return "503 5.5.1 give MAIL first";
        };
        // A mail to more than the whole quota would be deferred for ever.
        let quota = envelope.caller.as_ref().and_then(|caller| caller.quota);
        let most_recipients = quota.map_or(MOST_RECIPIENTS, |quota| quota.count.min(MOST_RECIPIENTS));
        let (list, most) = match outbox.addressed(address) {
            Addressed::Report => (&mut envelope.reports, MOST_REPORTS),
            Addressed::Elsewhere if envelope.caller.is_some() => (&mut envelope.recipients, most_recipients),
            Addressed::Elsewhere => return self.refuse(LOG_IN_FIRST),
            Addressed::Forged => {
                outbox.metrics.count_report(ReportResult::Forged);
                return "550 5.1.1 no message was sent from this address";
            }
        };
        if list.len() >= most {
            return "452 4.5.3 too many recipients; send the rest in another mail";
        }
        list.extend(envelope.named.insert(RecipientKey::of_text(address)).then(|| address.to_owned()));
        "250 2.1.5 OK"
    }

    async fn take_data(&mut self) -> Result<(), Ended> {
        let Some(envelope) = self.envelope.take_if(|envelope| !envelope.named.is_empty()) else {
            return self.answer(if self.envelope.is_some() {
                "554 5.5.1 no recipient was taken"
            } else {
                "503 5.5.1 give MAIL first"
            });
        };
        self.connection.reply("354 end the mail with a line that holds one dot");
        let (shared, idle) = (self.shared.clone(), self.idle());
        // Its room is held until the mail is stored.
        let mut incoming =
            IncomingMail::new(&shared.outbox.body_budget, envelope.recipients.len(), envelope.declared_size);
        let mail = match incoming.read(&mut self.connection, idle).await? {
            Ok(mail) => mail,
            Err(reply) if reply.starts_with('4') => {
                return self.answer(self.defer("there was no room in memory", reply));
            }
            Err(reply) => return self.answer(self.refuse(reply)),
        };
        let is_slow = mail.len().saturating_mul(envelope.recipients.len()) >= SLOW_TO_PARSE;
        let (work, runtime) = (store(shared.clone(), envelope, mail), tokio::runtime::Handle::current());
        let stored = match is_slow {
            true => tokio::task::spawn_blocking(move || runtime.block_on(work)).await.map_err(|_| Ended::Gone)?,
            false => work.await,
        };
        match stored {
            Ok(first) => {
                shared.outbox.metrics.smtp.accepted.add(1);
                self.mistakes = 0;
                self.answer(
                    &first.map_or("250 2.0.0 report taken".to_owned(), |id| format!("250 2.0.0 queued as {id}")),
                )
            }
            Err(OutboxError::Conflict(why)) => {
                shared.warn(&why);
                self.answer(&format!("{} {why}", self.refuse("554 5.4.6")))
            }
            Err(OutboxError::OutOfScope(why)) => {
                shared.warn(&why);
                self.answer(&format!("{} {}", self.refuse("550 5.7.1"), text::tidy(&why.to_string(), 400)))
            }
            Err(why @ OutboxError::OverQuota(_)) => self.answer(&format!("{} {why}", self.defer(&why, "451 4.7.0"))),
            Err(error) => self.answer(self.defer(error, NOT_STORED)),
        }
    }
}

/// Returns the first message's ID. Reports go first, since taking one twice changes nothing.
async fn store(
    shared: Arc<ListenerState>,
    envelope: MailEnvelope,
    mail: Vec<u8>,
) -> Result<Option<MessageId>, OutboxError> {
    for to in &envelope.reports {
        shared.outbox.receive_report(to, &mail).await?;
    }
    let Some(caller) = envelope.caller.filter(|_| !envelope.recipients.is_empty()) else { return Ok(None) };
    Ok(shared.outbox.submit_mail(&caller, mail, &envelope.sender, &envelope.recipients).await?.first().copied())
}

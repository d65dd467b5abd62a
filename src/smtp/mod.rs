//! The SMTP listener: a way in for modules that cannot be changed, and for bounces.

mod command;
mod connection;
mod data;
mod login;
mod session;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, Id, JoinSet};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use self::session::Session;
use crate::config::SmtpSettings;
use crate::service::Outbox;
use crate::telemetry::log_limit::LogLimit;

/// A client that has had this long to log in gives way to a new one, so anonymous clients cannot hold every connection.
const TIME_TO_LOG_IN: Duration = Duration::from_secs(5);
const PAUSE_AFTER_A_FAULT: Duration = Duration::from_millis(50);

/// What a listener's sessions share.
struct ListenerState {
    outbox: Outbox,
    settings: SmtpSettings,
    host_name: String,
    /// Whether a password may cross this listener unencrypted.
    takes_plain_logins: bool,
    tls: Option<TlsAcceptor>,
    log: LogLimit,
}

impl ListenerState {
    fn warn(&self, why: impl std::fmt::Display) {
        if let Some(left_out) = self.log.allow() {
            tracing::warn!(%why, left_out, "SMTP mail was not taken");
        }
    }
}

struct OpenSession {
    task: AbortHandle,
    since: Instant,
    /// Whether it has a login, or comes from a listed network.
    is_known: Arc<AtomicBool>,
}

pub(crate) struct Listener {
    listener: TcpListener,
    shared: Arc<ListenerState>,
    tasks: JoinSet<()>,
    open: HashMap<Id, OpenSession>,
}

impl Listener {
    /// `None` without an `[smtp]` table.
    pub(crate) fn new(listener: TcpListener, outbox: &Outbox, tls: Option<TlsAcceptor>) -> Option<Self> {
        let (outbox, settings) = (outbox.clone(), outbox.config.settings.smtp.clone()?);
        let is_local = listener.local_addr().is_ok_and(|address| address.ip().to_canonical().is_loopback());
        let takes_plain_logins = is_local || settings.allow_plaintext_login;
        let host_name = hostname::get().ok().and_then(|name| name.into_string().ok());
        let host_name = host_name.unwrap_or_else(|| "localhost".to_owned());
        let shared =
            Arc::new(ListenerState { outbox, settings, host_name, takes_plain_logins, tls, log: LogLimit::default() });
        Some(Self { listener, shared, tasks: JoinSet::new(), open: HashMap::new() })
    }

    /// Serves until `stop`, and then finishes the mails in progress. Dropping it closes them.
    pub(crate) async fn run(mut self, stop: CancellationToken) {
        loop {
            tokio::select! {
                biased;
                () = stop.cancelled() => break,
                Some(ended) = self.tasks.join_next_with_id() => {
                    self.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
                }
                accepted = self.listener.accept() => match accepted {
                    Ok((stream, peer)) => self.admit(stream, peer.ip(), stop.child_token()),
                    // Most likely the process has used up its open files.
                    Err(error) => {
                        self.shared.warn(error);
                        tokio::time::sleep(PAUSE_AFTER_A_FAULT).await;
                    }
                },
            }
        }
        drop(self.listener);
        while self.tasks.join_next().await.is_some() {}
    }

    fn admit(&mut self, stream: TcpStream, peer: std::net::IpAddr, stop: CancellationToken) {
        if self.open.len() >= self.shared.settings.max_connections as usize {
            self.shared.outbox.metrics.smtp.connections_shed.add(1);
            let anonymous = self.open.iter().filter(|(_, open)| !open.is_known.load(Relaxed));
            let oldest = anonymous.map(|(id, open)| (open.since, *id)).min_by_key(|(since, _)| *since);
            match oldest.filter(|(since, _)| since.elapsed() > TIME_TO_LOG_IN).and_then(|(_, id)| self.open.remove(&id))
            {
                Some(oldest) => oldest.task.abort(),
                None => {
                    self.shared.warn("there are smtp.max_connections already");
                    let refusal = b"421 4.3.2 too many connections; try again later\r\n";
                    return drop(stream.into_std().and_then(|mut stream| stream.write(refusal)));
                }
            }
        }
        let _ = stream.set_nodelay(true);
        let session = Session::new(stream, peer, self.shared.clone());
        let is_known = session.is_known.clone();
        let task = self.tasks.spawn(session.run(stop));
        self.open.insert(task.id(), OpenSession { task, since: Instant::now(), is_known });
    }
}

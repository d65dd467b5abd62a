//! A stand-in provider with faults on demand, for the demo and for tests, yours included.
//!
//! It is a real HTTP server that speaks the `gateway` protocol, signs its webhooks, answers lookups
//! and keeps a ledger. It shares no code with the adapters, so that it can catch their mistakes.
//!
//! The start of an address, before any `+`, or one of these numbers, chooses a message's fate. Any
//! other recipient gets the message.
//!
//! | Address | Number | Fate |
//! | --- | --- | --- |
//! | `bounce@` | +15005559001 | Bounces hard: no such user |
//! | `softbounce@` | +15005559002 | Bounces softly: mailbox full |
//! | `policy@` | +15005559003 | Bounces for the sender's reputation |
//! | `complain@` | +15005559004 | Delivered, then reported as spam |
//! | `reject@` | +15005559005 | Refused with 422 |
//! | `throttle@` | +15005559006 | 429 the first time, then delivered |
//! | `fail@` | +15005559007 | 500 every time |
//! | `flaky@` | +15005559008 | 500 twice, then delivered |
//! | `hang@` | +15005559009 | Taken and delivered, but the call is never answered |
//! | `lost@` | +15005559010 | Delivered, but the webhook is lost |
//! | `repeat@` | +15005559011 | Delivered, and the webhook comes twice |
//! | `hurry@` | +15005559012 | Delivered, and the webhook comes before the answer |
//! | `silent@` | +15005559013 | Accepted, and stays queued for ever |
//! | `forget@` | +15005559014 | Accepted and forgotten the first time, then delivered |
//!
//! ```
//! # #[tokio::main] async fn main() -> std::io::Result<()> {
//! use remito::sandbox::{Options, Outage, Sandbox};
//!
//! let sandbox = Sandbox::start(Options::default()).await?;
//! sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
//! assert!(sandbox.ledger().is_empty());
//! # Ok(()) }
//! ```

mod fate;
mod faults;
mod gateway;
mod ledger;
mod replies;
mod server;
mod webhooks;

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::watch;
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub use self::faults::{Faults, Outage};
use self::ledger::Ledger;
pub use self::ledger::{Call, Entry};
use self::webhooks::WebhookSender;
use crate::Channel;
use crate::clock::Clock;

/// The key that the sandbox expects, unless it is given another.
pub const API_KEY: &str = "sandbox";
/// The secret that the sandbox signs with, unless it is given another.
pub const WEBHOOK_SECRET: &str = "whsec_c2FuZGJveC1zaWduaW5nLXNlY3JldA==";
/// A send may say in this header which of several providers it is for.
pub(crate) const PROVIDER_HEADER: &str = "sandbox-provider";
/// In a webhook URL, this stands for that provider.
pub(crate) const PROVIDER_IN_URL: &str = "{provider}";

/// How a sandbox is set up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// A free port on loopback, unless set.
    pub listen: SocketAddr,
    /// The bearer token that it expects.
    pub api_key: String,
    /// Where webhooks go, in turn. With none, they wait until there is one.
    pub webhook_urls: Vec<String>,
    /// `whsec_` and base64.
    pub webhook_secret: String,
    /// Whether a repeated `Idempotency-Key` gets the first answer and no second delivery.
    pub idempotent: bool,
    /// The faults that it starts with.
    pub faults: Faults,
    /// Makes the choice of which messages meet a fault repeatable.
    pub seed: u64,
    /// The time that it signs and records. Share it with the service that a test moves.
    pub clock: Clock,
    /// For the test server: delays follow the clock, and a lookup fails at once where it would hang.
    pub(crate) waits_on_clock: bool,
    /// Where it stands in for several providers: the one that passes on each channel's replies.
    pub(crate) reply_providers: BTreeMap<Channel, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 0).into(),
            api_key: API_KEY.to_owned(),
            webhook_urls: Vec::new(),
            webhook_secret: WEBHOOK_SECRET.to_owned(),
            idempotent: false,
            faults: Faults::default(),
            seed: 0,
            clock: Clock::system(),
            waits_on_clock: false,
            reply_providers: BTreeMap::new(),
        }
    }
}

impl Options {
    /// The clock that delays follow.
    fn timer(&self) -> Clock {
        if self.waits_on_clock { self.clock.clone() } else { Clock::system() }
    }
}

/// A running sandbox. Dropping it stops it.
#[derive(Debug)]
pub struct Sandbox {
    address: SocketAddr,
    shared: Arc<SandboxState>,
    _running: DropGuard,
}

#[derive(Debug)]
struct SandboxState {
    options: Options,
    faults: watch::Sender<Faults>,
    /// Whether the port is open, which follows the faults after a moment.
    listening: watch::Sender<bool>,
    ledger: Mutex<Ledger>,
    webhook_sender: Arc<WebhookSender>,
    /// Requests that will never be answered, and whose sender has not hung up yet.
    hanging: TaskTracker,
    /// Sends that are waiting out `latency_ms`.
    delayed: TaskTracker,
    timer: Clock,
}

impl SandboxState {
    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sandbox {
    /// Starts it on the current Tokio runtime.
    pub async fn start(options: Options) -> std::io::Result<Self> {
        let stop = CancellationToken::new();
        let socket = server::bind(options.listen)?;
        let address = socket.local_addr()?;
        let shared = Arc::new(SandboxState {
            webhook_sender: Arc::new(WebhookSender::new(&options, stop.clone())?),
            faults: watch::Sender::new(options.faults.clone()),
            listening: watch::Sender::new(false),
            ledger: Mutex::new(Ledger::new(options.seed)),
            hanging: TaskTracker::new(),
            delayed: TaskTracker::new(),
            timer: options.timer(),
            options,
        });
        tokio::spawn(stop.clone().run_until_cancelled_owned(server::serve(socket, address, shared.clone())));
        let sandbox = Self { address, shared, _running: stop.drop_guard() };
        sandbox.change_faults(|_| ()).await;
        Ok(sandbox)
    }

    /// The provider's `base_url`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Replaces the addresses that webhooks go to.
    pub fn send_webhooks_to(&self, urls: Vec<String>) {
        self.shared.webhook_sender.redirect(urls);
    }

    /// Changes the faults, and returns once they are in force.
    pub async fn change_faults(&self, change: impl FnOnce(&mut Faults)) {
        self.shared.faults.send_modify(change);
        let open = self.shared.faults.borrow().outage != Some(Outage::Refuse);
        let _ = self.shared.listening.subscribe().wait_for(|listening| *listening == open).await;
    }

    pub(crate) fn faults(&self) -> Faults {
        self.shared.faults.borrow().clone()
    }

    /// What it has accepted, in order. A message that it took twice is there twice.
    pub fn ledger(&self) -> Vec<Entry> {
        self.shared.ledger().entries.clone()
    }

    /// Every send that reached it, accepted or not, in order.
    pub fn calls(&self) -> Vec<Call> {
        self.shared.ledger().calls.clone()
    }

    /// How many requests it is leaving unanswered just now.
    pub fn calls_hanging(&self) -> usize {
        self.shared.hanging.len()
    }

    /// How many webhooks have yet to be acknowledged.
    pub fn webhooks_waiting(&self) -> usize {
        self.shared.webhook_sender.waiting()
    }

    /// The requests that it will answer late or never.
    pub(crate) fn calls_held(&self) -> usize {
        self.calls_hanging() + self.shared.delayed.len()
    }

    /// The webhooks that are waiting, less those whose time has not come.
    pub(crate) fn webhooks_due(&self) -> usize {
        self.shared.webhook_sender.due()
    }
}

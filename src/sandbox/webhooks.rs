//! Signs the sandbox's webhooks, and posts each until it is acknowledged.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use reqwest::redirect::Policy;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::{Options, PROVIDER_IN_URL};
use crate::clock::Clock;
use crate::http_client;

const POSTS_AT_ONCE: usize = 64;
const TRIES: u32 = 120;
const LONGEST_GAP: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(super) struct WebhookSender {
    client: reqwest::Client,
    key: hmac::Key,
    clock: Clock,
    urls: watch::Sender<Vec<String>>,
    turn: AtomicUsize,
    posts: Semaphore,
    deliveries: TaskTracker,
    /// The deliveries whose time has not come.
    delayed: TaskTracker,
    timer: Clock,
    stop: CancellationToken,
}

impl WebhookSender {
    pub(super) fn new(options: &Options, stop: CancellationToken) -> io::Result<Self> {
        let secret =
            BASE64_STANDARD_NO_PAD.decode(options.webhook_secret.trim_start_matches("whsec_").trim_end_matches('='));
        let secret = secret.map_err(|_| io::Error::other("the webhook secret must be whsec_ followed by base64"))?;
        let client = http_client::builder().redirect(Policy::default()).timeout(Duration::from_secs(20));
        Ok(Self {
            client: client.build().map_err(io::Error::other)?,
            key: hmac::Key::new(hmac::HMAC_SHA256, &secret),
            clock: options.clock.clone(),
            urls: watch::Sender::new(options.webhook_urls.clone()),
            turn: AtomicUsize::new(0),
            posts: Semaphore::new(POSTS_AT_ONCE),
            deliveries: TaskTracker::new(),
            delayed: TaskTracker::new(),
            timer: options.timer(),
            stop,
        })
    }

    pub(super) fn redirect(&self, urls: Vec<String>) {
        self.urls.send_replace(urls);
    }

    pub(super) fn waiting(&self) -> usize {
        self.deliveries.len()
    }

    pub(super) fn due(&self) -> usize {
        self.waiting().saturating_sub(self.delayed.len())
    }

    /// Posts each event `times` times, in order. It goes on even if the sender hangs up.
    pub(super) fn deliver(
        self: &Arc<Self>,
        provider: String,
        events: Vec<Value>,
        times: usize,
        after: Duration,
    ) -> JoinHandle<Option<()>> {
        let (webhook_sender, due_at) = (self.clone(), self.timer.now() + after);
        self.deliveries.spawn(self.stop.clone().run_until_cancelled_owned(async move {
            if !after.is_zero() {
                webhook_sender.delayed.track_future(webhook_sender.timer.sleep_until(due_at)).await;
            }
            for event in events {
                let (id, body) = (format!("evt_{:016x}", fastrand::u64(..)), event.to_string());
                for _ in 0..times {
                    webhook_sender.post_until_taken(&provider, &id, &body).await;
                }
            }
        }))
    }

    async fn post_until_taken(&self, provider: &str, id: &str, body: &str) {
        for tries in 1..=TRIES {
            if self.post(provider, id, body).await.is_some() {
                return;
            }
            tokio::time::sleep((Duration::from_millis(100) * tries).min(LONGEST_GAP)).await;
        }
        tracing::warn!(webhook_id = id, "the sandbox gave up on a webhook");
    }

    async fn post(&self, provider: &str, id: &str, body: &str) -> Option<()> {
        let url = {
            let mut urls = self.urls.subscribe();
            let urls = urls.wait_for(|urls| !urls.is_empty()).await.ok()?;
            urls.get(self.turn.fetch_add(1, Ordering::Relaxed) % urls.len())?.replace(PROVIDER_IN_URL, provider)
        };
        let _posting = self.posts.acquire().await.ok()?;
        let timestamp = self.clock.now().millis() / 1000;
        let signature = hmac::sign(&self.key, format!("{id}.{timestamp}.{body}").as_bytes());
        let request = self
            .client
            .post(url)
            .header("content-type", "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(signature)))
            .body(body.to_owned());
        request.send().await.ok()?.error_for_status().ok()?.bytes().await.ok().map(drop)
    }
}

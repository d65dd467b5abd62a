//! A provider that reports on each message that it accepts in a signed webhook of its own.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use anyhow::Result;
use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use tokio::net::TcpSocket;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::fate::Fate;
use crate::http::{Address, Connection};
use crate::load::CONNECTIONS;

pub const WEBHOOK_SECRET: &str = "whsec_YmVuY2htYXJr";
const SIGNING_KEY: &[u8] = b"benchmark";

#[derive(Default)]
struct Record {
    calls: Vec<(Uuid, Instant)>,
    /// The flaky messages whose next call succeeds.
    failed: HashSet<Uuid>,
}

type SharedRecord = Arc<Mutex<Record>>;

pub struct Provider {
    pub url: String,
    record: SharedRecord,
    deliveries: Arc<tokio::sync::Mutex<mpsc::UnboundedReceiver<(Uuid, Fate)>>>,
    acknowledged: watch::Sender<usize>,
    tasks: JoinSet<Result<()>>,
}

#[derive(Deserialize)]
struct Send<'a> {
    #[serde(borrow)]
    reference: Cow<'a, str>,
    #[serde(borrow)]
    text: Cow<'a, str>,
}

impl Provider {
    pub fn start(latency: Duration) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.set_nodelay(true)?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let listener = socket.listen(4096)?;
        let (record, (deliver, deliveries)) = (SharedRecord::default(), mpsc::unbounded_channel());
        let (url, mut tasks, recorded) = (format!("http://{}", listener.local_addr()?), JoinSet::new(), record.clone());
        tasks.spawn(async move {
            loop {
                let (record, deliver) = (recorded.clone(), deliver.clone());
                let service = service_fn(move |request| accept(request, latency, record.clone(), deliver.clone()));
                tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(listener.accept().await?.0), service));
            }
        });
        Ok(Self { url, record, deliveries: Arc::new(deliveries.into()), acknowledged: watch::Sender::new(0), tasks })
    }

    /// Opens the connections that webhooks go over, shared among these servers.
    pub async fn report_to(&mut self, addresses: &[Address]) -> Result<()> {
        for address in addresses.iter().cycle().take(CONNECTIONS) {
            let mut connection = Connection::open(*address, "").await?;
            let (deliveries, acknowledged) = (self.deliveries.clone(), self.acknowledged.clone());
            let key = hmac::Key::new(hmac::HMAC_SHA256, SIGNING_KEY);
            self.tasks.spawn(async move {
                loop {
                    let Some((reference, fate)) = deliveries.lock().await.recv().await else { return Ok(()) };
                    report(&mut connection, &key, reference, fate).await?;
                    acknowledged.send_modify(|count| *count += 1);
                }
            });
        }
        Ok(())
    }

    /// Waits until `count` webhooks have been acknowledged, and takes the calls made since the last time.
    pub async fn finish(&mut self, count: usize) -> Result<Vec<(Uuid, Instant)>> {
        let mut acknowledged = self.acknowledged.subscribe();
        tokio::select! {
            reached = acknowledged.wait_for(|so_far| *so_far >= count) => drop(reached?),
            Some(failed) = self.tasks.join_next() => failed??,
        }
        self.acknowledged.send_modify(|so_far| *so_far -= count);
        Ok(self.take_calls())
    }

    /// The webhooks that have been acknowledged since the last `finish`.
    pub fn acknowledged(&self) -> usize {
        *self.acknowledged.borrow()
    }

    /// The calls made since the last time, in order.
    pub fn take_calls(&self) -> Vec<(Uuid, Instant)> {
        std::mem::take(&mut self.record.lock().unwrap().calls)
    }
}

async fn accept(
    request: Request<Incoming>,
    latency: Duration,
    record: SharedRecord,
    deliver: mpsc::UnboundedSender<(Uuid, Fate)>,
) -> Result<Response<Full<Bytes>>> {
    let body = request.into_body().collect().await?.to_bytes();
    let message = serde_json::from_slice::<Send>(&body)?;
    let (reference, fate) = (message.reference.parse()?, Fate::of(&message.text));
    let fails_now = {
        let mut record = record.lock().unwrap();
        record.calls.push((reference, Instant::now()));
        matches!(fate, Fate::Flaky) && record.failed.insert(reference)
    };
    if !latency.is_zero() {
        tokio::time::sleep(latency).await;
    }
    let (status, answer) = match fate.refusal().or(fails_now.then_some(503)) {
        Some(status) => (status, r#"{"error":"refused"}"#.to_owned()),
        None => {
            deliver.send((reference, fate))?;
            (202, format!(r#"{{"correlation_id":"{}"}}"#, correlation_id(reference)))
        }
    };
    Ok(Response::builder().status(status).header("content-type", "application/json").body(answer.into())?)
}

/// In no order, as most providers' IDs are, which is the harder case for an index.
pub fn correlation_id(reference: Uuid) -> String {
    format!("{:032x}", reference.as_u128().reverse_bits())
}

async fn report(connection: &mut Connection, key: &hmac::Key, reference: Uuid, fate: Fate) -> Result<()> {
    let (id, now) = (correlation_id(reference), SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs());
    let (kind, more) = fate.event();
    let body = format!(r#"{{"type":"{kind}","data":{{"correlation_id":"{id}","reference":"{reference}"{more}}}}}"#);
    let signature = BASE64_STANDARD.encode(hmac::sign(key, format!("{id}.{now}.{body}").as_bytes()));
    let request = Request::post("/v1/webhooks/gateway").header("webhook-id", id).header("webhook-timestamp", now);
    connection.send(request.header("webhook-signature", format!("v1,{signature}")), body).await.map(drop)
}

//! An application that takes callbacks, and answers each at once.

use std::collections::HashMap;

use anyhow::Result;
use axum::extract::State;
use axum::routing::post;
use axum::{Json, Router};
use jiff::Timestamp;
use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

/// For each message, the milliseconds from its closing to its first callback.
type Delays = watch::Sender<HashMap<Uuid, f64>>;

pub struct Subscriber {
    /// The table that names it.
    pub settings: String,
    delays: Delays,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

#[derive(Deserialize)]
struct Callback {
    data: Closed,
}

#[derive(Deserialize)]
struct Closed {
    id: Uuid,
    updated_at: Timestamp,
}

impl Subscriber {
    pub async fn start() -> Result<Self> {
        let (listener, delays) = (TcpListener::bind("127.0.0.1:0").await?, Delays::default());
        let (address, secret) = (listener.local_addr()?, "whsec_dGhlIGJlbmNobWFyaydzIG93biBzdWJzY3JpYmVy");
        let settings = format!("[callbacks.shop]\nurl = \"http://{address}/\"\nsecret = {secret:?}");
        let routes = Router::new().route("/", post(take)).with_state(delays.clone());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { settings, delays, _server: AbortOnDropHandle::new(server) })
    }

    /// Waits until it has heard of `count` messages, and gives their delays.
    pub async fn finish(&self, count: usize) -> Result<Vec<f64>> {
        Ok(self.delays.subscribe().wait_for(|delays| delays.len() >= count).await?.values().copied().collect())
    }
}

async fn take(State(delays): State<Delays>, Json(Callback { data }): Json<Callback>) {
    let delay = Timestamp::now().duration_since(data.updated_at).as_millis_f64();
    delays.send_modify(|delays| {
        delays.entry(data.id).or_insert(delay);
    });
}

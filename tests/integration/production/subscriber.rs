//! An application that takes callbacks, and checks their signatures without Remito's help.

use std::sync::{Arc, Mutex};

use aws_lc_rs::hmac;
use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::eventually;

const KEY: &[u8] = b"a key that only this test knows";

#[derive(Clone, Debug)]
pub struct Call {
    pub id: String,
    pub body: Value,
    well_signed: bool,
}

pub struct Subscriber {
    url: String,
    calls: Arc<Mutex<Vec<Call>>>,
    status: watch::Sender<Option<u16>>,
    _server: AbortOnDropHandle<()>,
}

impl Subscriber {
    /// With no status, it leaves every call waiting until it is given one.
    pub async fn answering(status: Option<u16>) -> Self {
        let (calls, status) = (Arc::<Mutex<Vec<Call>>>::default(), watch::Sender::new(status));
        let (record, mut answer) = (calls.clone(), status.subscribe());
        let take = async move |headers: HeaderMap, body: String| {
            let header = |name| headers[name].to_str().unwrap();
            let signed = format!("{}.{}.{body}", header("webhook-id"), header("webhook-timestamp"));
            let tag = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes()));
            let well_signed = header("webhook-signature") == format!("v1,{tag}");
            let call = Call { id: header("webhook-id").to_owned(), body: body.parse().unwrap(), well_signed };
            record.lock().unwrap().push(call);
            let status = answer.wait_for(Option::is_some).await.ok().and_then(|status| *status);
            (StatusCode::from_u16(status.unwrap_or(500)).unwrap(), [("location", "/hooks")])
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/hooks", listener.local_addr().unwrap());
        let router = Router::new().route(
            "/hooks",
            post(move |headers, body| {
                let mut take = take.clone();
                async move { take(headers, body).await }
            }),
        );
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Self { url, calls, status, _server: AbortOnDropHandle::new(server) }
    }

    pub fn answer(&self, status: u16) {
        self.status.send_replace(Some(status));
    }

    /// Its `[callbacks.NAME]` table.
    pub fn settings(&self) -> Value {
        json!({"url": self.url, "secret": format!("whsec_{}", BASE64_STANDARD.encode(KEY))})
    }

    /// Waits for at least `count` calls, and returns them all.
    pub async fn calls(&self, count: usize) -> Vec<Call> {
        let arrived =
            async || Some(self.calls.lock().unwrap()).filter(|calls| calls.len() >= count).map(|calls| calls.clone());
        let calls = eventually(&format!("{count} callbacks have come"), arrived).await;
        assert!(calls.iter().all(|call| call.well_signed), "{calls:?}");
        calls
    }
}

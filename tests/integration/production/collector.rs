//! A stand-in for an OpenTelemetry collector, which decodes what it is sent.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::HeaderMap;
use axum::routing::post;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::KeyValue;
use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use prost::Message;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{eventually, remito};

pub struct Collector {
    pub url: String,
    requests: Arc<Mutex<Vec<(HeaderMap, Bytes)>>>,
    _server: AbortOnDropHandle<()>,
}

impl Collector {
    /// Unless it `answers`, it reads each request and then hangs.
    pub async fn start(answers: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let kept = requests.clone();
        let take = async move |headers: HeaderMap, body: Bytes| {
            kept.lock().unwrap().push((headers, body));
            if !answers {
                std::future::pending::<()>().await;
            }
        };
        let serving = axum::serve(listener, axum::Router::new().route("/v1/traces", post(take)));
        Self { url, requests, _server: AbortOnDropHandle::new(tokio::spawn(async { serving.await.unwrap() })) }
    }

    /// The binary, exporting here without delay.
    pub fn remito(&self) -> Command {
        let mut command = remito();
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).env("OTEL_BSP_SCHEDULE_DELAY", "20");
        command
    }

    pub fn requests(&self) -> Vec<(HeaderMap, Bytes)> {
        self.requests.lock().unwrap().clone()
    }

    /// Every byte that it was sent.
    pub fn text(&self) -> String {
        self.requests().iter().map(|(_, body)| String::from_utf8_lossy(body)).collect()
    }

    /// Each is one object, with its attributes and those of its resource among its fields.
    pub fn spans(&self) -> Vec<Value> {
        let mut spans = Vec::new();
        for (headers, body) in self.requests() {
            assert_eq!(headers["content-type"], "application/x-protobuf");
            for group in ExportTraceServiceRequest::decode(body).unwrap().resource_spans {
                let resource = group.resource.unwrap().attributes;
                for span in group.scope_spans.into_iter().flat_map(|scope| scope.spans) {
                    assert!(0 < span.start_time_unix_nano && span.start_time_unix_nano <= span.end_time_unix_nano);
                    let mut flat = json!({
                        "name": span.name,
                        "trace": hex::encode(span.trace_id),
                        "id": hex::encode(span.span_id),
                        "parent": hex::encode(span.parent_span_id),
                        "error": span.status.unwrap_or_default().message,
                    });
                    for KeyValue { key, value, .. } in resource.iter().chain(&span.attributes) {
                        flat[key] = match value.clone().and_then(|any| any.value) {
                            Some(Any::StringValue(text)) => text.into(),
                            Some(Any::IntValue(number)) => number.into(),
                            other => panic!("{key} is {other:?}"),
                        };
                    }
                    spans.push(flat);
                }
            }
        }
        spans
    }

    /// Waits until a message has at least `count` spans.
    pub async fn spans_of(&self, id: &str, count: usize) -> Vec<Value> {
        let own = || self.spans().into_iter().filter(|span| span["remito.message_id"] == id).collect::<Vec<_>>();
        eventually(&format!("{id} has {count} spans"), async || Some(own()).filter(|own| own.len() >= count)).await
    }
}

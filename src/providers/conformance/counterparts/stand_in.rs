//! An HTTP server that records what it is asked, and answers as it is told to.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::fixtures;

/// A request as it arrived.
#[derive(Clone, Debug)]
pub(crate) struct Seen {
    /// Such as `POST /v3/mail/send`.
    pub(crate) line: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

impl Seen {
    /// Empty if it is absent.
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub(crate) fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json");
        serde_json::from_slice(&self.body).unwrap()
    }

    /// A form's fields, as an object.
    pub(crate) fn form(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/x-www-form-urlencoded");
        url::form_urlencoded::parse(&self.body).collect()
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    Http {
        status: u16,
        headers: BTreeMap<String, String>,
        body: String,
    },
    /// Reads the request and never answers.
    Hang,
    /// Reads the request and closes the connection.
    HangUp,
}

impl Answer {
    pub(crate) fn new(status: u16, body: impl ToString) -> Self {
        Self::Http { status, headers: BTreeMap::new(), body: body.to_string() }
    }

    /// From a sample of the form `{status, headers, body}`.
    pub(crate) fn sample(name: &str) -> Self {
        let sample = fixtures::json(name);
        Self::Http {
            status: serde_json::from_value(sample["status"].clone()).unwrap(),
            headers: serde_json::from_value(sample["headers"].clone()).unwrap(),
            body: sample["body"].as_str().map_or_else(|| sample["body"].to_string(), str::to_owned),
        }
    }

    pub(crate) fn with_header(mut self, name: &str, value: impl ToString) -> Self {
        if let Self::Http { headers, .. } = &mut self {
            headers.insert(name.to_owned(), value.to_string());
        }
        self
    }

    pub(crate) fn replacing(mut self, old: &str, new: &str) -> Self {
        if let Self::Http { headers, body, .. } = &mut self {
            headers.values_mut().chain([body]).for_each(|text| *text = text.replace(old, new));
        }
        self
    }
}

struct Script {
    next: VecDeque<Answer>,
    otherwise: Box<dyn FnMut(&Seen) -> Answer + Send>,
    seen: Vec<Seen>,
}

pub(crate) struct StandIn {
    pub(crate) address: SocketAddr,
    pub(crate) url: String,
    script: Arc<Mutex<Script>>,
    _serving: JoinSet<()>,
}

impl StandIn {
    /// It answers 500 until it is told otherwise.
    pub(crate) fn start(tls: Option<TlsAcceptor>) -> Self {
        let (socket, address) = reserved_port();
        let url = format!("{}://{address}", if tls.is_some() { "https" } else { "http" });
        let otherwise = Box::new(|_: &Seen| Answer::new(500, "unexpected request"));
        let script = Arc::new(Mutex::new(Script { next: VecDeque::new(), otherwise, seen: Vec::new() }));
        let mut serving = JoinSet::new();
        serving.spawn(accept(socket.listen(128).unwrap(), tls, script.clone()));
        Self { address, url, script, _serving: serving }
    }

    /// For the next request that has no answer yet.
    pub(crate) fn answer_once(&self, answer: Answer) {
        self.script.lock().unwrap().next.push_back(answer);
    }

    pub(crate) fn answer_with(&self, answer: impl FnMut(&Seen) -> Answer + Send + 'static) {
        self.script.lock().unwrap().otherwise = Box::new(answer);
    }

    pub(crate) fn requests(&self) -> Vec<Seen> {
        self.script.lock().unwrap().seen.clone()
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.requests().into_iter().map(|seen| seen.line).collect()
    }

    pub(crate) fn last_request(&self) -> Seen {
        self.requests().pop().expect("no request has come")
    }
}

/// A port that refuses connections for as long as the socket is kept without listening.
pub(crate) fn reserved_port() -> (TcpSocket, SocketAddr) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = socket.local_addr().unwrap();
    (socket, address)
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, script: Arc<Mutex<Script>>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, script) = (tls.clone(), script.clone());
        connections.spawn(async move {
            match tls {
                Some(tls) => match tls.accept(stream).into_fallible().await {
                    Ok(stream) => serve(stream, &script).await,
                    // Closing at once could reset the connection before the client has read why.
                    Err((_, mut stream)) => tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok().map(drop),
                },
                None => serve(stream, &script).await,
            }
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, script: &Mutex<Script>) -> Option<()> {
    let service = hyper::service::service_fn(|request| respond(request, script));
    hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(stream), service).await.ok()
}

async fn respond(request: Request<Incoming>, script: &Mutex<Script>) -> Result<Response<Full<Bytes>>, anyhow::Error> {
    let (head, body) = request.into_parts();
    let line = format!("{} {}", head.method, head.uri);
    let seen = Seen { line, headers: head.headers, body: body.collect().await?.to_bytes() };
    let answer = {
        let mut script = script.lock().unwrap();
        script.seen.push(seen.clone());
        script.next.pop_front().unwrap_or_else(|| (script.otherwise)(&seen))
    };
    match answer {
        Answer::Http { status, headers, body } => {
            let head = Response::builder().status(status);
            Ok(headers.iter().fold(head, |head, (name, value)| head.header(name, value)).body(body.into())?)
        }
        Answer::Hang => std::future::pending().await,
        Answer::HangUp => anyhow::bail!("told to hang up"),
    }
}

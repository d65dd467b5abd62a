//! One HTTP connection, kept open.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::http::request::Builder;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::tls;

/// Remito closes a connection that is silent for 10 s, and a request sent just then would be lost.
const LONGEST_IDLE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub struct Address {
    pub socket: SocketAddr,
    pub has_tls: bool,
}

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    address: Address,
    host: String,
    authorization: String,
    last_used: Instant,
}

impl Connection {
    pub async fn open(address: Address, token: &str) -> Result<Self> {
        Ok(Self {
            sender: connect(address).await?,
            address,
            host: address.socket.to_string(),
            authorization: format!("Bearer {token}"),
            last_used: Instant::now(),
        })
    }

    /// Any status but a success is an error.
    pub async fn send(&mut self, request: Builder, body: String) -> Result<Bytes> {
        if self.last_used.elapsed() > LONGEST_IDLE || self.sender.ready().await.is_err() {
            self.sender = connect(self.address).await?;
        }
        let request = request.header("host", &self.host).header("content-type", "application/json");
        let response = self.sender.send_request(request.body(body.into())?).await?;
        let status = response.status();
        let body = response.into_body().collect().await?.to_bytes();
        self.last_used = Instant::now();
        ensure!(status.is_success(), "{status}: {}", String::from_utf8_lossy(&body));
        Ok(body)
    }

    pub async fn call(&mut self, method: Method, path: &str, body: String) -> Result<Bytes> {
        let request = Request::builder().method(method).uri(path).header("authorization", &self.authorization);
        self.send(request, body).await
    }

    pub async fn get(&mut self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(&self.call(Method::GET, path, String::new()).await?)?)
    }

    pub async fn post(&mut self, path: &str, body: String) -> Result<Bytes> {
        self.call(Method::POST, path, body).await
    }
}

async fn connect(address: Address) -> Result<SendRequest<Full<Bytes>>> {
    let stream = TcpStream::connect(address.socket).await?;
    stream.set_nodelay(true)?;
    if address.has_tls { start_http(tls::connect(stream).await?).await } else { start_http(stream).await }
}

async fn start_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

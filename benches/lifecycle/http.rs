//! One HTTP connection, kept open.

use anyhow::{Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::http::request::Builder;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::net::TcpStream;

pub struct Connection {
    sender: SendRequest<Full<Bytes>>,
    address: String,
    authorization: String,
}

impl Connection {
    pub async fn open(address: &str, token: &str) -> Result<Self> {
        Ok(Self {
            sender: connect(address).await?,
            address: address.to_owned(),
            authorization: format!("Bearer {token}"),
        })
    }

    /// Any status but a success is an error.
    pub async fn send(&mut self, request: Builder, body: String) -> Result<Bytes> {
        // A server closes a connection that has been idle.
        if self.sender.ready().await.is_err() {
            self.sender = connect(&self.address).await?;
        }
        let request = request.header("host", &self.address).header("content-type", "application/json");
        let response = self.sender.send_request(request.body(body.into())?).await?;
        let status = response.status();
        let body = response.into_body().collect().await?.to_bytes();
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

async fn connect(address: &str) -> Result<SendRequest<Full<Bytes>>> {
    let stream = TcpStream::connect(address).await?;
    stream.set_nodelay(true)?;
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

//! Calls to the API, as one key.

use aws_lc_rs::hmac;
use base64::prelude::{BASE64_STANDARD, Engine};
use remito::Timestamp;
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::eventually;

/// A plain email.
pub fn email(to: &str) -> Value {
    json!({"channel": "email", "to": to, "subject": "Your booking", "text": "Court 2 is yours at 18:00"})
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let text = response.text().await.unwrap();
        Self { status, headers, json: serde_json::from_str(&text).unwrap_or_default(), text }
    }

    /// The body, which must have come with this status.
    #[track_caller]
    pub fn expect(self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        self.json
    }

    /// The field that a problem document with this status names.
    #[track_caller]
    pub fn field_at_fault(self, status: u16) -> String {
        assert_eq!(self.headers["content-type"], "application/problem+json", "{}", self.text);
        self.expect(status)["field"].as_str().expect("the problem names no field").to_owned()
    }
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub token: String,
    pub http: reqwest::Client,
}

impl Client {
    pub fn new(url: &str, token: &str) -> Self {
        // It speaks plain HTTP, so it need not load the system's certificates.
        let http = reqwest::Client::builder().tls_certs_only([]);
        let http = http.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { url: url.to_owned(), token: token.to_owned(), http }
    }

    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), ..self.clone() }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::GET, path)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        Answer::to(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn delete(&self, path: &str) -> Answer {
        Answer::to(self.request(Method::DELETE, path)).await
    }

    /// A webhook for `main`, signed over `signed` with `secret`, but with no body yet.
    pub fn webhook_signed_at(&self, now: Timestamp, secret: &str, signed: &str) -> RequestBuilder {
        let key = hmac::Key::new(hmac::HMAC_SHA256, &BASE64_STANDARD.decode(&secret["whsec_".len()..]).unwrap());
        let (id, timestamp) = (uuid::Uuid::new_v4(), now.millis() / 1000);
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{timestamp}.{signed}").as_bytes()));
        let request = self.http.post(format!("{}/v1/webhooks/main", self.url)).header("webhook-id", id.to_string());
        request.header("webhook-timestamp", timestamp).header("webhook-signature", format!("v1,{signature}"))
    }

    /// Returns the ID of a message that must be accepted.
    pub async fn submit(&self, message: Value) -> String {
        self.post("/v1/messages", message).await.expect(202)["id"].as_str().unwrap().to_owned()
    }

    /// Returns the IDs of messages that must all be accepted.
    pub async fn submit_all(&self, messages: impl IntoIterator<Item = Value>) -> Vec<String> {
        let mut ids = Vec::new();
        for batch in messages.into_iter().collect::<Vec<_>>().chunks(1000) {
            let answer = self.post("/v1/messages/batch", json!({"messages": batch})).await.expect(200);
            for result in answer["results"].as_array().unwrap() {
                assert_eq!(result["status"], 202, "{result}");
                ids.push(result["id"].as_str().unwrap().to_owned());
            }
        }
        ids
    }

    pub async fn message(&self, id: &str) -> Value {
        self.get(&format!("/v1/messages/{id}")).await.expect(200)
    }

    /// Such as `QUEUED`, or `DEAD_LETTER/expired`.
    pub async fn standing(&self, id: &str) -> String {
        let message = self.message(id).await;
        [&message["state"], &message["reason"]].map(Value::as_str).into_iter().flatten().collect::<Vec<_>>().join("/")
    }

    /// Waits until a message has this [standing](Client::standing), and returns it.
    pub async fn reaches(&self, id: &str, standing: &str) -> Value {
        let reached = async || (self.standing(id).await == standing).then_some(());
        eventually(&format!("message {id} is {standing}"), reached).await;
        self.message(id).await
    }

    /// The kinds of a message's events, separated by spaces.
    pub async fn timeline(&self, id: &str) -> String {
        self.each(id, "events", "kind").await
    }

    /// The outcomes of a message's attempts, separated by spaces.
    pub async fn outcomes(&self, id: &str) -> String {
        self.each(id, "attempts", "outcome").await
    }

    async fn each(&self, id: &str, list: &str, field: &str) -> String {
        let message = self.message(id).await;
        let words = message[list].as_array().unwrap().iter().map(|item| item[field].as_str().unwrap_or("in_flight"));
        words.collect::<Vec<_>>().join(" ")
    }

    /// The messages that a search finds.
    pub async fn trace(&self, query: &str) -> Vec<Value> {
        let found = Answer::to(self.request(Method::GET, "/v1/trace").query(&[("q", query)])).await.expect(200);
        found["messages"].as_array().unwrap().clone()
    }

    pub async fn stats(&self) -> Value {
        self.get("/v1/stats").await.expect(200)
    }

    /// How many messages are in a state.
    pub async fn count(&self, state: &str) -> u64 {
        self.stats().await["states"][state].as_u64().unwrap()
    }

    pub async fn provider(&self, name: &str) -> Value {
        let listed = self.get("/v1/providers").await.expect(200);
        listed["providers"].as_array().unwrap().iter().find(|provider| provider["name"] == name).unwrap().clone()
    }

    pub async fn reconcile(&self) -> Value {
        self.post("/v1/reconcile", json!({})).await.expect(200)
    }
}

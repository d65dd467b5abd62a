//! One fault stops one thing, nothing is without bound, and nothing is dropped in silence.

mod copies;
mod critical;
mod records;
mod refusals;
mod replace;
mod steps;
mod unreadable;
mod words;

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::{App, Database, Setup, email, eventually, gateway, lay_over};

/// A gateway whose answers a test writes itself.
struct Scripted {
    url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    _serving: AbortOnDropHandle<std::io::Result<()>>,
}

impl Scripted {
    /// `answer` gives a status and a body, or nothing to accept the message.
    async fn start(answer: fn(&Value) -> Option<(u16, String)>) -> Self {
        let requests = Arc::<Mutex<Vec<Value>>>::default();
        let seen = requests.clone();
        let send = move |Json(request): Json<Value>| async move {
            let accepted = || (202, json!({"correlation_id": request["reference"]}).to_string());
            let (status, body) = answer(&request).unwrap_or_else(accepted);
            seen.lock().unwrap().push(request);
            (StatusCode::from_u16(status).unwrap(), body)
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let serving = axum::serve(listener, axum::Router::new().route("/v1/messages", axum::routing::post(send)));
        Self { url, requests, _serving: AbortOnDropHandle::new(tokio::spawn(serving.into_future())) }
    }

    /// A service that has it as provider `main`.
    async fn serve(&self, database: &Database, mut settings: Value) -> App {
        lay_over(&mut settings, &json!({"providers": {"main": {"base_url": self.url, "lookup": false}}}));
        App::with(database, settings).await
    }

    fn calls_for(&self, id: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|request| request["reference"] == id).count()
    }
}

/// Email goes to `main`, and then to `backup`.
pub async fn with_backup(database: &Database, settings: Value) -> (App, Sandbox) {
    let mut setup = Setup::new(settings);
    let mut options = Options::default();
    options.clock = setup.sandbox.clock.clone();
    let backup = Sandbox::start(options).await.unwrap();
    let route = json!({"providers": {"backup": gateway(&backup)}, "routes": {"email": ["main", "backup"]}});
    lay_over(&mut setup.settings, &route);
    let app = setup.start(database).await;
    backup.send_webhooks_to(vec![format!("{}/v1/webhooks/backup", app.url)]);
    (app, backup)
}

/// An email with more fields.
pub fn email_with(to: &str, more: Value) -> Value {
    let mut message = email(to);
    lay_over(&mut message, &more);
    message
}

/// Emails to different recipients, each with these fields.
pub fn emails(count: usize, more: &Value) -> impl Iterator<Item = Value> {
    (0..count).map(|number| email_with(&format!("player{number}@example.com"), more.clone()))
}

/// An ID as SQL writes it.
pub fn literal(database: &Database, id: &str) -> String {
    if database.is_postgres() { format!("'{id}'") } else { format!("x'{}'", id.replace('-', "")) }
}

/// Inserts into `pending_notifications`, and waits for the drain.
pub async fn insert(database: &Database, rows: &str) {
    database.run(&format!("INSERT INTO pending_notifications {rows}")).await;
    let drained = async || (database.count("pending_notifications").await == 0).then_some(());
    eventually("the rows are drained", drained).await;
}

/// A series on the metrics page, with `'` for its quotes.
async fn metric(app: &App, series: &str) -> f64 {
    let (page, prefix) = (app.get("/metrics").await.text, format!("remito_{} ", series.replace('\'', "\"")));
    let value = page.lines().find_map(|line| line.strip_prefix(&prefix));
    value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
}

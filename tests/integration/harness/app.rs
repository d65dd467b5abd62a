//! The service in the test's own process, with the sandbox as provider `main`, on a stopped clock.

use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use axum::serve::ListenerExt;
use remito::sandbox::{Options, Sandbox, WEBHOOK_SECRET};
use remito::{Clock, Config, Service, Timestamp};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::settings::{ADMIN_TOKEN, gateway, lay_over, to_toml};
use super::{Answer, Client, Database, Ran, eventually, remito, seconds};

/// Schedules follow the real time, so the tests call for each run themselves.
const NEVER: &str = "0 0 0 29 2 *";
const RECONCILE_EVERY: Duration = seconds(30);

/// How to start an [`App`].
pub struct Setup {
    /// Laid over the usual settings.
    pub settings: Value,
    /// Its clock is the service's too.
    pub sandbox: Options,
}

impl Setup {
    pub fn new(settings: Value) -> Self {
        let mut sandbox = Options::default();
        sandbox.clock = Clock::stopped_at(SystemTime::now().into());
        Self { settings, sandbox }
    }

    pub async fn start(self, database: &Database) -> App {
        let clock = self.sandbox.clock.clone();
        let sandbox = Rc::new(Sandbox::start(self.sandbox).await.unwrap());
        let mut settings = json!({
            "database_url": database.url,
            "listen": "127.0.0.1:0",
            "environment": "production",
            "admin_token": ADMIN_TOKEN,
            "providers": {"main": gateway(&sandbox)},
            "reconcile": {"schedule": NEVER},
            "replay": {"schedule": NEVER},
        });
        lay_over(&mut settings, &self.settings);
        let app = App::launch(settings, sandbox, clock, database.folder().to_owned()).await;
        app.take_webhooks();
        app
    }
}

/// It derefs to a [`Client`] with the admin key.
pub struct App {
    pub clock: Clock,
    pub sandbox: Rc<Sandbox>,
    /// The settings as a file, for commands.
    pub config_file: PathBuf,
    pub service: Service,
    settings: Value,
    admin: Client,
    server: AbortOnDropHandle<()>,
}

impl Deref for App {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl App {
    /// On the default settings.
    pub async fn start(database: &Database) -> Self {
        Self::with(database, json!({})).await
    }

    pub async fn with(database: &Database, settings: Value) -> Self {
        Setup::new(settings).start(database).await
    }

    async fn launch(settings: Value, sandbox: Rc<Sandbox>, clock: Clock, folder: PathBuf) -> Self {
        let config_file = folder.join(format!("{}.toml", uuid::Uuid::new_v4()));
        std::fs::write(&config_file, to_toml(&settings)).unwrap();
        let config = Config::from_toml(&to_toml(&settings)).unwrap();
        let service = Service::start_with_clock(config, clock.clone()).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let admin = Client::new(&format!("http://{}", listener.local_addr().unwrap()), ADMIN_TOKEN);
        let serving = axum::serve(
            listener.tap_io(|stream| stream.set_nodelay(true).unwrap()),
            service.router().into_make_service_with_connect_info::<std::net::SocketAddr>(),
        );
        let server = AbortOnDropHandle::new(tokio::spawn(async { serving.await.unwrap() }));
        // The run at the start must not race with the test's own.
        let ran = async || admin.stats().await["last_reconciliation"].as_object().map(drop);
        eventually("the first reconciliation has run", ran).await;
        Self { clock, sandbox, config_file, service, settings, admin, server }
    }

    fn take_webhooks(&self) {
        self.sandbox.send_webhooks_to(vec![format!("{}/v1/webhooks/main", self.url)]);
    }

    fn changed(&self, changes: &Value) -> (Value, PathBuf) {
        let mut settings = self.settings.clone();
        lay_over(&mut settings, changes);
        (settings, self.config_file.parent().unwrap().to_owned())
    }

    /// A second instance on the same database, sandbox and clock.
    pub async fn another(&self, changes: Value) -> Self {
        let (settings, folder) = self.changed(&changes);
        Self::launch(settings, self.sandbox.clone(), self.clock.clone(), folder).await
    }

    /// Shuts it down, and starts it again with these changes to its settings.
    pub async fn restart(self, changes: Value) -> Self {
        self.restart_after(changes, async |_| ()).await
    }

    /// As [`App::restart`]. `meanwhile` runs while it is down, and is given its settings file.
    pub async fn restart_after(self, changes: Value, meanwhile: impl AsyncFnOnce(&Path)) -> Self {
        let (settings, folder) = self.changed(&changes);
        self.sandbox.send_webhooks_to(Vec::new());
        drop(self.server);
        self.service.shutdown().await;
        meanwhile(&self.config_file).await;
        let app = Self::launch(settings, self.sandbox, self.clock, folder).await;
        app.take_webhooks();
        app
    }

    /// Runs a command on this service's settings. It goes by the real time.
    pub async fn command(&self, arguments: &[&str]) -> Ran {
        Ran::of(remito().arg("--config").arg(&self.config_file).args(arguments)).await
    }

    /// A client with a new key.
    pub async fn key(&self, name: &str, role: &str) -> Client {
        self.with_token(self.command(&["keys", "create", name, "--role", role]).await.succeeded().trim())
    }

    /// The clock's time, plus `ahead`.
    pub fn time_in(&self, ahead: Duration) -> Timestamp {
        self.clock.now() + ahead
    }

    /// Waits until nothing more can happen unless the clock moves.
    pub async fn settle(&self) {
        let quiet =
            || self.service.work_in_hand() <= self.sandbox.calls_hanging() && self.sandbox.webhooks_waiting() == 0;
        let settled = async || {
            // The service shares this thread, so yielding lets whatever was just woken start.
            for _ in 0..8 {
                tokio::task::yield_now().await;
            }
            quiet().then_some(())
        };
        eventually("the service is idle", settled).await;
    }

    /// Lets time pass in steps, settling after each and reconciling as often as the default schedule.
    pub async fn pass(&self, time: Duration, step: Duration) {
        let period = |at: Timestamp| at.millis() / RECONCILE_EVERY.as_millis() as i64;
        let end = self.time_in(time);
        self.settle().await;
        while self.clock.now() < end {
            let before = self.clock.now();
            self.clock.advance(step.min(Duration::from_millis((end.millis() - before.millis()) as u64)));
            self.settle().await;
            if period(before) != period(self.clock.now()) {
                self.reconcile().await;
                self.settle().await;
            }
        }
    }

    /// Lets time pass in one step.
    pub async fn jump(&self, time: Duration) {
        self.pass(time, time).await;
    }

    /// A webhook for `main`, signed over `signed` with `secret`, but with no body yet.
    pub fn signed_webhook(&self, secret: &str, signed: &str) -> reqwest::RequestBuilder {
        self.webhook_signed_at(self.clock.now(), secret, signed)
    }

    /// Posts a well-signed webhook as `main`.
    pub async fn webhook(&self, body: impl ToString) -> Answer {
        let body = body.to_string();
        Answer::to(self.signed_webhook(WEBHOOK_SECRET, &body).body(body)).await
    }

    /// Submits an email that the sandbox accepts and never reports on. Returns its two IDs.
    pub async fn queued(&self, tag: &str) -> (String, String) {
        let id = self.submit(super::email(&format!("silent+{tag}@example.com"))).await;
        let correlation_id = self.reaches(&id, "QUEUED").await["correlation_id"].as_str().unwrap().to_owned();
        (id, correlation_id)
    }
}

//! The service with a real provider's adapter as `main`, and that provider's stand-in.

use std::ops::Deref;

use config::{File, FileFormat};
use serde_json::{Value, json};

use super::counterparts::account::{Account, PUBLIC_URL};
use super::counterparts::fixtures::OUR_ID;
use super::counterparts::signing::{Key, Post, twilio_post};
use super::counterparts::stand_in::StandIn;
use crate::harness::{Answer, App, Client, Database};

pub fn table(lines: &str) -> Value {
    let read = config::Config::builder().add_source(File::from_str(lines, FileFormat::Toml)).build().unwrap();
    read.try_deserialize().unwrap()
}

/// `provider` has the lines of the `[providers.main]` table, which takes the sandbox's place.
pub async fn app_with(database: &Database, provider: &str) -> App {
    let mut main = table(provider);
    for sandboxs_own in ["base_url", "api_key", "webhook_secrets"] {
        main.as_object_mut().unwrap().entry(sandboxs_own).or_insert(Value::Null);
    }
    App::with(database, json!({"public_url": PUBLIC_URL, "providers": {"main": main}})).await
}

pub async fn deliver(client: &Client, post: Post) -> Answer {
    deliver_to("main", client, post).await
}

pub async fn deliver_to(provider: &str, client: &Client, post: Post) -> Answer {
    let request = client.http.post(format!("{}/v1/webhooks/{provider}?{}", client.url, post.query)).body(post.body);
    Answer::to(post.headers.into_iter().fold(request, |request, (name, value)| request.header(name, value))).await
}

/// A sample event as the provider would post it about the message `id`.
pub fn signed(account: Account, event: &str, id: &str, now: i64) -> Post {
    match account {
        Account::Twilio => {
            twilio_post(Key::Current, &format!("{PUBLIC_URL}/v1/webhooks/main?outbox_id={id}"), event.as_bytes())
        }
        _ => account.sign(Key::Current, event.replace(OUR_ID, id), now),
    }
}

/// It derefs to its [`App`].
pub struct Rig {
    pub api: StandIn,
    account: Account,
    app: App,
}

impl Deref for Rig {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

/// A message that the provider has accepted.
pub struct Queued {
    pub id: String,
    pub correlation_id: String,
}

impl Rig {
    pub async fn start(database: &Database, account: Account) -> Self {
        Self::with(database, account, "").await
    }

    /// Unless it is told otherwise, the stand-in accepts each message under a new ID.
    pub async fn with(database: &Database, account: Account, more_settings: &str) -> Self {
        let (api, mut accepted) = (StandIn::start(None), 0);
        api.answer_with(move |_| {
            accepted += 1;
            account.acceptance().replacing(account.correlation_id(), &format!("Qx{accepted}"))
        });
        let settings = account.settings(&api.url, &[Key::Current]) + "rate = 100\n" + more_settings;
        Self { app: app_with(database, &settings).await, api, account }
    }

    /// Submits the account's usual message to `to`, and lets it go as far as it can.
    pub async fn send_to(&self, to: &str) -> String {
        let mut message = self.account.message();
        message["to"] = to.into();
        let id = self.submit(message).await;
        self.settle().await;
        id
    }

    pub async fn queue_for(&self, to: &str) -> Queued {
        self.once_queued(&self.send_to(to).await).await
    }

    pub async fn once_queued(&self, id: &str) -> Queued {
        let correlation_id = self.reaches(id, "QUEUED").await["correlation_id"].as_str().unwrap().to_owned();
        Queued { id: id.to_owned(), correlation_id }
    }

    /// A sample event, made to be about `message`.
    pub fn event(&self, sample: &str, message: &Queued) -> String {
        self.account.event(sample).replace(self.account.correlation_id(), &message.correlation_id)
    }

    pub fn sign(&self, event: &str, message: &Queued) -> Post {
        signed(self.account, event, &message.id, self.clock.now().millis() / 1000)
    }

    /// Posts an event about `message`, which must be taken. Returns where the message then stands.
    pub async fn report(&self, event: &str, message: &Queued) -> String {
        deliver(self, self.sign(event, message)).await.expect(200);
        self.standing(&message.id).await
    }
}

pub async fn suppressed(client: &Client) -> Vec<Value> {
    client.get("/v1/suppressions").await.expect(200)["suppressions"].as_array().unwrap().clone()
}

/// The ID of the one message that a search finds.
pub async fn traced(client: &Client, query: &str) -> String {
    let [found] = &client.trace(query).await[..] else { panic!("{query} does not find one message") };
    found["id"].as_str().unwrap().to_owned()
}

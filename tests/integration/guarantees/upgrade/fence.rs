//! What the first release can still do to a migrated database. It should be nothing.

use std::collections::HashSet;
use std::path::Path;

use remito::sandbox::Sandbox;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::application::{self, Application};
use super::samples::{Samples, id};
use super::tables;
use crate::harness::{Answer, Client, Database, Ran, email, remito_at, seconds};
use crate::production::subscriber::Subscriber;

/// The old instance, and everything that it could affect.
pub struct Fence<'a> {
    pub binary: &'a Path,
    pub config_file: &'a Path,
    pub client: &'a Client,
    /// The messages that it is asked to change.
    pub targets: &'a Samples,
    pub database: &'a Database,
    pub application: &'a Application,
    pub sandbox: &'a Sandbox,
    pub subscriber: &'a Subscriber,
}

impl Fence<'_> {
    /// Each thing that got through, in words.
    pub async fn breaches(&self) -> Vec<String> {
        let (calls, callbacks) = (self.sandbox.calls().len(), self.subscriber.calls(0).await.len());
        let (first_row, mut rows) = (self.application.inserted(), self.waiting_rows().await);
        let before = tables::digests(self.database).await;

        let mut breaches = self.requests_taken().await;
        breaches.extend(self.commands_run().await);
        // Longer than a lease and a round of the reconciler.
        tokio::time::sleep(seconds(7)).await;

        let after = tables::digests(self.database).await;
        let changed = before.keys().chain(after.keys()).filter(|table| before.get(*table) != after.get(*table));
        breaches.extend(changed.map(|table| format!("{table} changed")));
        let new_rows = first_row..self.application.inserted();
        rows.extend(new_rows.map(|number| application::row(number).to_string()));
        for (count, what) in [
            (rows.difference(&self.waiting_rows().await).count(), "rows were taken from pending_notifications"),
            (self.sandbox.calls().len() - calls, "calls reached the provider"),
            (self.subscriber.calls(0).await.len() - callbacks, "callbacks were posted"),
        ] {
            breaches.extend((count > 0).then(|| format!("{count} {what}")));
        }
        breaches.sort();
        breaches.dedup();
        breaches
    }

    async fn waiting_rows(&self) -> HashSet<String> {
        self.database.column("SELECT extra FROM pending_notifications").await.into_iter().collect()
    }

    fn requests(&self) -> Vec<(&'static str, RequestBuilder)> {
        let (client, targets) = (self.client, self.targets);
        let post = |path: &str, body: Value| client.request(Method::POST, path).json(&body);
        let listed = format!("/v1/suppressions/{}", targets.suppressed["to"].as_str().unwrap());
        vec![
            ("a submission", post("/v1/messages", email("late@example.com"))),
            ("a webhook", targets.receipt(client)),
            ("a pause", post("/v1/providers/texts/pause", json!({}))),
            ("a suppression", post("/v1/suppressions", json!({"recipient": "other@example.com"}))),
            ("the lifting of a suppression", client.request(Method::DELETE, &listed)),
            ("a cancel", post(&format!("/v1/messages/{}/cancel", id(&targets.scheduled)), json!({}))),
            ("a resend", post(&format!("/v1/messages/{}/resend", id(&targets.sent)), json!({}))),
            ("a replay", post("/v1/dead-letters/replay", json!({"ids": [id(&targets.rejected)]}))),
            ("a sign-in", client.http.post(format!("{}/console/sign-in", client.url)).form(&[("key", &client.token)])),
        ]
    }

    async fn requests_taken(&self) -> Vec<String> {
        let mut taken = Vec::new();
        for (what, request) in self.requests() {
            let Answer { status, text, .. } = Answer::to(request).await;
            // A 4xx would prove nothing about the fence, and would tell a provider not to repeat its webhook.
            match status {
                500.. => {}
                400.. => taken.push(format!("{what} was refused with {status}, not 5xx: {text}")),
                _ => taken.push(format!("{what} was answered with {status}")),
            }
        }
        taken
    }

    async fn commands_run(&self) -> Vec<String> {
        let mut run = Vec::new();
        for arguments in [&["serve"][..], &["keys", "create", "late", "--role", "send"]] {
            let mut command = remito_at(self.binary);
            command.args(arguments).arg("--config").arg(self.config_file);
            match tokio::time::timeout(seconds(20), Ran::of(&mut command)).await {
                Ok(ran) if !ran.success && ran.stderr.contains("newer") => {}
                other => run.push(format!("`remito {}` was not refused as too old: {other:?}", arguments.join(" "))),
            }
        }
        run
    }
}

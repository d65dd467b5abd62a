//! Applications that submit by every way in, and try again under the same key until they are answered.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use futures_util::StreamExt;
use remito::{Clock, Timestamp};
use reqwest::Method;
use sea_orm::ConnectionTrait;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;

use super::fleet::Fleet;
use crate::harness::{Database, email};

const SUBMITTERS: usize = 16;
const GROUP: usize = 5;
const TRY_AGAIN_AFTER: Duration = Duration::from_millis(100);

/// By external ID, with the message ID where the answer gave one.
pub type Acknowledged = HashMap<String, Option<String>>;

pub struct Traffic<'a> {
    fleet: &'a Fleet<'a>,
    database: &'a Database,
    has_chains: bool,
    allowed: watch::Sender<usize>,
    answered: watch::Sender<usize>,
    acknowledged: RefCell<Acknowledged>,
    api_answers: RefCell<Vec<Timestamp>>,
}

fn name(number: usize) -> String {
    format!("chaos-{number}")
}

async fn until_answered<T>(attempt: impl AsyncFn() -> Option<T>) -> T {
    loop {
        if let Some(answer) = attempt().await {
            return answer;
        }
        tokio::time::sleep(TRY_AGAIN_AFTER).await;
    }
}

impl<'a> Traffic<'a> {
    pub fn new(fleet: &'a Fleet<'a>, database: &'a Database) -> Self {
        let (allowed, answered, acknowledged, api_answers) = Default::default();
        Self { fleet, database, has_chains: false, allowed, answered, acknowledged, api_answers }
    }

    /// Gives some of the messages fallback steps.
    pub fn with_chains(self) -> Self {
        Self { has_chains: true, ..self }
    }

    fn message(&self, number: usize) -> Value {
        let mut message = email(&format!("player{number}@example.com"));
        message["priority"] = ["critical", "high", "normal", "low"][number % 4].into();
        message["external_id"] = name(number).into();
        message["idempotency_key"] = name(number).into();
        if self.has_chains {
            super::chains::add_steps(number, &mut message);
        }
        message
    }

    /// Lets this many messages through in all.
    pub fn allow(&self, messages: usize) {
        self.allowed.send_replace(messages);
    }

    pub async fn reached(&self, messages: usize) {
        self.answered.subscribe().wait_for(|answered| *answered >= messages).await.unwrap();
    }

    pub fn acknowledged(&self) -> Acknowledged {
        self.acknowledged.take()
    }

    /// When the API acknowledged each request.
    pub fn api_answers(&self) -> Vec<Timestamp> {
        self.api_answers.borrow().clone()
    }

    /// Submits this many, as fast as [`Traffic::allow`] lets it.
    pub async fn flow(&self, messages: usize) {
        // Connected before the first blow.
        self.database.connection().await;
        let submit = async |first: usize| {
            self.allowed.subscribe().wait_for(|allowed| *allowed > first).await.unwrap();
            self.submit(first..messages.min(first + GROUP)).await;
        };
        let groups = futures_util::stream::iter((0..messages).step_by(GROUP));
        groups.for_each_concurrent(SUBMITTERS, submit).await;
    }

    /// Submits at an even pace until `end`, and returns how many it submitted.
    pub async fn flow_until(&self, per_second: usize, end: impl Future) -> usize {
        self.database.connection().await;
        let mut pace = tokio::time::interval(Duration::from_secs_f64(GROUP as f64 / per_second as f64));
        pace.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut messages = 0;
        let groups = futures_util::stream::poll_fn(|context| pace.poll_tick(context).map(Some)).take_until(end);
        let submit = |_| {
            messages += GROUP;
            self.submit(messages - GROUP..messages)
        };
        groups.for_each_concurrent(SUBMITTERS, submit).await;
        messages
    }

    async fn submit(&self, group: Range<usize>) {
        match group.start / GROUP % 4 {
            0 => self.insert_rows(group).await,
            1 => self.post_batch(group).await,
            _ => self.post_each(group).await,
        }
    }

    fn note(&self, number: usize, answer: &Value) {
        self.acknowledged.borrow_mut().insert(name(number), answer["id"].as_str().map(str::to_owned));
        self.answered.send_modify(|answered| *answered += 1);
    }

    /// The only refusal that a good message may meet is 503.
    async fn post(&self, path: &str, body: &Value) -> Value {
        let answer = until_answered(async || {
            let response = self.fleet.any_once_up().await.request(Method::POST, path).json(body).send().await.ok()?;
            let status = response.status().as_u16();
            assert!(matches!(status, 200 | 202 | 503), "{status}: {:?}", response.text().await);
            response.error_for_status().ok()?.json().await.ok()
        })
        .await;
        self.api_answers.borrow_mut().push(Clock::system().now());
        answer
    }

    async fn post_each(&self, group: Range<usize>) {
        for number in group {
            self.note(number, &self.post("/v1/messages", &self.message(number)).await);
        }
    }

    async fn post_batch(&self, group: Range<usize>) {
        let batch = json!({"messages": group.clone().map(|number| self.message(number)).collect::<Vec<_>>()});
        let answer = self.post("/v1/messages/batch", &batch).await;
        group.zip(answer["results"].as_array().unwrap()).for_each(|(number, result)| self.note(number, result));
    }

    async fn insert_rows(&self, group: Range<usize>) {
        let rows: Vec<_> = group.clone().map(|number| format!("('{}')", self.message(number))).collect();
        let insert = format!("INSERT INTO pending_notifications (extra) VALUES {}", rows.join(", "));
        until_answered(async || self.database.connection().await.execute_unprepared(&insert).await.ok()).await;
        group.for_each(|number| self.note(number, &Value::Null));
    }
}

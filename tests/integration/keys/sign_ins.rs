//! Wrong tokens are slowed, and right ones are not.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::{key, metric};
use crate::harness::{Answer, App, Client, Database};

async fn sign_in(client: &Client) -> Answer {
    Answer::to(client.http.post(format!("{}/console/sign-in", client.url)).form(&[("key", &client.token)])).await
}

#[tokio::test]
async fn guessing_is_slowed_and_locks_out_nobody_at_the_same_address() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let (ana, guesser) = (key(&app, "create ana --role support").await, app.with_token("rmt_guess"));
    for _ in 0..5 {
        guesser.get("/v1/messages").await.expect(401);
    }
    let began = Instant::now();
    let statuses = [guesser.get("/metrics").await, sign_in(&guesser).await, guesser.get("/console").await];
    assert_eq!(statuses.map(|answer| answer.status), [401; 3]);
    assert!(began.elapsed() >= Duration::from_millis(125 + 250 + 500));

    let flood = tokio::spawn(async move { join_all((0..100).map(|_| guesser.get("/v1/messages"))).await });
    // This instance has not seen her token before.
    assert_eq!(sign_in(&ana).await.status, 303);
    ana.get("/v1/messages").await.expect(200);
    let answers = flood.await.unwrap();
    let (turned_away, waited): (Vec<_>, Vec<_>) = answers.iter().partition(|answer| answer.status == 429);
    assert!(waited.len() >= 32 && waited.iter().all(|answer| answer.status == 401));
    assert_eq!(turned_away[0].headers["retry-after"], "1");
    assert_eq!(metric(&app, "sign_in_failures_total").await, 108);
}

//! `--quota`.

use futures_util::future::join_all;
use sea_orm::{ConnectionTrait, TransactionTrait};
use serde_json::{Value, json};

use super::{key, metric, with};
use crate::harness::{App, Database, connect, email, hours, seconds};

fn keyed(key: impl ToString) -> Value {
    with(email("ana@example.com"), json!({"idempotency_key": key.to_string()}))
}

on_both_databases! {
    async fn only_new_messages_spend_it_and_each_comes_back_a_period_later(database: &Database) {
        let app = App::start(database).await;
        let shop = key(&app, "create shop --role send --quota 3/day").await;
        let first = shop.submit(keyed("a")).await;
        shop.post("/v1/messages", keyed("a")).await.expect(200);
        shop.post("/v1/messages", with(keyed("a"), json!({"text": "Other"}))).await.expect(409);
        shop.post("/v1/messages", email("nobody")).await.expect(422);
        app.jump(hours(5)).await;
        let batch = shop.post("/v1/messages/batch", json!({"messages": (["b", "b", "c", "d", "a"].map(keyed))})).await;
        assert_eq!([0, 1, 2, 3, 4].map(|place| &batch.json["results"][place]["status"]), [202, 200, 202, 429, 200]);
        assert_eq!(batch.json["results"][3]["retry_after"], 19 * 3600);
        assert_eq!(batch.headers["retry-after"], "68400");
        assert_eq!(metric(&app, "submissions_refused_total{reason=\"over_quota\"}").await, 1);

        let app = app.restart(json!({})).await;
        let shop = app.with_token(&shop.token);
        let refused = shop.post("/v1/messages", keyed("d")).await;
        assert_eq!((refused.status, refused.headers["retry-after"].to_str().unwrap()), (429, "68400"));
        assert_eq!(shop.post("/v1/messages", keyed("a")).await.expect(200)["id"], first);
        key(&app, "create other --role send --quota 1/day").await.submit(keyed("d")).await;
        app.jump(hours(19) - seconds(1)).await;
        assert_eq!(shop.post("/v1/messages", keyed("d")).await.headers["retry-after"], "1");
        app.jump(seconds(1)).await;
        shop.submit(keyed("d")).await;
        shop.post("/v1/messages", keyed("e")).await.expect(429);
        app.jump(hours(25)).await;
        assert_eq!(database.count("remito_counters").await, 0);
    }

    async fn it_holds_exactly_when_instances_race(database: &Database) {
        let app = App::start(database).await;
        let other = app.another(json!({})).await;
        let shop = key(&app, "create shop --role send --quota 40/day").await;
        let clients = [other.with_token(&shop.token), shop];
        // Each message is offered to both instances.
        let offers = (0..200).map(|number| clients[number % 2].post("/v1/messages", keyed(number / 2)));
        let answers = join_all(offers).await;
        let with_status = |status| answers.iter().filter(|answer| answer.status == status).count();
        assert_eq!([202, 200, 429].map(with_status), [40, 40, 120]);
        assert_eq!(database.count("remito_messages").await, 40);
    }
}

#[tokio::test]
async fn a_quota_that_another_instance_holds_delays_no_other_key() {
    let Some(database) = Database::postgres().await else { return };
    let app = App::start(&database).await;
    let shop = key(&app, "create shop --role send --quota 9/day").await;
    let bank = key(&app, "create bank --role send --quota 9/day").await;
    shop.submit(keyed("a")).await;
    let connection = connect(&database.url).await;
    let holder = connection.begin().await.unwrap();
    holder.execute_unprepared("SELECT 1 FROM remito_counters FOR UPDATE").await.unwrap();
    let waiting = tokio::spawn(async move { shop.submit(keyed("b")).await });
    for number in 0..9 {
        bank.submit(keyed(number)).await;
        app.submit(keyed(number)).await;
    }
    assert!(!waiting.is_finished());
    holder.rollback().await.unwrap();
    waiting.await.unwrap();
    connection.close().await.unwrap();
    drop(app);
    database.finish().await;
}

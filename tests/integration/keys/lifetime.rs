//! Rotation, expiry, last use and the `metrics` role.

use remito::Timestamp;
use reqwest::Method;
use serde_json::json;

use super::{key, listed};
use crate::harness::{Answer, App, Client, email, eventually, hours, minutes, seconds};

async fn works(client: &Client) -> bool {
    let status = client.get("/v1/messages").await.status;
    assert!([200, 401].contains(&status), "{status}");
    status == 200
}

/// The cookie of a new console session.
async fn session(client: &Client) -> String {
    let form = client.http.post(format!("{}/console/sign-in", client.url)).form(&[("key", &client.token)]);
    Answer::to(form).await.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned()
}

async fn is_signed_in(app: &App, cookie: &str) -> bool {
    Answer::to(app.http.get(format!("{}/console", app.url)).header("cookie", cookie)).await.status == 200
}

on_both_databases! {
    async fn both_tokens_work_through_the_overlap_as_one_key(database: &Database) {
        let app = App::start(database).await;
        let old = key(&app, "create shop --role send --channels email --quota 2/week").await;
        let first = json!({"channel": "email", "to": "ana@example.com", "text": "Hi", "idempotency_key": "k"});
        let id = old.submit(first.clone()).await;
        let new = key(&app, "rotate shop --overlap 24h").await;
        assert_eq!(new.post("/v1/messages", first).await.expect(200)["id"], id);
        new.post("/v1/messages", json!({"channel": "sms", "to": "+525500000101", "text": "Hi"})).await.expect(403);
        assert_eq!(new.message(&old.submit(email("bo@example.com")).await).await["source"], "shop");
        new.post("/v1/messages", email("cy@example.com")).await.expect(429);
        assert_eq!(listed(&app).await["old_tokens"].as_array().unwrap().len(), 1);
        assert!(app.command(&["keys", "list"]).await.succeeded().contains("shop (old token)"));
        assert!(app.get("/v1/audit").await.text.contains("key_rotated"));

        app.jump(hours(23)).await;
        assert!(works(&old).await);
        app.jump(hours(1) + minutes(5)).await;
        assert_eq!((works(&old).await, works(&new).await), (false, true));
    }

    async fn a_later_rotation_can_only_shorten_an_overlap_and_revoking_ends_every_token(database: &Database) {
        let app = App::start(database).await;
        let first = key(&app, "create shop --role send").await;
        let second = key(&app, "rotate shop --overlap 1h").await;
        let third = key(&app, "rotate shop --overlap 9h").await;
        app.jump(hours(2)).await;
        assert_eq!((works(&first).await, works(&second).await), (false, true));
        let fourth = key(&app, "rotate shop --overlap 0s").await;
        assert_eq!((works(&second).await, works(&third).await), (false, false));
        let fifth = key(&app, "rotate shop").await;
        assert!(works(&fourth).await);
        app.command(&["keys", "revoke", "shop"]).await.succeeded();
        assert_eq!((works(&fourth).await, works(&fifth).await), (false, false));
        assert!(app.command(&["keys", "rotate", "shop"]).await.failed().contains("no such key"));
        assert!(works(&key(&app, "create shop --role send").await).await);
    }

    async fn a_session_ends_with_its_token_and_a_rotation_keeps_the_expiry(database: &Database) {
        let app = App::start(database).await;
        let old = key(&app, "create ana --role support --expires 5h").await;
        let new = key(&app, "rotate ana --overlap 1h").await;
        let (before, after) = (session(&old).await, session(&new).await);
        assert!(is_signed_in(&app, &before).await);
        app.jump(hours(2)).await;
        assert_eq!((is_signed_in(&app, &before).await, is_signed_in(&app, &after).await), (false, true));
        app.jump(hours(4)).await;
        assert_eq!((is_signed_in(&app, &after).await, works(&new).await), (false, false));
        assert!(works(&key(&app, "rotate ana --expires never").await).await);
        assert!(listed(&app).await["expires_at"].is_null() && !works(&new).await);
    }

    async fn a_use_is_written_at_once_and_then_once_a_minute(database: &Database) {
        let app = App::start(database).await;
        let shop = key(&app, "create shop --role send").await;
        assert!(listed(&app).await["last_used_at"].is_null());
        let stored = async || database.column::<i64>("SELECT coalesce(last_used_at, 0) FROM remito_keys").await[0];
        let is_stored = async |at: Timestamp| {
            eventually("the use is written", async || (stored().await == at.millis()).then_some(())).await;
        };
        let first = app.clock.now();
        assert!(works(&shop).await);
        is_stored(first).await;
        app.jump(seconds(10)).await;
        let second = app.clock.now();
        assert!(works(&shop).await);
        tokio::time::sleep(seconds(1) * 6 / 10).await;
        assert_eq!(stored().await, first.millis());
        app.jump(minutes(1)).await;
        is_stored(second).await;
        assert!(works(&shop).await);
        let (third, app) = (app.clock.now(), app.restart(json!({})).await);
        assert_eq!(listed(&app).await["last_used_at"], third.to_string());
    }

    async fn a_metrics_key_reads_the_metrics_and_nothing_else(database: &Database) {
        let app = App::start(database).await;
        let scraper = key(&app, "create prometheus --role metrics").await;
        let id = app.submit(email("ana@example.com")).await;
        assert!(scraper.get("/metrics").await.text.contains("remito_messages{"));
        for path in ["/v1/messages", &format!("/v1/messages/{id}"), "/v1/trace?q=x", "/v1/batches/b", "/v1/replies", "/v1/stats", "/console"] {
            assert_eq!(scraper.get(path).await.status, 403, "{path}");
        }
        for path in ["/v1/messages", &format!("/v1/messages/{id}/cancel")] {
            assert_eq!(Answer::to(scraper.request(Method::POST, path)).await.status, 403, "{path}");
        }
    }
}

#[tokio::test]
async fn a_flag_that_makes_no_sense_is_named() {
    let database = crate::harness::Database::sqlite();
    let app = App::start(&database).await;
    for (flags, named) in [
        ("--role send --quota 3", "--quota"),
        ("--role send --channels email,fax", "--channels"),
        ("--role send --from a@", "--from"),
        ("--role send --expires soon", "--expires"),
        ("--role send --expires 2020-01-31", "expires: must be after now"),
        ("--role support --quota 3/day", "role: must be one that submits"),
    ] {
        let words: Vec<_> = ["keys", "create", "shop"].into_iter().chain(flags.split(' ')).collect();
        assert!(app.command(&words).await.failed().contains(named), "{flags}");
    }
}

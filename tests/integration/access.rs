//! What each role may do and see.

use reqwest::Method;
use serde_json::json;

use crate::harness::{Answer, App, email};

on_both_databases! {
    async fn each_role_has_its_own_routes(database: &Database) {
        let app = App::start(database).await;
        let (send, support) = (app.key("shop", "send").await, app.key("desk", "support").await);
        let id = send.submit(email("ana@example.com")).await;
        app.settle().await;
        let resend = format!("/v1/messages/{id}/resend");
        let routes = [
            (Method::POST, "/v1/messages", email("a@example.com"), [true, false]),
            (Method::POST, "/v1/messages/batch", json!({"messages": []}), [true, false]),
            (Method::POST, "/v1/messages/cancel", json!({"external_id": "x"}), [true, false]),
            (Method::GET, "/v1/trace?q=x", json!({}), [true, true]),
            (Method::POST, &resend, json!({}), [false, true]),
            (Method::POST, "/v1/suppressions", json!({"recipient": "b@example.com"}), [false, true]),
            (Method::GET, "/v1/suppressions", json!({}), [false, true]),
            (Method::GET, "/v1/stats", json!({}), [false, true]),
            (Method::GET, "/v1/audit", json!({}), [false, true]),
            (Method::POST, "/v1/reconcile", json!({}), [false, false]),
            (Method::POST, "/v1/dead-letters/replay", json!({}), [false, false]),
            (Method::POST, "/v1/providers/main/pause", json!({}), [false, false]),
        ];
        for (method, path, body, [by_send, by_support]) in routes {
            let stranger = app.with_token("rmt_guess");
            for (client, allowed, refusal) in [(&send, by_send, 403), (&support, by_support, 403), (&stranger, false, 401), (&app, true, 0)] {
                let status = Answer::to(client.request(method.clone(), path).json(&body)).await.status;
                assert!(if allowed { status < 300 } else { status == refusal }, "{method} {path} gave {status}");
            }
        }
        for path in ["/healthz", "/readyz"] {
            Answer::to(app.http.get(format!("{}{path}", app.url))).await.expect(200);
        }
    }

    async fn a_sender_sees_only_its_own_messages(database: &Database) {
        let app = App::start(database).await;
        let (shop, bank) = (app.key("shop", "send").await, app.key("bank", "send").await);
        let id = shop.submit(email("ana@example.com")).await;
        assert_eq!(shop.message(&id).await["source"], "shop");
        bank.get(&format!("/v1/messages/{id}")).await.expect(404);
        bank.post(&format!("/v1/messages/{id}/cancel"), json!({})).await.expect(404);
        bank.get("/v1/messages?source=shop").await.expect(403);
        assert_eq!(bank.get("/v1/messages").await.expect(200)["messages"], json!([]));
        assert_eq!((bank.trace("ana@example.com").await.len(), shop.trace("ana@example.com").await.len()), (0, 1));
    }

    async fn support_never_sees_content_even_when_a_provider_quotes_it(database: &Database) {
        let app = App::start(database).await;
        let code = json!({"channel": "email", "to": "silent@example.com", "subject": "Code 481516", "text": "Your code is 481516"});
        let id = app.submit(code).await;
        app.reaches(&id, "QUEUED").await;
        let data = json!({"reference": id, "detail": "550 spam: 481516 in \"Code 481516\""});
        app.webhook(json!({"type": "message.bounced", "data": data})).await.expect(200);
        assert_eq!(app.message(&id).await["text"], "Your code is 481516");
        let support = app.key("desk", "support").await;
        for path in [format!("/v1/messages/{id}"), format!("/v1/trace?q={id}"), "/v1/messages".to_owned()] {
            let seen = support.get(&path).await.text;
            assert!(seen.contains(&id) && !seen.contains("481516"), "{seen}");
        }
    }

    async fn a_key_is_kept_as_a_hash_and_ends_when_revoked(database: &Database) {
        let app = App::start(database).await;
        let shop = app.key("shop", "send").await;
        shop.submit(email("ana@example.com")).await;
        let [stored] = &database.column::<String>("SELECT token_hash FROM remito_keys").await[..] else { panic!() };
        assert!(!shop.token.contains(stored));
        app.with_token(stored).get("/v1/messages").await.expect(401);
        app.command(&["keys", "revoke", "shop"]).await.succeeded();
        shop.get("/v1/messages").await.expect(401);
    }
}

//! What each role may do and see.

use serde_json::json;

use crate::harness::{App, email};

on_both_databases! {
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

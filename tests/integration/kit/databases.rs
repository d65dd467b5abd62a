//! Which databases the test server takes.

use serde_json::json;

use super::{TestServer, on, test_server};
use crate::harness::{App, Database, Ran, email, remito};
use crate::releases::install_first_release;

async fn refusal(database: &Database) -> String {
    Ran::of(&mut on(database, test_server())).await.failed()
}

on_both_databases! {
    async fn one_that_a_real_service_has_used_is_refused_and_left_alone(database: &Database) {
        let app = App::start(database).await;
        assert!(refusal(database).await.contains("may be a real database"));
        let id = app.submit(email("ana@example.com")).await;
        app.reaches(&id, "SENT").await;
        assert!(refusal(database).await.contains("remito_messages has rows"));
        assert_eq!(app.standing(&id).await, "SENT");
    }

    async fn an_older_versions_is_refused_and_not_upgraded(database: &Database) {
        install_first_release(database).await;
        assert!(refusal(database).await.contains("older version"));
        assert_eq!(database.count("remito_migrations").await, 1);
    }

    async fn one_with_rows_waiting_for_a_first_start_is_refused(database: &Database) {
        database.run(&Ran::of(on(database, remito()).args(["schema", "pending"])).await.succeeded()).await;
        database.run("INSERT INTO pending_notifications (channel) VALUES ('sms')").await;
        assert!(refusal(database).await.contains("pending_notifications has rows"));
        assert_eq!(database.count("pending_notifications").await, 1);
    }

    async fn one_with_only_keys_is_taken_and_is_emptied_at_the_next_start(database: &Database) {
        let token = Ran::of(on(database, remito()).args(["keys", "create", "shop", "--role", "send"])).await.succeeded();
        for _ in 0..2 {
            let server = TestServer::on(database).await;
            assert_eq!(database.count("remito_messages").await, 0);
            server.with_token(token.trim()).submit(email("ana@example.com")).await;
            server.stop().await;
        }
    }

    async fn once_a_real_service_starts_on_it_a_reset_deletes_nothing(database: &Database) {
        let server = TestServer::on(database).await;
        let app = App::start(database).await;
        app.post("/v1/suppressions", json!({"recipient": "ana@example.com"})).await.expect(201);
        let refused = server.post("/sandbox/reset", json!({})).await.expect(503);
        assert!(refused["detail"].as_str().unwrap().contains("may be a real database"), "{refused}");
        server.get("/v1/stats").await.expect(503);
        server.stop().await;
        assert_eq!(database.count("remito_suppressions").await, 1);
    }
}

//! Dead letters going back to the queue: staggered, previewed, stopped and queued behind each other.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{App, Database, email, eventually, hours, minutes, seconds};

const STAGGER: Duration = Duration::from_millis(200);

/// A service with batches of four, and this many exhausted messages that would now be delivered.
pub async fn with_dead_letters(database: &Database, count: usize) -> (App, Vec<String>) {
    let settings = json!({
        "retry": {"max_attempts": 1, "transport_retries": 0}, "breaker": {"failures": 100}, "replay": {"batch_size": 4},
    });
    let app = App::with(database, settings).await;
    app.sandbox.change_faults(|faults| faults.fail = 1.0).await;
    let ids = app.submit_all((0..count).map(|n| email(&format!("user{n}@example.com")))).await;
    app.settle().await;
    app.sandbox.change_faults(|faults| faults.fail = 0.0).await;
    assert_eq!(app.count("DEAD_LETTER").await, count as u64);
    (app, ids)
}

async fn start(app: &App, request: Value) -> String {
    format!("/v1/replays/{}", app.post("/v1/dead-letters/replay", request).await.expect(202)["id"].as_str().unwrap())
}

/// Moves on by so many staggers. A reconciliation releases any batch that has come due.
async fn let_leave(app: &App, messages: usize) {
    for _ in 0..messages {
        app.jump(STAGGER).await;
        app.reconcile().await;
        app.settle().await;
    }
}

on_both_databases! {
    async fn replays_leave_one_stagger_apart_in_turn_and_survive_a_restart(database: &Database) {
        let (app, ids) = with_dead_letters(database, 10).await;
        let preview = app.post("/v1/dead-letters/replay", json!({"dry_run": true})).await.expect(200);
        assert_eq!((&preview["count"], &preview["seconds"], app.count("DEAD_LETTER").await), (&json!(10), &json!(2), 10));

        let (first, second) = (start(&app, json!({"limit": 6})).await, start(&app, json!({})).await);
        let queued = app.get(&second).await.expect(200);
        assert_eq!((&queued["count"], &queued["status"]), (&json!(4), &json!("waiting")));
        let_leave(&app, 2).await;
        let app = app.restart(json!({})).await;
        let_leave(&app, 9).await;

        let ledger = app.sandbox.ledger();
        assert_eq!(ledger.iter().map(|entry| &entry.reference).collect::<Vec<_>>(), ids.iter().collect::<Vec<_>>());
        assert!(ledger.windows(2).all(|pair| pair[1].at == pair[0].at + STAGGER));
        for replay in [first, second] {
            assert_eq!(app.get(&replay).await.expect(200)["status"], "done");
            app.post(&format!("{replay}/stop"), json!({})).await.expect(409);
        }
    }

    async fn stopping_returns_what_has_not_left(database: &Database) {
        let (app, ids) = with_dead_letters(database, 10).await;
        let replay = start(&app, json!({})).await;
        let_leave(&app, 1).await;
        let stopped = app.post(&format!("{replay}/stop"), json!({})).await.expect(200);
        assert_eq!((&stopped["status"], &stopped["released"]), (&json!("stopped"), &json!(2)));
        app.jump(minutes(1)).await;
        assert_eq!((app.count("SENT").await, app.count("DEAD_LETTER").await), (2, 8));
        assert_eq!(app.standing(&ids[2]).await, "DEAD_LETTER/exhausted");
        assert_eq!(app.post("/v1/dead-letters/replay", json!({"dry_run": true})).await.expect(200)["count"], 8);
    }

    async fn what_a_stop_left_is_replayed_only_when_a_person_asks(database: &Database) {
        let (app, ids) = with_dead_letters(database, 10).await;
        let replay = start(&app, json!({})).await;
        app.settle().await;
        // One has left, three are in the queue, and six were never released.
        app.post(&format!("{replay}/stop"), json!({})).await.expect(200);
        app.jump(hours(24)).await;
        let app = app.restart(json!({"replay": {"schedule": "* * * * * *", "stagger": "0s"}})).await;
        let witness = app.submit(email("fail@example.com")).await;
        eventually("the schedule runs", async || app.timeline(&witness).await.contains("replayed").then_some(())).await;
        for id in &ids[1..] {
            assert_eq!(app.standing(id).await, "DEAD_LETTER/exhausted");
        }
        start(&app, json!({"ids": ids})).await;
        app.reaches(&ids[9], "SENT").await;
    }

    async fn a_request_with_a_preview_takes_only_what_that_counted_and_only_once(database: &Database) {
        let (app, _) = with_dead_letters(database, 3).await;
        let preview = app.post("/v1/dead-letters/replay", json!({"dry_run": true})).await.expect(200)["preview"].take();
        app.reaches(&app.submit(email("fail@example.com")).await, "DEAD_LETTER/exhausted").await;
        let replay = start(&app, json!({"preview": preview})).await;
        app.post("/v1/dead-letters/replay", json!({"preview": preview})).await.expect(409);
        let_leave(&app, 3).await;
        let ended = app.get(&replay).await.expect(200);
        assert_eq!(json!([ended["count"], ended["outcomes"]["delivered"]]), json!([3, 3]));
        let from_the_future = json!({"preview": uuid::Uuid::max()});
        assert_eq!(app.post("/v1/dead-letters/replay", from_the_future).await.field_at_fault(422), "preview");
    }

    async fn the_next_batch_waits_for_a_healthy_provider(database: &Database) {
        let (app, _) = with_dead_letters(database, 6).await;
        let replay = start(&app, json!({})).await;
        let_leave(&app, 3).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.jump(minutes(5)).await;
        assert_eq!(app.get(&replay).await.expect(200)["released"], 4);
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        let_leave(&app, 3).await;
        assert_eq!(app.count("SENT").await, 6);
    }

    async fn only_the_exhausted_are_taken_unless_named_and_never_one_that_was_resent(database: &Database) {
        let (app, ids) = with_dead_letters(database, 2).await;
        app.reaches(&app.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
        app.post("/v1/messages", email("a@gmial.com")).await.expect(422);
        app.post(&format!("/v1/messages/{}/resend", ids[0]), json!({})).await.expect(202);
        for (request, count) in [
            (json!({"dry_run": true}), 1),
            (json!({"dry_run": true, "reasons": ["exhausted", "rejected"]}), 2),
            (json!({"dry_run": true, "reasons": ["rejected"], "error": "500"}), 0),
            (json!({"dry_run": true, "ids": [ids[0]]}), 0),
            (json!({"dry_run": true, "ids": []}), 0),
        ] {
            assert_eq!(app.post("/v1/dead-letters/replay", request.clone()).await.expect(200)["count"], count, "{request}");
        }
    }

    async fn automatic_replays_wait_longer_each_time_and_then_end(database: &Database) {
        // With a stagger, one replay would keep the next waiting for as long as the clock stands still.
        let replay = json!({"schedule": "* * * * * *", "stagger": "0s"});
        let settings = json!({"retry": {"max_attempts": 1, "transport_retries": 0}, "replay": replay});
        let app = App::with(database, settings).await;
        let id = app.submit(email("fail@example.com")).await;
        let attempts = async || app.outcomes(&id).await.matches("failed").count();
        for (calls, wait) in [(2, hours(1)), (3, hours(4)), (4, hours(1000))] {
            eventually("it is replayed", async || (attempts().await >= calls).then_some(())).await;
            app.jump(wait - seconds(1)).await;
            // Its replay shows that the schedule has run, and passed the first message over.
            let witness = app.submit(email(&format!("flaky+{calls}@example.org"))).await;
            eventually("the schedule runs", async || app.timeline(&witness).await.contains("replayed").then_some(())).await;
            assert_eq!(attempts().await, calls);
            app.jump(seconds(1)).await;
        }
    }

    async fn an_ended_replay_is_forgotten_with_the_messages_of_its_time(database: &Database) {
        let (app, _) = with_dead_letters(database, 1).await;
        let replay = start(&app, json!({})).await;
        let_leave(&app, 2).await;
        app.jump(hours(24 * 89)).await;
        assert_eq!(app.get(&replay).await.expect(200)["status"], "done");
        app.jump(hours(24 * 2)).await;
        app.get(&replay).await.expect(404);
    }
}

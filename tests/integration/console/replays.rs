//! A replay, from its preview to its end.

use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{App, email, hours, seconds};
use crate::replay::with_dead_letters;

const PREVIEW: &str = "/console/dead-letters/replay?reason=exhausted";

/// Each second has a reconciliation, which releases any batch that has come due.
async fn after(app: &App, count: u64) -> Page {
    for _ in 0..count {
        app.jump(seconds(1)).await;
        app.reconcile().await;
        app.settle().await;
    }
    Page::new(app.get("/console/dead-letters").await)
}

async fn replays(app: &App) -> usize {
    app.get("/v1/replays").await.expect(200)["replays"].as_array().unwrap().len()
}

on_both_databases! {
    async fn one_preview_starts_one_replay_however_often_and_by_whoever_it_is_posted(database: &Database) {
        let (app, _) = with_dead_letters(database, 10).await;
        let (mut admin, mut omar) = (Visitor::signed_in(&app).await, Visitor::signed_in(&app.key("omar", "admin").await).await);
        let (preview, omars) = (admin.open(PREVIEW).await, omar.open(PREVIEW).await);
        let (mut again, limit) = (admin.clone(), [("limit", "3")]);
        let clicks = tokio::join!(admin.submit(&preview, "/replays", &limit), again.submit(&preview, "/replays", &limit));
        let both = clicks.0.text + &clicks.1.text;
        assert!(both.contains("You started a replay of 3 messages") && both.contains("No second replay"), "{both}");
        after(&app, 2).await.says("All delivered 3 messages: 3 delivered");
        omar.submit(&omars, "/replays", &[]).await.says("No second replay was started: admin had already started one");
        assert_eq!((replays(&app).await, app.count("SENT").await), (1, 3));

        let rest = omar.open(PREVIEW).await;
        omar.submit(rest.says("Messages 7"), "/replays", &[]).await.says("You started a replay of 7 messages");
    }

    async fn a_stop_says_what_it_did_and_adds_no_failures(database: &Database) {
        let (app, _) = with_dead_letters(database, 10).await;
        let (mut admin, mut omar) = (Visitor::signed_in(&app).await, Visitor::signed_in(&app.key("omar", "admin").await).await);
        let failures = async || {
            let metrics = app.get("/metrics").await.text;
            let counters = metrics.lines().filter(|line| line.contains("_total{") && line.contains("DEAD_LETTER"));
            counters.map(str::to_owned).collect::<Vec<_>>()
        };
        let (preview, before) = (admin.open(PREVIEW).await, failures().await);
        let running = admin.submit(&preview, "/replays", &[]).await;
        app.settle().await;
        let omars = omar.open("/console/dead-letters").await;
        omars.says("10 messages: 1 delivered, 3 in the queue, 6 still to come");
        let stopped = admin.submit(&running, "/stop", &[]).await;
        stopped.says("9 messages had not been tried").says("Stopped 10 messages: 1 delivered, 9 not tried").says("Out of attempts 9");
        omar.submit(&omars, "/stop", &[]).await.says("Nothing was changed: admin had already stopped that replay");
        admin.open("/console/overview").await.says("Failures 10 10 dead").says("Messages closed 11");
        assert!(!before.is_empty() && failures().await == before, "{before:?}");
    }

    async fn progress_goes_by_outcome_and_the_time_left_by_the_rate_and_a_pause(database: &Database) {
        let (app, _) = with_dead_letters(database, 20).await;
        let slow = json!({"providers": {"main": {"rate": 1, "burst": 1}}, "replay": {"batch_size": 100, "stagger": "0s"}});
        let app = app.restart(slow).await;
        let mut admin = Visitor::signed_in(&app).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        let preview = admin.open(PREVIEW).await;
        preview.says("Messages 20 Takes about 20 s").says("Nothing is being sent through main now");
        let waiting = admin.submit(&preview, "/replays", &[]).await;
        waiting.says("A replay is waiting").says("nothing is being sent through main now. After that it takes about 20 s");

        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        let page = after(&app, 5).await;
        let sent = app.count("SENT").await;
        assert!((4..10).contains(&sent), "{sent}");
        page.says(&format!("20 messages: {sent} delivered, {0} in the queue About {0} s of sending left", 20 - sent));
        assert!(page.html.contains(&format!("<progress max=\"20\" value=\"{sent}\"")));
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        after(&app, 1).await.says("nothing is being sent through main now").lacks("of sending left");
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        after(&app, 20).await.says("All delivered 20 messages: 20 delivered").lacks("<progress");
        admin.submit(&waiting, "/stop", &[]).await.says("Nothing was stopped");
    }

    async fn a_replay_ends_as_its_messages_did_and_is_found_by_its_filters(database: &Database) {
        let (app, _) = with_dead_letters(database, 2).await;
        app.reaches(&app.submit(email("fail@example.com")).await, "DEAD_LETTER/exhausted").await;
        app.reaches(&app.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
        app.post("/v1/dead-letters/replay", json!({"reasons": ["rejected"], "channel": "email"})).await.expect(202);
        after(&app, 1).await.says("None delivered 1 message: 1 failed again");
        app.jump(hours(48)).await;
        let today = &app.clock.now().to_string()[..10];
        app.post("/v1/dead-letters/replay", json!({"source": "admin"})).await.expect(202);
        after(&app, 2).await.says("Partly delivered 3 messages: 2 delivered, 1 failed again");

        let mut marta = Visitor::support(&app).await;
        let all = marta.open("/console/dead-letters").await.link("All replays");
        marta.open(&all).await.says("None delivered").says("Partly delivered");
        marta.open(&format!("{all}?from={today}")).await.says("Partly delivered").lacks("None delivered");
        marta.open(&format!("{all}?channel=sms")).await.says("Partly delivered").lacks("None delivered");
        marta.open(&format!("{all}?source=shop")).await.says("None delivered").lacks("Partly delivered");
        marta.open(&format!("{all}?source=shop&channel=sms")).await.says("No replays here");
    }

    async fn the_list_of_replays_keeps_its_filter_from_page_to_page(database: &Database) {
        let app = App::start(database).await;
        for channel in ["sms", "email"].into_iter().chain(["sms"; 50]) {
            app.post("/v1/dead-letters/replay", json!({"channel": channel})).await.expect(202);
        }
        let mut marta = Visitor::support(&app).await;
        let first = marta.open("/console/replays?channel=sms").await;
        let second = marta.open(&first.link("Show older")).await;
        assert_eq!([&first, second.lacks("Show older")].map(|page| page.text.matches("Nothing was sent").count()), [50, 1]);
    }
}

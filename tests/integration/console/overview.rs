//! The page for whoever is on call.

use remito::sandbox::Outage;
use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{App, email, hours, minutes, seconds};

async fn overview(app: &App) -> Page {
    Page::new(app.get("/console/overview").await)
}

on_both_databases! {
    async fn the_diagram_and_the_queues_link_to_their_messages(database: &Database) {
        let app = App::start(database).await;
        let mut later = email("later@example.com");
        (later["send_at"], later["priority"]) = (json!("2099-01-01T09:00:00Z"), json!("low"));
        app.submit_all([later, email("ana@example.com"), email("bea@example.com"), email("bounce@example.com")]).await;
        app.settle().await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/overview").await;
        page.says("Nothing is holding messages up").says("Low 1 None ready").says("Last webhook just now");
        marta.open(&page.link("Delivered 2 SENT")).await.says("ana@").says("bea@").lacks("bounce@");
        marta.open(&page.link("Bounced 1 BOUNCED")).await.says("bounce@").lacks("ana@");
        marta.open(&page.link("Low")).await.says("later@");
        marta.open(&page.link("Critical")).await.says("No messages here");
    }

    async fn the_plots_cover_the_last_hour_and_the_last_day(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.submit_all(["ana", "bea", "bounce", "reject"].map(|name| email(&format!("{name}@example.com")))).await;
        app.jump(seconds(4)).await;
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);
        app.settle().await;
        let day = async || Page::new(app.get("/console/overview?span=day").await);
        for page in [overview(&app).await, day().await] {
            page.says("Messages closed 4 2 delivered, 2 not").says("Failures 2 1 dead, 1 bounced");
            page.says("Time to delivery 4 s on average; 95% within 5 s");
        }
        app.jump(minutes(61)).await;
        overview(&app).await.says("Messages closed 0").says("nothing was delivered");
        day().await.says("Messages closed 4");
        app.clock.advance(hours(24));
        day().await.says("Messages closed 0");
    }

    async fn it_tells_the_providers_trouble_from_our_keys(database: &Database) {
        let app = App::with(database, json!({"retry": {"transport_retries": 0}})).await;
        for (outage, messages, sides, finding) in [
            (Outage::Unauthorized, 1, "Our side Working Providers No trouble seen Our keys Refused", "refused by main"),
            (Outage::Unavailable, 1, "Our side Working Providers Struggling Our keys None refused", "The last call to main failed"),
            (Outage::Unavailable, 6, "Our side Working Providers Failing Our keys None refused", "Next probe in 1 s"),
            (Outage::Throttle, 1, "Our side Working Providers Struggling Our keys None refused", "asked us to slow down"),
        ] {
            app.clock.advance(seconds(1));
            app.sandbox.change_faults(|faults| faults.outage = Some(outage)).await;
            app.submit_all((0..messages).map(|n| email(&format!("player{n}@example.com")))).await;
            app.settle().await;
            overview(&app).await.says(sides).says(finding);
            app.sandbox.change_faults(|faults| faults.outage = None).await;
            app.pass(seconds(60), seconds(20)).await;
            overview(&app).await.says("Nothing is holding messages up");
        }
    }

    async fn silent_webhooks_a_backlog_and_an_idle_reconciler_are_our_own_trouble(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 0.01, "burst": 1}}})).await;
        app.queued("unheard").await;
        overview(&app).await.says("Our side Working");
        app.jump(minutes(6)).await;
        overview(&app).await.says("Our side Needs a look").says("No webhook has come from main");
        app.submit_all(vec![email("ana@example.com"); 4]).await;
        app.settle().await;
        overview(&app).await.says("Our side Working");
        app.jump(minutes(3)).await;
        overview(&app).await.says("Messages are leaving, but the oldest has been ready for 3 min");
        app.clock.advance(hours(1));
        overview(&app).await.says("The reconciler has not run for 1 h");
    }

    async fn an_admin_pauses_resumes_and_reconciles_on_the_record(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app.key("omar", "admin").await).await;
        let page = admin.open("/console/overview").await;
        let page = admin.submit(&page, "/main/pause", &[("reason", "<b>wrong template</b>")]).await;
        page.says("Our side Stopped").says("<b>wrong template</b>").says("omar paused main");
        let id = app.submit(email("ana@example.com")).await;
        app.jump(seconds(5)).await;
        assert_eq!(app.standing(&id).await, "PENDING");
        let page = admin.submit(&page, "/main/resume", &[]).await;
        app.reaches(&id, "SENT").await;
        admin.submit(&page, "/reconcile", &[]).await.says("omar resumed main").says("Nothing to mend · By omar");
    }
}

//! The page for whoever is on call.

use remito::sandbox::Outage;
use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::fault_scopes::with_backup;
use crate::harness::{Answer, App, email, hours, minutes, seconds};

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
        page.says("Nothing is holding messages up").says("Low 0 None ready 1").says("Last report just now");
        page.says("Waiting 0 and 1 scheduled");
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
            (Outage::Unavailable, 6, "Our side Working Providers Failing Our keys None refused", "Next test call in 1 s"),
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

    async fn a_provider_whose_messages_expired_is_a_warning_until_a_call_succeeds(database: &Database) {
        let app = App::with(database, json!({"retry": {"transport_retries": 0}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        let mut code = email("");
        code["expires_at"] = json!(app.time_in(minutes(1)));
        app.submit_all((0..6).map(|n| { code["to"] = json!(format!("player{n}@example.com")); code.clone() })).await;
        app.pass(minutes(10), seconds(30)).await;
        assert_eq!(app.count("DEAD_LETTER").await, 6);
        overview(&app).await.says("main").says("has accepted no message since").lacks("No trouble seen").lacks("Healthy");
        assert_eq!(app.provider("main").await["last_call_failed"], true);

        let mut admin = Visitor::signed_in(&app).await;
        let page = admin.open("/console/overview").await;
        let paused = admin.submit(&page, "/main/pause", &[("reason", "it is down")]).await;
        paused.says("main Paused Last call failed").lacks("No trouble seen");
        admin.submit(&paused, "/main/resume", &[]).await.says("Its last call before that had failed").lacks("Healthy");
        app.sandbox.change_faults(|faults| faults.outage = None).await;
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        app.settle().await;
        overview(&app).await.says("Nothing is holding messages up").says("No trouble seen").says("main Healthy");
    }

    async fn it_says_that_the_backup_carries_the_messages_for_as_long_as_that_is_so(database: &Database) {
        let (app, _backup) = with_backup(database, json!({"retry": {"transport_retries": 0}})).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(Outage::Unavailable)).await;
        app.submit_all((0..8).map(|n| email(&format!("player{n}@example.com")))).await;
        app.pass(seconds(20), seconds(5)).await;
        app.submit(email("ana@example.com")).await;
        app.pass(seconds(20), seconds(5)).await;
        assert_eq!(app.count("SENT").await, 9);
        let page = overview(&app).await;
        page.says("A backup provider is carrying the messages").says("go through backup instead").lacks("held up");
        let spanish = app.request(reqwest::Method::GET, "/console/overview").header("accept-language", "es");
        Page::new(Answer::to(spanish).await).says("Sus mensajes salen por backup").says("El proveedor tuvo");
    }

    async fn a_stale_page_neither_overwrites_a_pause_nor_lifts_another(database: &Database) {
        let app = App::start(database).await;
        let (mut admin, mut omar) = (Visitor::signed_in(&app).await, Visitor::signed_in(&app.key("omar", "admin").await).await);
        let (healthy, omars) = (admin.open("/console/overview").await, omar.open("/console/overview").await);
        let omars_paused = omar.submit(&omars, "/main/pause", &[("reason", "wrong template")]).await;
        let paused = admin.submit(&healthy, "/main/pause", &[("reason", "maintenance")]).await;
        paused.says("Nothing was changed: omar had already paused main").says("“wrong template”").lacks("maintenance");

        omar.submit(&omars_paused, "/main/resume", &[]).await.says("You resumed main");
        admin.submit(&paused, "/main/resume", &[]).await.says("Nothing was changed: main had already been resumed");
        let running = omar.open("/console/overview").await;
        omar.submit(&running, "/main/pause", &[("reason", "a leaked key")]).await;
        let page = admin.submit(&paused, "/main/resume", &[]).await;
        page.says("main was not resumed").says("a leaked key").lacks("admin resumed").lacks("admin paused");
        assert_eq!(app.provider("main").await["pause"]["reason"], "a leaked key");
    }

    async fn silent_webhooks_a_backlog_and_an_idle_reconciler_are_our_own_trouble(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 0.01, "burst": 1}}})).await;
        app.queued("unheard").await;
        overview(&app).await.says("Our side Working");
        app.jump(minutes(6)).await;
        overview(&app).await.says("Our side Needs a look").says("No delivery report has come from main");
        app.submit_all(vec![email("ana@example.com"); 4]).await;
        app.settle().await;
        overview(&app).await.says("Our side Working");
        app.jump(minutes(3)).await;
        overview(&app).await.says("Messages are leaving, but the oldest has been ready for 3 min");
        app.clock.advance(hours(1));
        overview(&app).await.says("has not checked for lost reports and interrupted sends for 1 h");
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

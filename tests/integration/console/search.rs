//! The one search box.

use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{App, email, hours};

on_both_databases! {
    async fn anything_pasted_shows_a_single_matchs_timeline_at_once(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(json!({"channel": "sms", "to": "+525500000101", "text": "Hello", "external_id": "812"})).await;
        let correlation_id = app.reaches(&id, "SENT").await["correlation_id"].as_str().unwrap().to_owned();
        let mut marta = Visitor::support(&app).await;
        for pasted in [&format!(" {} ", id.to_uppercase()), &format!("\"{correlation_id}\""), "#812", "tel:+52 1 (55) 0000-0101"] {
            marta.search(pasted).await.says("Their carrier confirmed delivery").says(&id).says("Accepted by main");
        }
        let by_token = Page::new(app.get(&format!("/console/trace?q={correlation_id}")).await);
        by_token.has_status(200).says("PENDING").says("QUEUED").says("SENT").says(&correlation_id);
    }

    async fn many_matches_are_listed_with_their_sentences_and_go_on_to_older_ones(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@example.com");
        (message["send_at"], message["external_id"]) = (json!("2099-01-01T09:00:00Z"), json!("Order-7"));
        let ids = app.submit_all(vec![message; 52]).await;
        let mut marta = Visitor::support(&app).await;
        for query in ["ANA@example.com", "Order-7"] {
            let first = marta.search(query).await;
            first.says("It is scheduled to leave on 1 Jan 2099 at 09:00");
            let rest = marta.open(&first.link("Show older")).await;
            rest.lacks("Show older");
            let shown = |page: &Page| ids.iter().filter(|id| page.html.contains(&format!("messages/{id}"))).count();
            assert_eq!((shown(&first), shown(&rest)), (50, 2));
        }
    }

    async fn every_address_number_and_id_in_a_paste_is_tried(database: &Database) {
        let app = App::start(database).await;
        let mail = app.submit(email("carla@example.com")).await;
        let sms = app.submit(json!({"channel": "sms", "to": "+34612345678", "text": "Hi", "external_id": "100245"})).await;
        let order = app.submit(json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "external_id": "Ord-7a2B"})).await;
        let mut marta = Visitor::support(&app).await;
        for (paste, searched_for, id) in [
            ("Carla Ruiz (carla@example.com)", "Address carla@example.com", &mail),
            ("Email: carla@example.com", "Address carla@example.com", &mail),
            ("[mailto:carla@example.com]", "Address carla@example.com", &mail),
            ("“carla@example.com”", "Address carla@example.com", &mail),
            ("\"+34 612 34 56 78\"", "Number +34612345678", &sms),
            ("Order #100245", "ID 100245", &sms),
            ("ord-7a2b", "ID ord-7a2b", &order),
        ] {
            marta.search(paste).await.says(searched_for).says(id);
            assert_eq!(app.trace(paste).await[0]["id"], **id, "{paste}");
        }
        let all = marta.search("I am carla@example.com, tel. +34 612 34 56 78. Where is ORD-7A2B?").await;
        assert!([mail, sms, order].iter().all(|id| all.html.contains(id)), "{}", all.text);
        marta.search("Carla Ruiz").await.says("Names and subjects are not searched");
    }

    async fn finding_nothing_is_not_taken_for_proof(database: &Database) {
        let app = App::start(database).await;
        let invalid = app.post("/v1/messages", json!({"channel": "sms", "to": "55 1234 5678", "text": "Hi"})).await.expect(422);
        app.reaches(&app.submit(email("bounce@example.com")).await, "BOUNCED/hard").await;
        app.reaches(&app.submit(email("ana@example.com")).await, "SENT").await;
        for erased in ["bounce@example.com", "ana@example.com"] {
            app.command(&["erase", erased]).await.succeeded();
        }
        let mut marta = Visitor::support(&app).await;
        marta.search("+52 55 1234 5678").await.says(invalid["id"].as_str().unwrap()).says("lacks its country code");
        let mut admin = Visitor::signed_in(&app).await;
        let form = admin.open("/console/admin/erasure").await;
        admin.submit(&form, "/dry-run", &[("recipient", "+52 55 1234 5678")]).await.says("with no country code: 55 1234 5678");
        marta.search("bounce@example.com").await.says("The data of bounce@example.com was erased on request");
        marta.search("ana@example.com").await.says("does not prove that nothing was sent").lacks("never asked");
    }

    async fn the_verdict_is_about_whoever_was_searched_for(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 1000}}})).await;
        app.post("/v1/suppressions", json!({"recipient": "ben@example.com"})).await.expect(201);
        let mut message = email("ana@example.com");
        message["cc"] = json!(["ben@example.com", "cruz@example.com"]);
        let ids = app.submit_all(vec![message; 52]).await;
        for id in &ids {
            app.reaches(id, "SENT").await;
        }
        let mut marta = Visitor::support(&app).await;
        let (left_out, count) = ("No copy was sent to ben@example.com", |page: &Page, words| page.text.matches(words).count());
        let first = marta.search("ben@example.com").await;
        let rest = marta.open(&first.lacks("mail server accepted").link("Show older")).await;
        assert_eq!((count(&first, left_out), count(&rest, left_out)), (50, 2));
        assert_eq!(count(&marta.open(&first.link("Suppressed")).await, left_out), 50);
        marta.open(&first.link("Delivered")).await.says("None of the messages found fits this view");
        let one = marta.open(&first.link(left_out)).await;
        one.says(left_out).lacks("/resend");
        marta.open(&one.link("See it for the main recipient")).await.says("Their mail server accepted it");

        let data = json!({"reference": ids[51], "recipient": "cruz@example.com", "bounce": "hard"});
        app.webhook(json!({"type": "message.bounced", "data": data})).await.expect(200);
        let cruz = marta.search("cruz@example.com").await;
        assert_eq!((count(&cruz, "The copy for cruz@example.com bounced"), count(&cruz, "has said nothing of that copy")), (1, 49));
    }

    async fn filters_live_in_the_address_and_outlast_tabs(database: &Database) {
        let app = App::start(database).await;
        let day = |at: remito::Timestamp| at.to_string()[..10].to_owned();
        let (first_day, early) = (day(app.clock.now()), app.key("shop", "send").await.submit(email("ana@example.com")).await);
        app.reaches(&early, "SENT").await;
        app.jump(hours(48)).await;
        let late = app.submit(email("ana@example.com")).await;
        app.reaches(&late, "SENT").await;
        let mut marta = Visitor::support(&app).await;
        for list in ["/console/messages?", "/console/person?q=ana@example.com&"] {
            for (filter, shown, hidden) in [(format!("to={first_day}"), &early, &late), (format!("from={}", day(app.clock.now())), &late, &early), ("source=shop".into(), &early, &late)] {
                let page = marta.open(&format!("{list}{filter}")).await;
                let tab = marta.open(&page.lacks(hidden).link("Delivered")).await;
                assert!(tab.lacks(hidden).html.contains(shown), "{list}{filter}");
            }
            marta.open(&format!("{list}channel=sms")).await.lacks(&early).lacks(&late);
            marta.open(&format!("{list}from=2031-01-02&to=2031-01-01")).await.has_status(422).says("The first day is after");
        }
    }

    async fn an_empty_result_says_how_far_back_records_go(database: &Database) {
        let app = App::with(database, json!({"retention": {"messages": "30d"}})).await;
        let says = async |query: &str, words: &str| {
            Page::new(app.get(&format!("/console/trace?q={query}")).await).has_status(200).says(words);
        };
        let date = |at: remito::Timestamp| jiff::Timestamp::from_millisecond(at.millis()).unwrap().strftime("%-d %b %Y");
        says("nobody@example.com", "no records at all yet. A message is kept for 30 days").await;
        let mut waiting = email("ana@example.com");
        waiting["send_at"] = json!("2099-01-01T09:00:00Z");
        app.submit(waiting).await;
        says("nobody@example.com", &format!("Records go back to {}.", date(app.clock.now()))).await;
        let retained_since = date(app.time_in(hours(10 * 24)));
        app.clock.advance(hours(40 * 24));
        says("nobody@example.com", &format!("Records go back to {retained_since}.")).await;
        says("55-0000-0101", "put its country code in front").await;
    }
}

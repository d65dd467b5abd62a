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

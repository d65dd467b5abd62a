//! Each source's volume, failures and quota, and the rows set aside.

use serde_json::json;

use super::batches::{email_with, rows};
use super::visitor::Visitor;
use crate::fault_scopes::literal;
use crate::harness::{App, email, hours, minutes, seconds};

on_both_databases! {
    async fn a_sources_counts_and_their_lists_come_from_one_filter(database: &Database) {
        let app = App::start(database).await;
        let (shop, mut marta) = (app.key("shop", "send").await, Visitor::support(&app).await);
        marta.open("/console/sources").await.says("No source has submitted");
        shop.submit_all(["ana", "softbounce"].map(|name| email(&format!("{name}@example.com")))).await;
        app.jump(seconds(5)).await;
        app.jump(48 * hours(1)).await;
        shop.submit_all(["ben", "eva", "softbounce+2", "reject", "silent"].map(|name| email(&format!("{name}@example.com")))).await;
        shop.submit(json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "send_at": app.time_in(hours(9))})).await;
        app.submit(email("softbounce+3@example.com")).await;
        let day = app.clock.now().to_string()[..10].to_owned();
        app.jump(seconds(5)).await;

        marta = Visitor::signed_in(&marta.client).await;
        let all = marta.open("/console/sources").await;
        all.says("shop 8 messages Delivered: 3 Bounced: 2 Dead letter: 1 With provider: 1 Waiting: 1").says("admin 1 message");
        assert!(all.link("Today").contains("from="));
        for (filter, counts) in [
            (String::new(), &[("8 messages", 8), ("Delivered: 3", 3), ("(Bounced)", 2), ("(Dead letter)", 1)][..]),
            (format!("from={day}&zone=UTC"), &[("6 messages", 6), ("Delivered: 2", 2), ("(Bounced)", 1)]),
            ("channel=sms".to_owned(), &[("1 message", 1), ("Waiting: 1", 1)]),
            ("cause=mailbox_full".to_owned(), &[("2 messages", 2), ("(Bounced)", 2)]),
            ("source=admin".to_owned(), &[("1 message", 1)]),
        ] {
            let page = marta.open(&format!("/console/sources?{filter}")).await;
            for (words, count) in counts {
                assert_eq!(rows(&marta.open(&page.link(words)).await), *count, "{words} with {filter}");
            }
        }
        marta.open("/console/sources?source=%3Cb%3E%0A").await.says("No source has submitted").lacks("<b>");
        for odd in ["from=yesterday", "channel=fax", "cause=x", "from=2030-01-02&to=2030-01-01"] {
            marta.open(&format!("/console/sources?{odd}")).await.has_status(422);
        }
    }

    async fn a_quota_is_shown_as_the_service_enforces_it(database: &Database) {
        let app = App::start(database).await;
        let token = app.command(&["keys", "create", "shop", "--role", "send", "--quota", "3/hour"]).await.succeeded();
        let (shop, mut marta) = (app.with_token(token.trim()), Visitor::support(&app).await);
        marta.open("/console/sources").await.says("shop 0 messages").says("3 in any stretch of 1 h. Used now: 0. Left: 3.");
        shop.submit_all([email("ana@example.com"), email("ben@example.com")]).await;
        app.jump(minutes(20)).await;
        marta.open("/console/sources").await.says("Used now: 2. Left: 1.").lacks("One more fits");
        shop.submit(email("eva@example.com")).await;
        shop.post("/v1/messages", email("max@example.com")).await.expect(429);
        marta.open("/console/sources").await.says("Left: 0.").says("One more fits in 40 min");
        app.jump(minutes(40)).await;
        marta.open("/console/sources").await.says("Used now: 1. Left: 2.");
        app.command(&["keys", "revoke", "shop"]).await.succeeded();
        marta.open("/console/sources").await.says("shop Its key no longer works");
    }

    async fn rows_set_aside_are_listed_with_what_to_do_and_without_their_content(database: &Database) {
        let app = App::start(database).await;
        let (mut marta, mut admin) = (Visitor::support(&app).await, Visitor::signed_in(&app).await);
        marta.open("/console/set-aside").await.says("Nothing has been set aside");
        let due = json!({"send_at": app.time_in(minutes(1)), "batch": "sale"});
        let ids = app.submit_all((0..52).map(|number| email_with(&format!("p{number}@example.com"), due.clone()))).await;
        database.edit_body(&ids[0], "'!' || body").await;
        database.run(&format!("UPDATE remito_open SET progress = '{{spoilt' WHERE id <> {}", literal(database, &ids[0]))).await;
        app.pass(minutes(2), seconds(30)).await;
        assert_eq!(database.count("remito_set_aside").await, 52);
        marta.open("/console/batches/sale").await.says("Ended: 52 of 52 Dead letter: 52");

        let first = marta.open("/console/set-aside?source=admin&channel=email&from=2020-01-01").await;
        first.says("Tell whoever runs Remito").says("It may have left before that").lacks("remito_open").lacks("spoilt");
        let second = marta.open(&first.link("Show older")).await;
        assert_eq!((rows(&first), rows(&second)), (50, 2));
        assert!(ids.iter().all(|id| first.html.contains(id) != second.html.contains(id)));
        assert!([&first, &second].iter().any(|page| page.text.contains("A message’s content It could not be sent")));
        marta.open(&first.link("Open the message")).await.has_status(200);
        admin.open("/console/set-aside").await.says("delete its entry").says("Table remito_open").lacks("spoilt");
        for filter in ["source=shop", "channel=sms", "to=2020-01-01"] {
            marta.open(&format!("/console/set-aside?{filter}")).await.says("Nothing set aside matches");
        }
        marta.open("/console/set-aside?before=1_x").await.has_status(422);
    }
}

//! Batches: their progress, and cancelling the rest of one.

use serde_json::{Value, json};

use super::visitor::{Page, Visitor};
use crate::harness::{App, Database, email, hours, lay_over, minutes, seconds};

pub fn email_with(to: &str, more: Value) -> Value {
    let mut message = email(to);
    lay_over(&mut message, &more);
    message
}

/// How many messages a list shows.
pub fn rows(list: &Page) -> usize {
    list.html.matches("href=\"/console/messages/").count()
}

fn waiting(app: &App, label: &str, count: usize) -> Vec<Value> {
    let more = json!({"batch": label, "send_at": app.time_in(hours(9))});
    (0..count).map(|number| email_with(&format!("p{number}@example.com"), more.clone())).collect()
}

async fn assert_counts_match(database: &Database) {
    let counted =
        database.column::<i64>("SELECT CAST(coalesce(sum(amount), 0) AS bigint) FROM remito_batch_counts").await;
    assert_eq!(counted, [database.count("remito_messages WHERE batch IS NOT NULL").await]);
}

on_both_databases! {
    async fn a_cancel_reaches_a_message_that_replaced_another(database: &Database) {
        let app = App::start(database).await;
        for _ in 0..2 {
            let more = json!({"batch": "moved", "external_id": "b-1", "replace": true, "send_at": app.time_in(hours(9))});
            app.submit(email_with("ana@example.com", more)).await;
            app.jump(minutes(1)).await;
            app.reconcile().await;
        }
        let mut admin = Visitor::signed_in(&app).await;
        let page = admin.open("/console/batches/moved").await;
        admin.submit(&page, "/cancel", &[]).await.says("Cancelled 1 message.");
        assert_counts_match(database).await;
    }

    async fn each_count_of_a_batch_leads_to_just_its_messages(database: &Database) {
        let app = App::start(database).await;
        let (shop, mut marta) = (app.key("shop", "send").await, Visitor::support(&app).await);
        marta.open("/console/batches").await.says("No batches yet");
        let ended = ["ana", "ben", "eva", "softbounce", "softbounce+2", "bounce", "reject"];
        shop.submit_all(ended.map(|name| email_with(&format!("{name}@example.com"), json!({"batch": "sale"})))).await;
        shop.submit_all(waiting(&app, "sale", 4)).await;
        shop.submit(email("softbounce+apart@example.com")).await;
        app.jump(seconds(5)).await;
        app.submit_all(waiting(&app, "sale", 1)).await;

        let list = marta.open("/console/batches").await;
        list.says("sale from admin Ended so far: 0 of 1").says("sale from shop Ended so far: 7 of 11");
        marta.open("/console/batches/sale").await.says("Several sources have used this label");
        let list = marta.open("/console/batches?source=shop").await;
        let page = marta.open(&list.link("sale")).await;
        page.says("An admin can cancel the rest").lacks("Sent by admin");
        assert!(page.form("/cancel").is_none());
        for (words, count) in [("11 messages", 11), ("Delivered: 3", 3), ("Bounced: 3", 3), ("Dead letter: 1", 1), ("Waiting: 4", 4), ("(Bounced)", 2)] {
            assert_eq!(rows(&marta.open(&page.link(words)).await), count, "{words}");
        }
        for filter in ["cause=mailbox_full", "channel=email&source=shop", "from=2020-01-01&to=2098-01-01"] {
            marta.open(&format!("/console/batches?{filter}")).await.says("sale from shop");
        }
        for filter in ["cause=expired", "channel=sms", "source=nobody", "to=2020-01-01", "from=2098-01-01"] {
            marta.open(&format!("/console/batches?{filter}")).await.says("No batches match");
        }
        marta.open("/console/batches?before=x").await.has_status(422);
        for missing in ["none", "sale?source=nobody", "%20", "%00", "%FF", &"x".repeat(300)] {
            marta.open(&format!("/console/batches/{missing}")).await.has_status(404);
        }
    }

    async fn a_cancel_takes_what_its_page_showed_and_says_what_it_did(database: &Database) {
        let app = App::start(database).await;
        let (shop, mut admin) = (app.key("shop", "send").await, Visitor::signed_in(&app).await);
        let ids = shop.submit_all(waiting(&app, "sale", 4)).await;
        shop.submit(email_with("ana@example.com", json!({"batch": "sale", "send_at": app.time_in(minutes(1))}))).await;
        let another_sources = app.submit_all(waiting(&app, "sale", 1)).await;
        let page = admin.open("/console/batches/sale?source=shop").await;
        page.says("5 messages were waiting");
        assert_eq!(admin.message(&ids[0]).await.link("sale"), "/console/batches/sale?source=shop");

        shop.post(&format!("/v1/messages/{}/cancel", ids[0]), json!({})).await.expect(200);
        app.jump(minutes(2)).await;
        let later = shop.submit_all(waiting(&app, "sale", 1)).await;
        let done = admin.submit(&page, "/cancel", &[]).await;
        done.says("Cancelled 3 messages. Already cancelled: 1. Had left or ended: 1.").says("Cancelled: 4 Waiting: 1");
        admin.submit(&page, "/cancel", &[]).await.says("This request cancelled nothing. Already cancelled: 4.");
        assert_eq!([app.standing(&later[0]).await, app.standing(&another_sources[0]).await], ["PENDING"; 2]);

        let mut marta = Visitor::support(&app).await;
        let token = marta.open("/console").await.form("/sign-out").unwrap().1["form_token"].clone();
        marta.submit(&done, "/cancel", &[("form_token", &token)]).await.has_status(403).says("Only an admin");
        for odd in [("through", "soon"), ("through", ""), ("source", "")] {
            admin.submit(&done, "/cancel", &[odd]).await.has_status(422);
        }
        admin.submit(&done, "/cancel", &[]).await.says("Cancelled 1 message.").says("Ended: 6 of 6").lacks("Cancel the rest");
    }

    async fn two_people_who_cancel_at_once_are_told_shares_that_add_up(database: &Database) {
        let app = App::start(database).await;
        app.submit_all(waiting(&app, "sale", 30)).await;
        let mut one = Visitor::signed_in(&app).await;
        let (page, mut other) = (one.open("/console/batches/sale").await, one.clone());
        let pages = tokio::join!(one.submit(&page, "/cancel", &[]), other.submit(&page, "/cancel", &[]));
        let told = |page: &Page| page.text.split_once("Cancelled ").map_or(0, |(_, rest)| rest.split(' ').next().unwrap().parse().unwrap());
        assert_eq!(told(&pages.0) + told(&pages.1), 30);
        assert_counts_match(database).await;
    }

    async fn any_label_has_a_page_and_stays_text(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        for label in ["<b>a/b?c#d</b> 50% ñ+&", "..", ".", "cancel", &"ñ".repeat(127)] {
            app.clock.advance(seconds(1));
            app.submit_all(waiting(&app, label, 1)).await;
            let list = admin.open("/console/batches").await;
            let page = admin.open(&list.lacks("<b>a").link(label)).await;
            page.says(&format!("Batch {label}"));
            assert_eq!(rows(&admin.open(&page.link("Waiting: 1")).await), 1);
            admin.submit(&page, "/cancel", &[]).await.says("Cancelled 1 message.");
        }
    }

    async fn a_rare_outcome_is_found_in_a_large_batch(database: &Database) {
        let app = App::start(database).await;
        let mut cancelled = Vec::new();
        for (label, count) in [("other", 1), ("sale", 2), ("other", 1), ("sale", 2200), ("sale", 1)] {
            cancelled.push(app.submit_all(waiting(&app, label, count)).await.remove(0));
        }
        for id in &cancelled {
            app.post(&format!("/v1/messages/{id}/cancel"), json!({})).await.expect(200);
        }
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/batches/sale").await;
        let list = marta.open(&page.link("Cancelled: 3")).await;
        assert_eq!(cancelled.iter().map(|id| list.html.contains(id)).collect::<Vec<_>>(), [false, true, false, true, true]);
    }

    async fn the_list_of_batches_is_paged_with_its_filter(database: &Database) {
        let app = App::start(database).await;
        let messages = (0..60).flat_map(|number| waiting(&app, &format!("b{number}"), 2));
        app.submit_all(messages).await;
        let mut marta = Visitor::support(&app).await;
        let first = marta.open("/console/batches?channel=email").await;
        assert!(first.link("Show older").contains("channel=email"));
        let second = marta.open(&first.link("Show older")).await;
        second.lacks("Show older");
        for number in 0..60 {
            assert_eq!([&first, &second].map(|page| page.text.matches(&format!(" b{number} from")).count()).iter().sum::<usize>(), 1);
        }
    }

    async fn counts_follow_fallback_steps_resends_erasure_and_retention(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let fallback = json!([{"channel": "email", "to": "eva@example.com", "subject": "Hi", "text": "Hi"}]);
        let bounced = app.submit(email_with("softbounce@example.com", json!({"batch": "sale", "fallback": fallback}))).await;
        let sent = app.submit(email_with("ben@example.com", json!({"batch": "sale"}))).await;
        app.submit(email_with("ana@example.com", json!({"batch": "for ana@example.com"}))).await;
        app.post("/v1/messages", email_with("not an address", json!({"batch": "sale"}))).await;
        app.pass(seconds(10), seconds(2)).await;
        assert!(app.message(&bounced).await["fell_back_to"].is_string());
        app.post(&format!("/v1/messages/{sent}/resend"), json!({})).await.expect(202);
        app.jump(minutes(30)).await;
        let total = app.get("/v1/batches/sale").await.expect(200)["total"].clone();
        admin.open("/console/batches/sale").await.says(&format!("Ended: {total} of {total}"));
        assert_counts_match(database).await;

        app.post("/v1/erasures", json!({"recipient": "ana@example.com"})).await.expect(200);
        admin.open("/console/batches").await.says("sale").lacks("ana@");
        assert_eq!(database.count("remito_batch_counts WHERE batch <> 'sale'").await, 0);
        assert_counts_match(database).await;

        app.jump(400 * hours(24)).await;
        // One run adds up the shards, and the next removes the rows that have come to nothing.
        app.pass(hours(3), hours(1)).await;
        assert_eq!((database.count("remito_messages").await, database.count("remito_batch_counts").await), (0, 0));
    }
}

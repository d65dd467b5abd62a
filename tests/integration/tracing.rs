//! Finding messages: by any clue, and page by page.

use serde_json::{Value, json};

use crate::harness::{App, email, hours};

fn ids(messages: &[Value]) -> Vec<&str> {
    messages.iter().map(|message| message["id"].as_str().unwrap()).collect()
}

on_both_databases! {
    async fn a_message_is_traced_by_any_of_its_names(database: &Database) {
        let app = App::start(database).await;
        let mail = json!({"channel": "email", "to": "Ana <Ana@Señal.mx>", "bcc": ["audit@example.com"], "text": "Hi", "external_id": "booking-812"});
        let whatsapp = json!({"channel": "whatsapp", "to": "+525500000101", "text": "Hi", "external_id": "booking-812"});
        let [mail, whatsapp] = &app.submit_all([mail, whatsapp]).await[..] else { panic!() };
        let correlation_id = app.reaches(mail, "SENT").await["correlation_id"].as_str().unwrap().to_owned();
        for query in [&format!(" {} ", mail.to_uppercase()), &format!("{correlation_id}\n"), "ANA@señal.mx", "audit@example.com"] {
            assert_eq!(ids(&app.trace(query).await), [mail], "{query}");
        }
        assert_eq!(ids(&app.trace("521 55 0000 0101").await), [whatsapp]);
        assert_eq!(ids(&app.trace("booking-812").await), [whatsapp, mail]);
        for nothing in ["booking-81", "%", "' OR 1=1 --", "a\0b", "?"] {
            assert!(app.trace(nothing).await.is_empty(), "{nothing}");
        }
        assert_eq!(app.get("/v1/trace?q=+").await.field_at_fault(422), "q");

        let printed = app.command(&["trace", &correlation_id]).await.succeeded();
        let states = printed.lines().filter(|line| line.starts_with("20")).map(|line| line.split_whitespace().nth(1).unwrap());
        assert!(printed.contains(mail) && printed.contains("webhook:main"), "{printed}");
        assert!(matches!(states.collect::<Vec<_>>()[..], ["PENDING", "QUEUED" | "SENT", "SENT"]), "{printed}");
    }

    async fn pages_hold_each_matching_message_once_newest_first(database: &Database) {
        let app = App::start(database).await;
        let later = json!({"channel": "sms", "to": "+525500000101", "text": "Hi", "priority": "low", "send_at": app.time_in(hours(1))});
        let kinds = [email("a@example.com"), email("silent@example.com"), email("reject@example.com"), later, email("b@example.com")];
        let submitted = app.submit_all(kinds.iter().cycle().take(25).cloned()).await;
        app.settle().await;
        for (filter, places) in [
            ("", &[0, 1, 2, 3, 4][..]),
            ("state=SENT", &[0, 4]),
            ("state=queued", &[1]),
            ("state=DEAD_LETTER&reason=rejected", &[2]),
            ("state=PENDING", &[3]),
            ("state=PENDING&priority=low", &[3]),
            ("priority=normal", &[0, 1, 2, 4]),
            ("channel=sms&source=admin", &[3]),
            ("to=B@example.com&state=SENT", &[4]),
        ] {
            let (mut found, mut cursor) = (Vec::new(), Some(String::new()));
            while let Some(after) = cursor {
                let page = app.get(&format!("/v1/messages?{filter}&limit=2&cursor={after}")).await.expect(200);
                found.extend(page["messages"].as_array().unwrap().clone());
                cursor = page["next_cursor"].as_str().map(str::to_owned);
            }
            let expected = submitted.iter().enumerate().rev().filter(|(place, _)| places.contains(&(place % 5)));
            assert_eq!(ids(&found), expected.map(|(_, id)| id).collect::<Vec<_>>(), "{filter}");
        }
        let states = json!({"PENDING": 5, "QUEUED": 5, "SENT": 10, "BOUNCED": 0, "DEAD_LETTER": 5, "SUPPRESSED": 0, "CANCELLED": 0});
        assert_eq!(app.stats().await["states"], states);
        for (query, field) in [("limit=1001", "limit"), ("limit=0", "limit"), ("state=LOST", "state"), ("cursor=x", "cursor"), ("status=SENT", "status")] {
            assert_eq!(app.get(&format!("/v1/messages?{query}")).await.field_at_fault(422), field);
        }
    }

    async fn suppressions_are_listed_page_by_page(database: &Database) {
        let app = App::start(database).await;
        for recipient in ["a@example.com", "b@example.com", "+52 55 0000 0101"] {
            app.post("/v1/suppressions", json!({"recipient": recipient})).await.expect(201);
        }
        app.post("/v1/suppressions", json!({"recipient": "+5215500000101"})).await.expect(200);
        assert_eq!(app.post("/v1/suppressions", json!({"recipient": "nobody"})).await.field_at_fault(422), "recipient");
        let first = app.get("/v1/suppressions?limit=2").await.expect(200);
        let rest = app.get(&format!("/v1/suppressions?cursor={}", first["next_cursor"].as_str().unwrap())).await.expect(200);
        let listed = [&first, &rest].map(|page| page["suppressions"].as_array().unwrap().clone()).concat();
        let mut recipients: Vec<_> = listed.iter().map(|entry| entry["recipient"].as_str().unwrap()).collect();
        recipients.sort_unstable();
        assert_eq!((recipients, &rest["next_cursor"]), (vec!["+525500000101", "a@example.com", "b@example.com"], &Value::Null));
    }

    async fn a_reason_alone_lists_the_messages_that_ended_for_it(database: &Database) {
        let app = App::start(database).await;
        let ids = app.submit_all(["bounce", "reject", "ana"].map(|name| email(&format!("{name}@example.com")))).await;
        app.settle().await;
        for (reason, id) in ["hard", "rejected"].iter().zip(&ids) {
            let listed = app.get(&format!("/v1/messages?reason={reason}")).await.expect(200);
            assert_eq!(listed["messages"].as_array().unwrap().iter().map(|message| &message["id"]).collect::<Vec<_>>(), [id]);
        }
    }

    async fn suppressions_are_found_by_a_whole_number_or_by_part_of_one(database: &Database) {
        let app = App::start(database).await;
        app.post("/v1/suppressions", json!({"recipient": "+4915123456789"})).await.expect(201);
        for (search, found) in [("%2B49+151+2345+6789", true), ("%2B49151234567", true), ("5123456789", true), ("999", false)] {
            let listed = app.get(&format!("/v1/suppressions?q={search}")).await.expect(200);
            assert_eq!(listed["suppressions"] != json!([]), found, "{search}");
        }
    }
}

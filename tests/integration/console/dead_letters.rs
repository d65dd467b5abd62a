//! Dead letters by cause: their counts, lists, exports and filters.

use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{App, email, hours};

/// The links to the list, the export and the replay of the group whose row says these words.
fn links_of_group(page: &Page, words: &str) -> Vec<String> {
    let row = page.html.split("<tr>").filter_map(|row| row.split_once("</tr>")).find(|(row, _)| row.contains(words));
    let links = row.unwrap().0.split("href=\"/").skip(1).map(|rest| rest.split('"').next().unwrap());
    links.map(|link| format!("/{}", link.replace("&#38;", "&"))).collect()
}

fn day(app: &App) -> String {
    app.clock.now().to_string()[..10].to_owned()
}

on_both_databases! {
    async fn a_groups_count_list_export_and_replay_take_exactly_that_group(database: &Database) {
        let app = App::with(database, json!({
            "retry": {"max_age": "1h", "transport_retries": 0}, "breaker": {"failures": 100}, "replay": {"stagger": "0s"},
        })).await;
        let mut admin = Visitor::signed_in(&app).await;
        admin.open("/console/dead-letters").await.says("No dead letters");
        let tried = app.submit_all((0..2).map(|n| email(&format!("fail+{n}@example.com")))).await;
        app.post("/v1/messages", email("ana@gmial.com")).await.expect(422);
        app.settle().await;
        app.post("/v1/providers/main/pause", json!({})).await.expect(200);
        app.submit_all((0..3).map(|n| email(&format!("untried{n}@example.com")))).await;
        app.jump(hours(2)).await;
        app.post("/v1/providers/main/resume", json!({})).await.expect(200);

        let page = admin.open("/console/dead-letters").await;
        page.says("Out of attempts 5").says("3 messages Never tried").says("2 messages main 500").says("Export CSV (6)");
        assert_eq!(page.text.matches("Replay…").count(), 2, "an invalid message is never replayed");
        Visitor::support(&app).await.open("/console/dead-letters").await.says("3 messages").lacks("Replay…");
        let links = links_of_group(&page, "3 messages");
        admin.open(&links[0]).await.says("untried0@").says("untried2@").lacks("fail+").lacks("gmial");
        let file = admin.open(&links[1]).await;
        assert_eq!((file.html.lines().count(), file.html.matches("untried").count()), (4, 3));
        let preview = admin.open(&links[2]).await;
        admin.submit(preview.says("Never tried").says("Messages 3"), "/replays", &[]).await.says("a replay of 3 messages");
        app.settle().await;
        assert_eq!((app.count("SENT").await, app.count("DEAD_LETTER").await), (3, 3));
        assert!(!app.timeline(&tried[0]).await.contains("replayed"));
    }

    async fn a_small_old_group_is_counted_behind_any_number_of_newer_ones(database: &Database) {
        let app = App::start(database).await;
        app.submit_all((0..6).map(|n| email(&format!("reject+{n}@example.com")))).await;
        app.settle().await;
        for _ in 0..12 {
            app.post("/v1/messages/batch", json!({"messages": vec![email("ana@gmial.com"); 1000]})).await.expect(200);
        }
        let page = Page::new(app.get("/console/dead-letters").await);
        page.says("Rejected by the provider 6").says("6 messages main 422").says("12,000 messages Never tried");
    }

    async fn filters_narrow_the_counts_and_every_action_alike(database: &Database) {
        let app = App::start(database).await;
        let (shop, mut days) = (app.key("shop", "send").await, Vec::new());
        // One every three hours, so that a day begins and ends among those that are counted together.
        for number in 0..24 {
            let client = if number % 2 == 0 { &shop } else { &*app };
            app.reaches(&client.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
            days.push(day(&app));
            app.jump(hours(3)).await;
        }
        app.post("/v1/messages", json!({"channel": "sms", "to": "12", "text": "Hi"})).await.expect(422);
        let (mut admin, whole_day) = (Visitor::signed_in(&app).await, &days[8]);
        let later = days.iter().filter(|day| *day >= whole_day).count();
        for (filter, count) in [
            (format!("from={whole_day}&to={whole_day}"), 8),
            (format!("from={whole_day}&channel=email"), later),
            (format!("from={whole_day}&to={whole_day}&source=shop"), 4),
            ("source=shop".to_owned(), 12),
            ("cause=message_refused".to_owned(), 24),
        ] {
            let page = admin.open(&format!("/console/dead-letters?{filter}")).await;
            page.says(&format!("Rejected by the provider {count} ")).lacks("Never tried");
            assert_eq!(admin.open(&page.link("Export CSV")).await.html.lines().count(), count + 1, "{filter}");
            let links = links_of_group(&page, &format!("{count} messages"));
            assert_eq!(admin.open(&links[0]).await.text.matches("reject@").count(), count, "{filter}");
            admin.open(&links[2]).await.says(&format!("Messages {count} "));
        }
        admin.open("/console/dead-letters?channel=sms").await.says("Invalid 1").lacks("Rejected by the provider");
        admin.open("/console/dead-letters?source=nobody").await.says("No dead letters match").lacks("Export CSV");

        app.jump(hours(24 * 91)).await;
        Page::new(app.get("/console/dead-letters").await).says("No dead letters");
    }

    async fn the_export_holds_every_dead_letter_and_no_formula_or_content(database: &Database) {
        let app = App::start(database).await;
        let mut message = email("ana@gmial.com");
        message["external_id"] = json!("=1+1;@A1");
        app.post("/v1/messages/batch", json!({"messages": vec![message; 1000]})).await.expect(200);
        app.reaches(&app.submit(email("reject@example.com")).await, "DEAD_LETTER/rejected").await;
        let mut marta = Visitor::support(&app).await;
        let page = marta.open("/console/dead-letters").await;
        let file = marta.open(&page.link("Export CSV")).await;
        assert_eq!(file.headers["content-type"], "text/csv; charset=utf-8");
        let mut reader = csv::Reader::from_reader(file.lacks("Court 2").html.as_bytes());
        let column = reader.headers().unwrap().iter().position(|name| name == "external_id").unwrap();
        let cells: Vec<_> = reader.records().map(|row| row.unwrap()[column].to_owned()).collect();
        assert_eq!((cells.len(), cells.iter().filter(|cell| *cell == "'=1+1;'@A1").count()), (1001, 1000));
        let group = marta.open("/console/dead-letters/export?reason=rejected&provider=main").await;
        assert_eq!(group.html.lines().count(), 2);
        for (file, name) in [(file, "dead-letters"), (group, "dead-letters_rejected_main")] {
            let disposition = file.headers["content-disposition"].to_str().unwrap();
            assert!(disposition.starts_with(&format!("attachment; filename=\"{name}_{}T", day(&app))), "{disposition}");
        }
    }
}

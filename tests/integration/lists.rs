//! Every filter, alone and with any other, pages through exactly the messages that match.

use serde_json::{Value, json};

use crate::harness::{App, Client, hours, seconds};

const FILTERS: [&str; 9] =
    ["state", "reason", "cause", "channel", "priority", "provider", "error", "source", "external_id"];

async fn listed(client: &Client, filters: &[(&str, &str)], limit: usize) -> Vec<Value> {
    let (mut all, mut cursor) = (Vec::new(), None::<String>);
    loop {
        let mut query = url::form_urlencoded::Serializer::new(format!("limit={limit}"));
        query.extend_pairs(filters).extend_pairs(cursor.map(|cursor| ("cursor", cursor)));
        let page = client.get(&format!("/v1/messages?{}", query.finish())).await.expect(200);
        all.extend(page["messages"].as_array().unwrap().iter().cloned());
        cursor = page["next_cursor"].as_str().map(str::to_owned);
        if cursor.is_none() {
            return all;
        }
    }
}

on_both_databases! {
    async fn any_filter_gives_what_filtering_the_whole_list_would(database: &Database) {
        let app = App::with(database, json!({"providers": {"main": {"rate": 1000}}, "retry": {"transport_retries": 0}})).await;
        let mut chance = fastrand::Rng::with_seed(1);
        for source in ["shop", "shop2", "billing"] {
            let message = |number: usize| {
                let fate = chance.choice(["ana", "ana", "reject", "silent", "bounce", "fail"]).unwrap();
                let mut message = match chance.u8(..4) {
                    0 => json!({"channel": "sms", "to": "+525500000101", "text": "Hi"}),
                    _ => json!({"channel": "email", "to": format!("{fate}+{source}{number}@example.com"), "text": "Hi"}),
                };
                message["priority"] = chance.choice(["high", "normal", "low"]).unwrap().into();
                message["external_id"] = format!("order-{}", chance.u8(..3)).into();
                message["send_at"] = json!((chance.u8(..5) == 0).then(|| app.time_in(hours(1))));
                message
            };
            let messages: Vec<_> = (0..25).map(message).collect();
            app.key(source, "send").await.submit_all(messages).await;
        }
        app.pass(seconds(2), seconds(1)).await;
        app.sandbox.change_faults(|faults| faults.outage = Some(remito::sandbox::Outage::Hang)).await;
        app.submit(crate::harness::email("in-flight@example.com")).await;
        app.settle().await;

        let all = listed(&app, &[], 1000).await;
        assert!(all.len() == 76 && all.is_sorted_by(|newer, older| newer["id"].as_str() > older["id"].as_str()));
        let mut values: Vec<_> = all.iter().flat_map(|it| FILTERS.map(|name| Some(name).zip(it[name].as_str()))).flatten().collect();
        values.extend([("source", "sho"), ("provider", "nobody"), ("error", "4")]);
        values.sort_unstable();
        values.dedup();
        assert!(FILTERS.iter().all(|name| values.iter().any(|(filter, _)| filter == name)), "{values:?}");
        let pairs = std::iter::repeat_with(|| chance.choose_multiple(values.iter().copied(), 2)).filter(|pair| pair[0].0 != pair[1].0);
        for filters in values.iter().map(|one| vec![*one]).chain(pairs.take(60)) {
            let expected: Vec<_> = all.iter().filter(|it| filters.iter().all(|(name, value)| it[name] == *value)).cloned().collect();
            assert_eq!(listed(&app, &filters, 7).await, expected, "{filters:?}");
        }
    }
}

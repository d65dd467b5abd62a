//! What a mail becomes.

use serde_json::json;

use super::{Served, through_relay};
use crate::harness::{Database, eventually};
use crate::providers::counterparts::mail_server::MailServer;

const ANA: &[&str] = &["ana@example.com"];
const MAIL: &str = "From: Club <club@example.org>\nTo: coach@example.com\nCc: captain@example.com\nBcc: ana@example.com\n\
    Message-ID: <812@club.example.org>\nSubject: Your booking\n\nCourt 2 is yours.";

on_both_databases! {
    async fn each_recipient_of_the_envelope_gets_one_message_and_a_repeat_adds_none(database: &Database) {
        let served = Served::start(database, json!({})).await;
        let (mut shop, recipients) = (served.shop().await, ["ana@example.com", "not an address", "ANA@example.com", "bounce@example.com"]);
        let id = shop.send(&recipients, MAIL).await;
        let message = served.reaches(&id, "SENT").await;
        assert_eq!([&message["to"], &message["source"]], ["ana@example.com", "shop"]);
        let request = served.request_for(&id).await;
        assert_eq!([&request["from"], &request["text"]], ["Club <club@example.org>", "Court 2 is yours.\n"]);
        assert!(!request.to_string().contains("coach") && !request.to_string().contains("captain"), "{request}");

        assert_eq!(shop.send(&recipients, format!("Date: another\n{MAIL}")).await, id);
        for query in ["812@club.example.org", "<812@club.example.org>"] {
            assert_eq!(served.trace(query).await.len(), 3);
        }
        assert!(served.timeline(&id).await.ends_with("repeated"));
        let invalid = &served.trace("not an address").await[0];
        assert_eq!([&invalid["reason"], &invalid["cause"]], ["invalid", "invalid_address"]);
        eventually("one has bounced", async || (served.count("BOUNCED").await == 1).then_some(())).await;

        assert_ne!(shop.send(ANA, format!("{MAIL} And court 3.")).await, id);
        let nameless = MAIL.replace("Message-ID", "X-Other");
        assert_ne!(shop.send(ANA, &nameless).await, shop.send(ANA, &nameless).await);
    }

    async fn our_headers_set_fields_and_what_cannot_be_sent_is_a_dead_letter(database: &Database) {
        let served = Served::start(database, json!({})).await;
        let mut shop = served.shop().await;
        let keyed = |text| format!("X-Remito-Idempotency-Key: k\nX-Remito-Priority: critical\nX-Remito-External-Id: b-1\n\n{text}");
        let id = shop.send(&["ana@example.com", "coach@example.com"], keyed("one")).await;
        assert_eq!(served.message(&id).await["priority"], "critical");
        assert!(!served.request_for(&id).await.to_string().contains("Remito"));
        assert_eq!(shop.send(ANA, keyed("one")).await, id);
        let other = shop.send(ANA, keyed("two")).await;
        assert_eq!((&served.message(&other).await["cause"], shop.send(ANA, keyed("two")).await), (&json!("key_reused"), other));
        assert_eq!(served.trace("b-1").await.len(), 3);

        for (mail, why) in [("X-Remito-Send-At: soon\n\nHello", "X-Remito-Send-At"), ("X-Nothing: at all\n", "text")] {
            let message = served.message(&shop.send(ANA, mail).await).await;
            assert!(message["reason"] == "invalid" && message["events"].to_string().contains(why), "{message}");
        }
        let subject_alone = shop.send(ANA, "Subject: The backup ran\n").await;
        served.reaches(&subject_alone, "SENT").await;
        served.post(&format!("/v1/messages/{subject_alone}/resend"), json!({})).await.expect(202);
    }

    async fn a_mail_that_cannot_be_stored_is_left_with_its_client(database: &Database) {
        let served = Served::start(database, json!({})).await;
        let mut shop = served.shop().await;
        database.run("ALTER TABLE remito_contents RENAME TO elsewhere").await;
        assert!(shop.offer(ANA, MAIL).await.starts_with("451 4.3.0"));
        database.run("ALTER TABLE elsewhere RENAME TO remito_contents").await;
        assert_eq!(database.count("remito_messages").await, 0);
        served.reaches(&shop.send(ANA, MAIL).await, "SENT").await;
    }

    async fn a_kill_around_the_answer_loses_nothing_and_a_repeat_adds_nothing(database: &Database) {
        let mut served = Served::start(database, json!({})).await;
        let (recipients, mut acknowledged) = (["ana@example.com", "coach@example.com"], Vec::new());
        let mail = |number: usize| format!("Message-ID: <{number}@club>\r\n\r\nHello");
        for round in 0..4 {
            let mut sessions = Vec::new();
            for _ in 0..12 {
                sessions.push_mut(served.shop().await).address(&recipients).await;
            }
            // Half of them end their data once the first has its answer, just before the kill.
            for (place, session) in sessions.iter_mut().enumerate() {
                let data = format!("{}\r\n.\r\n", mail(12 * round + place));
                match place {
                    6 => acknowledged.push(session.say(data).await),
                    _ => tokio::io::AsyncWriteExt::write_all(&mut session.0, data.as_bytes()).await.unwrap(),
                }
            }
            served.kill_and_start().await;
            for session in &mut sessions {
                acknowledged.push(session.say("").await);
            }
        }
        let ids: Vec<_> = acknowledged.iter().filter_map(|reply| reply.strip_prefix("250 2.0.0 queued as ")).collect();
        assert!(ids.len() >= 4 && database.count("remito_messages").await % 2 == 0);
        for id in ids {
            assert_eq!(served.message(id).await["to"], "ana@example.com");
        }
        let mut shop = served.shop().await;
        for number in 0..48 {
            shop.send(&recipients, mail(number)).await;
        }
        assert_eq!(database.count("remito_messages").await, 96);
    }

    async fn mail_of_a_list_gets_the_unsubscribe_headers_and_stays_as_written(database: &Database) {
        let Some(mut server) = MailServer::start(&[]).await else { return };
        let mut settings = through_relay(server.port);
        settings["public_url"] = json!("https://notify.example.org");
        let served = Served::start(database, settings).await;
        served.shop().await.send(ANA, format!("X-Remito-List: News\nList-Unsubscribe: <mailto:old@example.org>\n{MAIL}")).await;
        let headers = server.next_report().await["headers"].take();
        assert_eq!([&headers["To"], &headers["List-Unsubscribe-Post"]], ["coach@example.com", "List-Unsubscribe=One-Click"]);
        let link = headers["List-Unsubscribe"].as_str().unwrap().trim_matches(['<', '>']);
        let link = link.replace("https://notify.example.org", &served.url);
        assert_eq!(served.http.post(link).send().await.unwrap().status(), 200);
        let id = served.shop().await.send(ANA, "X-Remito-List: news\nSubject: More\n\nHello").await;
        assert_eq!(served.reaches(&id, "SUPPRESSED/list").await["cause"], "left_list");
    }

    async fn a_relay_gets_the_mail_as_it_was_written_until_someone_on_it_is_erased(database: &Database) {
        let Some(mut server) = MailServer::start(&[]).await else { return };
        let served = Served::start(database, through_relay(server.port)).await;
        let body = "--s\r\nContent-Type: text/plain; charset=latin1\r\n\r\nAdi\u{f3}s  \r\n--s\r\n\
            Content-Type: application/pkcs7-signature\r\n\r\nAAAA\r\n--s--\r\n";
        let head = "To: coach@example.com\nBcc: ana@example.com\nX-Remito-Priority: high\nSubject: Se\u{f1}al\n\
            Content-Type: multipart/signed; boundary=s\n\n";
        let mail: Vec<_> = [head, body.trim_end()].concat().chars().map(|c| c as u8).collect();
        let id = served.shop().await.send(ANA, &mail).await;
        let sent = server.next_report().await;
        assert_eq!((&sent["body"], &sent["recipients"]), (&json!(body), &json!(ANA)));
        assert_eq!([&sent["headers"]["Subject"], &sent["headers"]["To"]], ["Señal", "coach@example.com"]);
        assert!(!sent["headers"].to_string().contains("ana@") && !sent["headers"].to_string().contains("Remito"));

        served.reaches(&id, "SENT/handed_over").await;
        let coming_back = format!("X-Outbox-Id: {}\n\nHello", sent["headers"]["X-Outbox-Id"].as_str().unwrap());
        assert!(served.shop().await.offer(ANA, coming_back).await.starts_with("554 5.4.6"));
        served.command(&["erase", "coach@example.com"]).await.succeeded();
        served.post(&format!("/v1/messages/{id}/resend"), json!({})).await.expect(202);
        let sent = server.next_report().await;
        assert_eq!([&sent["headers"]["To"], &sent["text"]], ["ana@example.com", "Adiós  "]);
    }
}

#[tokio::test]
async fn a_bare_line_feed_starts_no_second_mail() {
    let database = Database::sqlite();
    let served = Served::start(&database, json!({})).await;
    let mut shop = served.shop().await;
    for end in ["\n.\n", "\n.\r\n", "\r\n.\n", "\r.\r\n"] {
        let mail = format!("\r\nHello{end}MAIL FROM:<>\r\nRCPT TO:<coach@example.com>\r\nDATA\r\nSmuggled");
        let id = shop.send(ANA, mail).await;
        assert!(served.request_for(&id).await["text"].as_str().unwrap().ends_with("DATA\nSmuggled\n"));
        shop.expect("NOOP\r\n", "250 2.0.0 OK").await;
    }
    assert_eq!(database.count("remito_messages").await, 4);
}

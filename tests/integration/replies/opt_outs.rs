//! STOP and START.

use remito::Channel;
use serde_json::json;

use super::{ADA, BEN, fate, from_twilio, replies, reply_event, sms};
use crate::harness::{App, hours, minutes};
use crate::providers::counterparts::account::Account::Twilio;
use crate::providers::counterparts::signing::Key;
use crate::providers::rig::{Rig, deliver, suppressed};

on_both_databases! {
    async fn stop_bars_one_channel_with_what_waits_on_it_until_start(database: &Database) {
        let app = App::start(database).await;
        let mut reminder = sms(ADA);
        reminder["send_at"] = json!(app.time_in(minutes(5)));
        let reminder = app.submit(reminder).await;
        app.sandbox.reply(Channel::Sms, ADA, "Please don't stop").await;
        assert_eq!(fate(&app, sms(ADA)).await, "sent");

        app.sandbox.reply(Channel::Sms, ADA, " ¡Bája! ").await;
        assert_eq!(fate(&app, sms(ADA)).await, "opted_out");
        assert_eq!(fate(&app, json!({"channel": "whatsapp", "to": ADA, "text": "Hi"})).await, "sent");
        app.jump(minutes(5)).await;
        assert_eq!(app.reaches(&reminder, "SUPPRESSED/list").await["cause"], "opted_out");

        app.sandbox.reply(Channel::Whatsapp, ADA, "start").await;
        assert_eq!(fate(&app, sms(ADA)).await, "opted_out");
        app.sandbox.reply(Channel::Sms, ADA, "Start.").await;
        assert_eq!(fate(&app, sms(ADA)).await, "sent");
        let lifted = &app.get("/v1/audit?actor=webhook:main").await.expect(200)["actions"][0];
        assert_eq!([&lifted["action"], &lifted["actor"]], ["suppression_lifted", "webhook:main"]);
    }

    async fn start_lifts_nothing_but_the_persons_own_opt_out(database: &Database) {
        let app = App::start(database).await;
        let by_hand = async |who, channel| app.post("/v1/suppressions", json!({"recipient": who, "channel": channel})).await.expect(201);
        let (bounces, everywhere, imported) = ("+15005559001", "+12025550125", "+12025550126");
        app.reaches(&app.submit(sms(bounces)).await, "BOUNCED/hard").await;
        by_hand(ADA, Some("sms")).await;
        by_hand(everywhere, None).await;
        let people = [ADA, BEN, bounces, everywhere, imported];
        for who in people {
            app.sandbox.reply(Channel::Sms, who, "STOP").await;
        }
        by_hand(BEN, Some("sms")).await;
        let file = database.write_file("list.csv", format!("recipient,channel\n{imported},sms\n"));
        app.command(&["suppressions", "import", file.to_str().unwrap()]).await.succeeded();
        for who in people {
            assert_eq!(fate(&app, sms(who)).await, "opted_out", "{who}");
            app.sandbox.reply(Channel::Sms, who, "START").await;
            assert_eq!(fate(&app, sms(who)).await, "suppressed", "{who}");
        }
    }

    async fn a_keyword_that_comes_late_does_not_undo_a_later_one(database: &Database) {
        let app = App::start(database).await;
        let ago = |count| app.clock.now() - minutes(count);
        for (id, text, at, expected) in [
            ("1", "START", ago(8), "sent"),
            ("2", "STOP", ago(9), "sent"),
            ("3", "STOP", ago(6), "opted_out"),
            ("4", "START", ago(7), "opted_out"),
            ("5", "START", app.time_in(hours(9000)), "sent"),
            ("6", "STOP", ago(0), "opted_out"),
        ] {
            app.webhook(reply_event(id, text, at)).await.expect(200);
            assert_eq!(fate(&app, sms(ADA)).await, expected, "{id}");
        }
    }

    async fn twilios_repeat_of_an_old_keyword_changes_nothing_even_after_retention(database: &Database) {
        let rig = Rig::start(database, Twilio).await;
        let says = async |sid, fields: &[(&str, &str)]| {
            deliver(&rig, from_twilio(Key::Current, sid, fields)).await.expect(200);
            suppressed(&rig).await.len()
        };
        let (stop, start) = ([("Body", "stop")], [("Body", "UNSTOP")]);
        assert_eq!([says("SM1", &stop).await, says("SM2", &start).await, says("SM1", &stop).await], [1, 0, 0]);
        rig.jump(hours(91 * 24)).await;
        assert!(replies(&rig, "").await.is_empty());
        assert_eq!(says("SM1", &stop).await, 0);
        assert_eq!([says("SM3", &[("Body", "ARRET"), ("OptOutType", "STOP")]).await, says("SM2", &start).await], [1, 1]);
        assert_eq!(fate(&rig, sms(ADA)).await, "opted_out");

        let pressed = [("From", "whatsapp:+12025550123"), ("Body", "Stop"), ("ButtonText", "Stop")];
        assert_eq!(says("SM4", &pressed).await, 2);
        assert_eq!(replies(&rig, "").await[0]["channel"], "whatsapp");
    }
}

//! Making, rotating and revoking keys.

use serde_json::json;

use crate::console::visitor::{Page, Visitor};
use crate::harness::{App, Client, email, hours, seconds};

const PAGE: &str = "/console/admin/keys";

fn holder(app: &App, page: &Page) -> Client {
    app.with_token(page.text.split(' ').find(|word| word.starts_with("rmt_")).expect("no token"))
}

async fn works(client: &Client) -> bool {
    client.get("/v1/messages").await.status == 200
}

on_both_databases! {
    async fn a_key_is_made_once_with_its_limits_and_its_token_is_shown_once(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let (form, mut colleague) = (admin.open(PAGE).await, admin.clone());
        let typed = [
            ("name", "shop"), ("role", "send"), ("sms", "on"), ("max_priority", "high"), ("quota", "5"), ("period", "hour"),
            ("senders", "@example.com, Shop,"), ("expires", "2098-05-06"),
        ];
        let (one, other) = tokio::join!(admin.submit(&form, "/keys", &typed), colleague.submit(&form, "/keys", &typed));
        let (made, repeated) = if one.text.contains("rmt_") { (one, other) } else { (other, one) };
        assert_eq!(made.headers["cache-control"], "no-store");
        repeated.says("This request made no key").lacks("rmt_");
        let shop = holder(&app, &made);
        shop.post("/v1/messages", email("ana@example.com")).await.expect(403);

        let list = admin.open(PAGE).await;
        list.says("Expiry: on 6 May 2098 at 00:00 Only SMS Highest priority: High Only from @example.com").says("Quota: 5 in 1 h");
        list.lacks(&shop.token).lacks(&database.column::<String>("SELECT token_hash FROM remito_keys").await[0]);

        admin.submit(&list, "/revoke", &[]).await.says("The key shop is revoked").says("Latest revoked shop");
        assert!(!works(&shop).await);
        admin.submit(&form, "/keys", &typed).await.says("This request made no key");
        assert_eq!(database.count("remito_keys").await, 1);
        assert_eq!(database.count("remito_audit_trail WHERE action = 'key_created' AND via = 'console'").await, 1);
    }

    async fn a_stale_page_neither_revokes_nor_rotates_a_newer_token(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let (form, shop) = (admin.open(PAGE).await, [("name", "shop"), ("role", "send")]);
        let first = holder(&app, &admin.submit(&form, "/keys", &shop).await);
        let stale = admin.open(PAGE).await;
        let second = holder(&app, admin.submit(&stale, "/rotate", &[]).await.says("The token before it stops working tomorrow"));
        admin.submit(&stale, "/rotate", &[]).await.says("This request made no token").lacks("rmt_");
        let fresh = admin.submit(&stale, "/revoke", &[]).await;
        fresh.says("The key shop was not revoked").says("An earlier token stops working");
        assert!(works(&first).await && works(&second).await);

        let third = holder(&app, admin.submit(&fresh, "/rotate", &[("at_once", "on")]).await.says("no longer work"));
        assert_eq!([works(&first).await, works(&second).await, works(&third).await], [false, false, true]);
        let fresh = admin.open(PAGE).await;
        admin.submit(&fresh, "/revoke", &[]).await.says("The key shop is revoked");
        for action in ["/revoke", "/rotate"] {
            admin.submit(&fresh, action, &[]).await.says("had already been revoked");
            admin.submit(&fresh, action, &[("name", "<b>\u{0}")]).await.says("does not exist").lacks("<b>");
        }

        app.clock.advance(seconds(1));
        let form = admin.open(PAGE).await;
        let again = holder(&app, &admin.submit(&form, "/keys", &shop).await);
        admin.submit(&fresh, "/revoke", &[]).await.says("The key shop was not revoked");
        assert!(works(&again).await);
    }

    async fn a_form_that_cannot_be_used_comes_back_with_why(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let form = admin.open(PAGE).await;
        for (typed, why) in [
            (&[("name", "")][..], "Use 1 to 100 letters"),
            (&[("name", "<b>x</b>")], "Use 1 to 100 letters"),
            (&[("name", "CLI")], "Use 1 to 100 letters"),
            (&[("role", "root")], "Choose a role"),
            (&[("role", "support"), ("quota", "5")], "Only send and admin keys"),
            (&[("quota", "0")], "A quota is"),
            (&[("quota", "99999999999999999999")], "A quota is"),
            (&[("quota", "5"), ("period", "ever")], "A quota is"),
            (&[("senders", ",")], "Each sender must"),
            (&[("senders", "a@")], "Each sender must"),
            (&[("max_priority", "top")], "Choose a priority"),
            (&[("expires", "2020-01-01")], "The expiry must"),
            (&[("expires", "soon")], "The expiry must"),
        ] {
            let page = admin.submit(&form, "/keys", &[&[("name", "shop"), ("role", "send")], typed].concat()).await;
            page.has_status(422).says("No key was made.").says(why).lacks("<b>");
        }
        assert_eq!(database.count("remito_keys").await, 0);
    }

    async fn an_admin_key_with_limits_makes_no_tokens_and_an_expired_key_gets_none(database: &Database) {
        let app = App::start(database).await;
        let create = async |line: &str| app.command(&line.split(' ').collect::<Vec<_>>()).await.succeeded();
        let token = create("keys create texts --role admin --channels sms").await;
        create("keys create brief --role send --expires 1h").await;
        let (limited, mut admin) = (app.with_token(token.trim()), Visitor::signed_in(&app).await);
        let page = Visitor::signed_in(&limited).await.open(PAGE).await;
        assert!(page.says("Your own key has limits").form("/keys").is_none() && page.form("/rotate").is_none());
        let before = admin.open(PAGE).await;
        for action in ["/keys", "/rotate"] {
            let (path, mut fields) = before.form(action).unwrap();
            fields.extend([("name", "brief"), ("role", "admin")].map(|(name, value)| (name.to_owned(), value.to_owned())));
            let answer = limited.request(reqwest::Method::POST, &path).form(&json!(fields)).send().await.unwrap();
            assert_eq!(answer.status(), 403, "{action}");
        }
        app.clock.advance(hours(2));
        admin.submit(&before, "/rotate", &[]).await.says("has changed or expired").says("brief send Expired");
    }
}

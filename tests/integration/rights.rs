//! Every route, console action and command, against every role and scope, with what each leaves in the audit trail.
//!
//! A route or a command that has no row here fails the test.

use std::collections::BTreeSet;

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, App, Client, Database, Ran, hours, remito, seconds};

/// In the order that they try each route: nobody, `metrics`, `send`, `send` for SMS only, `support` and `admin`.
const CALLERS: &str = "nmsxha";
const ANYONE: &str = CALLERS;
const READERS: &str = "sxha";
const SENDERS: &str = "sxa";
const STAFF: &str = "ha";
const ADMIN: &str = "a";

/// A route, its query or body, who is let through, and the audit entry that the first of them to succeed leaves.
const ROUTES: &[(&str, &str, &str, &str)] = &[
    ("GET /healthz", "", ANYONE, ""),
    ("GET /readyz", "", ANYONE, ""),
    ("GET /metrics", "", "msxha", ""),
    ("POST /v1/messages", r#"{"channel": "email", "to": "a@example.com", "text": "Hi"}"#, "sa", ""),
    ("POST /v1/messages/batch", r#"{"messages": []}"#, SENDERS, ""),
    ("GET /v1/messages", "", READERS, ""),
    ("GET /v1/messages/{id}", "", "sha", "content_read"),
    ("GET /v1/trace", "q=mine", READERS, ""),
    ("GET /v1/replies", "", READERS, "reply_read"),
    ("GET /v1/batches/{label}", "", "sha", ""),
    ("POST /v1/messages/cancel", r#"{"external_id": "mine"}"#, SENDERS, "message_cancelled"),
    ("POST /v1/batches/{label}/cancel", "{}", SENDERS, "message_cancelled"),
    ("POST /v1/messages/{id}/cancel", "{}", "sha", "message_cancelled"),
    ("POST /v1/messages/{sent}/resend", "{}", STAFF, "message_resent"),
    ("GET /v1/suppressions", "", STAFF, ""),
    ("POST /v1/suppressions", r#"{"recipient": "ben@example.com"}"#, STAFF, "suppression_added"),
    ("DELETE /v1/suppressions/{recipient}", "", STAFF, "suppression_lifted"),
    ("GET /v1/doubtful-suppressions", "", STAFF, ""),
    ("POST /v1/doubtful-suppressions/lift", "{}", ADMIN, ""),
    ("GET /v1/unsubscribes", "", STAFF, ""),
    ("DELETE /v1/unsubscribes/{recipient}", "", STAFF, ""),
    ("POST /v1/dead-letters/replay", "{}", ADMIN, "replay_started"),
    ("GET /v1/replays", "", STAFF, ""),
    ("GET /v1/replays/{unknown}", "", STAFF, ""),
    ("POST /v1/replays/{unknown}/stop", "{}", ADMIN, ""),
    ("GET /v1/callbacks/given-up", "", STAFF, ""),
    ("POST /v1/callbacks/retry", "{}", ADMIN, ""),
    ("GET /v1/providers", "", STAFF, ""),
    ("POST /v1/providers/{name}/pause", "{}", ADMIN, "provider_paused"),
    ("POST /v1/providers/{name}/resume", "{}", ADMIN, "provider_resumed"),
    ("POST /v1/reconcile", "{}", ADMIN, "reconciled"),
    ("GET /v1/stats", "", STAFF, ""),
    ("GET /v1/audit", "", STAFF, ""),
    ("POST /v1/erasures", r#"{"recipient": "ben@example.com"}"#, ADMIN, "recipient_erased"),
    // These take a signature or a link's token, and no key stands in for that.
    ("POST /v1/webhooks/{name}", "{}", "", ""),
    ("GET /v1/webhooks/{name}", "", "", ""),
    ("GET /v1/webhooks/unsubscribe/{unknown}", "", ANYONE, ""),
    ("POST /v1/webhooks/unsubscribe/{unknown}", "{}", ANYONE, ""),
    ("GET /console", "", STAFF, ""),
    ("GET /console/", "", STAFF, ""),
    ("GET /console/trace", "q=mine", STAFF, ""),
    ("GET /console/person", "q=ana@example.com", STAFF, "reply_read"),
    ("POST /console/person/rejoin", "recipient=ben@example.com", STAFF, ""),
    ("GET /console/messages", "", STAFF, ""),
    ("GET /console/messages/{id}", "", STAFF, "content_read"),
    ("GET /console/messages/{id}/html", "", ADMIN, "content_read"),
    ("POST /console/messages/{sent}/resend", "", STAFF, "message_resent"),
    ("POST /console/messages/{id}/cancel", "", STAFF, "message_cancelled"),
    ("GET /console/overview", "", STAFF, ""),
    ("POST /console/providers/{name}/pause", "", ADMIN, "provider_paused"),
    ("POST /console/providers/{name}/resume", "", ADMIN, "provider_resumed"),
    ("POST /console/reconcile", "", ADMIN, "reconciled"),
    ("GET /console/dead-letters", "", STAFF, ""),
    ("GET /console/dead-letters/export", "", STAFF, "dead_letters_exported"),
    ("GET /console/dead-letters/replay", "", ADMIN, ""),
    ("GET /console/replays", "", STAFF, ""),
    ("POST /console/replays", "limit=1", ADMIN, "replay_started"),
    ("POST /console/replays/{unknown}/stop", "", ADMIN, ""),
    ("GET /console/suppressions", "", STAFF, ""),
    ("POST /console/suppressions", "recipient=ben@example.com", STAFF, "suppression_added"),
    ("POST /console/suppressions/lift", "recipient=ben@example.com", STAFF, "suppression_lifted"),
    ("GET /console/batches", "", STAFF, ""),
    ("GET /console/batches/{label}", "", STAFF, ""),
    ("POST /console/batches/{label}/cancel", "source=shop&through=2099-01-01T00:00:00Z", ADMIN, "message_cancelled"),
    ("GET /console/sources", "", STAFF, ""),
    ("GET /console/set-aside", "", STAFF, ""),
    ("GET /console/admin", "", ADMIN, ""),
    ("GET /console/admin/templates", "", ADMIN, ""),
    ("GET /console/admin/templates/{name}", "", ADMIN, ""),
    ("GET /console/admin/templates/{name}/html", "", ADMIN, ""),
    ("GET /console/admin/keys", "", ADMIN, ""),
    ("POST /console/admin/keys", "name=new&role=send&shown_at=2020-01-01T00:00:00Z", ADMIN, "key_created"),
    // These three do nothing unless they come from a page that is current.
    ("POST /console/admin/keys/rotate", "name=new&version=stale", ADMIN, ""),
    ("POST /console/admin/keys/revoke", "name=new&version=stale", ADMIN, ""),
    ("POST /console/admin/erasure", "recipient=ben@example.com&version=stale", ADMIN, ""),
    ("POST /console/admin/erasure/dry-run", "recipient=ben@example.com", ADMIN, ""),
    ("GET /console/admin/erasure", "", ADMIN, ""),
    ("GET /console/admin/audit", "", ADMIN, ""),
    ("GET /console/admin/audit/export", "", ADMIN, "audit_exported"),
    ("POST /console/admin/audit/verify", "", ADMIN, ""),
    ("GET /console/sign-in", "", "nha", ""),
    ("POST /console/sign-in", "key={token}", STAFF, "signed_in"),
    ("GET /console/oidc/start", "", "nha", ""),
    ("GET /console/oidc/callback", "", "nha", ""),
    ("POST /console/sign-out", "", STAFF, ""),
    ("GET /console/language", "to=es", "nha", ""),
    ("GET /console/assets/{unknown}", "", ANYONE, ""),
    ("GET /console/{unknown}", "", STAFF, ""),
];

/// A command takes no key, since its user holds the database. With its arguments, and the audit entry that it leaves.
const COMMANDS: &[(&str, &str, &str)] = &[
    ("keys create", "other --role send", "key_created"),
    ("keys rotate", "other", "key_rotated"),
    ("keys list", "", ""),
    ("keys revoke", "other", "key_revoked"),
    ("send", "--channel sms --to +525500000101 --text Hi", ""),
    ("trace", "mine", ""),
    ("export", "{id}", "message_exported"),
    ("batches show", "mine", ""),
    ("batches cancel", "mine", "message_cancelled"),
    ("reconcile", "", "reconciled"),
    ("providers list", "", ""),
    ("providers pause", "main", "provider_paused"),
    ("providers resume", "main", "provider_resumed"),
    ("dead-letters list", "", ""),
    ("dead-letters export", "", "dead_letters_exported"),
    ("dead-letters replays", "", ""),
    ("suppressions add", "ben@example.com", "suppression_added"),
    ("suppressions list", "", ""),
    ("suppressions export", "--output {file}", "suppressions_exported"),
    ("suppressions remove", "ben@example.com", "suppression_lifted"),
    ("suppressions import", "{file}", "suppression_added"),
    ("suppressions doubtful", "", ""),
    ("unsubscribes list", "", ""),
    ("erase", "ben@example.com", "recipient_erased"),
    ("audit list", "", ""),
    ("audit export", "", "audit_exported"),
    ("audit verify", "", ""),
    ("after-restore", "", "after_restore_finished"),
    ("migrate", "", ""),
    ("after-restore", "", "after_restore_finished"),
];

/// These serve, need no database, or need a state that their own tests make. They call what the routes above call.
const COMMANDS_TESTED_ELSEWHERE: &[&str] = &[
    "serve",
    "demo",
    "sandbox",
    "test-server",
    "doctor",
    "completions",
    "schema pending",
    "templates check",
    "templates render",
    "bounce",
    "encrypt",
    "dead-letters replay",
    "dead-letters watch",
    "dead-letters stop",
    "unsubscribes remove",
];

/// With `{}` for each variable part of the path.
fn shape(route: &str) -> String {
    route.split('/').map(|part| if part.starts_with('{') { "{}" } else { part }).collect::<Vec<_>>().join("/")
}

/// The API's routes are those of its document, which is made from its router. The console's are read from its source.
async fn served(app: &App) -> BTreeSet<String> {
    let mut routes = BTreeSet::new();
    for (path, methods) in app.get("/openapi.json").await.expect(200)["paths"].as_object().unwrap() {
        routes.extend(methods.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    for call in include_str!("../../src/console/mod.rs").split(".route(").skip(1) {
        let Some((path, handlers)) = call.trim_start().strip_prefix('"').and_then(|rest| rest.split_once('"')) else {
            continue;
        };
        let handlers = handlers.split("\n}").next().unwrap();
        let methods =
            ["get", "post", "put", "delete"].into_iter().filter(|method| handlers.contains(&format!("{method}(")));
        routes.extend(methods.map(|method| format!("{} {path}", method.to_uppercase())));
    }
    routes.iter().map(|route| shape(route)).collect()
}

async fn commands_under(command: &str) -> Vec<String> {
    let help = Ran::of(remito().args(command.split_whitespace()).arg("--help")).await.succeeded();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listed.filter(|line| !line.starts_with("   ")).filter_map(|line| line.split_whitespace().next());
    names.filter(|name| *name != "help").map(|name| format!("{command} {name}").trim().to_owned()).collect()
}

/// Gives `shop` a message that waits and one that was answered, and returns their IDs.
async fn messages_of(shop: &Client, app: &App) -> (String, String) {
    let mut message = json!({"channel": "email", "to": "ana@example.com", "html": "<p>Hi</p>"});
    let sent = shop.submit(message.clone()).await;
    app.jump(seconds(5)).await;
    (message["external_id"], message["batch"], message["send_at"]) =
        (json!("mine"), json!("mine"), json!(app.time_in(hours(9))));
    (shop.submit(message).await, sent)
}

async fn actions(database: &Database, condition: &str) -> i64 {
    database.count(&format!("remito_audit_trail WHERE {condition}")).await
}

#[tokio::test]
async fn every_route_lets_in_those_of_its_row_and_records_what_it_says() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    assert_eq!(served(&app).await, ROUTES.iter().map(|(route, ..)| shape(route)).collect());
    let scoped = app.command(&["keys", "create", "texts", "--role", "send", "--channels", "sms"]).await.succeeded();
    let (shop, scoped) = (app.key("shop", "send").await, app.with_token(scoped.trim()));
    let keys =
        [app.key("scraper", "metrics").await, shop.clone(), scoped, app.key("desk", "support").await, (*app).clone()];
    messages_of(&shop, &app).await;
    app.sandbox.reply(remito::Channel::Email, "ana@example.com", "Thanks").await;

    for (route, given, allowed, action) in ROUTES {
        let (id, sent) = messages_of(&shop, &app).await;
        let (method, path) = route.split_once(' ').unwrap();
        let parts = [
            ("id", &*id),
            ("sent", &sent),
            ("label", "mine"),
            ("name", "main"),
            ("recipient", "ben@example.com"),
            ("unknown", "00000000-0000-0000-0000-000000000000"),
        ];
        let path =
            parts.iter().fold(path.to_owned(), |path, (name, value)| path.replace(&format!("{{{name}}}"), value));
        let counted = if action.is_empty() {
            "true".to_owned()
        } else {
            format!("action = '{action}' AND address = '127.0.0.1'")
        };
        let before = actions(&database, &counted).await;
        for (caller, key) in CALLERS.chars().zip([None].into_iter().chain(keys.iter().map(Some))) {
            let token = key.map(|key| key.token.as_str());
            let (method, given) =
                (method.parse::<Method>().unwrap(), given.replace("{token}", token.unwrap_or_default()));
            let mut request = match method {
                Method::POST => app.http.post(format!("{}{path}", app.url)).body(given),
                _ => app.http.request(method, format!("{}{path}?{given}", app.url)),
            };
            if let Some(token) = token {
                request = request.bearer_auth(token);
            }
            let answer = Answer::to(request).await;
            let to_sign_in = answer.headers.get("location").is_some_and(|to| to.to_str().unwrap().contains("/sign-in"));
            // Another source's message does not exist for a sending key.
            let hidden = answer.status == 404
                && (caller == 'x' && (route.contains("{id}") || route.contains("{label}")) || allowed.is_empty());
            let refused = matches!(answer.status, 401 | 403 | 405) || to_sign_in && caller == 'n' || hidden;
            assert_eq!(!refused, allowed.contains(caller), "{route} gave {caller} {}: {}", answer.status, answer.text);
            assert!(answer.status < 500, "{route} gave {caller} {}", answer.status);
        }
        assert_eq!(actions(&database, &counted).await > before, !action.is_empty(), "the audit entry of {route}");
    }
    database.finish().await;
}

#[tokio::test]
async fn every_command_has_a_row_and_records_what_it_says() {
    let mut commands = BTreeSet::new();
    for command in commands_under("").await {
        let under = commands_under(&command).await;
        commands.extend(if under.is_empty() { vec![command] } else { under });
    }
    let rows = COMMANDS.iter().map(|(command, ..)| command).chain(COMMANDS_TESTED_ELSEWHERE);
    assert_eq!(commands, rows.map(|command| command.to_string()).collect());

    let database = Database::sqlite();
    let app = App::start(&database).await;
    let ((id, _), file) = (messages_of(&app, &app).await, database.folder().join("list.csv"));
    for (command, arguments, action) in COMMANDS {
        let newest = async || app.get("/v1/audit?actor=cli&limit=1").await.expect(200)["actions"][0].clone();
        let before = newest().await;
        let line = format!("{command} {arguments}").replace("{id}", &id).replace("{file}", file.to_str().unwrap());
        app.command(&line.split_whitespace().collect::<Vec<_>>()).await.succeeded();
        let new = Some(newest().await)
            .filter(|entry| entry["id"] != before["id"])
            .map(|entry| json!([entry["action"], entry["via"]]));
        assert_eq!(
            new,
            Some(action).filter(|action| !action.is_empty()).map(|action| -> Value { json!([action, "cli"]) }),
            "{command}"
        );
    }
    database.finish().await;
}

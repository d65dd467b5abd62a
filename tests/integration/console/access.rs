//! Who gets in, for how long, and what another site can make their browser do.

use reqwest::Method;
use serde_json::json;

use super::visitor::{Page, Visitor};
use crate::harness::{ADMIN_TOKEN, Answer, App, Client, Database, email, hours};

const PAGES: [&str; 6] = [
    "/console",
    "/console/trace?q=x",
    "/console/messages",
    "/console/overview",
    "/console/dead-letters",
    "/console/suppressions",
];
const SIGN_IN: &str = "Sign in to Remito";

on_both_databases! {
    async fn a_shared_link_asks_for_a_key_and_then_opens(database: &Database) {
        let app = App::start(database).await;
        let id = app.submit(email("ana@example.com")).await;
        let mut visitor = Visitor::stranger(&app);
        let own_pages = [format!("/console/messages/{id}"), format!("/console/messages/{id}/html")];
        for path in PAGES.into_iter().chain(own_pages.iter().map(String::as_str)).chain(["/console/dead-letters/export"]) {
            visitor.open(path).await.says(SIGN_IN).lacks("ana@example.com");
        }
        let form = visitor.message(&id).await;
        visitor.submit(&form, "/sign-in", &[("key", "rmt_wrong")]).await.has_status(401).says("unknown or revoked");
        let sender = app.key("shop", "send").await;
        let form = visitor.submit(&form, "/sign-in", &[("key", &sender.token)]).await;
        form.has_status(403).says("can only send").lacks(&sender.token);

        let key = app.key("marta", "support").await.token;
        visitor.submit(&form, "/sign-in", &[("key", &format!(" {key}\n"))]).await.says("ana@example.com").says("marta");
        let stored = database.column::<String>("SELECT token_hash || key_hash FROM remito_console_sessions").await.concat();
        assert!(!stored.is_empty() && !stored.contains(&visitor.cookies["remito_session"]) && !stored.contains(&key));
    }

    async fn a_session_ends_with_its_key_its_time_or_a_sign_out(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        app.command(&["keys", "revoke", "marta"]).await.succeeded();
        app.key("marta", "support").await;
        marta.open("/console").await.says(SIGN_IN);

        let mut admin = Visitor::signed_in(&app).await;
        let (mut copy, home) = (admin.clone(), admin.open("/console").await);
        admin.submit(&home, "/sign-out", &[]).await.says("You are signed out");
        copy.open("/console").await.says(SIGN_IN);

        let mut admin = Visitor::signed_in(&app).await;
        app.clock.advance(hours(11));
        admin.open("/console").await.says("Sign out");
        app.clock.advance(hours(1));
        admin.open("/console").await.says(SIGN_IN);
        Visitor::signed_in(&app).await;
        assert_eq!(database.count("remito_console_sessions").await, 1);
    }

    async fn a_session_holds_across_instances_until_the_admin_token_changes(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        let other = app.another(json!({})).await;
        admin.client.url = other.url.clone();
        admin.open("/console").await.says("Sign out");

        let changed = std::fs::read_to_string(&app.config_file).unwrap().replace(ADMIN_TOKEN, "another-admin-token");
        let service = remito::Service::start(remito::Config::from_toml(&changed).unwrap()).await.unwrap();
        admin.client.url = serve(service.router()).await;
        admin.open("/console").await.says(SIGN_IN);
        service.shutdown().await;
    }

    async fn a_bearer_token_opens_pages_by_its_role(database: &Database) {
        let app = App::start(database).await;
        let (support, sender) = (app.key("marta", "support").await, app.key("shop", "send").await);
        for path in PAGES {
            let clients = [&app, &support, &sender, &app.with_token("wrong")];
            for (client, status) in clients.into_iter().zip([200, 200, 403, 401]) {
                Page::new(client.get(path).await).has_status(status);
            }
        }
    }

    async fn support_is_neither_offered_nor_allowed_an_admins_actions(database: &Database) {
        let app = App::start(database).await;
        let mut marta = Visitor::support(&app).await;
        let overview = marta.open("/console/overview").await;
        assert!(overview.form("/pause").is_none() && overview.form("/reconcile").is_none());
        let (_, fields) = overview.form("/sign-out").unwrap();
        let stop = format!("replays/{}/stop", uuid::Uuid::nil());
        for action in ["providers/main/pause", "providers/main/resume", "reconcile", "replays", &stop] {
            let request = marta.request(Method::POST, &format!("/console/{action}")).form(&fields);
            marta.send(request).await.has_status(403).says("Only an admin");
        }
        assert_eq!(app.provider("main").await["state"], "healthy");
    }

    async fn a_form_from_elsewhere_changes_nothing(database: &Database) {
        let app = App::start(database).await;
        let (mut admin, mut other) = (Visitor::signed_in(&app).await, Visitor::signed_in(&app).await);
        let token = |page: Page| page.form("/sign-out").unwrap().1["form_token"].clone();
        let (own, others) = (token(admin.open("/console").await), token(other.open("/console").await));
        for (token, header, status) in [
            ("", ("sec-fetch-site", "same-origin"), 403),
            (&*others, ("sec-fetch-site", "same-origin"), 403),
            (&*own, ("sec-fetch-site", "cross-site"), 403),
            (&*own, ("sec-fetch-site", "same-site"), 403),
            (&*own, ("origin", "http://other.example.com"), 403),
            (&*own, ("origin", "null"), 403),
            (&*own, ("origin", &*app.url), 200),
        ] {
            assert_eq!(database.count("remito_suppressions").await, 0);
            let request = admin.request(Method::POST, "/console/suppressions").header(header.0, header.1);
            admin.send(request.form(&[("recipient", "ana@example.com"), ("form_token", token)])).await.has_status(status);
        }
        assert_eq!(database.count("remito_suppressions").await, 1);

        let mut stranger = Visitor::stranger(&app);
        let request = stranger.request(Method::POST, "/console/sign-in").header("sec-fetch-site", "cross-site");
        stranger.send(request.form(&[("key", ADMIN_TOKEN)])).await.has_status(403);
        assert!(stranger.cookies.is_empty());
    }

    async fn bad_input_gets_a_page_that_says_so(database: &Database) {
        let app = App::start(database).await;
        let mut admin = Visitor::signed_in(&app).await;
        for (path, status, words) in [
            ("/console/messages?state=LOST", 422, "correct this field: state"),
            ("/console/messages?error=%00%ff&provider=%00&external_id=a%00", 200, "No messages here"),
            ("/console/trace?q=a%00b", 200, "Nothing matches"),
            ("/console/suppressions?cursor=x", 422, "cursor"),
            ("/console/dead-letters/replay?reason=expired", 422, "never replayed"),
            ("/console/messages/7", 404, "nothing here"),
            ("/console/messages/%ff", 404, "nothing here"),
            (&format!("/console/messages/{}", uuid::Uuid::nil()), 404, "nothing here"),
            ("/console/no/such/page", 404, "nothing here"),
        ] {
            admin.open(path).await.has_status(status).says(words);
        }
        let page = admin.open("/console/suppressions").await;
        admin.submit(&page, "/suppressions", &[("note", &"x".repeat(17_000))]).await.has_status(413).says("16 KB");
    }
}

async fn serve(router: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

#[tokio::test]
async fn the_cookie_is_hidden_from_scripts_and_signing_in_leads_nowhere_else() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let visitor = Visitor::stranger(&app);
    for (scheme, next, secure) in [
        ("http", "https://other.example.com/console/", ""),
        ("http", "//other.example.com", ""),
        ("https", "/console/\u{e9}\r\nx: y", "; Secure"),
    ] {
        let request = visitor.request(Method::POST, "/console/sign-in").header("x-forwarded-proto", scheme);
        let answer = Answer::to(request.form(&[("key", ADMIN_TOKEN), ("next", next)])).await;
        assert_eq!(answer.headers["location"], "/console");
        let cookie = answer.headers["set-cookie"].to_str().unwrap();
        assert!(cookie.ends_with(&format!("; HttpOnly; SameSite=Lax{secure}; Path=/console")), "{cookie}");
    }
}

#[tokio::test]
async fn every_page_is_in_both_languages_under_a_strict_policy() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let mut admin = Visitor::signed_in(&app).await;
    for path in PAGES {
        let page = admin.send(admin.request(Method::GET, path).header("accept-language", "es-MX,en;q=0.5")).await;
        page.has_status(200).says("Supresiones").lacks(" style=").lacks("http://").lacks("https://");
        let policy = page.headers["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
        assert!(!policy.contains("unsafe") && page.headers["cache-control"] == "no-store");
    }
    let switch = admin.open("/console/overview?span=day").await.link("Español");
    admin.open(&switch).await.says("Ciclo de vida");
    admin.send(admin.request(Method::GET, "/console").header("accept-language", "en")).await.says("Supresiones");
}

#[tokio::test]
async fn it_works_under_the_prefix_of_an_applications_router() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let url = serve(axum::Router::new().nest("/notify", app.service.router())).await;
    let mut visitor = Visitor::stranger(&Client::new(&url, ""));
    let form = visitor.open("/notify/console/overview").await;
    let overview = visitor.submit(&form, "/notify/console/sign-in", &[("key", ADMIN_TOKEN)]).await;
    overview.says("Lifecycle").lacks("\"/console");
    visitor.open("/notify/console/assets/console.css").await.has_status(200);
}

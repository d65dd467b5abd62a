//! Signing in through an OpenID Connect issuer.

mod browser;
mod stand_in;

use std::collections::HashMap;

use reqwest::Method;
use serde_json::{Value, json};

use self::stand_in::{StandIn, id_token, new_key};
use super::visitor::{Page, Visitor};
use crate::harness::{Answer, App, Database, eventually, hours, lay_over};
use crate::tls::authority::Authority;
use crate::tls::outgoing::{Front, with_files};

const UNCONFIRMED: &str = "did not confirm who you are";

fn table(issuer: &StandIn) -> Value {
    let roles = json!({"helpdesk": "support", "platform": "admin"});
    json!({"issuer": issuer.script().url, "client_id": "remito", "client_secret": "secret", "roles": roles})
}

async fn start(database: &Database) -> (App, StandIn) {
    let issuer = StandIn::start().await;
    (App::with(database, json!({"oidc": table(&issuer)})).await, issuer)
}

/// A browser that has been sent to the issuer.
struct Away {
    visitor: Visitor,
    /// What the issuer was asked.
    asked: HashMap<String, String>,
    /// Those of a sound token for it.
    claims: Value,
}

impl Away {
    async fn from(app: &App, issuer: &StandIn, next: &str) -> Self {
        let mut visitor = Visitor::stranger(app);
        let sent = Answer::to(visitor.request(Method::GET, "/console/oidc/start").query(&[("next", next)])).await;
        assert_eq!(sent.status, 303, "{}", sent.text);
        let cookie = sent.headers["set-cookie"].to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
        visitor.cookies.insert(cookie.0.to_owned(), cookie.1.to_owned());
        let url: url::Url = sent.headers["location"].to_str().unwrap().parse().unwrap();
        let (asked, now): (HashMap<_, _>, _) =
            (url.query_pairs().into_owned().collect(), app.clock.now().millis() / 1000);
        let claims = json!({
            "iss": issuer.script().url, "aud": "remito", "sub": "u-7", "iat": now, "exp": now + 60, "nonce": asked["nonce"],
            "email": "ana@example.com", "groups": ["helpdesk"],
        });
        Self { visitor, asked, claims }
    }

    fn grant(&self, issuer: &StandIn, token: String) {
        issuer.script().grant = Some((self.asked["code_challenge"].clone(), token));
    }

    async fn come_back(&mut self) -> Page {
        self.visitor.open(&format!("/console/oidc/callback?code=c&state={}", self.asked["state"])).await
    }

    /// A null takes a claim away.
    async fn sign_in(&mut self, issuer: &StandIn, changes: Value) -> Page {
        lay_over(&mut self.claims, &changes);
        self.claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        let token = id_token(&self.claims, Some(&issuer.script().key));
        self.grant(issuer, token);
        self.come_back().await
    }

    async fn is_signed_in_to(&mut self, app: &App) -> bool {
        self.visitor.client.url = app.url.clone();
        self.visitor.open("/console").await.text.contains("Sign out")
    }
}

on_both_databases! {
    async fn one_instance_finishes_what_another_began_and_the_trail_names_the_person(database: &Database) {
        let (app, issuer) = start(database).await;
        let other = app.another(json!({})).await;
        let mut away = Away::from(&app, &issuer, "/console/overview").await;
        assert_eq!(away.asked["redirect_uri"], format!("{}/console/oidc/callback", app.url));
        assert_eq!([&away.asked["scope"], &away.asked["code_challenge_method"]], ["openid profile email", "S256"]);
        away.visitor.client.url = other.url.clone();
        let overview = away.sign_in(&issuer, json!({"email": "admin", "groups": ["helpdesk", "platform"]})).await;
        away.visitor.submit(&overview, "/main/pause", &[]).await.says("oidc:admin");

        let trail = app.get("/v1/audit").await.expect(200);
        for (action, subject) in [("signed_in", "u-7"), ("provider_paused", "main")] {
            let entry = trail["actions"].as_array().unwrap().iter().find(|entry| entry["action"] == action).unwrap();
            assert_eq!([&entry["actor"], &entry["subject"]], ["oidc:admin", subject]);
        }
        app.with_token(&away.visitor.cookies["remito_session"]).get("/v1/stats").await.expect(401);
        assert!(away.is_signed_in_to(&app).await);
        app.clock.advance(hours(12));
        assert!(!away.is_signed_in_to(&app).await);
    }
}

#[tokio::test]
async fn a_token_that_fails_a_check_opens_no_session() {
    let database = Database::sqlite();
    let (app, issuer) = start(&database).await;
    for (changes, words) in [
        (json!({"nonce": "another"}), UNCONFIRMED),
        (json!({"nonce": null}), UNCONFIRMED),
        (json!({"aud": "another"}), UNCONFIRMED),
        (json!({"aud": ["remito", "another"]}), UNCONFIRMED),
        (json!({"azp": "another"}), UNCONFIRMED),
        (json!({"iss": "https://login.example.com"}), UNCONFIRMED),
        (json!({"exp": app.clock.now().millis() / 1000}), UNCONFIRMED),
        (json!({"groups": ["staff", "admin"]}), "has no access"),
        (json!({"groups": null}), "has no access"),
    ] {
        Away::from(&app, &issuer, "").await.sign_in(&issuer, changes).await.has_status(403).says(words);
    }
    for key in [None, Some(new_key())] {
        let mut away = Away::from(&app, &issuer, "").await;
        away.grant(&issuer, id_token(&away.claims, key.as_ref()));
        away.come_back().await.has_status(403).says(UNCONFIRMED);
    }
    assert_eq!(database.count("remito_console_sessions").await, 0);
}

#[tokio::test]
async fn only_the_browser_that_began_a_sign_in_can_finish_it_and_only_once() {
    let database = Database::sqlite();
    let (app, issuer) = start(&database).await;
    let (mut own, mut other) =
        (Away::from(&app, &issuer, "https://example.com/").await, Away::from(&app, &issuer, "").await);
    let token = id_token(&own.claims, Some(&issuer.script().key));
    own.grant(&issuer, token.clone());
    let back = format!("/console/oidc/callback?code=c&state={}", own.asked["state"]);
    for (visitor, path) in
        [(&Visitor::stranger(&app), &*back), (&other.visitor, &back), (&own.visitor, "/console/oidc/callback?code=c")]
    {
        visitor.clone().open(path).await.has_status(400).says("has run out");
    }
    // With its own state, it lacks the verifier of this code.
    other.come_back().await.has_status(403).says(UNCONFIRMED);
    own.visitor.open(&back.replace("code=c", "error=access_denied")).await.has_status(403).says(UNCONFIRMED);
    assert_eq!(database.count("remito_console_sessions").await, 0);

    own.grant(&issuer, token);
    own.come_back().await.says("oidc:ana@example.com support");
    own.come_back().await.has_status(400);
}

#[tokio::test]
async fn groups_come_from_userinfo_if_it_is_about_the_same_person() {
    let database = Database::sqlite();
    let (app, issuer) = start(&database).await;
    for (subject, status) in [("u-8", 503), ("u-7", 200)] {
        issuer.script().userinfo = json!({"sub": subject, "groups": ["platform"]});
        Away::from(&app, &issuer, "").await.sign_in(&issuer, json!({"groups": null})).await.has_status(status);
    }
}

#[tokio::test]
async fn a_session_follows_the_settings() {
    let database = Database::sqlite();
    let (app, issuer) = start(&database).await;
    let mut away = Away::from(&app, &issuer, "").await;
    away.sign_in(&issuer, json!({"groups": "platform"})).await.says("ana@example.com admin");
    for oidc in [json!(null), json!({"client_id": "another"}), json!({"roles": {"platform": null}})] {
        assert!(!away.is_signed_in_to(&app.another(json!({"oidc": oidc})).await).await, "{oidc}");
    }
    let demoted = app.another(json!({"oidc": {"roles": {"platform": "support"}}})).await;
    assert!(away.is_signed_in_to(&demoted).await);
    away.visitor.open("/console").await.says("ana@example.com support");

    let off = app.another(json!({"oidc": null})).await;
    Visitor::stranger(&off).open("/console").await.lacks("oidc");
    Visitor::stranger(&off).open("/console/oidc/start").await.has_status(404);
}

#[tokio::test]
async fn an_issuer_that_is_down_stops_nothing_else_and_may_come_back_with_a_new_key() {
    let (database, issuer) = (Database::sqlite(), StandIn::start().await);
    issuer.script().is_down = true;
    let app = App::with(&database, json!({"oidc": table(&issuer)})).await;
    Visitor::stranger(&app).open("/console/oidc/start").await.has_status(503).says("Keys still work");
    Visitor::signed_in(&app).await;
    assert!(app.command(&["doctor", "--json"]).await.succeeded().contains("the issuer cannot be used"));

    issuer.script().is_down = false;
    eventually("it is asked again", async || (app.get("/console/oidc/start").await.status == 303).then_some(())).await;
    issuer.script().key = new_key();
    Away::from(&app, &issuer, "").await.sign_in(&issuer, json!({})).await.says("Sign out");
}

#[tokio::test]
async fn an_issuer_may_have_a_private_authority_and_claims_of_its_own() {
    let (database, issuer, authority) = (Database::sqlite(), StandIn::start().await, Authority::new());
    let plain = issuer.script().url.replace("http://", "");
    let front = Front::start(&authority, plain).await;
    issuer.script().url = format!("https://{}", front.address);
    let (mut oidc, redirect) =
        (with_files(&database, &authority, table(&issuer)), "https://remito.example.com/console/oidc/callback");
    let own = json!({"groups_claim": "roles", "name_claim": "upn", "scopes": ["openid", "upn"], "redirect_url": redirect, "session_life": "1h"});
    lay_over(&mut oidc, &own);
    let app = App::with(&database, json!({"oidc": oidc})).await;
    let mut away = Away::from(&app, &issuer, "").await;
    assert_eq!([&away.asked["scope"], &away.asked["redirect_uri"]], ["openid upn", redirect]);
    away.sign_in(&issuer, json!({"roles": ["platform"], "upn": "a.ruiz"})).await.says("oidc:a.ruiz admin");
    app.clock.advance(hours(1));
    assert!(!away.is_signed_in_to(&app).await);
}

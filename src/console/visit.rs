//! One request to the console: who made it, what it asks, and the ways to answer it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::Deref;
use std::str::FromStr;

use askama::Template;
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::RequestPartsExt;
use axum::body::Body;
use axum::extract::{NestedPath, RawPathParams};
use axum::http::header::{ACCEPT_LANGUAGE, HOST, HeaderName, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use axum::response::{AppendHeaders, Html, IntoResponse, Redirect, Response};
use jiff::tz::TimeZone;
use url::form_urlencoded;

use super::access::text as header;
use super::cookies::{self, Keep};
use super::failure::Failure;
use super::localizer::{Language, Localizer};
use super::notice::Notice;
use crate::domain::access::origin::Origin;
use crate::domain::access::{Caller, Right};
use crate::domain::text;
use crate::service::Outbox;

const LARGEST_FORM: usize = 16 * 1024;

pub(super) type PageResult = Result<Response, Failure>;

/// Someone who has shown a key, or whom the issuer has vouched for.
#[derive(Clone)]
pub(super) struct User {
    pub(super) caller: Caller,
    /// `None` for a bearer token.
    pub(super) session: Option<String>,
}

impl User {
    /// What this session's forms carry. Another site can neither read it nor work it out.
    fn form_token(&self) -> Option<String> {
        Some(hex::encode(text::digest(&["form", self.session.as_ref()?])))
    }

    /// A browser never adds a bearer token by itself, so a request with one needs no form token.
    pub(super) fn sent_own_form(&self, token: Option<&str>) -> bool {
        let given = token.unwrap_or_default().as_bytes();
        self.form_token().is_none_or(|own| verify_slices_are_equal(own.as_bytes(), given).is_ok())
    }
}

/// Templates know it as `v`. It derefs to the viewer's [`Localizer`].
#[derive(Clone)]
pub(super) struct Visit {
    pub(super) outbox: Outbox,
    pub(super) user: Option<User>,
    pub(super) origin: Origin,
    /// The console's path: `/console`, after the prefix of any router that it is nested in.
    pub(super) root: String,
    /// The page to come back to: this one, unless a form was posted.
    pub(super) here: String,
    pub(super) notice: Option<Notice>,
    /// The values in the path, the query and the form.
    fields: BTreeMap<String, String>,
    localizer: Localizer,
    over_https: bool,
    /// As the browser knows it.
    host: Option<String>,
    pub(super) sign_in_cookie: Option<String>,
}

impl Deref for Visit {
    type Target = Localizer;

    fn deref(&self) -> &Localizer {
        &self.localizer
    }
}

impl Visit {
    /// Nobody is identified yet, and the form is unread.
    pub(super) async fn begin(outbox: Outbox, parts: &mut Parts) -> Self {
        let nested = parts.extract::<NestedPath>().await;
        let prefix = nested.as_ref().map_or("", |path| path.as_str().trim_end_matches('/'));
        let in_path = parts.extract::<RawPathParams>().await;
        let headers = &parts.headers;
        let chosen = cookies::read(headers, cookies::LANGUAGE).and_then(|code| code.parse().ok());
        let language = chosen.unwrap_or_else(|| Language::preferred(header(headers, ACCEPT_LANGUAGE).unwrap_or("")));
        let zone = cookies::read(headers, cookies::ZONE).and_then(|name| TimeZone::get(name).ok());
        let page = parts.uri.path_and_query().filter(|_| parts.method.is_safe());
        let here = format!("{prefix}{}", page.map_or("/console", |page| page.as_str()));
        let mut visit = Self {
            user: None,
            origin: Origin::Console(crate::http_peer::of(parts)),
            root: format!("{prefix}/console"),
            notice: page.and(cookies::read(headers, cookies::NOTICE)).and_then(|cookie| Notice::read(cookie, &here)),
            here,
            fields: BTreeMap::new(),
            localizer: Localizer { language, zone: zone.unwrap_or(TimeZone::UTC), now: outbox.now() },
            over_https: outbox.config.settings.tls.is_some()
                || header(headers, "x-forwarded-proto") == Some("https")
                || header(headers, ORIGIN).is_some_and(|origin| origin.starts_with("https://")),
            host: header(headers, "x-forwarded-host")
                .or(header(headers, HOST))
                .and_then(|hosts| hosts.split(',').next())
                .map(str::to_owned),
            sign_in_cookie: cookies::read(headers, cookies::SIGN_IN).map(str::to_owned),
            outbox,
        };
        visit.add_fields(in_path.iter().flatten());
        visit.add_fields(form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()));
        visit
    }

    pub(super) async fn read_form(&mut self, body: Body) -> Result<(), Failure> {
        let form = axum::body::to_bytes(body, LARGEST_FORM).await.map_err(|_| Failure::FORM_TOO_LARGE)?;
        self.add_fields(form_urlencoded::parse(&form));
        self.here = self.next();
        Ok(())
    }

    /// The first value of a name stands, and a blank one counts as absent.
    fn add_fields(&mut self, pairs: impl Iterator<Item = (impl Into<String>, impl AsRef<str>)>) {
        for (name, value) in pairs {
            let value = text::tidy(value.as_ref(), usize::MAX);
            if !value.trim().is_empty() {
                self.fields.entry(name.into()).or_insert_with(|| value.trim().to_owned());
            }
        }
    }

    pub(super) fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    /// The same request, with a posted field's value under `posted_NAME`, where no filter takes it for its own.
    pub(super) fn without(&self, name: &str) -> Self {
        let mut visit = self.clone();
        let value = visit.fields.remove(name);
        visit.fields.extend(value.map(|value| (format!("posted_{name}"), value)));
        visit
    }

    pub(super) fn parsed<T: FromStr>(&self, name: &str) -> Result<Option<T>, Failure> {
        self.field(name).map(|value| value.parse().map_err(|_| Failure::bad_field(name))).transpose()
    }

    pub(super) fn required<T: FromStr>(&self, name: &str) -> Result<T, Failure> {
        self.parsed(name)?.ok_or_else(|| Failure::bad_field(name))
    }

    /// The ID in the path. One that cannot be read names nothing.
    pub(super) fn id<T: FromStr>(&self) -> Result<T, Failure> {
        self.parsed("id").ok().flatten().ok_or(Failure::NO_SUCH_PAGE)
    }

    /// Where the `next` field points, as long as that is inside the console.
    pub(super) fn next(&self) -> String {
        self.inside(self.field("next"))
    }

    /// What a form leads back to: this page, unless a long paste in its address would make the form too large.
    pub(super) fn way_back(&self) -> &str {
        if self.here.len() < LARGEST_FORM / 4 { &self.here } else { &self.root }
    }

    /// This page if it is one of the console's, and else the first.
    pub(super) fn inside(&self, page: Option<&str>) -> String {
        let inside = |next: &&str| {
            let rest = next.strip_prefix(&self.root).filter(|rest| rest.starts_with(['/', '?']));
            rest.is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_graphic()))
        };
        page.filter(inside).unwrap_or(&self.root).to_owned()
    }

    /// A page's whole URL, as far as the request shows it.
    pub(super) fn url_of(&self, page: &str) -> Option<url::Url> {
        let on = |scheme| format!("{scheme}://{}{}{page}", self.host.as_ref()?, self.root).parse::<url::Url>().ok();
        // A proxy that ends TLS may not say so.
        let is_public = self
            .outbox
            .config
            .settings
            .public_url
            .as_ref()
            .zip(on("https"))
            .is_some_and(|(public, own)| public.0.origin() == own.origin());
        on(if self.over_https || is_public { "https" } else { "http" })
    }

    pub(super) fn caller(&self) -> Result<&Caller, Failure> {
        self.user.as_ref().map(|user| &user.caller).ok_or(Failure::SIGNED_OUT)
    }

    pub(super) fn operates(&self) -> bool {
        self.caller().is_ok_and(|caller| caller.may(Right::Operate))
    }

    pub(super) fn form_token(&self) -> String {
        self.user.as_ref().and_then(User::form_token).unwrap_or_default()
    }

    /// The `environment` setting, unless it is production.
    pub(super) fn test_environment(&self) -> Option<&str> {
        let settings = &self.outbox.config.settings;
        settings.environment.as_deref().filter(|_| !settings.is_production())
    }

    /// A page of the console, with those of the fields that have a value.
    pub(super) fn link<'a>(&self, page: &str, fields: impl IntoIterator<Item = (&'a str, Option<&'a str>)>) -> String {
        let given = fields.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        format!("{}{page}{}{query}", self.root, if query.is_empty() { "" } else { "?" })
    }

    /// A page with this request's own values for `kept`, and one field more or in the place of its own.
    pub(super) fn link_on(&self, page: &str, kept: &[&str], (name, value): (&str, Option<&str>)) -> String {
        self.link(
            page,
            kept.iter().filter(|kept| **kept != name).map(|kept| (*kept, self.field(kept))).chain([(name, value)]),
        )
    }

    pub(super) fn cookie(
        &self,
        name: &str,
        value: impl Display,
        keep: Keep,
    ) -> AppendHeaders<[(HeaderName, String); 1]> {
        AppendHeaders([(SET_COOKIE, cookies::write(name, &value.to_string(), keep, &self.root, self.over_https))])
    }

    pub(super) fn render(&self, page: &impl Template) -> PageResult {
        let shown = self.notice.as_ref().map(|_| self.cookie(cookies::NOTICE, "", Keep::NoLonger));
        Ok((shown, Html(page.render()?)).into_response())
    }

    /// Ends an action by sending the browser to a page that says what was done.
    pub(super) fn done(&self, notice: Notice, url: &str) -> PageResult {
        Ok((self.cookie(cookies::NOTICE, notice.for_page(url), Keep::ForAMoment), Redirect::to(url)).into_response())
    }
}

//! The console's cookies. Their values are tokens and fixed words, so none needs escaping.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};

pub(super) const SESSION: &str = "remito_session";
/// A single sign-on that is under way: its secret, a dot, and the page to go on to, in base64.
pub(super) const SIGN_IN: &str = "remito_sign_in";
pub(super) const LANGUAGE: &str = "remito_language";
/// The browser's time zone. The script writes it.
pub(super) const ZONE: &str = "remito_zone";
/// What the last action did, for the page after it to say once.
pub(super) const NOTICE: &str = "remito_notice";

/// How long a browser keeps a cookie.
#[derive(Clone, Copy)]
pub(super) enum Keep {
    UntilClosed,
    ForAMoment,
    ForASignIn,
    ForAYear,
    NoLonger,
}

impl Keep {
    fn max_age(self) -> Option<Duration> {
        match self {
            Self::UntilClosed => None,
            Self::ForAMoment => Some(Duration::minutes(1)),
            Self::ForASignIn => Some(Duration::minutes(15)),
            Self::ForAYear => Some(Duration::days(365)),
            Self::NoLonger => Some(Duration::ZERO),
        }
    }
}

/// A `Set-Cookie` value. `Lax` lets a link in a ticket open signed in. No other site's form gets the cookie.
pub(super) fn write(name: &str, value: &str, keep: Keep, path: &str, over_https: bool) -> String {
    let mut cookie = Cookie::build((name, value)).path(path).http_only(true).same_site(SameSite::Lax).build();
    cookie.set_secure(over_https);
    cookie.set_max_age(keep.max_age());
    cookie.to_string()
}

pub(super) fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Split as bytes, since another application on this host may have set a cookie that is not UTF-8.
    let pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut cookies = pairs.filter_map(|pair| Cookie::parse(str::from_utf8(pair).ok()?).ok());
    cookies.find(|cookie| cookie.name() == name)?.value_raw()
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderValue;

    use super::*;

    #[test]
    fn a_cookie_is_found_among_those_of_other_applications() {
        let line = b"caf\xe9=\xff; bare; old_remito_zone=UTC; remito_zone=Europe/Madrid; remito_notice=a=b&c";
        let headers = HeaderMap::from_iter([(COOKIE, HeaderValue::from_bytes(line).unwrap())]);
        let found = [ZONE, NOTICE, SESSION].map(|name| read(&headers, name));
        assert_eq!(found, [Some("Europe/Madrid"), Some("a=b&c"), None]);
    }
}

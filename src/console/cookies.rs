//! The console's cookies. Their values are tokens and fixed words, so none needs escaping.

use axum::http::HeaderMap;
use axum::http::header::COOKIE;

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
    pub(super) fn attribute(self) -> &'static str {
        match self {
            Self::UntilClosed => "",
            Self::ForAMoment => "; Max-Age=60",
            Self::ForASignIn => "; Max-Age=900",
            Self::ForAYear => "; Max-Age=31536000",
            Self::NoLonger => "; Max-Age=0",
        }
    }
}

pub(super) fn read<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // As bytes, since another application on this host may have set a cookie that is not ASCII.
    let cookies = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut values = cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"="));
    str::from_utf8(values.next()?).ok()
}

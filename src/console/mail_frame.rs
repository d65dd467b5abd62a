//! An email's HTML, for a frame that shows it and lets it do nothing.

use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::response::{Html, IntoResponse, Response};

/// `sandbox` holds even if the body is opened outside its frame.
const POLICY: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; font-src data:; \
    form-action 'none'; base-uri 'none'; frame-ancestors 'self'";
/// Tags that make a browser connect to a host ahead of time, which no policy forbids.
const CONNECTING_TAGS: [&str; 3] = ["link", "iframe", "frame"];
const LINKS: [&str; 2] = ["a", "area"];

pub(super) fn response(html: &str) -> Response {
    ([(CONTENT_SECURITY_POLICY, POLICY)], Html(inert(html))).into_response()
}

/// Renames the [`CONNECTING_TAGS`] to ones that mean nothing, and aims each link at the page itself. Of two attributes
/// with one name, a browser takes the first.
fn inert(html: &str) -> String {
    let mut pieces = html.split('<');
    let mut safe = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let ends_name = |c: char| c.is_ascii_whitespace() || c == '/' || c == '>';
        let (name, rest) = piece.split_at(piece.find(ends_name).unwrap_or(piece.len()));
        let is = |tags: &[&str]| tags.iter().any(|tag| name.eq_ignore_ascii_case(tag));
        let (opening, aim) =
            (if is(&CONNECTING_TAGS) { "<inert-" } else { "<" }, if is(&LINKS) { " href=# " } else { "" });
        safe.extend([opening, name, aim, rest]);
    }
    safe
}

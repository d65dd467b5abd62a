//! The document as a page: Swagger UI, whose files are in the binary. Its links are relative, so
//! that it works under whatever path an application or a proxy puts it.

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::Path;
use axum::http::StatusCode;
use axum::http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use utoipa_swagger_ui::Config;

const PAGE: &str = include_str!("reference.html");
const ONLY_FROM_HERE: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
    img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/docs", get(async || ([(CONTENT_SECURITY_POLICY, ONLY_FROM_HERE)], Html(PAGE))))
        .route("/docs/", get(async || Redirect::to("../docs")))
        .route("/docs/{name}", get(file))
}

async fn file(Path(name): Path<String>) -> Response {
    // By default it would send the document's address to a public validator.
    static CONFIG: LazyLock<Arc<Config<'static>>> =
        LazyLock::new(|| Arc::new(Config::from("openapi.json").validator_url("none").use_base_layout()));
    // The library has pages of its own too, which would run without our policy.
    let is_linked = PAGE.contains(&format!("\"docs/{name}\""));
    match utoipa_swagger_ui::serve(&name, CONFIG.clone()) {
        Ok(Some(file)) if is_linked => ([(CONTENT_TYPE, file.content_type)], file.bytes).into_response(),
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}

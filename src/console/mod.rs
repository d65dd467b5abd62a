//! The support console, rendered on the server.

use axum::Router;

use crate::service::Outbox;

pub(crate) fn routes() -> Router<Outbox> {
    Router::new()
}

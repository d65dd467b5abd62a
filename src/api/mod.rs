//! The HTTP API. A handler parses, calls the service, and renders.

mod extract;
mod health;
mod messages;
mod operations;
mod problem;
mod replays;
mod submissions;
mod suppressions;
mod webhooks;

use axum::Router;
use axum::http::StatusCode;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::problem::Problem;
use crate::service::{Outbox, Service};

fn api_routes() -> OpenApiRouter<Outbox> {
    OpenApiRouter::new()
        .routes(routes!(submissions::submit, messages::list))
        .routes(routes!(submissions::submit_batch))
        .routes(routes!(messages::cancel_waiting))
        .routes(routes!(messages::show))
        .routes(routes!(messages::cancel))
        .routes(routes!(messages::resend))
        .routes(routes!(messages::trace))
        .routes(routes!(replays::start))
        .routes(routes!(replays::list))
        .routes(routes!(replays::show))
        .routes(routes!(replays::stop))
        .routes(routes!(suppressions::list, suppressions::add))
        .routes(routes!(suppressions::lift))
        .routes(routes!(operations::providers))
        .routes(routes!(operations::pause))
        .routes(routes!(operations::resume))
        .routes(routes!(operations::reconcile))
        .routes(routes!(operations::stats))
        .routes(routes!(operations::audit))
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
}

fn webhook_routes() -> OpenApiRouter<Outbox> {
    OpenApiRouter::new().routes(routes!(webhooks::receive, webhooks::handshake))
}

impl Service {
    /// Every route: the API, the webhooks and the console. It has no fallback, so it can be merged
    /// into your own router.
    pub fn router(&self) -> Router {
        self.finish(api_routes().merge(webhook_routes()))
            .merge(crate::console::routes().with_state(self.outbox.clone()))
    }

    /// Only `/v1/webhooks/{provider}`, for a server that faces the internet.
    pub fn webhook_router(&self) -> Router {
        self.finish(webhook_routes())
    }

    fn finish(&self, routes: OpenApiRouter<Outbox>) -> Router {
        let wrong_method = || async { Problem::new(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method") };
        Router::from(routes).method_not_allowed_fallback(wrong_method).with_state(self.outbox.clone())
    }
}

/// A router as a server of its own serves it.
pub(crate) fn standalone(router: Router) -> Router {
    router.fallback(|| async { Problem::new(StatusCode::NOT_FOUND, "there is no such route") })
}

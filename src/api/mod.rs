//! The HTTP API. A handler parses, calls the service, and renders.

mod answers;
mod audit;
mod batches;
mod body;
mod callbacks;
mod erasures;
mod extract;
mod health;
mod messages;
mod openapi;
mod operations;
mod problem;
mod replays;
mod replies;
pub(crate) mod server;
mod submissions;
mod suppressions;
pub(crate) mod test_server;
mod unsubscribe_link;
mod unsubscribes;
mod webhooks;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{FromRef, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use self::body::{Bodies, MEGABYTE};
use self::problem::Problem;
use crate::answer_budget::AnswerBudget;
use crate::body_budget::time_to_move;
use crate::service::{Outbox, Service};

/// How long the rest of a refused request is read and thrown away, so that its sender gets the answer.
const TIME_TO_DISCARD: Duration = Duration::from_secs(30);

/// What a router's handlers share.
#[derive(Clone)]
struct ApiState(Arc<ApiStateInner>);

struct ApiStateInner {
    outbox: Outbox,
    bodies: Bodies,
    answers: Arc<AnswerBudget>,
}

impl Deref for ApiState {
    type Target = ApiStateInner;

    fn deref(&self) -> &ApiStateInner {
        &self.0
    }
}

impl FromRef<ApiState> for Outbox {
    fn from_ref(shared: &ApiState) -> Self {
        shared.outbox.clone()
    }
}

fn api_routes() -> OpenApiRouter<ApiState> {
    OpenApiRouter::new()
        .routes(routes!(submissions::submit, messages::list))
        .routes(routes!(submissions::submit_batch))
        .routes(routes!(messages::cancel_waiting))
        .routes(routes!(messages::show))
        .routes(routes!(messages::cancel))
        .routes(routes!(messages::resend))
        .routes(routes!(messages::trace))
        .routes(routes!(batches::show))
        .routes(routes!(batches::cancel))
        .routes(routes!(replays::start))
        .routes(routes!(replays::list))
        .routes(routes!(replays::show))
        .routes(routes!(replays::stop))
        .routes(routes!(suppressions::list, suppressions::add))
        .routes(routes!(suppressions::lift))
        .routes(routes!(suppressions::doubtful))
        .routes(routes!(suppressions::lift_doubtful))
        .routes(routes!(unsubscribes::list))
        .routes(routes!(unsubscribes::undo))
        .routes(routes!(replies::list))
        .routes(routes!(callbacks::given_up))
        .routes(routes!(callbacks::retry))
        .routes(routes!(operations::providers))
        .routes(routes!(operations::pause))
        .routes(routes!(operations::resume))
        .routes(routes!(operations::reconcile))
        .routes(routes!(operations::stats))
        .routes(routes!(operations::metrics))
        .routes(routes!(audit::list))
        .routes(routes!(erasures::erase))
        .routes(routes!(health::alive))
        .routes(routes!(health::ready))
}

fn webhook_routes() -> OpenApiRouter<ApiState> {
    OpenApiRouter::new()
        .routes(routes!(webhooks::receive, webhooks::handshake))
        .routes(routes!(unsubscribe_link::ask, unsubscribe_link::leave))
}

impl Service {
    /// Every route: the API and its reference, the webhooks and the console. It has no fallback, so it can be merged
    /// into your own router.
    pub fn router(&self) -> Router {
        let shared = self.shared();
        let console = crate::console::routes().with_state(self.outbox.clone());
        let console = console.layer(from_fn_with_state(shared.clone(), read_form));
        let budget = from_fn_with_state(shared.clone(), answers::within_budget);
        // The reference is left out of the budget: all its readers share one copy.
        let api = Router::from(api_routes()).route_layer(budget.clone()).merge(openapi::routes());
        finish(api.merge(webhook_routes()), shared).merge(console.route_layer(budget))
    }

    /// Only `/v1/webhooks/{provider}` and the unsubscribe links, for a server that faces the internet.
    pub fn webhook_router(&self) -> Router {
        finish(webhook_routes().into(), self.shared())
    }

    /// Each router has its own budgets for unverified bodies and for answers, so a flood at one spares the other.
    fn shared(&self) -> ApiState {
        let outbox = self.outbox.clone();
        let answers = Arc::new(AnswerBudget::new(outbox.clock(), &outbox.metrics));
        ApiState(Arc::new(ApiStateInner {
            bodies: Bodies::new(&outbox.metrics, outbox.body_budget.clone()),
            answers,
            outbox,
        }))
    }
}

fn finish(routes: Router<ApiState>, shared: ApiState) -> Router {
    routes.method_not_allowed_fallback(async || Problem::wrong_method()).with_state(shared)
}

/// Anyone can post to the console's sign-in form, so its bodies are read as unverified.
async fn read_form(State(shared): State<ApiState>, request: Request, next: Next) -> Result<Response, Problem> {
    let (parts, body) = request.into_parts();
    let (form, _room) = shared.bodies.read_unverified(body, MEGABYTE).await?;
    Ok(next.run(Request::from_parts(parts, form.into())).await)
}

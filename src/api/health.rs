//! Checks for load balancers and orchestrators. They need no key.

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use utoipa::ToSchema;

use super::problem::Problem;
use crate::service::Outbox;

/// A check that passed.
#[derive(Serialize, ToSchema)]
pub(super) struct Healthy {
    #[schema(example = "ok")]
    status: &'static str,
}

/// Check that the process answers
#[utoipa::path(
    get, path = "/healthz", tag = "Health", operation_id = "check_health",
    security(()),
    responses((status = 200, description = "It is running.", body = Healthy))
)]
pub(super) async fn alive() -> Json<Healthy> {
    Json(Healthy { status: "ok" })
}

/// Check that it can take messages
///
/// It stores a message and takes it back, so it depends on the database and never on a provider.
#[utoipa::path(
    get, path = "/readyz", tag = "Health", operation_id = "check_readiness",
    security(()),
    responses((status = 200, description = "A message could be stored.", body = Healthy))
)]
pub(super) async fn ready(State(outbox): State<Outbox>) -> Result<Json<Healthy>, Problem> {
    outbox.check_ready().await?;
    Ok(alive().await)
}

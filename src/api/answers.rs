//! Keeps every answer within the router's [`AnswerBudget`].

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{StreamExt, TryStreamExt, stream};
use http_body_util::BodyExt;

use super::ApiState;
use super::problem::Problem;
use crate::answer_budget::{AnswerBudget, AnswerReservation, LONG_WAIT, NoRoomForAnswer, SHORT_WAIT, SMALL_ANSWER};

impl From<NoRoomForAnswer> for Problem {
    fn from(error: NoRoomForAnswer) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

pub(super) async fn within_budget(
    State(shared): State<ApiState>,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let (changes_nothing, room) = (request.method().is_safe(), AnswerReservation::new(&shared.answers, SHORT_WAIT));
    let response = room.covering(next.run(request)).await;
    if response.body().size_hint().upper().is_some_and(|bytes| bytes <= SMALL_ANSWER as u64) {
        return Ok(response);
    }
    let (head, mut rest) = response.into_parts();
    let first = room.covering(next_page(&mut rest)).await;
    let first = first.map_err(|error| Problem::new(StatusCode::SERVICE_UNAVAILABLE, error))?.unwrap_or_default();
    // The client must hear of what has been done.
    let first = if changes_nothing { room.send_if_room(first)? } else { room.send(first) };
    let body = if rest.is_end_stream() { first } else { page_by_page(first, rest, shared.answers.clone()) };
    Ok(Response::from_parts(head, body))
}

/// All of an ordinary answer, or the next page of a stream.
async fn next_page(body: &mut Body) -> Result<Option<Bytes>, axum::Error> {
    Ok(body.frame().await.transpose()?.map(|frame| frame.into_data().unwrap_or_default()))
}

/// A stream holds room for one page at a time. It is too late for a 503, so each page waits longer.
fn page_by_page(first: Body, rest: Body, budget: Arc<AnswerBudget>) -> Body {
    let later = stream::try_unfold(rest, move |mut rest| {
        let room = AnswerReservation::new(&budget, LONG_WAIT);
        async move {
            let page = room.covering(next_page(&mut rest)).await?;
            Ok::<_, axum::Error>(page.map(|page| (room.send(page).into_data_stream(), rest)))
        }
    });
    Body::from_stream(stream::iter([Ok(first.into_data_stream())]).chain(later).try_flatten())
}

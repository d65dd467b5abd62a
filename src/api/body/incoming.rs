//! One body, read against a limit and a clock.

use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use futures_util::FutureExt;
use http_body_util::BodyExt;
use tokio::time::{Instant, timeout};

use super::{MEGABYTE, SMALL};
use crate::api::problem::Problem;
use crate::api::{TIME_TO_DISCARD, time_to_move};
use crate::domain::message::submission::FieldError;

/// How far behind the slowest allowed pace a client may fall.
const PATIENCE: Duration = Duration::from_secs(10);

/// A budget's hold on one body.
pub(super) trait Room {
    /// Makes room for this many bytes in all.
    async fn grow_to(&mut self, bytes: usize) -> Result<(), Problem>;

    /// Ends if the room is taken away.
    async fn lost(&self) -> Problem {
        std::future::pending().await
    }
}

pub(super) struct IncomingBody {
    body: Body,
    limit: usize,
    /// Spent while waiting for the client, and earned back by what it sends.
    patience: Duration,
}

impl IncomingBody {
    pub(super) fn new(body: Body, limit: usize) -> Self {
        Self { body, limit, patience: PATIENCE }
    }

    pub(super) fn declared(&self) -> Option<usize> {
        self.body.size_hint().exact().map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
    }

    /// One that declares more than the limit is refused before any of it is read.
    pub(super) async fn read(mut self, room: &mut impl Room) -> Result<Bytes, Problem> {
        let most = self.declared().unwrap_or(self.limit);
        if most > self.limit {
            return Err(self.refuse_as_too_large());
        }
        let mut bytes = Vec::new();
        while let Some(chunk) = self.next(room).await? {
            let needed = bytes.len() + chunk.len();
            if needed > most {
                return Err(self.refuse_as_too_large());
            }
            if bytes.is_empty() && needed <= SMALL && self.body.is_end_stream() {
                return Ok(chunk);
            }
            if needed > bytes.capacity() {
                let capacity = needed.next_power_of_two().min(most);
                if capacity > SMALL {
                    room.grow_to(capacity).await?;
                }
                bytes.reserve_exact(capacity - bytes.len());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }

    async fn next(&mut self, room: &impl Room) -> Result<Option<Bytes>, Problem> {
        if self.body.is_end_stream() {
            return Ok(None);
        }
        let frame = match self.body.frame().now_or_never() {
            Some(frame) => frame,
            None => {
                let started = Instant::now();
                let frame = tokio::select! {
                    frame = timeout(self.patience, self.body.frame()) => frame,
                    problem = room.lost() => return Err(problem),
                };
                self.patience = self.patience.saturating_sub(started.elapsed());
                frame.map_err(|_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly"))?
            }
        };
        let frame = frame.transpose().map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the body was cut short"))?;
        let chunk = frame.map(|frame| frame.into_data().unwrap_or_default());
        self.patience = PATIENCE.min(self.patience + time_to_move(chunk.as_ref().map_or(0, Bytes::len) as u64));
        Ok(chunk)
    }

    /// The rest is thrown away as it comes. An application's own server would otherwise reset the
    /// connection, and the client would never see why.
    fn refuse_as_too_large(mut self) -> Problem {
        let error = FieldError::new("body", format!("must be at most {} MB", self.limit / MEGABYTE));
        tokio::spawn(timeout(TIME_TO_DISCARD, async move { while let Some(Ok(_)) = self.body.frame().await {} }));
        Problem::in_field(StatusCode::PAYLOAD_TOO_LARGE, &error)
    }
}

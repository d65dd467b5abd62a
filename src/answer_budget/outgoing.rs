//! A large answer on its way to the socket.

use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Bytes, HttpBody};
use hyper::body::{Frame, SizeHint};
use tokio::sync::OwnedSemaphorePermit;

use crate::clock::Clock;
use crate::domain::time::Timestamp;

const PIECE: usize = 32 * 1024;
/// A pace of 256 KB a second.
const TIME_FOR_PIECE: Duration = Duration::from_millis(125);
/// How far behind that pace a client may fall and still keep room that others need.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct OutgoingAnswer {
    /// `None` once it is cut off.
    kept: Mutex<Option<Unsent>>,
    clock: Clock,
}

struct Unsent {
    answer: Bytes,
    slow_from: Timestamp,
    _room: OwnedSemaphorePermit,
}

impl OutgoingAnswer {
    fn kept(&self) -> MutexGuard<'_, Option<Unsent>> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn holds_room(&self) -> bool {
        self.kept().is_some()
    }

    /// Frees the bytes and their room together, and says whether it did.
    pub(super) fn cut_off_if_slow(&self) -> bool {
        self.kept().take_if(|kept| kept.slow_from < self.clock.now()).is_some()
    }
}

/// The answer as a body. The server gets copies, a few at a time, so the whole is ours to free.
pub(super) struct Pieces {
    of: Arc<OutgoingAnswer>,
    left: usize,
}

/// It keeps the room taken until the server has written it.
struct Piece {
    bytes: Vec<u8>,
    _of: Arc<OutgoingAnswer>,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the client read too slowly, and others needed the room")]
pub(super) struct CutOff;

impl Pieces {
    pub(super) fn new(answer: Bytes, room: OwnedSemaphorePermit, clock: Clock) -> Self {
        let left = answer.len();
        let kept = Unsent { answer, slow_from: clock.now() + PATIENCE, _room: room };
        Self { of: Arc::new(OutgoingAnswer { kept: Mutex::new(Some(kept)), clock }), left }
    }

    pub(super) fn watch(&self) -> Weak<OutgoingAnswer> {
        Arc::downgrade(&self.of)
    }

    fn next_piece(&mut self) -> Result<Bytes, CutOff> {
        let mut kept = self.of.kept();
        let Unsent { answer, slow_from, .. } = kept.as_mut().ok_or(CutOff)?;
        let bytes = answer[answer.len() - self.left..][..self.left.min(PIECE)].to_vec();
        self.left -= bytes.len();
        *slow_from = (*slow_from + TIME_FOR_PIECE).min(self.of.clock.now() + PATIENCE);
        Ok(Bytes::from_owner(Piece { bytes, _of: self.of.clone() }))
    }
}

impl HttpBody for Pieces {
    type Data = Bytes;
    type Error = CutOff;

    fn poll_frame(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, CutOff>>> {
        Poll::Ready((self.left > 0).then(|| self.next_piece().map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left as u64)
    }
}

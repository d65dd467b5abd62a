//! Copies SQLite's write-ahead log into the database beside the writer.
//!
//! The writer's own checkpoint, which lets the log start again, holds up every submission while it runs. With these
//! before it, it has little left to copy. So if one of these fails or hangs, only that gain is lost.

use tokio::task::JoinHandle;

use super::pools::{Engine, Pools};

/// In rows, a kilobyte of content counting as one. It is about a third of what fills the log.
const EVERY: usize = 1600;

#[derive(Default)]
pub(in crate::store) struct Checkpoints {
    written: usize,
    last: Option<JoinHandle<()>>,
}

impl Checkpoints {
    /// Starts one if it is due, and the last has ended.
    pub(in crate::store) fn note_written(&mut self, weight: usize, pools: &Pools) {
        let Engine::Sqlite { read, .. } = &pools.engine else { return };
        self.written = self.written.saturating_add(weight);
        if self.written >= EVERY && self.last.as_ref().is_none_or(JoinHandle::is_finished) {
            let read = read.clone();
            let copy = async move { drop(sqlx::query("PRAGMA wal_checkpoint(PASSIVE)").execute(&read).await) };
            *self = Self { written: 0, last: Some(tokio::spawn(copy)) };
        }
    }

    #[cfg(test)]
    pub(super) async fn ended(&mut self) {
        if let Some(last) = self.last.take() {
            last.await.unwrap();
        }
    }
}

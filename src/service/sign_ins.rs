//! Recognising a token that anyone may have sent, and slowing those that are wrong.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::Semaphore;

use super::Outbox;
use super::tokens::stored_hash;
use crate::domain::access::Caller;
use crate::domain::access::failures::FailedSignIns;
use crate::store::{self, StoreError};
use crate::telemetry::log_limit::LogLimit;

/// Addresses that share a place slow only each other's failures.
const PLACES: usize = 4096;
/// Each holds a connection, and perhaps a form.
const MOST_WAITING: usize = 32;
const TIME_FOR_A_TURN: Duration = Duration::from_secs(10);

/// Why a token was not taken.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SignInError {
    #[error("the key is unknown, expired or revoked")]
    Unknown,
    /// The same, when too many answers are waiting already.
    #[error("the key is unknown, expired or revoked, and too many sign-ins are failing")]
    TooMany,
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// One instance's memory of failed sign-ins.
pub(super) struct SignIns {
    failures: Vec<Mutex<FailedSignIns>>,
    hasher: RandomState,
    waiting: Semaphore,
    /// The hashes of all tokens that work, and when the read of them began.
    working: tokio::sync::Mutex<Option<(HashSet<String>, Instant)>>,
    log: LogLimit,
}

impl Default for SignIns {
    fn default() -> Self {
        Self {
            failures: std::iter::repeat_with(Mutex::default).take(PLACES).collect(),
            hasher: RandomState::new(),
            waiting: Semaphore::new(MOST_WAITING),
            working: Default::default(),
            log: LogLimit::default(),
        }
    }
}

impl SignIns {
    /// One host can have a whole /64 of IPv6 addresses.
    fn with_failures<T>(&self, address: Option<IpAddr>, work: impl FnOnce(&mut FailedSignIns) -> T) -> T {
        let network = address.map(|address| match address.to_canonical() {
            IpAddr::V4(address) => u128::from(address.to_bits()) << 64,
            IpAddr::V6(address) => address.to_bits() >> 64,
        });
        let place = &self.failures[self.hasher.hash_one(network) as usize % PLACES];
        work(&mut place.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Outbox {
    /// Whose token this is. A right one is taken however many wrong ones have come from its address.
    pub(crate) async fn identify(&self, token: &str, address: Option<IpAddr>) -> Result<Caller, SignInError> {
        let sign_ins = &self.sign_ins;
        let is_suspect =
            sign_ins.with_failures(address, |failures| failures.are_many(self.now())) && !self.known_keys.knows(token);
        if (!is_suspect || Box::pin(self.is_among_all_tokens(token)).await?)
            && let Some(holder) = self.authenticate(token).await?
        {
            return Ok(holder);
        }
        self.metrics.failed_sign_ins.add(1);
        if let Some(pause) = sign_ins.with_failures(address, |failures| failures.add(self.now())) {
            if let Some(left_out) = sign_ins.log.allow() {
                tracing::warn!(from = address.map(tracing::field::display), left_out, "sign-ins keep failing");
            }
            let _waiting = sign_ins.waiting.try_acquire().map_err(|_| SignInError::TooMany)?;
            tokio::time::sleep(pause).await;
        }
        Err(SignInError::Unknown)
    }

    /// All who ask during one read share the next. So a flood of guesses takes one connection, and a right token among
    /// them waits for two reads at most.
    async fn is_among_all_tokens(&self, token: &str) -> Result<bool, StoreError> {
        let asked_at = Instant::now();
        let turn = tokio::time::timeout(TIME_FOR_A_TURN, self.sign_ins.working.lock()).await;
        let mut working = turn.map_err(|_| StoreError::Overloaded)?;
        if working.as_ref().is_none_or(|(_, read_at)| *read_at <= asked_at) {
            let read_at = Instant::now();
            *working = Some((store::keys::working_hashes(&self.store).await?, read_at));
        }
        Ok(working.as_ref().is_some_and(|(hashes, _)| hashes.contains(&stored_hash(token))))
    }
}

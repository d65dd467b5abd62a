//! A provider with faults, and the settings that go with it.

use remito::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

/// What the provider does with idempotency keys.
#[derive(Clone, Copy, PartialEq)]
pub enum Keys {
    Honoured,
    Ignored,
}

/// Short waits, so that a rescue takes seconds.
pub fn settings(keys: Keys) -> Value {
    let honoured = keys == Keys::Honoured;
    json!({
        "providers": {"main": {"rate": 100_000, "timeout": "3s", "idempotent": honoured, "lookup": honoured}},
        "retry": {"base": "200ms", "cap": "1s", "unknown_grace": "500ms", "max_attempts": 1000},
        "breaker": {"probe_every": "1s"},
        "reconcile": {"schedule": "*/2 * * * * *", "lease": "4s", "queued_after": "5s"},
    })
}

pub async fn provider(keys: Keys) -> Sandbox {
    let mut options = Options::default();
    let faults = &mut options.faults;
    (faults.latency_ms, faults.fail, faults.repeat_webhooks, faults.hurry_webhooks) = (20, 0.01, 0.02, 0.02);
    match keys {
        Keys::Honoured => (options.idempotent, faults.lose_webhooks) = (true, 0.01),
        // The worst provider: no key, no lookup, and webhooks that come after the lease and the grace.
        Keys::Ignored => faults.delivery_ms = 8000,
    }
    Sandbox::start(options).await.unwrap()
}

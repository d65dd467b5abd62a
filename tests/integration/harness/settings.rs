//! Settings written as JSON, so that a test's own can be laid over the usual ones.

use remito::sandbox::{API_KEY, Sandbox, WEBHOOK_SECRET};
use serde_json::{Value, json};

pub const ADMIN_TOKEN: &str = "test-admin-token";

/// A `[providers.NAME]` table for a sandbox.
pub fn gateway(sandbox: &Sandbox) -> Value {
    json!({"kind": "gateway", "base_url": sandbox.url(), "api_key": API_KEY, "webhook_secrets": [WEBHOOK_SECRET]})
}

/// A null takes a setting away.
pub fn lay_over(base: &mut Value, changes: &Value) {
    match (base.as_object_mut(), changes.as_object()) {
        (Some(base), Some(changes)) => {
            changes.iter().for_each(|(key, change)| lay_over(base.entry(key).or_insert(Value::Null), change));
        }
        _ => *base = changes.clone(),
    }
}

pub fn to_toml(settings: &Value) -> String {
    assignments(settings).join("\n")
}

fn assignments(table: &Value) -> Vec<String> {
    let set = table.as_object().unwrap().iter().filter(|(_, value)| !value.is_null());
    set.map(|(key, value)| format!("{key:?} = {}", written(value))).collect()
}

fn written(value: &Value) -> String {
    match value {
        Value::Object(_) => format!("{{ {} }}", assignments(value).join(", ")),
        Value::Array(items) => format!("[{}]", items.iter().map(written).collect::<Vec<_>>().join(", ")),
        _ => value.to_string(),
    }
}

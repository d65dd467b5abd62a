//! `remito keys`.

use std::time::Duration;

use serde_json::json;

use super::output::{Output, or_dash, remark, table_or};
use crate::domain::access::scope::{AllowedSender, KeyScope, listed};
use crate::domain::access::{Caller, Role};
use crate::domain::limit::Limit;
use crate::domain::time::{self, Timestamp};
use crate::domain::vocabulary::{Channel, Priority};
use crate::service::Outbox;
use crate::service::keys::{Key, Rotated};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a key and print its token, which cannot be shown again
    Create {
        /// It becomes the source of the key's messages, and is recorded with its actions
        name: String,
        /// send, support, admin or metrics
        #[arg(long)]
        role: Role,
        /// The only channels that it may use, with commas between them
        #[arg(long, value_delimiter = ',')]
        channels: Option<Vec<Channel>>,
        /// The most urgent priority that it may use
        #[arg(long, value_name = "PRIORITY")]
        max_priority: Option<Priority>,
        /// The only senders that it may use, with commas between them: addresses, @domains, numbers and sender IDs
        #[arg(long, value_delimiter = ',', value_name = "SENDERS")]
        from: Option<Vec<AllowedSender>>,
        /// The most messages that it may submit in any such period, as in 500/day or 20/15m
        #[arg(long)]
        quota: Option<Limit>,
        /// When it stops working: a length of time such as 90d, a date in UTC, or a time with an offset
        #[arg(long, value_name = "WHEN", value_parser = expiry)]
        expires: Option<Expiry>,
    },
    /// Give a key a new token and print it. Its name, role, scope and spent quota stay
    Rotate {
        /// The name that it was created with
        name: String,
        /// How long its earlier tokens go on working. 0s ends them at once
        #[arg(long, default_value = "24h", value_parser = length)]
        overlap: Duration,
        /// A new expiry, as for create, or never. Without it the key keeps the one that it has
        #[arg(long, value_name = "WHEN", value_parser = expiry)]
        expires: Option<Expiry>,
    },
    /// List the keys, without their tokens
    List,
    /// End a key's access, on every instance
    Revoke {
        /// The name that it was created with
        name: String,
    },
}

#[derive(Clone, Copy)]
pub(super) enum Expiry {
    After(Duration),
    At(Timestamp),
}

fn length(text: &str) -> Result<Duration, &'static str> {
    time::length(if text == "0" { "0s" } else { text }).ok_or(time::LENGTH_FORM)
}

fn expiry(text: &str) -> Result<Expiry, &'static str> {
    let never = text.eq_ignore_ascii_case("never").then_some(Timestamp::LATEST);
    let at = never.or_else(|| time::boundary(text).ok());
    let expected = "expected a length of time such as 90d, a date such as 2030-01-31, or a time with an offset";
    at.map(Expiry::At).or_else(|| time::length(text).map(Expiry::After)).ok_or(expected)
}

pub(super) async fn run(command: Command, outbox: &Outbox, output: Output) -> anyhow::Result<()> {
    let caller = &Caller::command_line();
    outbox.follow_test_server_clock().await?;
    let time_of = |expiry| match expiry {
        Expiry::After(life) => outbox.now() + life,
        Expiry::At(at) => at,
    };
    match command {
        Command::Create { name, role, channels, max_priority, from, quota, expires } => {
            let scope = KeyScope { channels, max_priority, from };
            let holder = Caller { scope, quota, ..Caller::new(name.as_str().into(), role) };
            let token = outbox.create_key(caller, holder, expires.map(time_of)).await?;
            output.show(&json!({"name": name, "role": role, "token": token}), |_| &token)
        }
        Command::Rotate { name, overlap, expires } => {
            let Rotated { token, expires_at, old_until } =
                outbox.rotate_key(caller, &name, overlap, expires.map(time_of), None).await?;
            let shown =
                json!({"name": name, "token": token, "expires_at": expires_at, "old_token_expires_at": old_until});
            output.show(&shown, |_| {
                remark(format_args!("The old token's end is {old_until}."));
                &token
            })
        }
        Command::List => {
            let keys = outbox.keys(caller).await?;
            let header = ["NAME", "ROLE", "CREATED", "REVOKED", "EXPIRES", "LAST USED", "QUOTA", "SCOPE"];
            output.show(&json!({"keys": keys}), |_| {
                table_or("No keys.", header, keys.iter().flat_map(rows).collect::<Vec<_>>().into_iter())
            })
        }
        Command::Revoke { name } => {
            outbox.revoke_key(caller, &name, None).await?;
            output.show(&json!({"name": name, "revoked": true}), |_| format!("Revoked {name}."))
        }
    }
}

/// The key's own, and one for each old token that still works.
fn rows(key: &Key) -> Vec<[String; 8]> {
    let KeyScope { channels, max_priority, from } = &key.scope;
    let scope = [
        channels.as_ref().map(|channels| format!("channels={}", listed(channels))),
        max_priority.map(|priority| format!("max-priority={priority}")),
        from.as_ref().map(|senders| format!("from={}", listed(senders))),
    ];
    let scope = or_dash(scope.into_iter().flatten().reduce(|all, part| format!("{all} {part}")));
    let row = |name: String, expires_at: Option<Timestamp>, last_used_at: Option<Timestamp>| {
        let [revoked, expires, used] = [key.revoked_at, expires_at, last_used_at].map(or_dash);
        [
            name,
            key.role.to_string(),
            key.created_at.to_string(),
            revoked,
            expires,
            used,
            or_dash(key.quota),
            scope.clone(),
        ]
    };
    let old = key
        .old_tokens
        .iter()
        .map(|old| row(format!("{} (old token)", key.name), Some(old.expires_at), old.last_used_at));
    [row(key.name.to_string(), key.expires_at, key.last_used_at)].into_iter().chain(old).collect()
}

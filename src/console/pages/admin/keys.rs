//! Keys: listing them, making one, giving one a new token, and revoking one.

use std::cmp::Reverse;
use std::time::Duration;

use askama::Template;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use jiff::civil::Date;

use crate::console::filters::start_of;
use crate::console::notice::Notice;
use crate::console::pages::PAGE_SIZE;
use crate::console::visit::{PageResult, Visit};
use crate::domain::access::scope::{KeyScope, listed};
use crate::domain::access::{Caller, Role};
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, Priority};
use crate::service::OutboxError;
use crate::service::keys::Key;

/// As a quota is written after its count.
const PERIODS: [&str; 5] = ["day", "minute", "hour", "week", "month"];
const OVERLAP: Duration = Duration::from_hours(24);

#[derive(Template)]
#[template(path = "keys.html")]
struct KeysPage<'a> {
    v: &'a Visit,
    keys: Vec<Key>,
    /// The latest.
    revoked: Vec<Key>,
    /// The field of a new key that cannot be used.
    refused: Option<&'a str>,
}

impl KeysPage<'_> {
    fn makes_tokens(&self) -> bool {
        self.v.caller().is_ok_and(Caller::may_make_tokens)
    }

    fn is_own(&self, key: &Key) -> bool {
        self.v.caller().is_ok_and(|caller| caller.name == key.name)
    }

    fn refuses(&self, field: &str) -> bool {
        self.refused == Some(field)
    }

    fn limits(&self, key: &Key) -> Vec<String> {
        let (v, KeyScope { channels, max_priority, from }) = (self.v, &key.scope);
        let names =
            |channels: &[Channel]| channels.iter().map(|it| v.word("channel", it).to_string()).collect::<Vec<_>>();
        let limits = [
            channels.as_deref().map(|channels| v.t("key.channels").with("channels", names(channels).join(", "))),
            max_priority.map(|priority| v.t("key.priority").with("priority", v.word("priority", priority))),
            from.as_ref().map(|senders| v.t("key.senders").with("senders", listed(senders))),
            key.quota
                .map(|quota| v.t("key.quota").count(&(quota.count as u64)).with("period", v.lasting(&quota.period))),
        ];
        limits.into_iter().flatten().map(|limit| limit.to_string()).collect()
    }
}

/// The answer to the form itself, since a token may be put in no address and no cookie.
#[derive(Template)]
#[template(path = "token.html")]
struct TokenPage<'a> {
    v: &'a Visit,
    name: &'a str,
    token: String,
    /// When the token before it stops working.
    old_until: Option<Timestamp>,
}

async fn render(v: &Visit, refused: Option<&str>) -> PageResult {
    let (keys, mut revoked): (Vec<_>, Vec<_>) =
        v.outbox.keys(v.caller()?).await?.into_iter().partition(|key| key.revoked_at.is_none());
    revoked.sort_by_key(|key| Reverse(key.revoked_at));
    revoked.truncate(PAGE_SIZE);
    let status = if refused.is_some() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::OK };
    Ok((status, v.render(&KeysPage { v, keys, revoked, refused })?).into_response())
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    render(&v, None).await
}

/// The key that the form describes, and its expiry. An `Err` is the field that cannot be read.
fn described(v: &Visit) -> Result<(Caller, Option<Timestamp>), &'static str> {
    let channels: Vec<_> = Channel::ALL.iter().copied().filter(|channel| v.field(channel.as_str()).is_some()).collect();
    let senders = |text: &str| text.split(',').filter(|it| !it.trim().is_empty()).map(str::parse).collect();
    let from: Option<Vec<_>> = v.field("senders").map(senders).transpose().map_err(|_| "senders")?;
    let scope = KeyScope {
        channels: Some(channels).filter(|channels| !channels.is_empty()),
        max_priority: v.parsed("max_priority").map_err(|_| "max_priority")?,
        from: if from.as_ref().is_some_and(Vec::is_empty) { return Err("senders") } else { from },
    };
    let quota = v.field("quota").map(|count| format!("{count}/{}", v.field("period").unwrap_or(PERIODS[0])).parse());
    let (name, role) = (v.field("name").ok_or("name")?, v.required("role").map_err(|_| "role")?);
    let holder = Caller { scope, quota: quota.transpose().map_err(|_| "quota")?, ..Caller::new(name.into(), role) };
    Ok((holder, v.parsed::<Date>("expires").map_err(|_| "expires")?.map(|day| start_of(day, &v.zone))))
}

pub(in crate::console) async fn create(v: Visit) -> PageResult {
    let (holder, expires_at) = match described(&v) {
        Ok(key) => key,
        Err(field) => return render(&v, Some(field)).await,
    };
    let name = holder.name.clone();
    match v.outbox.create_key_once(v.caller()?, holder, expires_at, Some(v.required("shown_at")?)).await {
        Ok(token) => v.render(&TokenPage { v: &v, name: name.as_str(), token, old_until: None }),
        Err(OutboxError::Invalid(error)) => render(&v, Some(error.field())).await,
        Err(OutboxError::Conflict(_)) => back(&v, Notice::warning("notice-key-not-made")),
        Err(error) => Err(error.into()),
    }
}

pub(in crate::console) async fn rotate(v: Visit) -> PageResult {
    let (name, version) = (v.required::<String>("name")?, v.required::<String>("version")?);
    let overlap = if v.field("at_once").is_some() { Duration::ZERO } else { OVERLAP };
    match v.outbox.rotate_key(v.caller()?, &name, overlap, None, Some(&version)).await {
        Ok(new) => v.render(&TokenPage { v: &v, name: &name, token: new.token, old_until: Some(new.old_until) }),
        Err(OutboxError::Conflict(_)) => back(&v, Notice::warning("notice-key-not-rotated")),
        Err(OutboxError::NotFound(_)) => back(&v, Notice::warning("notice-key-gone")),
        Err(error) => Err(error.into()),
    }
}

pub(in crate::console) async fn revoke(v: Visit) -> PageResult {
    let (name, version) = (v.required::<String>("name")?, v.required::<String>("version")?);
    match v.outbox.revoke_key(v.caller()?, &name, Some(&version)).await {
        Ok(()) => back(&v, Notice::done("notice-key-revoked")),
        Err(OutboxError::Conflict(_)) => back(&v, Notice::warning("notice-key-not-revoked")),
        Err(OutboxError::NotFound(_)) => back(&v, Notice::warning("notice-key-gone")),
        Err(error) => Err(error.into()),
    }
}

fn back(v: &Visit, notice: Notice) -> PageResult {
    v.done(notice.with("name", v.field("name").unwrap_or_default()), &v.link("/admin/keys", []))
}

//! The time of `GET /v1/messages`, by every filter. The values are those of [`super::mix`].

use anyhow::{Context, Result, ensure};
use hyper::Method;

use crate::contender::Server;

#[derive(Clone, Copy, PartialEq)]
pub enum Stage {
    Waiting,
    Closed,
}

/// When a list has messages. This is checked, since a value that is wrongly absent would time an easier case.
#[derive(Clone, Copy)]
enum Found {
    Always,
    OnceClosed,
    WhileWaiting,
    Never,
}

const LISTS: &[(Found, &[&str])] = &[
    // Common values.
    (
        Found::Always,
        &[
            "",
            "state=PENDING",
            "channel=email",
            "channel=whatsapp",
            "channel=sms",
            "priority=critical",
            "priority=high",
            "priority=normal",
            "priority=low",
            "source=shop",
            "external_id=sale",
            "to=orders@example.com",
            "source=billing&channel=email&priority=low",
            "cursor={middle}",
            "source=shop&cursor={middle}",
            "state=PENDING&cursor={middle}",
        ],
    ),
    (
        Found::OnceClosed,
        &[
            "state=SENT",
            "state=BOUNCED",
            "state=DEAD_LETTER",
            "reason=hard",
            "reason=rejected",
            "reason=expired",
            "cause=no_such_recipient",
            "cause=expired",
            "provider=gateway",
            "error=422",
            "state=DEAD_LETTER&source=billing&error=422",
        ],
    ),
    // Rare values.
    (Found::Always, &["source=audit", "external_id=audit-0", "to=auditor0@example.com", "source=audit&channel=email"]),
    (Found::OnceClosed, &["reason=soft", "cause=mailbox_full", "error=413", "state=SENT&source=audit"]),
    // Absent values.
    (
        Found::Never,
        &[
            "state=QUEUED",
            "state=SUPPRESSED",
            "state=CANCELLED",
            "reason=exhausted",
            "cause=quota_spent",
            "provider=absent",
            "error=500",
            "source=absent",
            "external_id=absent",
            "to=absent@example.com",
            "cursor={oldest}",
        ],
    ),
    // Common values that do not occur together.
    (Found::WhileWaiting, &["state=PENDING&source=billing", "state=PENDING&channel=sms", "state=PENDING&priority=low"]),
    (
        Found::Never,
        &[
            "source=billing&channel=sms",
            "source=accounts&priority=low",
            "channel=email&priority=critical",
            "source=shop&channel=whatsapp&priority=normal",
            "state=PENDING&provider=gateway",
            "state=SENT&error=422",
            "state=SENT&cause=no_such_recipient",
            "state=SENT&channel=sms&priority=low",
            "state=DEAD_LETTER&channel=sms",
            "state=BOUNCED&source=accounts",
            "reason=expired&provider=gateway",
            "reason=rejected&priority=high",
            "cause=no_such_recipient&channel=whatsapp",
            "error=422&source=accounts",
            "external_id=sale&channel=email",
            "to=orders@example.com&priority=critical",
            "to=orders@example.com&external_id=sale",
        ],
    ),
];

impl Found {
    fn at(self, stage: Stage) -> Option<bool> {
        match (self, stage) {
            // A message may expire while the provider is paused, or only when it is resumed.
            (Self::OnceClosed, Stage::Waiting) => None,
            (Self::Always | Self::OnceClosed, _) | (Self::WhileWaiting, Stage::Waiting) => Some(true),
            (Self::Never | Self::WhileWaiting, _) => Some(false),
        }
    }
}

/// Each list's query and its milliseconds, slowest first. `count` is the size of the mix.
pub async fn time_all(server: &Server, stage: Stage, count: usize) -> Result<Vec<(&'static str, f64)>> {
    // A place that ends in 3 has an external ID of its own.
    let middle = id_of(server, &format!("order-{}", count / 20 * 10 + 3)).await?;
    let oldest = id_of(server, "audit-0").await?;
    let mut times = Vec::new();
    for (found, queries) in LISTS {
        for query in *queries {
            let path = format!("/v1/messages?{}", query.replace("{middle}", &middle).replace("{oldest}", &oldest));
            let (took, page) = server.time(Method::GET, &path).await.with_context(|| path.clone())?;
            let page: serde_json::Value = serde_json::from_slice(&page)?;
            let length = page["messages"].as_array().context("no messages")?.len();
            ensure!(found.at(stage).is_none_or(|any| any == (length > 0)), "{path} should not give {length} messages");
            times.push((*query, took));
        }
    }
    times.sort_by(|(_, one), (_, other)| other.total_cmp(one));
    Ok(times)
}

async fn id_of(server: &Server, external_id: &str) -> Result<String> {
    let page = server.connect().await?.get(&format!("/v1/messages?external_id={external_id}")).await?;
    Ok(page["messages"][0]["id"].as_str().with_context(|| format!("no message is {external_id}"))?.to_owned())
}

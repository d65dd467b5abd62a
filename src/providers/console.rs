//! The `console` provider, which prints each message and reaches nobody.

use std::io::Write;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;

use super::{Outgoing, Provider, Setup};
use crate::config::ConfigError;
use crate::domain::attempt::{Outcome, Reply, Scope};
use crate::domain::message::needs::{Abilities, Needs};
use crate::domain::message::submission::numbers;
use crate::domain::text;
use crate::domain::vocabulary::Channel;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConsoleSettings {}

struct Console;

pub(super) fn build(setup: &Setup<'_>) -> Result<Arc<dyn Provider>, ConfigError> {
    let ConsoleSettings {} = setup.config.own_settings()?;
    Ok(Arc::new(Console))
}

#[async_trait]
impl Provider for Console {
    fn abilities(&self) -> Abilities {
        Abilities {
            reaches_people: false,
            gives_receipts: false,
            reserved_fields: Some(Default::default()),
            ..Abilities::new(Channel::ALL, Needs::EVERYTHING)
        }
    }

    async fn send(&self, message: &Outgoing) -> Reply {
        let page = render(message);
        match tokio::task::spawn_blocking(move || std::io::stdout().write_all(page.as_bytes())).await {
            Ok(Ok(())) => Reply::new(Outcome::Accepted(format!("console-{}", message.idempotency_key).as_str().into())),
            _ => Reply::new(Outcome::Failed(Scope::Provider)).with_code("output closed"),
        }
    }
}

fn render(message: &Outgoing) -> String {
    let content = &message.content;
    let mut lines = vec![format!("--- {} {} ---", message.channel, message.id), format!("To: {}", message.to)];
    lines.extend(content.from.iter().map(|from| format!("From: {from}")));
    lines.extend(content.reply_to.written().map(|list| format!("Reply-To: {list}")));
    lines.extend(content.cc.iter().map(|mailbox| format!("Cc: {mailbox}")));
    lines.extend(content.bcc.iter().map(|mailbox| format!("Bcc: {mailbox}")));
    lines.extend(content.headers.iter().map(|(name, value)| format!("{name}: {value}")));
    lines.extend(content.subject.iter().map(|subject| format!("Subject: {subject}")));
    if let Some(template) = &content.template {
        lines.push(format!("Template: {} {}", template.name, numbers::to_json(&template.variables)));
    }
    lines.extend(
        content.attachments.iter().map(|file| format!("Attachment: {} ({})", file.filename, file.content_type)),
    );
    lines.extend(content.media.iter().map(|media| format!("Media: {}", media.url)));
    lines.extend(content.tags.iter().map(|tag| format!("Tag: {tag}")));
    lines.extend(content.untracked.then(|| "Tracking: off".to_owned()));
    lines.extend(
        (!message.options.is_empty())
            .then(|| format!("Options: {}", numbers::to_json(&message.options.clone().into()))),
    );
    for body in [&content.text, &content.html].into_iter().flatten() {
        lines.push(String::new());
        lines.extend(body.lines().map(str::to_owned));
    }
    lines.iter().map(|line| text::tidy(line, usize::MAX) + "\n").collect()
}

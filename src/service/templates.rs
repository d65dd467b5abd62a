//! Listing the templates, and trying one out.

use super::outbox::require;
use super::{Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::message::checks;
use crate::domain::message::rendering::{self, Outline, Rendering};
use crate::domain::message::submission::{NewMessage, Template};
use crate::domain::vocabulary::Channel;

impl Outbox {
    pub(crate) fn templates(&self, caller: &Caller) -> Result<Vec<Outline>, OutboxError> {
        require(caller, Right::Operate)?;
        Ok(self.rules().templates.as_ref().map(|templates| templates.outlines()).unwrap_or_default())
    }

    /// What a message that names this template would say. It takes the steps that a submission takes, and stores
    /// nothing.
    pub(crate) fn preview_template(
        &self,
        caller: &Caller,
        template: Template,
        channel: Channel,
    ) -> Result<Rendering, OutboxError> {
        require(caller, Right::Operate)?;
        // The recipient is looked at only after rendering.
        let mut m = checks::well_formed(NewMessage { template: Some(template), ..NewMessage::new(channel, "nobody") })?;
        let rendered = rendering::render(&mut m, self.rules().templates.as_deref())?;
        let rendered = rendered.ok_or(OutboxError::NotFound("template"))?;
        Ok(Rendering { subject: m.subject, text: m.text, html: m.html, rendered })
    }

    pub(crate) fn can_send_on(&self, channel: &Channel) -> bool {
        self.rules().providers.keys().any(|provider| self.rules().serves(provider, *channel))
    }
}

//! Giving an email of a list its link, just before it leaves.

use super::Sender;
use crate::domain::cause::Cause;
use crate::domain::state::Message;
use crate::domain::unsubscribe::{self, UnsubscribeLink};
use crate::domain::vocabulary::Channel;
use crate::providers::Outgoing;

impl Sender {
    /// Such an email never leaves without its link. An `Err` is the code and cause of the attempt that it ends.
    pub(super) async fn with_unsubscribe_link(
        &self,
        mut outgoing: Outgoing,
        message: &Message,
    ) -> Result<Outgoing, (&'static str, Cause)> {
        let Some(list) = message.progress.list.clone().filter(|_| message.channel == Channel::Email) else {
            return Ok(outgoing);
        };
        // The process that took the message may have had other settings.
        let public_url = self.store.rules().public_url.as_deref().ok_or(("no public_url", Cause::Misconfigured))?;
        let link = UnsubscribeLink { message: message.id, recipient: outgoing.to.key(), list };
        let url = Box::pin(self.store.link_key()).await.ok().and_then(|key| key.url(public_url, &link));
        unsubscribe::add_headers(&mut outgoing.content, &url.ok_or(("no key for links", Cause::Interrupted))?);
        Ok(outgoing)
    }
}

//! The column `list_key`: all that a list can filter by, in one value, so that one index serves every filter.

use crate::domain::cause::Cause;
use crate::domain::ids::Source;
use crate::domain::state::Message;
use crate::domain::vocabulary::Reason;

/// Each is empty where the message has none.
pub(in crate::store) struct ListKey<'a> {
    pub(in crate::store) source: &'a str,
    pub(in crate::store) channel: &'a str,
    pub(in crate::store) priority: &'a str,
    pub(in crate::store) state: &'a str,
    pub(in crate::store) reason: &'a str,
    pub(in crate::store) cause: &'a str,
    pub(in crate::store) provider: &'a str,
    pub(in crate::store) error: &'a str,
}

impl<'a> ListKey<'a> {
    /// None of the parts but the last can hold a line break.
    pub(in crate::store) fn text_for(m: &Message) -> String {
        let (reason, cause) = (m.reason.map_or("", Reason::as_str), m.cause.map_or("", Cause::as_str));
        let (provider, error) =
            (m.provider.as_ref().map_or("", |name| name.as_str()), m.error.as_deref().unwrap_or(""));
        [m.source.as_str(), m.channel.as_str(), m.priority.as_str(), m.state.as_str(), reason, cause, provider, error]
            .join("\n")
    }

    /// A row of the first release has no cause, and is read with the one that its reason implies.
    pub(in crate::store) fn read(text: &'a str) -> Self {
        let mut parts = text.splitn(8, '\n');
        let [source, channel, priority, state, reason, cause, provider, error] =
            std::array::from_fn(|_| parts.next().unwrap_or_default());
        let implied = || reason.parse().ok().and_then(Cause::implied_by).map_or("", Cause::as_str);
        Self {
            source,
            channel,
            priority,
            state,
            reason,
            cause: if cause.is_empty() { implied() } else { cause },
            provider,
            error,
        }
    }

    /// The two texts between which are the keys of one source.
    pub(in crate::store) fn range_of(source: &Source) -> (String, String) {
        (format!("{source}\n"), format!("{source}\u{b}"))
    }
}

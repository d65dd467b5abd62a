//! Whether a provider on a new message's route can carry it.

use super::{Rules, Traffic};
use crate::domain::ids::ProviderName;
use crate::domain::message::content::Content;
use crate::domain::message::needs::Needs;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;

/// The field to blame when a provider has no rendering.
const NO_RENDERING: &str = "template.name";

impl Rules {
    /// Refuses what no provider on the route can carry, in the first provider's terms.
    ///
    /// If providers have different renderings, this gives those that can carry theirs: on the route or not, since
    /// routes may change while the message waits. Otherwise it gives none, and the message's needs decide.
    pub(crate) fn check_carried(
        &self,
        traffic: Traffic<'_>,
        to: &Recipient,
        content: &Content,
    ) -> Result<Vec<ProviderName>, FieldError> {
        let channel = traffic.channel;
        let mut named = content.provider_templates().map(|(provider, _)| provider).peekable();
        if named.peek().is_none() || content.text.is_some() && !named.any(|name| self.providers.contains_key(name)) {
            return self.check_needs_met(traffic, Needs::of(channel, to, content)).map(|()| Vec::new());
        }
        let check = |provider: &ProviderName| {
            let mut own = content.clone();
            if !own.choose_rendering(provider) {
                let problem = format!("names a template with no [{channel}] text and no entry for provider {provider}");
                return Err(FieldError::new(NO_RENDERING, problem));
            }
            self.check_needs(provider, Needs::of(channel, to, &own))
        };
        self.any_on_route(traffic, check)?;
        let able =
            self.providers.iter().filter(|(name, it)| it.abilities.channels.contains(&channel) && check(name).is_ok());
        Ok(able.map(|(name, _)| name.clone()).collect())
    }

    pub(crate) fn check_needs_met(&self, traffic: Traffic<'_>, needs: Needs) -> Result<(), FieldError> {
        self.any_on_route(traffic, |provider| self.check_needs(provider, needs))
    }

    fn check_needs(&self, provider: &ProviderName, needs: Needs) -> Result<(), FieldError> {
        let unmet = self.abilities(provider).and_then(|abilities| needs.unmet_by(abilities.carries));
        let Some((field, complaint)) = unmet.map(|need| need.complaint()) else { return Ok(()) };
        Err(FieldError::new(field, format!("provider {provider} {complaint}")))
    }

    fn any_on_route(
        &self,
        traffic: Traffic<'_>,
        check: impl Fn(&ProviderName) -> Result<(), FieldError>,
    ) -> Result<(), FieldError> {
        let mut complaints = Vec::new();
        for provider in self.route(traffic) {
            let Err(complaint) = check(provider) else { return Ok(()) };
            complaints.push(complaint);
        }
        let Traffic { channel, .. } = traffic;
        let unrouted =
            || format!("no [[routing]] rule matches this message, and [routes] has no provider for {channel}");
        // A provider that has a rendering says more about the message than one that has none.
        let first_complaint = complaints.into_iter().min_by_key(|complaint| complaint.field() == NO_RENDERING);
        Err(first_complaint.unwrap_or_else(|| FieldError::new("channel", unrouted())))
    }
}

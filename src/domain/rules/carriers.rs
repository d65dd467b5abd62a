//! Whether a provider on a new message's route can carry it.

use super::{Rules, Traffic};
use crate::domain::ids::ProviderName;
use crate::domain::message::content::Content;
use crate::domain::message::needs::Needs;
use crate::domain::message::recipient::Recipient;
use crate::domain::message::submission::FieldError;
use crate::domain::text;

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

    /// Refuses an email of a list that could not be given its unsubscribe link.
    pub(crate) fn check_link_can_be_sent(&self, traffic: Traffic<'_>, needs: Needs) -> Result<(), FieldError> {
        if self.public_url.is_none() {
            return Err(FieldError::new(
                "list",
                "needs the setting public_url, under which its unsubscribe link is served",
            ));
        }
        self.check_needs_met(traffic, needs.on_a_list(traffic.channel)).map_err(|_| {
            FieldError::new("list", "no provider on this message's route can carry its unsubscribe headers")
        })
    }

    /// Refuses options that no provider on the route would use, or that would change what they may not.
    pub(crate) fn check_options(&self, traffic: Traffic<'_>, content: &Content) -> Result<(), FieldError> {
        for (name, options) in &content.provider_options {
            let field = format!("provider_options.{}", text::tidy(name, 60));
            let Some(abilities) = self.abilities(&name.as_str().into()) else {
                return Err(FieldError::new(field, "is not the name of a provider in the settings"));
            };
            let Some(reserved) = &abilities.reserved_fields else {
                return Err(FieldError::new(field, "names a provider that takes no options"));
            };
            if let Some(path) = options.as_object().and_then(|options| reserved.first_in(options)) {
                let problem =
                    "cannot be set: it could change the recipients, the sender, the content, the time or the IDs";
                return Err(FieldError::new(format!("{field}.{}", text::tidy(&path, 120)), problem));
            }
        }
        let used = self.route(traffic).iter().any(|provider| content.provider_options.contains_key(provider.as_str()));
        match used || content.provider_options.is_empty() {
            true => Ok(()),
            false => Err(FieldError::new("provider_options", "names no provider on this message's route")),
        }
    }

    fn check_needs_met(&self, traffic: Traffic<'_>, needs: Needs) -> Result<(), FieldError> {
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

//! Settings that are allowed, but that will surprise whoever expects messages to arrive.

use secrecy::ExposeSecret;

use super::{Check, Severity};
use crate::config::{Config, ConfigError};
use crate::domain::rules::Rules;
use crate::domain::vocabulary::Channel;

const SUBJECT: &str = "settings";
const SHORTEST_SAFE_TOKEN: usize = 16;

pub(super) fn unusable(error: &ConfigError) -> Check {
    Check::new(Severity::Broken, SUBJECT, format_args!("{error}; fix it, and run this again to check the rest"))
}

pub(super) fn examine(config: &Config, rules: &Rules) -> Vec<Check> {
    let route = |channel: &Channel| match rules.default_route(*channel) {
        [] if rules.routing.iter().any(|rule| rule.channel == *channel) => format!("{channel} only by [[routing]]"),
        [] => format!("{channel} is refused"),
        names => format!("{channel} by {}", names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" then ")),
    };
    let mut routes: Vec<_> = Channel::ALL.iter().map(route).collect();
    routes.extend((!rules.routing.is_empty()).then(|| format!("after [[routing]] rules ({})", rules.routing.len())));
    let read = Check::new(Severity::Ok, SUBJECT, format_args!("they are in order: {}", routes.join(", ")));
    let warnings = warnings(config, rules).into_iter().map(|warning| Check::new(Severity::Warning, SUBJECT, warning));
    std::iter::once(read).chain(warnings).collect()
}

fn warnings(config: &Config, rules: &Rules) -> Vec<String> {
    let (settings, mut warnings) = (&config.settings, Vec::new());
    if !Channel::ALL.iter().any(|channel| rules.reaches_people(*channel)) {
        warnings.push("no message reaches anybody; add a [providers.NAME] table for a real provider".to_owned());
    } else if !rules.facade.production {
        warnings.push(format!(
            "environment is {:?}, so only recipients that match facade.allow ({} listed) are written to; \
             set environment = \"production\" to reach everyone",
            settings.environment.as_deref().unwrap_or_default(),
            rules.facade.allow.len()
        ));
    }
    if rules.posts_callbacks_outside_production() {
        let advice = "if this is a copy of production's database, remove the [callbacks] tables";
        warnings.push(format!("callbacks are posted in every environment; {advice}"));
    }
    let unused = rules.providers.keys().filter(|name| Channel::ALL.iter().all(|it| !rules.serves(name, *it)));
    warnings
        .extend(unused.map(|name| format!("provider {name} is on no route, so it is never used; add it to [routes]")));
    if settings.public_url.as_ref().is_some_and(|url| url.0.scheme() == "http") {
        warnings.push("public_url is plain http, and most providers post webhooks only to https".to_owned());
    }
    if settings.admin_token.as_ref().is_some_and(|token| token.expose_secret().trim().len() < SHORTEST_SAFE_TOKEN) {
        warnings.push("admin_token is short enough to guess; make one with `openssl rand -hex 32`".to_owned());
    }
    warnings
}

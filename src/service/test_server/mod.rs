//! The service and the sandbox together, for applications' tests.
//!
//! A reset stops both, empties the database and starts new ones, so nothing that a worker remembers can outlast it.

mod advance;
mod settings;

use std::time::Duration;

use serde_json::json;
use tokio_util::task::TaskTracker;

pub(crate) use self::advance::AdvanceError;
pub(crate) use self::settings::TestSettings;
use super::components::Components;
use super::{Outbox, Service, StartError};
use crate::callbacks;
use crate::clock::Clock;
use crate::config::ConfigError;
use crate::domain::ids::ProviderName;
use crate::providers::{imitation, webhook_path};
use crate::sandbox::{self, Options, Sandbox};
use crate::store::test_database;

pub(crate) use crate::providers::imitation::kinds;

/// The service, the sandbox and their clock, from one reset to the next.
pub(crate) struct TestService {
    pub(crate) service: Service,
    pub(crate) sandbox: Sandbox,
    /// The service's calls to the sandbox that have not returned.
    sends: TaskTracker,
}

impl TestService {
    /// Starts on an empty database and the real time. `url` is where the service's routes are served.
    pub(crate) async fn start(settings: &TestSettings, url: &str) -> Result<Self, StartError> {
        let (config, clock, sends) = (settings.config.clone(), Clock::for_test_server(), TaskTracker::new());
        let carriers =
            settings.abilities.iter().flat_map(|(name, able)| able.channels.iter().map(|it| (*it, name.to_string())));
        let options = Options {
            webhook_urls: vec![format!("{url}{}", webhook_path(&sandbox::PROVIDER_IN_URL.into()))],
            clock: clock.clone(),
            waits_on_clock: true,
            reply_providers: carriers.collect(),
            ..Options::default()
        };
        let sandbox = Sandbox::start(options).await.map_err(|error| ConfigError::at("the sandbox", error))?;
        let gateway_settings = |name: &ProviderName| {
            json!({
                "base_url": sandbox.url(),
                "api_key": sandbox::API_KEY,
                "webhook_secrets": [sandbox::WEBHOOK_SECRET],
                "headers": {sandbox::PROVIDER_HEADER: name},
                // Options that suit another kind of provider could take the place of the gateway's own fields.
                "send": {"fields": {"provider_options": "provider_options"}},
            })
        };
        let providers = imitation::imitate(&config, &settings.abilities, gateway_settings, &sends, &clock)?;
        // A subscriber's library refuses a signature from the future.
        let mut components = Components::with_providers(&config, providers, &Clock::system())?;
        components.rules.public_url.get_or_insert_with(|| url.to_owned());
        let outbox = Outbox::assemble(config, clock, components).await?;
        if let Err(error) = test_database::prepare(&outbox.store).await {
            outbox.close().await;
            return Err(error.into());
        }
        crate::store::encryption_keys::load(&outbox.store).await?;
        Ok(Self { service: Service::start_workers(outbox), sandbox, sends })
    }

    pub(crate) fn clock(&self) -> &Clock {
        self.service.outbox.clock()
    }

    /// Ends the calls in flight rather than waiting for them.
    pub(crate) async fn stop(self) {
        self.service.wind_down();
        self.clock().advance(callbacks::TIMEOUT + Duration::from_secs(1));
        drop(self.sandbox);
        self.service.shutdown().await;
    }
}

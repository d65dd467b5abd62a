//! Instances of Remito on one database, with a provider that reports to each in turn.

use std::time::Duration;

use anyhow::Result;

use crate::contender::Server;
use crate::database::Database;
use crate::provider::Provider;

pub struct Deployment {
    pub servers: Vec<Server>,
    pub provider: Provider,
    pub database: Database,
}

impl Deployment {
    pub async fn start(database: Database, instances: usize, latency: Duration, settings: &str) -> Result<Self> {
        let (mut provider, mut servers) = (Provider::start(latency)?, Vec::new());
        for _ in 0..instances {
            servers.push(Server::remito(&database, &provider, settings).await?);
        }
        provider.report_to(&servers.iter().map(|server| server.address).collect::<Vec<_>>()).await?;
        Ok(Self { servers, provider, database })
    }

    pub async fn remove(self) -> Result<()> {
        drop((self.provider, self.servers));
        self.database.remove().await
    }
}

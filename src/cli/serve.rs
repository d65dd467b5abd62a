//! `remito serve`.

use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::serve::ListenerExt;
use futures_util::future::join_all;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::output::{print, remark};
use crate::api;
use crate::config::Config;
use crate::service::Service;

/// How long requests in progress get to finish after a signal.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

pub(super) async fn run(config: Config) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let main = bind("listen", &config.settings.listen).await?;
    let webhooks = match &config.settings.webhook_listen {
        Some(address) => Some(bind("webhook_listen", address).await?),
        None => None,
    };
    let service = Service::start(config).await?;
    if let Some(token) = service.outbox.create_first_key().await? {
        remark("There was no key, so here is one named admin. It is not shown again.");
        print(token)?;
    }
    tracing::info!(address = %main.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");
    let mut servers = vec![(main, service.router())];
    if let Some(webhooks) = webhooks {
        tracing::info!(address = %webhooks.local_addr()?, "listening for webhooks");
        servers.push((webhooks, service.webhook_router()));
    }
    serve(service, servers, stop).await;
    Ok(())
}

pub(super) async fn bind(setting: &str, address: &str) -> anyhow::Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("{setting}: cannot listen on {address}"))
}

/// Serves until `stop`, then finishes the requests and the calls in flight.
pub(super) async fn serve(service: Service, servers: Vec<(TcpListener, Router)>, stop: CancellationToken) {
    let servers = join_all(servers.into_iter().map(|(listener, router)| {
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        axum::serve(listener, api::standalone(router))
            .with_graceful_shutdown(stop.clone().cancelled_owned())
            .into_future()
    }));
    let out_of_time = async {
        stop.cancelled().await;
        tracing::info!("stopping: finishing the calls in flight");
        service.wind_down();
        tokio::time::sleep(TIME_TO_ANSWER).await;
    };
    tokio::select! {
        _ = servers => {}
        () = out_of_time => {}
    }
    service.shutdown().await;
    tracing::info!("stopped");
}

/// A token that SIGTERM or Ctrl-C cancels.
pub(super) fn stop_on_signal() -> std::io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = interrupt.recv() => signalled.cancel(),
            _ = terminate.recv() => signalled.cancel(),
        }
    });
    Ok(stop)
}

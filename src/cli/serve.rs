//! `remito serve`.

use std::time::Duration;

use axum::Router;
use futures_util::future::{join, join_all};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::listen::{bind, bind_smtp};
use super::output::{print, remark};
use super::signals::stop_on_signal;
use crate::api::server::{HttpServer, connections_for_each};
use crate::config::Config;
use crate::service::Service;
use crate::{smtp, tls};

/// How long requests in progress get to finish after a signal.
const TIME_TO_ANSWER: Duration = Duration::from_secs(10);

pub(super) async fn run(config: Config) -> anyhow::Result<()> {
    let stop = stop_on_signal()?;
    let tls = config.settings.tls.as_ref().map(tls::acceptor).transpose()?;
    let main = bind("listen", &config.settings.listen).await?;
    let webhooks = match &config.settings.webhook_listen {
        Some(address) => Some(bind("webhook_listen", address).await?),
        None => None,
    };
    let smtp = bind_smtp(&config).await?;
    let service = Service::start(config).await?;
    if let Some(token) = service.outbox.create_first_key().await? {
        remark("There was no key, so here is one named admin. It is not shown again.");
        print(token)?;
    }
    tracing::info!(address = %main.local_addr()?, version = env!("CARGO_PKG_VERSION"), "listening");
    let mut servers = vec![(main, main_router(&service))];
    if let Some(webhooks) = webhooks {
        tracing::info!(address = %webhooks.local_addr()?, "listening for webhooks");
        servers.push((webhooks, service.webhook_router()));
    }
    serve(service, servers, smtp, tls, stop).await;
    Ok(())
}

/// Only the binary leads from `/` to the console. An application that embeds Remito keeps its own.
pub(super) fn main_router(service: &Service) -> Router {
    service.router().route("/", axum::routing::get(async || axum::response::Redirect::to("/console")))
}

/// Serves until `stop`, then finishes the requests and the calls in flight.
pub(super) async fn serve(
    service: Service,
    servers: Vec<(TcpListener, Router)>,
    smtp: Option<TcpListener>,
    tls: Option<TlsAcceptor>,
    stop: CancellationToken,
) {
    let most_connections = connections_for_each(servers.len() + usize::from(smtp.is_some()));
    let smtp = smtp.and_then(|socket| smtp::Listener::new(socket, &service.outbox, tls.clone()));
    let smtp = join_all(smtp.map(|listener| listener.run(stop.clone())));
    let servers = join_all(servers.into_iter().map(|(listener, router)| {
        let server = HttpServer::new(router, most_connections, service.outbox.metrics.clone());
        server.with_tls(tls.clone()).run(listener, stop.clone())
    }));
    let out_of_time = async {
        stop.cancelled().await;
        tracing::info!("stopping: finishing the calls in flight");
        service.wind_down();
        tokio::time::sleep(TIME_TO_ANSWER).await;
    };
    tokio::select! {
        _ = join(servers, smtp) => {}
        () = out_of_time => {}
    }
    service.shutdown().await;
    tracing::info!("stopped");
}

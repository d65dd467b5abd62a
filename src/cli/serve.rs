//! `remito serve`.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use futures_util::future::{join, join_all};
use tokio::net::{TcpListener, TcpSocket, lookup_host};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

use super::output::{print, remark};
use crate::api::server::{Server, connections_for_each};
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

/// `None` without an `[smtp]` table.
pub(super) async fn bind_smtp(config: &Config) -> anyhow::Result<Option<TcpListener>> {
    let Some(settings) = &config.settings.smtp else { return Ok(None) };
    let listener = bind("smtp.listen", &settings.listen).await?;
    tracing::info!(address = %listener.local_addr()?, "listening for SMTP");
    Ok(Some(listener))
}

pub(super) async fn bind(setting: &str, address: &str) -> anyhow::Result<TcpListener> {
    let bound = async {
        let none = Err(io::ErrorKind::AddrNotAvailable.into());
        lookup_host(address).await?.fold(none, |bound, address| bound.or_else(|_| listen(address)))
    };
    bound.await.with_context(|| format!("{setting}: cannot listen on {address}"))
}

/// The usual backlog of 128 would make a burst of new connections wait a second to try again.
fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows this would let another program take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(4096)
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
        let server = Server::new(router, most_connections, service.outbox.metrics.clone());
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

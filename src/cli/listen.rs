//! Opening the ports that the settings name.

use std::io;
use std::net::SocketAddr;

use anyhow::Context;
use tokio::net::{TcpListener, TcpSocket, lookup_host};

use crate::config::Config;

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

/// How a client on this machine reaches a listener.
pub(super) fn local_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    format!("http://{address}")
}

//! The sandbox's port, which an outage can close and open again.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;

use super::{Faults, Outage, SandboxState, gateway};

const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(50);

/// A socket that is bound but not listening refuses connections, and keeps its port.
pub(super) fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.set_nodelay(true)?;
    socket.bind(address)?;
    Ok(socket)
}

pub(super) async fn serve(first: TcpSocket, address: SocketAddr, shared: Arc<SandboxState>) {
    let refusing = |faults: &Faults| faults.outage == Some(Outage::Refuse);
    let (mut faults, mut socket) = (shared.faults.subscribe(), Ok(first));
    loop {
        let _ = faults.wait_for(|faults| !refusing(faults)).await;
        match socket.and_then(|socket| socket.listen(1024)) {
            Ok(listener) => {
                shared.listening.send_replace(true);
                let mut connections = JoinSet::new();
                tokio::select! {
                    () = accept(listener, &shared, &mut connections) => {}
                    () = async { drop(faults.wait_for(refusing).await) } => {}
                }
                connections.shutdown().await;
            }
            Err(error) => {
                tracing::warn!(%error, "the sandbox cannot open its port");
                tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        }
        socket = bind(address);
        shared.listening.send_replace(false);
    }
}

async fn accept(listener: TcpListener, shared: &Arc<SandboxState>, connections: &mut JoinSet<hyper::Result<()>>) {
    let service = TowerToHyperService::new(gateway::router(shared.clone()));
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone())))
            }
            Err(_) => tokio::time::sleep(PAUSE_AFTER_ERROR).await,
        }
        while connections.try_join_next().is_some() {}
    }
}

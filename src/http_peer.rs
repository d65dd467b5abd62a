//! Who is at the other end of an HTTP request.

use std::net::{IpAddr, SocketAddr};

use axum::extract::ConnectInfo;
use axum::http::request::Parts;

use crate::domain::access::origin::Peer;

pub(crate) fn of(parts: &Parts) -> Peer {
    let address = parts.extensions.get().map(|ConnectInfo::<SocketAddr>(peer)| peer.ip().to_canonical());
    Peer { address, forwarded_for: forwarded_for(parts) }
}

/// The last entry is the one that the nearest proxy added. Some add a port to it.
fn forwarded_for(parts: &Parts) -> Option<IpAddr> {
    let header = parts.headers.get_all("x-forwarded-for").iter().next_back()?.to_str().ok()?;
    let last = header.rsplit(',').next()?.trim();
    last.parse().ok().or_else(|| last.parse::<SocketAddr>().ok().map(|address| address.ip()))
}

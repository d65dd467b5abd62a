//! Where a request came from.

use std::net::IpAddr;

/// A way in, and who was at the other end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Remito's own work, or a key that is not making a request.
    #[default]
    Inside,
    Api(Peer),
    Console(Peer),
    CommandLine,
}

impl Origin {
    /// The address at the other end of the connection, if there is one.
    pub(crate) fn address(self) -> Option<IpAddr> {
        match self {
            Self::Api(peer) | Self::Console(peer) => peer.address,
            Self::Inside | Self::CommandLine => None,
        }
    }
}

/// The other end of an HTTP connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Peer {
    /// Unknown where an application serves the router without `ConnectInfo`.
    pub(crate) address: Option<IpAddr>,
    /// The last address in `X-Forwarded-For`, which is only as true as the peer is honest.
    pub(crate) forwarded_for: Option<IpAddr>,
}

//! A TCP relay in front of PostgreSQL, which can fall silent as a broken network does.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::Database;

#[derive(Default)]
struct State {
    /// Connections are numbered as they come.
    opened: usize,
    silent_below: usize,
    /// The open connections fall silent once the server has sent this much more.
    bytes_left: Option<usize>,
}

/// Dropping it closes every connection.
pub struct Relay {
    /// The database's URL, through the relay.
    pub url: String,
    state: watch::Sender<State>,
    _server: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn to(database: &Database) -> Self {
        let mut url: url::Url = database.url.parse().unwrap();
        let server = format!("{}:{}", url.host_str().unwrap(), url.port().unwrap_or(5432));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        url.set_host(Some("127.0.0.1")).unwrap();
        url.set_port(Some(listener.local_addr().unwrap().port())).unwrap();
        let state = watch::Sender::default();
        let serving = tokio::spawn(serve(listener, server, state.clone()));
        Self { url: url.into(), state, _server: AbortOnDropHandle::new(serving) }
    }

    /// The open connections carry nothing more either way, not even a close. New ones work.
    pub fn silence(&self) {
        self.state.send_modify(|state| state.silent_below = state.opened);
    }

    /// They will fall silent once the server has sent this much more, in the middle of an answer.
    pub fn silence_after(&self, bytes: usize) {
        self.state.send_modify(|state| state.bytes_left = Some(bytes));
    }

    pub fn is_silent(&self) -> bool {
        self.state.borrow().silent_below > 0
    }

    /// What was held up arrives late.
    pub fn mend(&self) {
        self.state.send_modify(|state| state.silent_below = 0);
    }
}

async fn serve(listener: TcpListener, server: String, state: watch::Sender<State>) {
    let mut connections = JoinSet::new();
    loop {
        let (client, _) = listener.accept().await.unwrap();
        let number = state.borrow().opened;
        state.send_modify(|state| state.opened += 1);
        connections.spawn(Link { number, state: state.clone() }.relay(client, server.clone()));
        while connections.try_join_next().is_some() {}
    }
}

struct Link {
    number: usize,
    state: watch::Sender<State>,
}

impl Link {
    async fn relay(self, client: TcpStream, server: String) -> std::io::Result<()> {
        let server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let ((from_client, to_client), (from_server, to_server)) = (client.into_split(), server.into_split());
        tokio::select! {
            ended = self.carry(from_client, to_server, |_| ()) => ended,
            ended = self.carry(from_server, to_client, |bytes| self.count(bytes)) => ended,
        }
    }

    async fn carry(
        &self,
        mut from: OwnedReadHalf,
        mut to: OwnedWriteHalf,
        count: impl Fn(usize),
    ) -> std::io::Result<()> {
        let (mut buffer, mut state) = (vec![0; 64 * 1024], self.state.subscribe());
        loop {
            let length = from.read(&mut buffer).await.unwrap_or(0);
            count(length);
            let _ = state.wait_for(|state| self.number >= state.silent_below).await;
            if length == 0 {
                return Ok(());
            }
            to.write_all(&buffer[..length]).await?;
        }
    }

    fn count(&self, bytes: usize) {
        self.state.send_if_modified(|state| {
            let Some(left) = state.bytes_left else { return false };
            state.bytes_left = left.checked_sub(bytes);
            if state.bytes_left.is_none() {
                state.silent_below = state.opened;
            }
            state.bytes_left.is_none()
        });
    }
}

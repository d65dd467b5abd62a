//! The start of a connection to a port that has TLS.

use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const USE_HTTPS: &[u8] = b"HTTP/1.1 400 Bad Request\r\ncontent-type: text/plain\r\ncontent-length: 33\r\n\
    connection: close\r\n\r\nThis port takes only https URLs.\n";

/// `None` if it failed. It counts toward the time for the first request's head, so it needs no deadline of its own.
pub(super) async fn complete<'a>(
    tls: &TlsAcceptor,
    socket: &'a mut TcpStream,
) -> Option<Box<TlsStream<&'a mut TcpStream>>> {
    let mut first = [0];
    socket.peek(&mut first).await.ok()?;
    // HTTP starts with a method, and TLS with a control character.
    if first[0].is_ascii_uppercase() {
        let _ = socket.write_all(USE_HTTPS).await;
        let _ = socket.shutdown().await;
        return None;
    }
    let encrypted = tls.accept(socket).await;
    encrypted.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed")).ok().map(Box::new)
}

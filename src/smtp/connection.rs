//! A client's connection: lines in and replies out, each with a deadline.

use std::fmt::Display;
use std::io::Write;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

/// RFC 5321 asks for 512 bytes, and its extensions for somewhat more.
pub(super) const LONGEST_COMMAND: usize = 4096;
/// For a client to take our replies.
const TIME_TO_WRITE: Duration = Duration::from_secs(30);
const TIME_FOR_HANDSHAKE: Duration = Duration::from_secs(10);
/// A socket that is closed with input unread loses its last reply.
const TIME_TO_LINGER: Duration = Duration::from_secs(1);

/// Why a session cannot go on.
#[derive(Debug, PartialEq)]
pub(super) enum Ended {
    Gone,
    /// It is closed after this reply.
    With(&'static str),
}

const TOO_SLOW: Ended = Ended::With("421 4.4.2 the connection was idle or too slow");

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

pub(super) struct ClientConnection {
    stream: BufReader<Box<dyn Stream>>,
    pub(super) is_encrypted: bool,
    /// Replies to pipelined commands go out together. They are sent before any more is read, which bounds them.
    unsent: Vec<u8>,
}

impl ClientConnection {
    pub(super) fn new(stream: TcpStream) -> Self {
        Self { stream: BufReader::new(Box::new(stream)), is_encrypted: false, unsent: Vec::new() }
    }

    /// Whatever the client sent behind `STARTTLS` is dropped with the buffer, since anyone could have added it.
    pub(super) async fn encrypt(&mut self, tls: &TlsAcceptor, idle: Duration) -> Result<(), Ended> {
        self.flush().await?;
        let plain = std::mem::replace(&mut self.stream, BufReader::new(Box::new(tokio::io::empty()))).into_inner();
        let handshake = timeout(idle.min(TIME_FOR_HANDSHAKE), tls.accept(plain)).await.map_err(|_| Ended::Gone)?;
        let encrypted = handshake.inspect_err(|error| tracing::debug!(%error, "a TLS handshake failed"));
        self.stream = BufReader::new(Box::new(encrypted.map_err(|_| Ended::Gone)?));
        self.is_encrypted = true;
        Ok(())
    }

    pub(super) fn reply(&mut self, reply: impl Display) {
        let _ = write!(self.unsent, "{reply}\r\n");
    }

    pub(super) async fn flush(&mut self) -> Result<(), Ended> {
        if !self.unsent.is_empty() {
            let write = async {
                self.stream.write_all(&self.unsent).await?;
                self.stream.flush().await
            };
            let written = timeout(TIME_TO_WRITE, write).await;
            self.unsent.clear();
            written.ok().and_then(Result::ok).ok_or(Ended::Gone)?;
        }
        Ok(())
    }

    /// Some bytes, which stay until they are consumed.
    pub(super) async fn peek(&mut self, deadline: Instant) -> Result<&[u8], Ended> {
        if self.stream.buffer().is_empty() {
            self.flush().await?;
        }
        let read = timeout_at(deadline, self.stream.fill_buf()).await.map_err(|_| TOO_SLOW)?;
        read.ok().filter(|bytes| !bytes.is_empty()).ok_or(Ended::Gone)
    }

    pub(super) fn consume(&mut self, bytes: usize) {
        self.stream.consume(bytes);
    }

    /// The next line, less its line break. `None` for one that is too long, which is passed over.
    pub(super) async fn line(&mut self, within: Duration) -> Result<Option<Vec<u8>>, Ended> {
        let (deadline, mut line) = (Instant::now() + within, Some(Vec::new()));
        while Instant::now() < deadline {
            let bytes = self.peek(deadline).await?;
            let end = bytes.iter().position(|byte| *byte == b'\n');
            let piece = &bytes[..end.map_or(bytes.len(), |end| end + 1)];
            line.take_if(|line| line.len() + piece.len() > LONGEST_COMMAND);
            line.iter_mut().for_each(|line| line.extend_from_slice(piece));
            let read = piece.len();
            self.consume(read);
            if end.is_some() {
                return Ok(line.map(|line| line.trim_ascii_end().to_vec()));
            }
        }
        Err(TOO_SLOW)
    }

    pub(super) async fn close(mut self, last_reply: &str) {
        self.reply(last_reply);
        if self.flush().await.is_ok() && matches!(timeout(TIME_TO_LINGER, self.stream.shutdown()).await, Ok(Ok(()))) {
            let _ = timeout(TIME_TO_LINGER, tokio::io::copy_buf(&mut self.stream, &mut tokio::io::sink())).await;
        }
    }
}

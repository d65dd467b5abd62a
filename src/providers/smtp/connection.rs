//! One connection to a mail server: commands go out and answers come in, each within its time.

use std::io;
use std::net::IpAddr;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::clock::Clock;
use crate::domain::text;

/// For all the lines of one answer. RFC 5321 allows 512 bytes a line.
const LARGEST_ANSWER: u64 = 64 * 1024;
/// How much of a message must be taken within one step's time.
const BLOCK: usize = 64 * 1024;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

/// A server's reply. Its code counts, whatever its text is.
#[derive(Debug, PartialEq)]
pub(super) struct SmtpAnswer {
    pub(super) code: u16,
    pub(super) lines: Vec<String>,
}

impl SmtpAnswer {
    pub(super) fn is_success(&self) -> bool {
        (200..300).contains(&self.code)
    }

    pub(super) fn words(&self) -> String {
        self.lines.join(" ")
    }
}

/// Why a step did not succeed.
#[derive(Debug)]
pub(super) enum StepError {
    Refused(SmtpAnswer),
    /// No answer came. The connection is of no more use.
    Broken(io::Error),
    /// The server does not offer what the settings demand.
    Lacks(&'static str),
}

impl From<io::Error> for StepError {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

#[derive(Clone)]
pub(super) struct Timer {
    pub(super) clock: Clock,
    pub(super) limit: Duration,
}

impl Timer {
    async fn run<T>(&self, step: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let done = self.clock.before(self.clock.now() + self.limit, step).await;
        done.unwrap_or_else(|| Err(io::ErrorKind::TimedOut.into()))
    }
}

pub(super) struct RelayConnection {
    stream: BufReader<Box<dyn Stream>>,
    timer: Timer,
    pub(super) our_address: IpAddr,
    pub(super) is_encrypted: bool,
    /// The lines of the answer to `EHLO`, in upper case.
    extensions: Vec<String>,
}

impl RelayConnection {
    pub(super) async fn open(host: &str, port: u16, timer: Timer) -> io::Result<Self> {
        let socket = timer.run(TcpStream::connect((host, port))).await?;
        socket.set_nodelay(true)?;
        let our_address = socket.local_addr()?.ip();
        let stream = BufReader::new(Box::new(socket) as _);
        Ok(Self { stream, timer, our_address, is_encrypted: false, extensions: Vec::new() })
    }

    /// Whatever the server sent before the handshake is dropped, since anyone could have added it.
    pub(super) async fn encrypt(self, tls: &TlsConnector, name: &ServerName<'static>) -> io::Result<Self> {
        let encrypted = self.timer.run(tls.connect(name.clone(), self.stream.into_inner())).await?;
        Ok(Self { stream: BufReader::new(Box::new(encrypted)), is_encrypted: true, extensions: Vec::new(), ..self })
    }

    pub(super) async fn greeting(&mut self) -> Result<(), StepError> {
        succeeded(self.timer.run(read_answer(&mut self.stream)).await?).map(drop)
    }

    /// A server that does not know `EHLO` is greeted in the older way.
    pub(super) async fn introduce(&mut self, our_name: &str) -> Result<(), StepError> {
        let lines = match self.command(&format!("EHLO {our_name}")).await {
            Err(StepError::Refused(SmtpAnswer { code: 500 | 502, .. })) => {
                self.command(&format!("HELO {our_name}")).await?.lines
            }
            answer => answer?.lines,
        };
        self.extensions = lines.iter().skip(1).map(|line| line.to_ascii_uppercase()).collect();
        Ok(())
    }

    /// What the server lists after an extension's name. `None` if it lacks the extension.
    pub(super) fn offers(&self, extension: &str) -> Option<Vec<&str>> {
        let lines = self.extensions.iter().filter_map(|line| {
            let mut words = line.split([' ', '=']);
            (words.next()? == extension).then(|| words.collect::<Vec<_>>())
        });
        // Older servers list logins twice, and not always alike.
        lines.reduce(|all, more| [all, more].concat())
    }

    pub(super) async fn exchange(&mut self, line: &str) -> io::Result<SmtpAnswer> {
        self.write(format!("{line}\r\n").as_bytes()).await?;
        self.timer.run(read_answer(&mut self.stream)).await
    }

    pub(super) async fn command(&mut self, line: &str) -> Result<SmtpAnswer, StepError> {
        succeeded(self.exchange(line).await?)
    }

    /// Writes all of a message but the line that ends it, so the server cannot have taken it yet.
    pub(super) async fn write_data(&mut self, mail: &[u8]) -> io::Result<()> {
        let mut block = Vec::new();
        for line in mail.split_inclusive(|byte| *byte == b'\n') {
            block.extend(line.starts_with(b".").then_some(b'.'));
            block.extend(line);
            if block.len() >= BLOCK {
                self.write(&block).await?;
                block.clear();
            }
        }
        self.write(&block).await
    }

    /// The server may scan the message before it answers, so this step has a limit of its own.
    pub(super) async fn end_data(&mut self, limit: Duration) -> Result<SmtpAnswer, StepError> {
        let timer = Timer { limit, ..self.timer.clone() };
        let answered = async {
            self.write(b".\r\n").await?;
            read_answer(&mut self.stream).await
        };
        succeeded(timer.run(answered).await?)
    }

    /// Takes leave without waiting for the answer, which could change nothing.
    pub(super) fn quit(mut self) {
        futures_util::FutureExt::now_or_never(self.write(b"QUIT\r\n"));
    }

    async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let written = async {
            self.stream.write_all(bytes).await?;
            self.stream.flush().await
        };
        self.timer.run(written).await
    }
}

pub(super) fn succeeded(answer: SmtpAnswer) -> Result<SmtpAnswer, StepError> {
    if answer.is_success() { Ok(answer) } else { Err(StepError::Refused(answer)) }
}

async fn read_answer(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<SmtpAnswer> {
    let (mut bounded, mut lines) = (stream.take(LARGEST_ANSWER), Vec::new());
    loop {
        let mut line = Vec::new();
        bounded.read_until(b'\n', &mut line).await?;
        let code = line.first_chunk::<3>().and_then(|digits| str::from_utf8(digits).ok()?.parse().ok());
        let Some(code) = code.filter(|code| (200..600).contains(code) && line.ends_with(b"\n")) else {
            let why = if line.is_empty() { "the server closed the connection" } else { "the answer is not SMTP" };
            return Err(io::Error::other(why));
        };
        lines.push(text::decode(line[4..].trim_ascii()).into_owned());
        if line[3] != b'-' {
            return Ok(SmtpAnswer { code, lines });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn read(bytes: &[u8]) -> Option<(u16, String)> {
        read_answer(&mut BufReader::new(bytes)).await.ok().map(|answer| (answer.code, answer.words()))
    }

    #[tokio::test]
    async fn a_code_counts_whatever_its_text() {
        for (bytes, code, words) in [
            (&b"250\r\n"[..], 250, ""),
            (b"250\n", 250, ""),
            (b"250 Se\xf1al\r\n", 250, "Se?al"),
            (b"550-5.1.1 one\r\n550-\r\n550 5.1.1 two\r\n250 next\r\n", 550, "5.1.1 one  5.1.1 two"),
        ] {
            assert_eq!(read(bytes).await, Some((code, words.to_owned())));
        }
        for bytes in
            [&b""[..], b"250 cut", b"25\n", b"+25 ok\r\n", b"HTTP/1.1 400\r\n", &b"250-more\r\n".repeat(10_000)]
        {
            assert_eq!(read(bytes).await, None);
        }
    }
}

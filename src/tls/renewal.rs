//! A certificate that follows its files, so that renewing it needs no restart.

use std::sync::{Arc, Mutex, PoisonError, RwLock};
use std::time::{Duration, Instant, SystemTime};

use tokio_rustls::rustls::SignatureScheme;
use tokio_rustls::rustls::client::ResolvesClientCert;
use tokio_rustls::rustls::server::{ClientHello, ResolvesServerCert};
use tokio_rustls::rustls::sign::CertifiedKey;

use super::pair::{Pair, PairFiles};
use crate::config::ConfigError;

/// A handshake reads the files again if they were last read this long ago. Their times of change are not used,
/// since copies and swapped links can keep those.
const READ_AGAIN_AFTER: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct Renewing {
    files: PairFiles,
    in_use: RwLock<Arc<CertifiedKey>>,
    last_read: Mutex<LastRead>,
}

#[derive(Debug)]
struct LastRead {
    at: Instant,
    /// What was logged about it, if it failed.
    fault: Option<String>,
}

impl Renewing {
    pub(super) fn new(files: PairFiles) -> Result<Self, ConfigError> {
        let pair = files.read()?;
        warn_if_out_of_date(&files, &pair);
        let last_read = Mutex::new(LastRead { at: Instant::now(), fault: None });
        Ok(Self { files, in_use: RwLock::new(pair.certified), last_read })
    }

    /// One handshake reads the files, and the others do not wait for it.
    fn current(&self) -> Arc<CertifiedKey> {
        if let Ok(mut last) = self.last_read.try_lock()
            && last.at.elapsed() >= READ_AGAIN_AFTER
        {
            let fault = self.renew().err().map(|error| error.to_string());
            if let Some(why) = fault.as_ref().filter(|_| fault != last.fault) {
                tracing::warn!(%why, "the certificate was not renewed; the old one stays in use");
            }
            *last = LastRead { at: Instant::now(), fault };
        }
        self.in_use()
    }

    fn in_use(&self) -> Arc<CertifiedKey> {
        self.in_use.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn renew(&self) -> Result<(), ConfigError> {
        let pair = self.files.read()?;
        if pair.certified.cert != self.in_use().cert {
            tracing::info!(setting = %self.files.setting(), "the certificate was renewed");
            warn_if_out_of_date(&self.files, &pair);
            *self.in_use.write().unwrap_or_else(PoisonError::into_inner) = pair.certified;
        }
        Ok(())
    }
}

/// It is used all the same: a service that did not start would also stop sending.
fn warn_if_out_of_date(files: &PairFiles, pair: &Pair) {
    if let Some(valid) = pair.valid.as_ref().filter(|valid| !valid.contains(&SystemTime::now().into())) {
        tracing::warn!(setting = %files.setting(), from = %valid.start, until = %valid.end, "the certificate is not valid now");
    }
}

impl ResolvesServerCert for Renewing {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }
}

impl ResolvesClientCert for Renewing {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.current())
    }

    fn has_certs(&self) -> bool {
        true
    }
}

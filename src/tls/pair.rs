//! A certificate and its private key, read from PEM files.

use std::fmt::Display;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_rustls::rustls::Error;
use tokio_rustls::rustls::crypto::aws_lc_rs::{default_provider, sign};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::sign::CertifiedKey;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use crate::config::{ClientTls, ConfigError, TlsSettings, read_small_file};
use crate::domain::time::Timestamp;

/// A file, and the setting that names it.
#[derive(Debug)]
pub(super) struct PemFile {
    pub(super) key: String,
    pub(super) path: PathBuf,
}

impl PemFile {
    fn fault(&self, problem: impl Display) -> ConfigError {
        ConfigError::at(&self.key, format_args!("{}: {problem}", self.path.display()))
    }

    pub(super) fn read(&self) -> Result<Vec<u8>, ConfigError> {
        read_small_file(&self.path).map_err(|error| self.fault(error))
    }

    /// The parser's own errors quote the file, which may hold a key.
    pub(super) fn certificates(&self, pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
        let read = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok();
        read.filter(|found| !found.is_empty()).ok_or_else(|| self.fault("expected whole certificates in PEM"))
    }
}

#[derive(Debug)]
pub(crate) struct Pair {
    pub(super) certified: Arc<CertifiedKey>,
    /// `None` for a certificate that rustls takes and the stricter reader of its dates does not.
    pub(crate) valid: Option<Range<Timestamp>>,
}

#[derive(Debug)]
pub(crate) struct PairFiles {
    certificate: PemFile,
    private_key: PemFile,
}

impl PairFiles {
    pub(crate) fn of_listeners(settings: &TlsSettings) -> Self {
        Self {
            certificate: PemFile { key: "tls.certificate_file".to_owned(), path: settings.certificate_file.clone() },
            private_key: PemFile { key: "tls.key_file".to_owned(), path: settings.key_file.clone() },
        }
    }

    /// With no `client_key_file`, the key is in the certificate's file.
    pub(crate) fn of_client(files: &ClientTls) -> Result<Option<Self>, ConfigError> {
        let [certificate_key, key] = ["certificate", "key"].map(|name| format!("{}.client_{name}_file", files.table));
        match (&files.certificate_file, &files.key_file) {
            (None, None) => Ok(None),
            (None, Some(_)) => Err(ConfigError::at(certificate_key, "is required with client_key_file")),
            (Some(certificate), private_key) => Ok(Some(Self {
                certificate: PemFile { key: certificate_key, path: certificate.clone() },
                private_key: PemFile { key, path: private_key.as_ref().unwrap_or(certificate).clone() },
            })),
        }
    }

    /// The setting that names the certificate.
    pub(crate) fn setting(&self) -> &str {
        &self.certificate.key
    }

    pub(crate) fn read(&self) -> Result<Pair, ConfigError> {
        let chain = self.certificate.certificates(&self.certificate.read()?)?;
        let key = PrivateKeyDer::from_pem_slice(&self.private_key.read()?)
            .map_err(|_| self.private_key.fault("expected the certificate's private key, unencrypted, in PEM"))?;
        sign::any_supported_type(&key)
            .map_err(|_| self.private_key.fault("expected an RSA key of 2048 bits or more, or ECDSA or Ed25519"))?;
        let valid = chain.first().and_then(|own| Certificate::from_der(own).ok()).map(|own| {
            let dates = own.tbs_certificate().validity();
            let [from, until] =
                [dates.not_before, dates.not_after].map(|time| Timestamp::from_millis(0) + time.to_unix_duration());
            from..until
        });
        let certified = CertifiedKey::from_der(chain, key, &default_provider()).map_err(|error| match error {
            Error::InconsistentKeys(_) => {
                self.private_key.fault(format_args!("does not match the first certificate in {}", self.setting()))
            }
            error => self.certificate.fault(format_args!("the first certificate cannot be used: {error}")),
        })?;
        Ok(Pair { certified: Arc::new(certified), valid })
    }
}

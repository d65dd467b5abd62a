//! TLS from the settings: for the listeners, and for outgoing connections.

mod pair;
mod renewal;

use std::sync::Arc;

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::{ClientConfig, ServerConfig};

pub(crate) use self::pair::PairFiles;
use self::pair::PemFile;
use self::renewal::Renewing;
use crate::config::{ClientTls, ConfigError, TlsSettings};

/// One serves every listener.
pub(crate) fn acceptor(settings: &TlsSettings) -> Result<TlsAcceptor, ConfigError> {
    let certificate = Renewing::new(PairFiles::of_listeners(settings))?;
    let builder = ServerConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| ConfigError::at("tls", error))?;
    Ok(Arc::new(builder.with_no_client_auth().with_cert_resolver(Arc::new(certificate))).into())
}

/// It trusts the system's authorities and those in `ca_file`, and shows our certificate to a server that asks.
pub(crate) fn client(files: &ClientTls) -> Result<ClientConfig, ConfigError> {
    let (provider, key) = (Arc::new(default_provider()), format!("{}.ca_file", files.table));
    let file = files.ca_file.clone().map(|path| PemFile { key: key.clone(), path });
    let authorities = file.map(|file| file.certificates(&file.read()?)).transpose()?.unwrap_or_default();
    let fault = |error| ConfigError::at(&key, error);
    let verifier =
        rustls_platform_verifier::Verifier::new_with_extra_roots(authorities, provider.clone()).map_err(fault)?;
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().map_err(fault)?;
    // rustls calls any verifier but its own dangerous. This is the one that reqwest uses too.
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match PairFiles::of_client(files)? {
        Some(pair) => {
            let mut config = builder.with_client_cert_resolver(Arc::new(Renewing::new(pair)?));
            // A resumed session shows no certificate, so the server would never see a renewed one.
            config.resumption = Resumption::disabled();
            config
        }
        None => builder.with_no_client_auth(),
    })
}

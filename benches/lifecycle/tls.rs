//! A certificate for the server under test, and a client that trusts it.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use anyhow::Result;
use rcgen::{CertifiedKey, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

const NAME: &str = "localhost";

static OWN: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed([NAME.to_owned()]).expect("the name is valid"));

/// Writes the certificate and its key into `folder`, and gives the table that names them.
pub fn settings(folder: &Path) -> Result<String> {
    let (certificate, key) = (folder.join("certificate.pem"), folder.join("key.pem"));
    std::fs::write(&certificate, OWN.cert.pem())?;
    std::fs::write(&key, OWN.signing_key.serialize_pem())?;
    Ok(format!("[tls]\ncertificate_file = {certificate:?}\nkey_file = {key:?}"))
}

pub async fn connect(stream: TcpStream) -> Result<TlsStream<TcpStream>> {
    let mut trusted = RootCertStore::empty();
    trusted.add(OWN.cert.der().clone())?;
    let builder =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions()?;
    let config = builder.with_root_certificates(trusted).with_no_client_auth();
    Ok(TlsConnector::from(Arc::new(config)).connect(NAME.try_into()?, stream).await?)
}

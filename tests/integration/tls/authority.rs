//! A private certificate authority.

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{ClientConfig, RootCertStore, ServerConfig};
use tokio_rustls::{TlsAcceptor, TlsConnector};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate for 127.0.0.1.
pub struct Issued {
    pub der: CertificateDer<'static>,
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub fn issue(&self) -> Issued {
        self.issue_for(-1, 90)
    }

    /// Its first and last day are counted from today.
    pub fn issue_for(&self, from: i64, until: i64) -> Issued {
        let (mut params, key) =
            (CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(), KeyPair::generate().unwrap());
        [params.not_before, params.not_after] = [from, until].map(|days| {
            let time = (jiff::Timestamp::now().as_second() + days * 86_400).unsigned_abs();
            rcgen::date_time_ymd(1970, 1, 1) + std::time::Duration::from_secs(time)
        });
        let certificate = params.signed_by(&key, &self.0).unwrap();
        Issued { der: certificate.der().clone(), certificate: certificate.pem(), key: key.serialize_pem() }
    }

    fn roots(&self) -> RootCertStore {
        let mut roots = RootCertStore::empty();
        roots.add(self.0.der().clone()).unwrap();
        roots
    }

    pub fn client(&self) -> ClientConfig {
        let builder = ClientConfig::builder_with_provider(default_provider().into());
        builder
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_root_certificates(self.roots())
            .with_no_client_auth()
    }

    pub async fn connect(&self, socket: TcpStream) -> TlsStream<TcpStream> {
        TlsConnector::from(Arc::new(self.client())).connect("127.0.0.1".try_into().unwrap(), socket).await.unwrap()
    }

    /// For a server that takes only this authority's clients.
    pub fn acceptor(&self) -> TlsAcceptor {
        let (crypto, own) = (Arc::new(default_provider()), self.issue());
        let clients = WebPkiClientVerifier::builder_with_provider(self.roots().into(), crypto.clone()).build().unwrap();
        let key = KeyPair::from_pem(&own.key).unwrap().serialize_der().try_into().unwrap();
        let builder = ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions().unwrap();
        Arc::new(builder.with_client_cert_verifier(clients).with_single_cert(vec![own.der], key).unwrap()).into()
    }
}

//! What every HTTP client of ours starts from.

use std::error::Error;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, NoProxy, Proxy};

use crate::config::{ClientTls, ConfigError};

/// To a proxy, these would mean its own machine.
const LOOPBACK: &str = "localhost,localhost.,127.0.0.0/8,::1,::ffff:127.0.0.0/104";

pub(crate) fn builder() -> ClientBuilder {
    with_variables(|name| std::env::var(name).ok())
}

/// Adds the private authority and the client certificate that a table names, if any.
pub(crate) fn with_tls(builder: ClientBuilder, files: &ClientTls) -> Result<ClientBuilder, ConfigError> {
    Ok(if files.names_a_file() { builder.tls_backend_preconfigured(crate::tls::client(files)?) } else { builder })
}

/// The words of an error and of each of its causes, with colons between them.
pub(crate) fn error_chain(error: Option<&dyn Error>) -> String {
    let chain = std::iter::successors(error, |error| (*error).source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn with_variables(variable: impl Fn(&str) -> Option<String>) -> ClientBuilder {
    let variable = |name: &str| variable(name).or_else(|| variable(&name.to_ascii_lowercase())).unwrap_or_default();
    let direct = match variable("NO_PROXY").trim() {
        // reqwest's `*` covers names only.
        "*" => "*,0.0.0.0/0,::/0".to_owned(),
        listed => format!("{LOOPBACK},{listed}"),
    };
    let proxies =
        [Proxy::http(variable("HTTP_PROXY")), Proxy::https(variable("HTTPS_PROXY")), Proxy::all(variable("ALL_PROXY"))];
    let proxies = proxies.into_iter().flatten().map(|proxy| proxy.no_proxy(NoProxy::from_string(&direct)));
    proxies
        .fold(Client::builder().no_proxy(), ClientBuilder::proxy)
        .user_agent(concat!("remito/", env!("CARGO_PKG_VERSION")))
        // A redirect would carry a key or a message to an address that nobody configured.
        .redirect(reqwest::redirect::Policy::none())
        // Our own rules decide what is repeated, so the client need keep no copy of a request.
        .retry(reqwest::retry::never().max_retries_per_request(0))
        // Servers drop idle connections, commonly after five seconds, and a request that crosses
        // the closing would have an unknown outcome.
        .pool_idle_timeout(Duration::from_secs(4))
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use axum::http::HeaderMap;
    use tokio::net::TcpListener;
    use tokio_util::task::AbortOnDropHandle;

    use super::*;

    /// It answers with its name, and any login for a proxy.
    async fn server(name: &'static str) -> (SocketAddr, AbortOnDropHandle<()>) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let answer = async move |headers: HeaderMap| {
            format!("{name}{}", headers.get("proxy-authorization").map_or("", |login| login.to_str().unwrap()))
        };
        let router = axum::Router::new().fallback(answer);
        (address, AbortOnDropHandle::new(tokio::spawn(async { axum::serve(listener, router).await.unwrap() })))
    }

    #[tokio::test]
    async fn loopback_and_what_no_proxy_lists_go_direct() {
        let ((origin, _origin), (proxy, _proxy)) = (server("origin").await, server("proxy ").await);
        for (name, unlisted, host, expected) in [
            ("HTTP_PROXY", "", "127.0.0.1", "origin"),
            ("HTTP_PROXY", "other.test", "localhost", "origin"),
            ("ALL_PROXY", "", "localhost", "origin"),
            ("HTTP_PROXY", "", "gateway.test", "proxy Basic dTpw"),
            ("all_proxy", "other.test", "gateway.test", "proxy Basic dTpw"),
            ("HTTPS_PROXY", "", "gateway.test", "origin"),
            ("http_proxy", "other.test, gateway.test", "gateway.test", "origin"),
            ("HTTP_PROXY", "*", "gateway.test", "origin"),
        ] {
            let variables = [(name, format!("http://u:p@{proxy}")), ("no_proxy", unlisted.to_owned())];
            let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.clone());
            let client = with_variables(variable).resolve("gateway.test", origin).resolve("localhost", origin);
            let answer = client.build().unwrap().get(format!("http://{host}:{}/", origin.port())).send().await;
            assert_eq!(answer.unwrap().text().await.unwrap(), expected, "{host}, with {variables:?}");
        }
    }
}

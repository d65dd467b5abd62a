//! AWS Signature Version 4, for the two forms of request that we make of SES.

use aws_lc_rs::hmac::{self, HMAC_SHA256, Key};
use percent_encoding::{AsciiSet, utf8_percent_encode};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use url::{Position, Url};

use crate::domain::time::Timestamp;
use crate::providers::http::RESERVED;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const RESERVED_IN_PATH: &AsciiSet = &RESERVED.remove(b'/');

pub(super) struct Signer {
    pub(super) region: String,
    pub(super) key_id: String,
    pub(super) secret: SecretString,
    pub(super) session_token: Option<SecretString>,
}

impl Signer {
    /// The headers that authorise a POST of `json` to a URL with no query, or with no JSON a GET.
    pub(super) fn headers(&self, url: &Url, json: Option<&str>, now: Timestamp) -> HeaderMap {
        let time = now.to_jiff().strftime("%Y%m%dT%H%M%SZ").to_string();
        let in_order = [
            ("content-type", json.map(|_| "application/json")),
            ("host", Some(&url[Position::BeforeHost..Position::AfterPort])),
            ("x-amz-date", Some(time.as_str())),
            ("x-amz-security-token", self.session_token.as_ref().map(|token| token.expose_secret().trim())),
        ];
        let signed: Vec<_> = in_order.into_iter().filter_map(|(name, value)| Some((name, value?))).collect();
        let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let lines: String = signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let method = if json.is_some() { "POST" } else { "GET" };
        // AWS encodes the path as it was sent once more.
        let path = utf8_percent_encode(url.path(), RESERVED_IN_PATH);
        let canonical = format!("{method}\n{path}\n\n{lines}\n{names}\n{}", hash(json.unwrap_or_default()));

        let scope = format!("{}/{}/ses/aws4_request", now.to_jiff().strftime("%Y%m%d"), self.region);
        let to_sign = format!("{ALGORITHM}\n{time}\n{scope}\n{}", hash(&canonical));
        // The key is derived by signing each part of the scope in turn.
        let secret = format!("AWS4{}", self.secret.expose_secret().trim()).into_bytes();
        let sign =
            |key: Vec<u8>, text: &str| hmac::sign(&Key::new(HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec();
        let signature = hex::encode(scope.split('/').chain([to_sign.as_str()]).fold(secret, sign));
        let authorization = format!(
            "{ALGORITHM} Credential={}/{scope}, SignedHeaders={names}, Signature={signature}",
            self.key_id.trim()
        );

        // A credential that is no header's value is left out, and SES then refuses the call.
        let header = |(name, value)| {
            let mut value = HeaderValue::from_str(value).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::from_static(name), value))
        };
        signed.into_iter().chain([("authorization", authorization.as_str())]).filter_map(header).collect()
    }
}

fn hash(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::conformance::bench::clock;
    use crate::providers::conformance::counterparts::fixtures;
    use crate::providers::json::{list, text};

    #[test]
    fn requests_are_signed_as_botocore_signs_them() {
        let vectors = &fixtures::json("signature-vectors.json")["ses_sigv4"];
        assert_eq!(list(&vectors["cases"]).len(), 3);
        for case in list(&vectors["cases"]) {
            let signer = Signer {
                region: text(&vectors["region"]).into(),
                key_id: text(&vectors["access_key_id"]).into(),
                secret: text(&vectors["secret_access_key"]).into(),
                session_token: case["headers"]["X-Amz-Security-Token"].as_str().map(Into::into),
            };
            let body = (case["method"] == "POST").then(|| text(&case["body"]));
            let headers = signer.headers(&text(&case["url"]).parse().unwrap(), body, clock().now());
            for (name, value) in case["headers"].as_object().unwrap() {
                assert_eq!(headers[name], text(value), "{}", case["name"]);
            }
        }
    }
}

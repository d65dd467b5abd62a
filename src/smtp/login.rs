//! `AUTH PLAIN` and `AUTH LOGIN`. The password is a key's token, and the user name counts for nothing.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::SecretString;

use super::connection::{ClientConnection, Ended};

const MALFORMED: &str = "501 5.5.2 the login was cancelled, or is not base64";

/// The password, or the reply that ends the exchange.
pub(super) async fn password(
    connection: &mut ClientConnection,
    mechanism: &str,
    first_answer: Option<&str>,
    idle: Duration,
) -> Result<Result<SecretString, &'static str>, Ended> {
    let prompts: &[&str] = match mechanism.to_ascii_uppercase().as_str() {
        "PLAIN" => &[""],
        "LOGIN" => &["Username:", "Password:"],
        _ => return Ok(Err("504 5.5.4 use AUTH PLAIN or AUTH LOGIN")),
    };
    let (mut given, mut last) = (first_answer.map(|answer| answer.as_bytes().to_vec()), Vec::new());
    for prompt in prompts {
        if given.is_none() {
            connection.reply(format_args!("334 {}", BASE64_STANDARD.encode(prompt)));
            given = connection.line(idle).await?;
        }
        // RFC 4954 writes an empty answer as one sign.
        match given.take().and_then(|answer| BASE64_STANDARD.decode(answer.strip_prefix(b"=").unwrap_or(&answer)).ok())
        {
            Some(answer) => last = answer,
            None => return Ok(Err(MALFORMED)),
        }
    }
    let password = last.rsplit(|byte| *byte == 0).next().unwrap_or_default();
    Ok(Ok(String::from_utf8_lossy(password).as_ref().into()))
}

//! The OpenID Connect issuer that people sign in through. This stores nothing, and decides nobody's role.

#[cfg(feature = "oidc")]
mod discovery;
#[cfg_attr(not(feature = "oidc"), path = "left_out.rs")]
mod issuer;
#[cfg(feature = "oidc")]
mod transport;

use sha2::{Digest, Sha256};

pub(crate) use self::issuer::Issuer;

/// The secret of one sign-in, which its browser keeps in a cookie. The state, the nonce and the PKCE verifier are
/// made from it, so any instance can finish what another began, and a stranger's request stores nothing.
pub(crate) struct SignInSecret(pub(crate) String);

impl SignInSecret {
    fn derive(&self, purpose: &str) -> String {
        hex::encode(Sha256::digest(format!("{purpose}\0{}", self.0)))
    }

    pub(crate) fn state(&self) -> String {
        self.derive("state")
    }
}

/// Its words are for the log and for `doctor`.
#[derive(Clone, Debug, thiserror::Error)]
#[cfg_attr(not(feature = "oidc"), allow(dead_code))]
pub(crate) enum IssuerError {
    #[error("the issuer cannot be used: {0}")]
    Unavailable(String),
    /// It refused the code, or its token failed a check.
    #[error("the issuer did not confirm the sign-in: {0}")]
    Unconfirmed(String),
}

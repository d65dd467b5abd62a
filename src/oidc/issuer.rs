//! The code flow with PKCE, through the `openidconnect` crate.

use std::error::Error;

use openidconnect::core::{
    CoreAuthDisplay, CoreAuthPrompt, CoreAuthenticationFlow, CoreClientAuthMethod, CoreErrorResponseType,
    CoreGenderClaim, CoreJsonWebKey, CoreJweContentEncryptionAlgorithm, CoreJwsSigningAlgorithm, CoreProviderMetadata,
    CoreRevocableToken, CoreRevocationErrorResponse, CoreTokenIntrospectionResponse, CoreTokenType,
};
use openidconnect::{
    AdditionalClaims, AuthType, AuthorizationCode, ClaimsVerificationError, ClientId, ClientSecret, CsrfToken,
    EmptyExtraTokenFields, EndpointMaybeSet, EndpointNotSet, EndpointSet, IdTokenClaims, IdTokenFields, IssuerUrl,
    Nonce, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RequestTokenError, Scope,
    StandardErrorResponse, StandardTokenResponse, TokenResponse, UserInfoClaims,
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::Url;

use super::discovery::Discovery;
use super::transport::{Transport, explained};
use super::{IssuerError, SignInSecret};
use crate::config::ConfigError;
use crate::config::oidc::OidcSettings;
use crate::domain::access::person::{Claims, PersonRules};
use crate::domain::time::Timestamp;

/// The claims that no standard names, such as `groups`.
#[derive(Clone, Debug, Deserialize, Serialize)]
struct OtherClaims {
    #[serde(flatten)]
    claims: Claims,
}

impl AdditionalClaims for OtherClaims {}

type Tokens = StandardTokenResponse<
    IdTokenFields<
        OtherClaims,
        EmptyExtraTokenFields,
        CoreGenderClaim,
        CoreJweContentEncryptionAlgorithm,
        CoreJwsSigningAlgorithm,
    >,
    CoreTokenType,
>;

/// The library's `CoreClient`, with [`OtherClaims`].
type Client = openidconnect::Client<
    OtherClaims,
    CoreAuthDisplay,
    CoreGenderClaim,
    CoreJweContentEncryptionAlgorithm,
    CoreJsonWebKey,
    CoreAuthPrompt,
    StandardErrorResponse<CoreErrorResponseType>,
    Tokens,
    CoreTokenIntrospectionResponse,
    CoreRevocableToken,
    CoreRevocationErrorResponse,
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

impl SignInSecret {
    fn nonce(&self) -> Nonce {
        Nonce::new(self.derive("nonce"))
    }

    fn verifier(&self) -> PkceCodeVerifier {
        PkceCodeVerifier::new(self.derive("verifier"))
    }
}

fn unavailable(error: impl Error) -> IssuerError {
    IssuerError::Unavailable(explained(&error))
}

fn unconfirmed(error: impl Error) -> IssuerError {
    IssuerError::Unconfirmed(explained(&error))
}

fn by_name(claims: impl Serialize) -> Claims {
    match serde_json::to_value(claims) {
        Ok(Value::Object(claims)) => claims,
        _ => Claims::new(),
    }
}

pub(crate) struct Issuer {
    settings: OidcSettings,
    transport: Transport,
    discovery: Discovery,
}

impl Issuer {
    /// It asks the issuer nothing yet.
    pub(crate) fn new(settings: &OidcSettings) -> Result<Self, ConfigError> {
        let url = IssuerUrl::new(settings.issuer.clone()).map_err(|error| ConfigError::at("oidc.issuer", error))?;
        Ok(Self {
            settings: settings.clone(),
            transport: Transport::new(&settings.tls())?,
            discovery: Discovery::new(url),
        })
    }

    /// Whether its addresses and keys can be fetched.
    pub(crate) async fn check(&self) -> Result<(), IssuerError> {
        self.discovery.get(&self.transport, None).await.map(drop)
    }

    fn client(&self, metadata: &CoreProviderMetadata, redirect: &Url) -> Client {
        let id = ClientId::new(self.settings.client_id.clone());
        let secret = self.settings.client_secret.as_ref().map(|it| ClientSecret::new(it.expose_secret().to_owned()));
        let offers = |method| metadata.token_endpoint_auth_methods_supported().is_some_and(|all| all.contains(&method));
        let in_body =
            offers(CoreClientAuthMethod::ClientSecretPost) && !offers(CoreClientAuthMethod::ClientSecretBasic);
        Client::from_provider_metadata(metadata.clone(), id, secret)
            .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth })
            .set_redirect_uri(RedirectUrl::from_url(redirect.clone()))
    }

    /// The library adds `openid`.
    fn scopes(&self, metadata: &CoreProviderMetadata) -> Vec<Scope> {
        if let Some(scopes) = &self.settings.scopes {
            let named = scopes.iter().flat_map(|scope| scope.split_whitespace()).filter(|name| *name != "openid");
            return named.map(|name| Scope::new(name.to_owned())).collect();
        }
        // Some issuers give groups only to those who ask, and others refuse a scope that they do not know.
        let is_offered =
            |scope: &Scope| metadata.scopes_supported().map_or(**scope != "groups", |all| all.contains(scope));
        ["profile", "email", "groups"].into_iter().map(|name| Scope::new(name.to_owned())).filter(is_offered).collect()
    }

    /// Where to send the browser.
    pub(crate) async fn sign_in_url(&self, secret: &SignInSecret, redirect: Url) -> Result<Url, IssuerError> {
        let metadata = self.discovery.get(&self.transport, None).await?;
        let (state, nonce) = (CsrfToken::new(secret.state()), secret.nonce());
        let (url, ..) = self
            .client(&metadata, &redirect)
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, || state, || nonce)
            .add_scopes(self.scopes(&metadata))
            .set_pkce_challenge(PkceCodeChallenge::from_code_verifier_sha256(&secret.verifier()))
            .url();
        Ok(url)
    }

    /// Exchanges the code that the browser brought back for what the issuer says of the person.
    pub(crate) async fn redeem(
        &self,
        code: &str,
        secret: &SignInSecret,
        redirect: Url,
        rules: &PersonRules,
        now: Timestamp,
    ) -> Result<Claims, IssuerError> {
        let metadata = self.discovery.get(&self.transport, None).await?;
        let mut client = self.client(&metadata, &redirect);
        let request = client.exchange_code(AuthorizationCode::new(code.to_owned())).map_err(unavailable)?;
        let tokens = request.set_pkce_verifier(secret.verifier()).request_async(&self.transport).await;
        let tokens = tokens.map_err(|error| match error {
            RequestTokenError::ServerResponse(_) => unconfirmed(error),
            _ => unavailable(error),
        })?;
        let mut verified = verify(&client, &tokens, secret, now);
        if matches!(verified, Err(ClaimsVerificationError::SignatureVerification(_))) {
            // The issuer may have a new key.
            client = self.client(&*self.discovery.get(&self.transport, Some(&metadata)).await?, &redirect);
            verified = verify(&client, &tokens, secret, now);
        }
        let verified = verified.map_err(unconfirmed)?;
        let claims = by_name(&verified);
        if rules.has_enough(&claims) {
            return Ok(claims);
        }
        // By the standard, what a scope asks for is given here and not in the token.
        let Ok(request) = client.user_info(tokens.access_token().clone(), Some(verified.subject().clone())) else {
            return Ok(claims);
        };
        let more: Result<UserInfoClaims<OtherClaims, CoreGenderClaim>, _> =
            request.request_async(&self.transport).await;
        match more {
            Ok(more) => {
                Ok(by_name(more).into_iter().chain(claims.into_iter().filter(|(_, it)| !it.is_null())).collect())
            }
            Err(_) if claims.contains_key(&rules.groups_claim) => Ok(claims),
            Err(error) => Err(IssuerError::Unavailable(format!(
                "the ID token has no {}, and userinfo failed: {}",
                rules.groups_claim,
                explained(&error)
            ))),
        }
    }
}

/// The library checks the signature, the issuer, the audience, the expiry and the nonce. It leaves `azp` to us.
fn verify(
    client: &Client,
    tokens: &Tokens,
    secret: &SignInSecret,
    now: Timestamp,
) -> Result<IdTokenClaims<OtherClaims, CoreGenderClaim>, ClaimsVerificationError> {
    let token = tokens.id_token().ok_or_else(|| ClaimsVerificationError::Other("there is no ID token".to_owned()))?;
    let now = chrono::DateTime::from_timestamp_millis(now.millis()).unwrap_or(chrono::DateTime::<chrono::Utc>::MAX_UTC);
    let claims = token.claims(&client.id_token_verifier().set_time_fn(move || now), &secret.nonce())?;
    match claims.authorized_party().filter(|party| *party != client.client_id()) {
        Some(_) => Err(ClaimsVerificationError::InvalidAudience("azp names another client".to_owned())),
        None => Ok(claims.clone()),
    }
}

//! Logging in to a mail server, with a password or with an OAuth2 token.

use base64::prelude::{BASE64_STANDARD, Engine};
use secrecy::{ExposeSecret, SecretString};

use super::connection::{RelayConnection, SmtpAnswer, StepError, succeeded};
use super::refusal::Stage;
use crate::domain::attempt::Reply;
use crate::providers::oauth2::Tokens;

pub(super) enum Login {
    Password { user: String, password: SecretString },
    Token { user: String, tokens: Box<Tokens> },
}

impl Login {
    pub(super) async fn perform(&self, connection: &mut RelayConnection) -> Result<(), Reply> {
        let done = match self {
            Self::Password { user, password } => with_password(connection, user, password.expose_secret()).await,
            Self::Token { user, tokens } => {
                let (token, is_new) = tokens.other_than(None).await?;
                match with_token(connection, user, &token).await {
                    // A token can be revoked before its time.
                    Err(StepError::Refused(SmtpAnswer { code: 500.., .. })) if !is_new => {
                        with_token(connection, user, &tokens.other_than(Some(&token)).await?.0).await
                    }
                    done => done,
                }
            }
        };
        done.map_err(|fault| Stage::Login.refused(fault))
    }
}

fn offers(connection: &RelayConnection, mechanism: &str) -> bool {
    connection.offers("AUTH").is_some_and(|mechanisms| mechanisms.contains(&mechanism))
}

async fn with_password(connection: &mut RelayConnection, user: &str, password: &str) -> Result<(), StepError> {
    if offers(connection, "PLAIN") {
        authenticate(connection, "PLAIN", Some(&format!("\0{user}\0{password}")), &[]).await
    } else if offers(connection, "LOGIN") {
        authenticate(connection, "LOGIN", None, &[user, password]).await
    } else if offers(connection, "XOAUTH2") {
        Err(StepError::Lacks("the server takes no password, only XOAUTH2; set oauth2"))
    } else {
        Err(StepError::Lacks("the server offers neither AUTH PLAIN nor AUTH LOGIN"))
    }
}

async fn with_token(connection: &mut RelayConnection, user: &str, token: &SecretString) -> Result<(), StepError> {
    if !offers(connection, "XOAUTH2") {
        return Err(StepError::Lacks("the server does not offer AUTH XOAUTH2"));
    }
    let proof = format!("user={user}\x01auth=Bearer {}\x01\x01", token.expose_secret());
    // Google explains a refusal in a challenge, and gives its code only after an empty line.
    authenticate(connection, "XOAUTH2", Some(&proof), &[""]).await
}

async fn authenticate(
    connection: &mut RelayConnection,
    mechanism: &str,
    first: Option<&str>,
    later: &[&str],
) -> Result<(), StepError> {
    /// RFC 4954 has a first response wait for a challenge if it would make the command longer than this.
    const LONGEST_COMMAND: usize = 510;
    let responses: Vec<_> = first.iter().chain(later).map(|response| BASE64_STANDARD.encode(response)).collect();
    let mut responses = responses.into_iter().peekable();
    let mut command = format!("AUTH {mechanism}");
    if let Some(short) = responses.next_if(|it| first.is_some() && command.len() + 1 + it.len() <= LONGEST_COMMAND) {
        command = format!("{command} {short}");
    }
    let mut answer = connection.exchange(&command).await?;
    while answer.code == 334
        && let Some(response) = responses.next()
    {
        answer = connection.exchange(&response).await?;
    }
    succeeded(answer).map(drop)
}

//! API keys: their names, and what each role may do.

pub(crate) mod audit_chain;
pub(crate) mod failures;
pub(crate) mod origin;
pub(crate) mod person;
pub(crate) mod scope;

use self::origin::Origin;
use self::scope::KeyScope;
use crate::domain::ids::{Actor, Source};
use crate::domain::limit::Limit;
use crate::domain::vocabulary::words;

words! {
    /// What a key may do.
    pub(crate) enum Role {
        Send = "send",
        Support = "support",
        Admin = "admin",
        Metrics = "metrics",
    }
}

/// Something that a caller may be allowed to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Right {
    /// Read and cancel messages, as far as [`Caller::confined_to`] lets it see them.
    Read,
    /// Submit messages, and cancel them by external ID.
    Submit,
    /// Read everyone's messages, cancel and resend them, and manage suppressions.
    Support,
    /// Reconcile, replay, pause providers and erase.
    Operate,
}

/// The holder of a key, or the operator at the command line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Caller {
    pub(crate) name: Source,
    pub(crate) role: Role,
    pub(crate) origin: Origin,
    pub(crate) scope: KeyScope,
    pub(crate) quota: Option<Limit>,
}

impl Caller {
    pub(crate) fn new(name: Source, role: Role) -> Self {
        Self { name, role, origin: Origin::Inside, scope: KeyScope::default(), quota: None }
    }

    pub(crate) fn coming_from(self, origin: Origin) -> Self {
        Self { origin, ..self }
    }

    /// Whoever runs a command already holds the database.
    pub(crate) fn command_line() -> Self {
        Self::new("cli".into(), Role::Admin).coming_from(Origin::CommandLine)
    }

    pub(crate) fn actor(&self) -> Actor {
        Actor::from(&self.name)
    }

    pub(crate) fn may(&self, right: Right) -> bool {
        match self.role {
            Role::Admin => true,
            Role::Support => matches!(right, Right::Read | Right::Support),
            Role::Send => matches!(right, Right::Read | Right::Submit),
            Role::Metrics => false,
        }
    }

    /// A key with a scope or a quota could otherwise make itself one without.
    pub(crate) fn may_make_tokens(&self) -> bool {
        self.may(Right::Operate) && self.scope == KeyScope::default() && self.quota.is_none()
    }

    /// The only source whose messages this caller can see, if there is such a limit.
    pub(crate) fn confined_to(&self) -> Option<&Source> {
        (!self.may(Right::Support)).then_some(&self.name)
    }

    /// A subject or body may hold a login code, so support never sees one.
    pub(crate) fn sees_content(&self) -> bool {
        matches!(self.role, Role::Send | Role::Admin)
    }
}

/// The token in an `Authorization` header, if its scheme is Bearer.
pub(crate) fn bearer_token(authorization: &str) -> Option<&str> {
    let (scheme, token) = authorization.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// A key's name becomes a source and an actor, so it must not pass for one of ours.
const RESERVED_NAMES: [&str; 6] = ["cli", "sql", "facade", "dispatcher", "reconciler", "webhook"];

/// Why a key cannot have this name, if it cannot.
pub(crate) fn name_fault(name: &str) -> Option<&'static str> {
    let plain = |c: char| c.is_alphanumeric() && !crate::domain::text::is_invisible(c) || "._-@".contains(c);
    if name.is_empty() || name.len() > 100 || !name.chars().all(plain) {
        Some("must be 1 to 100 letters, digits, dots, dashes, underscores or @")
    } else if RESERVED_NAMES.contains(&name.to_lowercase().as_str()) {
        Some("is reserved for Remito's own use")
    } else {
        None
    }
}

//! People who sign in through an OpenID Connect issuer: what they are called, and what they may do.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Caller, Role};
use crate::domain::ids::Source;
use crate::domain::text;

/// No key's name has a colon.
const PREFIX: &str = "oidc:";
/// The longest `sub` that OpenID Connect allows.
const LONGEST_NAME: usize = 255;

/// What an issuer says of someone.
pub(crate) type Claims = Map<String, Value>;

/// Who may come in, and as what.
#[derive(Clone, Debug)]
pub(crate) struct PersonRules {
    /// By group. Each is `support` or `admin`.
    pub(crate) roles: BTreeMap<String, Role>,
    pub(crate) groups_claim: String,
    pub(crate) name_claim: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Person {
    pub(crate) name: Source,
    /// Only those that had a role at the sign-in.
    pub(crate) groups: Vec<String>,
}

/// A claim that is text, with nothing left in it that could disguise it.
fn text_of(claims: &Claims, name: &str) -> Option<String> {
    let shown = text::tidy(claims.get(name)?.as_str()?, LONGEST_NAME).replace(text::is_invisible, "");
    Some(shown.trim().to_owned()).filter(|text| !text.is_empty())
}

/// The issuer's own ID for someone. Unlike a name, it is never given to anyone else.
pub(crate) fn subject(claims: &Claims) -> String {
    text_of(claims, "sub").unwrap_or_default()
}

impl PersonRules {
    /// Whether these name the person and give their groups.
    #[cfg_attr(not(feature = "oidc"), allow(dead_code))]
    pub(crate) fn has_enough(&self, claims: &Claims) -> bool {
        self.name(claims).is_some() && claims.get(&self.groups_claim).is_some_and(|groups| !groups.is_null())
    }

    fn name(&self, claims: &Claims) -> Option<String> {
        if let Some(claim) = &self.name_claim {
            return text_of(claims, claim);
        }
        let email = text_of(claims, "email").filter(|_| claims.get("email_verified") != Some(&Value::Bool(false)));
        email.or_else(|| text_of(claims, "preferred_username"))
    }

    pub(crate) fn person(&self, claims: &Claims) -> Person {
        // Some issuers write a list of one as its only item.
        let listed = match claims.get(&self.groups_claim) {
            Some(Value::Array(groups)) => groups.as_slice(),
            other => other.map_or(&[][..], std::slice::from_ref),
        };
        let groups = self.roles.keys().filter(|group| listed.iter().any(|item| item.as_str() == Some(group)));
        let name = self.name(claims).unwrap_or_else(|| subject(claims));
        Person { name: format!("{PREFIX}{name}").as_str().into(), groups: groups.cloned().collect() }
    }

    /// With the highest role that any of their groups has.
    pub(crate) fn caller(&self, person: &Person) -> Option<Caller> {
        let roles = person.groups.iter().filter_map(|group| self.roles.get(group));
        roles.max_by_key(|role| **role == Role::Admin).map(|role| Caller::new(person.name.clone(), *role))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::name_fault;
    use super::*;

    fn rules() -> PersonRules {
        let roles = [("helpdesk", Role::Support), ("Admins", Role::Admin)].map(|(group, role)| (group.into(), role));
        PersonRules { roles: roles.into(), groups_claim: "groups".into(), name_claim: None }
    }

    #[test]
    fn only_a_group_s_whole_name_gives_a_role_and_the_highest_counts() {
        for (groups, role) in [
            (json!(["staff", "helpdesk"]), Some(Role::Support)),
            (json!(["Admins", 7, "helpdesk"]), Some(Role::Admin)),
            (json!("helpdesk"), Some(Role::Support)),
            (json!(["admins", "helpdesk ", "admin", ["Admins"]]), None),
            (json!("helpdesk,Admins"), None),
            (json!({"Admins": true}), None),
            (json!(null), None),
        ] {
            let person = rules().person(json!({"sub": "7", "groups": groups}).as_object().unwrap());
            assert_eq!(rules().caller(&person).map(|caller| caller.role), role, "{groups}");
        }
    }

    #[test]
    fn no_name_can_pass_for_a_key_s() {
        for (claims, name) in [
            (json!({"sub": "7", "email": "ana@example.com", "preferred_username": "ana"}), "oidc:ana@example.com"),
            (json!({"email": "boss@example.com", "email_verified": false, "preferred_username": "ana"}), "oidc:ana"),
            (json!({"sub": "admin", "email": " "}), "oidc:admin"),
            (json!({"sub": "7", "preferred_username": "\u{202e}a\nb\0"}), "oidc:a b"),
        ] {
            assert_eq!(rules().person(claims.as_object().unwrap()).name.as_str(), name);
            assert!(name_fault(name).is_some());
        }
    }
}

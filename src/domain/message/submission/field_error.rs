//! The error for a message that is refused.

use uuid::Uuid;

use crate::domain::cause::Cause;
use crate::domain::ids::MessageId;
use crate::domain::text;

/// What is wrong with a message, and in which field.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {problem}")]
pub struct FieldError {
    field: String,
    problem: String,
    pub(crate) cause: Cause,
    /// The key and fingerprint of a submission that a template refused, and may have taken before its file changed.
    pub(crate) may_repeat: Option<Box<(String, Uuid)>>,
}

impl FieldError {
    pub(crate) fn new(field: impl Into<String>, problem: impl ToString) -> Self {
        Self { field: field.into(), problem: problem.to_string(), cause: Cause::InvalidField, may_repeat: None }
    }

    pub(crate) fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
    }

    /// The same fault, of a field of the fallback step at `place`.
    pub(crate) fn in_step(self, place: usize) -> Self {
        Self { field: format!("fallback[{place}].{}", self.field), ..self }
    }

    pub(crate) fn unless_repeat(self, key_and_fingerprint: Option<(String, Uuid)>) -> Self {
        Self { may_repeat: key_and_fingerprint.map(Box::new), ..self }
    }

    pub(crate) fn key_reused(first: MessageId) -> Self {
        Self::new("idempotency_key", format!("was already used for message {first}, which has other content"))
            .because(Cause::KeyReused)
    }

    /// The field's path, such as `attachments[0].content`.
    pub fn field(&self) -> &str {
        &self.field
    }

    /// Names the field of a failed deserialisation. serde reports a missing field against the
    /// object that lacks it, with the name only in its text.
    pub(crate) fn from_serde(error: &serde_path_to_error::Error<serde_json::Error>) -> Self {
        let whole = error.inner().to_string();
        let problem = match whole.rsplit_once(" at line ") {
            Some((problem, _)) if error.inner().is_data() => problem,
            _ => &whole,
        };
        let missing = problem.strip_prefix("missing field `").and_then(|rest| rest.strip_suffix('`'));
        match (error.path().to_string().as_str(), missing) {
            (".", Some(name)) => Self::new(name, "is required"),
            (parent, Some(name)) => Self::new(format!("{parent}.{name}"), "is required"),
            ("." | "?", None) => Self::new("body", text::tidy(problem, 400)),
            (path, None) => Self::new(text::tidy(path, 200), text::tidy(problem, 400)),
        }
    }
}

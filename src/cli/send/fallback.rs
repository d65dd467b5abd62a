//! Fallback steps as a person writes them, in a flag or a cell.

use serde_json::{Map, Value};

use crate::domain::message::submission::numbers;

const FORM: &str = r#"expected steps such as "sms after 5m; email to ana@example.com", or JSON"#;

/// JSON for one step or a list of them, or else `CHANNEL [to RECIPIENT] [after TIME]` with `;` or `,` between steps.
pub(super) fn steps(text: &str) -> Result<Vec<Value>, String> {
    if !text.trim_start().starts_with(['[', '{']) {
        return text.split([';', ',', '\n']).filter(|step| !step.trim().is_empty()).map(step).collect();
    }
    Ok(match numbers::parse(text).map_err(|error| format!("expected JSON: {error}"))? {
        Value::Array(steps) => steps,
        step => vec![step],
    })
}

fn step(text: &str) -> Result<Value, String> {
    let mut words = text.split_whitespace();
    let mut fields = vec![("channel".to_owned(), words.next().unwrap_or_default().to_lowercase())];
    for word in words {
        let name = word.to_lowercase();
        match &mut fields[..] {
            _ if ["to", "after"].contains(&name.as_str()) => fields.push((name, String::new())),
            [_, .., (_, value)] => value.extend([" ", word]),
            _ => return Err(FORM.to_owned()),
        }
    }
    let named = fields.len();
    let given = fields.into_iter().filter(|(_, value)| !value.is_empty());
    let step: Map<_, _> = given.map(|(name, value)| (name, value.trim().into())).collect();
    if step.len() == named { Ok(step.into()) } else { Err(FORM.to_owned()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn steps_are_read_in_words_or_as_json() {
        let sms = json!({"channel": "sms", "to": "+52 55 0000 0101", "after": "1h 30m"});
        assert_eq!(
            steps("SMS After 1h 30m to +52 55 0000 0101; email,"),
            Ok(vec![sms.clone(), json!({"channel": "email"})])
        );
        assert_eq!([steps(&sms.to_string()), steps(&format!("[{sms}]"))], [Ok(vec![sms.clone()]), Ok(vec![sms])]);
        for text in ["sms 5m", "sms after", "sms after 1m after 2m", "[{"] {
            assert!(steps(text).is_err(), "{text}");
        }
    }
}

//! Secrets that are given as `NAME_file`. Each becomes `NAME` before the settings are read.

use std::io::{self, Read};
use std::path::Path;

use config::{Map, Value, ValueKind};

use super::ConfigError;

const SUFFIX: &str = "_file";
/// Far more than any secret or certificate needs. A wrong path could name a device that never ends.
const LARGEST_FILE: u64 = 4 * 1024 * 1024;

#[derive(Clone, Copy)]
enum Holds {
    One,
    OnePerLine,
}

/// Every setting that is a secret. A star stands for any name.
const SECRETS: &[(&str, Holds)] = &[
    ("admin_token", Holds::One),
    ("database_url", Holds::One),
    ("callbacks.*.secret", Holds::One),
    ("encryption.keys", Holds::OnePerLine),
    ("oidc.client_secret", Holds::One),
    ("providers.*.api_key", Holds::One),
    ("providers.*.auth_token", Holds::One),
    ("providers.*.headers.*", Holds::One),
    ("providers.*.oauth2.client_secret", Holds::One),
    ("providers.*.oauth2.refresh_token", Holds::One),
    ("providers.*.secret_access_key", Holds::One),
    ("providers.*.session_token", Holds::One),
    ("providers.*.url", Holds::One),
    ("providers.*.verify_token", Holds::One),
    ("providers.*.webhook_secrets", Holds::OnePerLine),
];

/// A text file that a setting names, less the byte order mark that editors on Windows may start it with.
pub(crate) fn read_small_file(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut text = &bytes[..];
    while let Some(rest) = text.strip_prefix("\u{feff}".as_bytes()) {
        text = rest;
    }
    Ok(text.to_vec())
}

pub(super) fn read_into(settings: &mut Value) -> Result<(), ConfigError> {
    SECRETS.iter().try_for_each(|(pattern, holds)| descend(settings, "", pattern, *holds))
}

/// `within` is the key of `value` and a dot, or nothing at the top.
fn descend(value: &mut Value, within: &str, pattern: &str, holds: Holds) -> Result<(), ConfigError> {
    let ValueKind::Table(table) = &mut value.kind else { return Ok(()) };
    let matches = |part: &str, name: &str| part == "*" || part == name;
    if let Some((part, rest)) = pattern.split_once('.') {
        let mut inner = table.iter_mut().filter(|(name, _)| matches(part, name));
        return inner.try_for_each(|(name, inner)| descend(inner, &format!("{within}{name}."), rest, holds));
    }
    let named = table.keys().filter_map(|key| key.strip_suffix(SUFFIX)).filter(|name| matches(pattern, name));
    let names: Vec<_> = named.map(str::to_owned).collect();
    names.into_iter().try_for_each(|name| replace(table, within, name, holds))
}

fn replace(table: &mut Map<String, Value>, within: &str, name: String, holds: Holds) -> Result<(), ConfigError> {
    let (key, file_key) = (format!("{within}{name}"), format!("{name}{SUFFIX}"));
    if table.contains_key(&name) {
        return Err(ConfigError::at(key, format_args!("is also given as {file_key}; keep one of the two")));
    }
    let Some(ValueKind::String(path)) = table.remove(&file_key).map(|value| value.kind) else {
        return Err(ConfigError::at(key + SUFFIX, "expected a file's path"));
    };
    let fault = |problem: &dyn std::fmt::Display| ConfigError::at(key.clone() + SUFFIX, format!("{path}: {problem}"));
    let bytes = read_small_file(path.as_ref()).map_err(|error| fault(&error))?;
    let text = str::from_utf8(&bytes).map_err(|_| fault(&"is not UTF-8 text"))?;
    if text.trim().is_empty() {
        return Err(fault(&"is empty"));
    }
    let secret = match holds {
        Holds::One => text.strip_suffix("\r\n").or(text.strip_suffix('\n')).unwrap_or(text).into(),
        Holds::OnePerLine => text.lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().into(),
    };
    table.insert(name, secret);
    Ok(())
}

#[cfg(test)]
mod tests {
    use secrecy::ExposeSecret;
    use serde_json::json;
    use tempfile::NamedTempFile;

    use super::super::{Config, Variables};
    use super::*;

    fn file(contents: impl AsRef<[u8]>) -> NamedTempFile {
        let file = NamedTempFile::new().unwrap();
        std::fs::write(&file, contents).unwrap();
        file
    }

    fn load(toml: &str, variables: &[(&str, &Path)]) -> Result<Config, ConfigError> {
        Config::layered(toml, &Variables::among(variables.iter().map(|(name, value)| (name.into(), value.into())))?)
    }

    #[test]
    fn only_the_last_line_break_goes() {
        for (written, read) in [("a\n", "a"), ("a\r\n", "a"), (" a ", " a "), ("a\n\n", "a\n"), ("\u{feff}a", "a")] {
            let config = load("", &[("REMITO_ADMIN_TOKEN_FILE", file(written).path())]).unwrap();
            assert_eq!(config.settings.admin_token.unwrap().expose_secret(), read);
        }
        assert!(load("", &[("REMITO_DATABASE_URL_FILE", file("sqlite://a.db\n").path())]).unwrap().names_database);
    }

    #[test]
    fn a_provider_s_secrets_are_found_at_any_depth_and_a_list_has_one_on_each_line() {
        let (one, two) = (file("s3cret\n"), file("a,b\r\n\n[c]\n"));
        let toml = format!(
            "environment = 'test'\n[providers.bus]\nkind = 'gateway'\nwebhook_secrets_file = {:?}\n\
             headers.X-Key_file = {one:?}\noauth2.service_account_file = 'stays'\n",
            two.path(),
            one = one.path(),
        );
        let config = load(&toml, &[("REMITO_PROVIDERS__BUS__OAUTH2__CLIENT_SECRET_FILE", one.path())]).unwrap();
        let expected = json!({
            "webhook_secrets": ["a,b", "[c]"],
            "headers": {"X-Key": "s3cret"},
            "oauth2": {"client_secret": "s3cret", "service_account_file": "stays"},
        });
        assert_eq!(config.providers[&"bus".into()].own_settings::<serde_json::Value>().unwrap(), expected);
    }

    #[test]
    fn a_fault_names_the_key_and_not_the_secret() {
        let (good, blank, binary) = (file("s3cret"), file("\n"), file(b"s3cret\xff"));
        let large = file(vec![b'a'; LARGEST_FILE as usize + 1]);
        for (toml, path, start, problem) in [
            ("admin_token = 's3cret'", good.path(), "admin_token: ", "also given as admin_token_file"),
            ("", blank.path(), "admin_token_file: ", "is empty"),
            ("", binary.path(), "admin_token_file: ", "not UTF-8"),
            ("", large.path(), "admin_token_file: ", "too large"),
            ("", Path::new("absent.txt"), "admin_token_file: ", "absent.txt"),
        ] {
            let fault = load(toml, &[("REMITO_ADMIN_TOKEN_FILE", path)]).unwrap_err().to_string();
            assert!(fault.starts_with(start) && fault.contains(problem) && !fault.contains("s3cret"), "{fault}");
            assert!(fault.ends_with("(set by REMITO_ADMIN_TOKEN_FILE)"), "{fault}");
        }
        assert!(load("admin_token_file = 1", &[]).unwrap_err().to_string().starts_with("admin_token_file: expected"));
        assert!(load("listen_file = 'a'", &[]).unwrap_err().to_string().contains("unknown field"));
    }
}

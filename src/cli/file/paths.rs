//! The column of paths.

use std::path::Path;

use serde_json::Value;

pub(in crate::cli) const ATTACHMENT: &str = "attachment";
/// A comma is left out, since files are often named after people.
const SEPARATORS: [char; 3] = [';', '|', '\n'];

/// The paths in a cell or JSON value. A JSON list can hold one that has a separator in it.
pub(in crate::cli) fn paths_in(value: &Value) -> Result<Vec<String>, &'static str> {
    let listed: Vec<String> = match value {
        Value::Null => Vec::new(),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| {
            // Windows puts quotes round a path that it copies.
            text.split(SEPARATORS).map(|path| path.trim().trim_matches('"').to_owned()).collect()
        }),
        list => serde_json::from_value(list.clone()).map_err(|_| "expected a path, or a list of paths")?,
    };
    Ok(listed.into_iter().filter(|path| !path.trim().is_empty()).collect())
}

/// The same files, named so that they are found from any folder. A cell stays a string.
pub(super) fn made_absolute(value: Value, folder: &Path) -> Value {
    let Ok(paths) = paths_in(&value) else { return value };
    let paths: Vec<_> = paths.iter().map(|path| folder.join(path).to_string_lossy().into_owned()).collect();
    match value {
        Value::String(_) if paths.iter().any(|path| path.contains(SEPARATORS)) => Value::from(paths).to_string().into(),
        Value::String(_) => paths.join("; ").into(),
        _ => paths.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn paths_are_told_apart_however_they_are_listed() {
        let expected = ["Núñez, Ana.pdf", "[2] b.pdf"];
        for cell in ["Núñez, Ana.pdf;[2] b.pdf;", " \"Núñez, Ana.pdf\" | [2] b.pdf", "Núñez, Ana.pdf\n[2] b.pdf"]
        {
            assert_eq!(paths_in(&cell.into()).unwrap(), expected, "{cell}");
        }
        for list in [json!(expected), json!(expected).to_string().into()] {
            assert_eq!(paths_in(&list).unwrap(), expected);
        }
        assert!(paths_in(&json!([7])).is_err());
    }

    #[cfg(unix)]
    #[test]
    fn a_folder_with_a_separator_in_its_name_does_not_split_a_path() {
        let moved = made_absolute("a.pdf; /b.pdf".into(), Path::new("/x;y"));
        assert_eq!(paths_in(&moved).unwrap(), ["/x;y/a.pdf", "/b.pdf"]);
    }
}

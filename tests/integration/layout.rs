//! Modules import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

type Imports = BTreeMap<String, BTreeSet<String>>;

fn source_files(path: &Path) -> Vec<PathBuf> {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| source_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())),
    }
}

/// The names that follow `prefix` in a text, alone or in braces.
fn names_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    let whole = text.match_indices(prefix).filter(|(at, _)| !text[..*at].ends_with(':'));
    whole.flat_map(|(at, _)| {
        let rest = &text[at + prefix.len()..];
        let paths =
            rest.strip_prefix('{').map_or(vec![rest], |list| list.split(';').next().unwrap().split(',').collect());
        paths.into_iter().filter_map(|path| path.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next())
    })
}

/// What each module directly inside `parent` imports of the others. Tests are left out.
fn imports(parent: &[&str]) -> Imports {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(parent.join("/"));
    let absolute: String = ["crate"].iter().chain(parent).map(|name| format!("{name}::")).collect();
    let mut imports = Imports::new();
    for file in source_files(&root).iter().filter(|file| !file.ends_with("tests.rs")) {
        let path = file.strip_prefix(&root).unwrap().with_extension("");
        let parts: Vec<_> = path.iter().map(|part| part.to_str().unwrap()).filter(|part| *part != "mod").collect();
        let Some(module) = parts.first() else { continue };
        let (text, relative) = (std::fs::read_to_string(file).unwrap(), "super::".repeat(parts.len()));
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let named = names_after(code, &absolute).chain(names_after(code, &relative));
        imports.entry((*module).to_owned()).or_default().extend(named.filter(|name| name != module).map(str::to_owned));
    }
    imports
}

/// What is left once every module that imports none of the rest has been taken away, again and again.
fn circles(mut imports: Imports) -> Imports {
    while let Some(free) =
        imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))).map(|(name, _)| name.clone())
    {
        imports.remove(&free);
    }
    imports
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    for (parent, (one, imported)) in
        [(&[][..], ("store", "domain")), (&["domain"], ("lifecycle", "state")), (&["store"], ("unit", "states"))]
    {
        let mut imports = imports(parent);
        assert!(imports[one].contains(imported), "{imports:?}");
        assert_eq!(circles(imports.clone()), Imports::new(), "in {parent:?}");
        imports.get_mut(imported).unwrap().insert(one.to_owned());
        assert!(circles(imports).contains_key(one));
    }
}

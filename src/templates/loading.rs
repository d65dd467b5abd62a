//! Finding the templates of a folder.

use std::collections::BTreeMap;

use super::compiler::Compiler;
use super::fault::Fault;
use super::folder::Folder;
use super::{Catalog, Entry, definition};
use crate::config::TemplateSettings;
use crate::domain::message::language::Language;

impl Catalog {
    /// Reads and checks every template. It fails with the first fault of each file.
    pub(crate) fn load(settings: &TemplateSettings) -> Result<Self, Vec<Fault>> {
        Self::read(settings).map_err(|faults| faults.into_iter().map(|fault| fault.within(&settings.dir)).collect())
    }

    fn read(settings: &TemplateSettings) -> Result<Self, Vec<Fault>> {
        let folder = Folder::open(&settings.dir).map_err(|fault| vec![fault])?;
        let names = folder.list("").map_err(|fault| vec![fault])?;
        let (folders, mut misplaced): (Vec<_>, Vec<_>) = names.into_iter().partition(|name| folder.may_be_folder(name));
        misplaced.retain(|name| name.to_lowercase().ends_with(".toml"));
        let (mut compiler, mut templates, mut faults) = (Compiler::new(folder), BTreeMap::new(), Vec::new());
        for name in folders {
            let entry = read_entry(&name, &mut compiler, &mut faults);
            // A folder with no language holds shared files.
            if !entry.languages.is_empty()
                && let Some(other) = templates.insert(name.to_lowercase(), entry)
            {
                faults.push(Fault::in_file(&name, format!("differs from {} only in letter case", other.name)));
            }
        }
        let default_language = settings.default_language.clone();
        match faults.is_empty() {
            true => Ok(Self { templates, default_language, engine: compiler.finish()?, misplaced }),
            false => Err(faults),
        }
    }
}

fn read_entry(name: &str, compiler: &mut Compiler, faults: &mut Vec<Fault>) -> Entry {
    let mut entry = Entry { name: name.to_owned(), languages: BTreeMap::new() };
    for file in compiler.folder.list(name).map_err(|fault| faults.push(fault)).unwrap_or_default() {
        // Every template that uses a broken layout finds the same fault.
        if let Err(fault) = read_file(&mut entry, &file, compiler)
            && !faults.contains(&fault)
        {
            faults.push(fault);
        }
    }
    entry
}

fn read_file(entry: &mut Entry, file: &str, compiler: &mut Compiler) -> Result<(), Fault> {
    let (path, lower) = (format!("{}/{file}", entry.name), file.to_lowercase());
    if lower.ends_with(".toml.txt") {
        return Err(Fault::in_file(&path, "was saved with .txt after its name; take that off"));
    }
    let Some(stem) = lower.strip_suffix(".toml") else { return Ok(()) };
    let misnamed = |_| Fault::in_file(&path, "must be named for its language, as en.toml or es-MX.toml are");
    let language: Language = stem.parse().map_err(misnamed)?;
    if entry.languages.contains_key(&language) {
        return Err(Fault::in_file(&path, format!("is a second file for the language {language}")));
    }
    let definition = definition::read(&path, &compiler.folder.read(&path)?, compiler)?;
    entry.languages.insert(language, definition);
    Ok(())
}

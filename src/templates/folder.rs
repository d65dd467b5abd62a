//! The only code that reads the disk for templates. It reads nothing outside their folder.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::fault::{Fault, line_at};

const LARGEST_FILE: u64 = 512 * 1024;
const OUTSIDE: &str = "leads outside the templates' folder";

/// Its methods take and give paths that are relative to it, with `/` between the parts.
pub(super) struct Folder {
    /// With every symbolic link followed.
    root: PathBuf,
}

impl Folder {
    pub(super) fn open(path: &Path) -> Result<Self, Fault> {
        let unreadable = |error| Fault::in_file("", format!("templates.dir cannot be read: {error}"));
        Ok(Self { root: path.canonicalize().map_err(unreadable)? })
    }

    /// A link may lead anywhere inside the folder, as those of a Kubernetes volume do.
    fn real(&self, path: &str) -> io::Result<PathBuf> {
        let real = self.root.join(path).canonicalize()?;
        if real.starts_with(&self.root) { Ok(real) } else { Err(io::Error::other(OUTSIDE)) }
    }

    /// A link that leads nowhere counts, so that it is reported and not passed over.
    pub(super) fn may_be_folder(&self, path: &str) -> bool {
        self.root.join(path).metadata().ok().is_none_or(|found| found.is_dir())
    }

    /// The names in a folder, sorted, less what editors and file systems leave there.
    pub(super) fn list(&self, path: &str) -> Result<Vec<String>, Fault> {
        let name = |entry: io::Result<std::fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
        let names = self.real(path).and_then(|real| real.read_dir()?.map(name).collect::<io::Result<Vec<_>>>());
        let mut names = names.map_err(|error| Fault::in_file(path, error))?;
        names.retain(|name| !name.starts_with(['.', '#', '~']) && name != "lost+found");
        names.sort();
        Ok(names)
    }

    /// The file that `name` means when the file `from` names it: beside `from`, or else at the top of the folder.
    pub(super) fn find(&self, name: &str, from: &str) -> Result<Option<String>, String> {
        let beside = from.rsplit_once('/').map_or("", |(parent, _)| parent);
        let places: Vec<_> = [beside, ""].into_iter().filter_map(|base| joined(base, name)).collect();
        if places.is_empty() {
            return Err(format!("{name} {OUTSIDE}"));
        }
        Ok(places.into_iter().find(|path| path != from && self.root.join(path).symlink_metadata().is_ok()))
    }

    /// A file's text, with no byte order mark and with `\n` at the end of each line.
    pub(super) fn read(&self, path: &str) -> Result<String, Fault> {
        let bytes = self.bytes(path).map_err(|error| Fault::in_file(path, error))?;
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        match text.find(char::REPLACEMENT_CHARACTER).filter(|_| damaged) {
            Some(at) => Err(Fault::at(path, line_at(&text, at), "is not UTF-8; save the file in that encoding")),
            None => Ok(text.replace("\r\n", "\n")),
        }
    }

    fn bytes(&self, path: &str) -> io::Result<Vec<u8>> {
        let (real, mut bytes) = (self.real(path)?, Vec::new());
        // Opening a named pipe would wait for ever.
        if !real.is_file() {
            return Err(io::Error::other("is not a file"));
        }
        match std::fs::File::open(real)?.take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 {
            ..=LARGEST_FILE => Ok(bytes),
            _ => Err(io::Error::other("is larger than 512 KB")),
        }
    }
}

/// `None` for a name that is absolute, or that climbs above the folder.
fn joined(base: &str, name: &str) -> Option<String> {
    if name.starts_with(['/', '\\']) || name.contains(':') {
        return None;
    }
    let mut parts = Vec::new();
    for part in base.split('/').chain(name.split(['/', '\\'])) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

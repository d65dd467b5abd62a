//! Reading the files that a flag or a row names.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use icu_normalizer::{ComposingNormalizerBorrowed, DecomposingNormalizerBorrowed};

use crate::cli::file::ATTACHMENT;
use crate::domain::message::content::{LARGEST_MESSAGE, TOO_LARGE};
use crate::domain::message::submission::{Attachment, FieldError};
use crate::domain::text::tidy;

/// A row names no more than this.
const MOST_FILES: usize = 1000;

/// `room` is what the message has left, in bytes of base64. No more than that is read.
pub(super) fn read(path: &Path, room: usize) -> anyhow::Result<Attachment> {
    let (mut bytes, most) = (Vec::new(), room / 4 * 3);
    File::open(path)?.take(most as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= most, "{TOO_LARGE}, which leaves about 22 MB for all its files");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Attachment::new(name, mime_guess::from_path(path).first_or_octet_stream().essence_str(), &bytes))
}

/// The files that a row names, each relative to `folder`.
pub(super) fn of_row(paths: &[String], folder: &Path) -> Result<Vec<Attachment>, FieldError> {
    if paths.len() > MOST_FILES {
        return Err(FieldError::new(ATTACHMENT, format!("must name at most {MOST_FILES} files")));
    }
    let mut room = LARGEST_MESSAGE;
    let mut read_next = |path: &Path| {
        let metadata = path.metadata()?;
        // A pipe could be read only once, and might never end.
        ensure!(metadata.is_file(), "is not a file");
        // It is what a failed export leaves.
        ensure!(metadata.len() > 0, "is empty");
        let file = read(path, room)?;
        room -= file.content.len();
        Ok(file)
    };
    let paths = paths.iter().map(|path| locate(path, folder));
    let fault = |path: &Path, error: anyhow::Error| {
        FieldError::new(ATTACHMENT, format!("{}: {error}", tidy(&path.to_string_lossy(), 400)))
    };
    paths.map(|path| read_next(&path).map_err(|error| fault(&path, error))).collect()
}

/// A Mac writes an accent apart from its letter, in a list or in a file's name, and the two forms look the same.
fn locate(path: &str, folder: &Path) -> PathBuf {
    let composed = ComposingNormalizerBorrowed::new_nfc().normalize(path);
    let decomposed = DecomposingNormalizerBorrowed::new_nfd().normalize(path);
    let mut forms = [path, &composed, &decomposed].into_iter().map(|form| folder.join(form));
    forms.find(|form| form.exists()).unwrap_or_else(|| folder.join(path))
}

//! What is wrong with a template, and where.

use std::fmt;
use std::path::Path;

/// A reason not to start.
#[derive(Debug, PartialEq)]
pub(crate) struct Fault {
    /// Relative to the folder, until [`Fault::within`] has put that before it.
    file: String,
    line: Option<usize>,
    problem: String,
}

impl Fault {
    pub(super) fn in_file(file: &str, problem: impl ToString) -> Self {
        Self { file: file.to_owned(), line: None, problem: problem.to_string() }
    }

    pub(super) fn at(file: &str, line: usize, problem: impl ToString) -> Self {
        Self { line: Some(line), ..Self::in_file(file, problem) }
    }

    pub(super) fn within(self, folder: &Path) -> Self {
        Self { file: folder.join(&self.file).display().to_string(), ..self }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            Some(line) => write!(f, "{}, line {line}: {}", self.file, self.problem),
            None => write!(f, "{}: {}", self.file, self.problem),
        }
    }
}

/// The line, from 1, that holds the byte at `offset`.
pub(super) fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count()
}

/// Where some Jinja text was written.
#[derive(Clone, Debug)]
pub(super) struct Origin {
    pub(super) file: String,
    /// For a string in a TOML file: the line on which it starts, and then the line of each `{` in it. Escapes make
    /// its own lines differ from the file's, but every tag has its braces in both. Empty for a whole file.
    lines: Vec<usize>,
}

impl Origin {
    pub(super) fn whole(file: &str) -> Self {
        Self { file: file.to_owned(), lines: Vec::new() }
    }

    /// `written` is the string as the file has it, quotes and all.
    pub(super) fn string(file: &str, line: usize, written: &str) -> Self {
        let braces = written.lines().zip(line..).flat_map(|(text, line)| text.matches('{').map(move |_| line));
        Self { file: file.to_owned(), lines: std::iter::once(line).chain(braces).collect() }
    }

    /// The file's line for a place in the Jinja `source`. With no offset, it is the first tag on the source's `line`.
    pub(super) fn line(&self, source: &str, line: Option<usize>, offset: Option<usize>) -> usize {
        let line = line.unwrap_or(1);
        let start_of_line = || source.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
        let first_tag = |start: usize| start + source[start..].lines().next().and_then(|it| it.find('{')).unwrap_or(0);
        let offset = offset.unwrap_or_else(|| first_tag(start_of_line()));
        let braces = source.bytes().take(offset + 1).filter(|byte| *byte == b'{').count();
        self.lines.get(braces).or(self.lines.last()).copied().unwrap_or(line)
    }
}

//! Splits a row of CSV into cells, and refuses quotes that do not pair up.
//!
//! The `csv` crate refuses nothing: it reads from a quote that was never closed to the end of the
//! file as one cell, which here would send the rest of a mailing list to one of its recipients.

/// As many as a spreadsheet has columns.
const MOST_CELLS: usize = 16_384;

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("has a cell that opens with a quote and does not end with one; write a quote inside such a cell twice")]
    Quotes,
    #[error("has more than {MOST_CELLS} cells")]
    TooWide,
}

/// A row that is being read, a line at a time.
pub(super) struct Cells {
    separator: char,
    complete: Vec<String>,
    /// A quoted cell that goes on in the next line.
    open: Option<String>,
}

impl Cells {
    pub(super) fn new(separator: char) -> Self {
        Self { separator, complete: Vec::new(), open: None }
    }

    /// Returns the cells, less surrounding space, once the row has ended.
    pub(super) fn feed(&mut self, line: &str) -> Result<Option<Vec<String>>, Malformed> {
        let mut rest = Some(line);
        while let Some(text) = rest {
            if self.complete.len() == MOST_CELLS {
                return Err(Malformed::TooWide);
            }
            let Some((cell, after)) = self.cell(text)? else { return Ok(None) };
            self.complete.push(cell.trim().to_owned());
            rest = after;
        }
        Ok(Some(std::mem::take(&mut self.complete)))
    }

    /// The first cell of `text` and whatever follows its separator, or `None` if the cell stays open.
    fn cell<'a>(&mut self, text: &'a str) -> Result<Option<(String, Option<&'a str>)>, Malformed> {
        let separator = self.separator;
        let split = |text: &'a str| text.split_once(separator).map_or((text, None), |(cell, rest)| (cell, Some(rest)));
        let continued = self.open.is_some();
        let (mut cell, mut rest) = match (self.open.take(), text.trim_start_matches(' ').strip_prefix('"')) {
            (Some(so_far), _) => (so_far + "\n", text),
            (None, Some(quoted)) => (String::new(), quoted),
            (None, None) => return Ok(Some(split(text)).map(|(cell, rest)| (cell.to_owned(), rest))),
        };
        while let Some((inside, after)) = rest.split_once('"') {
            cell.push_str(inside);
            if let Some(after) = after.strip_prefix('"') {
                cell.push('"');
                rest = after;
                continue;
            }
            return match split(after) {
                (tail, rest) if tail.trim().is_empty() => Ok(Some((cell, rest))),
                (tail, _) if continued || tail.contains('"') || cell.ends_with(separator) => Err(Malformed::Quotes),
                // Typed by hand, as in "Núñez, Ana" <ana@example.com>: the quotes are part of the text.
                (tail, rest) => Ok(Some((format!("\"{cell}\"{tail}"), rest))),
            };
        }
        self.open = Some(cell + rest);
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn row(text: &str, separator: char) -> Result<Option<Vec<String>>, Malformed> {
        let mut cells = Cells::new(separator);
        text.split('\n').try_fold(None, |_, line| cells.feed(line))
    }

    #[test]
    fn quotes_typed_by_hand_mean_what_the_person_meant() {
        let cells = row(r#"a, "b, c" , 5" pipe,"Núñez, Ana" <ana@example.com>,"#, ',').unwrap().unwrap();
        assert_eq!(cells, ["a", "b, c", "5\" pipe", r#""Núñez, Ana" <ana@example.com>"#, ""]);
    }

    #[test]
    fn a_quote_that_is_not_closed_never_swallows_the_next_row() {
        assert_eq!(row("a,\"Hello\nb,Bye", ','), Ok(None));
        for text in ["a,\"Hello\nb,\"Bye\"", r#"a,"Hello,"Bye""#, r#"a,"Say "hi" now""#] {
            assert_eq!(row(text, ','), Err(Malformed::Quotes), "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_a_csv_writer_wrote_is_read_back(
            cells in prop::collection::vec("[añ\",;\t\n][añ \",;\t\n]{0,6}", 2..5),
            separator in prop::sample::select(&b",;\t"[..]),
        ) {
            let mut writer = csv::WriterBuilder::new().delimiter(separator).from_writer(Vec::new());
            writer.write_record(&cells).unwrap();
            let written = String::from_utf8(writer.into_inner().unwrap()).unwrap();
            let read = row(written.strip_suffix('\n').unwrap(), separator.into()).unwrap().unwrap();
            prop_assert_eq!(read, cells.iter().map(|cell| cell.trim()).collect::<Vec<_>>());
        }
    }
}

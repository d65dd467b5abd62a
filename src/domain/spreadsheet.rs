//! Keeping a cell of CSV as text when a spreadsheet opens it. An apostrophe in front does that.

/// More digits than this are shown, and saved, in scientific notation.
const LONGEST_FIGURE: usize = 11;

/// Marks what a spreadsheet would run as a formula, also after a semicolon, where some spreadsheets start a new
/// cell. That keeps a phone number from turning into a figure, too.
pub(crate) fn without_formulas(cell: &str) -> String {
    by_piece(cell, |piece| if is_formula(piece) { format!("'{piece}") } else { piece.to_owned() })
}

/// For a file that will be read back: also marks what would be saved again as another figure or date, such as `0042`.
pub(crate) fn protected(cell: &str) -> String {
    if is_rewritten(cell) { format!("'{cell}") } else { without_formulas(cell) }
}

/// The text that [`protected`] was given. A cell that has lost its mark, or was typed anew, stays as it is.
pub(crate) fn restored(cell: &str) -> String {
    let unmarked = |text: &str, is_marked: fn(&str) -> bool| {
        text.strip_prefix('\'').filter(|rest| is_marked(rest)).map(str::to_owned)
    };
    unmarked(cell, is_rewritten)
        .unwrap_or_else(|| by_piece(cell, |piece| unmarked(piece, is_formula).unwrap_or_else(|| piece.to_owned())))
}

fn by_piece(cell: &str, change: impl Fn(&str) -> String) -> String {
    cell.split(';').map(change).collect::<Vec<_>>().join(";")
}

/// The text's own apostrophes are looked past, here and below, so that a mark can be told from them.
fn is_formula(piece: &str) -> bool {
    piece.trim_start_matches([' ', '"', '\'']).starts_with(['=', '+', '-', '@', '\t', '\r'])
}

fn is_rewritten(cell: &str) -> bool {
    let text = cell.trim_start_matches('\'');
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit())
        && text.bytes().all(|byte| byte.is_ascii_digit() || b".,:/-+%eE ".contains(&byte));
    let is_plain = text.len() <= LONGEST_FIGURE && text.parse::<u64>().is_ok_and(|figure| figure.to_string() == text);
    is_numeric && !is_plain
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_change_is_marked() {
        for marked in ["=1+1", "+525500000101", "- milk", "@ana", "0042", "4152313400001234", "1500.00", "1/2", "1E5"] {
            assert_eq!(protected(marked), format!("'{marked}"));
        }
        assert_eq!(protected("a;=b"), "a;'=b");
        for plain in ["", "0", "812", "ana@example.com", "'tis", "2030-01-31T18:00:00Z", "3 courts"] {
            assert_eq!(protected(plain), plain);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_comes_back_as_it_was(text in "['01 \"=+;ñ.-]{0,6}") {
            prop_assert_eq!(restored(&protected(&text)), text);
        }
    }
}

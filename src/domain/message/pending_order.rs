//! Which rows of `pending_notifications` may be dealt with ahead of earlier ones.
//!
//! A row is passed over while it is locked or keeps failing, and a critical one goes ahead of a
//! backlog. Order matters only between a cancel or a replacement and the rows with its external ID.

use std::collections::HashSet;

/// The bytes of one transaction: once for critical rows, and once for the rest.
const MOST_BYTES: usize = 4 * 1024 * 1024;

/// What order needs to know of a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RowOutline {
    pub(crate) id: i64,
    pub(crate) size: usize,
    pub(crate) reference: Reference,
    /// Whether it may cancel or replace something.
    pub(crate) withdraws: bool,
    /// Whether it is critical, or must come before a row that is.
    pub(crate) critical: bool,
}

/// A row's external ID.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reference {
    None,
    Is(String),
    /// It is somewhere in `extra`, so it could be any.
    Unknown,
}

#[derive(Default)]
struct References {
    known: HashSet<String>,
    any_unknown: bool,
}

impl References {
    fn add(&mut self, reference: &Reference) {
        match reference {
            Reference::None => {}
            Reference::Is(id) => drop(self.known.insert(id.clone())),
            Reference::Unknown => self.any_unknown = true,
        }
    }

    fn may_include(&self, reference: &Reference) -> bool {
        match reference {
            Reference::None => false,
            Reference::Is(id) => self.any_unknown || self.known.contains(id),
            Reference::Unknown => self.any_unknown || !self.known.is_empty(),
        }
    }
}

/// The earlier rows that stay in the table for now.
#[derive(Default)]
pub(crate) struct PassedOver {
    all: References,
    withdrawals: References,
}

impl PassedOver {
    pub(crate) fn add(&mut self, row: &RowOutline) {
        self.all.add(&row.reference);
        if row.withdraws {
            self.withdrawals.add(&row.reference);
        }
    }

    /// Whether a later row must wait for them.
    pub(crate) fn holds_back(&self, row: &RowOutline) -> bool {
        if row.withdraws { &self.all } else { &self.withdrawals }.may_include(&row.reference)
    }
}

/// Up to `limit` of `rows` that may be dealt with while `earlier` stay. Both are in order, as is the
/// result. Critical rows have first call on the room.
pub(crate) fn choose(rows: &[RowOutline], earlier: &[RowOutline], limit: usize) -> Vec<RowOutline> {
    let mut all: Vec<_> = rows.iter().map(|row| (row, true)).chain(earlier.iter().map(|row| (row, false))).collect();
    all.sort_by_key(|(row, _)| row.id);
    let kept = rows.iter().filter(|row| row.critical).count().min(limit / 2);
    let (mut passed_over, mut chosen, mut others, mut bytes) = (PassedOver::default(), Vec::new(), 0, [0, 0]);
    for (row, available) in all {
        let bytes = &mut bytes[usize::from(row.critical)];
        let has_room = *bytes < MOST_BYTES && chosen.len() < limit && (row.critical || others + kept < limit);
        if available && has_room && !passed_over.holds_back(row) {
            (*bytes, others) = (bytes.saturating_add(row.size), others + usize::from(!row.critical));
            chosen.push(row.clone());
        } else {
            passed_over.add(row);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(text: &str) -> RowOutline {
        let (action, reference) = text.split_once(' ').unwrap();
        let reference = match reference {
            "-" => Reference::None,
            "?" => Reference::Unknown,
            id => Reference::Is(id.to_owned()),
        };
        RowOutline { id: 0, size: 0, reference, withdraws: action == "cancel", critical: false }
    }

    #[test]
    fn a_critical_row_finds_room_behind_any_number_and_size_of_others() {
        for size in [1, MOST_BYTES] {
            let numbered = |id| RowOutline { id, size, critical: id == 300, ..row("send -") };
            let chosen = choose(&(1..=300).map(numbered).collect::<Vec<_>>(), &[], 200);
            assert_eq!((chosen.len(), chosen[chosen.len() - 1].id), (if size == 1 { 200 } else { 2 }, 300));
        }
    }

    #[test]
    fn only_a_cancel_and_the_rows_that_it_may_be_about_keep_their_order() {
        for (earlier, later, waits) in [
            ("send a", "send a", false),
            ("send a", "cancel a", true),
            ("cancel a", "send a", true),
            ("send a", "cancel b", false),
            ("cancel a", "send -", false),
            ("send ?", "cancel a", true),
            ("cancel a", "send ?", true),
            ("send -", "cancel ?", false),
        ] {
            let mut passed_over = PassedOver::default();
            passed_over.add(&row(earlier));
            assert_eq!(passed_over.holds_back(&row(later)), waits, "{later} after {earlier}");
        }
    }
}

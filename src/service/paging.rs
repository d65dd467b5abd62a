//! Lists that come a page at a time.

pub(crate) const LONGEST_PAGE: usize = 1000;

/// Cuts `found`, for which one more than `limit` was asked, to a page. Returns its last entry if more follow.
pub(super) fn cut<T>(found: &mut Vec<T>, limit: usize) -> Option<&T> {
    let more = found.len() > limit;
    found.truncate(limit);
    found.last().filter(|_| more)
}

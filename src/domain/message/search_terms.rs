//! What a support query could mean.

use crate::domain::ids::{CorrelationId, MessageId};
use crate::domain::message::content::LONGEST_KEY;
use crate::domain::message::recipient::RecipientKey;
use crate::domain::text;

/// Everything that one search term could be.
#[derive(Debug)]
pub(crate) struct SearchTerms {
    pub(crate) id: Option<MessageId>,
    pub(crate) correlation_ids: Vec<CorrelationId>,
    pub(crate) external_ids: Vec<String>,
    pub(crate) recipient: RecipientKey,
}

impl SearchTerms {
    /// Reads a term as it was given, and again without what comes along when it is copied out of
    /// a ticket, a log or a mail header. `None` if it is blank.
    pub(crate) fn read(query: &str) -> Option<Self> {
        let given = query.trim();
        let visible = given.replace(text::is_invisible, "");
        let bare = visible.trim_matches(|c: char| c.is_whitespace() || "\"'`“”‘’«»<>()[]#,;.".contains(c));
        let mut spellings = vec![given.to_owned(), visible.trim().to_owned(), bare.to_owned()];
        spellings.extend([format!("<{bare}>"), format!("#{bare}"), bare.to_lowercase(), bare.to_uppercase()]);
        // In another case, some letters are longer.
        spellings.retain(|spelling| spelling.len() <= given.len() + "<>".len());
        spellings.sort_unstable();
        spellings.dedup();
        let external = spellings.iter().filter(|spelling| spelling.len() <= LONGEST_KEY);
        (!given.is_empty()).then(|| Self {
            id: bare.parse().ok(),
            correlation_ids: spellings.iter().filter_map(|spelling| CorrelationId::new(spelling)).collect(),
            external_ids: external.map(|spelling| text::tidy(spelling, LONGEST_KEY)).collect(),
            recipient: RecipientKey::of_text(&visible),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_comes_along_with_a_paste_is_ignored() {
        let id = "0193f7a2-7c3e-7000-8000-000000000001";
        for pasted in [format!(" \"{}\",", id.to_uppercase()), format!("\u{200b}{id}."), format!("({id})")] {
            assert_eq!(SearchTerms::read(&pasted).unwrap().id, id.parse().ok(), "{pasted}");
        }
        assert!(SearchTerms::read("<Qx7@mail>").unwrap().correlation_ids.contains(&"Qx7@mail".into()));
        assert!(SearchTerms::read("#812").unwrap().external_ids.contains(&"812".to_owned()));
        let number = SearchTerms::read("\u{202a}+52 55 0000 0101\u{202c}").unwrap();
        assert_eq!(number.recipient, RecipientKey::of_text("+525500000101"));
        assert!(SearchTerms::read(" \t").is_none());
    }
}

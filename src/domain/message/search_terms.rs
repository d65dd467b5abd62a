//! What a support query could mean: the whole of it, and each address, number and ID in it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::domain::ids::{CorrelationId, MessageId};
use crate::domain::message::content::LONGEST_KEY;
use crate::domain::message::phone::{self, Phone};
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::text;

/// Each costs a few index lookups.
pub(crate) const MOST_TERMS: usize = 20;
/// What is copied along with a term, at either end of it.
const WRAPPING: &str = "\"'`“”‘’„«»<>()[]{}#*,;.:!?¿¡|";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    Recipient(Recipient),
    /// Digits that could be a phone number without its country code.
    LocalNumber,
    /// An external, correlation or message ID.
    Reference,
}

/// One thing to look for. Whatever its kind, it is also tried as an ID.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub(crate) text: String,
    pub(crate) kind: Kind,
}

#[derive(Debug)]
pub(crate) struct SearchTerms {
    /// The query, less the space around it.
    given: String,
    /// What it holds. If that is nothing, the query itself.
    pub(crate) terms: Vec<Term>,
    /// Whether it holds nothing that looks like an address, a number or an ID.
    pub(crate) only_words: bool,
    /// Whether it holds more than [`MOST_TERMS`].
    pub(crate) cut_short: bool,
}

impl SearchTerms {
    /// `None` if the query is blank.
    pub(crate) fn read(query: &str) -> Option<Self> {
        let given = Some(query.trim()).filter(|given| !given.is_empty())?;
        let mut terms = Vec::new();
        for term in terms_of(text::as_seen(given)) {
            let same = |known: &Term| match (&known.kind, &term.kind) {
                (Kind::Recipient(one), Kind::Recipient(other)) => one.key() == other.key(),
                _ => known.text == term.text,
            };
            if !terms.iter().any(same) {
                terms.push(term);
            }
            if terms.len() > MOST_TERMS {
                break;
            }
        }
        let (only_words, cut_short) = (terms.is_empty(), terms.len() > MOST_TERMS);
        terms.truncate(MOST_TERMS);
        let read = Self { given: given.to_owned(), terms, only_words, cut_short };
        Some(if only_words { Self { only_words, ..read.as_one_id() } } else { read })
    }

    /// For a query that is itself a known ID, such as `Invoice 2030 117`, whose parts are then no IDs.
    pub(crate) fn as_one_id(&self) -> Self {
        let seen = text::as_seen(&self.given);
        let kind = Recipient::recognise_for_certain(&seen).map_or(Kind::Reference, Kind::Recipient);
        let text = Some(bare(&seen)).filter(|bare| !bare.is_empty()).unwrap_or(&seen).to_owned();
        Self { given: self.given.clone(), terms: vec![Term { text, kind }], only_words: false, cut_short: false }
    }

    pub(crate) fn recipients(&self) -> impl Iterator<Item = &Recipient> {
        self.terms.iter().filter_map(|term| match &term.kind {
            Kind::Recipient(recipient) => Some(recipient),
            _ => None,
        })
    }

    /// The keys that a message's recipient may have, besides those of [`SearchTerms::recipients`]. Any text has a key,
    /// so that a recipient that was refused can be found.
    pub(crate) fn other_keys(&self) -> Vec<RecipientKey> {
        let others = self.terms.iter().filter(|term| !matches!(term.kind, Kind::Recipient(_)));
        let visible = self.given.replace(text::is_invisible, "");
        others.map(|term| term.text.as_str()).chain([&*visible]).map(RecipientKey::of_text).collect()
    }

    /// The keys that its phone numbers have without their country codes, as an invalid message may have recorded them.
    pub(crate) fn national_keys(&self) -> Vec<RecipientKey> {
        let numbers: Vec<_> = self.recipients().map(Recipient::normalised).collect();
        let national = numbers.iter().filter_map(|number| phone::national_digits(number));
        national
            .flat_map(|digits| [RecipientKey::of_text(digits), RecipientKey::of_text(&format!("0{digits}"))])
            .collect()
    }

    /// The ways in which an ID that was pasted so may be stored.
    fn spellings(&self) -> Vec<String> {
        let visible = self.given.replace(text::is_invisible, "");
        let mut spellings = vec![self.given.clone(), visible.trim().to_owned()];
        for bare in self.terms.iter().map(|term| term.text.as_str()).chain([bare(&visible)]) {
            spellings.extend([bare.to_owned(), format!("<{bare}>"), format!("#{bare}")]);
            // In another case, some letters are longer.
            spellings
                .extend([bare.to_lowercase(), bare.to_uppercase()].into_iter().filter(|it| it.len() <= bare.len()));
        }
        spellings.sort_unstable();
        spellings.dedup();
        spellings
    }

    pub(crate) fn ids(&self) -> Vec<MessageId> {
        self.terms.iter().filter_map(|term| term.text.parse().ok()).collect()
    }

    pub(crate) fn correlation_ids(&self) -> Vec<CorrelationId> {
        self.spellings().iter().filter_map(|spelling| CorrelationId::new(spelling)).collect()
    }

    pub(crate) fn external_ids(&self) -> Vec<String> {
        let possible = self.spellings().into_iter().filter(|spelling| spelling.len() <= LONGEST_KEY);
        possible.map(|spelling| text::tidy(&spelling, LONGEST_KEY)).collect()
    }
}

fn bare(text: &str) -> &str {
    text.trim_matches(|c: char| c.is_whitespace() || WRAPPING.contains(c))
}

struct Patterns {
    address: Regex,
    uuid: Regex,
    international: Regex,
    local: Regex,
    day: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let (in_address, spacing) = (r#"[^\s@<>()\[\]{},;:"“”‘„«»|*?/]"#, r"[ \u{a0}\u{202f}()./\u{2010}-\u{2015}-]");
    Some(Patterns {
        address: Regex::new(&format!(r"{in_address}+@[\w.-]+")).ok()?,
        uuid: Regex::new("(?i-u)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}").ok()?,
        international: Regex::new(&format!(r"(?:^|[^\w+-])((?:\+|00)(?:{spacing}{{0,3}}\d){{7,24}})")).ok()?,
        local: Regex::new(&format!(r#"(?:^|[\s\["'“‘«:])(\(?\d(?:{spacing}{{0,3}}\d){{6,14}})(?:$|[^\w-])"#)).ok()?,
        day: Regex::new(
            r"^(?:[0-9]{4}[-/.][0-9][0-9]?[-/.][0-9][0-9]?|[0-9][0-9]?[-/.][0-9][0-9]?[-/.][0-9]{4})(?:$|[^0-9])",
        )
        .ok()?,
    })
});

/// An address may hold most of the characters that end one in a sentence or a link.
fn terms_of(text: String) -> Vec<Term> {
    let whole = Recipient::recognise(&text).filter(|found| text.contains('@') && found.address() == text);
    match whole.filter(|_| unlabelled(&text) == text) {
        Some(address) => vec![Term { text, kind: Kind::Recipient(address) }],
        None if ["%40", "%2B", "%2b"].iter().any(|escape| text.contains(escape)) => {
            terms_in(percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into_owned())
        }
        None => terms_in(text),
    }
}

/// A link or a log line puts a name before an address. Any other equals sign is the address's own.
fn unlabelled(address: &str) -> &str {
    const LABELS: [&str; 7] = ["to", "cc", "bcc", "q", "recipient", "address", "correo"];
    let is_label = |(before, _): &(&str, &str)| {
        let name = before.rsplit(['&', '?']).next().unwrap_or_default().to_lowercase();
        before.contains(['&', '?']) || name.ends_with("mail") || LABELS.contains(&&*name)
    };
    address.rsplit_once('=').filter(is_label).map_or(address, |(_, address)| address)
}

/// Takes each kind of term out of the text in turn, so that no part of one is read as another.
fn terms_in(mut text: String) -> Vec<Term> {
    let (Some(patterns), mut terms) = (&*PATTERNS, Vec::new()) else { return Vec::new() };
    let term = |text: &str, kind| Term { text: text.to_owned(), kind };
    let mut take = |pattern: &Regex, read: &dyn Fn(&str) -> Option<(Term, usize)>| {
        let places = pattern.captures_iter(&text).filter_map(|found| found.iter().flatten().last());
        let found = places.filter_map(|place| Some((place.start(), read(place.as_str())?))).take(4 * MOST_TERMS);
        let taken: Vec<Range<usize>> = found
            .map(|(start, (term, length))| {
                terms.push(term);
                start..start + length
            })
            .collect();
        for range in taken {
            text.replace_range(range.clone(), &" ".repeat(range.len()));
        }
    };
    take(&patterns.address, &|found| {
        let emphasised = found.strip_prefix('_').and_then(|rest| rest.strip_suffix('_'));
        let address = bare(unlabelled(emphasised.unwrap_or(found))).trim_end_matches('-');
        Some((term(address, Recipient::recognise(address).map_or(Kind::Reference, Kind::Recipient)), found.len()))
    });
    take(&patterns.uuid, &|found| Some((term(found, Kind::Reference), found.len())));
    take(&patterns.international, &|found| {
        let (length, phone) = number_at_start(found)?;
        Some((term(&found[..length], Kind::Recipient(Recipient::Phone(phone))), length))
    });
    take(&patterns.local, &|found| {
        let groups = || found.split(|c: char| !c.is_numeric()).filter(|group| !group.is_empty());
        let kind = match Recipient::recognise_for_certain(found) {
            _ if patterns.day.is_match(found) => return None,
            Some(recipient) => Kind::Recipient(recipient),
            None if groups().count() > 1 || found.len() > 8 => Kind::LocalNumber,
            None => return None,
        };
        // Long groups may each be an order number.
        Some((term(found, kind), if groups().all(|group| group.len() <= 4) { found.len() } else { 0 }))
    });
    let words = text.split(|c: char| c.is_whitespace() || "\"“”«»<>()[]{},;|&".contains(c));
    let ids = words.filter(|word| !patterns.day.is_match(word)).flat_map(ids_in).take(4 * MOST_TERMS);
    terms.extend(ids.map(|id| term(id, Kind::Reference)));
    terms
}

/// Other digits may follow a number, so it ends where it has its country's form, if it ever does.
fn number_at_start(text: &str) -> Option<(usize, Phone)> {
    let gaps = text.match_indices([' ', '\u{a0}', '/']).map(|(at, _)| at);
    let readings = gaps.chain([text.len()]).filter_map(|end| Some((end, text[..end].parse::<Phone>().ok()?)));
    readings.max_by_key(|(end, phone)| (phone.is_whole(), *end))
}

/// A word that looks like an ID, and the part of it that follows a label or a link's path.
fn ids_in(word: &str) -> impl Iterator<Item = &str> {
    let numbered = word.contains('#');
    let looks_like_one = move |id: &&str| {
        let has_digit = id.contains(|c: char| c.is_ascii_digit());
        let is_time = id.contains(':') && id.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        let is_code = id.len() >= 5 && (id.contains(['-', '_']) || id.bytes().all(|byte| byte.is_ascii_uppercase()));
        !is_time && (has_digit && (id.len() >= 3 || numbered) || is_code)
    };
    let word = bare(word);
    let whole = Some(word.strip_suffix("'s").or(word.strip_suffix("’s")).unwrap_or(word)).filter(looks_like_one);
    let is_abbreviation = |(label, _): &(&str, &str)| label.chars().all(char::is_alphabetic);
    let labelled = whole.and_then(|whole| {
        whole.rsplit_once([':', '=', '/', '#', 'º', '°', '№']).or(whole.split_once('.').filter(is_abbreviation))
    });
    let last = labelled.map(|(_, last)| bare(last));
    whole.filter(|whole| !whole.contains("://")).into_iter().chain(last.filter(looks_like_one))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With `@` before a recipient, as it is stored, and `?` before a local number.
    fn terms(pasted: &str) -> String {
        let shown = |term: &Term| match &term.kind {
            Kind::Recipient(recipient) => format!("@{}", recipient.address()),
            Kind::LocalNumber => format!("?{}", term.text),
            Kind::Reference => term.text.clone(),
        };
        SearchTerms::read(pasted).unwrap().terms.iter().map(shown).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn every_address_number_and_id_in_a_paste_is_found() {
        let id = "0193f7a2-7c3e-7000-8000-000000000001";
        for (pasted, found) in [
            ("Carla Ruiz (carla@example.com)", "@carla@example.com"),
            ("Email: carla@example.com.", "@carla@example.com"),
            ("Carla [mailto:carla@example.com?subject=Hi] CARLA@example.com", "@carla@example.com"),
            ("“carla@example.com” or ‘o'neil@example.com’", "@carla@example.com | @o'neil@example.com"),
            ("https://crm.example/find?email=carla%40example.com", "@carla@example.com"),
            ("https://crm.example/?a=1&id=ana%2Btag%40example.com", "@ana+tag@example.com"),
            ("email=carla@example.com&lang=es", "@carla@example.com"),
            ("carla@example.com's mail, order 100245’s", "@carla@example.com | 100245"),
            (
                "&lt;ana@example.com&gt; _ben@example.com_ cruz@example.com—she",
                "@ana@example.com | @ben@example.com | @cruz@example.com",
            ),
            ("from bob=x@example.com", "@bob=x@example.com"),
            ("a/b@example.com", "@a/b@example.com"),
            ("%2B14155550132", "@+14155550132"),
            ("\"+34 612 34 56 78\"", "@+34612345678"),
            ("Tel: (+34) 612 34 56 78 100245", "@+34612345678 | 100245"),
            ("+52 55 1234 5678 / +1 (415) 555-0132", "@+525512345678 | @+14155550132"),
            ("\u{202a}+52 55 0000 0101\u{202c}", "@+525500000101"),
            ("tel:+52 1 (55) 0000-0101", "@+5215500000101"),
            ("5215500000101", "@+5215500000101"),
            ("call (415) 555-0132 today", "?(415) 555-0132"),
            ("Order #100245", "100245"),
            ("nº100245, N°812 or No.4471", "nº100245 | 100245 | N°812 | 812 | No.4471 | 4471"),
            ("Pedido#7, del 2030-03-04 a las 10:31", "Pedido#7 | 7"),
            ("100245 100246", "?100245 100246 | 100245 | 100246"),
            ("Ref: ord-7a2b, booking QXKZP", "ord-7a2b | QXKZP"),
            ("order_id=A812", "order_id=A812 | A812"),
            (&format!("see https://notify.example/console/messages/{id}."), id),
            (&format!("\u{200b}({id})"), id),
            ("Carla Ruiz", "Carla Ruiz"),
        ] {
            assert_eq!(terms(pasted), found, "{pasted}");
        }
        assert!(SearchTerms::read("Carla Ruiz").unwrap().only_words && SearchTerms::read(" \t").is_none());
    }

    #[test]
    fn an_id_is_tried_with_and_without_what_came_along() {
        assert!(SearchTerms::read("Qx7@mail").unwrap().correlation_ids().contains(&"<Qx7@mail>".into()));
        let ids = SearchTerms::read("#812").unwrap().external_ids();
        assert!(ids.contains(&"812".to_owned()) && ids.contains(&"#812".to_owned()));
    }

    #[test]
    fn a_long_paste_is_cut_short_and_says_so() {
        let read = SearchTerms::read(&(100..1000).map(|number| format!("A{number}, ")).collect::<String>()).unwrap();
        assert_eq!((read.terms.len(), read.cut_short), (MOST_TERMS, true));
    }
}

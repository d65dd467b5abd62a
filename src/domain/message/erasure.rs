//! Recognising a recipient who is being erased, in text that is about something else.

use std::collections::BTreeSet;

use crate::domain::message::recipient::{Recipient, RecipientKey};

/// A recipient's key, and every spelling of them met so far.
#[derive(Debug)]
pub(crate) struct Subject {
    pub(crate) key: RecipientKey,
    /// In lower case, and numbers without their `+`, as providers often write them.
    spellings: BTreeSet<String>,
}

impl Subject {
    /// Text that is no address can be erased too, since an invalid recipient is recorded.
    pub(crate) fn new(text: &str) -> Self {
        let mut subject = Self { key: RecipientKey::of_text(text), spellings: BTreeSet::new() };
        subject.also_spelt(text);
        subject
    }

    pub(crate) fn also_spelt(&mut self, text: &str) {
        let spellings =
            Recipient::recognise(text).into_iter().flat_map(|known| [known.address().to_owned(), known.normalised()]);
        self.spellings.extend(spellings.map(|spelling| spelling.trim_start_matches('+').to_lowercase()));
    }

    /// Whether this address or number is theirs, in any spelling.
    pub(crate) fn is(&self, recipient: &str) -> bool {
        RecipientKey::of_text(recipient) == self.key
    }

    /// Whether a reference on one of their own messages was made out of their address, as in
    /// `welcome-ana@example.com`.
    pub(crate) fn is_part_of(&self, reference: &str) -> bool {
        let reference = reference.to_lowercase();
        self.spellings.iter().any(|spelling| reference.contains(spelling))
    }

    /// Whether a person's note holds their address, or their number in a national form or with spaces.
    pub(crate) fn is_hinted_at_in(&self, note: &str) -> bool {
        let digits: String = note.chars().filter(char::is_ascii_digit).collect();
        let numbers = self.spellings.iter().filter(|spelling| !spelling.contains('@'));
        let mut endings = numbers.filter_map(|number| number.get(number.len().checked_sub(7)?..));
        self.is(note) || self.is_part_of(note) || endings.any(|ending| digits.contains(ending))
    }

    /// Whether a reference that is on none of their messages ends in their address, after a dash or the like.
    pub(crate) fn ends(&self, reference: &str) -> bool {
        let reference = reference.to_lowercase();
        let mut heads = self.spellings.iter().filter_map(|spelling| reference.strip_suffix(spelling));
        heads.any(|head| !head.ends_with(|c: char| c.is_alphanumeric() || c == '.'))
    }

    /// Whether text holds their whole address or number, plainly or escaped as in JSON or a form.
    /// `diana@example.com` does not name `ana@example.com`.
    pub(crate) fn is_named_in(&self, text: &str) -> bool {
        let in_a_form = percent_encoding::percent_decode_str(text).decode_utf8_lossy();
        [text, &in_a_form, &unescaped(text)].into_iter().map(str::to_lowercase).any(|text| {
            let words = || text.split(|c: char| !c.is_alphanumeric() && !"@._+-'".contains(c));
            let addresses = words().filter(|word| word.contains('@')).map(|word| word.trim_matches(['.', '\'', '-']));
            let numbers = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| (7..=17).contains(&digits.len()));
            addresses.chain(numbers).any(|word| self.spellings.contains(word) || self.is(word))
        })
    }
}

/// Text with JSON's escapes undone, as far as an address needs: any but `\uXXXX` becomes a space.
fn unescaped(text: &str) -> String {
    let mut pieces = text.split('\\');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let code = piece.strip_prefix('u').and_then(|rest| u32::from_str_radix(rest.get(..4)?, 16).ok());
        plain.push(code.and_then(char::from_u32).unwrap_or(' '));
        plain.extend(piece.chars().skip(if code.is_some() { 5 } else { 1 }));
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_address_or_number_names_someone() {
        let (ana, phone) = (Subject::new("Ana <ana@señal.mx>"), Subject::new("+52 55 0000 0101"));
        for (subject, text, named) in [
            (&ana, "550 <ANA@señal.mx>: no such user", true),
            (&ana, "sent to 'ana@xn--seal-hqa.mx'.", true),
            (&ana, r#"{"to": "\u003cana@se\u00f1al.mx\u003e"}"#, true),
            (&ana, r"refused:\nana@señal.mx", true),
            (&ana, "to=ana%40se%C3%B1al.mx&x=1", true),
            (&ana, "diana@señal.mx, di.ana@señal.mx, o'ana@señal.mx", false),
            (&ana, "ana@señal.mx.example.com ana@señal.mxn ana+1@señal.mx", false),
            (&phone, "To=whatsapp%3A%2B5215500000101&", true),
            (&phone, r#"{"wa_id": "525500000101"}"#, true),
            (&phone, "+5255000001019 and 1525500000101", false),
        ] {
            assert_eq!(subject.is_named_in(text), named, "{text}");
        }
    }
}

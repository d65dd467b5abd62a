//! STOP and START: when a reply is one, and whether it is the person's last word.

use icu_normalizer::DecomposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::domain::text;
use crate::domain::time::Timestamp;
use crate::domain::vocabulary::{Channel, words};

// Each is in lower case, with no accent or space.
const STOPS: &str = "stop stopall unsubscribe optout revoke alto baja basta parar detener dardebaja darmedebaja \
    darsedebaja desuscribir desuscribirme cancelarsuscripcion";
/// On a button these are about what the message offered, such as a booking.
const STOPS_IF_TYPED: &str = "cancel end quit cancelar salir";
const STARTS: &str = "start unstop subscribe optin resume alta iniciar comenzar empezar reanudar dardealta \
    darmedealta darsedealta suscribir suscribirme";

/// In bytes. No longer reply is looked at.
const LONGEST: usize = 256;
/// Of one person on one channel.
const MOST_REMEMBERED: usize = 50;

words! {
    /// A reply that asks for messages to stop, or to start again.
    pub(crate) enum Keyword {
        Stop = "stop",
        Start = "start",
    }
}

impl Keyword {
    /// The keyword that is the whole of `reply`.
    pub(crate) fn in_reply(reply: &str, channel: Channel, is_button: bool) -> Option<Self> {
        let word = plain(Some(reply.trim()).filter(|reply| reply.len() <= LONGEST)?);
        let is_among = |words: &str| words.split_whitespace().any(|known| known == word);
        if is_among(STOPS) || !is_button && is_among(STOPS_IF_TYPED) {
            return Some(Self::Stop);
        }
        // Twilio lifts its own block on SMS after a YES.
        (is_among(STARTS) || word == "yes" && channel == Channel::Sms && !is_button).then_some(Self::Start)
    }
}

fn plain(reply: &str) -> String {
    let decomposed = DecomposingNormalizerBorrowed::new_nfkd().normalize(reply);
    let counts = |c: &char| !matches!(c, '\u{300}'..='\u{36f}' | '-') && !c.is_whitespace() && !text::is_invisible(*c);
    let letters: String = decomposed.chars().filter(counts).collect();
    letters.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
}

/// One person's keywords on one channel. It is stored as JSON under these names.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct KeywordHistory {
    /// When the one in force was written.
    latest: Option<Timestamp>,
    /// The fingerprints of the last few. A provider with no times can repeat one after retention has removed its reply.
    seen: Vec<Uuid>,
}

impl KeywordHistory {
    /// Notes a keyword. False if it came before, or was written before the one in force.
    pub(crate) fn takes(&mut self, fingerprint: Uuid, written: Option<Timestamp>, now: Timestamp) -> bool {
        if self.seen.contains(&fingerprint) {
            return false;
        }
        self.seen.push(fingerprint);
        self.seen.drain(..self.seen.len().saturating_sub(MOST_REMEMBERED));
        let is_latest = written.is_none() || written >= self.latest;
        self.latest = self.latest.max(written.or(Some(now)));
        is_latest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_is_the_whole_reply_in_any_spelling() {
        let typed = |reply| Keyword::in_reply(reply, Channel::Whatsapp, false);
        for reply in
            ["STOP", " stop.\n", "Stop all!!", "opt-out", "¡ALTO!", "Bája…", "ＳＴＯＰ", "Cancelar suscripción"]
        {
            assert_eq!(typed(reply), Some(Keyword::Stop), "{reply}");
        }
        for reply in ["start", "UNSTOP ", "Alta.", "\u{200b}Darme de alta"] {
            assert_eq!(typed(reply), Some(Keyword::Start), "{reply}");
        }
        for reply in ["", "...", "don't stop", "stop by at 6", "stopped", "stop 2", "planta baja", "yes", "sí"] {
            assert_eq!(typed(reply), None, "{reply}");
        }
    }

    #[test]
    fn a_button_that_cancels_is_no_opt_out() {
        let on_a_button = ["Stop", "Cancelar", "Yes"].map(|label| Keyword::in_reply(label, Channel::Sms, true));
        assert_eq!(on_a_button, [Some(Keyword::Stop), None, None]);
        let typed = ["Cancelar", "Yes"].map(|reply| Keyword::in_reply(reply, Channel::Sms, false));
        assert_eq!(typed, [Some(Keyword::Stop), Some(Keyword::Start)]);
    }

    #[test]
    fn only_a_new_keyword_that_was_written_last_counts() {
        let (mut history, at) = (KeywordHistory::default(), Timestamp::from_millis);
        let came = [(1, Some(20)), (2, Some(10)), (3, Some(20)), (1, Some(20)), (4, None), (4, None), (5, Some(30))];
        let taken = came.map(|(id, written)| history.takes(Uuid::from_u128(id), written.map(at), at(40)));
        assert_eq!(taken, [true, false, true, false, true, false, false]);
        assert!((10..200).all(|id| history.takes(Uuid::from_u128(id), None, at(50))));
        assert_eq!(history.seen.len(), MOST_REMEMBERED);
    }
}

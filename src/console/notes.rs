//! Remito's own explanations, in the viewer's language.

use super::localizer::{Localizer, Phrase};
use crate::domain::cause::Cause;
use crate::domain::ids::Source;
use crate::domain::reply::keyword::Keyword;
use crate::domain::timeline::note::{Missed, Note};

impl Localizer {
    pub(super) fn why(&self, cause: &Cause) -> Phrase {
        self.word("why", cause)
    }

    /// Why a cancel from `source` did nothing.
    pub(super) fn missed(&self, why: &Missed, source: &Source) -> Phrase {
        self.word("missed", why).with("source", source)
    }

    /// The note of an event that came from `provider`, if from any.
    pub(super) fn note(&self, note: &Note, provider: &str) -> Phrase {
        match note {
            Note::Field { field } => self.t("note-field").with("field", field),
            Note::CopyLeftOut { address } => self.t("note-copy_left_out").with("address", address),
            Note::CopyNews { address, event } => {
                let event = self.word("event", event).with("provider", provider);
                self.t("note-copy_news").with("address", address).with("event", event)
            }
            Note::Alias { id } => self.t("note-alias").with("id", id),
            Note::Reply { keyword: None, .. } => self.t("note-reply"),
            Note::Reply { keyword: Some(Keyword::Stop), .. } => self.t("note-reply-stop"),
            Note::Reply { keyword: Some(Keyword::Start), .. } => self.t("note-reply-start"),
            Note::List { list } => self.t("note-list").with("list", list),
            Note::LateAnswer => self.t("note-late_answer"),
            Note::LeaseLapsed => self.t("note-lease_lapsed"),
            Note::Restored => self.t("note-restored"),
            Note::AttemptsSpent { attempts } => self.t("note-attempts_spent").count(&(*attempts).into()),
            Note::WaitedTooLong => self.t("note-waited_too_long"),
            Note::SentOnceMore => self.t("note-sent_once_more"),
            Note::LastCopySaved { until } => self.t("note-last_copy_saved").with("when", self.when(until)),
            Note::CopiesSpent { copies } => self.t("note-copies_spent").count(&(*copies as u64)),
            Note::Replay { due_at, .. } => self.t("note-replay").with("when", self.when(due_at)),
            Note::ResentAs { .. } => self.t("note-resent_as"),
            Note::ResendOf { .. } => self.t("note-resend_of"),
            Note::ReplacedBy { .. } => self.t("note-replaced_by"),
            Note::Replaces { cancelled, too_late } => {
                self.t("note-replaces").with("cancelled", cancelled).with("late", too_late)
            }
            Note::CancelMissed { why, source } => self.missed(why, source),
            Note::RepeatOfCancelled => self.t("note-repeat_of_cancelled"),
            Note::RepeatedMail => self.t("note-repeated_mail"),
            Note::FellBackTo { channel, .. } => {
                self.t("note-fell_back_to").with("channel", self.word("channel", channel))
            }
            Note::FallbackOf { channel, .. } => {
                self.t("note-fallback_of").with("channel", self.word("channel", channel))
            }
            Note::StepsDropped { steps, why } => self.word("dropped", why).with("steps", steps),
            Note::SetAside => self.t("note-set_aside"),
        }
    }
}

//! A verdict, in the viewer's language.

use super::localizer::{Localizer, Phrase};
use crate::domain::time::Timestamp;
use crate::domain::verdict::Situation;
use crate::service::cases::{Judged, Story, StoryStep};

impl Localizer {
    fn about(&self, key: &str, Judged { message, verdict, about, .. }: &Judged) -> Phrase {
        let phrase = self.t(key).with("provider", verdict.provider.as_ref().map_or("", |name| name.as_str()));
        phrase.with("channel", message.channel).with("address", about.other().map_or("", |other| other.address()))
    }

    /// The one sentence that says what became of it.
    pub(super) fn verdict(&self, judged: &Judged) -> Phrase {
        self.verdict_with(judged, Self::when)
    }

    /// As [`Localizer::verdict`], with `when` to word its time.
    pub(super) fn verdict_with(&self, judged: &Judged, when: fn(&Self, &Timestamp) -> Phrase) -> Phrase {
        self.about(&format!("verdict-{}", judged.verdict.situation), judged)
            .with("when", when(self, &judged.verdict.at))
    }

    /// Its advice, and then its remedy.
    pub(super) fn next_step(&self, judged: &Judged) -> String {
        let verdict = &judged.verdict;
        let advice = match verdict.advice {
            Some(advice) => self.about(&format!("advice-{advice}"), judged),
            None => self.verdict(judged).part("next"),
        };
        match verdict.remedy {
            Some(remedy) => {
                format!("{advice} {}", self.word("remedy", remedy).with("when", self.when(&verdict.remedy_at)))
            }
            None => advice.to_string(),
        }
    }

    /// What stands in the place of the message's state, where that is not about whom the verdict is.
    pub(super) fn own_badge(&self, judged: &Judged) -> Option<Phrase> {
        (judged.verdict.situation >= Situation::CopyLeftOut).then(|| self.verdict(judged).part("badge"))
    }

    pub(super) fn chain_outcome(&self, story: &Story) -> Phrase {
        let phrase =
            self.word("chain", story.outcome).with("step", story.decisive + 1).with("steps", story.steps.len());
        match story.steps.get(story.decisive) {
            Some(StoryStep::Released(step)) => phrase.with("channel", self.word("channel", step.message.channel)),
            _ => phrase.with("channel", ""),
        }
    }
}

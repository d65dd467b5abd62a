//! What the provider does with a message. The start of the message's text tells it.

#[derive(Clone, Copy)]
pub enum Fate {
    Delivered,
    /// Its first call gets 503, and it is then delivered.
    Flaky,
    HardBounce,
    SoftBounce,
    Rejected,
    TooLarge,
}

impl Fate {
    pub fn of(text: &str) -> Self {
        let failures = [Self::Flaky, Self::HardBounce, Self::SoftBounce, Self::Rejected, Self::TooLarge];
        failures.into_iter().find(|fate| text.starts_with(fate.mark())).unwrap_or(Self::Delivered)
    }

    pub fn mark(self) -> &'static str {
        match self {
            Self::Delivered => "",
            Self::Flaky => "Flaky. ",
            Self::HardBounce => "Hard bounce. ",
            Self::SoftBounce => "Soft bounce. ",
            Self::Rejected => "Rejected. ",
            Self::TooLarge => "Too large. ",
        }
    }

    /// The status with which the call is refused. No webhook follows it.
    pub fn refusal(self) -> Option<u16> {
        match self {
            Self::Rejected => Some(422),
            Self::TooLarge => Some(413),
            _ => None,
        }
    }

    /// The webhook's type, and further fields of its data, each after a comma.
    pub fn event(self) -> (&'static str, &'static str) {
        match self {
            Self::HardBounce => ("message.bounced", r#","bounce":"hard","detail":"550 5.1.1 no such user""#),
            Self::SoftBounce => ("message.bounced", r#","bounce":"soft","detail":"452 4.2.2 mailbox full""#),
            _ => ("message.delivered", ""),
        }
    }
}

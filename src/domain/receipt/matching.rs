//! Which message a receipt is about.

use std::collections::HashMap;

use super::Receipt;
use crate::domain::ids::{CorrelationId, MessageId, ProviderName};
use crate::domain::state::Message;

/// Who has each correlation ID. A gateway that numbers its messages may start again, so an ID is
/// taken to be its newest owner's.
#[derive(Debug, Default)]
pub(crate) struct Owners(HashMap<(ProviderName, CorrelationId), MessageId>);

impl Owners {
    pub(crate) fn add(&mut self, provider: ProviderName, id: CorrelationId, message: MessageId) {
        self.0.entry((provider, id)).and_modify(|owner| *owner = message.max(*owner)).or_insert(message);
    }

    /// The owner of a receipt's correlation ID.
    pub(crate) fn of(&self, provider: &ProviderName, receipt: &Receipt) -> Option<MessageId> {
        self.0.get(&(provider.clone(), receipt.correlation_id.clone()?)).copied()
    }
}

/// `echoed` is the message whose ID the receipt carries. A provider speaks only for what it was given.
pub(crate) fn by_echo(provider: &ProviderName, receipt: &Receipt, echoed: Option<&Message>) -> Option<MessageId> {
    let knows_the_id = |message: &Message| receipt.correlation_id.iter().any(|id| message.is_known_as(provider, id));
    echoed.filter(|message| message.was_tried_on(provider) || knows_the_id(message)).map(|message| message.id)
}

/// Our own ID counts before the provider's. `None` for a receipt that matches nothing yet.
pub(crate) fn subject(
    provider: &ProviderName,
    receipt: &Receipt,
    echoed: Option<&Message>,
    owners: &Owners,
) -> Option<MessageId> {
    by_echo(provider, receipt, echoed).or_else(|| owners.of(provider, receipt))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use uuid::Uuid;

    use super::*;
    use crate::domain::receipt::ReceiptKind;
    use crate::domain::seeded;

    const PROVIDERS: [&str; 2] = ["main", "backup"];

    fn id(number: usize) -> MessageId {
        MessageId(Uuid::from_u128(number as u128))
    }

    proptest! {
        #![proptest_config(seeded())]

        /// Each send is a provider and the ID that it gave, from so few that they recur.
        #[test]
        fn a_receipt_finds_its_echo_or_else_the_newest_owner_at_its_own_provider(
            sends in prop::collection::vec((0..2usize, 0..3u8), 1..8),
            (from, about) in (0..2usize, prop::option::of(0..3u8)),
            echo in prop::option::of(0..8usize),
            backwards: bool,
        ) {
            let mut order: Vec<_> = sends.iter().enumerate().collect();
            if backwards {
                order.reverse();
            }
            let mut owners = Owners::default();
            for (number, (provider, given)) in order {
                owners.add(PROVIDERS[*provider].into(), given.to_string().as_str().into(), id(number));
            }
            let echoed = echo.and_then(|number| {
                Some(Message { id: id(number), provider: Some(PROVIDERS[sends.get(number)?.0].into()), ..Message::example() })
            });
            let receipt = Receipt::new(ReceiptKind::Delivered).with_correlation_id(about.map(|id| id.to_string()).as_deref());

            let found = subject(&PROVIDERS[from].into(), &receipt, echoed.as_ref(), &owners);

            let true_echo = echo.filter(|number| sends.get(*number).is_some_and(|(provider, _)| *provider == from));
            let newest_owner = sends.iter().rposition(|(provider, given)| (*provider, Some(*given)) == (from, about));
            prop_assert_eq!(found, true_echo.or(newest_owner).map(id));
        }
    }
}

//! What is on record about one address or number, besides its messages.

use std::collections::{BTreeMap, BTreeSet};

use super::audit::{Action, AuditEntry, AuditFilter};
use super::cases::Judged;
use super::messages::MessageFilter;
use super::outbox::require;
use super::replies::{ReplyFilter, ReplyPage};
use super::suppressions::Suppression;
use super::unsubscribes::Unsubscribe;
use super::{LONGEST_PAGE, Outbox, OutboxError};
use crate::domain::access::{Caller, Right};
use crate::domain::ids::ReplyId;
use crate::domain::message::recipient::{Recipient, RecipientKey};
use crate::domain::message::search_terms::SearchTerms;
use crate::domain::verdict::Addressee;
use crate::domain::vocabulary::Reason;
use crate::store;

const REPLIES_SHOWN: usize = 10;
const INVALID_READ: usize = 50;
const ACTIONS_SHOWN: usize = 10;
/// The chains that are looked into for a person's other addresses.
const CHAINS_READ: usize = 10;

pub(crate) struct Person {
    pub(crate) recipient: Recipient,
    pub(crate) suppressions: Vec<Suppression>,
    pub(crate) lists_left: Vec<Unsubscribe>,
    pub(crate) replies: ReplyPage,
    /// Who suppressed them, lifted that, or put them back on a list. Newest first.
    pub(crate) actions: Vec<AuditEntry>,
}

impl Person {
    /// Only an entry that holds by its hash shows that. Otherwise an erasure leaves nothing to find them by.
    pub(crate) fn was_erased(&self) -> bool {
        self.suppressions.iter().any(|entry| entry.recipient.is_none())
    }
}

impl Outbox {
    pub(crate) async fn person(
        &self,
        caller: &Caller,
        recipient: &Recipient,
        replies_before: Option<ReplyId>,
    ) -> Result<Person, OutboxError> {
        require(caller, Right::Support)?;
        let (key, address) = (recipient.key(), recipient.address());
        let replies = ReplyFilter { recipient: Some(key), message: None, source: None, before: replies_before };
        Ok(Person {
            recipient: recipient.clone(),
            suppressions: store::suppressions::of(&self.store, key).await?,
            lists_left: self.unsubscribes(caller, (Some(address), None), None, LONGEST_PAGE).await?.unsubscribes,
            replies: self.replies(caller, replies, REPLIES_SHOWN).await?,
            actions: store::audit::about(&self.store, key, ACTIONS_SHOWN).await?,
        })
    }

    /// The other addresses and numbers that the fallback chains of a person's own messages went to.
    pub(crate) async fn reached_also_at(
        &self,
        terms: &SearchTerms,
        found: &[Judged],
    ) -> Result<Vec<Recipient>, OutboxError> {
        let keys: Vec<_> = terms.recipients().map(Recipient::key).collect();
        let recipient = |to: &Option<String>| Recipient::recognise(to.as_ref()?);
        let is_theirs = |judged: &&Judged| {
            judged.about == Addressee::Main && recipient(&judged.message.to).is_some_and(|to| keys.contains(&to.key()))
        };
        let chains = found.iter().filter(is_theirs).filter_map(|judged| judged.chain.as_ref()).take(CHAINS_READ);
        let ids: Vec<_> = chains.flat_map(|chain| chain.earlier.iter().chain(&chain.later).copied()).collect();
        let steps = store::search::histories(&self.store, &ids).await?;
        let others = steps.iter().filter_map(|step| recipient(&step.record.envelope.to));
        let by_key: BTreeMap<_, _> = others.map(|other| (other.key(), other)).collect();
        Ok(by_key.into_iter().filter(|(key, _)| !keys.contains(key)).map(|(_, other)| other).collect())
    }

    /// How invalid messages have spelt this number without its country code. A search finds those, but an erasure
    /// leaves them, since they may be someone else's.
    pub(crate) async fn recorded_without_country(
        &self,
        caller: &Caller,
        number: &str,
    ) -> Result<Vec<String>, OutboxError> {
        if !matches!(Recipient::recognise(number), Some(Recipient::Phone(_))) {
            return Ok(Vec::new());
        }
        let invalid = MessageFilter { reason: Some(Reason::Invalid), ..MessageFilter::default() };
        let found = self.search(caller, number, invalid, INVALID_READ).await?;
        let (own, national) = (RecipientKey::of_text(number), found.terms.national_keys());
        let is_near = |key| key != own && national.contains(&key);
        let spellings = found.messages.into_iter().filter_map(|judged| judged.message.to);
        Ok(spellings.filter(|to| is_near(RecipientKey::of_text(to))).collect::<BTreeSet<_>>().into_iter().collect())
    }

    /// The latest liftings of suppressions: anyone's, or those of the recipients in `search`.
    pub(crate) async fn liftings(&self, caller: &Caller, search: Option<&str>) -> Result<Vec<AuditEntry>, OutboxError> {
        require(caller, Right::Support)?;
        let Some(terms) = search.and_then(SearchTerms::read) else {
            let filter = AuditFilter { action: Some(Action::SuppressionLifted), ..AuditFilter::default() };
            return Ok(store::audit::page(&self.store, &filter, ACTIONS_SHOWN).await?.0);
        };
        let mut found = Vec::new();
        for recipient in terms.recipients() {
            found.extend(store::audit::about(&self.store, recipient.key(), ACTIONS_SHOWN).await?);
        }
        found.retain(|entry| entry.action == Action::SuppressionLifted);
        Ok(found)
    }
}

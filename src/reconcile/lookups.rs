//! Asks providers about messages that they accepted and have said nothing of since.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use crate::domain::ids::{MessageId, ProviderName};
use crate::domain::lifecycle::Input;
use crate::domain::rules::ProviderRules;
use crate::domain::vocabulary::State;
use crate::providers::{Lookup, Provider, Providers};
use crate::store;
use crate::store::overdue::Overdue;
use crate::store::reconciliations::RunCounts;
use crate::store::{Store, StoreError};

const MOST_AT_ONCE: usize = 32;
/// No batch starts later than this into a run. The next run takes up what is left.
const TIME_PER_RUN: Duration = Duration::from_secs(20);

pub(super) async fn look_up_unanswered(
    store: &Store,
    providers: &Providers,
    counts: &mut RunCounts,
) -> Result<(), StoreError> {
    let able = store.rules().providers.iter().filter(|(_, rules)| rules.abilities.looks_up_correlation_id);
    let askers = able.filter_map(|(name, rules)| Some(Asker { store, name, rules, adapter: &**providers.get(name)? }));
    for answered in join_all(askers.map(Asker::ask_all)).await {
        let (asked, states) = answered?;
        counts.looked_up += asked;
        counts.closed += states.iter().filter(|state| state.is_closed()).count();
        counts.requeued += states.iter().filter(|state| **state == State::Pending).count();
    }
    Ok(())
}

struct Asker<'a> {
    store: &'a Store,
    name: &'a ProviderName,
    rules: &'a ProviderRules,
    adapter: &'a dyn Provider,
}

impl Asker<'_> {
    /// Returns how many questions it put, and the states that the answers led to.
    async fn ask_all(self) -> Result<(usize, Vec<State>), StoreError> {
        let (started, gap) = (Instant::now(), self.rules.abilities.lookup_gap);
        let at_once = MOST_AT_ONCE.min(1 + (TIME_PER_RUN.as_millis() / 4 / gap.as_millis().max(1)) as usize);
        let (mut asked, mut states) = (0, Vec::new());
        loop {
            let (questions, more) = self.take_questions(at_once).await?;
            if !questions.is_empty() {
                let paced = questions.into_iter().zip(0..).map(|(question, place)| self.ask(question, gap * place));
                let answers = join_all(paced).await;
                asked += answers.len();
                let mut unit = self.store.begin().await?;
                states.extend(store::receipts::apply_answers(&mut unit, answers).await?);
                unit.commit().await?;
            }
            if !more || started.elapsed() > TIME_PER_RUN {
                return Ok((asked, states));
            }
            pause(gap).await;
        }
    }

    /// Commits each message's next lookup time first, so that no other run asks the same. Also
    /// says whether more may be due.
    async fn take_questions(&self, limit: usize) -> Result<(Vec<(Lookup, u32)>, bool), StoreError> {
        let mut unit = self.store.begin().await?;
        let due = store::overdue::lock(&mut unit, &Overdue::Unanswered(self.name.clone()), limit).await?;
        let mut moved_on = 0;
        let question = |id| {
            let message = unit.apply(id, Input::Ask).ok()?;
            moved_on += 1;
            let (handoff, recipient) = (message.newest_handoff()?, message.progress.recipient);
            let askable = handoff.correlation_id.is_some() || self.rules.abilities.looks_up_our_id;
            let lookup = Lookup { message_id: id, correlation_id: handoff.correlation_id.clone(), recipient };
            (askable && handoff.provider == *self.name).then_some((lookup, handoff.attempt))
        };
        let questions = due.into_iter().filter_map(question).collect();
        unit.commit().await?;
        Ok((questions, moved_on == limit))
    }

    async fn ask(&self, (question, attempt): (Lookup, u32), after: Duration) -> (MessageId, Input) {
        pause(after).await;
        let answer = question.ask(self.adapter, self.store.clock(), self.rules.timeout).await;
        (question.message_id, Input::Answer { provider: self.name.clone(), attempt, answer })
    }
}

async fn pause(gap: Duration) {
    if !gap.is_zero() {
        tokio::time::sleep(gap).await;
    }
}

//! The column `queue`: what an open message waits for and, if that is a sender, its lane.

use crate::domain::message::needs::Needs;
use crate::domain::state::copies::{Avoided, LastResort};
use crate::domain::state::queue::{Lane, Queue};
use crate::store::db::StoreError;
use crate::store::db::cell::stored_as;

/// Every lane's key is between these two. Critical lanes sort first.
pub(in crate::store) const BEFORE_LANES: &str = "send/";
pub(in crate::store) const AFTER_LANES: &str = "send0";

stored_as!(Text(String): Queue; |value| key_of(&value), |column| queue_of(&column));

pub(super) fn waits_for(queue: &Queue) -> &'static str {
    match queue {
        Queue::Send(_) => "send",
        Queue::Inquiry => "lookup",
        Queue::Leased => "result",
        Queue::Receipt => "receipt",
        Queue::FollowUp => "late_receipt",
    }
}

fn key_of(queue: &Queue) -> String {
    let Queue::Send(Lane { priority, channel, source, country, needs, only_through, detour, avoided }) = queue else {
        return waits_for(queue).to_owned();
    };
    let country = country.map(|country| country.to_string()).unwrap_or_default();
    let needs = only_through.iter().fold(needs.0.to_string(), |needs, provider| format!("{needs}+{provider}"));
    let (places, last_resort) = (avoided.places, avoided.last_resort as u8);
    format!("send/{priority}/{channel}/{country}/{needs}/{detour}/{places}/{last_resort}/{source}")
}

/// `None` for a key that [`key_of`] would not write, since no query would find its rows.
fn queue_of(key: &str) -> Option<Queue> {
    let Some(lane) = key.strip_prefix(BEFORE_LANES) else {
        let others = [Queue::Inquiry, Queue::Leased, Queue::Receipt, Queue::FollowUp];
        return others.into_iter().find(|queue| waits_for(queue) == key);
    };
    let [priority, channel, country, needs, detour, places, last_resort, source] =
        lane.splitn(8, '/').collect::<Vec<_>>().try_into().ok()?;
    let mut needs = needs.split('+');
    let last_resorts = [LastResort::AtOnce, LastResort::OnceAlive, LastResort::Never];
    let queue = Queue::Send(Lane {
        priority: priority.parse().ok()?,
        channel: channel.parse().ok()?,
        source: source.into(),
        country: country.parse().ok(),
        needs: Needs(needs.next()?.parse().ok()?),
        only_through: needs.map(Into::into).collect(),
        detour: detour.parse().ok()?,
        avoided: Avoided {
            places: places.parse().ok()?,
            last_resort: *last_resorts.get(last_resort.parse::<usize>().ok()?)?,
        },
    });
    (key_of(&queue) == key).then_some(queue)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::state::Message;

    #[test]
    fn keys_stay_as_databases_hold_them() {
        let plain = Lane { needs: Needs(4097), ..Message::example().lane() };
        let avoided = Avoided { places: 3, last_resort: LastResort::OnceAlive };
        let saved = Lane { avoided, detour: 1, country: "MX".parse().ok(), source: "sql:a/b".into(), ..plain.clone() };
        let rendered = Lane { only_through: vec!["meta".into(), "twilio".into()], ..plain.clone() };
        for (queue, key) in [
            (Queue::Send(rendered), "send/normal/sms//4097+meta+twilio/0/0/0/shop"),
            (Queue::Send(plain), "send/normal/sms//4097/0/0/0/shop"),
            (Queue::Send(saved), "send/normal/sms/MX/4097/1/3/1/sql:a/b"),
            (Queue::Leased, "result"),
            (Queue::Inquiry, "lookup"),
        ] {
            assert_eq!((&*key_of(&queue), queue_of(key)), (key, Some(queue)));
        }
        assert_eq!(queue_of("send/NORMAL/sms//4097/0/0/0/shop"), None);
    }
}

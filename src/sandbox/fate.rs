//! What the sandbox does with a send, by its recipient and the faults in force.

use super::Faults;

/// In the order of the reserved numbers, from 1.
const RESERVED: [&str; 14] = [
    "bounce",
    "softbounce",
    "policy",
    "complain",
    "reject",
    "throttle",
    "fail",
    "flaky",
    "hang",
    "lost",
    "repeat",
    "hurry",
    "silent",
    "forget",
];
const RESERVED_NUMBERS: &str = "+150055590";

/// How an accepted message ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Ending {
    Delivered,
    Complained,
    Bounced { hard: bool, detail: &'static str },
    Never,
    Forgotten,
}

/// What is done with an accepted message.
#[derive(Clone, Copy, Debug)]
pub(super) struct Fate {
    pub(super) ending: Ending,
    pub(super) hang: bool,
    /// How many times each webhook is sent.
    pub(super) webhooks: usize,
    pub(super) hurry: bool,
}

fn reserved_name(to: &str) -> Option<&'static str> {
    if let Some(number) = to.strip_prefix(RESERVED_NUMBERS) {
        return RESERVED.get(number.parse::<usize>().ok()?.checked_sub(1)?).copied();
    }
    let name = to.rsplit('<').next()?.split(['+', '@']).next()?;
    RESERVED.into_iter().find(|reserved| reserved.eq_ignore_ascii_case(name))
}

/// `Err` is the status to refuse with. `earlier` counts the sends of this message before this one.
pub(super) fn decide(to: &str, earlier: u32, faults: &Faults, chance: &mut fastrand::Rng) -> Result<Fate, u16> {
    let name = reserved_name(to).unwrap_or_default();
    let mut meets = |reserved: &str, share: f64| name == reserved || chance.f64() < share;
    if meets("reject", faults.reject) {
        return Err(422);
    }
    if meets("fail", faults.fail) || name == "flaky" && earlier < 2 {
        return Err(500);
    }
    if meets("throttle", faults.throttle) && (name != "throttle" || earlier == 0) {
        return Err(429);
    }
    let ending = match name {
        "bounce" => Ending::Bounced { hard: true, detail: "550 5.1.1 no such user" },
        "policy" => Ending::Bounced { hard: false, detail: "550 5.7.1 refused by policy" },
        "complain" => Ending::Complained,
        "silent" => Ending::Never,
        "forget" if earlier == 0 => Ending::Forgotten,
        _ if meets("softbounce", faults.bounce) => Ending::Bounced { hard: false, detail: "452 4.2.2 mailbox full" },
        _ => Ending::Delivered,
    };
    let webhooks =
        if meets("lost", faults.lose_webhooks) { 0 } else { 1 + usize::from(meets("repeat", faults.repeat_webhooks)) };
    Ok(Fate { ending, webhooks, hang: meets("hang", faults.hang), hurry: meets("hurry", faults.hurry_webhooks) })
}

//! Seeded mutation fuzzing of the webhook parsers and signature checks.
//!
//! `FUZZ_ROUNDS` and `FUZZ_SEED` make a longer or another run. A failure names its input.

use fastrand::Rng;
use serde_json::{Value, json};

use super::bench::{self, Bench, NOW, arriving, items};
use super::counterparts::account::Account;
use super::counterparts::in_house::{self, InHouse};
use super::counterparts::signing::{Key, Post, twilio_fields};
use super::suite::signs_the_body;
use crate::providers::{Item, Provider, Webhook};

/// Text that parsers tend to trip over.
const SPLINTERS: [&str; 30] = [
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    ":",
    ".",
    " ",
    "&",
    "=",
    "%",
    "%00",
    "+",
    "<",
    ">",
    "\0",
    "\r\n",
    "\u{1b}",
    "ñ",
    "\u{85}",
    "\\u0000",
    "\\ud800",
    "null",
    "-1",
    "1e999",
    "9223372036854775807",
    "v1,",
    "5.7.",
];

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect(name))
}

fn mutate_bytes(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let start = rng.usize(..=bytes.len());
    let end = (start + rng.usize(..20)).min(bytes.len());
    match rng.u8(..8) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(start..end)),
        2 => drop(bytes.splice(start..start, bytes[start..end].repeat(rng.usize(1..200)))),
        3 => bytes[start..end].reverse(),
        4 | 5 => bytes[start..end].iter_mut().take(1).for_each(|byte| *byte ^= 1 << rng.u8(..8)),
        _ => drop(bytes.splice(start..start, rng.choice(SPLINTERS).unwrap().bytes())),
    }
}

fn mutate_text(rng: &mut Rng, text: &mut String) {
    let mut bytes = std::mem::take(text).into_bytes();
    mutate_bytes(rng, &mut bytes);
    *text = String::from_utf8_lossy(&bytes).into_owned();
}

/// Changes one value somewhere inside, and leaves the whole well formed.
fn mutate_json(rng: &mut Rng, value: &mut Value) {
    let inner: Vec<_> = match value {
        Value::Array(list) => list.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    };
    if let Some(inner) = rng.choice(inner).filter(|_| rng.u8(..8) > 0) {
        return mutate_json(rng, inner);
    }
    match (rng.u8(..10), &mut *value) {
        (..5, Value::String(text)) => mutate_text(rng, text),
        (..2, _) => *value = json!([value, value]),
        (5, _) => *value = (0..rng.usize(..140)).fold(value.take(), |inner, _| Value::Array(vec![inner])),
        (6, _) => *value = rng.choice(SPLINTERS).unwrap().repeat(rng.usize(..3000)).into(),
        _ => {
            *value = rng.choice([json!(null), json!(true), json!(u64::MAX), json!(-0.5), json!([]), json!({})]).unwrap()
        }
    }
}

fn mutate_body(rng: &mut Rng, body: &mut Vec<u8>) {
    for _ in 0..rng.u8(1..4) {
        match serde_json::from_slice(body) {
            Ok(mut json) if rng.u8(..4) > 0 => {
                mutate_json(rng, &mut json);
                *body = json.to_string().into();
            }
            _ => mutate_bytes(rng, body),
        }
    }
}

fn mutate_post(rng: &mut Rng, mut post: Post) -> Post {
    match (rng.u8(..8), rng.choice(&mut post.headers)) {
        (..4, Some((_, value))) => mutate_text(rng, value),
        (4, _) => mutate_text(rng, &mut post.query),
        _ => mutate_body(rng, &mut post.body),
    }
    post
}

/// What reaches the database must be short, and hold nothing that PostgreSQL or a terminal would act on.
fn is_fit_to_store(item: &Item) -> bool {
    let is_fit = |text: &str| text.len() <= 4096 && !text.contains(char::is_control);
    if let Item::Reply(reply) = item {
        let said = &reply.content;
        let mut lines = said.text.iter().flat_map(|text| text.split(['\n', '\t']));
        let mut words = said.media.iter().chain(&said.to).chain(&said.button).chain([&reply.from]);
        return lines.all(|line| !line.contains(char::is_control)) && words.all(|word| is_fit(word));
    }
    let Item::Receipt(receipt) = item else { return matches!(item, Item::Unreadable(raw) if is_fit(raw)) };
    let ids = [&receipt.correlation_id, &receipt.alias].into_iter().flatten().map(|id| id.as_str());
    let words = [&receipt.recipient, &receipt.event_id, &receipt.detail, &receipt.code]
        .into_iter()
        .flatten()
        .map(String::as_str);
    (receipt.correlation_id.is_some() || receipt.message_id.is_some()) && ids.chain(words).all(is_fit)
}

/// Whether a change that still verified gained its author nothing.
fn is_harmless(account: Account, [(genuine, said), (forged, says)]: [(&Post, &Webhook); 2]) -> bool {
    match (account, said, says) {
        (Account::Mailgun, Webhook::Events { nonce: first, .. }, Webhook::Events { nonce, .. }) => first == nonce,
        // Twilio's scheme does not sign where one name or value ends and the next begins.
        (Account::Twilio, ..) => {
            genuine.query == forged.query && twilio_fields(&genuine.body) == twilio_fields(&forged.body)
        }
        _ => said == says || !signs_the_body(account) && genuine.body != forged.body,
    }
}

/// Each round signs a mutated event, which must be read, and then mutates the signed request.
async fn fuzz(account: Account, provider: &dyn Provider, samples: &[String], sign: impl Fn(&[u8]) -> Post) {
    let mut rng = Rng::with_seed(setting("FUZZ_SEED", 1));
    let read = async |post: &Post| provider.read_webhook(&arriving(post.clone())).await;
    for round in 0..setting("FUZZ_ROUNDS", 200) {
        let mut event = rng.choice(samples).unwrap().clone().into_bytes();
        mutate_body(&mut rng, &mut event);
        let (genuine, shown) = (sign(&event), String::from_utf8_lossy(&event));
        let said = match read(&genuine).await {
            Ok(said) => said,
            // Mailgun's signature is inside the JSON, and cannot be found if that is broken.
            Err(_) if account == Account::Mailgun && serde_json::from_str::<Value>(&shown).is_err() => continue,
            Err(refusal) => panic!("round {round}: {refusal}, for the signed {shown:?}"),
        };
        let forged = mutate_post(&mut rng, genuine.clone());
        if let Ok(says) = read(&forged).await {
            let harmless = is_harmless(account, [(&genuine, &said), (&forged, &says)]);
            assert!(harmless, "round {round}: {forged:?} verifies, in place of {genuine:?}");
        }
        assert!(items(said).iter().all(is_fit_to_store), "round {round}: {shown:?}");
    }
}

macro_rules! fuzzes {
    ($($name:ident: $account:ident,)+) => {$(
        #[tokio::test]
        async fn $name() {
            let (account, bench) = (Account::$account, Bench::new(Account::$account));
            let samples: Vec<_> = account.event_samples().iter().map(|sample| account.event(sample)).collect();
            fuzz(account, &*bench.provider, &samples, |event| bench.sign(Key::Current, event)).await;
        }
    )+};
}

fuzzes! {
    gateway: Gateway,
    mailgun: Mailgun,
    postmark: Postmark,
    resend: Resend,
    sendgrid: Sendgrid,
    ses: Ses,
    twilio: Twilio,
    whatsapp: Whatsapp,
}

#[tokio::test]
async fn mapped_gateway() {
    let gateway = InHouse::start();
    let provider = bench::build(&gateway.settings(), &bench::clock()).unwrap();
    let outcome = json!({"code": "UNDELIV", "cause": "NO_SUCH_USER", "text": "550 5.1.1"});
    let update = json!({"ticket": 90071, "address": "ada@example.com", "sequence": 12, "outcome": outcome});
    let samples = [json!([update, update]), update].map(|updates| json!({"batch": {"updates": updates}}).to_string());
    fuzz(Account::Gateway, &*provider, &samples, |body| in_house::sealed(Key::Current, body, NOW)).await;
}

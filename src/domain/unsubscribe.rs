//! The link by which a person leaves a list, and the headers of RFC 8058 that carry it.

use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM_SIV, Aad, LessSafeKey, Nonce, UnboundKey};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use uuid::Uuid;

use super::ids::{ListName, MessageId};
use super::mail::part::Part;
use super::message::content::Content;
use super::message::recipient::RecipientKey;

/// Under the webhooks' path, so that a proxy which passes those passes this too.
const PATH: &str = "/v1/webhooks/unsubscribe";
const LINK_HEADER: &str = "List-Unsubscribe";
const ONE_CLICK_HEADER: &str = "List-Unsubscribe-Post";
const LONGEST_TOKEN: usize = 256;

/// All that a link says, so that it needs no stored message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct UnsubscribeLink {
    pub(crate) message: MessageId,
    pub(crate) recipient: RecipientKey,
    pub(crate) list: ListName,
}

/// Seals links. A recipient's key is a plain hash, against which a guessed address could be checked, so it is encrypted
/// and not only signed. The nonce comes from the message's ID, so every attempt makes the same link.
pub(crate) struct LinkKey(LessSafeKey);

impl LinkKey {
    pub(crate) const BYTES: usize = 32;

    pub(crate) fn new(secret: &[u8]) -> Option<Self> {
        UnboundKey::new(&AES_256_GCM_SIV, secret).ok().map(|key| Self(LessSafeKey::new(key)))
    }

    /// `public_url` has no final slash.
    pub(crate) fn url(&self, public_url: &str, link: &UnsubscribeLink) -> Option<String> {
        let id = link.message.0.as_bytes();
        let mut sealed = [link.recipient.0.as_bytes(), link.list.as_str().as_bytes()].concat();
        self.0.seal_in_place_append_tag(nonce(id), Aad::from(id), &mut sealed).ok()?;
        Some(format!("{public_url}{PATH}/{}", BASE64_URL_SAFE_NO_PAD.encode([&id[..], &sealed].concat())))
    }

    /// `token` is the last part of the path. `None` unless this key made it.
    pub(crate) fn open(&self, token: &str) -> Option<UnsubscribeLink> {
        let mut bytes = BASE64_URL_SAFE_NO_PAD.decode(Some(token).filter(|it| it.len() <= LONGEST_TOKEN)?).ok()?;
        let (id, sealed) = bytes.split_first_chunk_mut::<16>()?;
        let (recipient, list) = self.0.open_in_place(nonce(id), Aad::from(*id), sealed).ok()?.split_first_chunk()?;
        Some(UnsubscribeLink {
            message: MessageId(Uuid::from_bytes(*id)),
            recipient: RecipientKey(Uuid::from_bytes(*recipient)),
            list: str::from_utf8(list).ok()?.into(),
        })
    }
}

/// The end of an ID, where its random part is.
fn nonce(id: &[u8; 16]) -> Nonce {
    Nonce::assume_unique_for_key(std::array::from_fn(|index| id[index + 4]))
}

/// Gives an email the two headers, in place of any of its own, in each of its forms.
pub(crate) fn add_headers(content: &mut Content, url: &str) {
    let ours = [(LINK_HEADER, format!("<{url}>")), (ONE_CLICK_HEADER, "List-Unsubscribe=One-Click".to_owned())];
    let is_ours = |name: &str| ours.iter().any(|(own, _)| own.eq_ignore_ascii_case(name.trim()));
    content.headers.retain(|name, _| !is_ours(name));
    content.headers.extend(ours.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
    content.raw = content.raw.take().and_then(|mut raw| {
        let given = Part::read(raw.head.as_bytes()).ok()?.fields;
        let kept = given.iter().filter(|field| !is_ours(field.name)).map(|it| format!("{}:{}", it.name, it.value));
        let head = kept.chain(ours.iter().map(|(name, value)| format!("{name}: {value}\r\n"))).collect();
        Arc::make_mut(&mut raw).head = head;
        Some(raw)
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::message::content::RawMail;

    #[test]
    fn a_link_opens_only_whole_and_under_its_own_key() {
        let (key, other) = (LinkKey::new(&[1; 32]).unwrap(), LinkKey::new(&[2; 32]).unwrap());
        let link = UnsubscribeLink {
            message: MessageId(Uuid::from_u128(7)),
            recipient: RecipientKey::of_text("ana@example.com"),
            list: "ñ".repeat(ListName::LONGEST / 2).as_str().into(),
        };
        let url = key.url("https://notify.example.com", &link).unwrap();
        let token = url.strip_prefix("https://notify.example.com/v1/webhooks/unsubscribe/").unwrap();
        assert_eq!((key.open(token).as_ref(), other.open(token)), (Some(&link), None));
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(token).unwrap();
        assert!(!bytes.windows(16).any(|window| window == link.recipient.0.as_bytes()));
        for place in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[place] ^= 1;
            assert_eq!(key.open(&BASE64_URL_SAFE_NO_PAD.encode(changed)), None);
            assert_eq!(key.open(&BASE64_URL_SAFE_NO_PAD.encode(&bytes[..place])), None);
        }
    }

    #[test]
    fn our_headers_replace_a_mails_own_in_both_its_forms() {
        let head = "Subject: Hi\r\nlist-unsubscribe: <mailto:a@example.org>,\r\n <https://old>\r\nX-A:  b\r\n".into();
        let mut content = Content {
            headers: [("LIST-UNSUBSCRIBE".to_owned(), "<https://old>".to_owned())].into(),
            raw: Some(Arc::new(RawMail { head, body: b"Hi\r\n".to_vec() })),
            ..Content::default()
        };
        add_headers(&mut content, "https://new");
        assert_eq!(content.headers.values().collect::<Vec<_>>(), ["<https://new>", "List-Unsubscribe=One-Click"]);
        assert_eq!(
            content.raw.unwrap().head,
            "Subject: Hi\r\nX-A:  b\r\nList-Unsubscribe: <https://new>\r\n\
             List-Unsubscribe-Post: List-Unsubscribe=One-Click\r\n"
        );
    }
}

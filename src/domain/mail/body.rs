//! A mail's parts as a message's text, HTML and attachments.

use super::part::Part;
use crate::domain::message::checks;
use crate::domain::message::content::LONGEST_KEY;
use crate::domain::message::submission::{Attachment, NewMessage};
use crate::domain::text;

/// They prove nothing once the mail has been taken apart.
const SIGNATURES: [&str; 3] =
    ["application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"];

/// What taking a mail apart has shown.
pub(super) struct Legibility {
    /// False if a mail program could misread one of the parts as they stand.
    pub(super) readable: bool,
    /// A character set or an encoding that could not be decoded.
    pub(super) unsupported: Option<String>,
}

/// Fills in `message`.
pub(super) fn take_apart(leaves: &[Part<'_>], is_signed: bool, message: &mut NewMessage) -> Legibility {
    let (mut files, mut readable, mut unsupported) = (Vec::new(), true, None);
    for leaf in leaves.iter().filter(|leaf| !is_signed || !SIGNATURES.contains(&leaf.media_type.as_str())) {
        let is_shown = !leaf.is_attachment() && (leaves.len() == 1 || filename(leaf).is_none());
        let body = match leaf.media_type.as_str() {
            // Joined to the text, a footer would be lost on whoever reads the HTML.
            "text/plain" if is_shown && (message.text.is_none() || message.html.is_none()) => &mut message.text,
            "text/html" if is_shown => &mut message.html,
            _ => {
                files.extend((!is_shown || !leaf.body.trim_ascii().is_empty()).then_some(leaf));
                continue;
            }
        };
        let (text, labelled) = leaf.text();
        readable &= labelled;
        unsupported = unsupported.or_else(|| leaf.unsupported(true));
        match body {
            Some(earlier) => earlier.extend(["\n", &text]),
            None => *body = Some(text),
        }
    }
    for leaf in files {
        unsupported = unsupported.or_else(|| leaf.unsupported(false));
        // SMTP would change its line breaks.
        readable &= leaf.text_of("content-transfer-encoding").is_none_or(|name| !name.eq_ignore_ascii_case("binary"));
        let mut file = Attachment::new(name_for(leaf), content_type(leaf), &leaf.bytes());
        let id = leaf.field("content-id").map(|field| field.unfolded().trim_matches(['<', '>']).to_owned());
        // Some programs give every attachment an ID, and a provider would then hide it.
        file.content_id = id.filter(|id| {
            checks::is_content_id(id)
                && message.attachments.iter().all(|earlier| earlier.content_id.as_ref() != Some(id))
                && message.html.as_ref().is_some_and(|html| html.contains(id))
        });
        message.attachments.push(file);
    }
    Legibility { readable, unsupported }
}

fn filename(leaf: &Part<'_>) -> Option<String> {
    leaf.parameter("content-disposition", "filename").or_else(|| leaf.parameter("content-type", "name"))
}

fn name_for(leaf: &Part<'_>) -> String {
    let given = filename(leaf).map(|name| text::tidy(&name, usize::MAX)).filter(|name| !name.trim().is_empty());
    match (given, leaf.media_type.split_once('/').unwrap_or_default()) {
        // The end says what kind of file it is.
        (Some(name), _) => name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_KEY))..].to_owned(),
        (_, ("text", "calendar")) => "invite.ics".to_owned(),
        (_, ("text", "plain")) => "attachment.txt".to_owned(),
        (_, ("message", "rfc822")) => "message.eml".to_owned(),
        (_, (_, kind)) if (1..=4).contains(&kind.len()) && kind.chars().all(char::is_alphanumeric) => {
            format!("attachment.{kind}")
        }
        _ => "attachment".to_owned(),
    }
}

/// Blank if it is none that can be written, and then the name decides.
fn content_type(leaf: &Part<'_>) -> String {
    let parameter = |name| Some(format!("; {name}={}", leaf.parameter("content-type", name)?));
    let whole = leaf.media_type.clone() + &["charset", "method"].into_iter().filter_map(parameter).collect::<String>();
    let fits = |kind: &String| kind.len() <= LONGEST_KEY && checks::is_media_type(kind);
    [whole, leaf.media_type.clone()].into_iter().find(fits).unwrap_or_default()
}

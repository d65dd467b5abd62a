//! What kind of file a message's media is. Remito never fetches it, so only its name can tell.

use crate::domain::message::submission::Media;

/// The kinds that WhatsApp tells apart. A file that it cannot show or play is a document.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MediaKind {
    Image,
    Video,
    Audio,
    Document,
}

impl MediaKind {
    /// By the extension of its `filename`, or else of its URL's path.
    pub(crate) fn of(media: &Media) -> Self {
        let url = url::Url::parse(&media.url).ok();
        let names = media.filename.as_deref().into_iter().chain(url.as_ref().map(url::Url::path));
        match names.filter_map(extension).next().unwrap_or_default().to_ascii_lowercase().as_str() {
            "jpg" | "jpeg" | "png" => Self::Image,
            "mp4" | "3gp" | "3gpp" => Self::Video,
            "aac" | "amr" | "m4a" | "mp3" | "ogg" | "opus" => Self::Audio,
            _ => Self::Document,
        }
    }
}

fn extension(name: &str) -> Option<&str> {
    let (_, end) = name.trim().rsplit_once('.')?;
    (end.bytes().all(|byte| byte.is_ascii_alphanumeric()) && end.contains(char::is_alphabetic)).then_some(end)
}

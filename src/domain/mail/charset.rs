//! The character sets of mail, which old programs often name wrongly or not at all.

use std::borrow::Cow;

use mail_parser::decoders::charsets::map::charset_decoder;

use crate::domain::text;

/// Windows' names for sets that the library knows by others.
pub(super) const ALIASES: [(&str, &str); 4] =
    [("cp932", "shift_jis"), ("cp936", "gbk"), ("cp949", "euc-kr"), ("cp950", "big5")];

/// `None` for UTF-8, and for a set that is not known.
pub(super) fn labelled(bytes: &[u8], name: &str) -> Option<String> {
    let name = ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map_or(name, |(_, usual)| usual);
    charset_decoder(name.as_bytes()).filter(|_| !is_unsupported(name)).map(|decode| decode(bytes))
}

/// Whether this names a real set that cannot be read here, and is not just a wrong label.
pub(super) fn is_unsupported(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let is_code_page = ["cp", "ibm"].iter().any(|start| name.starts_with(start));
    ["iso-2022-kr", "iso-2022-cn", "hz-gb-2312"].iter().any(|start| name.starts_with(start))
        || is_code_page && charset_decoder(name.as_bytes()).is_none() && ALIASES.iter().all(|(alias, _)| *alias != name)
}

/// Text that names no set is UTF-8 if it mostly reads so, or else in `likely`, which for an old system is Windows-1252.
pub(crate) fn unlabelled<'a>(bytes: &'a [u8], likely: Option<&str>) -> Cow<'a, str> {
    let evidence = |chunk: std::str::Utf8Chunk<'_>| {
        chunk.valid().chars().filter(|c| !c.is_ascii()).count() as isize - chunk.invalid().len() as isize
    };
    let named = |name| labelled(bytes, name).map(Cow::from);
    match str::from_utf8(bytes) {
        Ok(text) if text.contains("\x1b$B") => named("iso-2022-jp").unwrap_or(text.into()),
        Ok(text) => text.into(),
        Err(_) => likely.and_then(named).unwrap_or_else(|| match bytes.utf8_chunks().map(evidence).sum() {
            0.. => text::decode(bytes),
            _ => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0,
        }),
    }
}

/// The first set that the start of some text names, as a multipart body or a page of HTML does.
pub(super) fn first_named(text: &[u8]) -> Option<String> {
    let start = text::decode(&text[..text.len().min(4096)]).to_ascii_lowercase();
    let name = start.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
    name.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next().map(str::to_owned)
}

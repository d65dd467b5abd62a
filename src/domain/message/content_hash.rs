//! `content_sha256`. Users work it out for themselves from the manual, so the bytes must never change.

use std::io::{self, Write};

use sha2::{Digest, Sha256};

use crate::domain::message::content::Content;
use crate::domain::message::submission::{Attachment, Template, numbers};

#[derive(Default)]
struct PartHasher(Sha256);

impl Write for PartHasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl PartHasher {
    /// The length keeps one part's bytes from passing for another part.
    fn add(&mut self, name: &str, bytes: Option<impl AsRef<[u8]>>) {
        let Some(bytes) = bytes else { return };
        self.0.update(format!("{name} {}\n", bytes.as_ref().len()));
        self.0.update(bytes);
        self.0.update("\n");
    }

    /// The facade has checked its base64.
    fn add_attachment(&mut self, file: &Attachment) {
        self.add("filename", Some(&file.filename));
        self.0.update(format!("attachment {}\n", file.size()));
        let _ = file.write_bytes(self);
        self.0.update("\n");
    }

    fn add_template(&mut self, Template { name, language, variables }: &Template) {
        let mut variables = variables.clone();
        variables.sort_all_objects();
        self.add("template", Some(name));
        self.add("language", language.as_ref());
        self.add("variables", (!variables.is_null()).then(|| numbers::to_json(&variables)));
    }
}

/// In hexadecimal.
pub(crate) fn sha256(content: &Content) -> String {
    let mut parts = PartHasher::default();
    parts.add("subject", content.subject.as_ref());
    parts.add("text", content.text.as_ref());
    parts.add("html", content.html.as_ref());
    content.attachments.iter().for_each(|file| parts.add_attachment(file));
    for media in &content.media {
        parts.add("media", Some(&media.url));
    }
    content.template.iter().for_each(|template| parts.add_template(template));
    for (provider, template) in content.provider_templates() {
        parts.add("provider", Some(provider.as_str()));
        parts.add_template(template);
    }
    hex::encode(parts.0.finalize())
}

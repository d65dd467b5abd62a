//! Turning a submission that names a template file into what will be sent.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use crate::domain::ids::ProviderName;
use crate::domain::message::submission::{FieldError, NewMessage, Template};
use crate::domain::vocabulary::Channel;

/// The template files. They were read at the start, so the same request always gives the same text.
pub(crate) trait Templates: Debug + Send + Sync {
    fn has(&self, name: &str) -> bool;

    /// In the order of their names.
    fn outlines(&self) -> Vec<Outline>;

    /// `None` if the template says nothing on this channel.
    fn render(&self, template: &Template, channel: Channel, wanted: Wanted) -> Result<Option<Rendering>, FieldError>;
}

/// What a template offers and asks for, in all its files together.
#[derive(Debug)]
pub(crate) struct Outline {
    pub(crate) name: String,
    pub(crate) languages: Vec<String>,
    pub(crate) channels: BTreeSet<Channel>,
    pub(crate) variables: BTreeSet<String>,
}

/// The parts to render. A variable that only another part uses need not be given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted {
    pub(crate) subject: bool,
    /// The text, the HTML and the providers' own templates, which must all say the same.
    pub(crate) body: bool,
}

/// What a template says on one channel. A part that came out blank is `None`.
#[derive(Debug)]
pub(crate) struct Rendering {
    pub(crate) subject: Option<String>,
    pub(crate) text: Option<String>,
    pub(crate) html: Option<String>,
    pub(crate) rendered: Rendered,
}

/// What a message keeps of a rendering, besides its subject and bodies.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rendered {
    pub(crate) name: String,
    /// That of the file which was used.
    pub(crate) language: String,
    /// What each of these WhatsApp providers is sent, in place of the text.
    pub(crate) providers: BTreeMap<ProviderName, Template>,
}

/// Whether a message may still be rendered.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Stage {
    #[default]
    Submitted,
    /// It is made from stored content, and says what that said, whatever the files say now.
    Final(Option<Rendered>),
}

impl NewMessage {
    pub(crate) fn has_template(&self) -> bool {
        self.template.is_some() || matches!(&self.stage, Stage::Final(Some(it)) if !it.providers.is_empty())
    }
}

/// Fills in the subject and the body from the file that the message names, unless it has its own.
/// A name with no file stays, for the provider.
pub(crate) fn render(m: &mut NewMessage, templates: Option<&dyn Templates>) -> Result<Option<Rendered>, FieldError> {
    if let Stage::Final(rendered) = &mut m.stage {
        return Ok(rendered.take());
    }
    let Some(templates) = templates else { return Ok(None) };
    let Some(template) = m.template.take_if(|template| templates.has(&template.name)) else { return Ok(None) };
    let channel = m.channel;
    let wanted = Wanted {
        subject: channel == Channel::Email && m.subject.is_none(),
        body: m.text.is_none() && m.html.is_none(),
    };
    if !wanted.subject && !wanted.body {
        return Ok(None);
    }
    let Some(Rendering { subject, text, html, rendered }) = templates.render(&template, channel, wanted)? else {
        return if wanted.body { Err(no_section(channel)) } else { Ok(None) };
    };
    if wanted.body {
        if text.is_none() && html.is_none() && rendered.providers.is_empty() {
            return Err(FieldError::new("template.variables", "leave the template with nothing to say"));
        }
        (m.text, m.html) = (text, html);
    }
    m.subject = m.subject.take().or(subject);
    Ok(Some(rendered))
}

pub(crate) fn no_section(channel: Channel) -> FieldError {
    FieldError::new("template.name", format!("names a template that has no [{channel}] section"))
}

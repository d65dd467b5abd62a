//! The templates, and what one would send with some sample values.

use askama::Template;
use serde_json::Value;

use crate::console::failure::Failure;
use crate::console::mail_frame;
use crate::console::visit::{PageResult, Visit};
use crate::domain::message::rendering::{Outline, Rendering};
use crate::domain::message::segments::{first_unicode, segments};
use crate::domain::message::submission::{self, FieldError, numbers};
use crate::domain::vocabulary::Channel;
use crate::service::OutboxError;

#[derive(Template)]
#[template(path = "templates.html")]
struct TemplatesPage<'a> {
    v: &'a Visit,
    templates: Vec<Outline>,
}

#[derive(Template)]
#[template(path = "template.html")]
struct PreviewPage<'a> {
    v: &'a Visit,
    outline: Outline,
    previews: Vec<(Channel, Result<Rendering, FieldError>)>,
}

impl PreviewPage<'_> {
    fn value_of(&self, variable: &str) -> &str {
        self.v.field(&field_of(variable)).unwrap_or_default()
    }

    /// The variable that an error is about, if it was given no value.
    fn lacks<'a>(&self, error: &'a FieldError) -> Option<&'a str> {
        let variable = error.field().strip_prefix("template.variables.")?.split(['.', '[']).next()?;
        (self.outline.variables.contains(variable) && self.value_of(variable).is_empty()).then_some(variable)
    }

    fn length(&self, sms: &str) -> String {
        let length = self.v.t("template-sms").count(&(segments(sms) as u64));
        first_unicode(sms).map_or(length.clone(), |it| length.part("unicode").with("character", it)).to_string()
    }

    /// The query of the frame, which shows the same values.
    fn query(&self) -> &str {
        self.v.here.split_once('?').map_or("", |(_, query)| query)
    }
}

fn field_of(variable: &str) -> String {
    format!("var.{variable}")
}

fn outline(v: &Visit) -> Result<Outline, Failure> {
    let is_meant =
        |outline: &Outline| v.field("name").is_some_and(|name| name.to_lowercase() == outline.name.to_lowercase());
    v.outbox.templates(v.caller()?)?.into_iter().find(is_meant).ok_or(Failure::NO_SUCH_PAGE)
}

/// A value that is JSON is taken as that, so that numbers and lists can be tried. Any other is text,
/// as is a number such as `1.10`, which would not be written back as it was typed.
fn preview(v: &Visit, outline: &Outline, channel: Channel) -> Result<Result<Rendering, FieldError>, Failure> {
    let given = |variable: &String| {
        let text = v.field(&field_of(variable))?;
        let as_typed = |value: &Value| !value.is_number() || numbers::to_json(value) == text;
        Some((variable.clone(), numbers::parse(text).ok().filter(as_typed).unwrap_or_else(|| text.into())))
    };
    let variables = Value::Object(outline.variables.iter().filter_map(given).collect());
    let template = submission::Template { name: outline.name.clone(), language: v.parsed("language")?, variables };
    match v.outbox.preview_template(v.caller()?, template, channel) {
        Ok(rendering) => Ok(Ok(rendering)),
        Err(OutboxError::Invalid(error)) => Ok(Err(error)),
        Err(error) => Err(error.into()),
    }
}

pub(in crate::console) async fn list(v: Visit) -> PageResult {
    v.render(&TemplatesPage { v: &v, templates: v.outbox.templates(v.caller()?)? })
}

pub(in crate::console) async fn show(v: Visit) -> PageResult {
    let outline = outline(&v)?;
    let previews = outline.channels.iter().map(|channel| Ok((*channel, preview(&v, &outline, *channel)?)));
    let previews = previews.collect::<Result<_, Failure>>()?;
    v.render(&PreviewPage { v: &v, outline, previews })
}

pub(in crate::console) async fn html(v: Visit) -> PageResult {
    let html = preview(&v, &outline(&v)?, Channel::Email)?.ok().and_then(|rendering| rendering.html);
    Ok(mail_frame::response(&html.ok_or(Failure::NO_SUCH_PAGE)?))
}

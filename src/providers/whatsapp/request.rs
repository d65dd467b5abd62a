//! The body of a request to send.

use serde_json::{Value, json};

use crate::domain::message::media::MediaKind;
use crate::domain::message::submission::{Media, Template};
use crate::domain::message::variables::{by_position, is_typed};
use crate::providers::json::{compact, filling, list, text};
use crate::providers::{Outgoing, options};

/// The fields that are not for `provider_options`. Those from `status` on would make it another call altogether.
pub(super) const RESERVED: &str = "to recipient recipient_type from messaging_product biz_opaque_callback_data type text.body template \
    image video audio document sticker location contacts interactive reaction \
    status message_id id ids method batch access_token";

pub(super) fn body(message: &Outgoing) -> Value {
    let content = &message.content;
    let (kind, fields) = match (&content.template, content.media.first()) {
        (Some(template), media) => ("template", filled(template, media)),
        (None, Some(media)) => linked(media, content.text.as_deref()),
        (None, None) => ("text", json!({"body": content.text})),
    };
    let ours = json!({
        "messaging_product": "whatsapp",
        "recipient_type": "individual",
        "to": message.to.address(),
        "type": kind,
        kind: fields,
        "biz_opaque_callback_data": message.id,
    });
    let mut body = options::merged(ours, &message.options);
    // An option such as `text.preview_url` would leave a text with no body, which Meta refuses.
    if kind != "text" {
        body["text"] = Value::Null;
    }
    compact(body)
}

/// Its type, and the object of that name.
fn linked(media: &Media, caption: Option<&str>) -> (&'static str, Value) {
    let (kind, filename) = match MediaKind::of(media) {
        MediaKind::Image => ("image", None),
        MediaKind::Video => ("video", None),
        MediaKind::Audio => ("audio", None),
        MediaKind::Document => ("document", media.filename.as_deref()),
    };
    (kind, compact(json!({"link": media.url, "caption": caption, "filename": filename})))
}

/// Media is the template's header, and variables fill its body. One that is a whole component goes beside
/// the body, which is how a login code reaches its copy button.
fn filled(template: &Template, media: Option<&Media>) -> Value {
    let unnamed = |variable| (None, variable);
    let variables: Vec<_> = match &template.variables {
        Value::Object(named) => match by_position(named) {
            Some(in_order) => in_order.into_iter().map(unnamed).collect(),
            None => named.iter().map(|(name, variable)| (Some(name.as_str()), variable)).collect(),
        },
        listed => list(listed).iter().map(unnamed).collect(),
    };
    let (components, variables): (Vec<_>, Vec<_>) = variables.into_iter().partition(|(_, it)| is_component(it));
    let parameters: Vec<_> = variables.into_iter().map(|(name, variable)| parameter(name, variable)).collect();
    let header = media.map(|media| linked(media, None));
    let header = header.map(|(kind, link)| json!({"type": "header", "parameters": [{"type": kind, kind: link}]}));
    let body = (!parameters.is_empty()).then(|| json!({"type": "body", "parameters": parameters}));
    let components: Vec<_> = header.iter().chain(&body).chain(components.into_iter().map(|(_, it)| it)).collect();
    compact(json!({"name": template.name, "language": {"code": template.language}, "components": components}))
}

fn is_component(variable: &Value) -> bool {
    matches!(text(&variable["type"]), "header" | "button" | "carousel")
        || is_typed(variable) && variable["parameters"].is_array()
}

fn parameter(name: Option<&str>, variable: &Value) -> Value {
    let mut parameter =
        if is_typed(variable) { variable.clone() } else { json!({"type": "text", "text": filling(variable)}) };
    if let Some(name) = name {
        parameter["parameter_name"] = name.into();
    }
    parameter
}

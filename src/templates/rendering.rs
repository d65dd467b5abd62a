//! Choosing a template's language, and filling in one channel's section.

use minijinja::Value;
use serde_json::{Map, Value as Json};

use super::definition::{ProviderTemplate, Section, Variable};
use super::engine::{Engine, Part};
use super::{Catalog, Entry, filters, render_error};
use crate::domain::message::language::Language;
use crate::domain::message::rendering::{Outline, Rendered, Rendering, Templates, Wanted};
use crate::domain::message::submission::numbers::long_number;
use crate::domain::message::submission::{FieldError, Template};
use crate::domain::vocabulary::Channel;

/// For all the parts of one message.
const LARGEST_RENDERING: usize = 512 * 1024;

struct Choice<'a> {
    section: &'a Section,
    /// The file's.
    language: &'a Language,
    /// The one that led to the file. It may add a region, which decides how dates and amounts are written.
    locale: Language,
}

impl Templates for Catalog {
    fn has(&self, name: &str) -> bool {
        self.entry(name).is_some()
    }

    fn outlines(&self) -> Vec<Outline> {
        let outline = |entry: &Entry| {
            let sections = || entry.languages.values().flatten();
            let parts = sections().flat_map(|(_, section)| section.parts());
            let variables = parts.filter_map(|part| self.engine.variables.get(&part.key)).flatten();
            Outline {
                name: entry.name.clone(),
                languages: entry.languages.keys().map(ToString::to_string).collect(),
                channels: sections().map(|(channel, _)| *channel).collect(),
                variables: variables.cloned().collect(),
            }
        };
        self.templates.values().map(outline).collect()
    }

    fn render(&self, template: &Template, channel: Channel, wanted: Wanted) -> Result<Option<Rendering>, FieldError> {
        let Some(entry) = self.entry(&template.name) else { return Ok(None) };
        let Some(Choice { section, language, locale }) = self.choose(entry, template, channel)? else {
            return Ok(None);
        };
        let mut filler = Filler { engine: &self.engine, variables: context(&template.variables, &locale)?, bytes: 0 };
        let mut fill = |part: &Option<Part>, wanted| {
            let filled = part.as_ref().filter(|_| wanted).map(|part| filler.fill(part)).transpose();
            filled.map(|text| text.filter(|text| !text.trim().is_empty()))
        };
        let subject = fill(&section.subject, wanted.subject)?.as_deref().and_then(on_one_line);
        let (text, html) = (fill(&section.text, wanted.body)?, fill(&section.html, wanted.body)?);
        let providers = section.providers.iter().filter(|_| wanted.body);
        let providers = providers.map(|(provider, own)| Ok((provider.clone(), filler.template(own, language)?)));
        let providers = providers.collect::<Result<_, FieldError>>()?;
        let rendered = Rendered { name: entry.name.clone(), language: language.to_string(), providers };
        Ok(Some(Rendering { subject, text, html, rendered }))
    }
}

impl Catalog {
    /// The first file that has the channel, so that a region's file need hold only what differs there.
    fn choose<'a>(
        &self,
        entry: &'a Entry,
        template: &Template,
        channel: Channel,
    ) -> Result<Option<Choice<'a>>, FieldError> {
        let fault = |problem: String| FieldError::new("template.language", problem);
        let asked = template.language.as_deref().filter(|text| !text.trim().is_empty());
        let asked = asked.map(str::parse::<Language>).transpose().map_err(|error| fault(error.to_string()))?;
        for locale in asked.into_iter().chain([self.default_language.clone()]) {
            let mut files = locale.with_broader().filter_map(|tag| entry.languages.get_key_value(&tag));
            if let Some((language, section)) = files.find_map(|(tag, file)| Some((tag, file.get(&channel)?))) {
                return Ok(Some(Choice { section, language, locale }));
            }
        }
        let others = entry.languages.iter().filter(|(_, file)| file.contains_key(&channel));
        match others.map(|(tag, _)| tag.as_str()).collect::<Vec<_>>().join(", ") {
            others if others.is_empty() => Ok(None),
            others => Err(fault(format!("must be one in which the template has [{channel}]: {others}"))),
        }
    }
}

struct Filler<'a> {
    engine: &'a Engine,
    variables: Value,
    bytes: usize,
}

impl Filler<'_> {
    fn fill(&mut self, part: &Part) -> Result<String, FieldError> {
        let rendered = self.engine.render(part, &self.variables);
        let mut text = rendered.map_err(|error| render_error::explain(self.engine, part, &self.variables, &error))?;
        self.bytes += text.len();
        if self.bytes > LARGEST_RENDERING {
            return Err(FieldError::new(
                "template.variables",
                "make the message larger than the 512 KB that a template may",
            ));
        }
        // No variable has one, but an escape in the file can.
        text.retain(|c| c != '\0');
        Ok(text)
    }

    fn template(&mut self, own: &ProviderTemplate, language: &Language) -> Result<Template, FieldError> {
        Ok(Template {
            name: own.name.clone(),
            language: Some(own.language.clone().unwrap_or_else(|| language.as_str().replace('-', "_"))),
            variables: own.variables.as_ref().map(|it| self.variable(it)).transpose()?.unwrap_or_default(),
        })
    }

    fn variable(&mut self, variable: &Variable) -> Result<Json, FieldError> {
        match variable {
            Variable::Text(part) => self.fill(part).map(Json::from),
            Variable::Literal(value) => Ok(value.clone()),
            Variable::List(items) => items.iter().map(|item| self.variable(item)).collect(),
            Variable::Table(fields) => fields.iter().map(|(name, it)| Ok((name.clone(), self.variable(it)?))).collect(),
        }
    }
}

/// A subject with a space for each line break, so that no value can start another header.
fn on_one_line(subject: &str) -> Option<String> {
    let lines = subject.split(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')).map(str::trim);
    Some(lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")).filter(|line| !line.is_empty())
}

fn context(variables: &Json, locale: &Language) -> Result<Value, FieldError> {
    // PHP writes an empty object as a list.
    if variables.as_array().is_some_and(|list| !list.is_empty()) {
        return Err(FieldError::new("template.variables", "must be given by name for a template file, as an object"));
    }
    let given = variables.as_object().into_iter().flat_map(fields);
    Ok(Value::from_pairs(given.chain([(filters::LANGUAGE, Value::from(locale.as_str()))])))
}

/// A null is left out, so that it counts as missing.
fn fields(object: &Map<String, Json>) -> impl Iterator<Item = (&str, Value)> {
    object.iter().filter(|(_, json)| !json.is_null()).map(|(name, json)| (name.as_str(), value(json)))
}

/// The JSON reader limits how deep this goes.
fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(value) => Value::from(*value),
        Json::Number(number) => number.as_i128().map_or_else(|| Value::from(number.as_f64()), Value::from),
        Json::String(text) => Value::from(text),
        Json::Array(items) => items.iter().map(value).collect(),
        Json::Object(object) => long_number(object).map_or_else(|| Value::from_pairs(fields(object)), Value::from),
    }
}

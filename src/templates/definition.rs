//! What a `LANGUAGE.toml` file says. It is read from the parser's own tree, which knows the line of each value.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::compiler::Compiler;
use super::engine::{Escaping, Part};
use super::fault::{Fault, Origin, line_at};
use crate::domain::ids::ProviderName;
use crate::domain::vocabulary::Channel;

pub(super) type Definition = BTreeMap<Channel, Section>;

#[derive(Default)]
pub(super) struct Section {
    pub(super) subject: Option<Part>,
    pub(super) text: Option<Part>,
    pub(super) html: Option<Part>,
    pub(super) providers: BTreeMap<ProviderName, ProviderTemplate>,
}

pub(super) struct ProviderTemplate {
    pub(super) name: String,
    pub(super) language: Option<String>,
    pub(super) variables: Option<Variable>,
}

/// The shape is the file's, so a value can only ever become one string in it.
pub(super) enum Variable {
    Text(Part),
    Literal(serde_json::Value),
    List(Vec<Variable>),
    Table(Vec<(String, Variable)>),
}

impl Section {
    /// All its Jinja text.
    pub(super) fn parts(&self) -> Vec<&Part> {
        let own = [&self.subject, &self.text, &self.html].into_iter().flatten();
        own.chain(self.providers.values().flat_map(|it| &it.variables).flat_map(Variable::parts)).collect()
    }
}

impl Variable {
    fn parts(&self) -> Vec<&Part> {
        match self {
            Self::Text(part) => vec![part],
            Self::Literal(_) => Vec::new(),
            Self::List(items) => items.iter().flat_map(Self::parts).collect(),
            Self::Table(fields) => fields.iter().flat_map(|(_, field)| field.parts()).collect(),
        }
    }
}

type Node<'a> = Spanned<DeValue<'a>>;

struct Reader<'a> {
    file: &'a str,
    text: &'a str,
    compiler: &'a mut Compiler,
}

pub(super) fn read(file: &str, text: &str, compiler: &mut Compiler) -> Result<Definition, Fault> {
    let top = DeTable::parse(text)
        .map_err(|error| Fault::at(file, line_at(text, error.span().map_or(0, |span| span.start)), error.message()))?;
    let (mut reader, mut definition) = (Reader { file, text, compiler }, Definition::new());
    for (key, node) in top.get_ref() {
        let unknown = |_| reader.fault(key, format!("unknown section `{key}`; expected [email], [sms] or [whatsapp]"));
        let channel = key.get_ref().parse().map_err(unknown)?;
        if definition.insert(channel, reader.section(channel, node)?).is_some() {
            return Err(reader.fault(key, format!("[{channel}] is there twice")));
        }
    }
    match definition.is_empty() {
        true => Err(Fault::at(file, 1, "has no [email], [sms] or [whatsapp] section")),
        false => Ok(definition),
    }
}

impl Reader<'_> {
    fn line<T>(&self, at: &Spanned<T>) -> usize {
        line_at(self.text, at.span().start)
    }

    fn fault<T>(&self, at: &Spanned<T>, problem: impl ToString) -> Fault {
        Fault::at(self.file, self.line(at), problem)
    }

    /// With `known` empty, any key will do.
    fn table<'n, 'i>(&self, name: &str, node: &'n Node<'i>, known: &[&str]) -> Result<&'n DeTable<'i>, Fault> {
        let table = node.get_ref().as_table().ok_or_else(|| self.fault(node, format!("{name} must be a table")))?;
        match table.keys().find(|key| !known.is_empty() && !known.contains(&key.get_ref().as_ref())) {
            Some(key) => {
                Err(self.fault(key, format!("unknown key `{key}` in [{name}]; expected {}", known.join(", "))))
            }
            None => Ok(table),
        }
    }

    fn string<'n>(&self, node: &'n Node<'_>) -> Result<&'n str, Fault> {
        node.get_ref().as_str().ok_or_else(|| self.fault(node, "expected text in quotes"))
    }

    fn part(&mut self, node: &Node<'_>, escaping: Escaping) -> Result<Part, Fault> {
        let origin = Origin::string(self.file, self.line(node), self.text.get(node.span()).unwrap_or_default());
        self.compiler.add_string(self.string(node)?, origin, escaping)
    }

    fn section(&mut self, channel: Channel, node: &Node<'_>) -> Result<Section, Fault> {
        let (known, needed): (&[_], _) = match channel {
            Channel::Email => (&["subject", "text", "html", "html_file"], "text, html or html_file"),
            Channel::Sms => (&["text"], "text"),
            Channel::Whatsapp => (&["text", "providers"], "text, or a [whatsapp.providers.NAME] table"),
        };
        let table = self.table(channel.as_str(), node, known)?;
        let mut part = |key: &str, escaping| table.get(key).map(|node| self.part(node, escaping)).transpose();
        let mut section = Section {
            subject: part("subject", Escaping::None)?,
            text: part("text", Escaping::None)?,
            html: part("html", Escaping::Html)?,
            ..Section::default()
        };
        if let Some(node) = table.get("html_file") {
            if section.html.is_some() {
                return Err(self.fault(node, "give html or html_file, not both"));
            }
            section.html = Some(self.compiler.add_html_file(self.string(node)?, self.file, self.line(node))?);
        }
        if let Some(node) = table.get("providers") {
            for (name, node) in self.table("whatsapp.providers", node, &[])? {
                let template = self.provider_template(&format!("whatsapp.providers.{name}"), node)?;
                section.providers.insert(name.get_ref().as_ref().into(), template);
            }
        }
        match section.text.is_none() && section.html.is_none() && section.providers.is_empty() {
            true => Err(self.fault(node, format!("[{channel}] needs {needed}"))),
            false => Ok(section),
        }
    }

    fn provider_template(&mut self, heading: &str, node: &Node<'_>) -> Result<ProviderTemplate, Fault> {
        let table = self.table(heading, node, &["name", "language", "variables"])?;
        let word = |node| match self.string(node)?.trim() {
            word if word.is_empty() || word.contains(|c: char| c == '{' || c.is_control()) => {
                Err(self.fault(node, "expected a name or a code as the provider has it; only variables are rendered"))
            }
            word => Ok(word.to_owned()),
        };
        let name = word(table.get("name").ok_or_else(|| self.fault(node, format!("[{heading}] needs a name")))?)?;
        let language = table.get("language").map(word).transpose()?;
        let variables = table.get("variables");
        if let Some(node) = variables.filter(|node| !node.get_ref().is_array() && !node.get_ref().is_table()) {
            return Err(self.fault(node, "variables must be a list or a table"));
        }
        Ok(ProviderTemplate { name, language, variables: variables.map(|node| self.variable(node)).transpose()? })
    }

    /// The parser limits how deep this goes.
    fn variable(&mut self, node: &Node<'_>) -> Result<Variable, Fault> {
        let literal = match node.get_ref() {
            DeValue::String(_) => return self.part(node, Escaping::None).map(Variable::Text),
            DeValue::Array(items) => {
                return items.iter().map(|item| self.variable(item)).collect::<Result<_, _>>().map(Variable::List);
            }
            DeValue::Table(table) => {
                let fields = table.iter().map(|(key, node)| Ok((key.to_string(), self.variable(node)?)));
                return fields.collect::<Result<_, _>>().map(Variable::Table);
            }
            DeValue::Boolean(value) => Some((*value).into()),
            DeValue::Integer(number) => i64::from_str_radix(number.as_str(), number.radix()).ok().map(Into::into),
            DeValue::Float(_) | DeValue::Datetime(_) => None,
        };
        literal.map(Variable::Literal).ok_or_else(|| self.fault(node, "expected text in quotes"))
    }
}

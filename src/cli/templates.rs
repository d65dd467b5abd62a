//! `remito templates`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::output::{Output, counted, remark, table_or};
use crate::config::{Config, TemplateSettings};
use crate::domain::ids::ProviderName;
use crate::domain::message::rendering::{self, Rendering, Templates, Wanted};
use crate::domain::message::segments::{first_unicode, segments};
use crate::domain::message::submission::{Template, numbers};
use crate::domain::vocabulary::Channel;
use crate::templates::{Catalog, Summary};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// The folder of templates [default: the templates.dir setting]
    #[arg(long, global = true, value_name = "FOLDER")]
    dir: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Check every template as a start would, and list them
    Check,
    /// Show what a template would send, and how many segments its SMS takes
    Render(RenderArguments),
}

#[derive(clap::Args)]
struct RenderArguments {
    /// The name of its folder
    name: String,
    /// email, sms or whatsapp [default: each that it has]
    #[arg(long)]
    channel: Option<Channel>,
    /// Such as es_MX [default: the templates.default_language setting]
    #[arg(long, alias = "template-language")]
    language: Option<String>,
    /// name=Ana, or a JSON object; may be repeated
    #[arg(long, aliases = ["var", "variables", "template-variable"], value_name = "NAME=VALUE")]
    variable: Vec<String>,
}

/// One channel's rendering.
#[derive(Serialize)]
struct ShownRendering {
    channel: Channel,
    language: String,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
    provider_templates: BTreeMap<ProviderName, Template>,
    segments: Option<usize>,
    encoding: Option<&'static str>,
}

pub(super) fn run(Arguments { dir, command }: Arguments, config: &Config, output: Output) -> anyhow::Result<()> {
    let settings = match (dir, config.settings.templates.clone()) {
        (Some(dir), settings) => TemplateSettings { dir, ..settings.unwrap_or_default() },
        (None, settings) => settings.context("the settings have no [templates] table; add one, or give --dir")?,
    };
    let catalog = match Catalog::load(&settings) {
        Ok(catalog) => catalog,
        Err(faults) => {
            faults.iter().for_each(remark);
            bail!("{} to fix", counted(faults.len() as u64, "fault"));
        }
    };
    match command {
        Command::Check => check(&catalog, config, output),
        Command::Render(preview) => render(&catalog, preview, output),
    }
}

fn check(catalog: &Catalog, config: &Config, output: Output) -> anyhow::Result<()> {
    let (files, warnings) = (catalog.summaries().collect::<Vec<_>>(), catalog.warnings(config));
    warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
    let row = |file: &Summary| {
        let channels: Vec<_> = file.channels.iter().map(|channel| channel.as_str()).collect();
        [file.name.clone(), file.language.clone(), channels.join(", "), file.providers.join(", ")]
    };
    output.show(&json!({"templates": files, "warnings": warnings}), |_| {
        let header = ["TEMPLATE", "LANGUAGE", "CHANNELS", "PROVIDERS' OWN"];
        table_or("There are no templates. Each is a file NAME/LANGUAGE.toml.", header, files.iter().map(row))
    })
}

fn render(catalog: &Catalog, preview: RenderArguments, output: Output) -> anyhow::Result<()> {
    let RenderArguments { name, channel, language, variable } = preview;
    ensure!(catalog.has(&name), "there is no template {name}; `remito templates check` lists them");
    let template = Template { name, language, variables: variables(&variable)? };
    let mut shown = Vec::new();
    for each in Channel::ALL.iter().copied().filter(|each| channel.is_none_or(|asked| asked == *each)) {
        match catalog.render(&template, each, Wanted { subject: true, body: true })? {
            Some(Rendering { text: None, html: None, rendered, .. }) if rendered.providers.is_empty() => {
                bail!("these variables leave [{each}] with nothing to say")
            }
            Some(rendering) => shown.push(ShownRendering::new(each, rendering)),
            None if channel.is_some() => return Err(rendering::no_section(each).into()),
            None => {}
        }
    }
    output.show(&json!({"name": template.name, "renderings": shown}), |_| {
        shown.iter().map(ShownRendering::readable).collect::<Vec<_>>().join("\n\n")
    })
}

fn variables(flags: &[String]) -> anyhow::Result<Value> {
    const EXPECTED: &str = "--variable: expected NAME=VALUE, or a JSON object";
    let mut variables = Map::new();
    for flag in flags {
        if flag.trim_start().starts_with('{') {
            variables.extend(numbers::parse(flag).context(EXPECTED)?.as_object().cloned().unwrap_or_default());
        } else {
            let (name, value) = flag.split_once('=').context(EXPECTED)?;
            // As in `send`, an empty value is one that was not given.
            variables.insert(name.trim().to_owned(), Some(value).filter(|value| !value.trim().is_empty()).into());
        }
    }
    Ok(variables.into())
}

impl ShownRendering {
    fn new(channel: Channel, Rendering { subject, text, html, rendered }: Rendering) -> Self {
        let sms = text.as_deref().filter(|_| channel == Channel::Sms);
        let (segments, encoding) = (sms.map(segments), sms.map(|sms| first_unicode(sms).map_or("GSM-7", |_| "UCS-2")));
        let (language, provider_templates) = (rendered.language, rendered.providers);
        Self { channel, language, subject, text, html, provider_templates, segments, encoding }
    }

    fn readable(&self) -> String {
        let mut heading = format!("[{}] {}", self.channel, self.language);
        if let (Some(segments), Some(encoding), Some(text)) = (self.segments, self.encoding, &self.text) {
            let why = first_unicode(text).map_or_else(String::new, |c| format!(" because of {c:?}"));
            let (segments, length) =
                (counted(segments as u64, "segment"), counted(text.chars().count() as u64, "character"));
            heading = format!("{heading}: {segments}, {length}, {encoding}{why}");
        }
        let subject = self.subject.iter().map(|subject| format!("Subject: {subject}"));
        let html = self.html.iter().map(|html| format!("HTML:\n{html}"));
        let own = self.provider_templates.iter().map(|(provider, Template { name, language, variables })| {
            let variables = if variables.is_null() { String::new() } else { format!(" {variables}") };
            format!("Through {provider}: {name} ({}){variables}", language.as_deref().unwrap_or_default())
        });
        std::iter::once(heading)
            .chain(subject)
            .chain(self.text.clone())
            .chain(html)
            .chain(own)
            .collect::<Vec<_>>()
            .join("\n")
    }
}

//! The document as one page, with no script and nothing to fetch.

use askama::Template;
use serde_json::Value;

#[derive(Template)]
#[template(path = "reference.html", config = "src/api/openapi/askama.toml")]
struct Page<'a> {
    version: &'a str,
    introduction: &'a str,
    sections: Vec<(&'a str, Vec<Entry<'a>>, &'a str)>,
}

/// An operation or a schema.
struct Entry<'a> {
    anchor: &'a str,
    title: &'a str,
    /// An operation's method and path.
    route: String,
    about: &'a str,
    tables: Vec<(&'static str, Vec<Row<'a>>)>,
}

struct Row<'a> {
    name: &'a str,
    required: bool,
    shape: Vec<Word<'a>>,
    about: &'a str,
}

/// Part of the description of a type.
enum Word<'a> {
    Plain(&'a str),
    Schema(&'a str),
    Literal(&'a str),
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

pub(super) fn page(document: &Value) -> String {
    let routes = fields(&document["paths"]).map(|(path, methods)| (path.as_str(), methods));
    let routes = routes.chain(fields(&document["webhooks"]).map(|(_, methods)| ("your URL", methods)));
    let operations: Vec<_> =
        routes.flat_map(|(path, methods)| fields(methods).map(move |(method, about)| (method, path, about))).collect();
    let mut sections = Vec::new();
    for tag in items(&document["tags"]) {
        let tagged = operations.iter().filter(|(.., about)| about["tags"][0] == tag["name"]);
        let entries = tagged.map(|(method, path, about)| operation(method, path, about)).collect();
        sections.push((text(&tag["name"]), entries, text(&tag["description"])));
    }
    let schemas = fields(&document["components"]["schemas"]).map(|(name, about)| schema(name, about));
    sections.push(("Schemas", schemas.collect(), ""));
    let info = &document["info"];
    Page { version: text(&info["version"]), introduction: text(&info["description"]), sections }.to_string()
}

fn operation<'a>(method: &str, path: &str, about: &'a Value) -> Entry<'a> {
    let parameter = |one: &'a Value| Row {
        name: text(&one["name"]),
        required: one["required"] == true,
        shape: [vec![Word::Plain(text(&one["in"])), Word::Plain("·")], shape(&one["schema"])]
            .into_iter()
            .flatten()
            .collect(),
        about: text(&one["description"]),
    };
    let carrying = |name: &'a str, part: &'a Value| Row {
        name,
        required: part["required"] == true,
        shape: joined("or", fields(&part["content"]).map(|(_, media)| shape(&media["schema"]))),
        about: text(&part["description"]),
    };
    let body = about.get("requestBody").map(|body| carrying("body", body));
    Entry {
        anchor: text(&about["operationId"]),
        title: text(&about["summary"]),
        route: format!("{} {path}", method.to_uppercase()),
        about: text(&about["description"]),
        tables: vec![
            ("Request", items(&about["parameters"]).map(parameter).chain(body).collect()),
            ("Answers", fields(&about["responses"]).map(|(status, answer)| carrying(status, answer)).collect()),
        ],
    }
}

fn schema<'a>(name: &'a str, about: &'a Value) -> Entry<'a> {
    let tables = vec![("Fields", rows(about))];
    Entry { anchor: name, title: name, route: String::new(), about: text(&about["description"]), tables }
}

/// An object's fields, its alternatives, or else its one type.
fn rows(schema: &Value) -> Vec<Row<'_>> {
    let mut found: Vec<_> = items(&schema["oneOf"]).flat_map(rows).collect();
    found.extend(fields(&schema["properties"]).map(|(name, field)| Row {
        name,
        required: items(&schema["required"]).any(|required| required == name),
        shape: shape(field),
        about: text(&field["description"]),
    }));
    if found.is_empty() {
        found.push(Row { name: "", required: false, shape: shape(schema), about: "" });
    }
    found
}

fn joined<'a>(by: &'a str, shapes: impl Iterator<Item = Vec<Word<'a>>>) -> Vec<Word<'a>> {
    let said = shapes.filter(|shape| !shape.is_empty());
    said.flat_map(|shape| [Word::Plain(by)].into_iter().chain(shape)).skip(1).collect()
}

fn shape(schema: &Value) -> Vec<Word<'_>> {
    if let Some((_, name)) = text(&schema["$ref"]).rsplit_once('/') {
        return vec![Word::Schema(name)];
    }
    if schema.get("enum").is_some() {
        return joined("or", items(&schema["enum"]).map(|word| vec![Word::Literal(text(word))]));
    }
    let of = |container, inner| [Word::Plain(container)].into_iter().chain(shape(inner)).collect();
    let typed = items(&schema["type"]).chain([&schema["type"]]).filter_map(Value::as_str).map(|name| match name {
        "array" => of("list of", &schema["items"]),
        "object" if schema["additionalProperties"].is_object() => of("object of", &schema["additionalProperties"]),
        "string" => vec![Word::Plain(schema["format"].as_str().unwrap_or(name))],
        _ => vec![Word::Plain(name)],
    });
    joined("or", typed.chain(items(&schema["oneOf"]).map(shape)))
}

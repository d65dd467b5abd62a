//! The shapes that client generators trip over, so that a new route is caught without running one.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{App, Database};

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn faults(document: &Value) -> Vec<String> {
    let (mut found, mut names) = (Vec::new(), BTreeSet::new());
    for (name, schema) in fields(&document["components"]["schemas"]) {
        let is_usable = name.chars().all(|c| c.is_ascii_alphanumeric()) && names.insert(name.to_lowercase());
        found.extend((!is_usable).then(|| format!("{name}: needs a plain name of its own")));
        found.extend(schema_faults(schema, true, document).into_iter().map(|fault| format!("{name}: {fault}")));
    }
    let mut ids = BTreeSet::new();
    for (path, methods) in fields(&document["paths"]) {
        for (method, operation) in fields(methods) {
            let mut own = operation_faults(path, operation, document);
            let mut webhooks = fields(&document["webhooks"]).map(|(_, methods)| &methods["post"]["tags"]);
            own.extend(webhooks.any(|tags| *tags == operation["tags"]).then_some("shares its tag with a webhook"));
            own.extend((!ids.insert(operation["operationId"].as_str())).then_some("repeats an operationId"));
            found.extend(own.into_iter().map(|fault| format!("{method} {path}: {fault}")));
        }
    }
    found
}

fn operation_faults(path: &str, operation: &Value, document: &Value) -> Vec<&'static str> {
    let id = operation["operationId"].as_str().unwrap_or_default();
    let parameters: Vec<_> = items(&operation["parameters"]).collect();
    let in_path = parameters.iter().filter(|one| one["in"] == "path").filter_map(|one| one["name"].as_str());
    let in_braces = path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'));
    let mut errors = fields(&operation["responses"]).filter(|(status, _)| status.as_str() >= "400");
    let problem = json!({"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}});
    let rules = [
        (
            !id.is_empty() && id.chars().all(|c| c.is_ascii_lowercase() || c == '_'),
            "needs an operationId in snake case",
        ),
        (items(&document["tags"]).any(|tag| json!([tag["name"]]) == operation["tags"]), "needs one of the listed tags"),
        (fields(&operation["requestBody"]["content"]).count() <= 1, "takes more than one content type"),
        (in_path.eq(in_braces), "must describe the parameters of its path"),
        (parameters.iter().all(|one| !one["schema"]["type"].is_array()), "has a parameter that may be null"),
        (fields(&operation["responses"]).any(|(status, _)| status.starts_with('2')), "has no successful answer"),
        (errors.all(|(_, error)| error["content"] == problem), "has an error that is not a Problem"),
    ];
    let mut found: Vec<_> = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect();
    let bodies = fields(&operation["responses"]).map(|(_, answer)| answer).chain([&operation["requestBody"]]);
    for (_, media) in bodies.flat_map(|body| fields(&body["content"])) {
        match media.get("schema") {
            Some(schema) => found.extend(schema_faults(schema, false, document)),
            None => found.push("has a body with no schema"),
        }
    }
    found
}

fn schema_faults(schema: &Value, is_named: bool, document: &Value) -> Vec<&'static str> {
    let is_object = items(&schema["type"]).chain([&schema["type"]]).any(|name| name == "object");
    let (has_fields, is_request) = (schema.get("properties").is_some(), schema["additionalProperties"] == false);
    let has_default = fields(&schema["properties"]).any(|(_, field)| field.get("default").is_some());
    let rules = [
        (schema.get("allOf").is_none(), "has an allOf; give the flattened type a name"),
        (is_named || !has_fields, "has an object with no name"),
        (!is_object || has_fields || schema.get("additionalProperties").is_some(), "has an object of nothing"),
        (!(is_request && has_default), "has a default, which TypeScript makes required"),
        (schema["$ref"].as_str().is_none_or(|path| document.pointer(&path[1..]).is_some()), "names a missing schema"),
    ];
    let inner = fields(&schema["properties"]).map(|(_, field)| field).chain(items(&schema["oneOf"]));
    let inner = inner.chain(["items", "additionalProperties"].into_iter().filter_map(|key| schema.get(key)));
    let own = rules.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault);
    own.chain(inner.flat_map(|inner| schema_faults(inner, false, document))).collect()
}

#[tokio::test]
async fn the_openapi_document_has_nothing_that_breaks_generators() {
    let database = Database::sqlite();
    let document = App::start(&database).await.get("/openapi.json").await.expect(200);
    assert_eq!(faults(&document), [""; 0]);

    for (place, change, fault) in [
        ("/paths/~1healthz/get/operationId", json!("get_stats"), "repeats an operationId"),
        ("/paths/~1v1~1replays~1{id}/get/parameters", json!([]), "parameters of its path"),
        ("/paths/~1v1~1messages/post/requestBody/content/application~1json", json!({}), "no schema"),
        ("/components/schemas/BatchResult/oneOf/0", json!({"allOf": []}), "allOf"),
        ("/components/schemas/Message/properties/metadata", json!({"type": "object"}), "object of nothing"),
    ] {
        let mut broken = document.clone();
        *broken.pointer_mut(place).unwrap() = change;
        assert!(matches!(&faults(&broken)[..], [found] if found.contains(fault)), "{place}");
    }
}

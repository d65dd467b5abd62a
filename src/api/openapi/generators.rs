//! Says the same in shapes that client generators can follow.

use serde_json::{Map, Value, json};

const SCHEMAS: &str = "#/components/schemas/";
/// Deeper than any `allOf` here, in case one ever names itself.
const DEEPEST: usize = 8;

pub(super) fn simplify(document: &mut Value) {
    let derived = document["components"]["schemas"].clone();
    for (name, schema) in fields(&mut document["components"]["schemas"]) {
        if schema.get("allOf").is_some() {
            *schema = as_one_object(schema, &derived);
        }
        // openapi-python-client gives an object and its list one variable if they have one name. It goes by the title.
        if schema["properties"][name.to_lowercase()]["type"] == "array" {
            schema["title"] = format!("{name}Body").into();
        }
        let is_request = schema["additionalProperties"] == false;
        for (_, property) in schema.get_mut("properties").into_iter().flat_map(fields) {
            simplify_property(property, is_request);
        }
    }
    for (_, operation) in fields(&mut document["paths"]).flat_map(|(_, methods)| fields(methods)) {
        simplify_operation(operation);
    }
}

fn fields(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flatten()
}

/// Flattened fields are derived as `allOf`, and generators drop a schema in which that is nested.
fn as_one_object(schema: &Value, schemas: &Value) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for flattened in schema["allOf"].as_array().into_iter().flatten() {
        for part in parts(flattened, schemas, DEEPEST) {
            let mut own = part["properties"].as_object().cloned().unwrap_or_default();
            // What was said of the flattened field holds for each that comes of it.
            if let Some(description) = flattened.get("description") {
                for property in own.values_mut().filter_map(Value::as_object_mut) {
                    property.entry("description").or_insert_with(|| description.clone());
                }
            }
            properties.extend(own);
            required.extend(part["required"].as_array().cloned().unwrap_or_default());
        }
    }
    json!({"type": "object", "description": schema["description"], "properties": properties, "required": required})
}

fn parts<'a>(schema: &'a Value, schemas: &'a Value, depth: usize) -> Vec<&'a Value> {
    let named = schema["$ref"].as_str().and_then(|path| path.strip_prefix(SCHEMAS));
    let schema = named.map_or(schema, |name| &schemas[name]);
    match schema["allOf"].as_array().filter(|_| depth > 0) {
        Some(all) => all.iter().flat_map(|part| parts(part, schemas, depth - 1)).collect(),
        None => vec![schema],
    }
}

fn simplify_property(property: &mut Value, in_request: bool) {
    let is_object = property["type"] == "object" || property["type"][0] == "object";
    let Some(keys) = property.as_object_mut() else { return };
    // TypeScript's generators read an object that says no more as one that must be empty.
    if is_object && !keys.contains_key("properties") {
        keys.entry("additionalProperties").or_insert(true.into());
    }
    // They also make a field with a default one that the caller must give.
    if in_request {
        keys.remove("default");
    }
    // Beside a `$ref` among alternatives, a description reaches no client.
    let first = keys.get_mut("oneOf").and_then(|alternatives| alternatives.get_mut(0)?.as_object_mut());
    if let Some(description) = first.and_then(|first| first.remove("description")) {
        keys.insert("description".to_owned(), description);
    }
}

/// An `Option` is derived as "or null", though `required` has said that it may be left out. A client would then
/// send the word as a header.
fn simplify_operation(operation: &mut Value) {
    for parameter in operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten() {
        if let Some(first) = parameter["schema"]["type"].get(0).cloned() {
            parameter["schema"]["type"] = first;
        }
    }
    if let Some(body) = operation.pointer_mut("/requestBody/content/application~1json/schema")
        && body["oneOf"][1] == json!({"type": "null"})
    {
        *body = body["oneOf"][0].take();
    }
    // An empty list is the form that generators know for "needs no key".
    if operation.get("security") == Some(&json!([{}])) {
        operation["security"] = json!([]);
    }
}

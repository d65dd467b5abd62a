//! The OpenAPI document.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::harness::{Answer, App, Database};

const SNAPSHOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/production/openapi.snapshot");

fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().unwrap().iter()
}

/// A line for each path, schema and other part, so that a change shows as the lines that it touches.
fn lines(document: &Value) -> Vec<String> {
    let parts = fields(document).flat_map(|(name, part)| match name.as_str() {
        "paths" => fields(part).collect(),
        "components" => fields(part).flat_map(|(_, kind)| fields(kind)).collect(),
        _ => vec![(name, part)],
    });
    parts.map(|(name, part)| format!("{name} {part}\n")).collect()
}

#[tokio::test]
async fn the_document_is_as_it_was_last_approved() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let mut document = Answer::to(app.http.get(format!("{}/openapi.json", app.url))).await.expect(200);
    assert_eq!(document["info"]["version"].take(), env!("CARGO_PKG_VERSION"));
    let served = lines(&document);
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(SNAPSHOT, served.concat()).unwrap();
    }
    let approved = std::fs::read_to_string(SNAPSHOT).unwrap();
    let approved: BTreeSet<_> = approved.split_inclusive('\n').map(str::to_owned).collect();
    let changed: String = approved.symmetric_difference(&served.into_iter().collect()).cloned().collect();
    assert!(changed.is_empty(), "if this is meant, run `UPDATE_SNAPSHOTS=1 make test ONLY=openapi`:\n{changed}");
}

#[tokio::test]
async fn every_route_is_served_as_described() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let document = app.get("/openapi.json").await;
    let mut names = BTreeSet::new();
    for (path, methods) in fields(&document.json["paths"]) {
        for (method, operation) in fields(methods) {
            let name = operation["operationId"].as_str().unwrap();
            assert!(names.insert(name), "{name} names two operations");
            for client in [&*app, &app.with_token("unknown")] {
                let request =
                    client.request(method.to_uppercase().parse().unwrap(), &path.replace("{provider}", "main"));
                let Answer { status, headers, .. } = Answer::to(request).await;
                let media_type = headers["content-type"].to_str().unwrap().split(';').next().unwrap();
                let described = &operation["responses"][status.to_string()]["content"][media_type];
                assert!(described.is_object(), "{method} {path} gave {status} as {media_type}");
                assert!(status == 401 || client.token != "unknown" || operation.get("security").is_some(), "{path}");
            }
        }
    }
    assert!(names.contains("submit_message"));
    assert_eq!(document.json["components"]["schemas"]["State"]["enum"][0], "PENDING");
    for schema in document.text.split("#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap()) {
        assert!(document.json["components"]["schemas"][schema].is_object(), "{schema} is not defined");
    }
}

//! The API reference, which is the one other page that Remito shows.

use serde_json::json;

use super::chromium::with_chromium;
use crate::harness::{App, Database};

#[tokio::test]
async fn it_lists_every_route_and_loads_nothing_from_elsewhere() {
    let database = Database::sqlite();
    let app = App::start(&database).await;
    let document = app.get("/openapi.json").await.json;
    for name in ["index.html", "oauth2-redirect.html", "..%2Fopenapi.json"] {
        app.get(&format!("/docs/{name}")).await.expect(404);
    }
    with_chromium(json!({}), async |browser| {
        browser.open(&format!("{}/docs/", app.url)).await;
        let operations =
            document["paths"].as_object().unwrap().values().flat_map(|it| it.as_object().unwrap().values());
        for operation in operations {
            browser.shows(operation["summary"].as_str().unwrap()).await;
        }
        browser.click("[id$=-submit_message] .opblock-summary-control").await;
        browser.shows("Request body").await;
        let loaded = browser.evaluate("performance.getEntriesByType('resource').map(file => file.name)").await;
        let is_ours = |url: &serde_json::Value| url.as_str().unwrap().starts_with(&app.url);
        assert!(loaded.as_array().unwrap().iter().all(is_ours), "{loaded}");
        assert_eq!(json!(browser.errors().await), json!([]));
    })
    .await;
}

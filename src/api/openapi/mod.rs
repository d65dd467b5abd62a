//! The OpenAPI document. Handlers say what is their own; what follows from a route's shape, such
//! as the errors of any route with a key or a body, is added here.

mod generators;
#[cfg(feature = "reference")]
mod reference;

use std::sync::LazyLock;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use serde_json::{Value, json};
use utoipa::OpenApi;

use super::problem::Problem;
use super::{api_routes, webhook_routes};
use crate::domain::state::REPLAYABLE;
use crate::service::{CallbackBody, ReplyCallbackBody};

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Remito",
        description = "A notification outbox: every accepted message ends delivered, or recorded with the reason \
            why not. Send a key as `Authorization: Bearer TOKEN`. Errors are RFC 9457 problem documents that name \
            the field at fault. Times are RFC 3339 with an offset."
    ),
    tags(
        (name = "Messages", description = "A `send` key submits, and reads or cancels its own. `support` reads and resends all."),
        (name = "Dead letters", description = "Starting or stopping a replay takes an `admin` key."),
        (name = "Suppressions", description = "For `support` and `admin` keys."),
        (name = "Callbacks", description = "Outcomes, posted to each `[callbacks.NAME]` in the configuration."),
        (name = "Subscribers", description = "The request that Remito makes to your application."),
        (name = "Operations", description = "`support` keys read, and `admin` keys change."),
        (name = "Webhooks", description = "For providers, who are authenticated by signature alone."),
        (name = "Health", description = "For load balancers and orchestrators."),
    ),
    components(schemas(Problem, CallbackBody, ReplyCallbackBody))
)]
struct Outline;

/// `/openapi.json`, and `/docs` for reading it. Neither needs a key.
pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    static JSON: LazyLock<String> = LazyLock::new(|| document().to_string());
    #[cfg(feature = "reference")]
    let page = reference::routes();
    #[cfg(not(feature = "reference"))]
    let page = Router::new().route("/docs", get(async || axum::response::Redirect::temporary("openapi.json")));
    page.route("/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], JSON.as_str())))
}

fn document() -> Value {
    let mut outline = Outline::openapi();
    outline.info.license = None;
    let mut document = json!(outline.merge_from(api_routes().merge(webhook_routes()).into_openapi()));
    document["security"] = json!([{"key": []}]);
    document["components"]["securitySchemes"] =
        json!({"key": {"type": "http", "scheme": "bearer", "description": "A token from `remito keys create`."}});
    document["webhooks"] = json!({"callback": {"post": callback()}, "reply": {"post": reply_callback()}});
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (_, operation) in methods.as_object_mut().into_iter().flatten() {
            add_errors(path, operation);
            let parameters = operation.get_mut("parameters").and_then(Value::as_array_mut).into_iter().flatten();
            // An empty value counts as absent.
            for optional in parameters.filter(|one| one["in"] == "query" && one["required"] == false) {
                optional["allowEmptyValue"] = true.into();
            }
        }
    }
    // `reasons` takes only some reasons, and `limit` any unsigned 64-bit number.
    let replay = &mut document["components"]["schemas"]["ReplayRequest"]["properties"];
    replay["reasons"]["items"] = json!({"type": "string", "enum": REPLAYABLE});
    replay["limit"]["format"] = "uint64".into();
    let link = |name: &str| (name.to_owned(), json!({"operationId": name, "parameters": {"id": "$response.body#/id"}}));
    document["paths"]["/v1/messages"]["post"]["responses"]["202"]["links"] =
        ["get_message", "cancel_message", "resend_message"].into_iter().map(link).collect();
    generators::simplify(&mut document);
    document
}

fn json_of(schema: &str) -> Value {
    json!({"schema": {"$ref": format!("#/components/schemas/{schema}")}})
}

fn add_errors(path: &str, operation: &mut Value) {
    let takes = |place: &str| operation["parameters"].as_array().into_iter().flatten().any(|one| one["in"] == place);
    let (keyed, has_body) = (operation.get("security").is_none(), operation.get("requestBody").is_some());
    let errors = [
        (has_body, "400", "The body was cut short."),
        (keyed, "401", "The key is missing, unknown, expired or revoked."),
        (keyed && path != "/metrics", "403", "The key's role may not do this."),
        (takes("path"), "404", "The path names nothing."),
        (has_body, "408", "The body came too slowly."),
        (has_body, "413", "The body is too large."),
        (keyed && (has_body || takes("query")), "422", "`field` is wrong, as `detail` says."),
        (keyed, "429", "The key is not one in use, and too many such requests are coming."),
        (path != "/healthz", "503", "It is overloaded, or its database is away. Try again after `Retry-After`."),
    ];
    let responses = &mut operation["responses"];
    for (applies, status, description) in errors {
        if applies && responses.get(status).is_none() {
            responses[status] = json!({"description": description});
        }
    }
    for (_, response) in responses.as_object_mut().into_iter().flatten().filter(|(status, _)| status.as_str() >= "400")
    {
        response["content"] = json!({"application/problem+json": json_of("Problem")});
    }
}

fn callback() -> Value {
    let header = |name: &str, description: &str| json!({"name": name, "in": "header", "required": true, "schema": {"type": "string"}, "description": description});
    json!({
        // Under a tag that routes have too, openapi-generator writes this over their file.
        "tags": ["Subscribers"],
        "operationId": "callback",
        "summary": "Hear how a message ended",
        "description": "Remito posts this to your URL when a message closes, or its closing state is corrected. It comes \
            at least once and in any order: of two for one message, the later `data.updated_at` stands.",
        "security": [],
        "parameters": [
            header("webhook-id", "The same on every retry."),
            header("webhook-timestamp", "The Unix time of this try, in seconds."),
            header("webhook-signature", "`v1,` and the base64 HMAC-SHA256 of `ID.TIMESTAMP.BODY`, as in Standard Webhooks."),
        ],
        "requestBody": {"required": true, "content": {"application/json": json_of("Callback")}},
        "responses": {
            "2XX": {"description": "Acknowledged."},
            "default": {"description": "It is tried again, first after two seconds, for about a day."},
        },
    })
}

fn reply_callback() -> Value {
    let mut operation = callback();
    operation["operationId"] = "reply_callback".into();
    operation["summary"] = "Hear what a person wrote back".into();
    operation["description"] = "For subscribers whose `also` has `reply.received`. It comes at least once.".into();
    operation["requestBody"]["content"]["application/json"] = json_of("ReplyCallback");
    operation
}

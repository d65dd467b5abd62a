//! The club's own routes. Each saves a change and its notices in one transaction, and never waits
//! for WhatsApp.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, post};
use axum::{Json, Router};
use remito::{Channel, EnqueueError, Fallback, NewMessage, Priority, Template, Timestamp};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbErr, Statement, TransactionTrait};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

const REMIND_BEFORE: Duration = Duration::from_hours(2);
const SMS_AFTER: Duration = Duration::from_mins(5);

pub async fn router(database: DatabaseConnection) -> Result<Router, DbErr> {
    let create = "CREATE TABLE IF NOT EXISTS bookings (id text PRIMARY KEY, court bigint NOT NULL, \
        starts_at bigint NOT NULL, name text NOT NULL, phone text NOT NULL, UNIQUE (court, starts_at))";
    database.execute_unprepared(create).await?;
    Ok(Router::new().route("/bookings", post(book)).route("/bookings/{id}", delete(cancel)).with_state(database))
}

#[derive(Deserialize)]
struct Booking {
    court: u8,
    starts_at: String,
    name: String,
    phone: String,
    /// `en` or `es`.
    language: Option<String>,
}

impl Booking {
    /// By WhatsApp, or by SMS if that fails or has not arrived in time. Its words are in `templates/`.
    fn notice(&self, id: Uuid, template: &str) -> NewMessage {
        let mut template = Template::new(template);
        template.language = self.language.clone();
        template.variables = json!({"name": self.name, "court": self.court, "starts_at": self.starts_at});
        let mut notice = NewMessage::new(Channel::Whatsapp, &self.phone);
        notice.template = Some(template);
        notice.fallback = vec![Fallback::new(Channel::Sms).after(SMS_AFTER)];
        notice.external_id = Some(reference(id));
        notice
    }
}

/// What support searches for, and what a cancellation withdraws by.
fn reference(id: Uuid) -> String {
    format!("booking-{id}")
}

async fn book(
    State(database): State<DatabaseConnection>,
    Json(booking): Json<Booking>,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let starts_at: Timestamp =
        booking.starts_at.parse().map_err(|why| Refusal::Malformed(format!("starts_at: {why}")))?;
    let id = Uuid::new_v4();
    let insert = Statement::from_sql_and_values(
        database.get_database_backend(),
        "INSERT INTO bookings VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        [
            id.to_string().into(),
            i64::from(booking.court).into(),
            starts_at.millis().into(),
            booking.name.as_str().into(),
            booking.phone.as_str().into(),
        ],
    );
    let mut confirmation = booking.notice(id, "booking_confirmed");
    confirmation.priority = Priority::High;
    let mut reminder = booking.notice(id, "booking_reminder");
    reminder.send_at = Some(starts_at - REMIND_BEFORE);
    reminder.expires_at = Some(starts_at);

    let transaction = database.begin().await?;
    remito::enqueue(&transaction, confirmation).await?;
    remito::enqueue(&transaction, reminder).await?;
    if transaction.execute_raw(insert).await?.rows_affected() == 0 {
        // The transaction is dropped, and its notices with it.
        return Err(Refusal::Taken);
    }
    transaction.commit().await?;
    Ok((StatusCode::CREATED, Json(json!({"id": id}))))
}

async fn cancel(State(database): State<DatabaseConnection>, Path(id): Path<Uuid>) -> Result<StatusCode, Refusal> {
    let backend = database.get_database_backend();
    let delete = Statement::from_sql_and_values(backend, "DELETE FROM bookings WHERE id = $1", [id.to_string().into()]);
    let transaction = database.begin().await?;
    if transaction.execute_raw(delete).await?.rows_affected() == 0 {
        return Ok(StatusCode::NOT_FOUND);
    }
    remito::withdraw(&transaction, &reference(id)).await?;
    transaction.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Debug, thiserror::Error)]
enum Refusal {
    #[error("the court is taken at that time")]
    Taken,
    #[error("{0}")]
    Malformed(String),
    #[error("the database is unavailable")]
    Database(#[from] DbErr),
}

impl From<EnqueueError> for Refusal {
    fn from(error: EnqueueError) -> Self {
        match error {
            EnqueueError::Database(error) => error.into(),
            malformed => Self::Malformed(malformed.to_string()),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match &self {
            Self::Taken => StatusCode::CONFLICT,
            Self::Malformed(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Self::Database(error) => {
                eprintln!("a booking failed: {error}");
                StatusCode::SERVICE_UNAVAILABLE
            }
        };
        (status, Json(json!({"error": self.to_string()}))).into_response()
    }
}

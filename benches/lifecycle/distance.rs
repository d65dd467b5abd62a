//! How many round trips to the database a lone message waits for.

use std::time::Duration;

use anyhow::Result;

use crate::database::Database;
use crate::deployment::Deployment;
use crate::figures::{print_table, titles};
use crate::load::{LoneTimes, lone_messages};
use crate::setting;

pub async fn run() -> Result<()> {
    let (delay, samples) = (setting("DELAY_MS", 20), setting("SAMPLES", 21));
    // The near run has a relay too, so that the relay's own work cancels out.
    let (near_trip, near) = measure(Duration::ZERO, samples).await?;
    let (far_trip, far) = measure(Duration::from_millis(delay as u64), samples).await?;
    let row = |what: &str, near: f64, far: f64| {
        let round_trips = (far - near) / delay as f64;
        vec![what.to_owned(), format!("{near:.1} ms"), format!("{far:.1} ms"), format!("{round_trips:.2}")]
    };
    print_table(
        &format!("A lone message on PostgreSQL, medians of {samples}"),
        &titles(&["", "No delay", &format!("{delay} ms away"), "Round trips"]),
        &[
            row("To its 202", near.to_answer, far.to_answer),
            row("To the provider", near.to_provider, far.to_provider),
            row("`SELECT 1`, for comparison", near_trip, far_trip),
        ],
    );
    Ok(())
}

async fn measure(delay: Duration, samples: usize) -> Result<(f64, LoneTimes)> {
    let mut deployment = Deployment::start(Database::at_a_distance(delay).await?, 1, Duration::ZERO, "").await?;
    let Deployment { servers, provider, database } = &mut deployment;
    // Pooled connections open, and prepare their statements.
    lone_messages(&servers[0], provider, setting("WARM_UP", 20), Duration::ZERO).await?;
    let gap = Duration::from_millis(setting("GAP_MS", 1000) as u64);
    let times = lone_messages(&servers[0], provider, samples, gap).await?;
    let round_trip = database.round_trip().await?;
    deployment.remove().await?;
    Ok((round_trip, times))
}

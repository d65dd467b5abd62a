//! The database, its schema, the clock, and whether a service is running.

use std::path::Path;
use std::time::Duration;

use indicatif::HumanDuration;

use super::Check;
use super::Severity::{self, Broken, Warning};
use crate::domain::time::Timestamp;
use crate::store::diagnosis::{Activity, EngineDetails, Examined, Found};
use crate::store::{MOST_CONNECTIONS, StoreError};

/// Instances share leases and rate limits, which a gap of seconds already upsets.
const CLOCK_GAP_TO_MENTION: Duration = Duration::from_secs(2);
/// Signed webhooks are refused when they seem this old.
const CLOCK_GAP_THAT_BREAKS: Duration = Duration::from_mins(5);
const SERVICE_SEEMS_STOPPED_AFTER: Duration = Duration::from_mins(5);

pub(super) fn examine(found: &Result<Found, StoreError>, now: Timestamp) -> Vec<Check> {
    let database = match found {
        Ok(Found::Database(database)) => database,
        Ok(Found::NoFile(file)) => return vec![absent(file)],
        Err(error) => {
            let advice = "check database_url, and that the server is running and lets this user in";
            return vec![Check::new(Broken, "database", format_args!("it cannot be used ({error}); {advice}"))];
        }
    };
    let mut findings = vec![access(database), schema(database), clock(database, now)];
    findings.extend(limits(&database.engine));
    findings.extend(database.activity.as_ref().map(|activity| service(activity, now)));
    findings.extend(database.activity.iter().flat_map(|activity| activity.unrouted.first()).map(|lane| {
        let (priority, channel, source) = (lane.priority, lane.channel, &lane.source);
        let found = format!("some waiting messages have no provider, such as {priority} {channel} from {source}");
        Check::new(Warning, "database", format_args!("{found}; give them one in [routes] or [[routing]]"))
    }));
    findings.extend(database.activity.as_ref().map(|activity| activity.set_aside).filter(|rows| *rows > 0).map(
        |rows| {
            let advice = "look at them in remito_set_aside, and delete each entry when you are done with it";
            Check::new(
                Warning,
                "database",
                format_args!("rows that could not be read are set aside ({rows}); {advice}"),
            )
        },
    ));
    findings
}

fn whole(path: &Path) -> String {
    std::path::absolute(path).as_deref().unwrap_or(path).display().to_string()
}

fn absent(file: &Path) -> Check {
    let folder = file.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let (verdict, advice) = if folder.is_dir() {
        (Warning, "`remito serve` or `remito migrate` creates it")
    } else {
        (Broken, "nor does its folder, so create that or change database_url")
    };
    Check::new(verdict, "database", format_args!("{} does not exist; {advice}", whole(file)))
}

fn access(Examined { version, engine, missing, .. }: &Examined) -> Check {
    let (verdict, detail) = match engine {
        EngineDetails::Sqlite(file, _) => match std::fs::OpenOptions::new().write(true).open(file) {
            Ok(_) => (Severity::Ok, format!("SQLite {version}, at {}", whole(file))),
            Err(error) => (Broken, format!("{} cannot be written ({error}); run as its owner", whole(file))),
        },
        EngineDetails::Postgres(server) if server.read_only => {
            (Broken, "it is read-only; point database_url at the primary server".to_owned())
        }
        EngineDetails::Postgres(server) if server.forbidden_tables > 0 => (
            Broken,
            "this user may not read and change Remito's tables; connect as their owner, or grant it \
             SELECT, INSERT, UPDATE and DELETE on them"
                .to_owned(),
        ),
        EngineDetails::Postgres(server)
            if !server.may_create && missing.as_ref().is_ok_and(|names| !names.is_empty()) =>
        {
            (
                Broken,
                "this user may not create tables; grant it CREATE on the schema, or run `remito migrate` as the owner"
                    .to_owned(),
            )
        }
        EngineDetails::Postgres(server) if !server.durable => (
            Warning,
            format!("PostgreSQL {version} can lose accepted messages in a crash; turn fsync and synchronous_commit on"),
        ),
        EngineDetails::Postgres(_) => (Severity::Ok, format!("PostgreSQL {version}")),
    };
    Check::new(verdict, "database", detail)
}

/// What works, but not as well as it should.
fn limits(engine: &EngineDetails) -> Vec<Check> {
    const SHARED_FILE: &str = "an application shares this file; it must set a busy timeout of 5 seconds or more, and \
        start each transaction that writes with BEGIN IMMEDIATE, or it will fail as locked";
    let finding = |verdict, detail| Check::new(verdict, "database", detail);
    match engine {
        EngineDetails::Sqlite(_, shared) => {
            shared.then(|| finding(Warning, SHARED_FILE.to_owned())).into_iter().collect()
        }
        EngineDetails::Postgres(server) => {
            let encoding =
                server.narrow_encoding.clone().map(|name| finding(Broken, StoreError::Encoding(name).to_string()));
            let few = server.connection_limit.filter(|limit| *limit <= MOST_CONNECTIONS).map(|limit| {
                let advice = format!("an instance works best with {MOST_CONNECTIONS}, and a command needs one more");
                finding(Warning, format!("this user may open only {limit} connections; {advice}"))
            });
            encoding.into_iter().chain(few).collect()
        }
    }
}

fn schema(database: &Examined) -> Check {
    let (verdict, detail) = match database.missing.as_deref() {
        Ok([]) => (Severity::Ok, "it is up to date".to_owned()),
        Ok(names) => (Warning, format!("it lacks {}; run `remito migrate` or `remito serve`", names.join(", "))),
        Err(newer @ StoreError::NewerSchema(_)) => (Broken, newer.to_string()),
        Err(error) => (Broken, format!("it cannot be read ({error}); check that database_url names Remito's database")),
    };
    Check::new(verdict, "schema", detail)
}

fn clock(database: &Examined, now: Timestamp) -> Check {
    let written_at = database.activity.as_ref().and_then(|activity| activity.written_at);
    let behind = written_at.map(|at| (at.since(now), "behind the latest record in the database"));
    let (gap, from) = match (&database.engine, behind) {
        (EngineDetails::Postgres(server), Some(behind)) if behind.0 > server.clock_gap => behind,
        (EngineDetails::Postgres(server), _) => (server.clock_gap, "from the database server's"),
        (EngineDetails::Sqlite(..), Some(behind)) => behind,
        (EngineDetails::Sqlite(..), None) => {
            return Check::new(Severity::Ok, "clock", format_args!("it reads {now}; there is no record to compare"));
        }
    };
    if gap < CLOCK_GAP_TO_MENTION {
        return Check::new(Severity::Ok, "clock", format_args!("it reads {now}, which agrees with the database"));
    }
    let verdict = if gap < CLOCK_GAP_THAT_BREAKS { Warning } else { Broken };
    let advice = "leases, schedules and webhook signatures rely on it, so run NTP on every machine";
    Check::new(verdict, "clock", format_args!("it reads {now}, {} {from}; {advice}", HumanDuration(gap)))
}

fn service(activity: &Activity, now: Timestamp) -> Check {
    let advice = "messages wait unless `remito serve` is running";
    let (verdict, detail) = match activity.reconciled_at.map(|at| now.since(at)) {
        Some(ago) if ago < SERVICE_SEEMS_STOPPED_AFTER => {
            (Severity::Ok, format!("an instance reconciled {} ago", HumanDuration(ago)))
        }
        Some(ago) => (Warning, format!("no instance has reconciled for {}; {advice}", HumanDuration(ago))),
        None => (Warning, format!("no instance has run on this database lately; {advice}")),
    };
    Check::new(verdict, "service", detail)
}

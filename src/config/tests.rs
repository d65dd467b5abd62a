use std::time::Duration;

use super::*;
use crate::clock::Clock;
use crate::domain::rules::{ProviderRules, Rules};
use crate::domain::vocabulary::Channel;
use crate::providers::Providers;

const GATEWAY: &str =
    "environment = 'production'\n[providers.main]\nkind = 'gateway'\nbase_url = 'http://127.0.0.1:1'\n";

fn rules_of(config: Result<Config, ConfigError>) -> Result<Rules, ConfigError> {
    let config = config?;
    config.rules(Providers::build(&config, &Clock::system())?.abilities())
}

fn with_variables(variables: &[(&str, &str)]) -> Result<Config, ConfigError> {
    Config::layered(GATEWAY, &Variables::among(variables.iter().map(|(name, value)| (name.into(), value.into())))?)
}

fn fault(toml: &str) -> String {
    rules_of(Config::from_toml(toml)).unwrap_err().to_string()
}

#[test]
fn with_no_configuration_every_channel_prints() {
    let rules = rules_of(Config::from_toml("")).unwrap();
    assert!(Channel::ALL.iter().all(|channel| rules.default_route(*channel) == ["console".into()]));
}

#[test]
fn variables_override_the_file_whatever_the_type() {
    let variables = [
        ("REMITO_PROVIDERS__MAIN__RATE", "2.5"),
        ("REMITO_PROVIDERS__MAIN__IDEMPOTENT", "true"),
        ("REMITO_PROVIDERS__MAIN__API_KEY", "007"),
        ("REMITO_PROVIDERS__MAIN__WEBHOOK_SECRETS", "whsec_YQ==, whsec_Yg=="),
        ("REMITO_FACADE__ALLOW", r#"["*@example.com", "+525500000101"]"#),
        ("REMITO_ROUTES__EMAIL", "main"),
        ("REMITO_RETRY__MAX_AGE", "2d"),
        ("REMITO_RECONCILE__SCHEDULE", "*/5 * * * *"),
    ];
    let config = with_variables(&variables).unwrap();
    let epoch = std::time::UNIX_EPOCH;
    assert_eq!(config.settings.reconcile.schedule.next_after(epoch), Some(epoch + Duration::from_mins(5)));
    let rules = rules_of(Ok(config)).unwrap();
    let main = &rules.providers[&"main".into()];
    assert_eq!((main.rate.per_second, main.rate.burst), (2.5, 3));
    assert!(main.abilities.deduplicates_for.is_some());
    assert_eq!(rules.facade.allow.len(), 2);
    assert_eq!(rules.retry.max_age, Duration::from_hours(48));
}

#[test]
fn a_schedule_that_names_both_kinds_of_day_is_read_as_cron_reads_it() {
    // 1 January 1970 was a Thursday.
    for (text, days) in [("0 3 10 * 1", [5, 10, 12]), ("0 0 3 */2 * MON", [5, 19, 40]), ("0 3 * * 1", [5, 12, 19])] {
        let (schedule, epoch) = (Schedule::parse(text).unwrap(), std::time::UNIX_EPOCH);
        let runs = std::iter::successors(schedule.next_after(epoch), |last| schedule.next_after(*last));
        let found: Vec<_> = runs.take(3).map(|at| 1 + at.duration_since(epoch).unwrap().as_secs() / 86_400).collect();
        assert_eq!(found, days, "{text}");
    }
}

#[test]
fn a_fault_names_its_key() {
    let backup = "[providers.backup]\nkind = 'gateway'\nbase_url = 'http://127.0.0.1:1'\n";
    for (toml, named) in [
        ("lisen = 'x'".to_owned(), "lisen"),
        ("listen = ':8080'".to_owned(), "listen"),
        ("webhook_listen = 'http://0.0.0.0:8081'".to_owned(), "webhook_listen"),
        ("[retry]\nmax_atempts = 3".to_owned(), "retry.max_atempts"),
        ("[retry]\nmax_age = 30".to_owned(), "retry.max_age"),
        ("[retry]\nmax_attempts = -1".to_owned(), "retry.max_attempts"),
        ("[retry]\nbase = '9s'\ncap = '1s'".to_owned(), "retry.base"),
        ("[replay]\nschedule = 'often'".to_owned(), "replay.schedule"),
        ("[facade]\nallow = ['ana']".to_owned(), "facade.allow"),
        ("database_url = 'mysql://x'".to_owned(), "database_url"),
        ("database_url = 'sqlite://'".to_owned(), "database_url"),
        ("database_url = 'sqlite://x.db?vfs=memdb'".to_owned(), "database_url"),
        ("[providers.main]\nkind = 'gateway'".to_owned(), "environment"),
        ("environment = 'qa'\n[providers.main]\nkind = 'pigeon'".to_owned(), "providers.main.kind"),
        ("environment = 'qa'\n[providers.main]\nkind = 'gateway'".to_owned(), "base_url"),
        (format!("{GATEWAY}api_kee = 'x'"), "providers.main.api_kee"),
        (format!("{GATEWAY}rate = 0"), "providers.main.rate"),
        (format!("{GATEWAY}timeout = '60s'"), "reconcile.lease"),
        (format!("{GATEWAY}webhook_secrets = ['whsec_!']"), "providers.main.webhook_secrets"),
        (format!("{GATEWAY}[routes]\nemail = ['mian']"), "routes.email"),
        (format!("{GATEWAY}[routes]\nfax = ['main']"), "fax"),
        (format!("{GATEWAY}{backup}"), "routes.email"),
        (format!("{GATEWAY}[providers.log]\nkind = 'console'\n[routes]\nsms = ['main', 'log']"), "routes.sms"),
    ] {
        let fault = fault(&toml);
        assert!(fault.contains(named), "{toml:?} gave {fault:?}");
    }
}

#[test]
fn a_syntax_error_gives_the_line_and_not_the_secret_on_it() {
    let fault = fault("listen = 'x'\nadmin_token = hunter2");
    assert!(fault.contains("line 2") && !fault.contains("hunter2"), "{fault}");
}

#[test]
fn a_stray_variable_is_named_unless_kubernetes_made_it() {
    let from_a_service = [
        ("REMITO_SERVICE_HOST", "10.0.0.11"),
        ("REMITO_SERVICE_PORT_HTTP", "8080"),
        ("REMITO_PORT", "tcp://10.0.0.11:8080"),
        ("REMITO_DB_PORT_5432_TCP_PROTO", "tcp"),
    ];
    with_variables(&from_a_service).unwrap();
    for name in ["REMITO_PORT", "REMITO_RETRY_MAX_ATTEMPTS", "REMITO_PROVIDERS__MIAN__API_KEY", "REMITO_RETRY__CAP"] {
        let fault = with_variables(&[(name, "8080"), ("REMITO_RETRY__BASE", "1s")]).unwrap_err().to_string();
        assert!(fault.contains(name) && !fault.contains("REMITO_RETRY__BASE"), "{fault}");
    }
}

const EXAMPLE: &str = include_str!("../../remito.example.toml");

/// The example, with the settings that are commented out put in force, but for `left_out`.
fn example_in_full(left_out: &[&str]) -> String {
    let line = |line: &'static str| match line.strip_prefix('#') {
        Some(setting) if !setting.starts_with(' ') && !left_out.iter().any(|key| setting.starts_with(key)) => setting,
        _ => line,
    };
    EXAMPLE.lines().map(line).collect::<Vec<_>>().join("\n").replace("<32 bytes in base64>", &("A".repeat(43) + "="))
}

#[test]
fn the_example_loads_in_full_and_the_defaults_that_it_shows_are_the_real_ones() {
    let in_full = rules_of(Config::from_toml(&example_in_full(&[]))).unwrap();
    assert_eq!(in_full.default_route(Channel::Email), ["main".into(), "backup".into()]);

    let as_shipped = rules_of(Config::from_toml(EXAMPLE)).unwrap();
    let shown = rules_of(Config::from_toml(&example_in_full(&["base =", "cap =", "sources.statements"]))).unwrap();
    let defaults = |rules: &Rules| {
        let Rules { retry, breaker, lease, queued_after, give_up_after, replay, retention, providers, .. } = rules;
        let ProviderRules { rate, concurrency, timeout, resends_unconfirmed, .. } = &providers[&"main".into()];
        let provider = (rate, concurrency, timeout, resends_unconfirmed);
        format!("{:?}", (retry, breaker, lease, queued_after, give_up_after, replay, retention, provider))
    };
    assert_eq!(defaults(&shown), defaults(&as_shipped));
}

/// The complaint about an unknown key lists the known ones, so a new setting cannot be forgotten.
#[test]
fn the_example_and_the_manual_have_every_setting() {
    let (example, manual) = (example_in_full(&[]), include_str!("../../docs/configuration.md"));
    for table in [
        "",
        "tls.",
        "oidc.",
        "smtp.",
        "templates.",
        "facade.",
        "retry.",
        "breaker.",
        "reconcile.",
        "replay.",
        "retention.",
        "callbacks.NAME.",
    ] {
        let fault = fault(&format!("{table}unknown = 1"));
        let keys: Vec<_> = fault.split_once("expected").unwrap().1.split('`').skip(1).step_by(2).collect();
        assert!(keys.len() > 1, "{fault}");
        for key in keys {
            assert!([format!("\n{key} = "), format!("[{key}")].iter().any(|it| example.contains(it)), "{key}");
            assert!([format!("`{key}`"), format!("[{key}")].iter().any(|it| manual.contains(it)), "{key}");
        }
    }
}

#[test]
fn a_routing_rule_that_is_wrong_or_can_never_match_is_named() {
    let rule = |fields: &str| format!("[[routing]]\nchannel = 'sms'\nproviders = ['main']\n{fields}\n");
    let halves =
        rule("priorities = ['critical', 'high']") + &rule("priorities = ['normal', 'low']\ncountries = ['mx']");
    for (rules, expected) in [
        (rule("").replace("main", "twilio"), "routing[0].providers: twilio is not a configured provider"),
        (rule("").replace("'main'", ""), "routing[0].providers: must name at least one"),
        (rule("countries = ['MX']").replace("sms", "email"), "routing[0].countries: can never match"),
        (rule("countries = ['UK']"), "routing[0].countries: \"UK\" can never match"),
        (rule("countries = ['+52']"), "routing[0].countries: \"+52\": expected a two-letter"),
        (rule("sources = []"), "routing[0].sources: is empty"),
        (rule("sources = ['shop *']"), "routing[0].sources: \"shop *\" can never match"),
        (rule("sources = ['sql:*']"), "routing[0].sources: \"sql:*\" can never match"),
        (rule("").replace("channel = 'sms'", ""), "routing[0].channel"),
        (rule("priorities = ['urgent']"), "routing[0].priorities"),
        (rule("country = 'MX'"), "routing[0]"),
        (rule("") + &rule("sources = ['shop']"), "routing[1]: can never match"),
        (halves.clone() + &rule("countries = ['MX']"), "routing[2]: can never match"),
    ] {
        let fault = fault(&format!("{GATEWAY}{rules}"));
        assert!(fault.starts_with(expected), "{fault}");
    }
    let reachable =
        format!("{GATEWAY}{halves}{}{}", rule("countries = ['MX', 'US']"), rule("sources = ['sql:shop', 'cli']"));
    assert_eq!(rules_of(Config::from_toml(&reachable)).unwrap().routing.len(), 4);
}

#[test]
fn a_guard_that_makes_no_sense_is_named() {
    for (line, named) in [
        ("countries = ['UK']", "facade.countries"),
        ("countries = []", "facade.countries"),
        ("per_recipient = { sms = '10' }", "facade.per_recipient.sms"),
        ("per_recipient = { fax = '10/hour' }", "facade.per_recipient.fax"),
    ] {
        let error = Config::from_toml(&format!("[facade]\n{line}")).map(drop).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}

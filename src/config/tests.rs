use std::time::Duration;

use super::*;
use crate::clock::Clock;
use crate::domain::rules::Rules;
use crate::domain::vocabulary::Channel;
use crate::providers::Providers;

const GATEWAY: &str =
    "environment = 'production'\n[providers.main]\nkind = 'gateway'\nbase_url = 'http://127.0.0.1:1'\n";

fn rules_of(config: Result<Config, ConfigError>) -> Result<Rules, ConfigError> {
    let config = config?;
    config.rules(Providers::build(&config, &Clock::system())?.abilities())
}

fn fault(toml: &str) -> String {
    rules_of(Config::from_toml(toml)).unwrap_err().to_string()
}

#[test]
fn with_no_configuration_every_channel_prints() {
    let rules = rules_of(Config::from_toml("")).unwrap();
    assert!(Channel::ALL.iter().all(|channel| rules.route(*channel) == ["console".into()]));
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
    let source = variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let config = Config::layered(GATEWAY, Some(Environment::default().source(Some(source)))).unwrap();
    assert_eq!(config.settings.reconcile.schedule.0, "0 */5 * * * *");
    let rules = rules_of(Ok(config)).unwrap();
    let main = &rules.providers[&"main".into()];
    assert_eq!((main.rate.per_second, main.rate.burst), (2.5, 3));
    assert!(main.abilities.deduplicates_for.is_some());
    assert_eq!(rules.screen.allow.len(), 2);
    assert_eq!(rules.retry.max_age, Duration::from_hours(48));
}

#[test]
fn a_fault_names_its_key() {
    let backup = "[providers.backup]\nkind = 'gateway'\nbase_url = 'http://127.0.0.1:1'\n";
    for (toml, named) in [
        ("lisen = 'x'".to_owned(), "lisen"),
        ("[retry]\nmax_atempts = 3".to_owned(), "retry.max_atempts"),
        ("[retry]\nmax_age = 30".to_owned(), "retry.max_age"),
        ("[retry]\nmax_attempts = -1".to_owned(), "retry.max_attempts"),
        ("[retry]\nbase = '9s'\ncap = '1s'".to_owned(), "retry.base"),
        ("[replay]\nschedule = 'often'".to_owned(), "replay.schedule"),
        ("[facade]\nallow = ['ana']".to_owned(), "facade.allow"),
        ("database_url = 'mysql://x'".to_owned(), "database_url"),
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

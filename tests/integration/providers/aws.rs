//! The binary, with SES's credentials from each part of AWS's default chain.
//!
//! It runs with none of the developer's variables or files, and with the instance's metadata service, STS and any
//! proxy all pointed at a stand-in, so that it can reach nothing else.

use std::path::PathBuf;
use std::time::Duration;

use remito::Clock;
use serde_json::json;
use tokio::process::Command;

use super::counterparts::account::Account::Ses;
use super::counterparts::stand_in::{Answer, Seen, StandIn};
use crate::harness::{ADMIN_TOKEN, Client, Database, Process, Ran, email, eventually, remito, to_toml};

const ROLE: &str = "arn:aws:iam::111122223333:role/remito";

struct Machine {
    database: Database,
    ses: StandIn,
    /// Every source of credentials.
    aws: StandIn,
}

impl Machine {
    /// Whichever source is asked first gives `KEY1`, which lasts a few seconds. Then come `KEY2` and so on.
    fn new() -> Self {
        let (ses, aws, mut issued) = (StandIn::start(None), StandIn::start(None), 0);
        ses.answer_with(|_| Ses.acceptance());
        aws.answer_with(move |seen| match seen.line.as_str() {
            "PUT /latest/api/token" => {
                Answer::new(200, "pass").with_header("x-aws-ec2-metadata-token-ttl-seconds", 21600)
            }
            "GET /latest/meta-data/placement/region" => Answer::new(200, "sa-east-1"),
            "GET /latest/meta-data/iam/security-credentials/" => Answer::new(200, "remito"),
            "GET /latest/meta-data/iam/security-credentials/remito" | "GET /task" | "POST /" => {
                issued += 1;
                Answer::new(200, credentials(seen, issued))
            }
            _ => Answer::new(404, ""),
        });
        Self { database: Database::sqlite(), ses, aws }
    }

    fn command(&self, variables: &[(&str, &str)]) -> Command {
        let mut command = remito();
        command.env_clear().env("HOME", self.database.folder()).envs(variables.iter().copied());
        for name in ["AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_ENDPOINT_URL_STS", "ALL_PROXY"] {
            command.env(name, &self.aws.url);
        }
        command
    }

    fn config(&self, more: &str) -> PathBuf {
        let settings = json!({
            "database_url": self.database.url,
            "listen": "127.0.0.1:0",
            "environment": "production",
            "admin_token": ADMIN_TOKEN,
            "providers": {"main": super::rig::table(&format!(
                "kind = 'ses'\nbase_url = '{}'\nfrom = 'notify@example.org'\n{more}",
                self.ses.url
            ))},
        });
        self.database.write_file("remito.toml", to_toml(&settings))
    }

    fn file(&self, name: &str, contents: &str) -> String {
        self.database.write_file(name, contents).to_str().unwrap().to_owned()
    }

    async fn serve(&self, settings: &str, variables: &[(&str, &str)]) -> (Process, Client) {
        Process::serve_with(self.command(variables), &self.config(settings)).await
    }

    /// The key, the region and the session token with which a new message leaves.
    async fn signature(&self, client: &Client) -> [String; 3] {
        client.reaches(&client.submit(email("ana@example.com")).await, "QUEUED").await;
        let request = self.ses.last_request();
        let scope: Vec<_> = request.header("authorization").split(['=', '/']).collect();
        [scope[1], scope[3], request.header("x-amz-security-token")].map(str::to_owned)
    }

    async fn assert_renews(&self, variables: &[(&str, &str)], region: &str) {
        let (process, client) = self.serve("", variables).await;
        assert_eq!(self.signature(&client).await, ["KEY1", region, "session-1"]);
        tokio::time::sleep(Duration::from_secs(3)).await;
        for _ in 0..2 {
            assert_eq!(self.signature(&client).await, ["KEY2", region, "session-2"]);
        }
        assert!(!process.output().contains("hush") && !process.output().contains("session-"), "{}", process.output());
    }
}

fn credentials(asked: &Seen, number: u32) -> String {
    let expiry = json!(Clock::system().now() + Duration::from_secs(if number == 1 { 5 } else { 3600 }));
    let expiry = expiry.as_str().unwrap();
    let (id, token) = (format!("KEY{number}"), format!("session-{number}"));
    if asked.line != "POST /" {
        let fields = json!({"Code": "Success", "AccessKeyId": id, "SecretAccessKey": "hush", "Token": token, "Expiration": expiry});
        return fields.to_string();
    }
    let action = asked.form()["Action"].as_str().unwrap().to_owned();
    format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>{id}</AccessKeyId>\
         <SecretAccessKey>hush</SecretAccessKey><SessionToken>{token}</SessionToken><Expiration>{expiry}</Expiration>\
         </Credentials></{action}Result></{action}Response>"
    )
}

#[tokio::test]
async fn an_instance_gives_its_role_and_its_region() {
    let machine = Machine::new();
    machine.assert_renews(&[], "sa-east-1").await;
    assert_eq!(machine.aws.last_request().header("x-aws-ec2-metadata-token"), "pass");
}

#[tokio::test]
async fn a_container_gives_its_role() {
    let machine = Machine::new();
    let variables = [
        ("AWS_DEFAULT_REGION", "eu-west-1"),
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{}/task", machine.aws.url)),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pod"),
    ];
    machine.assert_renews(&variables, "eu-west-1").await;
    assert_eq!(machine.aws.lines(), ["GET /task"; 2]);
    assert_eq!(machine.aws.last_request().header("authorization"), "pod");
}

#[tokio::test]
async fn a_web_identity_is_exchanged_for_a_role() {
    let machine = Machine::new();
    let token = machine.file("token", "a-signed-claim");
    let variables = [("AWS_REGION", "eu-west-2"), ("AWS_ROLE_ARN", ROLE), ("AWS_WEB_IDENTITY_TOKEN_FILE", &token)];
    machine.assert_renews(&variables, "eu-west-2").await;
    assert_eq!(machine.aws.last_request().form()["WebIdentityToken"], "a-signed-claim");
}

#[tokio::test]
async fn a_profile_gives_a_region_and_assumes_a_role() {
    let machine = Machine::new();
    let profiles = format!(
        "[profile mail]\nregion = eu-west-3\nrole_arn = {ROLE}\nsource_profile = base\n\
         [profile base]\naws_access_key_id = BASE\naws_secret_access_key = hush\n"
    );
    let variables = [("AWS_PROFILE", "mail"), ("AWS_CONFIG_FILE", &machine.file("profiles", &profiles))];
    machine.assert_renews(&variables, "eu-west-3").await;
    assert!(machine.aws.last_request().header("authorization").contains("Credential=BASE/"));
}

#[tokio::test]
async fn the_settings_come_before_the_variables_and_both_before_the_instance() {
    let variables = [
        ("AWS_REGION", "eu-west-1"),
        ("AWS_ACCESS_KEY_ID", "VARIABLE"),
        ("AWS_SECRET_ACCESS_KEY", "hush"),
        ("AWS_SESSION_TOKEN", "session"),
    ];
    for (settings, expected) in [
        ("", ["VARIABLE", "eu-west-1", "session"]),
        ("region = 'us-east-2'\naccess_key_id = 'SETTING'\nsecret_access_key = 'hush'", ["SETTING", "us-east-2", ""]),
    ] {
        let machine = Machine::new();
        let (_process, client) = machine.serve(settings, &variables).await;
        assert_eq!(machine.signature(&client).await, expected);
        assert!(machine.aws.requests().is_empty());
    }
}

#[tokio::test]
async fn with_no_credentials_it_starts_and_a_message_certainly_stays() {
    for (answer, outcome) in [(Answer::new(404, ""), "blocked"), (Answer::Hang, "failed")] {
        let machine = Machine::new();
        machine.aws.answer_once(Answer::new(200, "pass").with_header("x-aws-ec2-metadata-token-ttl-seconds", 21600));
        machine.aws.answer_with(move |_| answer.clone());
        let (_process, client) = machine.serve("region = 'us-east-1'\ntimeout = '4s'", &[]).await;
        let id = client.submit(email("ana@example.com")).await;
        let ended = async || client.outcomes(&id).await.starts_with(outcome).then_some(());
        eventually(&format!("the attempt has ended as {outcome}"), ended).await;
        assert!(machine.ses.requests().is_empty());
    }
}

#[tokio::test]
async fn doctor_names_what_is_missing() {
    let machine = Machine::new();
    for (settings, missing) in [("", "no AWS region"), ("region = 'us-east-1'", "no AWS credentials")] {
        let mut command = machine.command(&[("AWS_EC2_METADATA_DISABLED", "true")]);
        let ran = Ran::of(command.arg("doctor").arg("--config").arg(machine.config(settings))).await;
        assert!(!ran.success && ran.stdout.contains(missing), "{ran:?}");
    }
}

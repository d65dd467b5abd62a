//! `remito doctor`.

use anyhow::ensure;
use serde_json::json;

use super::output::{Output, counted, table};
use crate::clock::Clock;
use crate::config::{Config, ConfigError};
use crate::service::doctor::{self, Check, Severity};

pub(super) async fn run(config: Result<Config, ConfigError>, output: Output) -> anyhow::Result<()> {
    let report = doctor::examine(config, &Clock::system()).await;
    let count = |verdict| report.findings.iter().filter(|finding| finding.verdict == verdict).count() as u64;
    let (broken, warnings) = (count(Severity::Broken), count(Severity::Warning));
    let result = json!({"ok": broken == 0, "findings": report.findings, "webhooks": report.webhooks});
    let shown = output.show(&result, |_| {
        let row =
            |finding: &Check| [label(finding.verdict).to_owned(), finding.subject.clone(), finding.detail.clone()];
        let mut parts = vec![table(["", "", ""], report.findings.iter().map(row))];
        if !report.webhooks.is_empty() {
            let rows = report.webhooks.iter().map(|webhook| [webhook.provider.to_string(), webhook.url.clone()]);
            parts.push(format!("The webhook URL to give each provider:\n{}", table(["", ""], rows)));
        }
        parts.extend((broken == 0).then(|| format!("Nothing is broken; {}.", counted(warnings, "warning"))));
        parts.join("\n\n")
    });
    // The exit status must tell the truth even if nobody read the findings.
    ensure!(broken == 0, "{} to fix", counted(broken, "fault"));
    shown
}

fn label(verdict: Severity) -> &'static str {
    match verdict {
        Severity::Ok => "ok",
        Severity::Warning => "warning",
        Severity::Broken => "BROKEN",
    }
}

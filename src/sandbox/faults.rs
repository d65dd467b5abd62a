//! The faults that apply to every recipient.

use serde::{Deserialize, Serialize};

/// A way for the whole provider to be down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outage {
    /// Refuse connections.
    Refuse,
    /// Answer 503.
    Unavailable,
    /// Answer 429.
    Throttle,
    /// Answer 401.
    Unauthorized,
    /// Read each request, take nothing and never answer.
    Hang,
}

/// What goes wrong. A share is from 0, for no message, to 1, for all.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
#[non_exhaustive]
pub struct Faults {
    /// Be down in this way.
    #[arg(long)]
    pub outage: Option<Outage>,
    /// The Retry-After of a 429, in seconds.
    #[arg(long, value_name = "SECONDS")]
    pub retry_after: Option<u64>,
    /// Take this long to answer a send.
    #[arg(long, default_value_t)]
    pub latency_ms: u64,
    /// Take this long to deliver.
    #[arg(long, default_value_t)]
    pub delivery_ms: u64,
    /// The share of sends to answer with 500.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub fail: f64,
    /// The share of sends to answer with 429.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub throttle: f64,
    /// The share of sends to refuse with 422.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub reject: f64,
    /// The share of messages to take without ever answering.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub hang: f64,
    /// The share of messages to bounce softly.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub bounce: f64,
    /// The share of webhooks to lose.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub lose_webhooks: f64,
    /// The share of webhooks to send twice.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub repeat_webhooks: f64,
    /// The share of webhooks to send before the send is answered.
    #[arg(long, default_value_t, value_name = "SHARE")]
    pub hurry_webhooks: f64,
}

impl Faults {
    /// The name of the first share that is not from 0 to 1.
    pub(crate) fn share_out_of_range(&self) -> Option<&'static str> {
        let shares = [
            ("fail", self.fail),
            ("throttle", self.throttle),
            ("reject", self.reject),
            ("hang", self.hang),
            ("bounce", self.bounce),
            ("lose_webhooks", self.lose_webhooks),
            ("repeat_webhooks", self.repeat_webhooks),
            ("hurry_webhooks", self.hurry_webhooks),
        ];
        shares.into_iter().find(|(_, share)| !(0.0..=1.0).contains(share)).map(|(name, _)| name)
    }
}

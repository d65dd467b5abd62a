//! Prometheus's text format, version 0.0.4.

use std::fmt::{Display, Write};
use std::time::Duration;

type Labels<'a> = [(&'a str, &'a str)];

#[derive(Default)]
pub(crate) struct Page(String);

/// One metric, whose samples must follow its heading.
pub(crate) struct Family<'a> {
    text: &'a mut String,
    name: &'static str,
}

impl Page {
    pub(crate) fn counter(&mut self, name: &'static str, help: &str) -> Family<'_> {
        self.family("counter", name, help)
    }

    pub(crate) fn gauge(&mut self, name: &'static str, help: &str) -> Family<'_> {
        self.family("gauge", name, help)
    }

    pub(crate) fn histogram(&mut self, name: &'static str, help: &str) -> Family<'_> {
        self.family("histogram", name, help)
    }

    fn family(&mut self, kind: &str, name: &'static str, help: &str) -> Family<'_> {
        let _ = writeln!(self.0, "# HELP remito_{name} {help}\n# TYPE remito_{name} {kind}");
        Family { text: &mut self.0, name }
    }

    pub(crate) fn into_text(self) -> String {
        self.0
    }
}

fn number(value: f64) -> String {
    if value.is_infinite() { "+Inf".to_owned() } else { value.to_string() }
}

impl Family<'_> {
    pub(crate) fn sample(&mut self, labels: &Labels<'_>, value: u64) {
        self.line("", labels, value);
    }

    /// The time since something happened, which is infinite if it never has.
    pub(crate) fn age(&mut self, labels: &Labels<'_>, age: Option<Duration>) {
        self.line("", labels, number(age.map_or(f64::INFINITY, |age| age.as_secs_f64())));
    }

    /// A histogram, from each class's upper bound and own count. The last bound is infinite.
    pub(crate) fn classes(&mut self, labels: &Labels<'_>, classes: impl Iterator<Item = (f64, u64)>, sum: Duration) {
        let mut so_far = 0;
        for (bound, count) in classes {
            so_far += count;
            self.line("_bucket", &[labels, &[("le", &number(bound))]].concat(), so_far);
        }
        self.line("_sum", labels, sum.as_secs_f64());
        self.line("_count", labels, so_far);
    }

    fn line(&mut self, suffix: &str, labels: &Labels<'_>, value: impl Display) {
        let pair = |(name, text): &(&str, &str)| {
            format!("{name}=\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
        };
        let pairs = labels.iter().map(pair).collect::<Vec<_>>().join(",");
        let labels = if pairs.is_empty() { pairs } else { format!("{{{pairs}}}") };
        let _ = writeln!(self.text, "remito_{}{suffix}{labels} {value}", self.name);
    }
}

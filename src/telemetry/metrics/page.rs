//! The values of one scrape, which prometheus-client writes in Prometheus's text format.

use std::fmt;
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType;
use prometheus_client::registry::Registry;

type Labels<'a> = [(&'static str, &'a str)];

#[derive(Debug, Default)]
pub(crate) struct Page(Vec<Family>);

/// One metric, with a value for each set of labels.
#[derive(Debug)]
pub(crate) struct Family {
    kind: MetricType,
    name: &'static str,
    help: &'static str,
    samples: Vec<(Vec<(&'static str, String)>, Value)>,
}

#[derive(Debug)]
enum Value {
    Counter(u64),
    Gauge(u64),
    Seconds(f64),
    Histogram { classes: Vec<(f64, u64)>, sum: Duration },
}

impl Page {
    /// `name` is given whole, with its `_total`, so that a search for it finds the code.
    pub(crate) fn counter(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Counter, name.trim_end_matches("_total"), help)
    }

    pub(crate) fn gauge(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Gauge, name, help)
    }

    pub(crate) fn histogram(&mut self, name: &'static str, help: &'static str) -> &mut Family {
        self.family(MetricType::Histogram, name, help)
    }

    fn family(&mut self, kind: MetricType, name: &'static str, help: &'static str) -> &mut Family {
        self.0.push_mut(Family { kind, name, help, samples: Vec::new() })
    }

    pub(crate) fn into_text(self) -> String {
        let (mut registry, mut text) = (Registry::with_prefix("remito"), String::new());
        registry.register_collector(Box::new(self));
        // Writing to a string cannot fail.
        let _ = prometheus_text::encode(&mut text, &registry);
        text
    }
}

impl Family {
    pub(crate) fn sample(&mut self, labels: &Labels<'_>, value: u64) {
        let is_counter = matches!(self.kind, MetricType::Counter);
        self.add(labels, if is_counter { Value::Counter(value) } else { Value::Gauge(value) });
    }

    /// The time since something happened, which is infinite if it never has.
    pub(crate) fn age(&mut self, labels: &Labels<'_>, age: Option<Duration>) {
        self.add(labels, Value::Seconds(age.map_or(f64::INFINITY, |age| age.as_secs_f64())));
    }

    /// A histogram, from each class's upper bound and own count. The last bound is infinite.
    pub(crate) fn classes(&mut self, labels: &Labels<'_>, classes: impl Iterator<Item = (f64, u64)>, sum: Duration) {
        self.add(labels, Value::Histogram { classes: classes.collect(), sum });
    }

    fn add(&mut self, labels: &Labels<'_>, value: Value) {
        self.samples.push((labels.iter().map(|(name, text)| (*name, (*text).to_owned())).collect(), value));
    }
}

impl Collector for Page {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        for Family { kind, name, help, samples } in &self.0 {
            let mut family = encoder.encode_descriptor(name, help, None, *kind)?;
            for (labels, value) in samples {
                let mut sample = family.encode_family(labels)?;
                match value {
                    Value::Counter(count) => sample.encode_counter::<NoLabelSet, _, u64>(count, None),
                    Value::Gauge(count) => sample.encode_gauge(count),
                    Value::Seconds(seconds) => sample.encode_gauge(seconds),
                    Value::Histogram { classes, sum } => {
                        let count = classes.iter().map(|(_, count)| count).sum();
                        sample.encode_histogram::<NoLabelSet>(sum.as_secs_f64(), count, classes, None)
                    }
                }?;
            }
        }
        Ok(())
    }
}

//! A place in a distributed trace, as W3C Trace Context writes it.

use serde::{Deserialize, Serialize};

/// It is stored in its written form.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub(crate) struct TraceParent {
    pub(crate) trace_id: [u8; 16],
    pub(crate) span_id: [u8; 8],
    pub(crate) sampled: bool,
}

impl TraceParent {
    /// `None` for a malformed one, which the standard says to ignore.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let mut fields = text.trim().splitn(5, '-');
        let ([version], trace_id) = (bytes(fields.next()?)?, bytes(fields.next()?)?);
        let (span_id, [flags]) = (bytes(fields.next()?)?, bytes(fields.next()?)?);
        // A later version may add fields.
        let known = version != 0xff && (version > 0 || fields.next().is_none());
        (known && trace_id != [0; 16] && span_id != [0; 8]).then_some(Self {
            trace_id,
            span_id,
            sampled: flags & 1 == 1,
        })
    }
}

fn bytes<const N: usize>(digits: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(digits, &mut bytes).ok()?;
    (!digits.bytes().any(|digit| digit.is_ascii_uppercase())).then_some(bytes)
}

impl From<TraceParent> for String {
    fn from(TraceParent { trace_id, span_id, sampled }: TraceParent) -> Self {
        format!("00-{}-{}-0{}", hex::encode(trace_id), hex::encode(span_id), u8::from(sampled))
    }
}

impl TryFrom<String> for TraceParent {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("not a traceparent")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const IDS: &str = "4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7";

    #[test]
    fn later_versions_and_flags_are_read_as_far_as_they_are_known() {
        for (version, rest, flags) in
            [("00", "01", "01"), ("00", "02", "00"), ("00", "03 ", "01"), ("cc", "01-x-y", "01")]
        {
            let read = TraceParent::parse(&format!("{version}-{IDS}-{rest}")).map(String::from);
            assert_eq!(read, Some(format!("00-{IDS}-{flags}")));
        }
    }

    #[test]
    fn a_malformed_one_is_none() {
        for text in [
            String::new(),
            format!("00-{IDS}"),
            format!("00-{IDS}-1"),
            format!("00-{IDS}-01-more"),
            format!("ff-{IDS}-01"),
            format!("00-{IDS}-01").to_uppercase(),
            format!("00-{IDS}-é"),
            format!("00-{}-00f067aa0ba902b7-01", "0".repeat(32)),
            format!("00-{}-{}-01", &IDS[..32], "0".repeat(16)),
        ] {
            assert_eq!(TraceParent::parse(&text), None, "{text}");
        }
    }
}

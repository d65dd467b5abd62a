//! A provider's error can quote the message that it refuses. This blanks such quotes out, for a
//! reader who may not see content and for a timeline that outlives it.

use serde_json::Value;

use super::content::Content;

const MOST_PIECES: usize = 200;
/// Anything shorter would match by chance.
const SHORTEST_PIECE: usize = 4;

/// The pieces of one message that must not show, longest first.
pub(crate) struct Concealer(Vec<String>);

impl Concealer {
    pub(crate) fn of(content: &Content) -> Self {
        let bodies = [&content.subject, &content.text, &content.html].into_iter().flatten();
        let lines = bodies.flat_map(|body| body.lines()).take(MOST_PIECES).map(|line| line.trim().to_owned());
        let variables = content.template.iter().flat_map(|template| match &template.variables {
            Value::Array(values) => values.iter().collect(),
            Value::Object(values) => values.values().collect(),
            _ => Vec::new(),
        });
        let variables =
            variables.take(MOST_PIECES).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let mut pieces: Vec<_> = lines.chain(variables).filter(|piece| piece.len() >= SHORTEST_PIECE).collect();
        // A code is often quoted without the sentence around it.
        let numbers = pieces.iter().flat_map(|piece| piece.split(|c: char| !c.is_ascii_digit()));
        let codes: Vec<_> =
            numbers.filter(|digits| digits.len() >= SHORTEST_PIECE).take(MOST_PIECES).map(str::to_owned).collect();
        pieces.extend(codes);
        pieces.sort_by_key(|piece| std::cmp::Reverse(piece.len()));
        Self(pieces)
    }

    pub(crate) fn conceal(&self, detail: &str) -> String {
        self.0.iter().fold(detail.to_owned(), |detail, piece| detail.replace(piece, "[content]"))
    }
}

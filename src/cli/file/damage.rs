//! What a spreadsheet does to a cell, and what exports do to prevent it.

use super::column::{Column, Layout};

/// What a spreadsheet saves for a formula that failed, in English and Spanish.
const FORMULA_ERRORS: [&str; 14] = [
    "#N/A",
    "#REF!",
    "#VALUE!",
    "#NAME?",
    "#DIV/0!",
    "#NUM!",
    "#NULL!",
    "#SPILL!",
    "#ERROR!",
    "#N/D",
    "#¡REF!",
    "#¡VALOR!",
    "#¿NOMBRE?",
    "#¡DIV/0!",
];

/// Why a cell's text cannot be trusted, if a spreadsheet has destroyed it.
pub(super) fn why_damaged(layout: &Layout, column: &Column, cell: &str) -> Option<&'static str> {
    let digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let exponent = cell.split_once("E+").or_else(|| cell.split_once("e+"));
    let in_scientific_notation = exponent.is_some_and(|(figure, power)| {
        digits(power) && digits(&figure.trim_start_matches('+').replacen(['.', ','], "", 1))
    });
    match column {
        Column::Ignored => None,
        Column::Field(field) if layout.remarks.contains(field) => None,
        _ if FORMULA_ERRORS.contains(&cell) => Some("is the error of a spreadsheet's formula"),
        _ if in_scientific_notation => Some(
            "is a number that a spreadsheet turned into scientific notation, which loses digits; \
             format the column as text and enter the numbers again",
        ),
        Column::Field(field) if *field == layout.recipient && digits(cell) => Some(
            "is not a phone number with + and a country code; a spreadsheet drops the + unless the column is \
             formatted as text",
        ),
        _ => None,
    }
}

/// A cell without either of the two wrappings in which other programs' exports keep a number as text.
pub(super) fn unwrapped<'a>(layout: &Layout, column: &Column, cell: &'a str) -> &'a str {
    let Column::Field(field) = *column else { return cell };
    let is_address = field == layout.recipient || field == "from";
    match cell.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')) {
        _ if is_address && cell.starts_with("'+") => &cell[1..],
        Some(text) if is_address || field == "external_id" => text,
        _ => cell,
    }
}

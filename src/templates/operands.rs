//! Variables that a template compares with a number, or takes as a condition.
//!
//! Flags and CSV cells are always text, and to the engine any text is true, and greater than any number.

use std::collections::BTreeMap;

use minijinja::machinery::{Instruction, Instructions};
use minijinja::{Error, Value};

use super::filters::unusable;

/// From the use that asks least of a variable to the one that asks most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OperandUse {
    Condition,
    /// Equal to a number, or ordered against another variable.
    MaybeNumber,
    Number,
}

#[derive(Clone, Default)]
pub(super) struct Operands(BTreeMap<String, OperandUse>);

impl Operands {
    pub(super) fn add_program(&mut self, program: &Instructions<'_>) {
        use Instruction::*;
        let steps: Vec<_> = (0..).map_while(|at| program.get(at)).collect();
        for at in 0..steps.len() {
            match &steps[at..] {
                [Lookup(name), JumpIfFalse(_) | JumpIfFalseOrPop(_) | JumpIfTrueOrPop(_) | Not, ..] => {
                    self.add(name, OperandUse::Condition)
                }
                [Lookup(name), LoadConst(other), test, ..] | [LoadConst(other), Lookup(name), test, ..] => match test {
                    Gt | Gte | Lt | Lte | CompareAndPreserve(_) if other.is_number() => {
                        self.add(name, OperandUse::Number)
                    }
                    Eq | Ne if other.is_number() => self.add(name, OperandUse::MaybeNumber),
                    _ => {}
                },
                [Lookup(left), Lookup(right), Gt | Gte | Lt | Lte, ..] => {
                    [left, right].into_iter().for_each(|name| self.add(name, OperandUse::MaybeNumber))
                }
                _ => {}
            }
        }
    }

    pub(super) fn add_all(&mut self, others: &Self) {
        others.0.iter().for_each(|(name, used)| self.add(name, *used));
    }

    fn add(&mut self, name: &str, used: OperandUse) {
        self.0.entry(name.to_owned()).and_modify(|known| *known = used.max(*known)).or_insert(used);
    }

    /// The variables, with each of these that is text read as what it spells.
    pub(super) fn read(&self, variables: &Value) -> Result<Value, Error> {
        if self.0.is_empty() {
            return Ok(variables.clone());
        }
        let pair = |name: Value| {
            let value = variables.get_item(&name)?;
            let Some((used, text)) = name.as_str().and_then(|name| self.0.get(name)).zip(value.as_str()) else {
                return Ok((name, value));
            };
            let read = match (used, text.trim()) {
                (OperandUse::Condition, "0") => Some(Value::from(0)),
                (OperandUse::Condition, text) => text.eq_ignore_ascii_case("false").then(|| Value::from(false)),
                (OperandUse::MaybeNumber, text) => number(text),
                (OperandUse::Number, text) => Some(number(text).ok_or_else(|| unusable(&value, "must be a number"))?),
            };
            Ok((name, read.unwrap_or(value)))
        };
        Ok(Value::from_pairs(variables.try_iter()?.map(pair).collect::<Result<Vec<_>, Error>>()?))
    }
}

fn number(text: &str) -> Option<Value> {
    let whole = text.parse::<i128>().ok().map(Value::from);
    whole.or_else(|| text.parse::<f64>().ok().filter(|number| number.is_finite()).map(Value::from))
}

//! Evaluates C++'s integer expressions, for constants and for `#if`.

use super::lexer::is_name;

/// The binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
    &["||"],
    &["&&"],
    &["|"],
    &["^"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];
/// Longer expressions are not evaluated, which bounds the recursion.
pub const MAX_TOKENS: usize = 128;

/// The value, if the tokens are one expression. `constant` looks up a name, which may have `::`.
pub fn evaluate(tokens: &[&str], constant: &dyn Fn(&str) -> Option<i64>) -> Option<i64> {
    let mut parser = Parser { rest: Some(tokens).filter(|it| it.len() <= MAX_TOKENS)?, constant };
    parser.binary(0).filter(|_| parser.rest.is_empty())
}

struct Parser<'a> {
    rest: &'a [&'a str],
    constant: &'a dyn Fn(&str) -> Option<i64>,
}

impl Parser<'_> {
    /// Operands joined by operators of this level or tighter ones.
    fn binary(&mut self, loosest: usize) -> Option<i64> {
        let mut left = self.operand()?;
        while let [operator, rest @ ..] = self.rest
            && let Some(level) = (loosest..LEVELS.len()).find(|&it| LEVELS[it].contains(operator))
        {
            self.rest = rest;
            left = apply(operator, left, self.binary(level + 1)?)?;
        }
        Some(left)
    }

    fn operand(&mut self) -> Option<i64> {
        match *self.rest.split_off_first()? {
            "(" => self.binary(0).filter(|_| self.rest.split_off_first() == Some(&")")),
            "+" => self.operand(),
            "-" => self.operand()?.checked_neg(),
            "!" => Some((self.operand()? == 0).into()),
            "~" => Some(!self.operand()?),
            "true" => Some(1),
            "false" => Some(0),
            first if is_name(first) || first == "::" => {
                let mut name = first.to_owned();
                while name.ends_with("::") || self.rest.first() == Some(&"::") {
                    name += self.rest.split_off_first()?;
                }
                (self.constant)(&name)
            }
            number => literal(number),
        }
    }
}

fn apply(operator: &str, left: i64, right: i64) -> Option<i64> {
    Some(match operator {
        // The result depends on whether the operands are unsigned, which is not tracked.
        ">>" | "/" | "%" if left < 0 || right < 0 => return None,
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<<" => left.checked_shl(right.try_into().ok()?)?,
        ">>" => left.checked_shr(right.try_into().ok()?)?,
        "+" => left.checked_add(right)?,
        "-" => left.checked_sub(right)?,
        "*" => left.checked_mul(right)?,
        "/" => left.checked_div(right)?,
        _ => left.checked_rem(right)?,
    })
}

fn literal(text: &str) -> Option<i64> {
    let digits = text.to_lowercase().replace('\'', "");
    let digits = digits.trim_end_matches(['u', 'l']);
    match digits.split_at_checked(2) {
        _ if !text.starts_with(|first: char| first.is_ascii_digit()) => None,
        Some(("0x", digits)) => i64::from_str_radix(digits, 16).ok(),
        Some(("0b", digits)) => i64::from_str_radix(digits, 2).ok(),
        _ => i64::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

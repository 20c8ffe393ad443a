//! Turns an SFPU function's formula into C++ and into Rust.
//!
//! A formula is one assignment in the syntax that both languages share. Its operands are the
//! function's parameters, and it may call the helpers that each target has.

use crate::table::{Entry, Table, map_words, mentions};

struct Formula<'a> {
    kind: &'a str,
    /// The register that gets the result.
    out: &'a str,
    expression: &'a str,
    /// Each parameter that the expression reads, and whether it is a register and not a scalar.
    operands: Vec<(&'a str, bool)>,
    reads_integers: bool,
}

impl<'a> Formula<'a> {
    fn of(row: &'a Entry) -> Self {
        let (kind, assignment) = row.formula.as_ref().expect("the row has a formula");
        let parts = assignment.split_once(" = ");
        let (out, expression) = parts.unwrap_or_else(|| panic!("no ` = ` in {}", row.head));
        let used = row.signature().each_parameter().filter(|(_, name)| mentions(expression, name));
        let operands: Vec<_> = used.map(|(text, name)| (name, text.starts_with("Dst "))).collect();
        assert!(operands.len() <= 4, "more than four operands: {}", row.head);
        let reads_integers = kind == "integer" || kind == "converted";
        Self { kind, out, expression, operands, reads_integers }
    }
}

/// The C++ body of a row that has a formula, and the place `number` among those.
pub fn cpp_body(row: &Entry, number: usize) -> String {
    let Formula { out, expression, operands, reads_integers, .. } = Formula::of(row);
    let expression = map_words(expression, |word, after| match word {
        _ if after.starts_with('(') => format!("km::formula::{word}"),
        _ if word.contains('.') => format!("{word}f"),
        _ => word.into(),
    });
    let lane = if reads_integers { "int64_t" } else { "float" };
    let lanes: Vec<_> = operands.iter().map(|(name, _)| format!("{lane} {name}")).collect();
    let operand = |&(name, register): &(&str, bool)| {
        format!(", km::api::{}{{{name}}}", if register { "Register" } else { "Scalar" })
    };
    let (lanes, operands) = (lanes.join(", "), String::from_iter(operands.iter().map(operand)));
    let faces = if mentions(&row.head, "faces") { "faces" } else { "VectorMode::RC" };
    let formula = format!("KM_FORMULA({number}, ({lanes}), {expression})");
    format!("km::target::sfpu_apply({formula},\n        {faces}, {out}{operands});")
}

/// The items that the worker's `math/vector.rs` includes.
pub fn rust_source(table: &Table) -> String {
    let (constants, mut functions, mut loops) = (table.constants(), String::new(), String::new());
    for (number, row) in table.formulas().enumerate() {
        let Formula { kind, expression, operands, reads_integers, .. } = Formula::of(row);
        let cost = row.get("cost").and_then(|cost| cost.parse::<u64>().ok());
        let cost = cost.unwrap_or_else(|| panic!("no count of instructions: {}", row.head));
        let init = constants.iter().position(|it| row.constants().as_ref() == Some(it));
        let init = init.map_or(0, |index| index + 1);
        let typed = row.get("untyped").is_none();
        let is_float = |name| !reads_integers || expression.contains(&format!("as_float({name})"));
        let floats =
            (0..).zip(&operands).map(|(index, &(name, _))| u8::from(is_float(name)) << index);
        let floats = typed.then(|| floats.sum::<u8>());
        functions += &format!(
            "Function {{ number: {number}, kind: Kind::{}{}, operands: {}, instructions: {cost}, \
             init: {init}, floats: {floats:?} }},\n",
            kind[..1].to_uppercase(),
            &kind[1..],
            operands.len(),
        );
        let read = if reads_integers { "as_integer" } else { "" };
        let bind = |(index, (name, _)): (usize, &(&str, bool))| {
            format!("let {name} = {read}(inputs[{index}].0[at]); ")
        };
        let bindings = String::from_iter(operands.iter().enumerate().map(bind));
        let write = if kind == "integer" { "as_float" } else { "" };
        loops += &format!(
            "{number} => for at in 0..elements.min(TILE * TILE) {{ {bindings}out.0[at] = {write}({expression}); }},\n"
        );
    }
    let sets = constants.iter().map(|(set, _)| constants.iter().position(|it| it.0 == *set));
    let inits = constants
        .iter()
        .zip(sets)
        .map(|((set, init), first)| format!("({init:?}, {set:?}, {}),\n", first.unwrap_or(0) + 1));
    let inits = String::from_iter(inits);
    format!(
        "/// Each init that loads constants, from number 1: its name, and the name and the number of \
         its set.\npub const INITS: &[(&str, &str, u8)] = &[\n{inits}];\n\
         /// Every function, in the order of their numbers.\n\
         pub const FUNCTIONS: &[Function] = &[\n{functions}];\n\
         #[inline(always)]\n#[allow(unused_parens, clippy::all)]\n\
         fn evaluate(number: usize, inputs: &[Tile; 4], elements: usize, out: &mut Tile) {{\n\
         use super::{{functions::*, rough::*, special::*}};\nmatch number {{\n{loops}_ => {{}}\n}}\n}}\n"
    )
}

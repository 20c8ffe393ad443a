//! Generates tt-metal's headers for a target, over the primitives that the target supplies.

use std::collections::BTreeMap;

use crate::{
    formula,
    table::{Entry, Section, Signature, Table, map_words, mentions},
};

/// The header in which a program's macros pick further headers.
const SPLIT_INCLUDES: &str = "api/compute/eltwise_unary/sfpu_split_includes.h";

/// The name and the text of each header that the table defines for this target.
///
/// What the target lacks is left out, so a kernel that uses it gets a compile error with its name.
/// Only a header of shared steps, which others include, is there even if it is empty.
pub fn headers(table: &Table, target: &str) -> Vec<(String, String)> {
    let mut all = BTreeMap::<&str, String>::new();
    for Section { heading, rows } in &table.0 {
        let name = &heading.head;
        if let Some(macro_name) = heading.get("split") {
            let choice = format!("#ifdef {macro_name}\n#include \"{name}\"\n#endif\n");
            *all.entry(SPLIT_INCLUDES).or_default() += &choice;
        }
        if !heading.targets().contains(&target) {
            if name.starts_with("komorebi/generated/") {
                all.entry(name).or_default();
            }
        } else if heading.is_generated() || rows.iter().any(Entry::is_generated) {
            let text = all.entry(name).or_default();
            let includes = heading.get("include").unwrap_or_default().split_whitespace();
            text.extend(includes.map(|include| format!("#include \"{include}\"\n")));
            text.extend(heading.code.iter().map(|code| format!("\n{code}\n")));
            let rows = rows.iter().filter(|row| row.is_generated());
            let rows = rows.filter(|row| row.targets().contains(&target));
            text.extend(rows.map(|row| function(table, row)));
        }
    }
    let start = "// Generated from device-kernels/include/api/table.\n#pragma once\n\n";
    all.into_iter().map(|(name, text)| (name.into(), format!("{start}{text}"))).collect()
}

fn function(table: &Table, row: &Entry) -> String {
    let signature = row.signature();
    let body = match table.formulas().position(|other| std::ptr::eq(other, row)) {
        Some(number) => formula::cpp_body(row, number),
        None => row.code.clone().unwrap_or_default().replace("\n      ", "\n    "),
    };
    let parameter = |(text, name): (&str, &str)| match mentions(&body, name) {
        true => text.to_owned(),
        false => format!("[[maybe_unused]] {text}"),
    };
    let parameters = Vec::from_iter(signature.each_parameter().map(parameter)).join(", ");
    let mut head = format!("KM_INLINE {} {}({parameters})", signature.result, signature.name);
    if let Some(template) = signature.template {
        let constraint = row.get("requires").filter(|_| mentions(template, "format"));
        let constraint = constraint.map(|it| format!(" requires({it})")).unwrap_or_default();
        head = format!("template <{template}>{constraint}\n{head}");
    }
    // These types only tell a reader, and a formula, what a word holds.
    let plain = |word: &str, _: &str| match word {
        "Dst" | "F32Bits" => "uint32_t".into(),
        "Bf16Bits" => "uint16_t".into(),
        _ => word.to_owned(),
    };
    let text =
        format!("/// {}\n{head} {{\n    {body}\n}}\n{}", row.meaning, refusal_of_floats(row));
    let text = map_words(&text, plain);
    match row.get("private").map(|_| "km::api").or(row.get("namespace")) {
        Some(namespace) => format!("\nnamespace {namespace} {{\n{text}}}\n"),
        None => format!("\n{text}"),
    }
}

/// If a function takes the bits of a number, an overload that refuses a float. C++ would round that
/// to an integer.
fn refusal_of_floats(row: &Entry) -> String {
    let Signature { name, template, parameters, .. } = row.signature();
    let advice = match row.get("private") {
        None if mentions(parameters, "F32Bits") => "an f32: write __builtin_bit_cast(uint32_t, x)",
        None if mentions(parameters, "Bf16Bits") => "a bf16: write fp32_to_bf16(x)",
        _ => return String::new(),
    };
    let template = template.map(|list| format!("{list}, ")).unwrap_or_default();
    format!(
        "template <{template}typename... Given> requires km::api::kHasFloat<Given...>\n\
         KM_INLINE void {name}(Given...) {{\n    static_assert(!km::api::kHasFloat<Given...>,\n        \
         \"{name} takes no float, but the bits of {advice}\");\n}}\n"
    )
}

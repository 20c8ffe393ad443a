//! Finds a kernel's global variables that change.
//!
//! On a card each processor has its own copy of such a variable, but on a GPU all cores would share
//! one. PTX does not mark constants, so this follows each variable's address through the registers
//! of each function.

use std::collections::BTreeMap;

use super::syntax::{declared, is_in_name, parts};

/// A variable that is stored to, or that has no initial value and whose address escapes.
pub fn written(ptx: &str) -> Option<&str> {
    let variables =
        ptx.lines().filter(|line| line.split(' ').take(2).any(|word| word == ".global"));
    let has_value: BTreeMap<_, _> =
        variables.filter_map(|line| Some((declared(line)?, line.contains('=')))).collect();
    if has_value.is_empty() {
        return None;
    }
    ptx.split("\n}\n").find_map(|function| {
        // What each name or register may point into.
        let mut points: BTreeMap<_, _> = has_value.keys().map(|&name| (name, name)).collect();
        loop {
            let known = points.len();
            for (_, opcode, operands) in function.lines().map(parts) {
                let (first, rest) = operands.split_once(',').unwrap_or((operands, ""));
                let (kind, target) = (opcode.split('.').next()?, pointee(&points, rest));
                let stored = match kind {
                    "st" | "red" => pointee(&points, first),
                    "atom" => target,
                    _ => None,
                };
                let escaped = target.filter(|name| kind == "st" && !has_value[name]);
                if let Some(name) = stored.or(escaped) {
                    return Some(name);
                }
                if ["mov", "cvta", "add", "sub", "mad", "or", "selp"].contains(&kind) {
                    points.extend(target.map(|name| (first.trim(), name)));
                }
            }
            if points.len() == known {
                return None;
            }
        }
    })
}

fn pointee<'a>(points: &BTreeMap<&str, &'a str>, operands: &str) -> Option<&'a str> {
    operands.split(|character| !is_in_name(character)).find_map(|word| points.get(word).copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_table_may_be_read_and_handed_on_but_not_written() {
        let module = |body: &str| {
            format!(
                ".global .align 4 .b8 table[2] = {{1, 2}};\n.global .u32 count;\n{{\n{body}\n}}\n"
            )
        };
        let find = |body| written(&module(body)).map(String::from);
        let table = "mov.u64 %rd1, table;\nadd.s64 %rd2, %rd1, %rd9;\n";
        let read = format!("{table}ld.global.u8 %r1, [%rd2];\nst.shared.u8 [%r3], %r1;");
        let handed_on = format!("{table}st.param.b64 [param0+0], %rd2;");
        assert_eq!((find(&read), find(&handed_on)), (None, None));
        let looped = format!("st.global.u8 [%rd2+1], %r1;\n{table}");
        assert_eq!(find(&looped).unwrap(), "table");
        assert_eq!(find("st.global.u32 [count], %r1;").unwrap(), "count");
        assert_eq!(find("mov.u64 %rd1, count;\nst.param.b64 [p], %rd1;").unwrap(), "count");
    }
}

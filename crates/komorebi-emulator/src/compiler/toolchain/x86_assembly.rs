//! Charges a kernel's plain C++ by its instructions.
//!
//! The compiler calls a hook at the start of each basic block. This reads the assembly, adds up what
//! a card's processor would take for each block, and passes that to the hook.
//! x86 code stands in for RISC-V code, so what only x86 or the hooks need is free: moves between
//! registers, saving them, and addresses of the stack. So are the lines of the emulator's own headers,
//! whose calls the worker charges.

use std::fmt::Write;

use komorebi_worker::scalar::{
    BRANCH, CALL, DIVIDE, FLOAT, FLOAT_DIVIDE, FLOAT_SIMPLE, INTEGER, LOAD, MULTIPLY, STORE,
};

const HOOK: &str = "__sanitizer_cov_trace_pc";
/// What the hook itself charges, as in `komorebi/emulator/hooks.h`.
const HOOK_CYCLES: u64 = 1;
/// Calls to these are the emulator's, or stand for one instruction of the vector unit.
const FREE_CALLS: [&str; 4] = ["kmw_", "__tsan_", "4sfpi", "2km8emulator"];

/// All that decides the charges, for the cache's key.
pub fn identity() -> String {
    let costs =
        [BRANCH, CALL, DIVIDE, FLOAT, FLOAT_DIVIDE, FLOAT_SIMPLE, INTEGER, LOAD, MULTIPLY, STORE];
    format!("{costs:?}{}", include_str!("x86_assembly.rs"))
}

/// What software takes for an SSE instruction, if it is arithmetic on floats.
fn float_cycles(name: &str) -> Option<u64> {
    let name = name.strip_prefix('v').unwrap_or(name);
    if name.starts_with("cvt") {
        return Some(FLOAT_SIMPLE);
    }
    let shapes = [("ss", 1), ("sd", 2), ("ps", 4), ("pd", 4)];
    let (operation, singles) =
        shapes.into_iter().find_map(|(end, singles)| Some((name.strip_suffix(end)?, singles)))?;
    let each = match operation {
        "add" | "sub" | "mul" => FLOAT,
        "div" | "sqrt" => FLOAT_DIVIDE,
        "comi" | "ucomi" | "min" | "max" => FLOAT_SIMPLE,
        _ if operation.starts_with("cmp") => FLOAT_SIMPLE,
        _ => return None,
    };
    Some(each * singles)
}

/// The cost of one instruction in AT&T's syntax, where the destination comes last.
fn cycles(name: &str, operands: &str) -> u64 {
    let is = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
    if let Some(cycles) = float_cycles(name) {
        return cycles;
    } else if is(&["call"]) {
        return if FREE_CALLS.iter().any(|part| operands.contains(part)) { 0 } else { CALL };
    } else if is(&["lea"]) {
        let address = ["(%rip)", "(%rbp)", "(%rsp)"].iter().any(|base| operands.contains(base));
        return if address { 0 } else { INTEGER };
    }
    let overhead = is(&["j", "push", "pop", "ret", "leave", "nop", "clt", "cqt", "pxor", "movdq"]);
    if overhead || name.ends_with("ps") {
        return 0;
    }
    let (memory, to_memory) = (operands.contains('('), operands.ends_with(')'));
    let load = if memory { LOAD } else { 0 };
    if is(&["mov"]) {
        return if to_memory { STORE } else { load };
    } else if is(&["cmp", "test"]) {
        return load;
    }
    let arithmetic = match () {
        () if is(&["imul", "mul"]) => MULTIPLY,
        () if is(&["idiv", "div"]) => DIVIDE,
        () => INTEGER,
    };
    load + arithmetic + if to_memory { STORE } else { 0 }
}

/// Returns the assembly with each block's charge. A file's lines are free if its path contains one
/// of `headers`.
pub fn charge(assembly: &str, headers: &[&str]) -> String {
    // For each hook, its line and the cycles of its block.
    let mut blocks: Vec<(usize, u64)> = Vec::new();
    let (mut free_files, mut free, mut in_block) = (Vec::new(), false, false);
    for (index, line) in assembly.lines().enumerate() {
        let line = line.trim();
        let (name, operands) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let file = operands.split_whitespace().next();
        match name {
            ".file" if headers.iter().any(|it| operands.contains(it)) => free_files.push(file),
            ".loc" => free = free_files.contains(&file),
            ".cfi_endproc" => in_block = false,
            "call" if operands.contains(HOOK) => {
                blocks.push((index, if free { 0 } else { BRANCH - HOOK_CYCLES }));
                in_block = true;
            }
            _ if free || !in_block || name.ends_with(':') => {}
            _ if !name.starts_with(|first: char| first.is_ascii_lowercase()) => {}
            _ => blocks.last_mut().into_iter().for_each(|block| block.1 += cycles(name, operands)),
        }
    }
    let mut blocks = blocks.into_iter().filter(|block| block.1 > 0).peekable();
    let mut charged = String::with_capacity(assembly.len());
    for (index, line) in assembly.lines().enumerate() {
        if let Some((_, cycles)) = blocks.next_if(|block| block.0 == index) {
            let _ = writeln!(charged, "\tmovl\t${cycles}, %edi\n\tcall\tkm_begin_block");
        } else {
            charged.extend([line, "\n"]);
        }
    }
    charged
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The charges of blocks that each have these instructions.
    fn charges(blocks: &[&str]) -> Vec<u64> {
        let blocks: String = blocks.iter().map(|block| format!("call {HOOK}\n{block}\n")).collect();
        let text = format!(".file 1 \"a.cpp\"\n.file 2 \"/own/b.h\"\n.loc 1 1\n{blocks}");
        let number = |line: &str| line.strip_prefix("\tmovl\t$")?.split(',').next()?.parse().ok();
        let charged = charge(&text, &["/own/"]);
        charged.lines().filter_map(number).map(|all: u64| all + HOOK_CYCLES - BRANCH).collect()
    }

    #[test]
    fn a_block_costs_what_a_card_would_take_for_its_instructions() {
        let blocks = [
            "addl $1, %eax\nimull %eax, %ebx\nmovl %eax, %edi\ncmpl %eax, %ebx\njb .L3",
            "addl $1, 8(%rbx)\n.L4:\nmovl (%rbx,%rcx,4), %eax",
            "mulss .LC0(%rip), %xmm0\naddsd %xmm1, %xmm2\nmovaps %xmm0, %xmm3",
            "call *kmw_now@GOTPCREL(%rip)\ncall _Z4mineu\ndivl %ecx",
        ];
        let expected = [INTEGER + MULTIPLY, 2 * LOAD + INTEGER + STORE, 3 * FLOAT, CALL + DIVIDE];
        assert_eq!(charges(&blocks), expected);
    }

    #[test]
    fn the_emulators_headers_and_functions_without_hooks_are_free() {
        let inlined = ".loc 2 5\naddl $1, %eax\n.loc 1 9\naddl $1, %eax";
        assert_eq!(charges(&[inlined, "ret\n.cfi_endproc\ndivl %ecx"]), [INTEGER, 0]);
    }
}

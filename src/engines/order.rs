//! Checks that a graph can end, and that its registers do not depend on timing.

use super::bytecode::Access;
use crate::base::abi;

/// `successors` has, for each node, those that wait for it. The error says what is wrong.
pub(super) fn check(successors: &[Vec<u32>], accesses: &[Access]) -> Result<(), String> {
    let later: Vec<_> = (0..successors.len()).map(|node| reach(successors, node)).collect();
    if let Some(node) = (0..later.len()).find(|&node| later[node][node].is_some()) {
        let mut cycle = vec![node];
        while let Some(before) = later[node][cycle[cycle.len() - 1]].filter(|&from| from != node) {
            cycle.push(before);
        }
        cycle.push(node);
        let cycle: Vec<_> = cycle.iter().map(|node| format!("node {node}")).collect();
        return Err(format!(
            "it has a cycle, so these can never start: {}; for a loop, use `repeat_while`",
            cycle.join(" waits for ")
        ));
    }
    for (second, b) in accesses.iter().enumerate() {
        for (first, a) in accesses[..second].iter().enumerate() {
            let shared = a.writes & (b.reads | b.writes) | a.reads & b.writes;
            if shared == 0 || later[first][second].is_some() || later[second][first].is_some() {
                continue;
            }
            let register = shared.trailing_zeros();
            let verb =
                |node: &Access| if node.writes >> register & 1 == 1 { "writes" } else { "reads" };
            let conflict = match register {
                abi::RANDOM_REGISTER => format!("nodes {first} and {second} both call `rand`"),
                _ => format!(
                    "node {first} {} register {register} and node {second} {} it",
                    verb(a),
                    verb(b)
                ),
            };
            return Err(format!(
                "{conflict}, and nothing orders them; put one `after` the other, or give each its own \
                 register"
            ));
        }
    }
    Ok(())
}

/// For each node that comes after `start`, the one just before it on a path from there.
fn reach(successors: &[Vec<u32>], start: usize) -> Vec<Option<usize>> {
    let mut from = vec![None; successors.len()];
    let mut open = vec![start];
    while let Some(node) = open.pop() {
        for next in successors[node].iter().map(|&next| next as usize) {
            if from[next].is_none() {
                from[next] = Some(node);
                open.push(next);
            }
        }
    }
    from
}

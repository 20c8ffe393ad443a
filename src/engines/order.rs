//! Checks that a graph can end, and that its registers do not depend on timing.

use super::bytecode::Access;
use crate::base::abi;

/// `successors` has, for each node, those that wait for it. The error says what is wrong.
pub(super) fn check(successors: &[Vec<u32>], accesses: &[Access]) -> Result<(), String> {
    let mut predecessors = vec![Vec::new(); successors.len()];
    for (node, later) in (0..).zip(successors) {
        later.iter().for_each(|&next| predecessors[next as usize].push(node));
    }
    let order = sort(successors, &predecessors)?;
    let reversed = Vec::from_iter(order.iter().rev().copied());
    let used = accesses.iter().fold(0, |all, access| all | access.writes);
    for register in (0..abi::REGISTERS).filter(|register| used >> register & 1 == 1) {
        let pair = unordered(&order, &predecessors, accesses, register)
            .or_else(|| unordered(&reversed, successors, accesses, register));
        let Some((a, b)) = pair else { continue };
        let (first, second) = (a.min(b), a.max(b));
        let verb = |node: usize| {
            if accesses[node].writes >> register & 1 == 1 { "writes" } else { "reads" }
        };
        let conflict = match register {
            abi::RANDOM_REGISTER => format!("nodes {first} and {second} both call `rand`"),
            _ => format!(
                "node {first} {} register {register} and node {second} {} it",
                verb(first),
                verb(second)
            ),
        };
        return Err(format!(
            "{conflict}, and nothing orders them; put one `after` the other, or give each its own \
             register"
        ));
    }
    Ok(())
}

/// The nodes, each after those that it waits for.
fn sort(successors: &[Vec<u32>], predecessors: &[Vec<u32>]) -> Result<Vec<usize>, String> {
    let mut waits = Vec::from_iter(predecessors.iter().map(Vec::len));
    let mut order = Vec::from_iter((0..waits.len()).filter(|&node| waits[node] == 0));
    for place in 0..waits.len() {
        let Some(&node) = order.get(place) else {
            return Err(describe_cycle(predecessors, &waits));
        };
        for next in successors[node].iter().map(|&next| next as usize) {
            waits[next] -= 1;
            order.extend((waits[next] == 0).then_some(next));
        }
    }
    Ok(order)
}

/// Each node that still `waits` does so for another such node, so following them leads to a cycle.
fn describe_cycle(predecessors: &[Vec<u32>], waits: &[usize]) -> String {
    let (mut path, mut places) = (Vec::new(), vec![None; waits.len()]);
    let mut next = waits.iter().position(|&count| count > 0);
    while let Some(node) = next {
        path.push(format!("node {node}"));
        if let Some(place) = places[node].replace(path.len() - 1) {
            path.drain(..place);
            break;
        }
        next = predecessors[node].iter().map(|&it| it as usize).find(|&it| waits[it] > 0);
    }
    let path = path.join(" waits for ");
    format!("it has a cycle, so these can never start: {path}; for a loop, use `repeat_while`")
}

/// A node that uses a register, and the last one before it in `order` to write that, if no path of
/// `earlier` nodes leads from the one to the other.
fn unordered(
    order: &[usize],
    earlier: &[Vec<u32>],
    accesses: &[Access],
    register: u32,
) -> Option<(usize, usize)> {
    // For each node, the place in `order` of the last writer among it and those that lead to it.
    let (mut follows, mut last_writer) = (vec![None; order.len()], None);
    for (place, &node) in order.iter().enumerate() {
        let Access { reads, writes } = accesses[node];
        follows[node] = earlier[node].iter().filter_map(|&it| follows[it as usize]).max();
        if (reads | writes) >> register & 1 == 1 && follows[node] != last_writer {
            return last_writer.map(|place: usize| (order[place], node));
        }
        if writes >> register & 1 == 1 {
            (follows[node], last_writer) = (Some(place), Some(place));
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_graph_passes_just_if_it_has_no_cycle_and_a_path_between_all_nodes_that_conflict(
            nodes in prop::collection::vec((0..4_u32, 0..4_u32), 1..6),
            edges in prop::collection::vec((0..6_usize, 0..6_usize, 0..12), 0..9),
        ) {
            let count = nodes.len();
            let accesses = Vec::from_iter(nodes.iter().map(|&(reads, writes)| Access { reads, writes }));
            let (mut successors, mut leads) = (vec![Vec::new(); count], vec![vec![false; count]; count]);
            for (a, b, backwards) in edges.into_iter().map(|(a, b, c)| (a % count, b % count, c == 0)) {
                let (from, to) = if backwards { (a.max(b), a.min(b)) } else { (a.min(b), a.max(b)) };
                if from != to || backwards {
                    successors[from].push(to as u32);
                    leads[from][to] = true;
                }
            }
            let pairs = || (0..count).flat_map(|a| (0..count).map(move |b| (a, b)));
            for (via, (a, b)) in (0..count).flat_map(|via| pairs().map(move |pair| (via, pair))) {
                leads[a][b] |= leads[a][via] && leads[via][b];
            }
            let fine = pairs().all(|(a, b)| match a == b {
                true => !leads[a][a],
                false => leads[a][b] || leads[b][a] || nodes[a].1 & (nodes[b].0 | nodes[b].1) == 0,
            });
            prop_assert_eq!(check(&successors, &accesses).is_ok(), fine);
        }
    }
}

//! Finds where the loops of PTX begin. NVRTC's order of blocks says little about them.

use std::collections::{BTreeMap, BTreeSet};

use super::syntax::parts;

/// The line numbers of some labels, chosen so that every cycle of branches passes at least one.
pub fn heads(lines: &[&str]) -> BTreeSet<usize> {
    let label = |line: &str| line.trim().strip_suffix(':').map(|name| name.trim().to_owned());
    // Inline assembly may use a name many times.
    let mut places: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    for (number, line) in lines.iter().enumerate() {
        label(line).into_iter().for_each(|name| places.entry(name).or_default().push(number));
    }
    // The labels that can be reached next from one.
    let following = |from: usize| {
        let mut all = Vec::new();
        for (number, line) in lines.iter().enumerate().skip(from + 1) {
            let (guard, opcode, operands) = parts(line);
            match opcode.trim_end_matches(';').split('.').next().unwrap_or_default() {
                _ if label(line).is_some() => return [all, vec![number]].concat(),
                "bra" => all.extend(places.get(operands).into_iter().flatten()),
                "brx" => all.extend(places.values().flatten()),
                "ret" | "exit" => {}
                _ => continue,
            }
            if guard.is_empty() {
                break;
            }
        }
        all
    };

    // A depth-first search finds each cycle as a back edge to a label on its current path.
    let (mut heads, mut is_open) = (BTreeSet::new(), BTreeMap::new());
    let mut path = vec![(usize::MAX, Vec::from_iter(places.values().flatten().copied()))];
    path[0].1.sort_by(|a, b| b.cmp(a));
    while let Some((at, untried)) = path.last_mut() {
        let Some(next) = untried.pop() else {
            is_open.insert(*at, false);
            path.pop();
            continue;
        };
        match is_open.get(&next) {
            Some(true) => drop(heads.insert(next)),
            Some(false) => {}
            None => {
                is_open.insert(next, true);
                path.push((next, following(next)));
            }
        }
    }
    heads
}

#[cfg(test)]
mod tests {
    use super::*;

    fn named(code: &str) -> Vec<&str> {
        let lines: Vec<_> = code.split('|').collect();
        heads(&lines).into_iter().map(|number| lines[number]).collect()
    }

    #[test]
    fn every_cycle_has_a_head_and_a_mere_jump_back_has_none() {
        assert_eq!(named("A:|@%p1 bra \tA;|B:|bra.uni B;"), ["A:", "B:"]);
        assert_eq!(named("bra.uni B;|A:|add.s32 %r1, %r1, 1;|B:|@%p1 exit;|@%p2 bra A;"), ["A:"]);
        assert_eq!(named("A:|brx.idx %r1, table;"), ["A:"]);
        assert_eq!(named("bra.uni B;|A:|ret;|B:|@%p1 bra A;|exit;"), [""; 0]);
    }
}

//! The order in which unrolled code does an operator's arithmetic.
//!
//! Rows are taken a few at a time, so that their sums stay in registers and each row of B is loaded
//! once for all of them. Two kinds of work are shared: equal rows are computed once, and so is the
//! sum or difference of two rows of B that several rows of a group multiply by equal values.

use std::collections::{BTreeMap, BTreeSet};

use super::sparse::Sparse;

/// A sum of 64 bytes takes two of AVX2's 16 registers, and the operands need the rest. Groups
/// decide which sums are shared, so they must be the same on every host.
const GROUP_ROWS: usize = 6;

/// What a term multiplies: a row of B, or the sum or difference of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Operand {
    pub row: usize,
    /// The second row, and whether it is subtracted.
    pub other: Option<(usize, bool)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Factor {
    pub value: f64,
    /// Its index among all terms of A.
    pub term: usize,
}

/// One sum, and the rows of C that get it.
#[derive(Clone, Debug)]
pub(super) struct Sum {
    pub rows: Vec<usize>,
    pub terms: BTreeMap<Operand, Factor>,
}

/// Groups of sums. Only if `share` is set does the result depend on A's values.
pub(super) fn groups(a: &Sparse, share: bool) -> Vec<Vec<Sum>> {
    let (mut sums, mut known, mut next) = (Vec::<Sum>::new(), BTreeMap::new(), 0..);
    for (row, terms) in a.rows.iter().enumerate() {
        let content: Vec<_> = terms.iter().map(|term| (term.0, term.1.to_bits())).collect();
        let terms = terms.iter().zip(&mut next);
        let terms = terms
            .map(|(&(row, value), term)| (Operand { row, other: None }, Factor { value, term }))
            .collect();
        match *known.entry(content).or_insert(sums.len()) {
            place if share && place < sums.len() => sums[place].rows.push(row),
            _ => sums.push(Sum { rows: vec![row], terms }),
        }
    }

    let mut groups = Vec::new();
    while !sums.is_empty() {
        let mut group = vec![sums.remove(0)];
        let mut loaded: BTreeSet<_> = group[0].terms.keys().copied().collect();
        while group.len() < GROUP_ROWS && !sums.is_empty() {
            let shared = |sum: &Sum| sum.terms.keys().filter(|&key| loaded.contains(key)).count();
            let best = (0..sums.len()).rev().max_by_key(|&place| shared(&sums[place]));
            let sum = sums.remove(best.unwrap_or(0));
            loaded.extend(sum.terms.keys());
            group.push(sum);
        }
        if share {
            share_pairs(&mut group);
        }
        groups.push(group);
    }
    groups
}

/// Turns `v b1 + v b2` into `v (b1 + b2)` wherever two or more sums can use that pair. With a
/// `v` under 1 the pair could overflow where the products do not, so those are left alone.
fn share_pairs(group: &mut [Sum]) {
    let single = |row| Operand { row, other: None };
    let mut users: BTreeMap<(usize, usize, bool), Vec<usize>> = BTreeMap::new();
    for (place, sum) in group.iter().enumerate() {
        let mut alike: BTreeMap<u64, Vec<(usize, bool)>> = BTreeMap::new();
        for (operand, factor) in sum.terms.iter().filter(|term| term.1.value.abs() >= 1.0) {
            let (value, negative) = (factor.value.abs().to_bits(), factor.value < 0.0);
            alike.entry(value).or_default().push((operand.row, negative));
        }
        for rows in alike.values() {
            for (index, &(first, negative)) in rows.iter().enumerate() {
                // Near neighbours are enough, and avoid quadratic time on a row of equal values.
                for &(second, also) in rows[index + 1..].iter().take(8) {
                    users.entry((first, second, negative != also)).or_default().push(place);
                }
            }
        }
    }
    let mut pairs: Vec<_> = users.into_iter().collect();
    pairs.sort_by_key(|(_, users)| std::cmp::Reverse(users.len()));
    for ((first, second, subtract), mut users) in pairs {
        let has = |place: usize, row| group[place].terms.contains_key(&single(row));
        users.retain(|&place| has(place, first) && has(place, second));
        for &place in users.iter().filter(|_| users.len() > 1) {
            let terms = &mut group[place].terms;
            terms.remove(&single(second));
            let factor = terms.remove(&single(first));
            let pair = Operand { row: first, other: Some((second, subtract)) };
            terms.extend(factor.map(|factor| (pair, factor)));
        }
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;
    use crate::{
        Format,
        ops::{operator::sparse::Entries, samples::fraction},
    };

    fn scheduled(a: &Array2<f64>, share: bool) -> Vec<Sum> {
        groups(&Sparse::new(&Entries::of(a.view()), 1.0, Format::F64).unwrap(), share).concat()
    }

    #[test]
    fn equal_rows_and_pairs_that_are_weighed_alike_are_computed_once() {
        let a = array![[2.0, -2.0, 0.0], [-3.0, 3.0, 5.0], [2.0, -2.0, 0.0]];
        let terms = |share| scheduled(&a, share).iter().map(|sum| sum.terms.len()).sum::<usize>();
        assert_eq!((terms(false), terms(true)), (7, 3));
    }

    #[test]
    fn every_schedule_multiplies_out_to_its_matrix() {
        for case in 0..300 {
            let (m, k) = (1 + case % 17, 1 + case % 13);
            let entry = |(i, j)| (2.4 * fraction(case * 1000 + i * k + j)).round();
            let a = Array2::from_shape_fn((m, k), entry);
            let mut found = Array2::zeros((m, k));
            let mut written = vec![0; m];
            for sum in scheduled(&a, case % 4 != 0) {
                for &row in &sum.rows {
                    written[row] += 1;
                    for (operand, factor) in &sum.terms {
                        found[[row, operand.row]] += factor.value;
                        if let Some((other, subtract)) = operand.other {
                            found[[row, other]] += factor.value * if subtract { -1.0 } else { 1.0 };
                        }
                    }
                }
            }
            assert_eq!((found, written), (a, vec![1; m]));
        }
    }
}

//! The tables of a gather-scatter. `device-kernels/ops/gather-scatter/handlers.h` has the method.
//!
//! An item's *sources* are its own points, padding included, and then the segments that it receives.
//! Its pack table has, for each point of its outbox, the index of one of its own. Its sum table has
//! three parts:
//!
//! 1. For each of its points, the index of that point's sum.
//! 2. For each batch of sums, where the batch's terms start, in batches, and how many each sum has.
//! 3. The indices of those terms among the sources: the first of each sum, then the second, and so on.
//!
//! Sum 0 has no terms, and serves the padding and the masked points.

use std::{collections::HashMap, iter, mem};

use ndarray::Array2;

use super::Space;

pub(super) mod kernel {
    crate::handlers!("device-kernels/ops/gather-scatter/handlers.h");
}

const BATCH: usize = kernel::BATCH as usize;
/// A table's entries have 16 bits.
const MAX_INDEX: usize = u16::MAX as usize;
/// Transfers from DRAM start at multiples of this many bytes.
const ALIGNMENT: usize = 64;

/// The points that have each global number. Points are numbered as the host's array has them.
#[derive(Debug)]
pub struct Nodes {
    /// All points, by node and then in their own order.
    points: Vec<u32>,
    /// Where each node's start among those, and where the last one's end.
    starts: Vec<u32>,
    /// The node of each point, or `MASKED`.
    of_point: Vec<u32>,
}

const MASKED: u32 = u32::MAX;

impl Nodes {
    /// A node is masked if any of its points is.
    pub fn new(numbers: &[u64], is_masked: impl Fn(usize) -> bool) -> Self {
        let mut points = Vec::from_iter(0..numbers.len() as u32);
        points.sort_by_key(|&point| numbers[point as usize]);
        let (mut starts, mut of_point) = (vec![0], vec![MASKED; points.len()]);
        for copies in points.chunk_by(|&a, &b| numbers[a as usize] == numbers[b as usize]) {
            let node = starts.len() - 1;
            if !copies.iter().any(|&point| is_masked(point as usize)) {
                copies.iter().for_each(|&point| of_point[point as usize] = node as u32);
            }
            starts.push(starts[node] + copies.len() as u32);
        }
        Self { points, starts, of_point }
    }

    fn copies(&self, node: u32) -> &[u32] {
        &self.points[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }
}

/// Everything that the kernels look up, for items of one size.
#[derive(Debug)]
pub struct Exchange {
    pub routes: Array2<u32>,
    /// Items whose tables are equal share a row, as most of a regular mesh do.
    pub pack_tables: Array2<u16>,
    pub sum_tables: Array2<u16>,
    /// The most points that an item has in its outbox, among its sources, and as sums.
    pub outbox: usize,
    pub sources: usize,
    pub sums: usize,
}

/// One item's sum table, before its second part has the length that all have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct SumTable {
    spread: Vec<u16>,
    /// How many terms the sums of each batch have.
    batches: Vec<u16>,
    terms: Vec<u16>,
}

struct Planner<'a> {
    nodes: &'a Nodes,
    space: Space,
    blocks: usize,
    outboxes: Vec<Vec<u16>>,
    /// For the item in hand: each point's index among its sources, and each node's sum, or 0.
    source_of: Vec<u16>,
    sum_of: Vec<u16>,
}

impl Planner<'_> {
    /// A point's item, and its index there.
    fn locate(&self, point: u32) -> (usize, usize) {
        let (layout, point) = (self.space.layout, point as usize);
        let (block, within) = (point / layout.used_points(), point % layout.used_points());
        (block / self.blocks, block % self.blocks * layout.block_points() + within)
    }

    /// Adds a segment to the outbox of each item that has some of these points. Gives the words that
    /// describe those, and the length of the sources.
    fn receive(&mut self, mut points: Vec<u32>) -> Option<(Vec<u32>, usize)> {
        let (bytes, layout) = (self.space.point_bytes(), self.space.layout);
        let (mut words, mut sources) = (Vec::new(), self.blocks * layout.block_points());
        let item_of = |point: &u32| *point as usize / (self.blocks * layout.used_points());
        points.sort_unstable();
        for segment in points.chunk_by(|a, b| item_of(a) == item_of(b)) {
            let (sender, length) = (item_of(&segment[0]), segment.len());
            let (start, length) =
                (self.outboxes[sender].len(), length.next_multiple_of(ALIGNMENT / bytes));
            for (index, &point) in (sources..).zip(segment) {
                self.source_of[point as usize] = index.try_into().ok()?;
                let own = self.locate(point).1 as u16;
                self.outboxes[sender].push(own);
            }
            self.outboxes[sender].resize(start + length, 0);
            words.extend([sender, start * bytes, length * bytes].map(|word| word as u32));
            sources += length;
        }
        Some((words, sources))
    }

    /// An item's sum table, the words of its segments, and the length of its sources.
    fn plan(&mut self, item: usize) -> Option<(SumTable, Vec<u32>, usize)> {
        let (nodes, layout) = (self.nodes, self.space.layout);
        let [start, end] =
            [item, item + 1].map(|it| layout.points_of(it * self.blocks).start as u32);
        let (mut own_nodes, mut foreign) = (Vec::new(), Vec::new());
        for point in start..end {
            self.source_of[point as usize] = self.locate(point).1.try_into().ok()?;
            let node = nodes.of_point[point as usize];
            if node != MASKED && mem::replace(&mut self.sum_of[node as usize], 1) == 0 {
                own_nodes.push(node);
                foreign.extend(nodes.copies(node).iter().filter(|it| !(start..end).contains(it)));
            }
        }
        let (words, sources) = self.receive(foreign)?;

        let mut table = SumTable { batches: vec![0], ..SumTable::default() };
        let terms = |node: &u32| nodes.copies(*node).len();
        own_nodes.sort_by_key(terms);
        let alike = own_nodes.chunk_by(|a, b| terms(a) == terms(b));
        for batch in alike.flat_map(|nodes| nodes.chunks(BATCH)) {
            for (sum, &node) in (table.batches.len() * BATCH..).zip(batch) {
                self.sum_of[node as usize] = sum.try_into().ok()?;
            }
            table.batches.push(terms(&batch[0]).try_into().ok()?);
            for term in 0..terms(&batch[0]) {
                let sources =
                    batch.iter().map(|&it| self.source_of[nodes.copies(it)[term] as usize]);
                table.terms.extend(sources.chain(iter::repeat(0)).take(BATCH));
            }
        }
        table.spread = vec![0; self.blocks * layout.block_points()];
        for point in (start..end).filter(|&point| nodes.of_point[point as usize] != MASKED) {
            table.spread[self.locate(point).1] =
                self.sum_of[nodes.of_point[point as usize] as usize];
        }
        own_nodes.into_iter().for_each(|node| self.sum_of[node as usize] = 0);
        Some((table, words, sources))
    }
}

impl SumTable {
    /// Its three parts, with room for so many batches.
    fn row(&self, batches: usize) -> Vec<u16> {
        let first = (self.spread.len() + 2 * batches).div_ceil(BATCH);
        let (mut row, mut next) = (self.spread.clone(), first as u16);
        for &terms in &self.batches {
            row.extend([next, terms]);
            next = next.wrapping_add(terms);
        }
        row.resize(first * BATCH, 0);
        row.extend(&self.terms);
        row
    }
}

/// The number of a value among those that have been seen.
fn number_of<T: Eq + std::hash::Hash>(seen: &mut HashMap<T, u32>, value: T) -> u32 {
    let next = seen.len() as u32;
    *seen.entry(value).or_insert(next)
}

/// Numbered rows, padded with zeros to one length of at least `least` that is a multiple of 64 bytes.
fn matrix<T: Copy + Default>(rows: Vec<(Vec<T>, u32)>, least: usize) -> Array2<T> {
    let longest = rows.iter().map(|(row, _)| row.len()).fold(least.max(1), usize::max);
    let mut all =
        Array2::default((rows.len(), longest.next_multiple_of(ALIGNMENT / size_of::<T>())));
    for (row, number) in rows {
        all.row_mut(number as usize).iter_mut().zip(row).for_each(|(to, entry)| *to = entry);
    }
    all
}

impl Exchange {
    /// The tables for items of so many blocks, unless an index needs more than 16 bits.
    pub fn new(nodes: &Nodes, space: Space, blocks: usize) -> Option<Self> {
        let items = space.layout.blocks() / blocks;
        let (source_of, sum_of) = (vec![0; nodes.points.len()], vec![0; nodes.starts.len()]);
        let outboxes = vec![Vec::new(); items];
        let mut planner = Planner { nodes, space, blocks, outboxes, source_of, sum_of };
        let (mut packs, mut sums, mut routes) = (HashMap::new(), HashMap::new(), Vec::new());
        let mut most_sources = blocks * space.layout.block_points();
        for item in 0..items {
            let (table, segments, sources) = planner.plan(item)?;
            let mut route = vec![0; kernel::FIRST_SEGMENT as usize];
            route[kernel::SUM_TABLE as usize] = number_of(&mut sums, table);
            route[kernel::SEGMENTS as usize] = segments.len() as u32 / 3;
            routes.push(([route, segments].concat(), item as u32));
            most_sources = most_sources.max(sources);
        }
        let outbox =
            planner.outboxes.iter().map(Vec::len).fold(ALIGNMENT / space.point_bytes(), usize::max);
        for ((route, _), outbox) in routes.iter_mut().zip(planner.outboxes) {
            route[kernel::PACK_TABLE as usize] = number_of(&mut packs, outbox);
        }
        let batches = sums.keys().map(|table| table.batches.len()).fold(1, usize::max);
        let sums = sums.into_iter().map(|(table, number)| (table.row(batches), number));
        let sum_tables = matrix(sums.collect(), 0);
        (sum_tables.ncols() / BATCH <= MAX_INDEX).then(|| Self {
            routes: matrix(routes, 0),
            pack_tables: matrix(packs.into_iter().collect(), outbox),
            sum_tables,
            outbox,
            sources: most_sources,
            sums: batches * BATCH,
        })
    }
}

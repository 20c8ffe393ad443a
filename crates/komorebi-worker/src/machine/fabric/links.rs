//! Where cores and DRAM banks lie on the die, and the queues for the links between them.

use komorebi_tile::Isa;

use super::ring::{Leg, Ring};
use crate::{
    machine::{state::TransferKind, timing},
    protocol::layout::BANKS,
};

/// Each NoC is a torus of this size.
const SIZE: [u32; 2] = [17, 12];
const NODES: usize = (SIZE[0] * SIZE[1]) as usize;
/// The first column to the right of the die's middle that holds workers.
const RIGHT_PANEL: u32 = 10;

/// A router's ways: 0 and 1 are the axes, and these two lead from its own node and to it.
const ENTRY: usize = 2;
const EXIT: usize = 3;
/// Of one NoC, with the ways in and out.
pub const LINKS: usize = 4 * NODES;

/// No request comes so many cycles after a later one.
const RING_MEMORY: u64 = 1 << 30;

/// For each NoC, axis and node, the node from which a packet comes there.
static PREVIOUS: [[[u8; NODES]; 2]; 2] = {
    let (mut table, mut node, width) = ([[[0; NODES]; 2]; 2], 0, SIZE[0] as usize);
    while node < NODES {
        let (right, below) = (node - node % width + (node + 1) % width, (node + width) % NODES);
        (table[0][0][right], table[0][1][below]) = (node as u8, node as u8);
        (table[1][0][node], table[1][1][node]) = (right as u8, below as u8);
        node += 1;
    }
    table
};

/// A place on the die, as NoC 0 counts x and y.
pub type Node = [u32; 2];

/// Where a bank's traffic for workers joins a NoC (tt-metal's `blackhole_140_arch.yaml`).
pub fn bank_node(bank: u32, noc: usize) -> Node {
    const ROWS: [[u32; BANKS as usize]; 2] =
        [[11, 2, 9, 5, 11, 3, 8, 6], [1, 10, 4, 7, 1, 10, 4, 7]];
    [bank / 4 * 9, ROWS[noc][bank as usize]]
}

/// Kernels' coordinates skip a die's disabled columns. Here the grid's two panels are the first
/// columns on either side of the middle, and the dispatcher's follows them.
pub fn core_node((x, y): (u32, u32), columns: u32) -> Node {
    let left = if columns > 7 { columns.div_ceil(2) } else { 7 };
    let column = match x {
        1..=7 => x - 1,
        RIGHT_PANEL.. => x - 3,
        _ => return [x, y.min(SIZE[1] - 1)],
    };
    let x = if column < left { column + 1 } else { column - left + RIGHT_PANEL };
    [x.min(SIZE[0] - 1), y.min(SIZE[1] - 1)]
}

/// The hops along x and along y. NoC 0 flows right and down, NoC 1 left and up.
#[inline(always)]
fn distance(noc: usize, from: Node, to: Node) -> [u32; 2] {
    let (from, to) = if noc == 0 { (from, to) } else { (to, from) };
    let hops =
        |axis: usize| to[axis] + if to[axis] < from[axis] { SIZE[axis] } else { 0 } - from[axis];
    [hops(0), hops(1)]
}

/// The cycles that a flit takes when nothing is in its way.
pub fn latency(noc: usize, from: Node, to: Node) -> u64 {
    let [x, y] = distance(noc, from, to);
    2 * timing::NOC_END + u64::from(x + y) * timing::NOC_HOP
}

/// There and back is a whole lap of each axis that it uses, on either NoC.
pub fn round_trip(from: Node, to: Node) -> u64 {
    let hops = [0, 1].map(|axis| if from[axis] == to[axis] { 0 } else { SIZE[axis] });
    4 * timing::NOC_END + u64::from(hops[0] + hops[1]) * timing::NOC_HOP
}

fn index([x, y]: Node) -> usize {
    (y * SIZE[0] + x) as usize
}

/// Visits a route's links from its end, each with its way and node, and the way by which the packet
/// comes to it. A route goes along x first on NoC 0, and along y first on NoC 1.
fn walk(noc: usize, [from, to]: [Node; 2], mut visit: impl FnMut(usize, usize, usize)) {
    let (mut at, mut way, hops) = (index(to), EXIT, distance(noc, from, to));
    for axis in [1 - noc, noc] {
        let ring = &PREVIOUS[noc][axis];
        for _ in 0..hops[axis] {
            visit(way, at, axis);
            (at, way) = (ring[at].into(), axis);
        }
    }
    visit(way, at, ENTRY);
    visit(ENTRY, at, ENTRY);
}

/// Visits the number of each link of a route.
pub fn links_of(noc: usize, route: [Node; 2], mut visit: impl FnMut(usize)) {
    walk(noc, route, |way, node, _| visit(way * NODES + node));
}

/// Something that serves one request at a time.
///
/// Rounds overlap, so requests come a little out of order. A backlog that drains with time gives the
/// right throughput all the same, where "busy until" would delay a request for one in its future.
/// When time steps back, the backlog drains again, but only by as much as had been left idle.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(32))]
pub struct Queue {
    /// The time of the last request, and the latest time of any.
    last: u64,
    latest: u64,
    /// The time from this to `latest` has been left idle.
    used: u64,
    backlog: u32,
    /// Of the last request.
    kind: u32,
}

impl Queue {
    /// Returns the cycles from `time` until the request has been served, and whether it had to wait
    /// behind one of another kind.
    #[inline(always)]
    fn join(&mut self, time: u64, cycles: u64, kind: usize) -> (u64, bool) {
        if time < self.last {
            self.step_back(time);
        }
        let (backlog, latest) = (u64::from(self.backlog), self.latest.max(time));
        let wait = backlog.saturating_sub((time - self.last).min(latest - self.used));
        let meets = (wait > 0) & (self.kind != kind as u32);
        let served = (wait + cycles).min(u32::MAX.into());
        let used = self.used + backlog - wait;
        *self = Self { last: time, latest, used, backlog: served as u32, kind: kind as u32 };
        (served, meets)
    }

    #[cold]
    fn step_back(&mut self, time: u64) {
        (self.last, self.used) = (time, self.used.max(time));
    }

    fn free_from(&self) -> u64 {
        self.last + u64::from(self.backlog)
    }

    /// Returns the cycles from `time` until the request has been served.
    pub fn book(&mut self, time: u64, cycles: u64) -> u64 {
        self.join(time, cycles, 0).0
    }

    /// The same for a bank, which loses time when it turns between reading and writing.
    pub fn book_bank(&mut self, time: u64, bytes: u32, writes: bool) -> u64 {
        let turn = if self.kind == u32::from(writes) { 0 } else { timing::BANK_TURN };
        self.join(time, timing::bank_cycles(bytes) + turn, writes.into()).0
    }
}

/// What a transfer asks of each link on its way.
#[derive(Clone, Copy, Debug)]
pub struct Packets {
    cycles: u64,
    /// How much longer it holds the links behind it, each time that it gives way.
    stall: u64,
}

impl Packets {
    fn unicast(bytes: u32, stall_percent: u64) -> Self {
        let bytes = u64::from(bytes);
        let cycles = bytes.div_ceil(timing::FLIT_BYTES) + bytes.div_ceil(timing::PACKET_BYTES);
        Self { cycles, stall: cycles * stall_percent / 100 }
    }

    #[inline(always)]
    pub fn of(kind: TransferKind, bytes: u32) -> Self {
        match kind {
            TransferKind::ReadDram(_) | TransferKind::ReadCore { .. } => {
                Self::unicast(bytes, timing::RESPONSE_STALL_PERCENT)
            }
            TransferKind::WriteDram { .. } | TransferKind::ToCore { .. } => {
                Self::unicast(bytes, timing::WRITE_STALL_PERCENT)
            }
            TransferKind::Multicast { .. } => Self::multicast(bytes),
        }
    }

    /// Its path is reserved, so nothing makes it give way.
    pub fn multicast(bytes: u32) -> Self {
        Self { cycles: u64::from(bytes).div_ceil(timing::MULTICAST_BYTES_PER_CYCLE) + 1, stall: 0 }
    }

    pub fn cycles(self) -> u64 {
        self.cycles
    }
}

/// The links of one NoC.
#[derive(Debug)]
pub struct Links {
    noc: usize,
    isa: Isa,
    /// The cycle from which the rings count.
    origin: u64,
    rows: Box<[Ring<{ SIZE[0].next_multiple_of(8) as usize }>; SIZE[1] as usize]>,
    columns: Box<[Ring<{ SIZE[1].next_multiple_of(8) as usize }>; SIZE[0] as usize]>,
    /// For each node, its way in and its way out.
    ends: Box<[[Queue; 2]; NODES]>,
}

impl Links {
    pub fn new(noc: usize) -> Self {
        Self {
            noc,
            isa: Isa::active(),
            origin: 0,
            rows: Box::new([Ring::IDLE; _]),
            columns: Box::new([Ring::IDLE; _]),
            ends: Box::new([Default::default(); _]),
        }
    }

    /// Books a route. Returns the cycles until the last flit is on its way, and the link that holds
    /// it up longest.
    ///
    /// Routers have little room, so a packet that gives way to one from another direction blocks the
    /// links behind it meanwhile. That is why the route is booked from its end.
    #[inline]
    pub fn book(&mut self, route: [Node; 2], time: u64, packets: Packets) -> (u64, u16) {
        if time.saturating_sub(self.origin) >= 2 * RING_MEMORY {
            self.forget_before(time - RING_MEMORY);
        }
        let longest = self.isa.run(
            #[inline(always)]
            || match self.noc {
                0 => self.longest_wait::<0>(route, time, packets),
                _ => self.longest_wait::<1>(route, time, packets),
            },
        );
        (longest >> u16::BITS, longest as u16)
    }

    /// The result of `book`, as `cycles << 16 | link`.
    #[inline(always)]
    fn longest_wait<const NOC: usize>(
        &mut self,
        [from, to]: [Node; 2],
        time: u64,
        packets: Packets,
    ) -> u64 {
        let (noc, hops) = (NOC, distance(NOC, from, to));
        let key = |served: u64, way: usize, node| served << u16::BITS | (way * NODES + node) as u64;
        let turn = if noc == 0 { [to[0], from[1]] } else { [from[0], to[1]] };
        let to_turn = if hops[noc] > 0 { noc } else { ENTRY };
        let to_end = if hops[1 - noc] > 0 { 1 - noc } else { to_turn };

        let (served, met) = self.ends[index(to)][1].join(time, packets.cycles, to_end);
        let mut longest = key(served, EXIT, index(to));
        let (now, stall) = (time.saturating_sub(self.origin) as u32, packets.stall as u32);
        let mut cycles = packets.cycles as u32 + u32::from(met) * stall;
        for leg in 0..2 {
            let (axis, mut end, came_by) =
                if leg == 0 { (1 - noc, to, to_turn) } else { (noc, turn, ENTRY) };
            let came_by = [came_by as u32, axis as u32];
            let leg = |axis: usize| Leg {
                size: SIZE[axis],
                rises: noc == 0,
                end: end[axis],
                hops: hops[axis],
                came_by,
            };
            let (served, place, meetings) = match axis {
                _ if hops[axis] == 0 => continue,
                0 => self.rows[end[1] as usize].book(leg(0), now, cycles, stall),
                _ => self.columns[end[0] as usize].book(leg(1), now, cycles, stall),
            };
            end[axis] = place;
            longest = longest.max(key(served.into(), axis, index(end)));
            cycles += meetings * stall;
        }
        let (served, _) = self.ends[index(from)][0].join(time, cycles.into(), ENTRY);
        longest.max(key(served, ENTRY, index(from)))
    }

    #[cold]
    fn forget_before(&mut self, time: u64) {
        let cycles = u32::try_from(time - self.origin).unwrap_or(u32::MAX);
        self.rows.iter_mut().for_each(|ring| ring.advance(cycles));
        self.columns.iter_mut().for_each(|ring| ring.advance(cycles));
        self.origin = time;
    }

    /// When a link will have served all that it has been asked.
    fn free_from(&self, link: u16) -> u64 {
        let (way, node) = (usize::from(link) / NODES, usize::from(link) % NODES);
        let (x, y) = (node % SIZE[0] as usize, node / SIZE[0] as usize);
        match way {
            0 => self.origin + self.rows[y].free_from(x),
            1 => self.origin + self.columns[x].free_from(y),
            _ => self.ends[node][way - ENTRY].free_from(),
        }
    }

    /// What later packets add to the `served` cycles that [`book`](Self::book) gave a response, once
    /// they too are booked on its `link`.
    ///
    /// Responses have two virtual channels, between which a link takes turns. So one that waits
    /// shares the link with those that come meanwhile, and cores that read in blocks end together.
    pub fn shared(&self, link: u16, time: u64, served: u64, packets: Packets) -> u64 {
        let behind = self.free_from(link).saturating_sub(time + served);
        behind.min(served.saturating_sub(packets.cycles)) * timing::RESPONSE_SHARING_PERCENT / 100
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::layout;

    #[test]
    fn a_round_trip_is_the_way_there_and_the_way_back() {
        for (noc, to) in (0..2).flat_map(|noc| [[1, 2], [2, 2], [1, 0], [5, 7]].map(|to| (noc, to)))
        {
            assert_eq!(round_trip([1, 2], to), latency(noc, [1, 2], to) + latency(noc, to, [1, 2]));
        }
    }

    #[test]
    fn each_column_of_any_grid_has_a_place_of_its_own_among_the_workers() {
        for columns in 1..=13 {
            let x = |column| core_node((layout::noc_x(column), 2), columns)[0];
            assert!((0..columns).all(|column| x(column) < x(column + 1)));
            assert!((0..=columns).all(|column| ![0, 8, 9].contains(&x(column))));
        }
    }

    #[test]
    fn routes_share_a_link_only_if_their_noc_takes_both_over_it() {
        let second = |noc, first, second| {
            let mut links = Links::new(noc);
            links.book(first, 0, Packets::multicast(3900));
            links.book(second, 0, Packets::multicast(3900)).0 / Packets::multicast(3900).cycles
        };
        let (in_row_2, in_column_3) = ([[2, 2], [4, 2]], [[3, 6], [3, 3]]);
        assert_eq!(second(0, [[1, 2], [3, 5]], in_row_2), 2);
        assert_eq!(second(1, [[1, 2], [3, 5]], in_row_2), 1);
        assert_eq!(second(1, [[3, 8], [1, 4]], in_column_3), 2);
        assert_eq!(second(0, [[3, 8], [1, 4]], in_column_3), 1);
    }

    #[test]
    fn rings_give_what_a_queue_for_each_link_would() {
        let mut state = 1_u64;
        let mut below = |limit: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 24) % limit
        };
        for (noc, isa) in
            (0..2).flat_map(|noc| Isa::available().into_iter().map(move |isa| (noc, isa)))
        {
            let (mut links, mut queues) =
                (Links { isa, ..Links::new(noc) }, [Queue::default(); LINKS]);
            let mut clock = 0;
            for request in 1..20_000 {
                clock += if request % 1000 == 0 { below(1 << 33) } else { below(12) };
                let route = [(); 2].map(|()| SIZE.map(|size| below(size.into()) as u32));
                let (time, packets) =
                    (clock + below(500), Packets::unicast(below(9000) as u32, 30));
                let (mut cycles, mut longest) = (packets.cycles, (0, 0));
                walk(noc, route, |way, node, came_by| {
                    let (served, met) = queues[way * NODES + node].join(time, cycles, came_by);
                    cycles += if met { packets.stall } else { 0 };
                    longest = longest.max((served, (way * NODES + node) as u16));
                });
                assert_eq!(links.book(route, time, packets), longest, "{isa:?}, {route:?}");
                assert_eq!(links.free_from(longest.1), queues[usize::from(longest.1)].free_from());
            }
        }
    }

    #[test]
    fn only_a_response_that_waits_and_has_others_behind_it_shares_its_link() {
        let (mut links, packets) = (Links::new(0), Packets::unicast(2048, 0));
        let booked = [0; 3].map(|time| links.book([[1, 2], [4, 2]], time, packets));
        let added = booked.map(|(served, link)| links.shared(link, 0, served, packets));
        assert_eq!(added, [0, packets.cycles * timing::RESPONSE_SHARING_PERCENT / 100, 0]);
    }

    #[test]
    fn a_request_is_not_delayed_until_one_in_its_future() {
        let mut link = Queue::default();
        assert_eq!(link.book(2000, 30), 30);
        assert_eq!(link.book(100, 30), 60);
        assert_eq!(link.book(500, 30), 30);
        assert_eq!(link.book(2050, 30), 30);
    }

    #[test]
    fn requests_in_any_order_are_served_no_faster_than_time_passes() {
        let (mut link, mut state) = (Queue::default(), 1_u64);
        for request in 1..10_000 {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            let served = link.book(10 * request + (state >> 54), 30);
            assert!(link.latest + served >= 30 * request);
        }
    }
}

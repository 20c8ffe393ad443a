//! The queues of all links of one row or column of a NoC, side by side.
//!
//! Each behaves as a [`Queue`](super::Queue) does. A route's leg joins many of them at once, in loops
//! that the compiler vectorises, so times have 32 bits and count from a recent cycle.

use std::{array, hint::select_unpredictable as select};

/// A longer backlog would not leave room for a link's place beside it. It is 0.1 s.
const MAX_BACKLOG: u32 = u32::MAX >> PLACE_BITS;
const PLACE_BITS: u32 = 5;

/// The part of a route that lies in one ring.
#[derive(Clone, Copy, Debug)]
pub struct Leg {
    /// The links of the ring, and whether packets go towards higher places.
    pub size: u32,
    pub rises: bool,
    /// The place at which it ends, and its links.
    pub end: u32,
    pub hops: u32,
    /// The way by which a packet comes to its first link, and to the others.
    pub came_by: [u32; 2],
}

/// Room for `N` links, each at the place of the router that it leaves.
#[derive(Clone, Debug)]
#[repr(C, align(64))]
pub struct Ring<const N: usize> {
    last: [u32; N],
    latest: [u32; N],
    used: [u32; N],
    backlog: [u32; N],
    kind: [u32; N],
}

impl<const N: usize> Ring<N> {
    pub const IDLE: Self =
        Self { last: [0; N], latest: [0; N], used: [0; N], backlog: [0; N], kind: [0; N] };

    /// Books a leg from its end. A packet holds each link for `cycles`, and those before a link at
    /// which it gives way for `stall` more. Returns the longest time until a link has served it, the
    /// place of that link, and how often it gave way.
    #[inline(always)]
    pub fn book(&mut self, leg: Leg, time: u32, cycles: u32, stall: u32) -> (u32, u32, u32) {
        let Leg { size, rises, end, hops, came_by } = leg;
        let (mut rank, mut wait, mut meetings) = ([0; N], [0; N], 0_u32);
        for place in 0..N {
            // The number of links after this one.
            let (to, from) = if rises { (end, place as u32) } else { (place as u32, end) };
            let distance = (to + size - 1).wrapping_sub(from);
            rank[place] = distance.min(distance.wrapping_sub(size)) % u32::BITS;
            let is_on = (rank[place] < hops) & ((place as u32) < size);
            let Self { last, latest, used, backlog, kind } = self;
            let own = select(rank[place] + 1 == hops, came_by[0], came_by[1]);
            let now_used = select(time < last[place], used[place].max(time), used[place]);
            let now_latest = latest[place].max(time);
            let drained =
                backlog[place].min(time.saturating_sub(last[place])).min(now_latest - now_used);
            wait[place] = backlog[place] - drained;
            meetings |= u32::from(is_on & (wait[place] > 0) & (kind[place] != own)) << rank[place];
            last[place] = select(is_on, time, last[place]);
            latest[place] = select(is_on, now_latest, latest[place]);
            used[place] = select(is_on, now_used + drained, used[place]);
            kind[place] = select(is_on, own, kind[place]);
        }
        let keys: [u32; N] = array::from_fn(|place| {
            let is_on = (rank[place] < hops) & ((place as u32) < size);
            let stalls = (meetings & !(u32::MAX << rank[place])).count_ones();
            let served = (wait[place] + cycles + stalls * stall).min(MAX_BACKLOG);
            self.backlog[place] = select(is_on, served, self.backlog[place]);
            select(is_on, served << PLACE_BITS | place as u32, 0)
        });
        let longest = keys.into_iter().fold(0, u32::max);
        (longest >> PLACE_BITS, longest % (1 << PLACE_BITS), meetings.count_ones())
    }

    /// When a link will have served all that it has been asked.
    pub fn free_from(&self, place: usize) -> u64 {
        u64::from(self.last[place]) + u64::from(self.backlog[place])
    }

    /// Times now count from so many cycles later.
    pub fn advance(&mut self, cycles: u32) {
        let times = [&mut self.last, &mut self.latest, &mut self.used].into_iter().flatten();
        times.for_each(|time| *time = time.saturating_sub(cycles));
    }
}

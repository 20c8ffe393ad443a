//! Transfers that a kernel has started and not yet waited for.
//!
//! An answer can stand in for a flush: a core that sends to another and then hears from outside may
//! know that its packet has left.

use std::ops::Range;

use super::{Access, Breach, Spot};
use crate::{
    machine::{
        Call, Step,
        noc::{ATOMICS, READS, WRITES, WRITES_SENT},
    },
    protocol::Code,
};

/// Of a kernel that never waits, only the last transfers are remembered.
const MOST_FLIGHTS: usize = 1024;

#[derive(Clone, Debug)]
struct Flight {
    /// Its bytes in this core's L1.
    bytes: Range<u32>,
    noc: usize,
    time: u64,
    route: Route,
    spot: Spot,
}

/// The other end of a transfer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Dram,
    Core,
    Multicast,
}

#[derive(Debug, Default)]
struct Flights {
    /// Oldest first.
    all: Vec<Flight>,
    /// None of them has bytes outside this.
    hull: Range<u32>,
    /// A bit for each NoC that they may be on.
    nocs: u8,
}

fn overlap(a: &Range<u32>, b: &Range<u32>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Flight {
    #[inline]
    fn is_followed_by(&self, next: &Self) -> bool {
        (self.bytes.end, self.noc, self.spot.frames)
            == (next.bytes.start, next.noc, next.spot.frames)
            && (self.route, next.route) == (Route::Dram, Route::Dram)
    }
}

impl Flights {
    #[inline]
    fn add(&mut self, flight: Flight) {
        let Range { start, end } = flight.bytes;
        if self.all.len() == MOST_FLIGHTS {
            self.all.drain(..MOST_FLIGHTS / 2);
        }
        if self.hull.is_empty() {
            self.hull = start..end;
        } else if start < end {
            self.hull = self.hull.start.min(start)..self.hull.end.max(end);
        }
        self.nocs |= 1 << flight.noc;
        // A loop that moves page after page leaves one record.
        match self.all.last_mut() {
            Some(last) if last.is_followed_by(&flight) => last.bytes.end = end,
            _ => self.all.push(flight),
        }
    }

    #[inline]
    fn end(&mut self, ended: impl Fn(&Flight) -> bool) {
        self.all.retain(|flight| !ended(flight));
        if self.all.is_empty() {
            (self.hull, self.nocs) = (0..0, 0);
        }
    }

    #[inline]
    fn end_all_on(&mut self, noc: usize) {
        if self.nocs == 1 << noc {
            self.all.clear();
        }
        self.end(|flight| flight.noc == noc);
    }

    /// The last that uses any of these bytes.
    #[inline]
    fn using(&self, bytes: &Range<u32>) -> Option<&Flight> {
        let suspects = if overlap(&self.hull, bytes) { &self.all[..] } else { &[] };
        suspects.iter().rfind(|flight| overlap(&flight.bytes, bytes))
    }
}

/// One processor's.
#[derive(Debug, Default)]
pub struct Unfinished {
    reads: Flights,
    /// Those that have not been flushed.
    writes: Flights,
    /// The last on each NoC.
    atomics: [Option<Flight>; 2],
    /// When it last passed a write barrier.
    pub written: u64,
}

impl Call<'_, '_> {
    /// The kernel has started a transfer, for which a barrier of this kind waits.
    #[inline]
    pub(in crate::machine) fn started(
        &mut self,
        barrier: usize,
        noc: usize,
        bytes: Range<u32>,
        route: Route,
        &Access { spot, time, .. }: &Access,
    ) {
        if self.checks_nothing() {
            return;
        }
        let flight = Flight { bytes, noc, time, route, spot };
        let unfinished = &mut self.me().unfinished;
        match barrier {
            READS => unfinished.reads.add(flight),
            ATOMICS => unfinished.atomics[noc] = Some(flight),
            _ => unfinished.writes.add(flight),
        }
    }

    /// The kernel has passed a barrier.
    #[inline]
    pub(in crate::machine) fn passed(&mut self, barrier: usize, noc: usize) {
        let now = self.clock();
        let Unfinished { reads, writes, atomics, written } = &mut self.me().unfinished;
        match barrier {
            READS => reads.end_all_on(noc),
            WRITES_SENT | WRITES => writes.end_all_on(noc),
            // An atomic leaves behind the unicast writes that came before it.
            _ => {
                if let Some(Flight { time, .. }) = atomics[noc].take() {
                    writes
                        .end(|it| it.noc == noc && it.route != Route::Multicast && it.time < time);
                }
            }
        }
        if barrier == WRITES {
            *written = now;
        }
    }

    fn answered(&self, flight: &Flight) -> bool {
        flight.route != Route::Dram && self.core.heard > flight.time
    }

    /// The call that waits for a transfer, as this kernel must write it.
    fn barrier_call(&self, name: &str, flight: &Flight) -> String {
        match flight.noc == usize::from(flight.spot.kernel != 0) {
            true => format!("noc_async_{name}()"),
            false => format!("noc_async_{name}({})", flight.noc),
        }
    }

    /// This call uses bytes of L1, or hands them on. `deed` says so, as in "pushes 1 page".
    #[inline]
    pub(in crate::machine) fn check_landed(
        &mut self,
        bytes: Range<u32>,
        deed: impl FnOnce() -> String,
    ) -> Step {
        let mut processors = self.core.processors.iter();
        match processors.find_map(|processor| processor.unfinished.reads.using(&bytes)) {
            Some(read) if self.checks(Code::NocReadBarrier) => {
                let call = self.barrier_call("read_barrier", read);
                let breach = Breach::new(
                    "uses data that a read has not yet brought",
                    format!("{}, still the target of a read", deed()),
                    format!("a read's bytes are there only after its barrier; call {call} first"),
                );
                let breach = breach.and(read.spot, "no read barrier has followed this read");
                self.broke(Code::NocReadBarrier, breach)
            }
            _ => Ok(()),
        }
    }

    /// This call changes bytes of L1, or frees them.
    #[inline]
    pub(in crate::machine) fn check_sent(
        &mut self,
        bytes: Range<u32>,
        deed: impl FnOnce() -> String,
    ) -> Step {
        match self.core.processors[self.kernel].unfinished.writes.using(&bytes) {
            Some(write) if !self.answered(write) && self.checks(Code::NocWriteFlush) => {
                let call = self.barrier_call("writes_flushed", write);
                let breach = Breach::new(
                    "gives up data that a write has not yet sent",
                    format!("{}, still the source of a write", deed()),
                    format!(
                        "a write takes its bytes later than its call; call {call} or a write \
                         barrier first"
                    ),
                );
                let breach = breach.and(write.spot, "no flush has followed this write");
                self.broke(Code::NocWriteFlush, breach)
            }
            _ => Ok(()),
        }
    }

    /// The kernel returns from `kernel_main`.
    pub(in crate::machine) fn check_return(&mut self) -> Step {
        let Unfinished { reads, writes, atomics, .. } =
            &self.core.processors[self.kernel].unfinished;
        let open = |flight: &&Flight| !self.answered(flight);
        let left = [
            (reads.all.last(), "a read", "read_barrier"),
            (writes.all.iter().rfind(open), "a write", "write_barrier"),
            (atomics.iter().flatten().find(open), "an increment", "atomic_barrier"),
        ];
        let Some((flight, what, barrier)) =
            left.into_iter().find_map(|(flight, what, barrier)| Some((flight?, what, barrier)))
        else {
            return Ok(());
        };
        let breach = Breach::new(
            format!("returns with {what} unfinished"),
            "nothing waits for this",
            format!(
                "a card does not finish a kernel's transfers for it; call {} before returning",
                self.barrier_call(barrier, flight)
            ),
        );
        self.broke_at(flight.spot, Code::NocUnfinished, breach)
    }

    /// The kernel tells its core that it is done with a command.
    pub(in crate::machine) fn check_command_end(&mut self) -> Step {
        let writes = &self.core.processors[self.kernel].unfinished.writes.all;
        let Some(write) = writes.iter().rfind(|write| write.route == Route::Dram) else {
            return Ok(());
        };
        let breach = Breach::new(
            "ends a command with a write unfinished",
            "nothing waits for this",
            format!(
                "the runtime waits only for the writer's writes on its own NoC, so the host may \
                 read too early; call {} before the body returns",
                self.barrier_call("write_barrier", write)
            ),
        );
        self.broke_at(write.spot, Code::NocUnfinished, breach)
    }
}

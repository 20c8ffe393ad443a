//! Races in L1: a transfer from some core, and another use of its bytes that nothing orders.
//!
//! Either may come first here. A use is checked against what has arrived, and an arrival against
//! the uses and arrivals before it. So the report does not depend on which was quicker.

use std::{ops::Range, sync::Arc};

use komorebi_faults::{RaceFault, Verb};

use crate::{
    machine::{
        call::{Call, Step},
        state::{
            Arrival, COMPUTE, Core, Dram, Effect, FLAG_BYTES, Signal, Use, Uses, World, overlap,
        },
    },
    protocol::{Finding, layout::L1_FREE},
};

fn changes(verb: Verb) -> bool {
    matches!(verb, Verb::Stores | Verb::Reads | Verb::Packs)
}

/// Whether it matters which of a use and an arrival is first.
fn conflict(arrival: &Arrival, bytes: &Range<u32>, verb: Verb, value: Option<u32>) -> bool {
    let shared = arrival.bytes.start.max(bytes.start)..arrival.bytes.end.min(bytes.end);
    // A sender resets the source of its loopback flag after a mere flush, as ttnn's kernels do.
    let is_same = arrival.bytes.len() == 4 && (value == Some(arrival.word[1]) || arrival.is_own);
    !shared.is_empty()
        && match (arrival.signal.effect, verb) {
            (Effect::Read, _) => changes(verb),
            (Effect::Increment, _) => changes(verb) || verb == Verb::Waits,
            // Compute may pack only a part of the pages that it pushes.
            (_, Verb::Packs) => false,
            (_, Verb::Stores | Verb::Waits) => !is_same,
            (_, Verb::Polls) if arrival.is_polled_by(verb) => false,
            (_, Verb::Polls) => shared.len() > FLAG_BYTES || arrival.overtaken_by.is_some(),
            (_, Verb::Loads) => !arrival.is_polled_by(verb),
            (_, Verb::Sends) => bytes.len() > FLAG_BYTES || !arrival.is_polled_by(verb),
            _ => true,
        }
}

impl Core {
    fn semaphore_at(&self, address: u32) -> Option<u32> {
        Some(address.wrapping_sub(Self::semaphore(0)) / 16).filter(|&id| id < self.semaphores)
    }

    /// Whether an address is in one of the program's buffers or semaphores.
    fn is_programs(&self, address: u32) -> bool {
        self.semaphore_at(address).is_some() || self.buffer_at(address).is_some()
    }

    /// Notes a transfer that has reached this core. `word` is its first, before and after. L1
    /// does not yet have the `new` bytes.
    pub fn arrive(
        &mut self,
        (bytes, signal): (Range<u32>, Arc<Signal>),
        (word, new): ([u32; 2], &[u8]),
        world: &World,
    ) -> Option<Finding> {
        let dispatcher = world.settings.dispatcher();
        if self.index == dispatcher && signal.reports != 0 {
            self.shadow.reports.push(signal);
            return None;
        }
        let mut arrival = Arrival::new(bytes, signal, word);
        arrival.is_own = arrival.signal.core() == self.index;
        let is_runtimes = self.index.max(arrival.signal.core()) >= dispatcher;
        let is_checked =
            !is_runtimes && (!arrival.is_flag() || self.is_programs(arrival.bytes.start));
        if !is_checked {
            // The runtime's own words order, and are not checked. No hook tells when it reads them.
            self.forget(&arrival, world);
            return None;
        }
        self.shadow.exposed = true;
        let is_on = |race: &Finding| world.settings.allowed & race.code.bit() == 0;
        let race = self.race_of(&mut arrival, new, &world.dram);
        // Nobody can tell that a flag has come which changes nothing.
        let (start, is_write) = (arrival.bytes.start, arrival.signal.effect == Effect::Write);
        if is_write
            && arrival.is_flag()
            && self.l1.read(start, new.len() as u32, &world.dram) == new
        {
            return race.filter(is_on);
        }
        let list = &mut self.shadow.arrivals;
        let mut gone = Vec::new();
        if is_write {
            let Range { start, end } = arrival.bytes;
            let is_covered = |it: &mut Arrival| start <= it.bytes.start && it.bytes.end <= end;
            for old in list.all.extract_if(.., is_covered) {
                if old.signal.effect == Effect::Write {
                    arrival.replaced = Some(old.pushes);
                }
                // Whoever reads the new flag could have read the old.
                if old.is_flag() && old.seen_by == 0 && !old.signal.precedes(&arrival.signal) {
                    gone.push(old);
                }
            }
        }
        gone.extend(list.add(arrival));
        gone.iter().for_each(|old| self.forget(old, world));
        race.filter(is_on)
    }

    fn race_of(&mut self, arrival: &mut Arrival, new: &[u8], dram: &Dram) -> Option<Finding> {
        let Signal { access, effect, ref clock, .. } = *arrival.signal;
        let done = self.signals.released(clock.of(self.index)).map(|it| it.done);
        let is_behind = |kernel: usize, time| done.is_some_and(|done| time <= done[kernel]);
        let shadow = &self.shadow;
        let is_unordered = |used: &&Use| {
            conflict(arrival, &used.bytes, used.verb, used.value)
                && !is_behind(used.site.kernel.into(), used.time)
        };
        let used = match self.semaphore_at(arrival.bytes.start) {
            Some(id) => shadow.semaphores[id as usize].iter().flatten().find(is_unordered),
            None => shadow.uses.iter().flat_map(Uses::iter).find(is_unordered),
        };
        if let Some(used) = used {
            let is_early = shadow
                .arrivals
                .all
                .iter()
                .any(|it| overlap(&it.bytes, &arrival.bytes) && it.pushes < 2);
            return Some(self.race_with_use(arrival, used, is_early));
        }
        let other = shadow.arrivals.all.iter().rfind(|it| {
            let seen =
                |kernel: usize| it.seen_by >> kernel & 1 != 0 && is_behind(kernel, it.seen_at);
            overlap(&it.bytes, &arrival.bytes)
                && (effect == Effect::Write || effect != it.signal.effect)
                && !it.signal.precedes(&arrival.signal)
                && !(0..3).any(seen)
        })?;
        let (theirs, core) = (other.signal.access.site, self.index);
        let (id, its_effect) = (self.semaphore_at(arrival.bytes.start), other.signal.effect);
        let shared =
            other.bytes.start.max(arrival.bytes.start)..other.bytes.end.min(arrival.bytes.end);
        let new = new.get((shared.start - arrival.bytes.start) as usize..).unwrap_or_default();
        let is_same = new.starts_with(self.l1.read(shared.start, shared.len() as u32, dram));
        let (here, there, fault) = match (effect, its_effect) {
            (Effect::Read, _) => {
                (access.site, theirs, RaceFault::ReadsEarly { core, other: theirs.actor() })
            }
            (_, Effect::Read) => {
                (access.site, theirs, RaceFault::OverwritesSource { core, other: theirs.actor() })
            }
            (Effect::Increment, _) => (
                theirs,
                access.site,
                RaceFault::Wipes { id, increments: true, other: access.site.actor() },
            ),
            (_, Effect::Increment) => (
                access.site,
                theirs,
                RaceFault::Wipes { id, increments: true, other: theirs.actor() },
            ),
            _ if is_same => return None,
            // A core that takes no part may be written to by several, and never look.
            _ if id.is_some()
                || self.buffer_at(arrival.bytes.start).is_some_and(|it| !it.spec.over_tensor) =>
            {
                arrival.rival = Some(theirs);
                return None;
            }
            _ => (access.site, theirs, RaceFault::TwoWriters { core, other: theirs.actor() }),
        };
        Some(here.finding(fault.into(), Some(there)))
    }

    /// `is_early`: the use is of what an earlier transfer has brought, so the blame is this one's.
    #[cold]
    fn race_with_use(&self, arrival: &Arrival, used: &Use, is_early: bool) -> Finding {
        let (Signal { access, effect, .. }, &Use { verb, site, .. }) = (&*arrival.signal, used);
        let (core, id, other) =
            (self.index, self.semaphore_at(used.bytes.start), access.site.actor());
        let buffer = self.buffer_at(arrival.bytes.start.max(used.bytes.start));
        let cb = buffer.map(|it| it.spec.index);
        let fault = match (*effect, verb) {
            (_, Verb::Waits) => RaceFault::Overshot {
                id,
                value: used.value.unwrap_or(0),
                increments: *effect == Effect::Increment,
                other,
            },
            (Effect::Read, _) => RaceFault::ChangesSource { verb, other },
            (Effect::Increment, _) => RaceFault::Wipes { id, increments: true, other },
            (_, Verb::Stores) if arrival.bytes.len() == 4 => {
                RaceFault::Wipes { id, increments: false, other }
            }
            _ if changes(verb) || (is_early && arrival.overtaken_by.is_none()) => {
                let fault = RaceFault::Overwrites { core, cb, verb, other: site.actor() };
                return access.site.finding(fault.into(), Some(site));
            }
            _ => {
                let push =
                    buffer.and_then(|it| it.usage.last_push).filter(|it| it.kernel != site.kernel);
                let (own, overtaken) = (access.site.core == core, arrival.overtaken_by.is_some());
                let verb_there = if push.is_some() { Verb::Pushes } else { verb };
                let fault = RaceFault::UsesEarly { verb: verb_there, cb, other, own, overtaken };
                let mut finding = push.unwrap_or(site).finding(fault.into(), Some(access.site));
                finding
                    .marks
                    .extend(arrival.overtaken_by.map(|it| it.mark(RaceFault::OVERTAKES.into())));
                finding.marks.extend(push.map(|_| site.mark(RaceFault::uses(site.actor(), verb))));
                return finding;
            }
        };
        site.finding(fault.into(), Some(access.site))
    }
}

impl Call<'_, '_> {
    /// The kernel uses bytes of its core's L1.
    #[inline(always)]
    pub fn check_shared(&mut self, bytes: Range<u32>, verb: Verb) -> Step {
        let shadow = &mut self.core.shadow;
        // Most uses continue the one before, far from what other cores have sent.
        let is_plain = bytes.start >= L1_FREE && !shadow.arrivals.may_touch(&bytes);
        if !shadow.exposed || is_plain && shadow.uses[self.kernel].widen(&bytes, verb).is_some() {
            return Ok(());
        }
        self.note_use(bytes, verb, None)
    }

    /// The same by a pointer, which is most often to the runtime's own words.
    #[inline(always)]
    pub fn check_shared_word(&mut self, bytes: Range<u32>, verb: Verb, value: Option<u32>) -> Step {
        let Core { shadow, program_end, .. } = &*self.core;
        if shadow.exposed && (bytes.start < *program_end || shadow.arrivals.may_touch(&bytes)) {
            return self.note_use(bytes, verb, value);
        }
        Ok(())
    }

    /// Compute unpacks these tiles from a buffer's front.
    #[inline(always)]
    pub fn check_shared_tiles(&mut self, cb: u32, tiles: Range<u32>) -> Step {
        if !self.core.shadow.exposed {
            return Ok(());
        }
        let buffer = self.core.buffer(cb);
        let [start, end] = [tiles.start, tiles.end].map(|tile| buffer.address(buffer.front + tile));
        self.check_shared(start..end, Verb::Unpacks)
    }

    #[inline(never)]
    fn note_use(&mut self, bytes: Range<u32>, verb: Verb, value: Option<u32>) -> Step {
        let (kernel, heard) = (self.kernel, self.me().heard);
        // A push takes the packer's time, which may lie before the unpacker's.
        let packer = if kernel == COMPUTE && verb != Verb::Unpacks {
            self.core.packer.clock
        } else {
            u64::MAX
        };
        let time = self.use_time().min(packer);
        let used = |call: &Self, bytes| Use { bytes, verb, time, site: call.site(), value };
        let mut extent = bytes.clone();
        match self.core.semaphore_at(bytes.start) {
            Some(id) if matches!(verb, Verb::Stores | Verb::Waits) => {
                self.core.shadow.semaphores[id as usize][usize::from(verb == Verb::Waits)] =
                    Some(used(self, bytes.clone()));
            }
            Some(_) => return Ok(()),
            None => {
                match value.is_none().then(|| self.core.shadow.uses[kernel].widen(&bytes, verb)) {
                    Some(Some(wider)) if verb == Verb::Polls => extent = wider,
                    Some(Some(_)) => {}
                    _ => {
                        let used = used(self, bytes.clone());
                        self.core.shadow.uses[kernel].add(used);
                    }
                }
            }
        }
        if !self.core.shadow.arrivals.may_touch(&bytes) {
            return Ok(());
        }
        for place in 0..self.core.shadow.arrivals.all.len() {
            let arrival = &self.core.shadow.arrivals.all[place];
            if !overlap(&arrival.bytes, &bytes) {
                continue;
            }
            if !arrival.is_known(kernel, heard) && conflict(arrival, &extent, verb, value) {
                let is_early = arrival.replaced.is_some_and(|old| old == 0 || arrival.pushes == 0);
                let finding = self.core.race_with_use(arrival, &used(self, bytes), is_early);
                return self.end_if_on(finding);
            }
            if !changes(verb) {
                self.check_rival(place)?;
            }
        }
        Ok(())
    }

    /// The kernel reads what an arrival has brought.
    pub(super) fn check_rival(&mut self, place: usize) -> Step {
        let arrival = &self.core.shadow.arrivals.all[place];
        let Some(rival) = arrival.rival else { return Ok(()) };
        let fault = RaceFault::TwoWriters { core: self.core.index, other: rival.actor() };
        self.end_if_on(arrival.signal.access.site.finding(fault.into(), Some(rival)))
    }
}

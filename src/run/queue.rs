//! The host's side of the dispatcher's rings, and its record of each command.
//!
//! The host sends requests through one ring, and each is answered by an event in a second. It never
//! has more requests unanswered than those hold, so neither can overflow; the rest wait here. A
//! third ring carries *notes* from streams, graphs and threads, and the dispatcher waits for room
//! in it. What is read from the device is checked, since a kernel may have overwritten it.

use std::{
    collections::{BTreeMap, VecDeque},
    mem::offset_of,
    sync::Arc,
};

use bytemuck::Pod;
use komorebi_device::{Allocation, Until, recording::SequenceStart};

use super::{
    encode::Encoded,
    load::Loaded,
    order::Order,
    starts::{Ending, Starts},
    threads::Threads,
};
use crate::{
    Error, Event, Handle, Result,
    base::abi,
    chip::Chip,
    values::tensor::{Access, written},
};

/// How many events can still be asked for after a wait has returned them.
const REMEMBERED: usize = 4096;

/// A command that has not ended.
#[derive(Clone, Debug)]
pub(crate) struct Open {
    pub hdr: u32,
    pub group: u32,
    accesses: Arc<[Access]>,
    words: Arc<[u32]>,
    /// The address of its typed arguments, once they have been sent.
    block: Option<u32>,
    /// How many requests came before its own, wrapping.
    position: u32,
}

impl Open {
    fn has(&self, flag: u32) -> bool {
        self.hdr >> 8 & flag != 0
    }

    /// Whether it is a *start*: a request that runs an uploaded stream or graph.
    pub fn is_start(&self) -> bool {
        self.hdr & 0xFF == abi::HANDLER_RUN
    }
}

/// A command that has ended.
#[derive(Clone, Debug)]
pub(crate) struct Ended {
    pub event: Event,
    /// Only a stream or a graph has one.
    pub ending: Option<Arc<Ending>>,
}

#[derive(Debug, Default)]
pub(crate) struct Queue {
    run: u64,
    dispatcher: u32,
    mailbox: u32,
    depth: u32,
    /// For each program, whether the emulator has no time to give for it.
    unmodelled: Vec<bool>,
    /// The number of the latest command.
    pub last: u64,
    /// The highest number of a command that has ended.
    pub latest_ended: u64,
    pub open: BTreeMap<u64, Open>,
    /// Requests for which the ring has no room yet.
    backlog: VecDeque<abi::Request>,
    /// The typed arguments of those that have any, and the free places for them on the dispatcher.
    blocks: VecDeque<Vec<u8>>,
    free_blocks: Vec<u32>,
    order: Order,
    sent: u32,
    answered: u32,
    /// How many notes have been read, and the count that the dispatcher was last told.
    noted: u32,
    acknowledged: u32,
    /// How many times the host has posted anything that could wake a kernel.
    pub posts: u64,
    pub starts: Starts,
    pub threads: Threads,
    /// The events that no wait has returned yet, and the latest that one has.
    unclaimed: BTreeMap<u64, Ended>,
    claimed: VecDeque<Ended>,
    /// Dropped tensors, each with the latest command that may use it.
    pub dropped_tensors: VecDeque<(u64, Allocation)>,
}

impl Queue {
    pub fn new(run: u64, &Loaded { ref launch, ref blocks, mailbox, depth, .. }: &Loaded) -> Self {
        let dispatcher = launch.chip.description().dispatcher();
        let unmodelled = launch
            .programs
            .iter()
            .map(|(program, _)| launch.untimed || program.uses_vectors())
            .collect();
        Self {
            run,
            dispatcher,
            mailbox,
            depth,
            unmodelled,
            free_blocks: blocks.clone(),
            ..Self::default()
        }
    }

    /// Numbers a command and queues it.
    pub fn push(&mut self, command: Encoded) -> Handle {
        let Encoded { mut request, mut after, block, accesses, words, .. } = command;
        // The device sees the low 32 bits of the number, and takes 0 to mean no command.
        self.last += 1 + u64::from(self.last as u32 == u32::MAX);
        request.req = self.last as u32;
        let is_open = |number| self.open.contains_key(&number);
        self.order.add(self.last, Arc::clone(&accesses), &mut after, is_open);
        after.retain(|earlier| self.open.contains_key(earlier));
        // Requests are taken in order, so pings ahead of this one can do part of its waiting.
        let mut lists = after.chunks(request.after.len()).map(|numbers| {
            let mut names = [0; abi::AFTER as usize];
            names.iter_mut().zip(numbers).for_each(|(name, &number)| *name = number as u32);
            names
        });
        request.after = lists.next().unwrap_or_default();
        let ping = abi::Request::new(abi::HANDLER_PING, 0, Default::default());
        self.backlog.extend(lists.map(|after| abi::Request { after, ..ping }));

        let abi::Command { hdr, group, .. } = request.command;
        let position = self.sent.wrapping_add(self.backlog.len() as u32);
        self.open.insert(self.last, Open { hdr, group, accesses, words, block: None, position });
        self.blocks.extend((!block.is_empty()).then_some(block));
        self.backlog.push_back(request);
        Handle { run: self.run, number: self.last }
    }

    /// Queues the request that makes the kernels return.
    pub fn push_exit(&mut self) {
        self.backlog.push_back(abi::Request::new(abi::HANDLER_EXIT, 0, Default::default()));
    }

    /// If a trace needs the steps of an open start, tells the device that it `begins` or is ending.
    pub fn record_start(&self, chip: &Chip, number: u64, begins: bool) {
        if let Some(sequence) = self.starts.contents(number).and_then(|contents| contents.traced)
            && let Some(inspector) = chip.inspector()
        {
            let origins = self.mailbox + offset_of!(abi::Mailbox, origins) as u32;
            let start = begins.then_some(SequenceStart { sequence, origins });
            inspector.record_start(number as u32, start);
        }
    }

    /// Cancels a start that is open.
    pub fn cancel(&mut self, number: u64) {
        let position = self.open[&number].position.wrapping_sub(self.sent);
        match self.backlog.get_mut(position as usize) {
            Some(request) => request.command.hdr |= abi::FLAG_CANCELLED << 8,
            None => self.starts.cancel(number),
        }
    }

    fn unanswered(&self) -> u32 {
        self.sent.wrapping_sub(self.answered)
    }

    /// Sends as much as the ring has room for.
    pub fn flush(&mut self, chip: &Chip) -> Result<()> {
        let before = self.sent;
        loop {
            let slot = self.sent % abi::HOST_SLOTS;
            let room =
                abi::HOST_SLOTS.saturating_sub(self.unanswered()).min(abi::HOST_SLOTS - slot);
            let count = self.post_blocks(chip, room as usize)?;
            let requests = &self.backlog.as_slices().0[..count];
            if requests.is_empty() {
                break;
            }
            let offset =
                offset_of!(abi::Mailbox, requests) + slot as usize * size_of::<abi::Request>();
            chip.post(self.dispatcher, self.mailbox + offset as u32, requests)?;
            self.backlog.drain(..count);
            self.sent = self.sent.wrapping_add(count as u32);
        }
        let ring_is_half_full = self.noted.wrapping_sub(self.acknowledged) >= abi::NOTE_SLOTS / 2;
        if self.starts.next_cancel() || ring_is_half_full || self.sent != before {
            (self.acknowledged, self.posts) = (self.noted, self.posts + 1);
            self.post_counters(chip, false)?;
        }
        Ok(())
    }

    /// Sends the typed arguments of up to `max` requests that lie together at the backlog's front.
    /// Returns how many requests can now follow, which is fewer if the dispatcher has no more room.
    fn post_blocks(&mut self, chip: &Chip, max: usize) -> Result<usize> {
        let count = self.backlog.as_slices().0.len().min(max);
        for place in 0..count {
            let abi::Request { command, req, .. } = self.backlog[place];
            if command.hdr >> 8 & abi::FLAG_BLOCK != 0 {
                let Some(address) = self.free_blocks.pop() else { return Ok(place) };
                chip.post(self.dispatcher, address, &self.blocks.pop_front().unwrap_or_default())?;
                self.backlog[place].command.land1 = address;
                self.open.entry(self.number(req)).and_modify(|open| open.block = Some(address));
            }
        }
        Ok(count)
    }

    pub fn post_counters(&self, chip: &Chip, abort: bool) -> Result<()> {
        let words = [self.sent, self.noted, abort.into(), self.starts.cancelled];
        chip.post(self.dispatcher, self.mailbox, &words)
    }

    /// The condition that the cores are ready and `events` more have been posted, or as many as it
    /// is safe and useful to wait for.
    pub fn progress(&self, events: usize) -> Until {
        let max = self.unanswered().div_ceil(if self.backlog.is_empty() { 1 } else { 2 });
        let max = max + self.threads.running().count() as u32;
        // Notes count too, and the dispatcher is sure of room for only half a ring of them.
        let max = if self.starts.is_empty() { max } else { max.min(abi::NOTE_SLOTS / 2) };
        let seen = self.answered.wrapping_add(self.noted);
        // The dispatcher also raised `progress` by 1 when it was ready.
        let reaches = seen.wrapping_add(1 + events.min(max as usize) as u32);
        let address = self.mailbox + offset_of!(abi::Mailbox, progress) as u32;
        Until::Word { core: self.dispatcher, address, reaches }
    }

    /// Checks that the events which a met condition of [`progress`](Self::progress) promised were
    /// collected. If not, the counter is damaged, and every later wait would return at once with
    /// nothing.
    pub fn confirm(&self, met: Until) -> Result<()> {
        match (met, self.progress(0)) {
            (Until::Word { reaches, .. }, Until::Word { reaches: seen, .. })
                if (seen.wrapping_sub(reaches) as i32) < 0 =>
            {
                Err(damaged())
            }
            _ => Ok(()),
        }
    }

    /// Takes the new events. Returns the one that has ended the run, if there is one.
    pub fn collect(&mut self, chip: &Chip) -> Result<Option<abi::Event>> {
        let counters = self.mailbox + offset_of!(abi::Mailbox, events_posted) as u32;
        let [events_posted, _, notes_posted, _]: [u32; 4] =
            chip.read_l1(self.dispatcher, counters)?;
        let fresh = events_posted.wrapping_sub(self.answered);
        let fresh_notes = notes_posted.wrapping_sub(self.noted);
        if fresh > self.unanswered() + 1 || fresh_notes > abi::NOTE_SLOTS {
            return Err(damaged());
        }
        let ring = (offset_of!(abi::Mailbox, notes), abi::NOTE_SLOTS);
        for note in self.read_ring::<abi::Note>(chip, ring, notes_posted, fresh_notes)? {
            let taken = match note.kind {
                abi::NOTE_THREAD => self.threads.end(chip, note.value)?,
                _ => self.starts.take(self.number(note.req), note),
            };
            taken.ok_or_else(damaged)?;
        }
        self.noted = notes_posted;
        // The event that ends a run answers no request, and so may have replaced the oldest.
        let (ring, count) =
            ((offset_of!(abi::Mailbox, events), abi::EVENT_SLOTS), fresh.min(abi::EVENT_SLOTS));
        for event in self.read_ring::<abi::Event>(chip, ring, events_posted, count)? {
            match event.kind {
                _ if self.unanswered() == 0 && event.kind == abi::EVENT_PONG => {
                    return Err(damaged());
                }
                abi::EVENT_PONG => {}
                abi::EVENT_DONE => {
                    let number = self.number(event.req);
                    let open = self.open.remove(&number).filter(|_| self.unanswered() > 0);
                    let open = open.ok_or_else(damaged)?;
                    self.free_blocks.extend(open.block);
                    self.latest_ended = self.latest_ended.max(number);
                    let unmodelled = match open.is_start() {
                        true => self.unmodelled.contains(&true),
                        false => self.unmodelled[open.hdr as usize >> 24],
                    };
                    let cycles = u64::from(event.cycles_high) << 32 | u64::from(event.cycles_low);
                    let elapsed = chip.elapsed(cycles, unmodelled);
                    self.record_start(chip, number, false);
                    let ending = open.is_start().then(|| self.starts.end(number, elapsed));
                    let ending = ending.map(|ending| ending.ok_or_else(damaged)).transpose()?;
                    let event = Event {
                        handle: Handle { run: self.run, number },
                        sequence: event.sequence,
                        cores: abi::cores(event.group),
                        result: open.has(abi::FLAG_RESULT).then_some(event.result),
                        elapsed,
                        is_start: open.is_start(),
                    };
                    self.unclaimed.insert(number, Ended { event, ending });
                }
                _ => return Ok(Some(event)),
            }
            self.answered = self.answered.wrapping_add(1);
        }
        Ok(None)
    }

    /// Reads the last `count` of the `posted` entries of a ring, given its offset and its slots.
    fn read_ring<T: Pod>(
        &self,
        chip: &Chip,
        (offset, slots): (usize, u32),
        posted: u32,
        count: u32,
    ) -> Result<Vec<T>> {
        let slot = posted.wrapping_sub(count) % slots;
        let mut entries = vec![T::zeroed(); count as usize];
        let (first, wrapped) = entries.split_at_mut(count.min(slots - slot) as usize);
        for (slot, part) in [(slot, first), (0, wrapped)].into_iter().filter(|it| !it.1.is_empty())
        {
            let address = self.mailbox + offset as u32 + slot * size_of::<T>() as u32;
            let out = bytemuck::cast_slice_mut(part);
            chip.to_sdk_result(chip.device.read_l1(self.dispatcher, address, out))?;
        }
        Ok(entries)
    }

    /// Widens the 32 bits by which the device knows a command to its full number.
    pub fn number(&self, req: u32) -> u64 {
        self.last.wrapping_sub((self.last as u32).wrapping_sub(req).into())
    }

    /// Counts the open commands up to and including a number, stopping at the ring's size.
    pub fn open_through(&self, number: u64) -> usize {
        self.open.range(..=number).take(abi::HOST_SLOTS as usize).count()
    }

    /// The fewest events, its own included, that arrive by the time an open command ends. It is not
    /// dispatched until all but `depth` of the earlier ones have ended, apart from queued ones.
    pub fn events_until(&self, number: u64) -> usize {
        let earlier = self.open.range(..number).take(abi::HOST_SLOTS as usize);
        let in_order = earlier.filter(|(_, open)| !open.has(abi::FLAG_QUEUE) && !open.is_start());
        in_order.count().saturating_sub(self.depth as usize) + 1
    }

    pub fn is_open(&self, handle: Handle) -> Result<bool> {
        if handle.run != self.run {
            return Err(unknown(handle, "belongs to another run; wait for it there"));
        }
        Ok(self.open.contains_key(&handle.number))
    }

    /// The event of a command, if it has ended. A stream or a graph that failed is an error.
    pub fn claim(&mut self, handle: Handle) -> Result<Option<Event>> {
        Ok(self.claim_ended(handle)?.map(|ended| ended.event))
    }

    /// Like [`claim`](Self::claim), with how a stream or a graph ended.
    pub fn claim_ended(&mut self, handle: Handle) -> Result<Option<Ended>> {
        let ended = self.take_ended(handle)?;
        if let Some(ending) = ended.as_ref().and_then(|ended| ended.ending.as_ref()) {
            self.starts.failures.remove(&handle.number);
            ending.check()?;
        }
        Ok(ended)
    }

    /// Likewise, but a failure is not an error, and is still to be reported.
    pub fn take_ended(&mut self, handle: Handle) -> Result<Option<Ended>> {
        if self.is_open(handle)? {
            return Ok(None);
        }
        if let Some(ended) = self.unclaimed.remove(&handle.number) {
            self.remember(ended.clone());
            return Ok(Some(ended));
        }
        let ended = self.claimed.iter().rev().find(|ended| ended.event.handle == handle).cloned();
        ended.map(Some).ok_or_else(|| {
            unknown(
                handle,
                "has ended, and a wait or a drain covered it too long ago for its event to be kept",
            )
        })
    }

    /// Claims all events up to and including a number, and returns how many were unclaimed.
    pub fn claim_through(&mut self, number: u64) -> usize {
        let later = self.unclaimed.split_off(&(number + 1));
        let events = std::mem::replace(&mut self.unclaimed, later);
        let count = events.len();
        let latest = events.into_values().skip(count.saturating_sub(REMEMBERED));
        latest.for_each(|ended| self.remember(ended));
        count
    }

    fn remember(&mut self, ended: Ended) {
        if self.claimed.len() == REMEMBERED {
            self.claimed.pop_front();
        }
        self.claimed.push_back(ended);
    }

    /// The arguments of work that has not ended, or whose failure no wait has reported. Returns
    /// `None` if there is no such work.
    pub fn unfinished_args(&self) -> Option<Vec<u32>> {
        let unfinished =
            !self.open.is_empty() || !self.starts.failures.is_empty() || self.threads.unfinished();
        let commands = self.open.values().flat_map(|open| written(&open.accesses, &open.words));
        unfinished.then(|| commands.chain(self.starts.unfinished_args()).collect())
    }

    /// A dropped tensor that no open command or thread can be using.
    pub fn pop_unused(&mut self) -> Option<Allocation> {
        let &(last_user, allocation) =
            self.dropped_tensors.front().filter(|_| self.threads.awaited() == 0)?;
        self.open.first_key_value().is_none_or(|(&oldest, _)| oldest > last_user).then(|| {
            self.dropped_tensors.pop_front();
            allocation
        })
    }
}

fn damaged() -> Error {
    let reason = "the dispatcher's memory is damaged; a kernel has written to its core".into();
    Error::DeviceLost { reason }
}

fn unknown(handle: Handle, why: &str) -> Error {
    Error::UnknownHandle { problem: format!("command {} {why}", handle.number) }
}

//! The host's side of the dispatcher's rings, and its record of each command.
//!
//! The host never has more requests unanswered than the rings of requests and of events hold,
//! so neither can overflow; the rest wait here. The dispatcher waits for room in the ring of notes.
//! What is read from the device is checked, since a kernel may have overwritten it.

use std::{
    collections::{BTreeMap, VecDeque},
    mem::offset_of,
};

use bytemuck::Zeroable;
use komorebi_device::{Allocation, Until};

use super::{encode::Encoded, starts::Starts, threads::Threads};
use crate::{Error, Event, Handle, Result, abi, machine::Machine};

/// Events that can still be asked for after they were given out.
const REMEMBERED: usize = 4096;

/// A command that has not ended.
#[derive(Clone, Copy, Debug)]
pub(super) struct Open {
    pub hdr: u32,
    pub group: u32,
    args: [u32; abi::COMMAND_ARGS],
    /// How many requests came before its own, wrapping.
    place: u32,
}

impl Open {
    fn has(self, flag: u32) -> bool {
        self.hdr >> 8 & flag != 0
    }

    /// Whether it is a stream or a graph.
    pub fn is_start(self) -> bool {
        self.hdr & 0xFF == abi::HANDLER_RUN
    }
}

#[derive(Debug)]
pub(super) struct Queue {
    run: u64,
    dispatcher: u32,
    mailbox: u32,
    /// For each program, whether it uses vectors.
    vectors: Vec<bool>,
    /// The number of the latest command.
    pub last: u64,
    /// The highest number of a command that has ended.
    pub latest_ended: u64,
    pub open: BTreeMap<u64, Open>,
    /// Requests for which the ring has no room yet.
    backlog: VecDeque<abi::Request>,
    sent: u32,
    answered: u32,
    /// Notes taken, and how many of them the dispatcher has been told of.
    noted: u32,
    acknowledged: u32,
    /// How often the dispatcher has been told anything.
    pub posts: u64,
    pub starts: Starts,
    pub threads: Threads,
    /// Events that nobody has asked for yet, and the latest that somebody has.
    unclaimed: BTreeMap<u64, Event>,
    claimed: VecDeque<Event>,
    /// Dropped tensors, each with the latest command that may use it.
    pub retired: VecDeque<(u64, Allocation)>,
}

impl Queue {
    pub fn new(run: u64, machine: &Machine, mailbox: u32, vectors: Vec<bool>) -> Self {
        let description = machine.device.describe();
        let uploads = u64::from(mailbox) + size_of::<abi::Mailbox>().next_multiple_of(64) as u64;
        Self {
            run,
            dispatcher: description.dispatcher(),
            mailbox,
            vectors,
            last: 0,
            latest_ended: 0,
            open: BTreeMap::new(),
            backlog: VecDeque::new(),
            sent: 0,
            answered: 0,
            noted: 0,
            acknowledged: 0,
            posts: 0,
            threads: Threads::default(),
            starts: Starts::new(uploads..uploads.max(description.l1.end.into())),
            unclaimed: BTreeMap::new(),
            claimed: VecDeque::new(),
            retired: VecDeque::new(),
        }
    }

    /// Numbers a command and queues it.
    pub fn push(&mut self, Encoded { mut request, mut after }: Encoded) -> Handle {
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

        // On the device a command has the low half of its number, and 0 is no name.
        self.last += 1 + u64::from(self.last as u32 == u32::MAX);
        request.req = self.last as u32;
        let abi::Command { hdr, group, .. } = request.command;
        let place = self.sent.wrapping_add(self.backlog.len() as u32);
        self.open.insert(self.last, Open { hdr, group, args: request.command.args(), place });
        self.backlog.push_back(request);
        Handle { run: self.run, number: self.last }
    }

    /// Queues the request that makes the kernels leave.
    pub fn push_exit(&mut self) {
        self.backlog.push_back(abi::Request::new(abi::HANDLER_EXIT, 0, Default::default()));
    }

    /// Cancels a start that is open.
    pub fn cancel(&mut self, number: u64) {
        let place = self.open[&number].place.wrapping_sub(self.sent);
        match self.backlog.get_mut(place as usize) {
            Some(request) => request.command.hdr |= abi::FLAG_CANCELLED << 8,
            None => self.starts.cancel(number),
        }
    }

    fn unanswered(&self) -> u32 {
        self.sent.wrapping_sub(self.answered)
    }

    /// Sends as much as the ring has room for.
    pub fn flush(&mut self, machine: &Machine) -> Result<()> {
        let before = self.sent;
        loop {
            let slot = self.sent % abi::HOST_SLOTS;
            let room =
                abi::HOST_SLOTS.saturating_sub(self.unanswered()).min(abi::HOST_SLOTS - slot);
            let requests = self.backlog.as_slices().0;
            let requests = &requests[..requests.len().min(room as usize)];
            if requests.is_empty() {
                break;
            }
            let offset =
                offset_of!(abi::Mailbox, requests) + slot as usize * size_of::<abi::Request>();
            let (address, count) = (self.mailbox + offset as u32, requests.len());
            machine.lift(machine.device.post(
                self.dispatcher,
                address,
                bytemuck::cast_slice(requests),
            ))?;
            self.backlog.drain(..count);
            self.sent = self.sent.wrapping_add(count as u32);
        }
        let crowded = self.noted.wrapping_sub(self.acknowledged) >= abi::NOTE_SLOTS / 2;
        if self.starts.next_cancel() || crowded || self.sent != before {
            (self.acknowledged, self.posts) = (self.noted, self.posts + 1);
            self.post_counters(machine, false)?;
        }
        Ok(())
    }

    pub fn post_counters(&self, machine: &Machine, abort: bool) -> Result<()> {
        let words = [self.sent, self.noted, abort.into(), self.starts.cancelled];
        machine.lift(machine.device.post(self.dispatcher, self.mailbox, bytemuck::bytes_of(&words)))
    }

    /// The condition that the cores are ready and `events` more have been posted, or as many as it
    /// is safe and useful to wait for.
    pub fn progress(&self, events: usize) -> Until {
        let most = if self.backlog.is_empty() { self.unanswered() } else { abi::HOST_SLOTS / 2 };
        let most = most + self.threads.running().count() as u32;
        // Notes count too, and the dispatcher is sure of room for only half a ring of them.
        let most = if self.starts.is_empty() { most } else { most.min(abi::NOTE_SLOTS / 2) };
        let seen = self.answered.wrapping_add(self.noted);
        let reaches = seen.wrapping_add(1 + events.min(most as usize) as u32);
        let address = self.mailbox + offset_of!(abi::Mailbox, progress) as u32;
        Until::Word { core: self.dispatcher, address, reaches }
    }

    /// A wait has met this condition of [`progress`](Self::progress), and its events have been
    /// collected. If they are too few, every later wait would end at once too, with nothing.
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
    pub fn collect(&mut self, machine: &Machine) -> Result<Option<abi::Event>> {
        let (dispatcher, mailbox) = (self.dispatcher, self.mailbox);
        let read = |offset: usize, out: &mut [u8]| {
            machine.lift(machine.device.read_l1(dispatcher, mailbox + offset as u32, out))
        };
        let mut counters = [0_u32; 4];
        read(offset_of!(abi::Mailbox, events_posted), bytemuck::bytes_of_mut(&mut counters))?;
        let fresh = counters[0].wrapping_sub(self.answered);
        if fresh > self.unanswered() + 1 || counters[2].wrapping_sub(self.noted) > abi::NOTE_SLOTS {
            return Err(damaged());
        }
        while self.noted != counters[2] {
            let slot = self.noted % abi::NOTE_SLOTS;
            let count = counters[2].wrapping_sub(self.noted).min(abi::NOTE_SLOTS - slot);
            let mut notes = vec![abi::Note::zeroed(); count as usize];
            let offset = offset_of!(abi::Mailbox, notes) + slot as usize * size_of::<abi::Note>();
            read(offset, bytemuck::cast_slice_mut(&mut notes))?;
            for note in notes {
                let taken = match note.kind {
                    abi::NOTE_THREAD => self.threads.end(machine, note.value)?,
                    _ => self.starts.take(self.number(note.req), note),
                };
                taken.ok_or_else(damaged)?;
            }
            self.noted = self.noted.wrapping_add(count);
        }
        // The event that ends a run answers no request, and so may have replaced the oldest.
        let skipped = fresh.saturating_sub(abi::EVENT_SLOTS);
        let slot = (self.answered.wrapping_add(skipped) % abi::EVENT_SLOTS) as usize;
        let mut events = vec![abi::Event::zeroed(); (fresh - skipped) as usize];
        let before_wrap = events.len().min(abi::EVENT_SLOTS as usize - slot);
        let (first, second) = events.split_at_mut(before_wrap);
        for (slot, part) in
            [(slot, first), (0, second)].into_iter().filter(|(_, part)| !part.is_empty())
        {
            read(
                offset_of!(abi::Mailbox, events) + slot * size_of::<abi::Event>(),
                bytemuck::cast_slice_mut(part),
            )?;
        }
        for event in events {
            match event.kind {
                _ if self.unanswered() == 0 && event.kind == abi::EVENT_PONG => {
                    return Err(damaged());
                }
                abi::EVENT_PONG => {}
                abi::EVENT_DONE => {
                    let number = self.number(event.req);
                    let open = self
                        .open
                        .remove(&number)
                        .filter(|_| self.unanswered() > 0)
                        .ok_or_else(damaged)?;
                    self.latest_ended = self.latest_ended.max(number);
                    let vectors = match open.is_start() {
                        true => self.vectors.contains(&true),
                        false => self.vectors[open.hdr as usize >> 24],
                    };
                    let elapsed = machine.elapsed(
                        u64::from(event.cycles_high) << 32 | u64::from(event.cycles_low),
                        vectors,
                    );
                    let ending = open.is_start().then(|| self.starts.end(number, elapsed));
                    self.unclaimed.insert(
                        number,
                        Event {
                            ending: ending.map(|ending| ending.ok_or_else(damaged)).transpose()?,
                            handle: Handle { run: self.run, number },
                            sequence: event.sequence,
                            cores: abi::cores(event.group),
                            result: open.has(abi::FLAG_RESULT).then_some(event.result),
                            elapsed,
                        },
                    );
                }
                _ => return Ok(Some(event)),
            }
            self.answered = self.answered.wrapping_add(1);
        }
        Ok(None)
    }

    /// The whole number of the command that the device calls `req`.
    pub fn number(&self, req: u32) -> u64 {
        self.last.wrapping_sub((self.last as u32).wrapping_sub(req).into())
    }

    /// Open commands up to and including a number, counted as far as a ring goes.
    pub fn open_through(&self, number: u64) -> usize {
        self.open.range(..=number).take(abi::HOST_SLOTS as usize).count()
    }

    /// Events that must come before, and with, that of an open command: it is not dispatched until
    /// all but `depth` of the earlier ones have ended, apart from those that are queued.
    pub fn events_until(&self, number: u64, depth: u32) -> usize {
        let earlier = self.open.range(..number).take(abi::HOST_SLOTS as usize);
        earlier
            .filter(|(_, open)| !open.has(abi::FLAG_QUEUE) && !open.is_start())
            .count()
            .saturating_sub(depth as usize)
            + 1
    }

    pub fn is_open(&self, handle: Handle) -> Result<bool> {
        if handle.run != self.run {
            return Err(unknown(handle, "belongs to another run; wait for it there"));
        }
        Ok(self.open.contains_key(&handle.number))
    }

    /// The event of a command, if it has ended. A stream or a graph that failed is an error.
    pub fn claim(&mut self, handle: Handle) -> Result<Option<Event>> {
        let event = self.take_event(handle)?;
        if let Some(ending) = event.as_ref().and_then(|event| event.ending.as_ref()) {
            self.starts.failures.remove(&handle.number);
            ending.check()?;
        }
        Ok(event)
    }

    pub fn take_event(&mut self, handle: Handle) -> Result<Option<Event>> {
        if self.is_open(handle)? {
            return Ok(None);
        }
        if let Some(event) = self.unclaimed.remove(&handle.number) {
            self.remember(event.clone());
            return Ok(Some(event));
        }
        let event = self.claimed.iter().rev().find(|event| event.handle == handle).cloned();
        event.map(Some).ok_or_else(|| {
            unknown(
                handle,
                "has ended, and a wait or a drain covered it too long ago for its event to be kept",
            )
        })
    }

    /// Gives up the events that nobody has asked for, through a number, and counts them.
    pub fn claim_through(&mut self, number: u64) -> usize {
        let later = self.unclaimed.split_off(&(number + 1));
        let events = std::mem::replace(&mut self.unclaimed, later);
        let count = events.len();
        events
            .into_values()
            .skip(count.saturating_sub(REMEMBERED))
            .for_each(|event| self.remember(event));
        count
    }

    fn remember(&mut self, event: Event) {
        if self.claimed.len() == REMEMBERED {
            self.claimed.pop_front();
        }
        self.claimed.push_back(event);
    }

    /// The words given to work that has not ended, or that failed with no wait reporting it. `None`:
    /// there is no such work.
    pub fn unfinished_words(&self) -> Option<Vec<u32>> {
        let unfinished =
            !self.open.is_empty() || !self.starts.failures.is_empty() || self.threads.unfinished();
        let commands = self.open.values().flat_map(|open| open.args);
        unfinished.then(|| commands.chain(self.starts.unfinished_words()).collect())
    }

    /// A dropped tensor that no open command or thread can be using.
    pub fn pop_unused(&mut self) -> Option<Allocation> {
        let &(last_user, allocation) =
            self.retired.front().filter(|_| self.threads.awaited() == 0)?;
        self.open.first_key_value().is_none_or(|(&oldest, _)| oldest > last_user).then(|| {
            self.retired.pop_front();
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

//! One core's part of a recording.

use super::{
    kernel_recorder::{CallKind, CallStart, CoreView, KernelRecorder},
    transfer::TransferKind,
};
use crate::protocol::recording::Span;

#[derive(Debug)]
pub enum Recorder {
    Worker(Box<CoreRecorder>),
    Dispatcher(Box<DispatcherRecorder>),
}

#[derive(Debug)]
pub struct CoreRecorder {
    /// Commands are in flight, or the launch has none.
    pub active: bool,
    pub kernels: [KernelRecorder; 3],
    pub spans: Vec<Span>,
    /// The cycles in which any kernel was in a handler, and when the last of them was.
    pub inside: u64,
    pub inside_until: u64,
}

/// What the dispatcher does.
#[derive(Debug, Default)]
pub struct DispatcherRecorder {
    /// When it last read its clock, which is what it times commands by.
    now: u64,
    resting_since: Option<u64>,
    rested: u64,
    pub entries: Vec<Entry>,
}

/// A command was issued or has ended.
#[derive(Debug)]
pub struct Entry {
    pub sequence: u32,
    pub time: u64,
    /// For how long the dispatcher had rested by then.
    pub rested: u64,
    /// If it was issued, its header and its group.
    pub issued: Option<(u32, u32)>,
}

impl DispatcherRecorder {
    pub fn see(&mut self, core: &CoreView<'_>, call: CallStart) {
        self.rested += self.resting_since.take().map_or(0, |it| call.returned.saturating_sub(it));
        let (sequence, time, rested) = (call.argument, self.now, self.rested);
        match call.kind {
            CallKind::Now => self.now = call.start,
            CallKind::Rest => self.resting_since = Some(call.start),
            CallKind::Ended => self.entries.push(Entry { sequence, time, rested, issued: None }),
            CallKind::Issued => {
                // It has just sent the command, a `km_command_t`.
                let words = match core.outbox.transfers.last().map(|transfer| transfer.kind) {
                    Some(
                        TransferKind::ToCore { payload, .. }
                        | TransferKind::Multicast { payload, .. },
                    ) => core.outbox.payloads[payload as usize].payload.bytes().as_chunks().0,
                    _ => &[],
                };
                let word = |index: usize| words.get(index).copied().map_or(0, u32::from_le_bytes);
                let issued = Some((word(1), word(2)));
                self.entries.push(Entry { sequence, time, rested, issued });
            }
            _ => {}
        }
    }
}

impl CoreRecorder {
    pub fn see(&mut self, core: &CoreView<'_>, kernel: usize, call: CallStart) {
        let body = self.kernels[kernel].see(core, call, self.active, &mut self.spans);
        self.cover(body);
    }

    /// A core's kernels begin a command together, so their bodies join up in the order of their ends.
    pub fn cover(&mut self, body: Option<(u64, u64)>) {
        if let Some((start, end)) = body {
            self.inside += end.saturating_sub(start.max(self.inside_until));
            self.inside_until = self.inside_until.max(end);
        }
    }
}

//! Records where time goes, for traces and comparisons.
//!
//! A recorder only looks. It is told of each call that a kernel begins, and reads the time since the
//! call before from the kernel's clock, so recording changes no time.
//! Between rounds the [`Log`] gathers what the cores have seen, and `analysis` makes sense of it.

mod analysis;
mod log;
mod wall_times;

use std::{mem, ops::Range};

pub use log::Log;

use crate::{
    machine::{
        call::{Call, Execution, Step},
        state::{
            Access, COMPUTE, CallKind, CallStart, Core, CoreRecorder, CoreView, Dram, PackerTask,
            Recorder, Store,
        },
    },
    native::Caller,
};

impl Execution<'_> {
    /// The kernel begins a call, after plain C++ that cost `spent`.
    #[inline(always)]
    pub fn begin_call(&mut self, kind: CallKind, arguments: [u32; 2], caller: Caller, spent: u64) {
        // A kernel may have overwritten its own count.
        let spent = spent.min(u32::MAX.into());
        if self.core.recorder.is_some() {
            self.record_call(kind, arguments, caller, spent);
        }
        self.core.spend(self.kernel, spent);
    }

    #[cold]
    #[inline(never)]
    fn record_call(&mut self, kind: CallKind, arguments: [u32; 2], caller: Caller, spent: u64) {
        let [returned, start] = [0, spent].map(|spent| self.core.progress(self.kernel, spent));
        let call = CallStart { kind, arguments, caller, returned, start };
        match self.core.recorder_with_view(self.kernel, &self.world.dram) {
            (Some(Recorder::Worker(worker)), view) => worker.see(&view, self.kernel, call),
            (Some(Recorder::Dispatcher(dispatcher)), view) => dispatcher.see(&view, call),
            (None, _) => {}
        }
    }
}

impl Call<'_, '_> {
    /// The kernel enters the zone with a name or, with none, leaves the innermost.
    pub fn zone(&mut self, name: Option<&[u8]>) -> Step {
        self.me().spin.polls = self.polls;
        let time = self.core.progress(self.kernel, 0);
        if let Some(CoreRecorder { kernels, spans, .. }) = self.core.recorded() {
            kernels[self.kernel].zone(name, time, spans);
        }
        Ok(())
    }
}

impl Core {
    /// How far a kernel has come, once it has run `plain` more cycles of plain C++. Compute is not
    /// held up while its math processor still has work.
    fn progress(&self, kernel: usize, plain: u64) -> u64 {
        let clock = self.processors[kernel].clock + plain;
        let math = self.compute.math_clock + plain.saturating_sub(self.compute.slack);
        if kernel == COMPUTE { clock.max(math) } else { clock }
    }

    /// Its recorder, and what that may see of it during a kernel's call.
    fn recorder_with_view<'a>(
        &'a mut self,
        kernel: usize,
        dram: &'a Dram,
    ) -> (Option<&'a mut Recorder>, CoreView<'a>) {
        let Self { compute, outbox, buffers, .. } = self;
        let used = if kernel == COMPUTE { mem::take(&mut compute.used) } else { [0; 3] };
        let (tested, released) =
            (self.processors[kernel].tested, compute.halves[compute.half].released);
        (self.recorder.as_mut(), CoreView { tested, outbox, buffers, dram, used, released })
    }

    #[inline]
    fn recorded(&mut self) -> Option<&mut CoreRecorder> {
        match self.recorder.as_mut()? {
            Recorder::Worker(worker) => Some(worker),
            Recorder::Dispatcher(_) => None,
        }
    }

    /// A kernel is about to run.
    #[inline]
    pub(super) fn record_turn_start(&mut self, kernel: usize) {
        if let Some(meter) = self.recorded().and_then(|it| it.kernels[kernel].meter.as_mut()) {
            meter.start();
        }
    }

    /// It has paused or returned, and any switch that followed is done.
    #[inline]
    pub(super) fn record_turn_end(&mut self, kernel: usize) {
        if let Some(worker) = self.recorded() {
            worker.kernels[kernel].lap();
        }
    }

    /// The packer can do a task from `ready` on, and will have by `end`.
    #[inline]
    pub(super) fn record_packer_task(&mut self, task: PackerTask, ready: u64, end: u64) {
        if let Some(Recorder::Worker(worker)) = &mut self.recorder {
            worker.pack(task, [self.packer.clock, ready, end]);
        }
    }

    /// One of its kernels has stored to L1.
    #[inline]
    pub(super) fn record_store(&mut self, kernel: usize, time: u64, bytes: &Range<u32>) {
        if let Some(Recorder::Worker(worker)) = &mut self.recorder {
            let (core, kernel) = (self.index, kernel as u8);
            worker.arrive(Store { time, bytes: bytes.clone(), core, kernel, sent: None });
        }
    }

    /// A write will reach its L1 at `time`.
    #[inline]
    pub(super) fn record_arrival(&mut self, write: &Access, time: u64, address: u32, bytes: u32) {
        if let Some(worker) = self.recorded() {
            let (core, kernel, sent) = (write.site.core, write.site.kernel, Some(write.time));
            worker.arrive(Store { time, bytes: address..address + bytes, core, kernel, sent });
        }
    }

    /// The fabric has timed the transfer that a kernel issued at `issued`.
    #[inline]
    pub(super) fn record_transfer(&mut self, kernel: usize, issued: u64, end: u64) {
        if let Some(CoreRecorder { kernels, spans, .. }) = self.recorded() {
            spans.extend(kernels[kernel].landed(issued, end));
        }
    }
}

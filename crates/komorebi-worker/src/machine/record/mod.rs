//! Records where time goes, for traces and comparisons.
//!
//! A recorder only looks. It is told of each call that a kernel begins, and reads the time since the
//! call before from the kernel's clock, so recording changes no time.
//! Between rounds the [`Log`] gathers what the cores have seen.

mod log;
mod wall_times;

pub use log::Log;

use crate::{
    machine::{
        call::Execution,
        state::{COMPUTE, CallKind, CallStart, Core, CoreRecorder, CoreView, PackerTask, Recorder},
    },
    native::Caller,
};

impl Execution<'_> {
    /// The kernel begins a call, after plain C++ that cost `spent`.
    #[inline(always)]
    pub fn begin_call(&mut self, kind: CallKind, argument: u32, caller: Caller, spent: u64) {
        // A kernel may have overwritten its own count.
        let spent = spent.min(u32::MAX.into());
        if self.core.recorder.is_some() {
            self.record_call(kind, argument, caller, spent);
        }
        self.core.spend(self.kernel, spent);
    }

    #[cold]
    #[inline(never)]
    fn record_call(&mut self, kind: CallKind, argument: u32, caller: Caller, spent: u64) {
        let [returned, start] = [0, spent].map(|spent| self.core.progress(self.kernel, spent));
        let call = CallStart { kind, argument, caller, returned, start };
        match self.core.recorder_with_view(self.kernel) {
            (Some(Recorder::Worker(worker)), view) => worker.see(&view, self.kernel, call),
            (Some(Recorder::Dispatcher(dispatcher)), view) => dispatcher.see(&view, call),
            (None, _) => {}
        }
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
    fn recorder_with_view(&mut self, kernel: usize) -> (Option<&mut Recorder>, CoreView<'_>) {
        let view = CoreView { tested: self.processors[kernel].tested, outbox: &self.outbox };
        (self.recorder.as_mut(), view)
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

    /// The packer can do a task from `ready` on.
    #[inline]
    pub(super) fn record_packer_task(&mut self, task: PackerTask, ready: u64) {
        if let PackerTask::Reserve { cb, .. } = task
            && let Some(worker) = self.recorded()
        {
            worker.kernels[COMPUTE].got_room(cb, ready);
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

//! A kernel must wait for a transfer before it uses the bytes, and before it ends.
//!
//! A reply can replace a flush: a core knows that its packet has left once it hears from one that
//! has had it, or a later one.

use std::ops::Range;

use komorebi_faults::{L1Use, NocFault, Verb};

use crate::machine::{
    call::{Call, Step},
    state::{ATOMICS, Access, Peer, Pending, PendingTransfers, READS, WRITES, WRITES_SENT},
};

impl Call<'_, '_> {
    /// The kernel has started a transfer, for which a barrier of this kind waits.
    #[inline(always)]
    pub fn started(
        &mut self,
        barrier: usize,
        noc: usize,
        bytes: Range<u32>,
        peer: Peer,
        &Access { site, time, .. }: &Access,
    ) {
        if self.checks_nothing() {
            return;
        }
        let transfer = Pending { bytes, noc, time, peer, site };
        let pending = &mut self.me().pending;
        match barrier {
            READS => pending.reads.add(transfer),
            ATOMICS => pending.atomics[noc] = Some(transfer),
            _ => pending.writes.add(transfer),
        }
    }

    /// The kernel has passed a barrier.
    #[inline(always)]
    pub fn passed(&mut self, barrier: usize, noc: usize) {
        let now = self.clock();
        let PendingTransfers { reads, writes, atomics, written } = &mut self.me().pending;
        match barrier {
            READS => reads.end_all_on(noc),
            WRITES_SENT | WRITES => writes.end_all_on(noc),
            // An atomic leaves behind the unicast writes that came before it.
            _ => {
                if let Some(Pending { time, .. }) = atomics[noc].take() {
                    writes.end(|it| it.noc == noc && it.peer != Peer::Multicast && it.time < time);
                }
            }
        }
        if barrier == WRITES {
            *written = now;
        }
        self.finish_signals(barrier, noc);
    }

    fn answered(&self, transfer: &Pending) -> bool {
        let (signals, core) = (&self.core.signals, self.core.index);
        let heard = signals.released(signals.known.of(core)).map(|it| it.done[self.kernel]);
        // Nothing follows what threads know, and the dispatcher talks to them.
        let is_runtime = core >= self.world.settings.dispatcher();
        transfer.peer != Peer::Dram && (is_runtime || heard >= Some(transfer.time))
    }

    /// This call uses bytes of L1, or hands them on.
    #[inline(always)]
    pub fn check_landed(&mut self, bytes: Range<u32>, used: L1Use) -> Step {
        let [reader, _, writer] = &self.core.processors;
        match reader.pending.reads.using(&bytes).or_else(|| writer.pending.reads.using(&bytes)) {
            Some(read) => {
                let fault = NocFault::NoReadBarrier { used, noc: read.unusual_noc() };
                self.report_with(fault, Some(read.site))
            }
            None => Ok(()),
        }
    }

    /// This call changes bytes of L1, or frees them.
    #[inline(always)]
    pub fn check_sent(&mut self, bytes: Range<u32>, used: L1Use) -> Step {
        match self.core.processors[self.kernel].pending.writes.using(&bytes) {
            Some(write) if !self.answered(write) => {
                let fault = NocFault::NoFlush { used, noc: write.unusual_noc() };
                self.report_with(fault, Some(write.site))
            }
            _ => Ok(()),
        }
    }

    /// The kernel returns from `kernel_main`.
    pub fn check_return(&mut self) -> Step {
        let PendingTransfers { reads, writes, atomics, .. } =
            &self.core.processors[self.kernel].pending;
        let open = |transfer: &&Pending| !self.answered(transfer);
        let left = [
            (reads.all.last(), Verb::Reads),
            (writes.all.iter().rfind(open), Verb::Sends),
            (atomics.iter().flatten().find(open), Verb::Increments),
        ];
        let Some((transfer, verb)) =
            left.into_iter().find_map(|(transfer, verb)| Some((transfer?, verb)))
        else {
            return Ok(());
        };
        self.report_at(transfer.site, NocFault::ReturnsEarly { verb, noc: transfer.unusual_noc() })
    }

    /// The kernel tells its core that it is done with a command.
    pub fn check_command_end(&mut self) -> Step {
        let writes = &self.core.processors[self.kernel].pending.writes.all;
        let Some(write) = writes.iter().rfind(|write| write.peer == Peer::Dram) else {
            return Ok(());
        };
        self.report_at(write.site, NocFault::CommandEndsEarly { noc: write.unusual_noc() })
    }
}

//! What each kernel is doing, for a hang report.

use komorebi_faults::{BufferWait, Kernel, PeerState, Wait, WaitMessage};

use super::state::{Buffer, COMPUTE, Core, Need, PackerTask, Processor, Status};
use crate::{
    native::{CommandState, Fiber},
    protocol::{Activity, State},
};

impl Core {
    /// Each of its kernels, as it is now or was when it gave up.
    pub fn states(&self) -> impl Iterator<Item = State> {
        (0..3).filter_map(|kernel| {
            let (fiber, processor) = (self.fibers[kernel].as_ref()?, &self.processors[kernel]);
            let now = || self.describe(kernel, processor.status, fiber.backtrace());
            Some(processor.gave_up.as_deref().cloned().unwrap_or_else(now))
        })
    }

    /// Where each kernel's images lie in this process.
    pub fn addresses(&self) -> Vec<Vec<u64>> {
        let of = |fiber: &Option<Box<Fiber>>| fiber.iter().flat_map(|it| it.addresses()).collect();
        self.fibers.iter().map(of).collect()
    }

    pub(super) fn describe(&self, kernel: usize, status: Status, mut frames: Vec<u32>) -> State {
        let need = match status {
            Status::Buffer(need) => Some(need),
            Status::Parked { .. } | Status::Spinning { address: None } => {
                self.processors[kernel].tested
            }
            _ => None,
        };
        // Pages that compute has pushed itself are late only because its packer is held up.
        let own_push = matches!(need, Some(Need::Pages { cb, .. }) if kernel == COMPUTE && self.packer.will_push(cb));
        let spin = self.processors[kernel].spin;
        let wait = match status {
            _ if own_push || status == Status::Packer => {
                let stalled = self.packer.queue.front();
                frames = stalled.map_or(frames, |(_, asked)| asked.to_vec());
                Some(match stalled {
                    Some(&(PackerTask::Reserve { cb, pages }, _)) => {
                        self.buffer_wait(kernel, Need::Room { cb, pages })
                    }
                    Some(_) => Wait::RegisterCommit,
                    None => Wait::RegisterRelease,
                })
            }
            Status::Spinning { address: Some(address) } => Some(Wait::Poll { address }),
            Status::Spinning { address: None } if need.is_none() => Some(Wait::Forever),
            Status::Ready { .. } if spin.futile == Some(spin.changes) && spin.polls != 0 => {
                Some(Wait::RemotePoll)
            }
            Status::Semaphore { address, value, at_least } => {
                let found = &self.l1.own_bytes()[address as usize..];
                let found = found.first_chunk().copied().map_or(0, u32::from_le_bytes);
                let id = (0..self.semaphores).find(|&id| Self::semaphore(id) == address);
                Some(Wait::Semaphore { id, address, value, at_least, found })
            }
            _ => need.map(|need| self.buffer_wait(kernel, need)),
        };
        let waits = wait.is_some();
        let WaitMessage { label: what, note, help } = wait.map(Wait::message).unwrap_or_default();
        let activity = match status {
            _ if waits => Activity::Waiting { what },
            Status::Ready { .. } | Status::Barrier { .. } => Activity::Running,
            Status::Returned => Activity::Returned,
            _ => Activity::Parked,
        };
        State { core: self.index, kernel: Kernel::ALL[kernel], activity, frames, note, help }
    }

    fn buffer_wait(&self, kernel: usize, need: Need) -> Wait {
        let (Need::Pages { cb, pages } | Need::Room { cb, pages }) = need;
        let for_room = matches!(need, Need::Room { .. });
        let Buffer { spec, usage, filled, .. } = self.find_buffer(cb).expect("the wait found it");
        let at_other_end = |processor: &Processor| match (processor.status, processor.tested) {
            (Status::Buffer(other), _) | (_, Some(other)) => match other {
                Need::Pages { cb: its, .. } => its == cb && for_room,
                Need::Room { cb: its, .. } => its == cb && !for_room,
            },
            _ => false,
        };
        let peer = if for_room { usage.consumer_kernel() } else { usage.producer_kernel() };
        let peer = peer.or_else(|| self.processors.iter().position(at_other_end));
        let peer = peer.map(|peer| (peer, self.peer_state(peer)));
        let (core, capacity, filled, popped) =
            (self.index, spec.pages, *filled, usage.consumer.total);
        Wait::Buffer(BufferWait {
            core,
            kernel,
            cb,
            for_room,
            pages,
            capacity,
            filled,
            popped,
            peer,
            rival: usage
                .consumer
                .first
                .map(|pop| pop.kernel.into())
                .filter(|&it| !for_room && it != kernel),
        })
    }

    fn peer_state(&self, kernel: usize) -> PeerState {
        let command = self.fibers[kernel].as_ref().map(|fiber| fiber.command_state());
        match self.processors[kernel].status {
            Status::Returned => PeerState::Returned,
            Status::Packer => PeerState::Waiting,
            _ if command == Some(CommandState::BetweenCommands) => PeerState::BetweenCommands,
            Status::Ready { .. } | Status::Barrier { .. } => PeerState::Running,
            _ => PeerState::Waiting,
        }
    }
}

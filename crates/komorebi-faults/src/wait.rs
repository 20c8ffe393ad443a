//! What a kernel waits for, as a hang report says it.

#![allow(missing_docs, reason = "the messages say what each variant and field means")]

use crate::message::{KERNELS, REGISTER_ORDER, count};

#[derive(Debug)]
pub enum Wait {
    Buffer(BufferWait),
    Poll { address: u32 },
    RemotePoll,
    Forever,
    Semaphore { id: Option<u32>, address: u32, value: u32, at_least: bool, found: u32 },
    RegisterCommit,
    RegisterRelease,
}

/// A wait for `pages` filled pages of a circular buffer, or with `for_room` for free ones.
#[derive(Debug)]
pub struct BufferWait {
    pub core: u32,
    pub kernel: usize,
    pub cb: u32,
    pub for_room: bool,
    pub pages: u32,
    pub capacity: u32,
    pub filled: u32,
    pub popped: u64,
    /// The kernel at the buffer's other end, if any has acted as that.
    pub peer: Option<(usize, PeerState)>,
    /// Another kernel that pops the pages.
    pub rival: Option<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum PeerState {
    Running,
    Waiting,
    BetweenCommands,
    Returned,
}

#[derive(Debug, Default)]
pub struct WaitMessage {
    /// Completes "the reader waits for ...".
    pub label: String,
    /// Who could end the wait, and what they have done.
    pub note: Option<String>,
    pub help: Option<String>,
}

impl Wait {
    pub fn message(self) -> WaitMessage {
        let order = Some(REGISTER_ORDER);
        let (label, help) = match self {
            Self::Buffer(wait) => return wait.message(),
            Self::Poll { address } => {
                (format!("a change to the word at {address:#x}, which it polls"), None)
            }
            Self::RemotePoll => {
                ("a change to the word that it keeps reading over the NoC".into(), None)
            }
            Self::Forever => (
                "ever, in a loop that changes nothing".into(),
                Some(
                    "nothing that this loop tests can change; a word that another kernel or core \
                      sets must be in L1, and be read through a volatile pointer",
                ),
            ),
            Self::Semaphore { id, address, value, at_least, found } => {
                let name = id.map_or(format!("the semaphore at {address:#x}"), |id| {
                    format!("semaphore {id}")
                });
                let verb = if at_least { "reach" } else { "equal" };
                let help = "noc_semaphore_wait() waits for equality, and the word has passed the \
                            value; use noc_semaphore_wait_min(), or reset the word after each use";
                (
                    format!("{name} to {verb} {value}; it is {found}"),
                    (found > value).then_some(help),
                )
            }
            Self::RegisterCommit => ("a tile_regs_commit() that never came".into(), order),
            Self::RegisterRelease => {
                ("registers that no tile_regs_release() has freed".into(), order)
            }
        };
        WaitMessage { label, note: None, help: help.map(Into::into) }
    }
}

impl BufferWait {
    fn message(self) -> WaitMessage {
        let Self { core, kernel, cb, for_room, pages, capacity, filled, popped, peer, rival } =
            self;
        let (noun, available, state, role, verb) = match for_room {
            true => ("free page", capacity - filled, "free", "consumer", "pop"),
            false => ("page", filled, "ready", "producer", "push"),
        };
        let supply = match available {
            _ if pages > capacity => format!(", which holds only {capacity}"),
            0 => format!("; none is {state}"),
            1 => format!("; 1 is {state}"),
            _ => format!("; {available} are {state}"),
        };
        let who = peer.map_or(format!("no kernel has acted as its {role}"), |(peer, state)| {
            let state = match state {
                PeerState::Running => "is still running",
                PeerState::Waiting => "is waiting too",
                PeerState::BetweenCommands => "has finished its command",
                PeerState::Returned => "has returned",
            };
            format!("its {role}, the {}, {state}", KERNELS[peer])
        });
        let help = match peer {
            _ if pages > capacity => Some(format!(
                "buffer {cb} holds {}; give it at least {pages}, or ask for {capacity} at a time",
                count(capacity, "page")
            )),
            _ if rival.is_some() => rival.map(|rival| format!(
                "two kernels consume buffer {cb}, and the {} has popped first; give each its own buffer",
                KERNELS[rival]
            )),
            Some((peer, _)) if peer == kernel => Some(format!(
                "the {} is at both ends of buffer {cb}, so it waits for itself; look for a {verb} \
                 that is missing, or that comes after this wait",
                KERNELS[kernel]
            )),
            Some((_, PeerState::BetweenCommands | PeerState::Returned)) => Some(format!(
                "the {role} of buffer {cb} will {verb} no more; make both kernels count the same \
                 number of pages"
            )),
            _ => None,
        };
        let pushed = count(popped + u64::from(filled), "page");
        let note = format!(
            "buffer {cb} on core {core} has had {pushed} pushed and {popped} popped; {who}"
        );
        let label = format!("{} of buffer {cb}{supply}", count(pages, noun));
        WaitMessage { label, note: Some(note), help }
    }
}

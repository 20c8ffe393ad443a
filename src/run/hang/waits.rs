//! Describes what a kernel waits for, from the runtime's record in its core's control block.

use crate::base::{
    abi::{self, Control, Status},
    text::count,
};

/// A wait, for a report.
pub(super) enum Wait {
    /// For a command.
    Idle,
    /// For the core's other kernels, so it is never the cause of a hang.
    Following,
    /// Completes "waits for ...".
    For(String),
}

impl Status {
    pub(super) fn describe_wait(&self, control: &Control) -> Wait {
        let Self { a, b, c, .. } = *self;
        Wait::For(match self.wait {
            abi::WHERE_NEXT | abi::WHERE_WRITER_IDLE | abi::WHERE_COMPUTE_IDLE => {
                return Wait::Idle;
            }
            abi::WHERE_STALL => "the stop flag".into(),
            abi::WHERE_X280_ANSWER => "an answer from its X280 core".into(),
            abi::WHERE_X280_TOLD => "a tell from its X280 core".into(),
            abi::WHERE_COMPUTE_OUTPUT => format!("{} of buffer {a}", count(b, "free page")),
            abi::WHERE_DATA if c == 1 => format!("{} of buffer {a}", count(b, "free page")),
            abi::WHERE_DATA | abi::WHERE_COMPUTE_INPUT | abi::WHERE_EMIT => {
                format!("{} of buffer {a}", count(b, "page"))
            }
            abi::WHERE_PORT => {
                let port = (a % abi::PORTS) as usize;
                let arrived = control.exchange.ports[port]
                    .value
                    .wrapping_sub(control.exchange.port_taken[port]);
                format!("{} on port {a}, and has {arrived}", count(b, "arrival"))
            }
            abi::WHERE_BROADCAST_BEGIN => format!("buffer {b} to be empty, to begin broadcast {a}"),
            abi::WHERE_BROADCAST_DONE if b == 0 => format!("rank {c} to begin broadcast {a}"),
            abi::WHERE_BROADCAST_DONE => {
                format!("rank {c} of broadcast {a} to receive and pop block {}", b - 1)
            }
            abi::WHERE_BROADCAST_VALID => format!("core {c} to cast block {b} of broadcast {a}"),
            abi::WHERE_BROADCAST_FREE => {
                format!("block {b} of broadcast {a} to be popped from buffer {c}")
            }
            abi::WHERE_PACKET => "messages".into(),
            abi::WHERE_OUTBOX => "room to send a message".into(),
            _ => return Wait::Following,
        })
    }

    /// Completes "the reader ...". It ends with the runtime's own names for why and where.
    pub(super) fn summary(&self) -> String {
        let (place, doing) = self.place();
        let (why, words) = match self.gave {
            abi::GAVE_NONE => return "was still running".into(),
            abi::GAVE_STOP => ("stop", format!("was stopped while {doing}")),
            abi::GAVE_LIMIT => ("limit", format!("ran out of time while {doing}")),
            abi::GAVE_BAD_ITEM => ("bad_item", "gave up on a bad item".into()),
            abi::GAVE_BAD_BROADCAST => ("bad_broadcast", "gave up on a bad broadcast".into()),
            _ => ("unknown", format!("gave up while {doing}")),
        };
        format!("{words} (`{why}` in `{place}`)")
    }

    /// The name of its last wait, and words that complete "while ...".
    fn place(&self) -> (&'static str, &'static str) {
        match self.wait {
            abi::WHERE_KERNELS_START => {
                ("kernelsstart", "waiting for its core's other kernels to start")
            }
            abi::WHERE_HAND_OVER => ("handover", "waiting for the other kernels to take a command"),
            abi::WHERE_NEXT => ("next", "idle"),
            abi::WHERE_STALL => ("stall", "waiting for the stop flag"),
            abi::WHERE_REPORT => ("report", "about to report"),
            abi::WHERE_WRITER_IDLE => ("writeridle", "idle"),
            abi::WHERE_DATA => ("data", "waiting on a buffer"),
            abi::WHERE_COMPUTE_IDLE => ("computeidle", "idle"),
            abi::WHERE_COMPUTE_INPUT => ("computeinput", "waiting for pages"),
            abi::WHERE_COMPUTE_OUTPUT => ("computeoutput", "waiting for room in a buffer"),
            abi::WHERE_OTHER_KERNELS => ("otherkernels", "waiting for the other kernels to finish"),
            abi::WHERE_BROADCAST_BEGIN => ("broadcastbegin", "waiting to begin a broadcast"),
            abi::WHERE_BROADCAST_DONE => ("broadcastdone", "waiting for a broadcast's receivers"),
            abi::WHERE_BROADCAST_VALID => ("broadcastvalid", "waiting for a broadcast's block"),
            abi::WHERE_BROADCAST_FREE => ("broadcastfree", "waiting for a block to be popped"),
            abi::WHERE_PORT => ("port", "waiting for arrivals"),
            abi::WHERE_EMIT => ("emit", "waiting for pages to send"),
            abi::WHERE_X280_SEND => ("x280send", "sending to its X280 core"),
            abi::WHERE_X280_ANSWER => ("x280answer", "waiting for its X280 core's answer"),
            abi::WHERE_X280_TOLD => ("x280told", "waiting for a tell from its X280 core"),
            abi::WHERE_ROUTE => ("route", "waiting for messages to route"),
            abi::WHERE_ARGUMENTS => ("arguments", "asking for its arguments"),
            abi::WHERE_PACKET => ("packet", "waiting for messages"),
            abi::WHERE_OUTBOX => ("outbox", "waiting for room to send a message"),
            _ => ("unknown", "in a wait of its own"),
        }
    }
}

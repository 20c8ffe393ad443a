//! Words for the runtime's record of what a kernel waits for, and why it gave up.

use crate::{
    abi::{self, Control, Status},
    wording::count,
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
                let arrived = control.ports[port].value.wrapping_sub(control.port_taken[port]);
                format!("{} on port {a}, and has {arrived}", count(b, "arrival"))
            }
            _ => return self.describe_exchange_wait(),
        })
    }

    /// What is wrong with a bad item, and what to do about it.
    pub(super) fn describe_cause(&self) -> (String, String) {
        if let Some(words) = self.describe_exchange_cause() {
            return words;
        }
        let Self { a, b, c, .. } = *self;
        match self.cause {
            abi::CAUSE_WRAPS => (
                format!("asks for {} of buffer {a}, which ends after {c}", count(b, "page")),
                format!(
                    "an item never wraps round a buffer's end; give buffer {a} a multiple of {b} pages"
                ),
            ),
            abi::CAUSE_FEW_SLOTS => (
                format!("has too few arrival slots: it needs {b}, and buffer {a} has {c}"),
                format!(
                    "give buffer {a} and its km::Arrival {b} slots, or use fewer cores; a reduce by \
                     owner needs one for each other core, and by tree (km::kReduceTree) only 7 for 128"
                ),
            ),
            abi::CAUSE_NO_PORT => {
                (format!("uses port {a}"), format!("a core's ports are 0 to {}", abi::PORTS - 1))
            }
            abi::CAUSE_NO_CORE => (
                format!("sends to core {a}, and the program has {}", count(b, "core")),
                "`emit` takes a core's number, counted from the program's first".into(),
            ),
            abi::CAUSE_SLOT_SMALL => (
                format!("sends {b} bytes to a slot of {c} in buffer {a}"),
                "send fewer pages, or raise the km::Arrival's `per`".into(),
            ),
            abi::CAUSE_ARRIVAL_SIZE => (
                format!("has a km::Arrival of {}, and buffer {a} has {c}", count(b, "page")),
                "an arrival covers its whole buffer; make the two numbers equal".into(),
            ),
            abi::CAUSE_UNSERVED => (
                "sends to an X280 core, and none serves it".into(),
                "give its port to a thread with `Thread::serve` or `serve_all`".into(),
            ),
            abi::CAUSE_NO_FORM => (
                format!("asks for a reduce of form {a}"),
                "the forms are km::kReduceOwner (0) and km::kReduceTree (1)".into(),
            ),
            cause => (
                format!("met a bad item of kind {cause}"),
                "look for a stray write to the control block".into(),
            ),
        }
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
            abi::WHERE_PACKET => ("packet", "waiting for messages"),
            abi::WHERE_OUTBOX => ("outbox", "waiting for room to send a message"),
            _ => ("unknown", "in a wait of its own"),
        }
    }
}

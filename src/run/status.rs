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
            abi::WHERE_NEXT | abi::WHERE_WRITER | abi::WHERE_CTOKEN => return Wait::Idle,
            abi::WHERE_STALL => "the stop flag".into(),
            abi::WHERE_X280_ANSWER => "an answer from its X280 core".into(),
            abi::WHERE_X280_TOLD => "a tell from its X280 core".into(),
            abi::WHERE_COUTPUT => format!("{} of buffer {a}", count(b, "free page")),
            abi::WHERE_DATA if c == 1 => format!("{} of buffer {a}", count(b, "free page")),
            abi::WHERE_DATA | abi::WHERE_CINPUT | abi::WHERE_EMIT => {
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

    /// As the original Komorebi puts it: "gave up (stop) in data".
    pub(super) fn summary(&self) -> String {
        let why = match self.gave {
            abi::GAVE_NONE => return "still running".into(),
            abi::GAVE_STOP => "stop",
            abi::GAVE_LIMIT => "limit",
            abi::GAVE_BAD_ITEM => "bad_item",
            abi::GAVE_BAD_BROADCAST => "bad_broadcast",
            _ => "unknown",
        };
        let place = match self.wait {
            abi::WHERE_CHECKIN => "checkin",
            abi::WHERE_TOKEN => "token",
            abi::WHERE_NEXT => "next",
            abi::WHERE_STALL => "stall",
            abi::WHERE_COMPLETE => "complete",
            abi::WHERE_WRITER => "writer",
            abi::WHERE_DATA => "data",
            abi::WHERE_CTOKEN => "ctoken",
            abi::WHERE_CINPUT => "cinput",
            abi::WHERE_COUTPUT => "coutput",
            abi::WHERE_CDONE => "cdone",
            abi::WHERE_BROADCAST_BEGIN => "broadcastbegin",
            abi::WHERE_BROADCAST_DONE => "broadcastdone",
            abi::WHERE_BROADCAST_VALID => "broadcastvalid",
            abi::WHERE_BROADCAST_FREE => "broadcastfree",
            abi::WHERE_PORT => "port",
            abi::WHERE_EMIT => "emit",
            abi::WHERE_X280_SEND => "x280send",
            abi::WHERE_X280_ANSWER => "x280answer",
            abi::WHERE_X280_TOLD => "x280told",
            abi::WHERE_ROUTE => "route",
            abi::WHERE_PACKET => "packet",
            abi::WHERE_OUTBOX => "outbox",
            _ => "unknown",
        };
        format!("gave up ({why}) in {place}")
    }
}

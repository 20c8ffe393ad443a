//! Describes the mistake for which the runtime made a kernel give up.

use crate::base::{
    abi::{self, Status},
    text::count,
};

impl Status {
    /// What the kernel did, and what to do about it.
    pub(super) fn describe_cause(&self) -> (String, String) {
        let Self { a, b, c, .. } = *self;
        match self.cause {
            abi::CAUSE_OWN => (
                format!("called `gave_up` with code {} at place {}", self.gave, self.wait),
                "this is a wait of the kernel's own; look at what it polls for".into(),
            ),
            abi::CAUSE_NO_ARGUMENTS => (
                format!("asks for typed arguments that a command for handler {a} does not have"),
                "call `arguments<NameArgs>` only where `km::handler(command)` is `kHandlerName`, and \
                 declare that struct in a `handlers.h` that includes `km_args.hpp`. A thread cannot \
                 give typed arguments".into(),
            ),
            abi::CAUSE_INDEX => (
                format!("is given the index {a}, and there are only {b}"),
                "a token's id must be below the rows of its table, a position below the length of \
                 its cache, and a batch's position % 32 below its rows".into(),
            ),
            abi::CAUSE_OFF_GROUP => (
                format!("sends to core {a}, which is not among its command's {:?}", abi::cores(b)),
                "that core may be running another program; where programs share cores, send only \
                 within the command's group".into(),
            ),
            abi::CAUSE_OVERLAP => (
                format!(
                    "uses ports or broadcasts in two commands that overlap (sequences {} and {})",
                    a.min(b),
                    a.max(b)
                ),
                "they would write into each other's slots; submit them with `exclusive`".into(),
            ),
            abi::CAUSE_OVERWRITTEN => (
                format!(
                    "finds slot {b} of buffer {a} overwritten through port {c} before it was taken"
                ),
                "`emit` does not wait for a free slot: give each sender its own, use it once in a \
                 command, and submit the command with `exclusive`".into(),
            ),
            abi::CAUSE_BROADCAST_WORDS => (
                format!("finds no broadcast for this mover in its arguments from {a}"),
                "a broadcast's 11 words follow the own arguments of the mover that it was given to".into(),
            ),
            abi::CAUSE_BROADCAST_GROUP => (
                format!(
                    "uses broadcast {a}, which is for cores {:?}, in a command on {:?}",
                    abi::cores(b),
                    abi::cores(c)
                ),
                "submit the command on the broadcast's cores, or change them with `Broadcast::cores`".into(),
            ),
            abi::CAUSE_BROADCAST_BUFFER => (
                format!("has a broadcast window of {}, and buffer {a} has {c}", count(b, "page")),
                "a broadcast's buffer holds exactly its window of blocks".into(),
            ),
            abi::CAUSE_BROADCAST_ROLE => (
                match b {
                    0 => format!("calls `arrive`, and is the sender of broadcast {a}"),
                    1..abi::BROADCAST_RANKS => format!("sends, and is a receiver of broadcast {a}"),
                    _ => format!("uses broadcast {a}, and is outside its rectangle"),
                },
                "call `reserve` and `cast` where `sender()` is true, and `arrive` on the other cores \
                 where `included()` is".into(),
            ),
            abi::CAUSE_BROADCAST_ORDER => (
                format!(
                    "takes block {b} of broadcast {a} out of order, after {}",
                    count(c, "block")
                ),
                "blocks go in order from 0 until `finish`, and `reserve` comes before each `cast`".into(),
            ),
            abi::CAUSE_NOT_POPPED => (
                format!(
                    "finds that compute never popped block {b} of broadcast {a} from buffer {c}"
                ),
                "compute must call `km::broadcast_done` for every block".into(),
            ),
            abi::CAUSE_NO_BROADCAST_END => (
                format!("finds that the last use of broadcast {a}, in buffer {b}, was never ended"),
                "after the last block the mover calls `finish`, and compute `km::broadcast_end`".into(),
            ),
            abi::CAUSE_PATTERN => (
                format!("has a pattern of {} with owners {b:#b}", count(a, "letter")),
                "a pattern is 1 to 24 letters, each A or B; pass a `Pattern` as the argument".into(),
            ),
            abi::CAUSE_WALK => (
                format!(
                    "has a stream whose blocks of {a} x {b} do not fit items of {}",
                    count(c, "page")
                ),
                "an item has at least one page and holds `rows` rows of `columns` pages, `row_pitch` \
                 apart; the last block is no larger, and the direction is km::kMoveRead or \
                 km::kMoveWrite".into(),
            ),
            abi::CAUSE_HALF_SIZE => (
                format!("moves items of {}, and buffer {a} has {c}", count(b, "page")),
                "give each half of a pair a multiple of the stream's `tiles_per_block`".into(),
            ),
            abi::CAUSE_HALF_ROLE => (
                format!("changes whether it fills or drains buffer {a}"),
                "a buffer keeps one filler and one drainer for a whole load; use another pair".into(),
            ),
            abi::CAUSE_PAGE_SMALL => (
                format!("moves pages of {b} bytes, and those of buffer {a} have {c}"),
                "give the buffer the tensor's format, or its `aligned_page_bytes`".into(),
            ),
            abi::CAUSE_NO_RANK => (
                format!("sends a message to rank {a}, and the run has {}", count(b, "rank")),
                "ranks are below `count()`, which leaves out the group's counter cores".into(),
            ),
            abi::CAUSE_NOT_DYNAMIC => (
                format!("uses km::Messages in handler {a}, which is not dynamic"),
                "name the handler in `ProgramBuilder::dynamic`".into(),
            ),
            abi::CAUSE_RUN_GROUP => (
                format!(
                    "has a dynamic command that is not exclusive, or whose {} are all among its {}",
                    count(a, "core"),
                    count(b, "counter")
                ),
                "make it exclusive, and give it more cores than counters".into(),
            ),
            abi::CAUSE_PACKET_HELD => (
                format!("calls `next` while it holds a packet of {}", count(a, "message")),
                "call `done` with each packet before asking for another".into(),
            ),
            abi::CAUSE_LEFT_EARLY => (
                "finds that compute returned before the run of messages ended".into(),
                "in a dynamic handler, call `next` until it gives an empty packet".into(),
            ),
            abi::CAUSE_QUEUE_FULL => (
                format!("has more messages than its queue of {a} holds"),
                "give each message one `forward` or one `consume`; a new one needs `send`, whose \
                 quota keeps the queues from overflowing".into(),
            ),
            abi::CAUSE_OUTSIDE_RUN => (
                "sends a message from a counter core, or after the run has ended".into(),
                "send only where `counter()` is false, and before `next` gives an empty packet".into(),
            ),
            abi::CAUSE_NO_QUOTA => (
                "sends a new message with none of its quota left".into(),
                "raise `max_live`, or call `send`, which returns false when there is no quota".into(),
            ),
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
}

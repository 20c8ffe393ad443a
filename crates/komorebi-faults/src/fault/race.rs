//! Faults in the order between cores, and between the kernels of one.

use super::table::faults;
use crate::message::{Actor, Verb};

const CREDIT: &str = "have the receiver signal once its cb_reserve_back() has returned or it is \
                      otherwise done with the bytes, and wait for that signal before this write; if it does, \
                      check that its own wait cannot pass on an old signal";

faults! {
    /// `other` is the kernel of the second line, and `core` the one whose L1 it is.
    pub enum RaceFault {
        UsesEarly { verb: Verb, cb: Option<u32>, other: Actor, own: bool, overtaken: bool } => L1Race {
            let write = if own { "this core's own write".into() } else { format!("a write from {other}") };
            title: "{} data that may not have arrived", if verb == Verb::Pushes { "hands on" } else { "uses" };
            label: "{} {}, still the target of {write}", shown(verb), place(cb);
            related: "nothing shows that this write has landed";
            help: "{}", match (own, overtaken) {
                (true, _) => "a write to the sender's own core also goes round the NoC, and a flush says only \
                              that it has left; call noc_async_write_barrier() before this",
                (_, true) => "a signal stays behind its data only if both go to the same core on the same NoC, \
                              and both or neither are multicasts; otherwise call noc_async_write_barrier() \
                              between them",
                _ => "have the sender signal after the write, and wait for that signal before this; if it \
                      does, check the count that is waited for, and that the signal is not an old one",
            };
        }
        Overwrites { core: u32, cb: Option<u32>, verb: Verb, other: Actor } => L1Race {
            title: "writes to bytes that core {core} may still be using";
            label: "writes to {} on core {core}", place(cb);
            related: "{}", Self::uses(other, verb);
            help: "{CREDIT}";
        }
        TwoWriters { core: u32, other: Actor } => L1Race {
            title: "writes to the same bytes of core {core} as another write, and nothing orders the two";
            label: "this may land first or last";
            related: "{other} writes other values there";
            help: "give each write its own place, or call noc_async_write_barrier() after the first and \
                   only then let the second start";
        }
        ReadsEarly { core: u32, other: Actor } => L1Race {
            title: "reads bytes of core {core} that may not have arrived there";
            label: "this may get the old bytes";
            related: "{other} writes them here";
            help: "have the writer call noc_async_write_barrier() and then signal, and wait for that signal \
                   before this read";
        }
        OverwritesSource { core: u32, other: Actor } => L1Race {
            title: "writes to bytes of core {core} that another kernel reads, and nothing orders the two";
            label: "this may land before the read or after it";
            related: "{other} reads them here";
            help: "have whichever comes first call its barrier and then signal, and the other wait for that";
        }
        ChangesSource { verb: Verb, other: Actor } => L1Race {
            title: "changes bytes that another core reads, and nothing orders the two";
            label: "{} bytes that are the source of a read", shown(verb);
            related: "{other} reads them here";
            help: "signal once the bytes are ready, and read only after that signal; then call \
                   noc_async_read_barrier() and signal back before they are changed again";
        }
        Wipes { id: Option<u32>, increments: bool, other: Actor } => SemaphoreRace {
            let (noun, verb) = if increments { ("an increment", "increments") } else { ("a signal", "sets") };
            title: "can wipe {noun} that no wait has seen";
            label: "sets {}, which {other} may have just changed", word(id);
            related: "this {verb} it, and may land first";
            help: "store to the word, also by `Semaphore::down`, only before telling the sender to go on; or \
                   never lower it, and wait with noc_semaphore_wait_min() for a growing count";
        }
        Overshot { id: Option<u32>, value: u32, increments: bool, other: Actor } => SemaphoreRace {
            title: "waits for a value that can be skipped";
            label: "waits for {} to equal {value}", word(id);
            related: "{other} can {} it again before that wait has looked", if increments { "increment" } else { "set" };
            help: "the wait would then never end; use noc_semaphore_wait_min() with a growing count, or have \
                   the sender wait for an answer before it signals again";
        }
        WaitsForOthersPage { cb: u32, other: Actor } => BufferRoles {
            title: "is a second consumer of buffer {cb}";
            label: "waits for a page that may be popped before this looks";
            related: "{other} pops it, and nothing orders the two";
            help: "give each consumer its own buffer, or leave the page in the buffer and never pop it";
        }
    }
}

impl RaceFault {
    /// The label of a signal that may arrive before its data.
    pub const OVERTAKES: &str = "this signal can overtake it";

    /// The label of a use.
    pub fn uses(kernel: Actor, verb: Verb) -> String {
        format!("{kernel} {} them here", shown(verb))
    }
}

fn shown(verb: Verb) -> String {
    match verb {
        Verb::Reads => "reads into".into(),
        Verb::Stores => "stores to".into(),
        Verb::Packs => "packs to".into(),
        Verb::Polls => "loads".into(),
        verb => verb.to_string(),
    }
}

fn place(cb: Option<u32>) -> String {
    cb.map_or("bytes of L1".into(), |cb| format!("a page of buffer {cb}"))
}

fn word(semaphore: Option<u32>) -> String {
    semaphore.map_or("a word".into(), |id| format!("semaphore {id}"))
}

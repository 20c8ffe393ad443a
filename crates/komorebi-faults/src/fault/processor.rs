//! Faults of plain C++ or C, on a Tensix processor or on an X280 core.

use std::{io, ops::Range};

use super::table::faults;
use crate::message::count;

const STACK_HELP: &str = "look for a recursion without end, or a large local array";

faults! {
    pub enum ProcessorFault {
        ArgumentIndex { index: u32, given: u32 } => ArgumentIndex {
            title: "reads past the end of its arguments";
            label: "reads word {index} of {}", count(given, "word");
            help: "give this kernel more arguments; in a loaded program, the runtime's own come first \
                   (19 words on a mover, 4 on compute)";
        }
        ListIndex { index: u32, given: u32, common: bool } => ArgumentIndex {
            let list = if common { "common arguments" } else { "arguments" };
            title: "reads past the end of its {list}";
            label: "reads word {index} of {}", count(given, "word");
            help: "give this kernel more {list}";
        }
        Assertion => Assertion {
            title: "failed an assertion";
            label: "this is false";
            help: "the kernel's own check does not hold; print its operands with DPRINT";
        }
        NoSemaphore { id: u32, semaphores: u32 } => NoSemaphore {
            title: "uses semaphore {id}, which does not exist";
            label: "the program has {}", count(semaphores, "semaphore");
            help: "give the program a first value for each semaphore; ids count from 0";
        }
        LargeGlobals { bytes: usize, largest: String, largest_bytes: usize, ram_kib: usize } => LargeGlobals {
            title: "has more globals than a card has room for";
            label: "its globals take {bytes} bytes, {largest_bytes} of them for `{largest}`";
            help: "this kernel's stack and globals share {ram_kib} KiB on a card; keep large data in a buffer";
        }
        StackTooDeep { used_kib: usize, ram_kib: usize } => StackOverflow {
            title: "overflowed its stack";
            label: "the stack and globals take about {used_kib} KiB here";
            help: "{STACK_HELP}; a card has {ram_kib} KiB for both, so keep large data in a buffer";
        }
        StackExhausted { in_thread: bool } => StackOverflow {
            title: "overflowed its stack";
            label: "the stack ran out here";
            help: "{STACK_HELP}; a card {}", match in_thread {
                true => "gives each core 32 KiB of stack, so keep data in a region",
                false => "has only a few KiB of stack, so keep data in a buffer",
            };
        }
        BadPointer { null: bool } => Crash {
            let problem = if null { "null or not valid" } else { "neither in L1 nor the kernel's own" };
            title: "used a bad pointer";
            label: "this uses an address that is {problem}";
            help: "take L1 addresses from get_read_ptr() or get_write_ptr(), and check each index";
        }
        OutsideL1 { address: Option<u32>, bytes: u64, l1: Range<u32> } => Crash {
            title: "used a bad pointer";
            label: "{}", match address {
                None => "this points to a local or a global, not into L1".into(),
                Some(0) => "this pointer is null".into(),
                Some(address) => format!("this uses {bytes} bytes at address {address:#x}"),
            };
            help: "a kernel's L1 lies between {:#x} and {:#x}; take addresses from get_read_ptr(), \
                   get_write_ptr(), get_semaphore() or a sharded tensor", l1.start, l1.end;
        }
        DivisionByZero => Crash {
            title: "divided by zero";
            label: "this division has no answer";
            help: "test the divisor first; an argument that a command does not give is 0";
        }
        EndlessLoop => Crash {
            title: "loops for ever";
            label: "nothing can end this loop";
            help: "give the loop a way out; to wait for a word that others change, make it volatile";
        }
        Abort => Crash {
            title: "aborted";
            label: "it stopped here";
            help: "look for an assert, an abort, a null pointer, or a function that ends without \
                   returning its value";
        }
        NotAThread => Crash {
            title: "made an X280's call";
            label: "only a thread can do this";
            help: "use km::X280Port";
        }
        BadPointerInThread => Crash {
            title: "used a bad pointer";
            label: "this address is not one that the thread has";
            help: "check each index against the size that kmx_region() gives";
        }
        NoRegion { id: i32 } => ThreadRegion {
            title: "uses a region that it does not have";
            label: "there is no region {id}";
            help: "regions count from 0, in the order in which the thread was given them";
        }
        PastRegion { id: i32 } => ThreadRegion {
            title: "goes outside a region";
            label: "these bytes run off region {id}";
            help: "check the offset and the length against what kmx_region() gives";
        }
        NoRoomForRegion { bytes: u64, error: io::Error } => Crash {
            title: "has no room for a region";
            label: "a copy of {bytes} bytes cannot be made: {error}";
            help: "use smaller regions";
        }
        Unaligned => ThreadAlignment {
            title: "made an unaligned access";
            label: "this address is no multiple of its type's size";
            help: "that halts a card's core; align the data, or copy it byte by byte";
        }
        ThreadDeadline => ThreadDeadline {
            title: "does not return, and its deadline has passed";
            label: "it is still running here";
            help: "a long loop must end when kmx_stop_requested() is true, or a card needs a reset; if \
                   the work is meant, raise `Thread::deadline`";
        }
    }
}

//! Faults with transfers over the NoC.

use std::fmt;

use komorebi_tile::Format;

use super::table::faults;
use crate::message::{Actor, Verb, count};

const BAD_ADDRESS: &str = "gave the NoC a bad address";
const DRAM_HELP: &str = "check the page number, and that the argument is the tensor's address";

faults! {
    /// An optional `noc` is one that a barrier call must name, because it is not the kernel's default.
    pub enum NocFault {
        NoReadBarrier { used: L1Use, noc: Option<usize> } => NocReadBarrier {
            title: "uses data that a read has not yet brought";
            label: "{used}, still the target of a read";
            related: "no read barrier has followed this read";
            help: "a read's bytes are there only after its barrier; call {} first", barrier("read_barrier", noc);
        }
        NoFlush { used: L1Use, noc: Option<usize> } => NocWriteFlush {
            title: "gives up data that a write has not yet sent";
            label: "{used}, still the source of a write";
            related: "no flush has followed this write";
            help: "a write takes its bytes later than its call; call {} or a write barrier first",
                barrier("writes_flushed", noc);
        }
        ReturnsEarly { verb: Verb, noc: Option<usize> } => NocUnfinished {
            let (transfer, name) = match verb {
                Verb::Reads => ("a read", "read_barrier"),
                Verb::Increments => ("an increment", "atomic_barrier"),
                _ => ("a write", "write_barrier"),
            };
            title: "returns with {transfer} unfinished";
            label: "nothing waits for this";
            help: "a card does not finish a kernel's transfers for it; call {} before returning", barrier(name, noc);
        }
        CommandEndsEarly { noc: Option<usize> } => NocUnfinished {
            title: "ends a command with a write unfinished";
            label: "nothing waits for this";
            help: "the runtime waits only for the writer's writes on its own NoC, so the host may read too \
                   early; call {} before the body returns", barrier("write_barrier", noc);
        }
        Misaligned { from: u32, to: u32, modulus: u32 } => NocAlignment {
            title: "started a misaligned transfer";
            label: "the source is {} and the destination {} modulo {modulus}", from % modulus, to % modulus;
            help: "a card would shift the data; make the two equal modulo {modulus}";
        }
        Empty => NocLength {
            title: "started an empty transfer";
            label: "moves 0 bytes";
            help: "an empty transfer can hang a card; skip the call when there is nothing to move";
        }
        PacketTooLong { bytes: u32, most: u32 } => NocLength {
            title: "gave a call for one packet more than a packet holds";
            label: "{bytes} bytes are more than one packet's {most}";
            help: "this call does not split a transfer; use the form without `_one_packet`, and with no \
                   limit on the size as a template argument";
        }
        OnlyItself => NocMulticast {
            title: "multicasts only to its own core";
            label: "the rectangle holds only the sender";
            help: "such a multicast can hang a card; with no other receiver, use noc_async_write()";
        }
        LinkOpen => NocMulticast {
            title: "starts another transfer in the middle of linked multicasts";
            label: "this is no multicast";
            related: "this multicast is linked, so it holds its path for the next";
            help: "a card would hang; pass `linked = false` to the last multicast before any other \
                   transfer on that NoC";
        }
        NoState { writes: bool, needs_length: bool } => NocState {
            let (kind, form) = (if writes { "write" } else { "read" }, if needs_length { "_one_packet" } else { "" });
            title: "starts a {kind} with state that it has not set";
            label: "nothing has set this {kind}'s {}", if needs_length { "core and length" } else { "core" };
            help: "call noc_async_{kind}{form}_set_state() first, on the same NoC";
        }
        StateLost { writes: bool } => NocState {
            let kind = if writes { "write" } else { "read" };
            title: "starts a {kind} with state that another {kind} has replaced";
            label: "a card would take that {kind}'s core and length";
            related: "this uses the same registers as `set_state`";
            help: "call `set_state` again after the other {kind}";
        }
        PastPage { page: u32, offset: u32, bytes: u32, stride: u32, lands: u32 } => NocRange {
            title: "starts a transfer that runs off a page of a tensor";
            label: "{} at offset {offset} of page {page}, which has {stride}, reach into page {lands}", count(bytes, "byte");
            help: "pages take turns over the DRAM banks, so the bytes after a page are not the next page; \
                   keep the offset and the length within one page, and ask the accessor for each";
        }
        Miscount { given: u32, reached: u32, corners: [(u32, u32); 2], noc: u32, reversed: bool } => NocMulticast {
            let [start, end] = corners;
            title: "miscounted a multicast";
            label: "this counts {given}, but {start:?} to {end:?} on NoC {noc} has {}", count(reached, "receiver");
            help: "{}", match reversed {
                true => "on NoC 0 the start is the top left corner, and on NoC 1 the bottom right",
                false => "count each core in the rectangle, and the sender only with `_loopback_src`",
            };
        }
        Bystanders { cores: u32, first: u32 } => NocBystanders {
            title: "multicasts to cores outside its program";
            label: "this also writes to the L1 of {}, the first being core {first}", count(cores, "core");
            help: "that does no harm while nothing else runs there; otherwise narrow the rectangle";
        }
        Overrun { owner: L1Owner, next: Option<L1Owner>, over: u32, bytes: u32, remote: Option<u32> } => NocRange {
            let into = next.map_or(String::new(), |next| format!(", into {next}"));
            title: "starts a transfer that runs off {owner}{}", on_core(remote);
            label: "the last {over} of these {bytes} bytes lie past its end{into}";
            help: "check the length against the size of a page; a page of a tensor is moved with its \
                   padding to 64 bytes";
        }
        Unowned { address: u32, remote: Option<u32>, idle_core: Option<u32> } => NocRange {
            title: "starts a transfer outside every buffer and tensor{}", on_core(remote);
            label: "{}", match idle_core {
                Some(core) => format!("core {core} is not in the program, so it has no buffers"),
                None => format!("nothing lies at address {address:#x} of L1"),
            };
            help: "take L1 addresses from get_write_ptr(), get_read_ptr(), get_semaphore() or a sharded \
                   tensor; for scratch, add a buffer";
        }
        PastL1 { address: u64, bytes: u32, end: u32 } => NocAddress {
            title: "{BAD_ADDRESS}";
            label: "{bytes} bytes at {address:#x} are not in L1, which ends at {end:#x}";
            help: "take L1 addresses from get_write_ptr() or get_read_ptr(), and check the length";
        }
        NoCore { x: u32, y: u32 } => NocAddress {
            title: "{BAD_ADDRESS}";
            label: "there is no core at NoC ({x}, {y})";
            help: "NoC coordinates are not columns and rows: core 0 is at (1, 2)";
        }
        NoTensor { bank: u32, address: u64 } => NocAddress {
            title: "{BAD_ADDRESS}";
            label: "the transfer is for address {address:#x} of DRAM bank {bank}, where there is no tensor";
            help: "{DRAM_HELP}";
        }
        PastTensor { page: u64, pages: u32 } => NocAddress {
            title: "{BAD_ADDRESS}";
            label: "the transfer {} {}", match page < pages.into() {
                true => format!("starts in page {page} and runs off a tensor of"),
                false => format!("is for page {page} of a tensor that has"),
            }, count(pages, "page");
            help: "{DRAM_HELP}";
        }
        IncrementsDram => NocAddress {
            title: "{BAD_ADDRESS}";
            label: "this increments a word of DRAM";
            help: "only a word of L1 can be incremented";
        }
        AccessorPage { page: u32, pages: u32 } => NocAddress {
            title: "asks for a page past its tensor's end";
            label: "this is page {page} of a tensor that has {}", count(pages, "page");
            help: "pages count from 0; check each core's share, which km::partition() gives";
        }
        WritesInput => ReadOnly {
            title: "writes to a tensor that its handler declares as `km::In`";
            label: "this writes through a `km::In`";
            help: "commands are ordered by what they declare; make the argument `km::Out` or `km::InOut`, \
                   or write to another";
        }
        AccessorPageSize { accessor: u32, tensor: u64 } => AccessorPageSize {
            title: "uses an accessor whose page size is not its tensor's";
            label: "the accessor has pages of {accessor} bytes, and the tensor of {tensor}";
            help: "an accessor's compile arguments hold a page size; give the kernel one for each format \
                   and layout, and check the N of TensorAccessorArgs<N>";
        }
        PrivateMemory => NocPrivate {
            title: "gave the NoC memory outside L1";
            label: "this address is that of a local or a global";
            help: "the NoC cannot reach a processor's own RAM, and a card would hang; put the data in a \
                   buffer, or send one word with noc_inline_dw_write()";
        }
        DramRace { writes: bool, wrote: bool, page: usize, tensor: u32, other: Actor, same_command: bool } => DramRace {
            let [verb, theirs] = [writes, wrote].map(|writes| if writes { "writes" } else { "reads" });
            let rival = if same_command { "core" } else { "command" };
            title: "{verb} a page that another {rival} {theirs}, and nothing orders the two";
            label: "{verb} page {page} of the tensor at {tensor:#x}";
            related: "{other} {theirs} it here";
            help: "{}", match same_command {
                true if writes && wrote => "give each core its own pages; or order the two with a semaphore, \
                                            and call noc_async_write_barrier() before the first signals",
                true if writes => "order the two cores with a semaphore, and have the first pass its \
                                   transfer's barrier before it signals",
                true => "order the two cores with a semaphore, and call noc_async_write_barrier() before \
                         the writer signals",
                false => "submit the later command with `.after(earlier)`, or wait for the earlier one first",
            };
        }
    }
}

/// A call that uses bytes of L1 which a transfer may still need.
#[derive(Clone, Copy, Debug)]
pub enum L1Use {
    Bytes { verb: Verb, bytes: u32 },
    Pages { verb: Verb, cb: u32, pages: u32 },
    SetWord,
}

impl fmt::Display for L1Use {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&match *self {
            Self::Bytes { verb: Verb::Reads, bytes } => {
                format!("reads into {}", count(bytes, "byte"))
            }
            Self::Bytes { verb, bytes } => format!("{verb} {}", count(bytes, "byte")),
            Self::Pages { verb, cb, pages } => {
                format!("{verb} {} of buffer {cb}", count(pages, "page"))
            }
            Self::SetWord => "sets a word".into(),
        })
    }
}

/// What a range of L1 belongs to.
#[derive(Clone, Copy, Debug)]
pub enum L1Owner {
    Buffer { cb: u32 },
    Firmware,
    Host { address: u32 },
}

impl fmt::Display for L1Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Buffer { cb } => write!(f, "buffer {cb}"),
            Self::Firmware => f.write_str("the firmware's memory"),
            Self::Host { address } => {
                write!(f, "the sharded tensor or runtime block at {address:#x}")
            }
        }
    }
}

/// The help for a transfer that leaves buffer `cb` because its tensor has larger pages. Each pair is
/// a format and the bytes of a page.
pub fn page_size_help(cb: u32, buffer: (Format, u32), tensor: (Option<Format>, u32)) -> String {
    let ((format, page_bytes), (tensor, bytes)) = (buffer, tensor);
    match tensor.filter(|&tensor| tensor != format) {
        Some(tensor) => format!(
            "the tensor is {tensor}, with pages of {bytes} bytes, and buffer {cb} is {format}, \
                 with pages of {page_bytes}; give the two the same format"
        ),
        None => format!(
            "the tensor has pages of {bytes} bytes, and buffer {cb} of {page_bytes}; give the \
                 buffer the tensor's page size"
        ),
    }
}

fn barrier(name: &str, noc: Option<usize>) -> String {
    format!("noc_async_{name}({})", noc.map_or(String::new(), |noc| noc.to_string()))
}

fn on_core(remote: Option<u32>) -> String {
    remote.map_or(String::new(), |core| format!(" on core {core}"))
}

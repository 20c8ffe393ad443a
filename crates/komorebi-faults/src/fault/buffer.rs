//! Faults with circular buffers.

use std::ops::Range;

use komorebi_tile::Format;

use super::table::faults;
use crate::message::{KERNELS, Verb, count};

faults! {
    /// `held` is the number of pages that the kernel has reserved or waited for, and `own` those pages.
    pub enum BufferFault {
        Missing { cb: u32, existing: Vec<u32> } => NoBuffer {
            let all = Vec::from_iter(existing.iter().map(u32::to_string)).join(", ");
            title: "uses buffer {cb}, which does not exist";
            label: "the program{}{all}", if all.is_empty() { " has no buffers" } else { "'s buffers are " };
            help: "add a buffer with index {cb} to the program, or use one that it has";
        }
        StepWraps { verb: Verb, cb: u32, from: u32, pages: u32, capacity: u32 } => BufferWrap {
            title: "{verb} past the end of buffer {cb}";
            label: "{verb} {} from page {from} of {capacity}", count(pages, "page");
            help: "a step may end at the buffer's end but never cross it; give the buffer a multiple of \
                   {pages} pages, or take equal steps";
        }
        TileWraps { verb: Verb, cb: u32, from: u32, tile: u32, capacity: u32 } => BufferWrap {
            title: "{verb} a tile past the end of buffer {cb}";
            label: "{verb} tile {tile} from page {from}, of {}", count(capacity, "page");
            help: "tiles count from the buffer's read or write pointer, and never wrap";
        }
        PushWithoutRoom { cb: u32, pages: u32, free: u32 } => BufferOverflow {
            title: "pushes pages that buffer {cb} has no room for";
            label: "pushes {}, and there is room for {free}", count(pages, "page");
            help: "reserve the pages first, and push no more than were reserved";
        }
        PushUnreserved { cb: u32, pages: u32, held: u32 } => BufferOverflow {
            title: "pushes pages of buffer {cb} that it has not reserved";
            label: "pushes {}, with {held} reserved", count(pages, "page");
            related: "{}", last_request(held, false);
            help: "a push never waits for room; call cb_reserve_back({cb}, {pages}) first";
        }
        PopWithoutPages { cb: u32, pages: u32, filled: u32 } => BufferUnderflow {
            title: "pops pages that buffer {cb} does not hold";
            label: "pops {}, and {filled} had been pushed", count(pages, "page");
            help: "wait for the pages first, and pop no more than were waited for";
        }
        PopUnwaited { cb: u32, pages: u32, waited: u32, held: u32 } => BufferUnderflow {
            title: "pops pages of buffer {cb} that it has not waited for";
            label: "pops {}, with {waited} waited for", count(pages, "page");
            related: "{}", last_request(held, true);
            help: "a pop never waits for data; call cb_wait_front({cb}, {pages}) first";
        }
        SecondKernel { verb: Verb, cb: u32, kernel: usize, first: usize } => BufferRoles {
            let role = if verb == Verb::Pops { "consumer" } else { "producer" };
            title: "is a second {role} of buffer {cb}";
            label: "the {} {verb} here", KERNELS[kernel];
            related: "the {} {verb} here", KERNELS[first];
            help: "each kernel keeps its own place in a buffer, so on a card the two would use the same \
                   pages; give each {role} its own buffer";
        }
        PackUnreserved { cb: u32, tile: u32, held: u32 } => BufferWindow {
            title: "packs to a page of buffer {cb} that it has not reserved";
            label: "packs tile {tile}, with {} reserved", count(held, "page");
            related: "{}", last_request(held, false);
            help: "call cb_reserve_back({cb}, {}) first; each pack_tile moves on by a page until the push",
                u64::from(tile) + 1;
        }
        UnpackUnwaited { cb: u32, tile: u32, held: u32 } => BufferWindow {
            title: "unpacks a page of buffer {cb} that it has not waited for";
            label: "unpacks tile {tile}, with {} waited for", count(held, "page");
            related: "{}", last_request(held, true);
            help: "call cb_wait_front({cb}, {}) first; tiles count from the front, and two waits do not add up",
                u64::from(tile) + 1;
        }
        ReadUnreserved { cb: u32, pages: Range<u32>, own: Range<u32>, page_bytes: u32 } => BufferWindow {
            title: "reads into a page of buffer {cb} that it has not reserved";
            label: "fills {} of buffer {cb}, with {} reserved", page_range(&pages), page_range(&own);
            related: "{}", last_request(own.len() as u32, false);
            help: "reserve, fill from get_write_ptr({cb}) no more than those pages of {page_bytes} bytes, \
                   and only then push";
        }
        SendUnwaited { cb: u32, pages: Range<u32>, own: Range<u32>, page_bytes: u32 } => BufferWindow {
            title: "sends a page of buffer {cb} that it has not waited for";
            label: "sends {} of buffer {cb}, with {} waited for", page_range(&pages), page_range(&own);
            related: "{}", last_request(own.len() as u32, true);
            help: "wait, send from get_read_ptr({cb}) no more than those pages of {page_bytes} bytes, flush, \
                   and only then pop";
        }
        Overrun {
            verb: Verb, cb: u32, capacity: u32, page_bytes: u32, held: u32, waited: bool, next: u32, pages: Range<u32>
        } => BufferWindow {
            title: "{verb} past the end of buffer {cb}";
            label: "{verb} {} of buffer {next}, which comes next in L1", page_range(&pages);
            related: "{}", last_request(held, waited);
            help: "buffer {cb} holds {} of {page_bytes} bytes; check the step from one address to the next",
                count(capacity, "page");
        }
        StoreOverruns { cb: u32, capacity: u32, page_bytes: u32, is_before: bool, next: Option<u32> } => BufferWindow {
            title: "stores {} of buffer {cb}", if is_before { "before the start" } else { "past the end" };
            label: "this runs off buffer {cb}{}", next.map_or(String::new(), |next| format!(", into buffer {next}"));
            help: "buffer {cb} holds {} of {page_bytes} bytes; take the number of elements from get_tile_size({cb})",
                count(capacity, "page");
        }
        StoreUnreserved { cb: u32, page: u32, own: Range<u32>, page_bytes: u32 } => BufferWindow {
            title: "stores to a page of buffer {cb} that it has not reserved";
            label: "stores to page {page} of buffer {cb}, with {} reserved", page_range(&own);
            related: "{}", last_request(own.len() as u32, false);
            help: "reserve, fill from get_write_ptr({cb}) no more than those pages of {page_bytes} bytes, \
                   and only then push";
        }
        Foreign { cb: u32, own: Format, tensor: Format } => BufferFormat {
            title: "fills buffer {cb} from a tensor of another format";
            label: "a page of a {tensor} tensor fills a buffer of {own}";
            help: "a read copies bytes, and compute unpacks them as {own}; give buffer {cb} the format \
                   {tensor}, and let compute convert";
        }
        TallerTiles { cb: u32, own: u32, rows: u32 } => TileHeight {
            title: "writes the start of a taller tile as a tile of {}", count(rows, "row");
            label: "compute packs tiles of {own} rows to buffer {cb}";
            help: "a tile is stored face by face, so its first bytes are not its first rows; give \
                   buffer {cb} `.tile_rows({rows})`, as compute's input and this tensor have";
        }
        VectorPage { cb: u32, page: u32, back: bool, available: u32 } => VectorPage {
            let (end, state, call) = if back { ("back", "free", "reserve") } else { ("front", "filled", "wait for") };
            title: "uses a page of buffer {cb} that is not {state}";
            label: "uses page {page} from the {end}, and the buffer has {}", count(available, &format!("{state} page"));
            help: "{call} the page first";
        }
        VectorRange { cb: u32, first: u32, wanted: u32, size: u32 } => VectorRange {
            title: "reaches past the end of a span of buffer {cb}";
            label: "uses {} from index {first}, of {size}", count(wanted, "element");
            help: "indices count elements, within one page or within the part taken of it";
        }
        VectorPagesRange { cb: u32, page: u32, given: u32 } => VectorRange {
            title: "reaches past the pages of buffer {cb} that its loop was given";
            label: "uses page {page}, of {}", count(given, "page");
            help: "give `front_pages` or `back_pages` the number of pages that the body uses";
        }
    }
}

fn page_range(pages: &Range<u32>) -> String {
    match pages.len() {
        0 => "none".into(),
        1 => format!("page {}", pages.start),
        _ => format!("pages {}-{}", pages.start, pages.end - 1),
    }
}

/// The label for the kernel's last reserve, or with `waited` its last wait.
fn last_request(held: u32, waited: bool) -> String {
    let verb = if waited { "waited for" } else { "reserved" };
    match held {
        0 => format!("the pages {verb} here are used up"),
        _ => format!("this leaves {} {verb}", count(held, "page")),
    }
}

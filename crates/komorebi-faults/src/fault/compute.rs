//! Faults of a compute kernel: its registers, its inits and its formats.

use komorebi_tile::Format;

use super::table::faults;
use crate::message::{REGISTER_ORDER, Verb, count};

faults! {
    /// `unit` is 0 for source register A, 1 for source register B and 2 for the packer.
    pub enum ComputeFault {
        RegisterIndex { register: u64, registers: u64, fp32: bool, full_sync: bool } => RegisterIndex {
            let [fp32, full_sync] = [fp32, full_sync].map(|on| if on { "on" } else { "off" });
            title: "uses a register that does not exist";
            label: "uses register {register}, and the last is {}", registers - 1;
            help: "there are 8 registers, halved by fp32 accumulation (here {fp32}) and doubled by full \
                   sync (here {full_sync})";
        }
        RegisterOrder { missing: RegisterCall } => RegisterOrder {
            let (call, state) = match missing {
                RegisterCall::Acquire => ("acquire", "math has not acquired the registers"),
                RegisterCall::Commit => ("commit", "math still has the registers that it last acquired"),
                RegisterCall::Wait => ("wait", "pack has not waited for the registers"),
                RegisterCall::Release => ("release", "pack still has the registers that it last waited for"),
            };
            title: "uses the registers out of order";
            label: "{state}";
            help: "insert `tile_regs_{call}();` before this call; {REGISTER_ORDER}";
        }
        RegisterUnwritten { register: u32 } => RegisterUnwritten {
            title: "reads an unwritten register";
            label: "nothing has written register {register} since tile_regs_acquire()";
            help: "a card's vector unit may find old values there; for zeros, insert `fill_tile_init(); \
                   fill_tile({register}, 0.0f);` before this call";
        }
        PackedOtherRegister { register: u32, written: u32 } => RegisterUnwritten {
            title: "packs an unwritten register, and drops its results";
            label: "nothing has written register {register}, and register {written} is never packed";
            help: "pack the register that the operation wrote";
        }
        WrongOperandType { register: u32, floats: bool } => RegisterType {
            let [taken, held] = if floats { ["floats", "integers"] } else { ["integers", "floats"] };
            title: "applies a function of {taken} to {held}";
            label: "register {register} holds {held}, whose bits this takes for {taken}";
            help: "convert the register with typecast_tile() first, or call the function for {held}";
        }
        WrongPackedType { register: u32, cb: u32, format: Format } => RegisterType {
            let held = if format.is_float() { "integers" } else { "floats" };
            title: "packs {held} as {format}";
            label: "register {register} holds {held}, and buffer {cb} {format}";
            help: "the packer does not convert between integers and floats; call typecast_tile() before \
                   the commit, or give the buffer a format of {held}";
        }
        WrongProcessor { alone: ComputeProcessor, needed: Option<ComputeProcessor> } => WrongProcessor {
            let owner = needed.map_or("needs more than one".into(), |it| format!("runs only on {it:?}"));
            title: "makes a call on the wrong processor";
            label: "this is inside {}(), and the call {}", format!("{alone:?}").to_uppercase(), owner.to_lowercase();
            help: "a card leaves out what belongs to the other processors; move the call out of the macro";
        }
        SecondStartup => ComputeStartup {
            title: "starts up again";
            label: "the units may still be at work when this resets them";
            help: "start up once, at the top of kernel_main(); to change buffers later, call \
                   reconfig_data_format(), pack_reconfig_data_format() and the operation's init";
        }
        LateStartup { init: String } => ComputeStartup {
            title: "starts up too late";
            label: "this resets the units that {init}() has set up";
            help: "make the start-up the first call of kernel_main()";
        }
        NoStartup { arguments: String } => ComputeStartup {
            title: "skipped the start-up";
            label: "the unpacker and the packer have not been given their formats";
            help: "begin kernel_main() with `compute_kernel_hw_startup{arguments};`";
        }
        NoMatrixInit { needed_call: String, last_init: Option<String> } => ComputeInit {
            let state = last_init.map(|init| format!("still set up by {init}()"));
            title: "skipped an operation's init";
            label: "the matrix unit is {}", state.as_deref().unwrap_or("set up for no operation");
            help: "insert `{needed_call};` before this call";
        }
        NoSfpuInit { needed_init: Option<&'static str> } => ComputeInit {
            let fix = needed_init.map(|init| format!("`{init}();` before this call"));
            title: "skipped an operation's init";
            label: "the vector unit has not been set up for this";
            help: "insert {}", fix.as_deref().unwrap_or("this function's init, whose name ends in `_init`, before it");
        }
        SfpuInitUndone { init: &'static str } => ComputeInit {
            title: "calls a function whose init has been undone";
            label: "this needs what {init}() loaded into the vector unit";
            related: "this has overwritten it";
            help: "call `{init}();` right before this call, each time";
        }
        NoTilizeUninit => ComputeInit {
            title: "skipped an uninit";
            label: "the unpacker is still set up to tilize, which this init does not undo";
            related: "it was set up here";
            help: "insert `tilize_uninit(input, output);`, with the buffers of the tilize, before this call";
        }
        InitOfOtherHeight { cb: u32, rows: u32, init_rows: u32 } => ComputeInit {
            title: "uses an init that was for other tiles";
            label: "the tiles of buffer {cb} have {}, and those of the init {init_rows}", count(rows, "row");
            help: "call the operation's init with this call's buffers";
        }
        InitOfOtherBlock { rows: u32, columns: u32 } => ComputeInit {
            let other = if rows > columns { "no taller than wide" } else { "taller than wide" };
            title: "uses an init that was for another block";
            label: "this block is {rows} x {columns} tiles, and the init's was {other}";
            help: "call matmul_block_init() with this call's columns and rows";
        }
        InitWithoutTranspose => ComputeInit {
            title: "asks for a transpose that its init did not";
            label: "a card ignores `transpose` here";
            help: "give matmul_block_init() the same `transpose`";
        }
        NoReduceUninit => ComputeInit {
            title: "packs with another set-up";
            label: "the packer still keeps only a reduction's edge";
            help: "insert `reduce_uninit();` before this";
        }
        WrongPackLayout { cb: u32, set_up: PackLayout, needed: PackLayout } => ComputeInit {
            let (state, call) = match (set_up, needed) {
                (PackLayout::Tilized, _) => ("still set up to tilize", "tilize_uninit(input, "),
                (PackLayout::Rows, _) => ("still set up to untilize", "pack_untilize_uninit("),
                (_, PackLayout::Rows) => ("not set up to untilize", "pack_untilize_dest_init<...>("),
                _ => ("not set up to tilize", "tilize_init(input, tiles, "),
            };
            title: "packs with another set-up";
            label: "the packer is {state}";
            help: "insert `{call}{cb});` before this";
        }
        WrongFormat { verb: Verb, cb: u32, format: Format, unit: usize, set_up: Option<Format> } => ComputeFormat {
            let set_up = set_up.map_or("a buffer that does not exist", Format::name);
            let (unit, call, before) = match unit {
                0 => ("source register A", "reconfig_data_format_srca", "this operation's init"),
                1 => ("source register B", "reconfig_data_format_srcb", "this operation's init"),
                _ => ("the packer", "pack_reconfig_data_format", "this call"),
            };
            title: "{verb} a tile in the wrong format";
            label: "buffer {cb} holds {format}, and {unit} is set up for {set_up}";
            help: "insert `{call}({cb});` before {before}";
        }
        DirectOperand { cb: u32 } => ComputeFormat {
            title: "gave the matrix unit a buffer that bypasses it";
            label: "buffer {cb} unpacks straight to the DST registers";
            help: "take `unpack_to_registers` off the buffer, which narrows its values; or take its tiles \
                   with copy_tile(), and compute on the vector unit";
        }
        WrongHeight { cb: u32, rows: u32, source: char, face_rows: u32 } => TileShape {
            title: "unpacks a tile with the wrong height";
            label: "the tiles of buffer {cb} have {}, and source register {} is set up for faces of {face_rows}",
                count(rows, "row"), source.to_ascii_uppercase();
            help: "insert `reconfig_full_operand_src{source}({cb});` before this operation's init";
        }
        ShortRightOperand { cb: u32, rows: u32 } => TileShape {
            title: "multiplies by a short tile";
            label: "the right operand, from buffer {cb}, has {}, and the product sums over 32", count(rows, "row");
            help: "only the left operand may be short; exchange the two, or give buffer {cb} whole tiles";
        }
        ShortSecondOperand { cb: u32, rows: u32, needed: u32 } => TileShape {
            title: "combines tiles of different heights";
            label: "the second operand, from buffer {cb}, has {}, and the first {needed}", count(rows, "row");
            help: "give both buffers the same height; to repeat one row, use a `_bcast_rows` call";
        }
        BroadcastOffEdge { cb: u32, repeats_row: bool, has_row: bool, has_column: bool } => TileShape {
            let (read, dim) = if repeats_row { ("row", "COL") } else { ("column", "ROW") };
            let (held, fitting) = match (has_row, has_column) {
                (true, _) => ("row", "ROW"),
                (_, true) => ("column", "COL"),
                _ => ("element", "SCALAR"),
            };
            title: "broadcasts elements that a reduction did not write";
            label: "this repeats a {read}, and the reduction left only the first {held} in buffer {cb}";
            help: "broadcast with BroadcastType::{fitting}, in the init too; or reduce with \
                   ReduceDim::REDUCE_{dim}";
        }
        WrongRowWidth { verb: Verb, cb: u32, width: u32, row_bytes: u32, page_bytes: u32, fitting: u32 } => RowWidth {
            title: "{verb} rows of another width than the buffer's";
            label: "the pages of buffer {cb} are {page_bytes} bytes, and a row of {} is {row_bytes}", count(width, "tile");
            help: "make the width {fitting}, or give the buffer pages of {row_bytes} bytes";
        }
        IgnoredScale { own: f32, kept: f32 } => IgnoredArgument {
            title: "gives an approximate exponential a scale that a card ignores";
            label: "this scales by its init's {kept}, and not by {own}";
            help: "give the scale to the init, as the bits of an f32: exp_tile_init<true, {:#x}>()", own.to_bits();
        }
        ScalerOfMaximum { weight: f32 } => ReduceScaler {
            title: "scales a maximum by {weight}";
            label: "a maximum takes only the exponent of its scaler";
            help: "give it a scaler of 1, and multiply the result with mul_unary_tile()";
        }
        ScalerAppliedTwice { elements: u64 } => ReduceScaler {
            title: "sums {elements} elements with a scaler of 1 / {elements}";
            label: "REDUCE_SCALAR applies its scaler twice";
            help: "for their mean, make the scaler 1 / sqrt({elements})";
        }
        UnwrittenTerms { cb: u32, is_scaler: bool } => UnwrittenData {
            let (part, fill) = match is_scaler {
                true => ("the scaler", "the first row of each of the scaler's faces counts"),
                false => ("its tile", "the whole width of a tile counts"),
            };
            title: "computes with elements that nothing has written";
            label: "every result takes unwritten elements of {part} in buffer {cb}";
            related: "the page was pushed with unwritten bytes";
            help: "a card does not clear its buffers, and {fill}; fill the page before you store its values, \
                   with zeros for a sum or a scaler, and the lowest number for a maximum";
        }
        UnwrittenOperand { cb: u32, result: u32 } => UnwrittenData {
            title: "makes a result from a tile that nothing has written";
            label: "this takes an unwritten tile of buffer {cb}, and its result goes from buffer {result} to DRAM";
            related: "the page was pushed unwritten";
            help: "fill each page, at get_write_ptr({cb}), before it is pushed";
        }
        UnwrittenResult { cb: u32 } => UnwrittenData {
            title: "writes a result that nothing has made";
            label: "nothing has written this page of buffer {cb}";
            related: "compute pushed it without packing to it";
            help: "pack a tile to each page that is pushed; only pack_tile<true>() uses its page argument";
        }
        UnwrittenAddend { cb: u32 } => UnwrittenData {
            title: "adds to a tile that nothing has written";
            label: "the packer accumulates, and nothing has written this page of buffer {cb} on this turn";
            help: "pack a page's first term after `pack_reconfig_l1_acc(0);`, and turn accumulation on only \
                   for its later terms";
        }
        UnwrittenUpdate { cb: u32, offset: u32 } => UnwrittenData {
            title: "updates a value that nothing has written";
            label: "this stores to offset {offset} of buffer {cb}, whose unwritten bytes it has just loaded";
            help: "a card does not clear its buffers; store a first value, such as 0, before this";
        }
        NarrowRegisters { verb: Verb, format: Format } => ComputeFormat {
            title: "{verb} {format} with 16-bit registers";
            label: "the registers are too narrow";
            help: "turn on the program's fp32 accumulation, which widens the registers";
        }
        TileOfF64 { verb: Verb, cb: u32 } => TileFormat {
            title: "{verb} a tile of f64";
            label: "buffer {cb} holds f64";
            help: "a Tensix has no f64 arithmetic; use f32";
        }
        RowsOfBlockFloat { verb: Verb, cb: u32, format: Format } => TileFormat {
            title: "{verb} rows of {format}";
            label: "buffer {cb} holds {format}, whose elements share exponents";
            help: "block float exists only in tiles; keep rows in bf16";
        }
        IntegerOperands { formats: [Format; 2] } => TileFormat {
            title: "gave the matrix unit integers that it cannot use";
            label: "its operands are {} and {}", formats[0], formats[1];
            help: "copy integers to the registers, and there convert them with typecast_tile() or use the \
                   vector unit's functions for integers";
        }
        CannotAccumulate { cb: u32, format: Format } => TileFormat {
            title: "adds to a tile of {format}";
            label: "buffer {cb} holds {format}, and the packer adds only bf16 and f32";
            help: "keep partial sums in a buffer of bf16 or f32, and insert `pack_reconfig_l1_acc(0);` \
                   before packing to any other";
        }
        NarrowedInput { cb: u32, kept_bits: u32 } => NarrowedInput {
            title: "narrows the f32 values of buffer {cb} to {}", if kept_bits > 8 { "tf32" } else { "bf16" };
            label: "this keeps {kept_bits} of their 24 bits";
            help: "for all 24, give the buffer `unpack_to_registers`, take its tiles with copy_tile, and \
                   compute on the vector unit";
        }
    }
}

/// The `tile_regs_` calls.
#[derive(Clone, Copy, Debug)]
pub enum RegisterCall {
    Acquire,
    Commit,
    Wait,
    Release,
}

/// The processors that a card builds a compute kernel for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComputeProcessor {
    Unpack,
    Math,
    Pack,
}

/// How the packer lays a register out in L1, numbered as in `komorebi/api/compute.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PackLayout {
    #[default]
    Tiles,
    Tilized,
    Rows,
}

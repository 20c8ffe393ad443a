//! Faults of a compute kernel: its registers, its inits and its formats.

use komorebi_tile::Format;

use super::table::faults;
use crate::message::{REGISTER_ORDER, Verb};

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

/// How the packer lays a register out in L1, numbered as in `komorebi/api/compute.h`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PackLayout {
    #[default]
    Tiles,
    Tilized,
    Rows,
}

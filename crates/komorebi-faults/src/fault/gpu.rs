//! Faults on a GPU, which knows fewer facts than the emulator does, and no source line.

use super::table::faults;
use crate::{Actor, Code, Message};

const HELP: &str = "run it on the emulator, whose report shows the line";

faults! {
    pub enum GpuFault {
        Assertion { line: u32 } => Assertion {
            title: "failed the ASSERT on line {line} of one of its files";
        }
        NoArgument { index: u32, given: u32 } => ArgumentIndex {
            title: "read argument {index}, and has {given}";
        }
        NoBuffer { cb: u32 } => NoBuffer { title: "used buffer {cb}, which its program lacks"; }
        NoSemaphore { id: u32, all: u32 } => NoSemaphore {
            title: "used semaphore {id}, and its program has {all}";
        }
        NoCore { x: u32, y: u32 } => NocAddress {
            title: "named NoC ({x}, {y}), where there is no core";
        }
        OutsideL1 { address: u32, bytes: u32 } => NocAddress {
            title: "moved {bytes} bytes at {address:#x}, which is misaligned or outside a program's L1";
        }
        OutsideDram { address: u32, bytes: u32 } => NocAddress {
            title: "moved {bytes} bytes at {address:#x}, outside DRAM";
        }
        Miscount { given: u32, reached: u32 } => NocMulticast {
            title: "counted {given} receivers where there are {reached}";
        }
        BufferWraps { cb: u32, pages: u32 } => BufferWrap {
            title: "went {pages} pages on in buffer {cb}, past its end";
        }
        NoRegister { index: u32, all: u32 } => RegisterIndex {
            title: "used register {index}, and there are {all}";
        }
        TileOfF64 => TileFormat { title: "used a tile of f64, which only km::Vector can"; }
        OneProcessor => OneProcessor {
            title: "made a call on tiles or buffers inside UNPACK, MATH or PACK; on a GPU it must stand outside them";
        }
        VectorRange { index: u32, size: u32 } => VectorRange {
            title: "used element {index} of a span of {size}";
        }
        Crash { cause: String } => Crash {
            title: "has crashed on the GPU: {cause}";
            label: "the session's tensors are lost, and CUDA may need a new process";
            help: "{HELP}";
        }
    }
}

/// Adds the label and the help that are the same for every stopped kernel of a GPU.
pub(super) fn add_shared_text(message: Message, code: Code, actor: Actor) -> Message {
    let Actor::GpuKernel { core, kernel } = actor else { return message };
    let label = format!("core {core} {kernel} has stopped");
    // The emulator accepts what `OneProcessor` refuses.
    let help = if code == Code::OneProcessor { "" } else { HELP };
    Message { label, help: help.into(), ..message }
}

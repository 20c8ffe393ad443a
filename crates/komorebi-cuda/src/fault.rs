//! Decodes the faults that kernels report.

use komorebi_device::{DeviceError, Kernel, Label, Report};
use komorebi_faults::{Actor, Fault, GpuFault, Message};

/// The values of `Fault` in `abi.h`, from 1.
pub const NAMES: [&str; 13] = [
    "kAssertion",
    "kNoArgument",
    "kNoBuffer",
    "kNoSemaphore",
    "kNoCore",
    "kOutsideL1",
    "kOutsideDram",
    "kMiscount",
    "kOffTheBuffer",
    "kNoRegister",
    "kNoArithmetic",
    "kAlone",
    "kVectorRange",
];

/// The error for a fault that a kernel has left in the link.
pub fn reported([code, core, role, a, b]: [u32; 5]) -> DeviceError {
    let fault = match NAMES.get((code as usize).wrapping_sub(1)).copied().unwrap_or_default() {
        "kAssertion" => GpuFault::Assertion { line: a },
        "kNoArgument" => GpuFault::NoArgument { index: a, given: b },
        "kNoBuffer" => GpuFault::NoBuffer { cb: a },
        "kNoSemaphore" => GpuFault::NoSemaphore { id: a, all: b },
        "kNoCore" => GpuFault::NoCore { x: a, y: b },
        "kOutsideL1" => GpuFault::OutsideL1 { address: a, bytes: b },
        "kOutsideDram" => GpuFault::OutsideDram { address: a, bytes: b },
        "kMiscount" => GpuFault::Miscount { given: a, reached: b },
        "kOffTheBuffer" => GpuFault::BufferWraps { cb: a, pages: b },
        "kNoRegister" => GpuFault::NoRegister { index: a, all: b },
        "kNoArithmetic" => GpuFault::TileOfF64,
        "kAlone" => GpuFault::OneProcessor,
        "kVectorRange" => GpuFault::VectorRange { index: a, size: b },
        _ => return crashed("a kernel has overwritten the firmware's memory"),
    };
    error(fault.into(), Actor::GpuKernel { core, kernel: role as usize % Kernel::ALL.len() })
}

/// The error for a fault that the GPU itself found.
pub fn crashed(cause: &str) -> DeviceError {
    error(GpuFault::Crash { cause: cause.into() }.into(), Actor::Unknown)
}

fn error(fault: Fault, actor: Actor) -> DeviceError {
    let (code, Message { title, label, help, .. }) = (fault.code(), fault.message(actor));
    let mut report = Report::new(code, title);
    match actor {
        Actor::GpuKernel { core, kernel } => {
            report.labels.push(Label::new(core, Kernel::ALL[kernel], None, label));
        }
        _ => report.notes.push(label),
    }
    report.help = Some(help).filter(|help| !help.is_empty());
    DeviceError::Fault(Box::new(report))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_names_its_core_and_any_other_number_is_a_crash() {
        for code in [0, 14, u32::MAX].into_iter().chain(1..=13) {
            let text = reported([code, 7, u32::MAX, 1, 2]).to_string();
            assert_eq!(text.contains("of core 7"), (1..=13).contains(&code), "{text}");
        }
    }
}

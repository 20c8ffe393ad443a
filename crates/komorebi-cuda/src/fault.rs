//! Decodes the faults that kernels report.

use komorebi_device::{DeviceError, Kernel, Label, Report};
use komorebi_faults::{Actor, Fault, GpuFault, Message};

/// Makes a fault from the two words that a kernel reports with it.
type Decode = fn(u32, u32) -> GpuFault;

/// The values of `Fault` in `abi.h`, from 1.
pub const FAULTS: [(&str, Decode); 13] = [
    ("kAssertion", |a, _| GpuFault::Assertion { line: a }),
    ("kNoArgument", |a, b| GpuFault::NoArgument { index: a, given: b }),
    ("kNoBuffer", |a, _| GpuFault::NoBuffer { cb: a }),
    ("kNoSemaphore", |a, b| GpuFault::NoSemaphore { id: a, all: b }),
    ("kNoCore", |a, b| GpuFault::NoCore { x: a, y: b }),
    ("kOutsideL1", |a, b| GpuFault::OutsideL1 { address: a, bytes: b }),
    ("kOutsideDram", |a, b| GpuFault::OutsideDram { address: a, bytes: b }),
    ("kMiscount", |a, b| GpuFault::Miscount { given: a, reached: b }),
    ("kOffTheBuffer", |a, b| GpuFault::BufferWraps { cb: a, pages: b }),
    ("kNoRegister", |a, b| GpuFault::NoRegister { index: a, all: b }),
    ("kNoArithmetic", |_, _| GpuFault::TileOfF64),
    ("kAlone", |_, _| GpuFault::OneProcessor),
    ("kVectorRange", |a, b| GpuFault::VectorRange { index: a, size: b }),
];

/// The error for a fault that a kernel has left in the link.
pub fn reported([code, core, role, a, b]: [u32; 5]) -> DeviceError {
    let Some((_, decode)) = FAULTS.get((code as usize).wrapping_sub(1)) else {
        return crashed("a kernel has overwritten the firmware's memory");
    };
    error(decode(a, b).into(), Actor::GpuKernel { core, kernel: Kernel::from_number(role) })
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
            report.labels.push(Label::new(core, kernel, None, label));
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

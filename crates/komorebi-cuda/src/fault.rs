//! Words for the faults that kernels report.

use komorebi_device::{Code, DeviceError, Kernel, Label, Report};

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

const HELP: &str = "run it on the emulator, whose report shows the line";

/// The error for the words of a fault in the link.
pub fn reported([code, core, role, a, b]: [u32; 5]) -> DeviceError {
    let name = NAMES.get((code as usize).wrapping_sub(1)).copied().unwrap_or_default();
    let (code, what) = match name {
        "kAssertion" => {
            (Code::Assertion, format!("failed the ASSERT on line {a} of one of its files"))
        }
        "kNoArgument" => (Code::ArgumentIndex, format!("read argument {a}, and has {b}")),
        "kNoBuffer" => (Code::NoBuffer, format!("used buffer {a}, which its program lacks")),
        "kNoSemaphore" => {
            (Code::NoSemaphore, format!("used semaphore {a}, and its program has {b}"))
        }
        "kNoCore" => (Code::NocAddress, format!("named NoC ({a}, {b}), where there is no core")),
        "kOutsideL1" => (
            Code::NocAddress,
            format!("moved {b} bytes at {a:#x}, which is misaligned or outside a program's L1"),
        ),
        "kOutsideDram" => (Code::NocAddress, format!("moved {b} bytes at {a:#x}, outside DRAM")),
        "kMiscount" => (Code::NocMulticast, format!("counted {a} receivers where there are {b}")),
        "kOffTheBuffer" => {
            (Code::BufferWrap, format!("went {b} pages on in buffer {a}, past its end"))
        }
        "kNoRegister" => (Code::RegisterIndex, format!("used register {a}, and there are {b}")),
        "kNoArithmetic" => {
            (Code::TileFormat, "used a tile of f64, which only km::Vector can".to_owned())
        }
        "kAlone" => (
            Code::OneProcessor,
            "made a call on tiles or buffers inside UNPACK, MATH or PACK; on a GPU it must stand \
             outside them"
                .to_owned(),
        ),
        "kVectorRange" => (Code::VectorRange, format!("used element {a} of a span of {b}")),
        _ => return crashed("a kernel has overwritten the firmware's memory"),
    };
    let kernel = Kernel::ALL[role as usize % Kernel::ALL.len()];
    let mut report = Report::new(code, format!("the {kernel} kernel of core {core} {what}"));
    report.labels.push(Label::new(core, kernel, None, format!("core {core} {kernel} has stopped")));
    report.help = (name != "kAlone").then(|| HELP.to_owned());
    DeviceError::Fault(Box::new(report))
}

/// The error for a fault that the GPU itself found.
pub fn crashed(cause: &str) -> DeviceError {
    let mut report = Report::new(Code::Crash, format!("a kernel has crashed on the GPU: {cause}"));
    report.notes.push("the session's tensors are lost, and CUDA may need a new process".to_owned());
    report.help = Some(HELP.to_owned());
    DeviceError::Fault(Box::new(report))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_has_its_own_words_and_any_other_words_are_a_crash() {
        for code in [0, 14, u32::MAX].into_iter().chain(1..=13) {
            let text = reported([code, 7, u32::MAX, 1, 2]).to_string();
            assert_eq!(text.contains("of core 7"), (1..=13).contains(&code), "{text}");
        }
    }
}

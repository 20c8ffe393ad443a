//! Decodes the faults that kernels report.

use komorebi_device::{Code, DeviceError, Kernel, Label, Report};
use komorebi_faults::{Message, gpu};

/// The error for a fault that a kernel has left in the link.
pub fn reported([number, core, role, a, b]: [u32; 5]) -> DeviceError {
    let kernel = Kernel::from_number(role);
    let Some((code, Message { title, label, help, .. })) =
        gpu::stopped([number, a, b], core, kernel)
    else {
        return crashed("a kernel has overwritten the firmware's memory");
    };
    let mut report = Report::new(code, title);
    report.labels.push(Label::new(core, kernel, None, label));
    report.help = Some(help).filter(|help| !help.is_empty());
    DeviceError::Fault(report.into())
}

/// The error for a fault that the GPU itself found.
pub fn crashed(cause: &str) -> DeviceError {
    let Message { title, label, help, .. } = gpu::crashed(cause);
    let mut report = Report::new(Code::Crash, title);
    (report.notes, report.help) = (vec![label], Some(help));
    DeviceError::Fault(report.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fault_names_its_core_and_any_other_number_is_a_crash() {
        for code in [0, 16, u32::MAX].into_iter().chain(1..=15) {
            let text = reported([code, 7, u32::MAX, 1, 2]).to_string();
            assert_eq!(text.contains("of core 7"), (1..=15).contains(&code), "{text}");
        }
    }
}

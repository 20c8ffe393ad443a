//! The sizes of code that `kmr check` shows. All are in bytes.

use std::collections::BTreeMap;

use komorebi::Session;
use komorebi_device::CodeSize;
use serde::Serialize;

use crate::failure::shown;

#[derive(Debug, Serialize)]
pub struct CodeSizes {
    programs: Vec<ProgramSize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<SharedL1>,
}

/// A program's kernels and arguments have one limit between them.
#[derive(Debug, Serialize)]
struct ProgramSize {
    name: String,
    kernels: BTreeMap<&'static str, u32>,
    bytes: u32,
    limit: u32,
}

/// The free L1 that programs which share cores need for their code.
#[derive(Debug, Serialize)]
struct SharedL1 {
    bytes: u64,
    free: u64,
}

impl CodeSizes {
    /// `None`: the target has no limit on code.
    pub fn of(session: &Session) -> Option<Self> {
        let code = session.checked_code();
        let program = |CodeSize { program, kernels, bytes, limit }| ProgramSize {
            name: program,
            kernels: kernels.into_iter().map(|(kernel, bytes)| (kernel.name(), bytes)).collect(),
            bytes,
            limit,
        };
        let programs: Vec<_> = code.programs.into_iter().map(program).collect();
        let shared = code.shared.map(|(bytes, free)| SharedL1 { bytes, free });
        (!programs.is_empty()).then_some(Self { programs, shared })
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let programs = self.programs.iter().map(|ProgramSize { name, kernels, bytes, limit }| {
            let each: String =
                kernels.iter().map(|(name, bytes)| format!("{name} {bytes}, ")).collect();
            let rest = bytes.saturating_sub(kernels.values().sum());
            format!("`{}` takes {bytes} of {limit} bytes: {each}arguments {rest}", shown(name))
        });
        programs.chain(self.shared.iter().map(|SharedL1 { bytes, free }| {
            format!(
                "the programs that share cores fill the room for code first, and then take {bytes} \
                 of the {free} bytes of L1 that buffers and tensors leave"
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_and_json_give_each_kernel_its_programs_limit_and_the_shared_l1() {
        let kernels = BTreeMap::from([("reader", 300), ("writer", 500)]);
        let programs = vec![ProgramSize { name: "sum".into(), kernels, bytes: 840, limit: 900 }];
        let sizes = CodeSizes { programs, shared: Some(SharedL1 { bytes: 64, free: 128 }) };
        let lines: Vec<_> = sizes.lines().collect();
        assert_eq!(lines[0], "`sum` takes 840 of 900 bytes: reader 300, writer 500, arguments 40");
        assert!(lines[1].contains("take 64 of the 128 bytes of L1"), "{lines:?}");
        let json = serde_json::to_value(&sizes).unwrap();
        assert_eq!(json["programs"][0]["kernels"]["writer"], 500);
        assert_eq!(json["shared"]["free"], 128);
    }
}

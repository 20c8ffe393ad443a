//! The size of a launch's code, on a target that keeps code in L1, and the room that it needs there.

use komorebi_device::{CodeSizes, ProgramSpec};

use super::Launch;
use crate::{Error, Result, chip::Claim};

impl Launch {
    /// Compiles some of its programs and measures them. `None`: the target has no limit on code.
    pub fn measure(&self, specs: &[ProgramSpec], _idle: &Claim) -> Result<Option<CodeSizes>> {
        let Some(code) = self.chip.device.extensions().code else { return Ok(None) };
        let mut sizes = None;
        self.explain_errors(|| code.measure(specs).map(|measured| sizes = Some(measured)))?;
        Ok(sizes)
    }

    /// Refuses code that needs more than `free` bytes, which is what the buffers have left of L1.
    pub fn check_code(&self, sizes: &CodeSizes, free: u64) -> Result<()> {
        let needed = sizes.l1.into();
        if needed <= free {
            return Ok(());
        }
        let is_shared = |name: &str| self.shared_specs().any(|spec| spec.name == name);
        let shared = sizes.programs.iter().filter(|size| is_shared(&size.program));
        let programs = shared.map(|size| (size.program.clone(), size.bytes.into())).collect();
        Err(Error::CodeExceedsL1 { programs, needed, free, buffers: self.buffer_bytes(u64::MAX)? })
    }

    /// Takes the L1 for the code of the programs that share cores, which compiles them.
    pub fn reserve_code(&mut self, claim: &mut Claim) -> Result<()> {
        if self.chip.device.extensions().code.is_none() || self.shared_specs().next().is_none() {
            return Ok(());
        }
        let shared = Vec::from_iter(self.shared_specs().cloned());
        if let Some(sizes) = self.measure(&shared, claim)?.filter(|sizes| sizes.l1 > 0) {
            self.check_code(&sizes, self.chip.largest_free_l1())?;
            let start =
                claim.allocate_l1(sizes.l1.into(), "the code of programs that share cores")?;
            self.code_room = start..start + sizes.l1;
        }
        Ok(())
    }

    pub fn shared_specs(&self) -> impl Iterator<Item = &ProgramSpec> {
        self.specs.iter().filter(|spec| spec.is_shared(&self.specs))
    }
}

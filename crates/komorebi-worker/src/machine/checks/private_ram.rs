//! A kernel's stack and globals must fit its processor's own RAM.

use komorebi_faults::{Code, ProcessorFault};

use crate::machine::{
    call::{Call, Step},
    state::ram_bytes,
};

impl Call<'_, '_> {
    /// Plain C++ calls this at its first step, and whenever its stack is too deep.
    pub fn check_private(&mut self) -> Step {
        if self.core.x280.is_some() {
            return Ok(());
        }
        let (kernel, private) = (self.kernel, &mut self.core.processors[self.kernel].private);
        let (globals, limit, ram_kib) =
            (private.globals, private.stack_bytes(kernel), ram_bytes(kernel) >> 10);
        if let Some((largest_bytes, largest)) = private.largest.take() {
            private.globals = 0;
            let bytes = globals;
            self.report(ProcessorFault::LargeGlobals { bytes, largest, largest_bytes, ram_kib })?;
        }
        let depth = self.caller.stack_bytes();
        if depth <= limit || !self.checks(Code::StackOverflow) {
            return Ok(());
        }
        self.report(ProcessorFault::StackTooDeep { used_kib: (depth + globals) >> 10, ram_kib })
    }
}

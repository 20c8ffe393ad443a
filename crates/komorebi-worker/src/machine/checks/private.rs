//! A processor's private RAM, which holds its stack and its globals. A host has far more.

use super::Breach;
use crate::{
    machine::{COMPUTE, Call, Step},
    native::LinkedImage,
    protocol::Code,
};

/// Native frames are larger than a card's: pointers have 64 bits, and the hooks spill registers.
const SLACK_BYTES: usize = 1 << 10;
const HELP: &str = "keep large data in a buffer";

fn ram_bytes(kernel: usize) -> usize {
    if kernel == COMPUTE { 4 << 10 } else { 8 << 10 }
}

/// What a kernel's globals take.
#[derive(Clone, Debug, Default)]
pub struct Private {
    globals: usize,
    /// The size and name of the largest, if together they do not fit.
    largest: Option<(usize, String)>,
}

impl Private {
    pub fn new(image: &LinkedImage, kernel: usize) -> Self {
        let (image, globals) = (image.facts(), image.facts().global_bytes);
        let largest = || (image.largest_global_bytes, image.largest_global.clone());
        Self { globals, largest: (globals > ram_bytes(kernel)).then(largest) }
    }

    /// The depth of stack at which the kernel must call the worker.
    pub fn stack_bytes(&self, kernel: usize) -> usize {
        let globals = if self.largest.is_some() { 0 } else { self.globals };
        ram_bytes(kernel) + SLACK_BYTES - globals
    }
}

impl Call<'_, '_> {
    /// Plain C++ calls this at its first step, and whenever its stack is too deep.
    pub(in crate::machine) fn check_private(&mut self) -> Step {
        if self.core.x280.is_some() {
            return Ok(());
        }
        let (kernel, private) = (self.kernel, &mut self.core.processors[self.kernel].private);
        let (globals, limit, ram) =
            (private.globals, private.stack_bytes(kernel), ram_bytes(kernel) >> 10);
        if let Some((bytes, name)) = private.largest.take() {
            private.globals = 0;
            let breach = Breach::new(
                "has more globals than a card has room for",
                format!("its globals take {globals} bytes, {bytes} of them for `{name}`"),
                format!("this kernel's stack and globals share {ram} KiB on a card; {HELP}"),
            );
            self.broke(Code::LargeGlobals, breach)?;
        }
        let depth = self.caller.stack_bytes();
        if depth <= limit || !self.checks(Code::StackOverflow) {
            return Ok(());
        }
        let breach = Breach::new(
            "overflowed its stack",
            format!("the stack and globals take about {} KiB here", (depth + globals) >> 10),
            format!(
                "look for a recursion without end, or a large local array; a card has {ram} KiB for \
                 both, so {HELP}"
            ),
        );
        self.broke(Code::StackOverflow, breach)
    }
}

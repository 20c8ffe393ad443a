//! The emulator refuses the calls that tt-metal's headers refuse, so a kernel that compiles on it
//! holds no surprise for a card.

use std::fs;

use komorebi::{Buffer, Error, Format, Kernel, Kernels, Program};

use crate::{launch::kernels, target};

/// Each line of these kernels that starts with `EITHER` has a call that is accepted, and a call like
/// it that is refused. A kernel has at most ten, since the emulator's compiler stops there.
const KERNELS: [(Kernel, &str); 4] = [
    (Kernel::Reader, "buffers.cpp"),
    (Kernel::Writer, "transfers.cpp"),
    (Kernel::Compute, "objects.cpp"),
    (Kernel::Compute, "templates.cpp"),
];

#[test]
fn each_call_that_tt_metal_refuses_fails_to_compile_at_its_line() {
    let session = target::session();
    for (kernel, name) in KERNELS {
        let path = kernels("refusals").join(name);
        let compile = |refused: u32| {
            let program = Program::builder(name)
                .kernels(Kernels::new().file(kernel, &path))
                .named_buffer("pages", Buffer::tiles(0, 1, Format::Bf16))
                .define("REFUSED", refused);
            session.compile(&program.cores(0..1).build().unwrap())
        };
        compile(0).unwrap_or_else(|error| panic!("{error}"));
        let error = compile(1).unwrap_err();
        assert!(matches!(error, Error::Compile { .. }), "{error}");
        let text = fs::read_to_string(&path).unwrap();
        let cases = (1..).zip(text.lines()).filter(|(_, line)| line.trim().starts_with("EITHER"));
        for (number, line) in cases {
            assert!(error.to_string().contains(&format!("{name}:{number}:")), "{line}\n{error}");
        }
    }
}

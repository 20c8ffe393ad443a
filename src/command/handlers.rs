//! The macro that gives Rust a header's typed arguments and constants.

/// Declares a struct for each typed handler of a C++ header, and the header's integer constants. The
/// header is looked for beside the calling file and then in its package. Editing it, or a file that
/// it includes, makes cargo build the crate again.
///
/// ```cpp
#[doc = include_str!("handlers.h")]
/// ```
///
/// `ScaleArgs` becomes `Scale`, and `kInput` becomes `INPUT`. A tensor's field is a `&Tensor`, and a
/// number's takes that number or a [`Scalar`](crate::Scalar) of it. `on(cores)` makes the
/// [`Command`](crate::Command); the struct by itself converts to one for all of the program's cores.
///
/// ```
/// use komorebi::{Command, Format, Session};
///
/// komorebi::handlers!("src/command/handlers.h");
///
/// let session = Session::open()?;
/// let (x, y) = (session.zeros([64, 64], Format::Bf16)?, session.zeros([64, 64], Format::Bf16)?);
/// let command: Command = Scale { source: &x, result: &y, tiles: 4, factor: 0.5 }.on(0..2);
/// assert_eq!((INPUT, HANDLER_SCALE), (0, 1));
/// # Ok::<(), komorebi::Error>(())
/// ```
///
/// A missing argument does not compile:
///
/// ```compile_fail,E0063
/// # komorebi::handlers!("src/command/handlers.h");
/// # fn wrong(x: &komorebi::Tensor) -> komorebi::Command {
/// Scale { source: x, result: x, tiles: 4 }.on(0..2)
/// # }
/// ```
///
/// Nor does a misspelt one:
///
/// ```compile_fail,E0560
/// # komorebi::handlers!("src/command/handlers.h");
/// # fn wrong(x: &komorebi::Tensor) -> komorebi::Command {
/// Scale { source: x, result: x, tiles: 4, factr: 0.5 }.on(0..2)
/// # }
/// ```
///
/// Nor does one of another type:
///
/// ```compile_fail,E0277
/// # komorebi::handlers!("src/command/handlers.h");
/// # fn wrong(x: &komorebi::Tensor) -> komorebi::Command {
/// Scale { source: x, result: x, tiles: 4.0, factor: 0.5 }.on(0..2)
/// # }
/// ```
///
/// The header is read without the program's [macros](crate::ProgramBuilder::define) and include
/// folders. `docs/arguments.md` has the rules for its structs and constants.
#[macro_export]
macro_rules! handlers {
    ($header:literal) => {
        $crate::__macros::handlers!($crate, $header);
    };
}

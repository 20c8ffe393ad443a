//! The operations on registers that streams and graphs share.

use serde::{Deserialize, Serialize};

use super::{Operand, Register, Task};

/// Somewhere to jump to, within the [`Code`] that made it.
///
/// [`Code`] has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place(pub(super) u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Op {
    Set(Register, Operand),
    Add(Register, Register, Operand),
    Sub(Register, Register, Operand),
    Mul(Register, Register, Operand),
    And(Register, Register, Operand),
    Shr(Register, Register, Operand),
    Rem(Register, Register, Operand),
    Lt(Register, Register, Operand),
    Ge(Register, Register, Operand),
    Rand(Register),
    Bind(Place),
    Jmp(Place),
    Jlt(Register, Operand, Place),
    Jeq(Register, Operand, Place),
    Jnz(Register, Place),
    Submit(Box<Task>),
    Wait(Operand),
    Halt(Operand),
    Result(Register),
    Event(Operand),
    Time(Register),
}

/// A list of operations: a stream's, or those of one node of a graph.
///
/// The destination comes first. Arithmetic wraps, and comparisons are unsigned.
///
/// ```
/// use std::time::Duration;
/// use komorebi::engines::Stream;
///
/// // The greatest common divisor of two inputs.
/// let mut stream = Stream::new("gcd");
/// let (a, b, rest) = (stream.input(), stream.input(), stream.register(0));
/// let top = stream.label();
/// stream.rem(rest, a, b);
/// stream.set(a, b);
/// stream.set(b, rest);
/// stream.jnz(b, top);
/// stream.halt(a);
///
/// # let kernels = komorebi::include_kernels!("examples/handlers/kernels");
/// # let program = komorebi::Program::builder("handlers").kernels(kernels).cores(0..4).build()?;
/// # let run = komorebi::Session::open()?.load(&program)?;
/// assert_eq!(run.feed(&stream, [84, 36], Duration::from_secs(10))?.value(), 12);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Code {
    pub(super) operations: Vec<Op>,
    #[serde(default)]
    places: u32,
}

macro_rules! binary {
    ($($(#[$doc:meta])* $name:ident $op:ident)*) => {
        $($(#[$doc])*
        pub fn $name(&mut self, to: Register, a: Register, b: impl Into<Operand>) {
            self.operations.push(Op::$op(to, a, b.into()));
        })*
    };
}

impl Code {
    /// `to = value`.
    pub fn set(&mut self, to: Register, value: impl Into<Operand>) {
        self.operations.push(Op::Set(to, value.into()));
    }

    binary! {
        /// `to = a + b`.
        add Add
        /// `to = a - b`.
        sub Sub
        /// `to = a * b`.
        mul Mul
        /// `to = a & b`.
        and And
        /// `to = a >> b`, which is 0 from 32 places on.
        shr Shr
        /// `to = a % b`. It fails if `b` is 0.
        rem Rem
        /// `to` is 1 if `a < b`, and otherwise 0.
        lt Lt
        /// `to` is 1 if `a >= b`, and otherwise 0.
        ge Ge
    }

    /// `to` is the next number of xorshift32 (13, 17, 5).
    pub fn rand(&mut self, to: Register) {
        self.operations.push(Op::Rand(to));
    }

    /// The place of the next operation, to jump back to.
    pub fn label(&mut self) -> Place {
        let place = self.forward();
        self.bind(place);
        place
    }

    /// A place further on, which [`bind`](Self::bind) must fix.
    pub fn forward(&mut self) -> Place {
        self.places = self.places.wrapping_add(1);
        Place(self.places)
    }

    /// Makes `place` that of the next operation.
    pub fn bind(&mut self, place: Place) {
        self.operations.push(Op::Bind(place));
    }

    /// Jumps.
    pub fn jmp(&mut self, to: Place) {
        self.operations.push(Op::Jmp(to));
    }

    /// Jumps if `a < b`.
    pub fn jlt(&mut self, a: Register, b: impl Into<Operand>, to: Place) {
        self.operations.push(Op::Jlt(a, b.into(), to));
    }

    /// Jumps if `a == b`.
    pub fn jeq(&mut self, a: Register, b: impl Into<Operand>, to: Place) {
        self.operations.push(Op::Jeq(a, b.into(), to));
    }

    /// Jumps if `a` is not 0.
    pub fn jnz(&mut self, a: Register, to: Place) {
        self.operations.push(Op::Jnz(a, to));
    }
}

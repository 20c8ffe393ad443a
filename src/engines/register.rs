//! Registers and operands.

use serde::{Deserialize, Serialize};

/// One of the registers of the stream or the graph that made it. It holds a `u32`.
///
/// [`Code`](super::Code) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Register(pub(super) u32);

/// A register's value, or a constant.
///
/// [`Code`](super::Code) has an example.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each holds what it names")]
pub enum Operand {
    Register(Register),
    Constant(u32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<u32> for Operand {
    fn from(value: u32) -> Self {
        Self::Constant(value)
    }
}

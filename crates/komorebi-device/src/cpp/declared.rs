//! What is known of one handler.

use super::{constants::Scope, signature::Signature};

/// The start of the name of a handler's constant.
pub const PREFIX: &str = "kHandler";

/// A handler, as a header declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declared {
    /// `sum_tiles`.
    pub name: String,
    /// The constant's value.
    pub number: u32,
    /// `kHandlerSumTiles`.
    pub constant: String,
    /// The scopes around the constant, the outermost first.
    pub scopes: Vec<Scope>,
    /// The line that declares it, from 1.
    pub line: usize,
    /// Its typed arguments, if the header declares them.
    pub signature: Option<Signature>,
}

/// The name and the fields of each handler's struct, as text.
pub fn layouts(handlers: &[Declared]) -> Vec<(String, String)> {
    let signatures = handlers.iter().filter_map(|handler| handler.signature.as_ref());
    signatures.map(|signature| (signature.name.clone(), signature.to_string())).collect()
}

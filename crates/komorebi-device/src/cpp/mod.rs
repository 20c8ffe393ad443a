//! Reading C++ without a compiler: which files it includes, and which handlers, typed arguments and
//! constants it declares.

mod constants;
mod declared;
mod expression;
mod fields;
pub mod handlers;
pub mod includes;
mod lexer;
mod preprocess;
pub mod signature;
mod structs;

pub use lexer::{UTF_16, decode_source, normalize};

//! Reading C++ without a compiler: which files it includes, and which handlers it declares.

mod constants;
mod expression;
pub mod handlers;
pub mod includes;
mod lexer;
mod preprocess;
pub mod signature;

pub use lexer::{decode_source, normalize};

//! Between text and token ids.

mod stream;
mod template;
mod tokenizer;

pub use stream::TextStream;
pub use template::Message;
pub use tokenizer::Tokenizer;

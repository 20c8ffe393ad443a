//! Language models of the Llama, Qwen2 and Qwen3 families on [`komorebi`], from a Hugging Face
//! folder to text.
//!
//! A [`Checkpoint`] is such a folder. It has a [`Config`] and is a [`WeightSource`]. Its
//! [`Tokenizer`] turns text into tokens, and a [`TextStream`] turns new tokens into text.

#![forbid(unsafe_code)]

mod checkpoint;
mod decoder;
mod error;
mod files;
mod generation;
mod model;
mod sampler;
mod text;

pub use checkpoint::Checkpoint;
pub use decoder::{AttentionStep, Decoder, DecoderBuilder, Index};
pub use error::{Error, Result};
pub use generation::{Generation, Tokens};
pub use model::{Config, LayerWeight, Rotary, Weight, WeightSource};
pub use sampler::Sampler;
pub use text::{Message, TextStream, Tokenizer};

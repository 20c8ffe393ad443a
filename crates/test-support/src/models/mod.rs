//! Language models with random weights, their folders, and their reference logits.

mod folder;
mod random;
mod reference;
mod settings;

pub use folder::{Dtype, Folder};
pub use random::RandomModel;
pub use reference::{logits, worst_error};
pub use serde_json::{Value, json};
pub use settings::{Family, qwen3_1_7b, tiny, with};

//! Fields of spectral elements: where their points are, and the ops of a Krylov solver on them.

mod algebra;
mod coefficient;
mod exchange;
mod gather_scatter;
mod layout;
mod space;

pub use algebra::{Fields, FieldsBuilder};
pub use coefficient::Coefficient;
pub use gather_scatter::{GatherScatter, GatherScatterBuilder};
pub use layout::FieldLayout;
pub(super) use space::{Buffers, Space, fit};

//! The tensor contractions of spectral elements, and the Helmholtz operator that is made of six.

mod gpu;
mod helmholtz;
mod launch;
mod plan;
mod problem;
mod reference;

pub use helmholtz::{Factors, Helmholtz, HelmholtzBuilder};
pub use plan::{Contraction, ContractionBuilder};
pub use problem::ContractionLaunch;

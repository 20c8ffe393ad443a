//! What users pass to a session and get back: tensors, arguments and events.

pub(crate) mod args;
pub(crate) mod core_set;
pub(crate) mod cores;
pub(crate) mod event;
pub(crate) mod handler;
pub(crate) mod tensor;
pub(crate) mod timings;

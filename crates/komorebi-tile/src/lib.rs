//! Number formats and tile layouts.

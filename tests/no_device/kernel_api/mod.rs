//! The table of the kernel API agrees with the headers and with the reference page.

mod declarations;
mod page;
mod table;

//! The emulator as a debugger: its checks and reports, schedule seeds, poison and exact arithmetic.
//!
//! Each broken kernel has its report in `reports/`. `KOMOREBI_BLESS=1` rewrites those.

mod arguments;
mod buffers;
mod cases;
mod commands;
mod gdb;
mod noc;
mod numbers;
mod order;
mod poison;
mod processor;
mod schedules;
mod short_tiles;

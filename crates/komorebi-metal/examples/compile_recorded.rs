//! Compiles and links recorded kernels with tt-metal, for `scripts/check-metal-kernels`.
//!
//! Takes the paths of records, prints each failure, and exits with 1 if there is one.

use std::{env, path::PathBuf, process::ExitCode};

use komorebi_device::{Device, DeviceError};
use komorebi_metal::{Metal, Options, record};

/// tt-metal compiles the kernels of one program side by side.
const BATCH: usize = 8;

fn main() -> ExitCode {
    let records: Vec<_> = env::args_os().skip(1).map(PathBuf::from).collect();
    match failures(&records) {
        Ok(0) => return ExitCode::SUCCESS,
        Ok(count) => eprintln!("error: {count} of {} kernels failed", records.len()),
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

fn failures(records: &[PathBuf]) -> Result<usize, DeviceError> {
    let device = Metal::open(&Options::default())?;
    let mut count = 0;
    for batch in records.chunks(BATCH) {
        let programs = batch.iter().zip(0..).map(|(path, core)| record::load(path, core));
        let programs = programs.collect::<Result<Vec<_>, _>>()?;
        if device.compile(&programs).is_ok() {
            continue;
        }
        for program in programs {
            let defines = program.kernels[0].defines.clone();
            if let Err(error) = device.compile(&[program]) {
                eprintln!("error: {error}\nnote: its defines are {defines:?}\n");
                count += 1;
            }
        }
    }
    Ok(count)
}

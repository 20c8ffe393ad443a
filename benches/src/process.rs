//! `kmr matmul` as a whole process, beside a Python process that loads, multiplies and saves.

use std::{
    env, fs,
    process::{Command, Stdio},
};

use crate::{Outcome, measure::race, peers::python};

const SIZE: usize = 4096;

/// Integers up to 15 are exact in bf16, and their sums in f32.
const MAKE: &str = "import sys, numpy as np
for seed, name in enumerate('ab'):
    values = np.random.default_rng(seed).integers(-15, 16, (int(sys.argv[1]),) * 2)
    np.save(name, values.astype('f4'))";
const MULTIPLY: &str = "import numpy as np; np.save('theirs', np.load('a.npy') @ np.load('b.npy'))";
const COMPARE: &str = "import numpy as np
assert np.allclose(np.load('ours.npy'), np.load('theirs.npy'), rtol=2**-8, atol=0)";

pub fn run() -> Outcome {
    let program = env::current_exe()?;
    let folder = program.with_file_name("arrays");
    fs::create_dir_all(&folder)?;
    let succeed = |command: &mut Command| {
        let output = command.current_dir(&folder).stdin(Stdio::null()).output();
        let output = output.unwrap_or_else(|error| panic!("{command:?}: {error}"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    succeed(python(MAKE).arg(SIZE.to_string()));
    let mut kmr = Command::new(program.with_file_name("kmr"));
    kmr.args(["matmul", "a.npy", "b.npy", "--format", "bf16", "-o", "ours.npy"]);
    let [ours, theirs] =
        race(3, 1, [&mut || succeed(&mut kmr), &mut || succeed(&mut python(MULTIPLY))]);
    succeed(&mut python(COMPARE));
    println!("| size | kmr s | numpy s | ratio |\n|---|---|---|---|");
    println!("| {SIZE} cubed | {ours:.2} | {theirs:.2} | {:.2} |", theirs / ours);
    Ok(fs::remove_dir_all(folder)?)
}

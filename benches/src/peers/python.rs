//! The peers that need Python: numpy, and GiMMiK's generator.

use std::{
    io::{Read, Write},
    process::{Child, Command, Stdio},
};

use komorebi::ndarray::Array2;

use crate::{Outcome, measure};

/// The peers' Python, about to run a script.
pub fn python(script: &str) -> Command {
    let mut command = Command::new(measure::flag("--python").unwrap_or("python3".into()));
    command.args(["-c", script]).env("OPENBLAS_NUM_THREADS", measure::threads().to_string());
    command.env_remove("OPENBLAS_CORETYPE").stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

/// A process of `peers/numpy_rows.py`.
pub struct Numpy(Child);

impl Numpy {
    pub fn start(work: &str, shape: [usize; 2]) -> Outcome<Self> {
        let mut command = python(include_str!("../../peers/numpy_rows.py"));
        Ok(Self(command.arg(work).args(shape.map(|length| length.to_string())).spawn()?))
    }

    pub fn call(&mut self) {
        let Child { stdin: Some(asks), stdout: Some(answers), .. } = &mut self.0 else {
            unreachable!("both are pipes")
        };
        let done = asks.write_all(b"\n").and_then(|()| answers.read_exact(&mut [0]));
        done.expect("numpy answers");
    }
}

impl Drop for Numpy {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.0.wait();
    }
}

/// What `peers/gimmik_kernel.py` prints for a matrix, in the language `c` or `cuda`.
pub fn gimmik<T>(language: &str, a: &Array2<f64>, n: usize) -> Outcome<String> {
    let real = if size_of::<T>() == 4 { "float" } else { "double" };
    let mut command = python(include_str!("../../peers/gimmik_kernel.py"));
    let mut child = command.args([language, real, &n.to_string()]).spawn()?;
    let rows = a.rows().into_iter().map(|row| row.iter().map(|v| format!("{v:e} ")).collect());
    let text = rows.collect::<Vec<String>>().join("\n");
    // If it has already failed, its status says so.
    let _ = child.stdin.take().ok_or("no pipe")?.write_all(text.as_bytes());
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err("GiMMiK is missing; run scripts/benchmark, which installs it".into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

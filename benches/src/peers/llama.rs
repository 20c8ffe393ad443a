//! llama.cpp, as `peers/llama/install` builds it.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Command, Stdio},
};

use crate::{Outcome, measure};

/// A process of `peers/llama/driver.c`.
pub struct Llama(Child);

impl Llama {
    pub fn start(folder: &Path) -> Outcome<Self> {
        let mut command = Command::new(folder.join("build/driver"));
        command.arg(folder.join("model.gguf")).arg(measure::threads().to_string());
        Ok(Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?))
    }

    /// The token after a new prompt and some greedy steps.
    pub fn call(&mut self, prompt: &[u32], steps: usize) -> u32 {
        let Child { stdin: Some(asks), stdout: Some(answers), .. } = &mut self.0 else {
            unreachable!("both are pipes")
        };
        let ids: String = prompt.iter().map(|id| format!(" {id}")).collect();
        let mut answer = String::new();
        let asked = asks.write_all(format!("{steps}{ids}\n").as_bytes());
        let answered = asked.and_then(|()| BufReader::new(answers).read_line(&mut answer));
        answered.ok().and_then(|_| answer.trim().parse().ok()).expect("llama.cpp answers")
    }
}

impl Drop for Llama {
    fn drop(&mut self) {
        // This closes its input, which ends it.
        let _ = self.0.wait();
    }
}

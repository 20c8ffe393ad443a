//! A scratch folder in which to run `kmr`, and .npy files made without it.

use std::{fs, path::PathBuf, process::Command};

use serde_json::Value;
use tempfile::TempDir;

pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    /// The words are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kmr"));
        command.args(words.split_whitespace()).current_dir(self.0.path());
        command.env("KOMOREBI_TARGET", "emulator").env("KOMOREBI_GRID", "4x2");
        command
    }

    /// The same, after some `ulimit` commands of the shell.
    pub fn limited(&self, limits: &str, words: &str) -> Command {
        let (kmr, mut command) = (self.command(words), Command::new("sh"));
        command.args(["-c", &format!("{limits}; exec \"$@\""), "sh"]);
        command.arg(kmr.get_program()).args(kmr.get_args()).current_dir(self.0.path());
        command.envs(kmr.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command
    }

    pub fn kmr(&self, words: &str) -> Ran {
        Ran::of(&mut self.command(words))
    }

    /// Runs a job with these flags.
    pub fn job(&self, text: &str, flags: &str) -> Ran {
        self.write("job.toml", text);
        self.kmr(&format!("run job.toml {flags}"))
    }

    /// Saves f64 values.
    pub fn save(&self, name: &str, shape: &[usize], values: &[f64]) {
        self.write(name, npy("<f8", false, shape, bytemuck::cast_slice(values)));
    }

    /// The header of a file that `kmr` wrote, without its spaces, and its values.
    pub fn load(&self, name: &str) -> (String, Vec<f64>) {
        let bytes = fs::read(self.path(name)).unwrap();
        let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
        assert_eq!((&bytes[..8], start % 64), (b"\x93NUMPY\x01\x00".as_slice(), 0));
        let (header, data) = (String::from_utf8_lossy(&bytes[10..start]), &bytes[start..]);
        let words = data.as_chunks().0.iter().copied();
        let values = match header.split('\'').nth(3).unwrap() {
            "<f8" => bytemuck::pod_collect_to_vec(data),
            "<f4" => words.map(|word| f32::from_le_bytes(word).into()).collect(),
            "<u4" => words.map(|word| u32::from_le_bytes(word).into()).collect(),
            other => panic!("no test saves {other}"),
        };
        (header.replace(' ', ""), values)
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names: Vec<_> =
            entries.map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let status = output.status.code().expect("no signal ends it");
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, 0, "{}", self.stderr);
        self
    }

    /// It ended with this status, and said each of these.
    #[track_caller]
    pub fn fails(self, status: i32, phrases: &[&str]) -> Self {
        assert_eq!(self.status, status, "{}", self.stderr);
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "`{phrase}` is not in:\n{}", self.stderr);
        }
        self
    }

    /// Standard output, all of which must be one object.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }

    /// One key of each run.
    pub fn column(&self, key: &str) -> Value {
        self.json()["runs"].as_array().unwrap().iter().map(|run| run[key].clone()).collect()
    }
}

pub fn npy(descr: &str, fortran: bool, shape: &[usize], data: &[u8]) -> Vec<u8> {
    let order = if fortran { "True" } else { "False" };
    let shape: String = shape.iter().map(|length| format!("{length}, ")).collect();
    let header =
        format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}\n");
    let length = (header.len() as u16).to_le_bytes();
    [b"\x93NUMPY\x01\x00".as_slice(), &length, header.as_bytes(), data].concat()
}

/// Integers from -2 to 2, whose short sums of products are exact in bf16.
pub fn integers(count: usize, seed: usize) -> Vec<f64> {
    (seed..seed + count).map(|place| (place * 2_654_435_761 / 4096 % 5) as f64 - 2.0).collect()
}

/// Row-major A B.
pub fn product(a: &[f64], b: &[f64], [m, k, n]: [usize; 3]) -> Vec<f64> {
    (0..m * n).map(|at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum()).collect()
}

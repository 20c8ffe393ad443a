//! Common arguments, and the names by which kernels know arguments, buffers, semaphores and tensors.
//!
//! `KernelSpec` has no fields for these. Common arguments are appended to a kernel's own, and a macro says where they start. The names are passed in one macro too, which `experimental/kernel_args.h` expands.

use std::{fmt::Write, slice, sync::Arc};

use super::macros::is_identifier;
use crate::{Arg, Layout, Result, Tensor, chip::Chip, values::args};

/// A tensor's entry is its page size times this, plus the place of its address.
const TENSOR_PLACES: u64 = 512;
/// A sharded tensor's entry has this added, and the number of its first compile argument in place of
/// a page size.
const SHARDED: u64 = 1 << 48;

#[derive(Clone, Debug)]
pub(super) enum Meaning {
    Compile(Arg),
    Argument,
    Buffer(u32),
    Semaphore(usize),
    Tensor(Tensor),
    Tensors(Vec<Tensor>),
}

impl Meaning {
    fn namespace(&self) -> &'static str {
        match self {
            Self::Compile(_) | Self::Argument => "args",
            Self::Buffer(_) => "dfb",
            Self::Semaphore(_) => "sem",
            Self::Tensor(_) | Self::Tensors(_) => "tensor",
        }
    }

    fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Tensor(tensor) => slice::from_ref(tensor),
            Self::Tensors(tensors) => tensors,
            _ => &[],
        }
    }
}

/// One kernel's common arguments and names.
#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    pub common: Vec<Arg>,
    pub names: Vec<(String, Meaning)>,
}

impl Names {
    /// The error says what is wrong with a name.
    pub fn check(&self) -> Result<(), String> {
        let mut seen = std::collections::HashSet::new();
        for (name, meaning) in &self.names {
            let space = meaning.namespace();
            if !is_identifier(name) {
                return Err(format!(
                    "{name:?} cannot be a name in `{space}::`; use letters, digits and `_`"
                ));
            }
            if !seen.insert((space, name)) {
                return Err(format!("it names `{space}::{name}` twice; give each its own name"));
            }
            if meaning.tensors().iter().any(|tensor| tensor.layout() == Layout::Sharded) {
                return Err(format!(
                    "`tensor::{name}` is sharded, and needs no accessor: pass the tensor as an \
                     argument, and use that L1 address"
                ));
            }
        }
        Ok(())
    }

    /// The common arguments, and after them the named tensors.
    pub fn common(&self) -> Vec<Arg> {
        let tensors = self.names.iter().flat_map(|(_, meaning)| meaning.tensors());
        self.common.iter().cloned().chain(tensors.map(Arg::from)).collect()
    }

    /// Appends the common arguments to each core's list and sharded tensors' accessors to the compile
    /// arguments, and returns the macros that describe them and the names. A list may hold `limit`
    /// arguments, of which the runtime has the `first`.
    pub fn lower(
        &self,
        (lists, compile_args): (&mut [Vec<u32>], &mut Vec<Arg>),
        (first, limit): (usize, usize),
        chip: &Arc<Chip>,
        what: &dyn Fn() -> String,
    ) -> Result<Vec<(String, String)>> {
        let mut defines = Vec::new();
        let mut define = |name: &str, value: String| defines.push((name.to_owned(), value));
        let own = lists.iter().map(Vec::len).max().unwrap_or(0);
        let whose = || format!("the common list of {}", what());
        let common = args::words(&self.common(), limit - own, chip, &whose)?;
        if !common.is_empty() {
            for list in lists {
                list.resize(own, 0);
                list.extend(&common);
            }
            define("KM_COMMON_ARGS", own.to_string());
            define("KM_COMMON_WORDS", common.len().to_string());
        }

        let (mut text, mut word, mut address) = (String::new(), first, self.common.len());
        let next = |counter: &mut usize| std::mem::replace(counter, *counter + 1) as u64;
        for (index, (name, meaning)) in self.names.iter().enumerate() {
            let entry = |tensor: &Tensor| {
                let layout = match tensor.sharded_accessor() {
                    Some(words) => {
                        let first = compile_args.len() as u64;
                        compile_args.extend(words.into_iter().map(Arg::from));
                        SHARDED + first * TENSOR_PLACES
                    }
                    None => tensor.aligned_page_bytes() as u64 * TENSOR_PLACES,
                };
                (layout + next(&mut address)).to_string()
            };
            let tensors = meaning.tensors().iter().map(entry).collect::<Vec<_>>().join(",");
            let (kind, value) = match meaning {
                Meaning::Compile(arg) => ("compile", arg.word(chip, index, what)?.to_string()),
                Meaning::Argument => ("word", next(&mut word).to_string()),
                Meaning::Buffer(index) => ("buffer", index.to_string()),
                Meaning::Semaphore(id) => ("semaphore", id.to_string()),
                Meaning::Tensor(_) => ("tensor", tensors),
                Meaning::Tensors(_) => ("tensors", format!("({tensors})")),
            };
            let _ = write!(text, "KM_NAME({kind},{name},{value})");
        }
        if !text.is_empty() {
            define("KM_NAMES", text);
            define("KM_FIRST_VARARG", word.to_string());
        }
        Ok(defines)
    }
}

//! Turns a kernel's arguments and names into the forms that tt-metal's kernel headers read.
//!
//! The SDK puts common arguments after a kernel's own, and describes them and the names in defines
//! (`src/program/names.rs`). tt-metal keeps common arguments apart, and knows a named tensor or
//! scratchpad by a token, which says where among the arguments its address and layout are.

use komorebi_device::{KernelSpec, ProgramSpec};

/// A tensor's entry in `KM_NAMES` is its page size times this, plus the place of its address.
const TENSOR_PLACES: u64 = 512;
/// A sharded tensor's entry has this added, and the number of its first compile argument in place of
/// a page size.
const SHARDED: u64 = 1 << 48;
/// The first of a tensor accessor's two compile arguments, for a tensor interleaved over DRAM.
const INTERLEAVED_IN_DRAM: u32 = 2;

#[derive(Debug, Default)]
pub(crate) struct Arguments {
    /// How many words of each core's list are its own.
    pub own_words: usize,
    pub common: Vec<u32>,
    pub compile: Vec<u32>,
    pub named_compile: Vec<(String, u32)>,
    /// C++ on one line, which declares the names.
    pub declarations: String,
}

impl Arguments {
    /// Returns `None` if the defines are malformed.
    pub fn of(spec: &KernelSpec, program: &ProgramSpec, l1_start: u32) -> Option<Self> {
        let define = |wanted| spec.defines.iter().rfind(|(name, _)| name == wanted).map(|d| &*d.1);
        let own_words = define("KM_COMMON_ARGS").map_or(Some(usize::MAX), |n| n.parse().ok())?;
        let common = spec.args.first().and_then(|list| list.get(own_words..)).unwrap_or_default();
        let (common, compile) = (common.to_vec(), spec.compile_args.clone());
        let mut all = Self { own_words, common, compile, ..Self::default() };
        for entry in define("KM_NAMES").unwrap_or_default().split("KM_NAME(").skip(1) {
            let (kind, rest) = entry.strip_suffix(')')?.split_once(',')?;
            let (name, value) = rest.split_once(',')?;
            let (space, value) = match kind {
                "compile" => {
                    all.named_compile.push((name.to_owned(), value.parse().ok()?));
                    ("args", format!("::experimental::CtaVal<uint32_t>{{{value}u}}"))
                }
                "word" => ("args", format!("::experimental::RtaArg<uint32_t>{{4 * {value}}}")),
                "buffer" => {
                    all.declare("dfb", name, format!("uint32_t{{{value}}}"));
                    ("scratch", all.scratchpad(value.parse().ok()?, program, l1_start)?)
                }
                "semaphore" => ("sem", format!("uint32_t{{{value}}}")),
                "tensor" => ("tensor", all.tensor(value)?),
                "tensors" => {
                    let entries = value.trim_matches(['(', ')']).split_terminator(',');
                    let tokens: Vec<_> =
                        entries.map(|entry| all.tensor(entry)).collect::<Option<_>>()?;
                    ("tensor", format!("::std::make_tuple({})", tokens.join(", ")))
                }
                _ => return None,
            };
            all.declare(space, name, value);
        }
        Some(all)
    }

    fn declare(&mut self, space: &str, name: &str, value: String) {
        self.declarations += &format!("namespace {space} {{ constexpr auto {name} = {value}; }} ");
    }

    fn scratchpad(&mut self, index: u32, program: &ProgramSpec, l1_start: u32) -> Option<String> {
        let (address, buffer) = program.buffers_from(l1_start).find(|(_, it)| it.index == index)?;
        let bytes = buffer.pages * buffer.page_bytes;
        self.common.push(address);
        Some(format!("::ScratchpadBindingToken({}, {bytes})", self.common.len() - 1))
    }

    fn tensor(&mut self, entry: &str) -> Option<String> {
        let entry: u64 = entry.parse().ok()?;
        let (mut layout, address) = (entry % SHARDED / TENSOR_PLACES, 4 * (entry % TENSOR_PLACES));
        if entry < SHARDED {
            self.compile.extend([INTERLEAVED_IN_DRAM, layout as u32]);
            layout = self.compile.len() as u64 - 2;
        }
        Some(format!(
            "::tensor_accessor::TensorBindingToken<{layout}, {address}>(::binding_details::LLKMetadata())"
        ))
    }
}

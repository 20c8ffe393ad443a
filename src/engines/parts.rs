//! Uploading a sequence: a list of small graphs in DRAM, which the dispatcher fetches in turn.

use super::{Graph, Register, Upload, upload};
use crate::{
    Arg, Format, Layout, Result, Run, Tensor,
    base::abi,
    chip::traced_names::TracedSequence,
    run::{Contents, Step},
    values::tensor::sorted,
};

/// One graph of a sequence. They all have the same registers.
#[derive(Debug)]
pub(crate) struct Part {
    pub graph: Graph,
    /// If this register is not 0 at its end, the part with this index follows, and not the next.
    pub jump: Option<(Register, usize)>,
    /// For each node, the step that it is.
    pub steps: Vec<Option<Step>>,
}

impl Part {
    /// The most that a part should take. The dispatcher's window is as large as the largest.
    pub const BYTES: usize = 8 << 10;

    /// What a node takes besides its edges, with a command whose block and patches have so many bytes,
    /// or with `operations`.
    pub fn node_bytes(block: Option<usize>, operations: usize) -> usize {
        let command = block.map_or(0, |bytes| size_of::<abi::Command>() + bytes);
        size_of::<abi::Node>() + 8 + command + operations * size_of::<abi::Operation>()
    }
}

impl Run {
    /// Checks the parts of a sequence, of which there must be one, and uploads them. `what` names it
    /// in errors.
    pub(crate) fn upload_parts(
        &self,
        name: &str,
        what: String,
        parts: Vec<Part>,
    ) -> Result<Upload> {
        let _span = tracing::debug_span!("upload", parts = parts.len()).entered();
        let (mut images, mut tasks, mut steps) = (Vec::new(), Vec::new(), Vec::new());
        let mut first = None;
        for (index, Part { graph, jump, steps: own }) in parts.iter().enumerate() {
            let mut bytecode = graph.lower()?;
            bytecode.header = abi::Script {
                again: bytecode.optional(jump.map(|(again, _)| again))?,
                jump: jump.map_or(0, |(_, to)| to as u32),
                part: index as u32,
                parts: parts.len() as u32,
                first_node: steps.len() as u32,
                ..bytecode.header
            };
            let bound = self.bind(&bytecode, true)?;
            images.push(bytecode.bytes(bound.iter().map(|task| &task.encoded)));
            tasks.extend(bound);
            steps.extend(own.iter().cloned());
            first.get_or_insert(bytecode);
        }
        let window = images.iter().map(Vec::len).max().unwrap_or(0);
        images.iter_mut().for_each(|image| image.resize(window, 0));
        let pages =
            Tensor::allocate(&self.active.chip, &[parts.len(), window], Format::U8, Layout::Row)?;
        pages.write_pages(0, &images.concat())?;

        let contents = upload::contents(&first.expect("there is a part"), &tasks);
        // Nothing says what a step does with a positional tensor, so it may read and write it.
        let positional = tasks.iter().flat_map(|task| &task.command.args).filter_map(Arg::tensor);
        let accesses =
            positional.filter(|tensor| tensor.pages() > 0).map(|tensor| tensor.access(true, true));
        let accesses = sorted(accesses.chain(contents.accesses.iter().copied()).collect()).into();
        let traced = self.active.chip.tracer.add_sequence(|| {
            let names = |step: &Option<Step>| step.clone().map(|step| (step.number, step.label));
            TracedSequence { name: name.into(), steps: steps.iter().map(names).collect() }
        });
        let contents =
            Contents { what, parts: pages.address(), steps, traced, accesses, ..contents };
        let mut tensors = upload::tensors(tasks);
        tensors.push(pages);
        self.store(contents, &images[0], tensors)
    }
}

//! Running a stream or a graph on the dispatcher: uploading it, starting it and waiting for it.

use std::{collections::BTreeSet, iter, sync::Arc, time::Duration};

use super::{Bytecode, Outcome, Script, script::BoundTask};
use crate::{
    Arg, Error, Handle, IntoArgs, Result, Run, Tensor,
    base::abi,
    command::value::Kind,
    run::{Contents, Encoded, Goal, Stored},
    values::tensor::sorted,
};

/// A stream or a graph in the memory of one run's dispatcher, ready to be started any number of
/// times. It keeps its tensors alive. Clones are the same upload, and the memory is freed when the
/// last is dropped and its starts have ended.
///
/// The [module](crate::engines) has an example.
#[derive(Clone, Debug)]
pub struct Upload {
    run: u64,
    stored: Arc<Stored>,
    /// These are not in `stored`, since that may be dropped under the run's lock, and dropping a
    /// tensor takes the lock.
    _tensors: Arc<[Tensor]>,
}

impl Upload {
    /// The bytes of the dispatcher's L1 that it takes.
    pub fn bytes(&self) -> usize {
        self.stored.bytes as usize
    }
}

impl Run {
    /// Checks a stream or a graph, and copies it to the dispatcher.
    pub fn upload<'a>(&self, script: impl Into<Script<'a>>) -> Result<Upload> {
        let _span = tracing::debug_span!("upload").entered();
        let bytecode = script.into().lower()?;
        let tasks = self.bind(&bytecode, false)?;
        let bytes = bytecode.bytes(tasks.iter().map(|task| &task.encoded));
        self.store(contents(&bytecode, &tasks), &bytes, tensors(tasks))
    }

    /// Copies an upload, or the first graph of a sequence, to the dispatcher.
    pub(super) fn store(
        &self,
        contents: Contents,
        bytes: &[u8],
        tensors: Vec<Tensor>,
    ) -> Result<Upload> {
        let loaded = &self.active.loaded;
        let stored = self.active.send(false, |_| loaded.store(contents, bytes.len() as u32))?;
        let chip = &self.active.chip;
        chip.write_l1(chip.description().dispatcher(), stored.address, bytes)?;
        Ok(Upload { run: self.active.id, stored: Arc::new(stored), _tensors: tensors.into() })
    }

    /// Has the dispatcher run an upload, with one of `args` for each input. It never waits.
    ///
    /// A start is numbered, ordered and waited for like a command: `wait`, `drain`, `stop`,
    /// [`Command::after`](crate::Command::after) and reading a tensor all take it into account.
    /// Starts of one upload run one after another, and up to eight different ones at once.
    pub fn start(&self, upload: &Upload, args: impl IntoArgs) -> Result<Handle> {
        self.start_after(upload, args, &[])
    }

    /// Like [`start`](Self::start), once some commands or starts have ended.
    pub fn start_after(
        &self,
        upload: &Upload,
        args: impl IntoArgs,
        earlier: &[Handle],
    ) -> Result<Handle> {
        let _span = tracing::debug_span!("start").entered();
        let Upload { run, stored, .. } = upload;
        if earlier.iter().map(|handle| &handle.run).chain([run]).any(|&run| run != self.active.id) {
            let problem = "it, or a handle that it waits for, belongs to another run".into();
            return Err(Error::Script { what: stored.contents.what.clone(), problem });
        }
        // The tensors among them must live until the start is open.
        let args = args.into_args();
        let Contents { what, inputs, accesses, words, parts, .. } = &stored.contents;
        let inputs = self.inputs(what, *inputs, &args)?;
        let mut request = abi::Request::new(abi::HANDLER_RUN, 0, inputs);
        request.command = abi::Command {
            land1: stored.address,
            land2: stored.bytes,
            land3: *parts,
            ..request.command
        };
        let start = Encoded {
            request,
            after: earlier.iter().map(|handle| handle.number).collect(),
            block: Vec::new(),
            patches: Vec::new(),
            accesses: Arc::clone(accesses),
            words: inputs.iter().chain(words).copied().collect(),
        };
        self.active.send(false, |queue| {
            self.active.admit(queue, std::slice::from_ref(&start))?;
            let handle = queue.push(start);
            queue.starts.begin(handle.number, Arc::clone(stored), inputs);
            queue.record_start(&self.active.chip, handle.number, true);
            Ok(handle)
        })
    }

    /// Waits for a start to end.
    ///
    /// # Errors
    /// [`Error::ScriptFailed`] if it ended early, and otherwise as for [`wait`](Self::wait).
    pub fn outcome(&self, start: Handle, timeout: Duration) -> Result<Outcome> {
        let ended = self.wait_for(start, &self.active.timer(timeout))?;
        ended.ending.as_deref().map(Outcome::new).ok_or_else(|| no_start(start))
    }

    /// The same, for a start that must be of this upload.
    pub(crate) fn outcome_of(
        &self,
        upload: &Upload,
        start: Handle,
        timeout: Duration,
    ) -> Result<Outcome> {
        let ending = self.wait_for(start, &self.active.timer(timeout))?.ending;
        let own = ending.filter(|ending| ending.upload == upload.stored.address);
        own.as_deref().map(Outcome::new).ok_or_else(|| Error::UnknownHandle {
            problem: format!(
                "command {} is no start of {}; wait for it where it was started",
                start.number, upload.stored.contents.what
            ),
        })
    }

    /// Yields every value that a start sends to the host, as each arrives. The iterator ends when
    /// the start does, or with an error. The timeout applies to each value.
    pub fn progress(&self, start: Handle, timeout: Duration) -> impl Iterator<Item = Result<u32>> {
        let mut next = Some(0);
        iter::from_fn(move || {
            let index = next.take()?;
            let word = self.active.wait(&self.active.timer(timeout), Some(start), |queue| {
                let Some(ended) = queue.take_ended(start)? else {
                    let words =
                        queue.starts.progress(start.number).ok_or_else(|| no_start(start))?;
                    return Ok(words
                        .get(index)
                        .map_or(Goal::Needs(1), |&word| Goal::Met(Some(word))));
                };
                match ended.ending.ok_or_else(|| no_start(start))?.progress.get(index) {
                    Some(&word) => Ok(Goal::Met(Some(word))),
                    None => queue.claim(start).map(|_| Goal::Met(None)),
                }
            });
            next = word.is_ok().then_some(index + 1);
            word.transpose()
        })
    }

    /// Tells a start to issue no more commands. It never waits: the start ends when those that it
    /// has issued do, with [`Outcome::cancelled`]. One that has ended is left as it is.
    pub fn cancel(&self, start: Handle) -> Result<()> {
        self.active.send(true, |queue| {
            if queue.is_open(start)? {
                queue.starts.progress(start.number).ok_or_else(|| no_start(start))?;
                queue.cancel(start.number);
            }
            Ok(())
        })
    }
}

pub(super) fn contents(bytecode: &Bytecode<'_>, tasks: &[BoundTask]) -> Contents {
    let accesses = tasks.iter().flat_map(|task| task.encoded.accesses.iter().copied());
    let words = tasks.iter().flat_map(|task| task.encoded.words.iter().copied());
    Contents {
        what: bytecode.what.clone(),
        graph: bytecode.is_graph(),
        inputs: bytecode.inputs(),
        accesses: sorted(accesses.collect()).into(),
        words: BTreeSet::from_iter(words.chain(bytecode.constants())).into_iter().collect(),
        ..Contents::default()
    }
}

/// The tensors among the arguments of some tasks.
pub(super) fn tensors(tasks: Vec<BoundTask>) -> Vec<Tensor> {
    let mut all = Vec::new();
    for BoundTask { mut command, .. } in tasks {
        all.extend(command.args.iter().filter_map(Arg::tensor).cloned());
        command.for_each_value(&mut |value| {
            if let Kind::Tensor(tensor) = value {
                all.push(tensor.clone());
            }
        });
    }
    all
}

fn no_start(handle: Handle) -> Error {
    let problem = format!("command {} is no stream or graph; use `wait`", handle.number);
    Error::UnknownHandle { problem }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Command, Program, Session, Target,
        engines::{Graph, Node, Reason, Stream, Task},
    };

    /// No checked script is wrong in these ways, so the words are changed in L1.
    #[test]
    fn the_dispatcher_survives_any_damaged_word_of_an_upload() {
        let timeout = Duration::from_secs(300);
        let session = Session::builder().target(Target::Emulator).grid(crate::Grid::new(2, 1));
        let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/handlers/kernels");
        let program = Program::builder("handlers").kernels(kernels).build().unwrap();
        let run = session.open().unwrap().load(&program).unwrap();

        let mut graph = Graph::new("g");
        let (value, again) = (graph.register(1), graph.register(0));
        let task = Task::new(Command::new("add").args((0, 3))).arg(0, value).cores(again, 1);
        let add = graph.add(Node::command(task.clone()).result(value));
        graph.add(Node::cpu(|code| code.lt(again, value, 6)).after(add));
        graph.repeat_while(again, 3);
        graph.deadline(Duration::from_micros(50));
        let mut stream = Stream::new("s");
        let (_, _, top) = (stream.register(1), stream.register(0), stream.label());
        stream.submit(task);
        stream.add(value, value, value);
        stream.jlt(value, 4, top);
        stream.step_limit(20);

        let mut codes = std::collections::BTreeSet::new();
        let device = &run.active.chip.device;
        for script in [Script::from(&graph), Script::from(&stream)] {
            let upload = run.upload(script).unwrap();
            let (core, address) = (device.describe().dispatcher(), upload.stored.address);
            let mut good = vec![0_u32; upload.bytes() / 4];
            device.read_l1(core, address, bytemuck::cast_slice_mut(&mut good)).unwrap();
            for word in 0..good.len() {
                for flip in [1, 0x40, 0x100_0000] {
                    let mut bad = good.clone();
                    bad[word] ^= flip;
                    device.write_l1(core, address, bytemuck::cast_slice(&bad)).unwrap();
                    match run.outcome(run.start(&upload, ()).unwrap(), timeout) {
                        Err(Error::ScriptFailed { reason: Reason::Damaged(code), .. }) => {
                            codes.insert(code);
                        }
                        Ok(_) | Err(Error::ScriptFailed { .. }) => {}
                        Err(error) => panic!("word {word} ^ {flip:#x}: {error}"),
                    }
                }
            }
        }
        assert_eq!(Vec::from_iter(codes), [1, 2, 3, 4, 5, 12, 13]);
        let sum = run.submit(Command::new("add").args((40, 2)).result()).unwrap();
        assert_eq!(run.wait(sum, timeout).unwrap().result(), Some(42));
    }
}

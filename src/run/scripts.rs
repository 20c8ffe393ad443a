//! What a run does with streams and graphs.

use std::{
    collections::BTreeMap,
    iter,
    ops::Range,
    sync::Arc,
    time::{Duration, Instant},
};

use komorebi_device::Code;

use super::{Goal, Run, Upload, encode::Encoded};
use crate::{
    Arg, Command, Error, Handle, IntoArgs, Report, Result, abi, args,
    command::Cores,
    engines::{self, Ending, Feeder, Image, Operand, Outcome, Script},
    event,
    machine::Timer,
    wording,
};

/// A task that has been checked against a run.
struct Bound {
    command: Command,
    template: abi::Command,
    /// The cores of its program.
    available: u64,
}

impl Run {
    /// Runs a stream or a graph from the host, which submits each command and waits for it. `args`
    /// has one word for each input.
    ///
    /// # Errors
    /// [`Error::ScriptFailed`] if it ends early. After [`Error::Timeout`] it is abandoned, and the
    /// commands that it has submitted go on.
    pub fn feed<'a>(
        &self,
        script: impl Into<Script<'a>>,
        args: impl IntoArgs,
        timeout: Duration,
    ) -> Result<Outcome> {
        let _span = tracing::debug_span!("feed").entered();
        let (image, args) = (script.into().lower()?, args.into_args());
        let mut host = Host {
            run: self,
            what: &image.what,
            tasks: self.bind(&image)?,
            pending: BTreeMap::new(),
            timer: self.engine.timer(timeout),
            start: (Instant::now(), self.engine.machine.device.clock()),
        };
        let words = self.inputs(&image.what, image.inputs(), &args)?;
        let (note, progress) = engines::feed(&image, &words, &mut host)?;
        let vectors = self.engine.plan.programs.iter().any(|(program, _)| program.uses_vectors());
        let elapsed = self.engine.machine.elapsed(host.now(), vectors);
        let ending = Ending::new((&image.what, image.is_graph()), &note, progress, elapsed);
        ending.check().map(|()| ending.outcome)
    }

    /// Checks a stream or a graph, and copies it to the dispatcher.
    pub fn upload<'a>(&self, script: impl Into<Script<'a>>) -> Result<Upload> {
        let _span = tracing::debug_span!("upload").entered();
        let image = script.into().lower()?;
        let tasks = self.bind(&image)?;
        let words = image.words(&tasks.iter().map(|task| task.template).collect::<Vec<_>>());
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        let constants = tasks.iter().flat_map(|task| task.template.args());
        let constants = constants.chain(image.constants()).collect();
        let stored = (self.engine)
            .send(false, |queue| queue.starts.store(&image, bytes.len() as u32, constants))?;
        let machine = &self.engine.machine;
        let dispatcher = machine.device.describe().dispatcher();
        machine.lift(machine.device.write_l1(dispatcher, stored.address, bytes))?;
        let args = tasks.into_iter().flat_map(|task| task.command.args);
        let _tensors = args.filter(|arg| arg.number().is_none()).collect();
        Ok(Upload { run: self.engine.id, stored: Arc::new(stored), _tensors })
    }

    /// Has the dispatcher run an upload, with one word of `args` for each input. It never waits.
    ///
    /// A start is numbered, ordered and waited for like a command: `wait`, `drain`, `stop`,
    /// [`Command::after`] and reading a tensor all take it into account. Starts of one upload run
    /// one after another, and up to eight different ones at once.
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
        if earlier.iter().map(|handle| &handle.run).chain([run]).any(|&run| run != self.engine.id) {
            let problem = "it, or a handle that it waits for, belongs to another run".into();
            return Err(Error::Script { what: stored.what.clone(), problem });
        }
        // The tensors among them must live until the start is open.
        let args = args.into_args();
        let words = self.inputs(&stored.what, stored.inputs, &args)?;
        let mut request = abi::Request::new(abi::HANDLER_RUN, 0, words);
        (request.command.land1, request.command.land2) = (stored.address, stored.bytes);
        let after = earlier.iter().map(|handle| handle.number).collect();
        self.engine.send(false, |queue| {
            self.engine.admit(queue, words.into_iter().chain(stored.words.iter().copied()))?;
            let handle = queue.push(Encoded { request, after });
            queue.starts.begin(handle.number, Arc::clone(stored), words);
            Ok(handle)
        })
    }

    /// Waits for a start to end.
    ///
    /// # Errors
    /// [`Error::ScriptFailed`] if it ended early, and otherwise as for [`wait`](Self::wait).
    pub fn outcome(&self, start: Handle, timeout: Duration) -> Result<Outcome> {
        let ending = self.wait(start, timeout)?.ending.ok_or_else(|| no_start(start))?;
        Ok(ending.outcome.clone())
    }

    /// The words that a start sends, from the first, each as soon as it has come. They end when it
    /// does, or with an error. The timeout is for each word.
    pub fn progress(&self, start: Handle, timeout: Duration) -> impl Iterator<Item = Result<u32>> {
        let mut next = Some(0);
        iter::from_fn(move || {
            let index = next.take()?;
            let word = self.engine.wait(&self.engine.timer(timeout), Some(start), |queue| {
                let Some(event) = queue.take_event(start)? else {
                    let words =
                        queue.starts.progress(start.number).ok_or_else(|| no_start(start))?;
                    return Ok(words
                        .get(index)
                        .map_or(Goal::Needs(1), |&word| Goal::Met(Some(word))));
                };
                match event.ending.ok_or_else(|| no_start(start))?.outcome.progress().get(index) {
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
        self.engine.send(true, |queue| {
            if queue.is_open(start)? {
                queue.starts.progress(start.number).ok_or_else(|| no_start(start))?;
                queue.cancel(start.number);
            }
            Ok(())
        })
    }

    fn inputs(&self, what: &str, inputs: usize, args: &[Arg]) -> Result<[u32; abi::COMMAND_ARGS]> {
        if args.len() != inputs {
            let (inputs, given) = (wording::count(inputs, "input"), args.len());
            let problem = format!("it has {inputs} and is given {given}; give one word for each");
            return Err(Error::Script { what: what.into(), problem });
        }
        let mut words = [0; abi::COMMAND_ARGS];
        words[..inputs]
            .copy_from_slice(&args::words(args, inputs, &self.engine.machine, &|| what.into())?);
        Ok(words)
    }

    fn bind(&self, image: &Image<'_>) -> Result<Vec<Bound>> {
        let (plan, mut bound) = (&self.engine.plan, Vec::new());
        for slot in &image.tasks {
            let mut command = Command { result: slot.result, ..slot.task.command.clone() };
            if let Some(name) = &slot.task.program {
                let mut named = plan.programs.iter().filter(|(program, _)| program.name() == name);
                let (Some((program, _)), None) = (named.next(), named.next()) else {
                    return Err(image.refuse(format!("it needs a run with one program `{name}`")));
                };
                command.program = Some(program.clone());
            }
            // What is constant in a group is checked now, with the rest at its most harmless.
            let constant = |operand, otherwise| match operand {
                Operand::Constant(value) => i64::from(value),
                Operand::Register(_) => otherwise,
            };
            let (program, _) = plan.find(&command)?;
            let available = plan.programs[program].1.len() as u64;
            if let Some((first, count)) = slot.task.cores {
                let first = constant(first, 0);
                let count = constant(count, (available as i64 - first).max(1));
                command.cores = Some(Cores::new(first..first + count));
            }
            let request = plan.encode(&command, &self.engine.machine, self.engine.id)?.request;
            bound.push(Bound { command, template: slot.patch(request), available });
        }
        Ok(bound)
    }
}

fn no_start(handle: Handle) -> Error {
    let problem = format!("command {} is no stream or graph; use `wait`", handle.number);
    Error::UnknownHandle { problem }
}

/// Feeds a run from the host.
struct Host<'a> {
    run: &'a Run,
    what: &'a str,
    tasks: Vec<Bound>,
    /// The label of each command that has not been retired.
    pending: BTreeMap<Handle, u32>,
    timer: Timer,
    start: (Instant, Option<u64>),
}

impl Feeder for Host<'_> {
    fn submit(
        &mut self,
        task: usize,
        args: &[(usize, u32)],
        cores: Option<Range<u64>>,
        label: u32,
    ) -> Result<bool> {
        let Bound { command, available, .. } = &self.tasks[task];
        let mut command = command.clone();
        match cores {
            Some(cores) if cores.is_empty() || cores.end > *available => return Ok(false),
            Some(cores) => command.cores = Some(Cores::new(cores)),
            None => {}
        }
        command.args.resize(abi::COMMAND_ARGS, 0.into());
        args.iter().for_each(|&(index, word)| command.args[index] = word.into());
        self.pending.insert(self.run.submit(command)?, label);
        Ok(true)
    }

    fn retire(&mut self) -> Result<(u32, u32)> {
        let oldest = self.pending.keys().next().copied();
        let event = self.run.engine.wait(&self.timer, oldest, |queue| {
            let event = self.pending.keys().find_map(|&handle| queue.claim(handle).transpose());
            Ok(event.transpose()?.map_or(Goal::Needs(1), Goal::Met))
        })?;
        Ok((self.pending.remove(&event.handle).unwrap_or_default(), event.result.unwrap_or(0)))
    }

    fn now(&self) -> u64 {
        match self.run.engine.machine.device.clock().zip(self.start.1) {
            Some((now, start)) => now.saturating_sub(start),
            None => event::cycles(self.start.0.elapsed()),
        }
    }

    fn check_time(&self) -> Result<()> {
        if !self.timer.expired(&self.run.engine.machine) {
            return Ok(());
        }
        let title = format!("{} has not ended after {:?}", self.what, self.timer.timeout);
        let mut report = Report::new(Code::Timeout, title);
        report.help = Some("look for a loop that never ends, or give a longer `timeout`".into());
        self.run.engine.has_timed_out.store(true, std::sync::atomic::Ordering::Relaxed);
        Err(Error::Timeout(report.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Program, Session, Target,
        engines::{Graph, Node, Reason, Stream, Task},
    };

    /// No checked script is wrong in these ways, so the words are changed behind the host's back.
    #[test]
    fn the_dispatcher_survives_any_damaged_word_of_an_upload() {
        let patience = Duration::from_secs(300);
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
        let device = &run.engine.machine.device;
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
                    match run.outcome(run.start(&upload, ()).unwrap(), patience) {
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
        assert_eq!(run.wait(sum, patience).unwrap().result(), Some(42));
    }
}

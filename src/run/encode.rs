//! Checks a command against a run, and turns it into a request.

use std::{ops::Range, sync::Arc};

use komorebi_device::cpp::signature::Signature;

use super::load::Loaded;
use crate::{
    Command, Error, Handler, Program, Result,
    base::{abi, text},
    command::block::Block,
    values::{
        args,
        cores::Cores,
        tensor::{Access, MemoryId, sorted},
    },
};

/// A command that is ready to send, once it has a number.
#[derive(Debug)]
pub(crate) struct Encoded {
    pub request: abi::Request,
    pub after: Vec<u64>,
    /// The bytes of its typed arguments, and where a sequence's scalars go in them.
    pub block: Vec<u8>,
    pub patches: Vec<u32>,
    /// The tensors that it declares, [`sorted`].
    pub accesses: Arc<[Access]>,
    /// Its other arguments, any of which may be an address.
    pub words: Arc<[u32]>,
}

impl Loaded {
    /// `run` is the run's id.
    pub fn encode(&self, command: &Command, run: u64) -> Result<Encoded> {
        let encoded = self.encode_step(command, run)?;
        if encoded.patches.is_empty() {
            return Ok(encoded);
        }
        Err(command
            .error("an argument is a scalar of a sequence; give the command to that sequence"))
    }

    /// A command's typed arguments, if it has any. They may be temporaries and scalars.
    pub fn block(&self, command: &Command) -> Result<Option<Block>> {
        command.block(self.signature(self.find(command)?), &self.launch.chip)
    }

    /// The struct of a program's handler, if that has typed arguments.
    fn signature(&self, (index, handler): (usize, u32)) -> Option<&Signature> {
        let mut all = self.launch.programs[index].0.signatures();
        all.find_map(|(number, signature)| (number == handler).then_some(signature))
    }

    /// Like [`encode`](Self::encode), for a command that may have scalars among its arguments.
    pub fn encode_step(&self, command: &Command, run: u64) -> Result<Encoded> {
        let what = || format!("command `{}`", command.handler);
        let (index, handler) = self.find(command)?;
        let (program, all) = &self.launch.programs[index];
        let mut cores = Cores::within(command.cores.as_ref(), all.len() as u32, &what)?;
        // On another plan's program, an op still takes only the cores that its own plan chose.
        let own = command.program.as_ref().filter(|own| own.id.build != program.id.build);
        if let (Some(own), None) = (own.and_then(|own| own.id.cores.as_ref()), &command.cores) {
            cores.end = cores.end.min(own.range().count() as u32);
        }
        if command.queued && command.exclusive {
            return Err(command.error(
                "it cannot be both queued and exclusive; a queued command already starts on free cores",
            ));
        }
        let routing = program.routing().filter(|routing| routing.handler == handler);
        if routing.is_some() && command.queued {
            return Err(command.error("a dynamic handler cannot be queued; give it its cores"));
        }
        if let Some(routing) = routing.filter(|routing| cores.len() as u32 <= routing.counters) {
            return Err(command.error(format!(
                "it has {}, and the last {} of a dynamic command only count; give it more",
                text::count(cores.len(), "core"),
                routing.counters
            )));
        }
        if command.after.iter().any(|earlier| earlier.run != run) {
            return Err(command.error("it waits for a command of another run"));
        }
        let block = command.block(self.signature((index, handler)), &self.launch.chip)?;
        let typed = block.is_some();
        let Block { bytes: block, accesses, patches, words: plain } = block.unwrap_or_default();
        if accesses.iter().any(|access| matches!(access.memory, MemoryId::Temporary { .. })) {
            return Err(command.error(
                "an argument is a temporary of a sequence; give the command to that sequence",
            ));
        }
        let mut args = [0; abi::COMMAND_ARGS];
        let words = args::words(&command.args, args.len(), &self.launch.chip, &what)?;
        args[..words.len()].copy_from_slice(&words);

        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        let exclusive = command.exclusive || routing.is_some() || (typed && !command.queued);
        let flags = flag(exclusive, abi::FLAG_EXCLUSIVE)
            | flag(typed, abi::FLAG_BLOCK)
            | flag(command.result, abi::FLAG_RESULT)
            | flag(command.queued, abi::FLAG_QUEUE);
        let hdr = handler | flags << 8 | (index as u32) << 24;
        let mut request = abi::Request::new(hdr, abi::group(&cores), args);
        request.command.land2 = block.len() as u32;
        let after = command.after.iter().map(|earlier| earlier.number).collect();
        let (accesses, words) = (sorted(accesses).into(), if typed { plain } else { words }.into());
        Ok(Encoded { request, after, block, patches, accesses, words })
    }

    /// The index of the command's program, and its handler's number there.
    pub fn find(&self, command: &Command) -> Result<(usize, u32)> {
        let programs = || self.launch.programs.iter().map(|(program, _)| program).enumerate();
        // Its own placing is the best. Failing any, it is another plan's program that is like it.
        let best = command.program.as_ref().and_then(|own| {
            let alike = || programs().filter(|(_, program)| program.is_like(own));
            let other = || {
                let rank = |&(index, it): &(usize, &Program)| {
                    (it.stands_for(own), self.launch.programs[index].1.len())
                };
                let is_moved = alike().any(|(_, program)| program.id.build == own.id.build);
                alike().max_by_key(rank).filter(|_| !is_moved)
            };
            alike().find(|(_, program)| program.id == own.id).or_else(other).map(|(index, _)| index)
        });
        let candidates = || {
            programs().filter(|(index, program)| match (best, &command.program) {
                (Some(best), _) => *index == best,
                (None, own) => own.as_ref().is_none_or(|own| program.id.build == own.id.build),
            })
        };
        let found = candidates()
            .filter_map(|(index, program)| Some((index, number(program, &command.handler)?)));
        let mut found = Vec::from_iter(found);
        // A struct of `handlers!` tells its handler from others of that name, such as an op's.
        let fits =
            |&it: &(usize, u32)| self.signature(it).is_some_and(|it| command.is_built_for(it));
        if found.len() > 1 && found.iter().any(fits) {
            found.retain(fits);
        }
        match (found.first().copied(), found.get(1).copied(), &command.program) {
            (Some(only), None, _) => Ok(only),
            (Some((first, _)), Some((second, _)), _) => Err(command.error(format!(
                "both `{}` and `{}` have it; say which with `Command::program`",
                self.launch.programs[first].0.name(),
                self.launch.programs[second].0.name()
            ))),
            (None, _, Some(own)) if candidates().next().is_none() => {
                Err(command.error(format!("its program `{}` is not in this run", own.name())))
            }
            _ => Err(unknown(
                &command.handler,
                candidates().flat_map(|(_, program)| program.handlers()).collect(),
            )),
        }
    }

    /// The header may have come back from the device, so any value gives some program.
    pub(super) fn program_of(&self, hdr: u32) -> &(Program, Range<u32>) {
        &self.launch.programs[(hdr as usize >> 24) % self.launch.programs.len()]
    }

    /// A request's handler, for a report.
    pub(super) fn handler_name(&self, hdr: u32) -> String {
        let (program, handler) = (&self.program_of(hdr).0, hdr & 0xFF);
        match program.handlers().find(|&(_, number)| number == handler) {
            _ if handler == abi::HANDLER_SWITCH => format!("the switch to `{}`", program.name()),
            Some((name, _)) if self.launch.programs.len() > 1 => {
                format!("`{name}` of `{}`", program.name())
            }
            Some((name, _)) => format!("`{name}`"),
            None => format!("handler {handler} of `{}`", program.name()),
        }
    }

    /// The cores of the grid that a request's group word means.
    pub(super) fn grid_cores(&self, hdr: u32, group: u32) -> Range<u32> {
        let (all, cores) = (&self.program_of(hdr).1, abi::cores(group));
        (all.start + cores.start).min(all.end)..(all.start + cores.end).min(all.end)
    }
}

/// A program that names no handlers takes any number.
fn number(program: &Program, handler: &Handler) -> Option<u32> {
    match *handler {
        Handler::Name(ref name) => program.handler(name),
        Handler::Number(0) => Some(0),
        Handler::Number(number) => {
            let known =
                program.handlers().next().is_none() || program.handlers().any(|(_, n)| n == number);
            (known && number <= abi::HANDLER_USER_MAX).then_some(number)
        }
    }
}

fn unknown(handler: &Handler, known: Vec<(&str, u32)>) -> Error {
    let handler = handler.to_string();
    let hint = match text::closest(&handler, known.iter().map(|&(name, _)| name)) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => format!(
            "the program names none, so give a number up to {}, or put \
             `constexpr uint32_t kHandlerName = 1;` in its handlers.h",
            abi::HANDLER_USER_MAX
        ),
        None => {
            let all: Vec<_> =
                known.iter().map(|(name, number)| format!("`{name}` ({number})")).collect();
            format!("the handlers are {}", all.join(", "))
        }
    };
    Error::UnknownHandler { handler, hint }
}

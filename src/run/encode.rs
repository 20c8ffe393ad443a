//! Checks a command against a run, and turns it into a request.

use std::ops::Range;

use super::load::Loaded;
use crate::{
    Command, Error, Handler, Program, Result,
    base::{abi, text},
    values::{args, cores::Cores},
};

/// A command that is ready to send, once it has a number.
#[derive(Debug)]
pub(crate) struct Encoded {
    pub request: abi::Request,
    pub after: Vec<u64>,
}

impl Loaded {
    /// `run` is the run's id.
    pub fn encode(&self, command: &Command, run: u64) -> Result<Encoded> {
        let what = || format!("command `{}`", command.handler);
        let (index, handler) = self.find(command)?;
        let (program, all) = &self.launch.programs[index];
        let cores = Cores::within(command.cores.as_ref(), all.len() as u32, &what)?;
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
        let mut args = [0; abi::COMMAND_ARGS];
        let words = args::words(&command.args, args.len(), &self.launch.chip, &what)?;
        args[..words.len()].copy_from_slice(&words);

        let flag = |on: bool, flag: u32| if on { flag } else { 0 };
        let flags = flag(command.exclusive || routing.is_some(), abi::FLAG_EXCLUSIVE)
            | flag(command.result, abi::FLAG_RESULT)
            | flag(command.queued, abi::FLAG_QUEUE);
        let hdr = handler | flags << 8 | (index as u32) << 24;
        let request = abi::Request::new(hdr, abi::group(&cores), args);
        Ok(Encoded { request, after: command.after.iter().map(|earlier| earlier.number).collect() })
    }

    /// The index of the command's program, and its handler's number there.
    pub fn find(&self, command: &Command) -> Result<(usize, u32)> {
        let exact = command
            .program
            .as_ref()
            .filter(|own| self.launch.programs.iter().any(|(p, _)| p.id == **own));
        let candidates = || {
            let programs = self.launch.programs.iter().map(|(program, _)| program).enumerate();
            programs.filter(|(_, program)| match (exact, &command.program) {
                (Some(own), _) => program.id == *own,
                (None, own) => own.as_ref().is_none_or(|own| program.id.build == own.build),
            })
        };
        let mut found = candidates()
            .filter_map(|(index, program)| Some((index, number(program, &command.handler)?)));
        match (found.next(), found.next(), &command.program) {
            (Some(only), None, _) => Ok(only),
            (Some((first, _)), Some((second, _)), _) => Err(command.error(format!(
                "both `{}` and `{}` have it; say which with `Command::program`",
                self.launch.programs[first].0.name(),
                self.launch.programs[second].0.name()
            ))),
            (None, _, Some(own)) if candidates().next().is_none() => {
                Err(command.error(format!("its program `{}` is not in this run", own.name)))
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

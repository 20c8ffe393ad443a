//! Names the command, the program and the step that a report is about.

use std::mem::offset_of;

use super::{hang::HangReport, load::Loaded, queue::Queue, threads};
use crate::{Error, Kernel, base::abi};

pub(super) struct Subjects<'a> {
    pub loaded: &'a Loaded,
    pub queue: &'a Queue,
}

impl Subjects<'_> {
    /// "command 3 (`sum_tiles`)".
    pub fn command(&self, number: Option<u64>) -> String {
        let Self { loaded, queue } = self;
        match number.and_then(|number| queue.open.get_key_value(&number)) {
            Some((&number, open)) => match queue.starts.contents(number) {
                Some(contents) => format!("command {number} ({})", contents.what),
                None => format!("command {number} ({})", loaded.handler_name(open.hdr)),
            },
            None => match queue.threads.running().next() {
                Some(thread) => threads::name(thread.cluster),
                None => format!("`{}`", loaded.launch.programs[0].0.name()),
            },
        }
    }

    /// "step 4, `qkv` (`matmul` of `gemv`), of sequence `token`", if the command in a slot of the
    /// ring is a step of one.
    fn step_in(&self, slot: usize) -> Option<String> {
        let origins: [abi::Origin; abi::RING_SLOTS as usize] =
            self.loaded.mailbox(offset_of!(abi::Mailbox, origins))?;
        let abi::Origin { req, tag } = *origins.get(slot)?;
        let contents = self.queue.starts.contents(self.queue.number(req))?;
        let step = contents.steps.get(tag as usize >> 8)?.as_ref()?.name();
        let handler = self.loaded.handler_name(self.loaded.sent()?[slot].hdr);
        Some(format!("{step} ({handler}) of {}", contents.what))
    }

    /// The slot of the command that a kernel took last, and the program that its core runs.
    fn at(&self, core: u32, kernel: Kernel) -> Option<(Option<usize>, &str)> {
        let Loaded { launch, control, .. } = self.loaded;
        launch.programs.iter().find(|(_, cores)| cores.contains(&core))?;
        let control: abi::Control = launch.chip.read_l1(core, *control).ok()?;
        let sequence = control.status[kernel as usize].sequence;
        let slot =
            self.loaded.sent()?.iter().position(|it| sequence != 0 && it.sequence == sequence);
        Some((slot, launch.programs.get(control.program as usize)?.0.name()))
    }

    /// If an event reports a missed deadline, the command's description and its number.
    pub fn late(&self, event: &abi::Event) -> Option<(String, u64)> {
        if event.kind != abi::EVENT_TIMEOUT {
            return None;
        }
        let handler = self.loaded.handler_name(event.result);
        if let Some(index) = (event.slot >> 8 & 0xFF).checked_sub(abi::OWNER_THREAD) {
            let subject = format!("{handler} from {}", threads::name(index + 1));
            return Some((subject, (event.slot >> 16).into()));
        }
        let number = self.queue.number(event.req);
        let subject = self.command(Some(number));
        let is_part =
            self.queue.open.get(&number)?.is_start() || event.result & 0xFF == abi::HANDLER_SWITCH;
        let subject = if is_part { format!("{handler} in {subject}") } else { subject };
        Some((self.step_in(event.slot as usize & 0xFF).unwrap_or(subject), number))
    }

    /// The step of a sequence that the kernel most likely to be at fault is in.
    pub fn stuck_step(&self, hang: &HangReport) -> Option<String> {
        let (core, kernel) = hang.first_kernel()?;
        self.step_in(self.at(core, kernel)?.0?)
    }

    /// Says which command cannot finish: the oldest on the core most likely to be at fault.
    pub fn cannot_finish(&self, hang: &HangReport) -> String {
        let Self { loaded, queue } = self;
        let (first, step) = (hang.first_kernel(), self.stuck_step(hang));
        let on_core = |(core, _)| {
            let mut open = queue.open.iter();
            open.find(|(_, open)| loaded.grid_cores(open.hdr, open.group).contains(&core))
        };
        let start = || queue.open.iter().find(|(_, open)| open.is_start());
        let open = first.and_then(on_core).or_else(start).or(queue.open.first_key_value());
        let subject = step.unwrap_or_else(|| self.command(open.map(|(&number, _)| number)));
        format!("{subject} cannot finish")
    }

    /// Adds to a kernel's fault which step it was in, or else which of several programs.
    pub fn annotate(&self, mut error: Error) -> Error {
        if let Error::Fault(report) = &mut error
            && let Some(label) = report.labels.first()
            && let Some((slot, program)) = self.at(label.core, label.kernel)
        {
            let step = slot.and_then(|slot| self.step_in(slot));
            let several = self.loaded.launch.programs.len() > 1;
            let place = step.or_else(|| several.then(|| format!("program `{program}`")));
            report.notes.extend(place.map(|place| format!("this is in {place}")));
        }
        error
    }
}

impl Loaded {
    fn mailbox<T: bytemuck::Pod>(&self, offset: usize) -> Option<T> {
        let chip = &self.launch.chip;
        chip.read_l1(chip.description().dispatcher(), self.mailbox + offset as u32).ok()
    }

    /// The latest command in each slot.
    pub(super) fn sent(&self) -> Option<[abi::Command; abi::RING_SLOTS as usize]> {
        self.mailbox(offset_of!(abi::Mailbox, sent))
    }
}

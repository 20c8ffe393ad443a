//! What is loaded and with what limits, and starting it.

use std::{mem::offset_of, ops::Range, sync::Arc, time::Duration};

use bytemuck::Zeroable;
use komorebi_device::{ComputeSpec, CoreGroup, ThreadSpec};

use super::threads::{self, Placed};
use crate::{
    Arg, Error, Kernel, Program, Result, Thread, abi, event,
    machine::{Claim, Machine},
    program::{Lowering, Mail, Runtime, Sources},
};

/// The programs of a run, and its limits. A `&Program` converts to one with the defaults.
///
/// The limits are on the device's clock, which on the emulator is the modelled one.
///
/// ```
/// use std::time::Duration;
/// use komorebi::{Load, Program, Session, include_kernels};
///
/// let program = Program::builder("handlers").kernels(include_kernels!("examples/handlers/kernels"));
/// let (left, right) = (program.clone().cores(0..2).build()?, program.cores(2..6).build()?);
/// let load = Load::new(&left).and(&right).deadline(Duration::from_millis(5));
/// let run = Session::open()?.load(load)?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Load {
    programs: Vec<Program>,
    threads: Vec<Thread>,
    deadline: Duration,
    wait_limit: Option<Duration>,
    depth: usize,
}

impl Load {
    /// One program, with the default limits.
    pub fn new(program: &Program) -> Self {
        let (deadline, depth) = (Duration::from_secs(1), abi::RING_SLOTS as usize);
        Self {
            programs: vec![program.clone()],
            threads: Vec::new(),
            deadline,
            wait_limit: None,
            depth,
        }
    }

    /// Adds a program. Each needs cores of its own; see [`Program::on`].
    pub fn and(mut self, program: &Program) -> Self {
        self.programs.push(program.clone());
        self
    }

    /// Adds a thread. Each needs clusters of its own.
    pub fn thread(mut self, thread: Thread) -> Self {
        self.threads.push(thread);
        self
    }

    /// How long a command may take from its dispatch. One that takes longer ends the run with
    /// [`Error::Deadline`]. The default is 1 s, and [`Duration::MAX`] is none.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { deadline, ..self }
    }

    /// How long one of the runtime's waits for a buffer or another core may take before its kernel
    /// gives up. The default is twice the deadline. Waiting for a command has no limit.
    pub fn wait_limit(self, limit: Duration) -> Self {
        Self { wait_limit: Some(limit), ..self }
    }

    /// How many commands may be in flight at once, from 1 to the default of 16.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

impl From<&Program> for Load {
    fn from(program: &Program) -> Self {
        Self::new(program)
    }
}

/// What a run was started with.
#[derive(Debug)]
pub(crate) struct Plan {
    /// Each program, with its cores of the grid.
    pub programs: Vec<(Program, Range<u32>)>,
    pub threads: Vec<Placed>,
    pub deadline: Duration,
    pub depth: u32,
    /// The control block's address on each worker.
    pub control: u32,
    /// The mailbox's address on the dispatcher's core.
    pub mailbox: u32,
    /// What the device is given.
    groups: Vec<CoreGroup>,
    thread_specs: Vec<ThreadSpec>,
    /// The arguments of the kernels and the threads, which keep their tensors alive.
    args: Vec<Arg>,
}

impl Plan {
    pub(super) fn sources(&self) -> Sources<'_> {
        Sources { programs: &self.programs, groups: &self.groups, threads: &self.thread_specs }
    }

    /// The words that the kernels and the threads have whatever the command.
    pub(super) fn words(&self, machine: &Arc<Machine>) -> impl Iterator<Item = u32> {
        Lowering::words(machine, &self.args, &self.groups)
    }
}

/// Four coordinates to a word.
fn packed(coordinates: &[u32]) -> [u32; 4] {
    let mut bytes = [0_u8; 16];
    bytes.iter_mut().zip(coordinates).for_each(|(byte, &coordinate)| *byte = coordinate as u8);
    bytemuck::cast(bytes)
}

impl Load {
    fn check(&self, lowering: &Lowering<'_>) -> Result<Vec<(Program, Range<u32>)>> {
        if !(1..=abi::RING_SLOTS as usize).contains(&self.depth) {
            return Err(Error::setting("`Load::depth`", self.depth, "give 1 to 16"));
        }
        if self.deadline.is_zero() || self.wait_limit.is_some_and(|limit| limit.is_zero()) {
            let name =
                if self.deadline.is_zero() { "`Load::deadline`" } else { "`Load::wait_limit`" };
            return Err(Error::setting(name, "0s", "for no limit, give `Duration::MAX`"));
        }
        lowering.place(&self.programs)
    }

    /// Makes every check that needs no compiler, and prepares L1.
    pub(super) fn prepare(&self, machine: &Arc<Machine>) -> Result<(Plan, Claim)> {
        let mut lowering = Lowering::new(machine);
        let programs = self.check(&lowering)?;
        let mut claim = Claim::new(machine)?;
        let (device, description) = (&machine.device, machine.device.describe());
        let control = claim.take_l1(size_of::<abi::Control>() as u64, "the runtime")?;
        let mailbox = description.l1.start.next_multiple_of(64);

        let wait_limit = event::cycles(self.wait_limit.unwrap_or(self.deadline.saturating_mul(2)));
        let (x, y) = description.dispatcher_noc;
        let common = abi::Args {
            control,
            // A limit too long for the word is none.
            wait_limit: wait_limit.div_ceil(1024).try_into().unwrap_or(0),
            mailbox,
            dispatcher: x | y << 16,
            depth: self.depth as u32,
            cores: description.grid.cores(),
            columns: description.grid.columns,
            noc_x: packed(&description.noc_x),
            noc_y: packed(&description.noc_y),
            ..abi::Args::zeroed()
        };
        let words =
            |args: abi::Args, count: u32| bytemuck::cast_slice(&[args])[..count as usize].to_vec();

        let mut groups = Vec::new();
        for (number, (program, cores)) in (0..).zip(&programs) {
            let mail = Mail::allocate(program, cores.len() as u32, machine, &mut claim)?;
            lowering.kept.extend(mail.as_ref().map(|mail| Arg::from(&mail.queues)));
            let start = |kernel, me| {
                let args = abi::Args {
                    me,
                    base: cores.start,
                    cores: cores.len() as u32,
                    program: number,
                    ..common
                };
                let mut words = words(
                    args,
                    if kernel == Kernel::Compute { abi::COMPUTE_ARGS } else { abi::MOVER_ARGS },
                );
                words.extend(mail.iter().flat_map(|mail| mail.words(kernel)));
                words
            };
            groups.push(lowering.group(program, Some(&start))?);
        }
        claim.take_buffers(|free| Lowering::buffer_bytes(&groups, free))?;

        let deadline = event::cycles(self.deadline);
        let mut args: Vec<u32> = words(common, abi::MOVER_ARGS);
        args.extend([deadline as u32, (deadline >> 32) as u32, programs.len() as u32]);
        args.extend(programs.iter().map(|(_, cores)| abi::group(cores)));
        let dispatcher = description.dispatcher();
        groups.push(CoreGroup {
            name: "dispatcher".into(),
            cores: dispatcher..dispatcher + 1,
            kernels: vec![Runtime::of(machine)?.kernel(
                Kernel::Reader,
                "dispatcher.cpp",
                vec![args],
            )],
            buffers: Vec::new(),
            semaphores: Vec::new(),
            compute: ComputeSpec::default(),
        });

        let zeros = [0; size_of::<abi::Control>()];
        for core in programs.iter().flat_map(|(_, cores)| cores.clone()) {
            machine.lift(device.write_l1(core, control, &zeros))?;
        }
        machine.lift(device.write_l1(dispatcher, mailbox, &[0; offset_of!(abi::Mailbox, sent)]))?;
        let mut args = lowering.kept;
        let (threads, thread_specs) = threads::prepare(&self.threads, common, machine, &mut args)?;
        let (deadline, depth) = (self.deadline, self.depth as u32);
        let plan = Plan {
            programs,
            threads,
            deadline,
            depth,
            control,
            mailbox,
            groups,
            thread_specs,
            args,
        };
        Ok((plan, claim))
    }
}

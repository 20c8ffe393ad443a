//! The worker's main loop: one request, one reply.

use std::{
    env,
    fs::File,
    io::{self, Write},
    process,
    time::Duration,
};

use komorebi_tile::{Strided, Unrepresentable};

use crate::{
    channel::{Channel, Interrupt, Side},
    convert,
    machine::{Dram, L1, L1Map, World},
    native::{
        L1Window, ThreadPool,
        os::{self, Mapping},
    },
    protocol::{
        Action, Code, Reply, Request, Settings, Staged,
        layout::{DRAM, FILE_BYTES, STAGING},
    },
    rounds::ActiveLaunch,
};

/// Where DRAM is mapped: past every core's L1, and aligned so that it can have huge pages.
const DRAM_ADDRESS: usize = 0x2000 << 32;

struct Server {
    file: File,
    world: World,
    staging: Mapping,
    pool: ThreadPool,
    interrupt: Interrupt,
    active: Option<ActiveLaunch>,
    /// The L1 of each core, between launches.
    kept: Vec<L1>,
}

/// Serves the host whose socket and shared file are this process's standard input and output. The
/// first message is the session's settings. Given arguments, it runs them as a compiler's command.
pub fn main() {
    let gone = |error: &io::Error| {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        matches!(error.kind(), BrokenPipe | ConnectionReset | UnexpectedEof)
    };
    let mut arguments = env::args_os().skip(1);
    let served = match arguments.next() {
        Some(program) => os::supervise(&program, arguments),
        None => serve(),
    };
    if let Some(error) = served.err().filter(|error| !gone(error)) {
        let _ = writeln!(io::stderr(), "komorebi worker: {error}");
        process::exit(1);
    }
}

fn serve() -> io::Result<()> {
    let (socket, file) = os::inherited()?;
    let mut channel = Channel::open(&file, socket, Side::Worker)?;
    let settings = channel.receive(None)?;
    let mut server = match os::exit_with_host().and_then(|()| Server::new(settings, file)) {
        Ok(server) => server,
        Err(error) => {
            let errno = error.raw_os_error().unwrap_or_default().cast_unsigned();
            return channel.send(&Reply::NotStarted { errno });
        }
    };
    channel.send(&Reply::Done)?;
    loop {
        let request = channel.receive(None)?;
        channel.send(&server.answer(request))?;
    }
}

impl Server {
    fn new(settings: Settings, file: File) -> io::Result<Self> {
        let map = |start, end, at| Mapping::new(&file, start, (end - start) as usize, at);
        if settings.gdb {
            os::allow_debugger();
        }
        Ok(Self {
            pool: ThreadPool::new(settings.threads)?,
            world: World {
                changes: 0,
                unchecked: Code::checks().all(|code| settings.allowed & code.bit() != 0),
                settings,
                dram: Dram::new(map(DRAM, STAGING, DRAM_ADDRESS)?),
                l1_map: L1Map::default(),
                programs: Vec::new(),
                images: Vec::new(),
                window: L1Window::new(&file)?,
                threads: false,
                untimed: false,
            },
            staging: map(STAGING, FILE_BYTES, 0)?,
            interrupt: Interrupt::open(&file)?,
            active: None,
            kept: Vec::new(),
            file,
        })
    }

    fn answer(&mut self, Request { notices, action }: Request) -> Reply {
        let Self { file, world, staging, pool, interrupt, active, kept } = self;
        if let Some(active) = active {
            notices.into_iter().for_each(|notice| active.notify(notice, world));
        }
        let converted = |result: Result<(), Unrepresentable>| match result {
            Ok(()) => Reply::Done,
            Err(Unrepresentable { index, value }) => Reply::Unrepresentable { index, value },
        };
        match (action, active) {
            (Action::Launch { launch }, active @ None) => {
                match ActiveLaunch::new(launch, (file, kept), world) {
                    Ok(launched) => {
                        *active = Some(launched);
                        Reply::Done
                    }
                    Err(reason) => Reply::Failed { reason },
                }
            }
            (Action::Advance { until, wall_nanoseconds, cycle }, Some(active)) => {
                let limits = (until, Duration::from_nanos(wall_nanoseconds), cycle);
                active.advance(limits, world, pool, interrupt)
            }
            (Action::Unalias { address }, Some(active)) => {
                active.unalias(address, world);
                Reply::Done
            }
            (Action::Inspect, Some(active)) => Reply::States { states: active.states() },
            (Action::Locate { core }, Some(active)) => {
                Reply::Located { addresses: active.addresses(core) }
            }
            (Action::TakeRecording { last }, Some(active)) => {
                Reply::Recorded { recording: active.take_recording(last, world) }
            }
            (Action::Finish, active) => {
                kept.extend(active.take().into_iter().flat_map(ActiveLaunch::finish));
                Reply::Done
            }
            (Action::Encode { tensor, first, geometry, source }, active) => {
                if let Some(active) = active {
                    active.unalias(tensor.address, world);
                }
                let Staged { bytes, scalar, offset, shape, strides } = source;
                let source = Strided::new(&staging[..bytes], scalar, offset, &shape, &strides);
                let source = source.expect("the host has staged a valid view");
                let to = (tensor, first as usize);
                converted(convert::encode(&source, &geometry, to, &mut world.dram.bytes, pool))
            }
            (Action::Decode { tensor, first, geometry, scalar }, _) => {
                let from = (tensor, first as usize);
                converted(convert::decode(
                    from,
                    &geometry,
                    scalar,
                    &world.dram.bytes,
                    staging,
                    pool,
                ))
            }
            _ => {
                Reply::Failed { reason: "the request does not fit the state of the launch".into() }
            }
        }
    }
}

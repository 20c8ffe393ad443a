//! The emulator's implementation of [`Device`] and of its optional traits.

use std::{
    mem,
    ops::Range,
    sync::atomic::Ordering::SeqCst,
    thread,
    time::{Duration, Instant},
};

use komorebi_device::{
    Allocation, Converter, Description, Device, DeviceError, Extensions, Grid, Inspector,
    KernelState, Print, ProgramSpec, Report, Site, Space, ThreadSpec, Timeout, Until, Waited, X280,
    X280Core, lock,
    recording::{RecordOptions, Recording, SequenceStart},
};
use komorebi_tile::{Format, Geometry, Scalar, Strided};
use komorebi_worker::protocol::{
    Action, Blob, Notice, Reply, Staged,
    layout::{self, STAGING},
};

use super::Emulator;
use crate::{
    compiler::Compiler,
    launch,
    memory::{self, Memory},
    process::REPLY_TIMEOUT,
};

/// The timeout for a conversion. They run at over 1 GB/s, and this allows for 10 MB/s.
fn conversion_time(bytes: usize) -> Duration {
    REPLY_TIMEOUT + Duration::from_micros(bytes as u64 / 10)
}

impl Device for Emulator {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn toolchain(&self) -> Result<String, DeviceError> {
        self.compiler().map(Compiler::describe)
    }

    fn allocate(&self, pages: u32, page_bytes: u32) -> Result<Allocation, DeviceError> {
        let mut state = lock(&self.state);
        let allocation = state.dram.allocate(pages, page_bytes)?;
        if self.poison_dram {
            self.memory.poison(&allocation).inspect_err(|_| state.dram.free(&allocation))?;
        }
        self.notify(&mut state, Notice::Allocated { tensor: memory::tensor(&allocation) });
        Ok(allocation)
    }

    fn free(&self, allocation: &Allocation) {
        let _connection = self.unalias(allocation);
        if let Err(error) = self.memory.clear(allocation) {
            tracing::warn!(%error, "a freed tensor's memory stays in use");
        }
        let mut state = lock(&self.state);
        state.dram.free(allocation);
        self.notify(&mut state, Notice::Freed { address: allocation.address });
    }

    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let _connection = self.unalias(to);
        let mut pages = (first..).zip(bytes.chunks(to.page_bytes as usize));
        pages.try_for_each(|(page, bytes)| self.memory.write(Memory::page(to, page), bytes))
    }

    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        let mut pages = (first..).zip(out.chunks_mut(from.page_bytes as usize));
        pages.try_for_each(|(page, out)| self.memory.read(Memory::page(from, page), out))
    }

    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let _connection = self.connection();
        self.memory.write(layout::l1(core) + u64::from(address), bytes)
    }

    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        self.memory.read(layout::l1(core) + u64::from(address), out)
    }

    fn post(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let notice = Notice::Posted { core, address, bytes: Blob(bytes.into()) };
        self.notify(&mut lock(&self.state), notice);
        Ok(())
    }

    fn compile(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        self.compile_kernels(programs).map(drop)
    }

    fn launch(&self, programs: &[ProgramSpec]) -> Result<(), DeviceError> {
        self.launch_with_threads(programs, &[])
    }

    fn wait(&self, until: Until, timeout: Timeout) -> Result<Waited, DeviceError> {
        let start = Instant::now();
        loop {
            let mut connection = lock(&self.connection);
            self.interrupt.set(false);
            if self.contenders.load(SeqCst) > 0 {
                drop(connection);
                thread::yield_now();
                continue;
            }
            let wall = timeout.wall.saturating_sub(start.elapsed());
            let wall_nanoseconds = wall.as_nanos().try_into().unwrap_or(u64::MAX);
            let action = Action::Advance { until, wall_nanoseconds, cycle: timeout.cycle };
            match self.advance(&mut connection, action, wall)? {
                Some(waited) => return Ok(waited),
                None if wall.is_zero() => return Ok(Waited::TimedOut),
                None => {}
            }
        }
    }

    fn finish(&self) -> Result<(), DeviceError> {
        let mut connection = self.connection();
        self.fetch_recording(&mut connection, true);
        if connection.launch.is_some() {
            // A worker that does not answer in time is killed, which ends the launch too.
            let _ = self.ask(&mut connection, Action::Finish, Duration::from_millis(500));
        }
        (connection.launch, connection.lost) = (None, None);
        lock(&self.state).notices = None;
        Ok(())
    }

    fn take_warnings(&self) -> Vec<Report> {
        mem::take(&mut lock(&self.state).warnings)
    }

    fn extensions(&self) -> Extensions<'_> {
        Extensions { inspector: Some(self), x280: Some(self), converter: Some(self), code: None }
    }
}

impl Inspector for Emulator {
    fn clock(&self) -> u64 {
        self.clock.load(SeqCst)
    }

    fn kernels(&self) -> Vec<KernelState> {
        let mut connection = self.connection();
        let reply = self.ask_launch(&mut connection, Action::Inspect);
        let (Some(Reply::States { states }), Some(mut symbols)) =
            (reply, self.symbols(&connection))
        else {
            return Vec::new();
        };
        states.into_iter().map(|state| symbols.state(state)).collect()
    }

    fn take_prints(&self) -> Vec<Print> {
        mem::take(&mut lock(&self.state).prints)
    }

    fn record(&self, record: Option<RecordOptions>) {
        self.connection().record = record;
    }

    fn record_start(&self, request: u32, start: Option<SequenceStart>) {
        self.notify(&mut lock(&self.state), Notice::Sequence { request, start });
    }

    fn take_recordings(&self) -> Vec<(Recording, Vec<Site>)> {
        let mut connection = self.connection();
        self.fetch_recording(&mut connection, false);
        mem::take(&mut connection.recordings)
    }

    fn set_format(&self, allocation: &Allocation, format: Format) {
        let mut state = lock(&self.state);
        if allocation.space == Space::Dram
            && let Some(tensor) = state.dram.set_format(allocation, format)
        {
            self.notify(&mut state, Notice::Allocated { tensor });
        }
    }

    fn l1_allocated(&self, addresses: Range<u32>) {
        let mut state = lock(&self.state);
        state.blocks.insert(addresses.start, addresses.clone());
        self.notify(&mut state, Notice::L1Taken { block: addresses });
    }

    fn l1_freed(&self, address: u32) {
        let mut state = lock(&self.state);
        if state.blocks.remove(&address).is_some() {
            self.notify(&mut state, Notice::L1Freed { address });
        }
    }
}

impl X280 for Emulator {
    fn cores(&self) -> Vec<X280Core> {
        let Grid { columns, rows, .. } = self.description.grid;
        let numbers = (self.description.dispatcher() + 1..).take(layout::X280_CORES as usize);
        numbers.map(|number| X280Core { number, noc: layout::noc(number, columns, rows) }).collect()
    }

    fn compile_threads(&self, threads: &[ThreadSpec]) -> Result<(), DeviceError> {
        threads.iter().try_for_each(|thread| self.compile_thread(thread).map(drop))
    }

    fn launch_with_threads(
        &self,
        programs: &[ProgramSpec],
        threads: &[ThreadSpec],
    ) -> Result<(), DeviceError> {
        let compile = |thread| Ok((thread, self.compile_thread(thread)?));
        let threads = threads.iter().map(compile).collect::<Result<Vec<_>, DeviceError>>()?;
        let products = self.compile_kernels(programs)?;
        let mut connection = self.connection();
        if self.gdb.is_some() {
            // A new process detaches the previous launch's gdb, whose symbols would be wrong.
            connection.worker = None;
        }
        if connection.worker.is_some() {
            // If the idle worker was killed, this restarts it, so that the launch is not lost with it.
            self.ask_or_restart(&mut connection, Action::Finish, REPLY_TIMEOUT)?;
        }
        let mut state = lock(&self.state);
        let (mut launch, images) =
            launch::describe(programs, products, threads, self.description.dispatcher());
        launch.tensors = state.dram.tensors();
        launch.blocks = state.blocks.values().cloned().collect();
        launch.record = connection.record;
        state.notices = Some(Vec::new());
        drop(state);
        self.clock.store(0, SeqCst);
        let reply = self.ask(&mut connection, Action::Launch { launch }, REPLY_TIMEOUT);
        if let Ok(Reply::Done) = reply {
            (connection.launch, connection.lost) = (Some(images), None);
            return self.gdb.map_or(Ok(()), |core| self.await_gdb(&mut connection, core));
        }
        self.lose_worker(&mut connection, String::new());
        Err(match reply? {
            Reply::Failed { reason } => {
                DeviceError::Unsupported { what: format!("this kernel: {reason}") }
            }
            _ => self.wrong_reply(&mut connection),
        })
    }
}

impl Converter for Emulator {
    fn clear(&self, allocation: &Allocation) -> Result<(), DeviceError> {
        let _connection = self.unalias(allocation);
        self.memory.clear(allocation)
    }

    fn write_array(
        &self,
        to: &Allocation,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result<(), DeviceError> {
        let mut connection = self.connection();
        let bytes = source.bytes().len();
        self.memory.write(STAGING, source.bytes())?;
        let (shape, strides) = (source.shape().into(), source.strides().into());
        let source =
            Staged { bytes, scalar: source.scalar(), offset: source.offset(), shape, strides };
        let action =
            Action::Encode { tensor: memory::tensor(to), first, geometry: *geometry, source };
        let timeout = conversion_time(geometry.pages() * geometry.page_bytes());
        self.ask_or_restart(&mut connection, action, timeout).and(self.memory.trim_staging(bytes))
    }

    fn read_array(
        &self,
        from: &Allocation,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result<(), DeviceError> {
        let mut connection = self.connection();
        let action =
            Action::Decode { tensor: memory::tensor(from), first, geometry: *geometry, scalar };
        let decoded = self.ask_or_restart(&mut connection, action, conversion_time(out.len()));
        decoded
            .and_then(|()| self.memory.read(STAGING, out))
            .and(self.memory.trim_staging(out.len()))
    }
}

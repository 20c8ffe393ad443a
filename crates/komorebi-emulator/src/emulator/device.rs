//! [`Device`] over the worker process.

use std::{
    mem,
    ops::Range,
    sync::atomic::Ordering::SeqCst,
    thread,
    time::{Duration, Instant},
};

use komorebi_device::{
    Allocation, CoreGroup, Description, Device, DeviceError, Grid, KernelState, Limit, Print,
    Report, Space, ThreadSpec, Until, Waited, X280Core,
    recording::{Record, Recording},
};
use komorebi_tile::{Format, Geometry, Scalar, Strided};
use komorebi_worker::protocol::{
    self, Action, Blob, L1Block, Notice, Reply, Staged,
    layout::{self, STAGING},
};

use super::{Emulator, lock};
use crate::{
    compiler::Compiler,
    launch,
    memory::{self, Memory},
    process::REPLY_TIMEOUT,
    recording,
    symbols::Symbols,
};

/// Conversions run at over a gigabyte a second; allow a hundredth of that.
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
        let mut books = lock(&self.books);
        let allocation = books.dram.allocate(pages, page_bytes)?;
        if self.poison_dram {
            self.memory.poison(&allocation).inspect_err(|_| books.dram.free(&allocation))?;
        }
        self.note(&mut books, Notice::Allocated { tensor: memory::tensor(&allocation) });
        Ok(allocation)
    }

    fn note_format(&self, allocation: &Allocation, format: Format) {
        let mut books = lock(&self.books);
        if allocation.space == Space::Dram
            && let Some(tensor) = books.dram.set_format(allocation, format)
        {
            self.note(&mut books, Notice::Allocated { tensor });
        }
    }

    fn free(&self, allocation: &Allocation) {
        let _line = self.release(allocation);
        if let Err(error) = self.memory.clear(allocation) {
            tracing::warn!(%error, "a freed tensor's memory stays in use");
        }
        let mut books = lock(&self.books);
        books.dram.free(allocation);
        self.note(&mut books, Notice::Freed { address: allocation.address });
    }

    fn write_dram(&self, to: &Allocation, first: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let _line = self.release(to);
        let mut pages = (first..).zip(bytes.chunks(to.page_bytes as usize));
        pages.try_for_each(|(page, bytes)| self.memory.write(Memory::page(to, page), bytes))
    }

    fn read_dram(&self, from: &Allocation, first: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        let mut pages = (first..).zip(out.chunks_mut(from.page_bytes as usize));
        pages.try_for_each(|(page, out)| self.memory.read(Memory::page(from, page), out))
    }

    fn write_l1(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let _line = self.line();
        self.memory.write(layout::l1(core) + u64::from(address), bytes)
    }

    fn read_l1(&self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        self.memory.read(layout::l1(core) + u64::from(address), out)
    }

    fn post(&self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        self.note(
            &mut lock(&self.books),
            Notice::Posted { core, address, bytes: Blob(bytes.into()) },
        );
        Ok(())
    }

    fn l1_taken(&self, addresses: Range<u32>) {
        let block = L1Block { address: addresses.start, bytes: addresses.len() as u32 };
        let mut books = lock(&self.books);
        books.blocks.insert(block.address, block);
        self.note(&mut books, Notice::L1Taken { block });
    }

    fn l1_freed(&self, address: u32) {
        let mut books = lock(&self.books);
        if books.blocks.remove(&address).is_some() {
            self.note(&mut books, Notice::L1Freed { address });
        }
    }

    fn clear(&self, allocation: &Allocation) -> Result<(), DeviceError> {
        if allocation.space == Space::L1 {
            return allocation.clear(self);
        }
        let _line = self.release(allocation);
        self.memory.clear(allocation)
    }

    fn write_array(
        &self,
        to: &Allocation,
        first: u32,
        geometry: &Geometry,
        source: &Strided<'_>,
    ) -> Result<(), DeviceError> {
        if to.space == Space::L1 {
            return to.write_array(self, first, geometry, source);
        }
        let mut line = self.line();
        let bytes = source.bytes().len();
        self.memory.write(STAGING, source.bytes())?;
        let (shape, strides) = (source.shape().into(), source.strides().into());
        let source =
            Staged { bytes, scalar: source.scalar(), offset: source.offset(), shape, strides };
        let action =
            Action::Encode { tensor: memory::tensor(to), first, geometry: *geometry, source };
        let patience = conversion_time(geometry.pages() * geometry.page_bytes());
        self.ask_anyone(&mut line, action, patience).and(self.memory.trim_staging(bytes))
    }

    fn read_array(
        &self,
        from: &Allocation,
        first: u32,
        geometry: &Geometry,
        scalar: Scalar,
        out: &mut [u8],
    ) -> Result<(), DeviceError> {
        if from.space == Space::L1 {
            return from.read_array(self, first, geometry, scalar, out);
        }
        let mut line = self.line();
        let action =
            Action::Decode { tensor: memory::tensor(from), first, geometry: *geometry, scalar };
        let decoded = self.ask_anyone(&mut line, action, conversion_time(out.len()));
        decoded
            .and_then(|()| self.memory.read(STAGING, out))
            .and(self.memory.trim_staging(out.len()))
    }

    fn compile(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        self.compile_kernels(groups).map(drop)
    }

    fn compile_threads(&self, threads: &[ThreadSpec]) -> Result<(), DeviceError> {
        threads.iter().try_for_each(|thread| self.compile_thread(thread).map(drop))
    }

    fn launch(&self, groups: &[CoreGroup]) -> Result<(), DeviceError> {
        self.launch_with_threads(groups, &[])
    }

    fn x280_cores(&self) -> Result<Vec<X280Core>, DeviceError> {
        let Grid { columns, rows, .. } = self.description.grid;
        let numbers = (self.description.dispatcher() + 1..).take(layout::X280_CORES as usize);
        Ok(numbers
            .map(|number| X280Core { number, noc: layout::noc(number, columns, rows) })
            .collect())
    }

    fn launch_with_threads(
        &self,
        groups: &[CoreGroup],
        threads: &[ThreadSpec],
    ) -> Result<(), DeviceError> {
        let compile = |thread| Ok((thread, self.compile_thread(thread)?));
        let threads = threads.iter().map(compile).collect::<Result<Vec<_>, DeviceError>>()?;
        let products = self.compile_kernels(groups)?;
        let mut line = self.line();
        if self.gdb.is_some() {
            // Ends the gdb of the launch before, whose symbols no longer hold.
            line.worker = None;
        }
        if line.worker.is_some() {
            // Finds out, before the tensors are listed, whether an idle worker has been killed.
            self.ask_anyone(&mut line, Action::Finish, REPLY_TIMEOUT)?;
        }
        let mut books = lock(&self.books);
        let (mut launch, mut images) = launch::describe(
            groups,
            products,
            books.dram.tensors(),
            books.blocks.values().copied().collect(),
        );
        for (thread, product) in threads {
            launch::add_thread(
                &mut launch,
                &mut images,
                self.description.dispatcher(),
                thread,
                product,
            );
        }
        launch.record = line.record.map(recording::request);
        books.notes = Some(Vec::new());
        drop(books);
        self.clock.store(0, SeqCst);
        let reply = self.ask(&mut line, Action::Launch { launch }, REPLY_TIMEOUT);
        if let Ok(Reply::Done) = reply {
            (line.launch, line.lost) = (Some(images), None);
            return self.gdb.map_or(Ok(()), |core| self.await_gdb(&mut line, core));
        }
        self.lose_worker(&mut line, String::new());
        Err(match reply? {
            Reply::Failed { reason } => {
                DeviceError::Unsupported { what: format!("this kernel: {reason}") }
            }
            _ => self.confused(&mut line),
        })
    }

    fn wait(&self, until: Until, limit: Limit) -> Result<Waited, DeviceError> {
        let until = match until {
            Until::Word { core, address, reaches } => {
                protocol::Until::Word { core, address, reaches }
            }
            Until::Returned => protocol::Until::Returned,
        };
        let start = Instant::now();
        loop {
            let mut line = lock(&self.line);
            self.interrupt.set(false);
            if self.contenders.load(SeqCst) > 0 {
                drop(line);
                thread::yield_now();
                continue;
            }
            let wall = limit.wall.saturating_sub(start.elapsed());
            let wall_nanoseconds = wall.as_nanos().try_into().unwrap_or(u64::MAX);
            let action = Action::Advance { until, wall_nanoseconds, cycle: limit.cycle };
            match self.advance(&mut line, action, wall)? {
                Some(waited) => return Ok(waited),
                None if wall.is_zero() => return Ok(Waited::TimedOut),
                None => {}
            }
        }
    }

    fn finish(&self) -> Result<(), DeviceError> {
        let mut line = self.line();
        self.gather(&mut line, true);
        if line.launch.is_some() {
            // A worker that does not answer at once is ended, which finishes the launch too.
            let _ = self.ask(&mut line, Action::Finish, Duration::from_millis(500));
        }
        (line.launch, line.lost) = (None, None);
        lock(&self.books).notes = None;
        Ok(())
    }

    fn clock(&self) -> Option<u64> {
        Some(self.clock.load(SeqCst))
    }

    fn kernels(&self) -> Vec<KernelState> {
        let mut line = self.line();
        let reply =
            line.launch.is_some().then(|| self.ask(&mut line, Action::Inspect, REPLY_TIMEOUT));
        let (Some(Ok(Reply::States { states })), Some(images), Some(compiler)) =
            (reply, &line.launch, self.compiler.get())
        else {
            return Vec::new();
        };
        let mut symbols = Symbols::new(compiler, images);
        states.into_iter().map(|state| symbols.state(state)).collect()
    }

    fn record(&self, record: Option<Record>) {
        self.line().record = record;
    }

    fn take_recordings(&self) -> Vec<Recording> {
        let mut line = self.line();
        self.gather(&mut line, false);
        mem::take(&mut line.recordings)
    }

    fn take_warnings(&self) -> Vec<Report> {
        mem::take(&mut lock(&self.books).warnings)
    }

    fn take_prints(&self) -> Vec<Print> {
        mem::take(&mut lock(&self.books).prints)
    }
}

//! The host's side of a resident kernel: requests to read and write L1, the heartbeat, and
//! detecting its end.
//!
//! Every wait here ends when the kernel does, and after [`TIMEOUT`] in any case.

use std::{
    mem::offset_of,
    sync::{
        Arc,
        atomic::Ordering::{Acquire, Relaxed, Release},
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use komorebi_device::{DeviceError, Stopwatch, pause};

use crate::{
    abi::{self, Link, Parcel},
    driver::{Context, Module, Pinned},
    fault,
};

const TIMEOUT: Duration = Duration::from_secs(60);
const HEARTBEAT: Duration = Duration::from_millis(200);
/// The driver is asked whether the kernel still runs only once a wait has taken this long.
const CHECK_AFTER: Duration = Duration::from_micros(200);

/// A launch, from its start until the kernel has left.
pub struct Resident {
    context: Arc<Context>,
    link: Arc<Pinned>,
    module: Module,
    sent: u32,
    /// Dropping it ends the heartbeat.
    _alive: mpsc::Sender<()>,
}

impl Resident {
    /// Clears the link, and calls `launch`.
    pub fn start(
        context: &Arc<Context>,
        link: &Arc<Pinned>,
        module: Module,
        launch: impl FnOnce(&Module) -> Result<(), DeviceError>,
    ) -> Result<Self, DeviceError> {
        (0..offset_of!(Link, requests)).step_by(4).for_each(|at| link.word(at).store(0, Release));
        let ((alive, ended), beating) = (mpsc::channel(), Arc::downgrade(link));
        let beat = move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                if let Some(link) = beating.upgrade() {
                    link.word(offset_of!(Link, heartbeat)).fetch_add(1, Relaxed);
                }
            }
        };
        let thread = thread::Builder::new().name("komorebi heartbeat".to_owned());
        thread.spawn(beat).map_err(DeviceError::io("start the heartbeat"))?;
        launch(&module)?;
        let (context, link) = (Arc::clone(context), Arc::clone(link));
        Ok(Self { context, link, module, sent: 0, _alive: alive })
    }

    fn get(&self, offset: usize) -> u32 {
        self.link.word(offset).load(Acquire)
    }

    pub fn has_returned(&self) -> bool {
        self.get(offset_of!(Link, returned)) != 0
    }

    /// Fails if a kernel has reported a fault.
    pub fn check_kernels(&self) -> Result<(), DeviceError> {
        let words = std::array::from_fn(|index| self.get(offset_of!(Link, fault) + 4 * index));
        if words[0] == 0 { Ok(()) } else { Err(fault::reported(words)) }
    }

    /// Fails if the firmware has exited.
    pub fn check_firmware(&self) -> Result<(), DeviceError> {
        if self.context.is_running()? {
            return Ok(());
        }
        let reason = match self.get(offset_of!(Link, orphaned)) {
            0 => {
                "the GPU's kernel has left unasked; a kernel has overwritten the firmware's memory"
            }
            _ => "the GPU ended the run, since this process was stopped for 10 s; load it again",
        };
        Err(DeviceError::Lost { reason: reason.to_owned() })
    }

    /// Waits until at most `open` requests have not been served.
    fn drain(&self, open: u32) -> Result<(), DeviceError> {
        let started = Stopwatch::start();
        while self.sent.wrapping_sub(self.get(offset_of!(Link, served))) > open {
            let waited = started.elapsed();
            if waited > CHECK_AFTER {
                self.check_firmware()?;
            }
            if waited > TIMEOUT {
                let reason = format!("the GPU has not answered for {TIMEOUT:?}");
                return Err(DeviceError::Lost { reason });
            }
            pause(waited);
        }
        Ok(())
    }

    /// Sends one request, with `data` if it is a write. Returns the offset of its data.
    fn request(&mut self, header: [u32; 4], data: &[u8]) -> Result<usize, DeviceError> {
        self.drain(abi::REQUESTS - 1)?;
        let slot = (self.sent % abi::REQUESTS) as usize;
        let parcel = offset_of!(Link, requests) + slot * size_of::<Parcel>();
        let start = parcel + offset_of!(Parcel, data) + header[1] as usize % 16;
        for (first, bytes) in [(parcel, bytemuck::bytes_of(&header)), (start, data)] {
            for (offset, bytes) in (first..).step_by(4).zip(bytes.chunks(4)) {
                let mut word = [0; 4];
                word[..bytes.len()].copy_from_slice(bytes);
                self.link.word(offset).store(u32::from_ne_bytes(word), Relaxed);
            }
        }
        self.sent = self.sent.wrapping_add(1);
        self.link.word(offset_of!(Link, sent)).store(self.sent, Release);
        Ok(start)
    }

    /// Starts to write L1 at a multiple of 4. Writes land in order.
    pub fn post(&mut self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        let mut parts = (address..).step_by(abi::PARCEL_BYTES).zip(bytes.chunks(abi::PARCEL_BYTES));
        parts.try_for_each(|(address, part)| {
            self.request([abi::WRITE, address, part.len() as u32, core], part).map(drop)
        })
    }

    pub fn write(&mut self, core: u32, address: u32, bytes: &[u8]) -> Result<(), DeviceError> {
        self.post(core, address, bytes)?;
        self.drain(0)
    }

    pub fn read(&mut self, core: u32, address: u32, out: &mut [u8]) -> Result<(), DeviceError> {
        let addresses = (address..).step_by(abi::PARCEL_BYTES);
        for (address, part) in addresses.zip(out.chunks_mut(abi::PARCEL_BYTES)) {
            let start = self.request([abi::READ, address, part.len() as u32, core], &[])?;
            self.drain(0)?;
            for (offset, bytes) in (start..).step_by(4).zip(part.chunks_mut(4)) {
                bytes.copy_from_slice(&self.get(offset).to_ne_bytes()[..bytes.len()]);
            }
        }
        Ok(())
    }

    /// Tells the kernel to leave, and waits until it has.
    pub fn dismiss(&self) -> Result<(), DeviceError> {
        self.link.word(offset_of!(Link, leave)).store(1, Release);
        let started = Stopwatch::start();
        while self.context.is_running()? {
            if started.elapsed() > TIMEOUT {
                let reason =
                    format!("the GPU's kernel has not left in {TIMEOUT:?}; end this process");
                return Err(DeviceError::Lost { reason });
            }
            pause(started.elapsed());
        }
        Ok(())
    }

    /// After `dismiss`.
    pub fn unload(self) -> Result<(), DeviceError> {
        self.context.unload(self.module)
    }
}

//! The address spaces. Every access is checked for range and alignment.

#![allow(unsafe_code)]

use std::{collections::HashMap, ops::Range};

use crate::types::Space;

/// As on a GPU, the system has the start of shared memory.
pub const SHARED_START: u64 = 1024;
const WINDOW_BYTES: u64 = 1 << 24;

/// Where a space is among generic addresses. A global address is the host's own.
pub fn window(space: Space) -> u64 {
    match space {
        Space::Shared => 0x7100_0000_0000_0000,
        Space::Local => 0x7200_0000_0000_0000,
        Space::Generic | Space::Global => 0,
    }
}

/// CUDA's code for a fault, and words for it.
pub struct Fault(pub u32, pub String);

pub fn illegal<T>(what: impl Into<String>) -> Result<T, Fault> {
    Err(Fault(715, what.into()))
}

/// A copy that has been started. It lands when it is waited for.
pub struct Copy {
    pub to: u64,
    pub from: u64,
    pub bytes: u64,
    /// The bytes past so many become zeros.
    pub kept: u64,
}

/// An `mbarrier` that one thread arrives at.
#[derive(Default)]
pub struct Barrier {
    pub phase: u64,
    pub expected_bytes: u64,
    pub copies: Vec<Copy>,
}

/// What the threads of one block can reach.
pub struct Memory {
    /// The driver's allocations, which outlive the launch.
    global: Vec<Range<u64>>,
    shared: Vec<u8>,
    local: Vec<u8>,
    local_bytes: u64,
    pub barriers: HashMap<u64, Barrier>,
    /// How many stores have changed shared memory, and how many global memory.
    pub changes: [u64; 2],
}

impl Memory {
    pub fn new(global: Vec<Range<u64>>, shared_bytes: u64, local_bytes: u64, threads: u64) -> Self {
        let shared = vec![0xCD; (SHARED_START + shared_bytes) as usize];
        let local = vec![0; (local_bytes * threads) as usize];
        Self { global, shared, local, local_bytes, barriers: HashMap::new(), changes: [0; 2] }
    }

    /// Finds `bytes` bytes, aligned to their number, which is a power of two.
    fn find(&mut self, place: Place, bytes: u64) -> Result<(*mut u8, Space), Fault> {
        let Place { mut space, mut address, thread } = place;
        if space == Space::Generic {
            let within = |space: &Space| address.wrapping_sub(window(*space)) < WINDOW_BYTES;
            space = [Space::Shared, Space::Local].into_iter().find(within).unwrap_or(Space::Global);
            address -= window(space);
        } else if space != Space::Global {
            address &= 0xFFFF_FFFF;
        }
        let holds = |range: &Range<u64>| range.contains(&address) && bytes <= range.end - address;
        let start = match space {
            Space::Shared if holds(&(SHARED_START..self.shared.len() as u64)) => {
                self.shared.as_mut_ptr() as u64
            }
            Space::Local if holds(&(0..self.local_bytes)) => {
                self.local.as_mut_ptr() as u64 + thread * self.local_bytes
            }
            Space::Global if self.global.iter().any(holds) => 0,
            _ => return Err(Fault(700, format!("{space:?} {address:#x} is out of range"))),
        };
        if address & (bytes - 1) != 0 {
            return Err(Fault(716, format!("{space:?} {address:#x} is not aligned to {bytes}")));
        }
        Ok(((start + address) as *mut u8, space))
    }

    pub fn load(&mut self, place: Place, bytes: u64) -> Result<u128, Fault> {
        let from = self.find(place, bytes)?.0;
        // SAFETY: `find` has checked the range and alignment. The host may store to pinned words at
        // the same time, as it does beside a GPU.
        Ok(unsafe {
            match bytes {
                1 => from.read_volatile().into(),
                2 => from.cast::<u16>().read_volatile().into(),
                4 => from.cast::<u32>().read_volatile().into(),
                8 => from.cast::<u64>().read_volatile().into(),
                _ => from.cast::<u128>().read_volatile(),
            }
        })
    }

    pub fn store(&mut self, place: Place, bytes: u64, value: u128) -> Result<(), Fault> {
        let (to, space) = self.find(place, bytes)?;
        if space != Space::Local && self.load(place, bytes)? != value {
            self.changes[usize::from(space == Space::Global)] += 1;
        }
        // SAFETY: as in `load`.
        unsafe {
            match bytes {
                1 => to.write_volatile(value as u8),
                2 => to.cast::<u16>().write_volatile(value as u16),
                4 => to.cast::<u32>().write_volatile(value as u32),
                8 => to.cast::<u64>().write_volatile(value as u64),
                _ => to.cast::<u128>().write_volatile(value),
            }
        }
        Ok(())
    }

    pub fn land(&mut self, copies: Vec<Copy>) -> Result<(), Fault> {
        for Copy { to, from, bytes, kept } in copies {
            if bytes % 16 != 0 {
                return illegal("a copy's size is no multiple of 16");
            }
            for offset in (0..bytes).step_by(16) {
                let chunk = self.load(Place::new(Space::Global, from + offset, 0), 16)?;
                let dropped = 8 * (offset + 16).saturating_sub(kept) as u32;
                let chunk = chunk & u128::MAX.checked_shr(dropped).unwrap_or(0);
                self.store(Place::new(Space::Shared, to + offset, 0), 16, chunk)?;
            }
        }
        Ok(())
    }

    /// Copies a parameter within a thread's local memory.
    pub fn pass(&mut self, thread: u64, from: u64, to: u64, bytes: u64) {
        let [from, to] = [from, to].map(|address| (thread * self.local_bytes + address) as usize);
        self.local.copy_within(from..from + bytes as usize, to);
    }
}

#[derive(Clone, Copy)]
pub struct Place {
    space: Space,
    address: u64,
    thread: u64,
}

impl Place {
    pub fn new(space: Space, address: u64, thread: u64) -> Self {
        Self { space, address, thread }
    }
}

//! Buffers that have no memory of their own: they lie over a sharded tensor, or share another's.

use komorebi_device::{BufferPlace, BufferSpec};

use super::{
    Buffer, Program, ProgramBuilder,
    settings::{Borrowed, Settings},
};
use crate::{Layout, Tensor, base::text};

impl ProgramBuilder {
    /// Lays buffer `index` over each core's shard of a tensor, as tt-metal's
    /// `set_globally_allocated_address` does. Kernels may use its pages with no wait or reserve.
    ///
    /// Unless the program declares that buffer, it has the shard's pages. The program's cores must
    /// all have a shard. [`Session::sharded`](crate::Session::sharded) has an example.
    pub fn buffer_over(mut self, index: u32, tensor: &Tensor) -> Self {
        self.0.borrowed.push((index, Borrowed::Tensor(tensor.clone())));
        self
    }

    /// Gives the declared buffer `index` the memory of buffer `other`, which must be at least as
    /// large. Each keeps its own format and its own count of pages, so kernels must use them in turns.
    pub fn buffer_sharing(mut self, index: u32, other: u32) -> Self {
        self.0.borrowed.push((index, Borrowed::Buffer(other)));
        self
    }

    /// Adds all the buffers and semaphores of another program. If the two have no others before
    /// these, they have them at the same addresses, so their kernels can write to each other's.
    pub fn buffers_of(mut self, other: &Program) -> Self {
        let Settings { buffers, borrowed, semaphores, .. } = &other.built.settings;
        self.0.buffers.extend(buffers);
        self.0.borrowed.extend(borrowed.iter().cloned());
        self.0.semaphores.extend(semaphores);
        self
    }
}

fn tile_rows(tensor: &Tensor) -> u32 {
    if let Layout::ShortTile(rows) = tensor.layout() { rows } else { 32 }
}

fn check_over(buffer: &BufferSpec, tensor: &Tensor, shard_bytes: usize) -> Result<(), String> {
    let (BufferSpec { index, format, tile_rows: rows, .. }, theirs) = (buffer, tensor.format());
    if *format != theirs {
        Err(format!(
            "buffer {index} is {format}, and lies over a tensor of {theirs}; give both one format"
        ))
    } else if tensor.layout() != Layout::Row && *rows != tile_rows(tensor) {
        Err(format!(
            "buffer {index} has tiles of {rows} rows, and lies over tiles of {}; give both one height",
            tile_rows(tensor)
        ))
    } else if buffer.bytes() > shard_bytes as u64 {
        Err(format!(
            "buffer {index} has {} bytes, and lies over a shard of {shard_bytes}; give it at most {}",
            buffer.bytes(),
            text::count(shard_bytes / buffer.page_bytes as usize, "page")
        ))
    } else {
        Ok(())
    }
}

impl Settings {
    /// Each buffer, with its place. The error says what is wrong.
    pub(super) fn buffer_specs(&self) -> Result<Vec<BufferSpec>, String> {
        let mut all = self.buffers.iter().map(|it| it.spec()).collect::<Result<Vec<_>, _>>()?;
        for (count, (index, borrowed)) in self.borrowed.iter().enumerate() {
            if self.borrowed[..count].iter().any(|(earlier, _)| earlier == index) {
                return Err(format!("buffer {index} is given two places in memory; keep one"));
            }
            let Borrowed::Tensor(tensor) = borrowed else { continue };
            let shards = tensor.shards().ok_or_else(|| {
                format!("buffer {index} lies over {tensor:?}, which has no shards; shard it by height, width or block")
            })?;
            if all.iter().all(|buffer| buffer.index != *index) {
                let buffer = Buffer::tiles(*index, shards.pages(), tensor.format());
                let buffer =
                    buffer.tile_rows(tile_rows(tensor)).page_bytes(tensor.aligned_page_bytes());
                all.push(buffer.spec()?);
            }
            for buffer in all.iter_mut().filter(|buffer| buffer.index == *index) {
                check_over(buffer, tensor, shards.bytes())?;
                buffer.place = BufferPlace::Tensor { address: tensor.address() };
            }
        }
        for (index, borrowed) in &self.borrowed {
            let &Borrowed::Buffer(other) = borrowed else { continue };
            if all.iter().all(|buffer| buffer.index != *index) {
                return Err(format!(
                    "buffer {index} is to share memory, and is not declared; declare it"
                ));
            }
            let shares =
                |(it, how): &(u32, Borrowed)| *it == other && matches!(how, Borrowed::Buffer(_));
            let owner =
                all.iter().find(|it| it.index == other && !self.borrowed.iter().any(shares));
            let &owner = owner.ok_or_else(|| {
                format!("buffer {index} shares the memory of buffer {other}, which is missing or shares memory itself; name a buffer that has its own")
            })?;
            for buffer in all.iter_mut().filter(|buffer| buffer.index == *index) {
                let (own, room) = (buffer.bytes(), owner.bytes());
                if own > room {
                    return Err(format!(
                        "buffer {index} has {own} bytes, and shares the {room} of buffer {other}; \
                         make that the larger"
                    ));
                }
                buffer.place = match owner.place {
                    BufferPlace::Own => BufferPlace::Buffer { index: other },
                    over_a_tensor => over_a_tensor,
                };
            }
        }
        Ok(all)
    }

    /// The tensors that buffers lie over, each with its buffer.
    pub(super) fn tensors_under_buffers(&self) -> impl Iterator<Item = (u32, &Tensor)> {
        self.borrowed.iter().filter_map(|(index, borrowed)| match borrowed {
            Borrowed::Tensor(tensor) => Some((*index, tensor)),
            Borrowed::Buffer(_) => None,
        })
    }
}

/// Refuses a buffer over a tensor on a core that has no shard of it.
pub(super) fn check_cores(index: u32, tensor: &Tensor, cores: &[u32]) -> Result<(), String> {
    let holders = tensor.shards().map_or(&[][..], |shards| shards.cores());
    let Some(stray) = cores.iter().find(|&&core| !holders.contains(&(core as usize))) else {
        return Ok(());
    };
    let mut holders = Vec::from_iter(holders.iter().map(|&core| core as u32));
    let mut cores = cores.to_vec();
    holders.sort_unstable();
    cores.sort_unstable();
    Err(format!(
        "it runs on {}, and buffer {index} lies over a tensor that is sharded over {}, so core \
         {stray} has no shard; run it on the tensor's cores",
        text::cores(&cores),
        text::cores(&holders)
    ))
}

//! A program's image: the arguments, semaphores, buffer settings and code that a core starts from.
//!
//! The firmware finds each part at an offset from one address in its launch message, and the code is
//! position-independent. So a copy of the image runs anywhere in L1.

use std::ops::Range;

use komorebi_device::{CodeSize, DeviceError, Kernel, ProgramSpec};
use tt_metal_sys as sys;

use crate::{
    chip::{Chip, Core, Failure, Info, Launch, Memory},
    placement::Placement,
};

pub(crate) struct Image {
    pub cores: Range<u32>,
    launch: Launch,
    /// What comes before the code, for each core.
    heads: Vec<Vec<u8>>,
    code: Vec<u8>,
}

impl Image {
    /// Has tt-metal write the chip's compiled program to its cores, and reads it back.
    pub fn stage(
        chip: &mut Chip,
        placement: &Placement,
        program: &ProgramSpec,
    ) -> Result<Self, DeviceError> {
        chip.stage()?;
        let first = placement.core(program.cores.start)?;
        let (launch, &Info { image_start, l1_start, .. }) = (chip.read_launch(first)?, chip.info());
        let Launch { code_offset, image_bytes, .. } = launch;
        let address = launch.words[launch.address_word as usize];
        if address != image_start || code_offset >= image_bytes || image_bytes > l1_start - address
        {
            return Err(Failure(format!(
                "it put `{}` in {image_bytes} bytes at {address:#x}, but its firmware's headers give \
                 {image_start:#x} to {l1_start:#x}; install both from one release",
                program.name
            ))
            .into());
        }
        let mut read = |core, part: Range<u32>| {
            let mut bytes = vec![0; part.len()];
            chip.read(Memory::Images(core), (address + part.start).into(), &mut bytes)
                .map(|()| bytes)
        };
        let code = read(first, code_offset..image_bytes.next_multiple_of(4))?;
        let cores = placement.cores(program.cores.clone())?;
        let heads = cores.into_iter().map(|core| read(core, 0..code_offset));
        Ok(Self {
            cores: program.cores.clone(),
            launch,
            heads: heads.collect::<Result<_, _>>()?,
            code,
        })
    }

    pub fn bytes(&self) -> u32 {
        self.launch.image_bytes
    }

    pub fn semaphore_offset(&self) -> u32 {
        self.launch.semaphore_offset
    }

    pub fn size(&self, program: &ProgramSpec, info: &Info) -> CodeSize {
        let bytes = |kernel| self.launch.code_bytes[processor(kernel) as usize];
        CodeSize {
            program: program.name.clone(),
            kernels: program.kernels.iter().map(|it| (it.kernel, bytes(it.kernel))).collect(),
            bytes: self.bytes(),
            limit: info.l1_start - info.image_start,
        }
    }

    /// The launch message for a copy at `address`.
    pub fn launch_at(&self, address: u32) -> Launch {
        let mut launch = self.launch;
        launch.words[launch.address_word as usize] = address;
        launch
    }

    /// Writes a copy at `address` on each of `cores`, which are the program's.
    pub fn write(&self, chip: &mut Chip, cores: &[Core], address: u32) -> Result<(), DeviceError> {
        cores.iter().zip(&self.heads).try_for_each(|(&core, head)| {
            chip.write(Memory::Images(core), address.into(), &[&head[..], &self.code].concat())
        })
    }
}

/// The processor that runs a kernel.
pub(crate) fn processor(kernel: Kernel) -> sys::ttm_processor {
    match kernel {
        Kernel::Reader => sys::TTM_MOVER_0,
        Kernel::Compute => sys::TTM_COMPUTE,
        Kernel::Writer => sys::TTM_MOVER_1,
    }
}

//! Loads private copies of a kernel, so that each core has its own statics.
//!
//! `dlopen` would need a file and a descriptor for each of 360 copies, and would run constructors
//! at once, outside the kernel's fiber. The host has already parsed the shared object.

use std::{io, ptr, slice};

use super::{
    Context, arch,
    os::{self, PAGE, Region},
};
use crate::protocol::{ABORTS, Image, layout::L1_BYTES};

/// The worker's functions that kernels call.
pub struct Services {
    /// The address of the one with this name.
    pub address: fn(&str) -> Option<usize>,
    /// Called when `kernel_main` has returned. It never returns.
    pub finish: unsafe extern "C" fn(*mut Context),
}

/// A kernel whose imports have been resolved.
#[derive(Debug)]
pub struct LinkedImage {
    image: Image,
    finish: unsafe extern "C" fn(*mut Context),
}

/// One copy of a [`LinkedImage`] in memory.
pub(super) struct LoadedImage {
    pub region: Region,
    pub context: *mut Context,
    pub constructors: *const [extern "C" fn()],
    pub finish: unsafe extern "C" fn(*mut Context),
}

/// Adds to the word at an offset, which [`LinkedImage::new`] has checked.
fn relocate(memory: &mut [u8], offset: usize, address: usize) {
    let word = memory[offset..].first_chunk_mut().expect("the offset lies in the content");
    *word = usize::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
}

impl LinkedImage {
    /// The error completes "the kernel cannot be loaded: ...".
    pub fn new(mut image: Image, services: &Services) -> Result<Self, String> {
        let content = image.content.0.len();
        let context = image.context.saturating_add(size_of::<Context>());
        let mut offsets = image.relative.iter().chain(image.imports.iter().map(|it| &it.offset));
        if content.max(image.constructors.end).max(image.code.end).max(context) > image.bytes
            || offsets.any(|offset| offset.saturating_add(8) > content)
        {
            return Err("its image is damaged".into());
        }
        for import in &image.imports {
            let address = match &*import.name {
                // The C library's own frames would hide the kernel's, and `exit` would end us.
                name if ABORTS.contains(&name) => (arch::trap as *const ()).addr(),
                name => (services.address)(name).unwrap_or_else(|| os::library_symbol(name)),
            };
            relocate(&mut image.content.0, import.offset, address);
        }
        Ok(Self { image, finish: services.finish })
    }

    /// What the host found out about it.
    pub fn facts(&self) -> &Image {
        &self.image
    }

    pub(super) fn load(&self) -> io::Result<LoadedImage> {
        let Image { bytes, code, constructors, context, .. } = &self.image;
        let region = Region::private_above(bytes.next_multiple_of(PAGE), L1_BYTES)?;
        let start = region.start();
        // SAFETY: the region is new, writable, and as long as the image.
        unsafe { self.copy_to(start, 0) };
        region.make_executable(code.start / PAGE * PAGE..code.end.next_multiple_of(PAGE))?;
        let first = start.wrapping_add(constructors.start).cast();
        let constructors = ptr::slice_from_raw_parts(first, constructors.len() / 8);
        let context = start.wrapping_add(*context).cast();
        Ok(LoadedImage { region, context, constructors, finish: self.finish })
    }

    /// Gives a copy of this image, whose kernel is not running, the first values of its globals.
    pub(super) fn reset(&self, copy: &LoadedImage) {
        let Image { content, bytes, code, .. } = &self.image;
        let (start, data) = (copy.region.start(), code.end.next_multiple_of(PAGE));
        assert_eq!(copy.region.addresses().len(), bytes.next_multiple_of(PAGE));
        let zeroed = data.max(content.0.len()).min(*bytes);
        // SAFETY: the region is as long as the image, and writable after its code. No reference
        // into it exists while its kernel is not running.
        unsafe {
            self.copy_to(start, data);
            start.add(zeroed).write_bytes(0, bytes - zeroed);
        }
    }

    /// Copies the content from offset `from` on into the copy that begins at `start`.
    ///
    /// # Safety
    /// That part of the copy must be writable, and not borrowed.
    unsafe fn copy_to(&self, start: *mut u8, from: usize) {
        let Image { content, relative, .. } = &self.image;
        let Some(content) = content.0.get(from..) else { return };
        // SAFETY: as the caller promises.
        let memory = unsafe { slice::from_raw_parts_mut(start.add(from), content.len()) };
        memory.copy_from_slice(content);
        let offsets = relative.iter().filter_map(|offset| offset.checked_sub(from));
        offsets.for_each(|offset| relocate(memory, offset, start.addr()));
    }
}

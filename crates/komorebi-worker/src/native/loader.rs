//! Loads private copies of a kernel, so that its statics are per core.
//!
//! `dlopen` would need a file and a descriptor for each of 360 copies, and would run constructors
//! at once, outside the kernel's fiber. The host has read the shared object and laid it out.

use std::{ffi::CString, slice, sync::OnceLock};

use super::{entry, fiber::Context, mapping::Region, sys};
use crate::protocol;

/// A kernel whose imports have been resolved.
#[derive(Debug)]
pub struct Image(protocol::Image);

/// One loaded copy of an [`Image`].
#[derive(Debug)]
pub(super) struct Library {
    pub region: Region,
    pub context: *mut u8,
    pub constructors: *const [extern "C" fn()],
}

/// Adds to the word at a place, which [`Image::resolve`] has checked.
fn add(memory: &mut [u8], place: usize, address: usize) {
    let word = memory[place..].first_chunk_mut().expect("the place lies in the content");
    *word = usize::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
}

impl Image {
    /// The error completes "the kernel cannot be loaded: ...".
    pub fn resolve(mut image: protocol::Image) -> Result<Self, String> {
        let content = image.content.0.len();
        let context = image.context.saturating_add(size_of::<Context>());
        let mut places = image.relative.iter().chain(image.imports.iter().map(|it| &it.place));
        if content.max(image.constructors.end).max(image.code.end).max(context) > image.bytes
            || places.any(|place| place.saturating_add(8) > content)
        {
            return Err("its image is damaged".into());
        }
        for import in &image.imports {
            add(&mut image.content.0, import.place, address_of(&import.name));
        }
        Ok(Self(image))
    }

    /// What the host found out about it.
    pub fn facts(&self) -> &protocol::Image {
        &self.0
    }

    pub(super) fn load(&self) -> std::io::Result<Library> {
        let protocol::Image { content, bytes, code, relative, constructors, context, .. } = &self.0;
        let region = Region::private(bytes.next_multiple_of(sys::PAGE))?;
        let start = region.start();
        // SAFETY: the region is new, writable, and at least as long as the content.
        let memory = unsafe { slice::from_raw_parts_mut(start, content.0.len()) };
        memory.copy_from_slice(&content.0);
        relative.iter().for_each(|&place| add(memory, place, start.addr()));
        let pages = code.start / sys::PAGE * sys::PAGE..code.end.next_multiple_of(sys::PAGE);
        region.protect(pages, sys::PROT_READ | sys::PROT_EXEC)?;
        let first = start.wrapping_add(constructors.start).cast();
        let constructors = std::ptr::slice_from_raw_parts(first, constructors.len() / 8);
        Ok(Library { context: start.wrapping_add(*context), constructors, region })
    }
}

/// A service of the worker, or else a function of libm or libc. The link has refused other names,
/// unless they are weak, and those are null.
fn address_of(name: &str) -> usize {
    static LIBM: OnceLock<usize> = OnceLock::new();
    // A kernel that ends its process has crashed, as far as its core is concerned.
    if protocol::ABORTS.contains(&name) {
        return (super::signals::trap as *const ()).addr();
    }
    entry::service(name.as_bytes()).unwrap_or_else(|| {
        let name = CString::new(name).unwrap_or_default();
        // SAFETY: both names end in a zero byte, and libm's start-up code is harmless.
        unsafe {
            let open = || sys::dlopen(c"libm.so.6".as_ptr(), sys::RTLD_NOW) as usize;
            sys::dlsym(*LIBM.get_or_init(open) as *mut _, name.as_ptr()).addr()
        }
    })
}

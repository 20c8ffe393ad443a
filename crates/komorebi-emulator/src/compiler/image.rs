//! Reads a compiled kernel's shared object, and lays it out as the worker loads it.

use komorebi_device::demangle;
use komorebi_worker::protocol::{Blob, Image, Import};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable,
    RelocationFlags, RelocationTarget, SectionKind, SymbolKind, read::elf::ElfFile64,
};

use super::toolchain::{HOST, Relocation};

/// More than any core could hold, and little enough that 360 copies fit in memory.
const MAX_BYTES: u64 = 16 << 20;

/// Sections that are writable only for the loader.
const RELOCATED: [&str; 3] = [".got", ".got.plt", ".data.rel.ro"];

fn damaged<E>(_: E) -> String {
    "its image is damaged".into()
}

/// The names that a shared object takes from the C library's maths functions.
pub fn maths_imports(bytes: &[u8]) -> Vec<String> {
    let Ok(file) = ElfFile64::<LittleEndian>::parse(bytes) else { return Vec::new() };
    let imports = file.imports().into_iter().flatten().flatten();
    let maths =
        imports.filter(|import| import.library().starts_with(HOST.maths_library.as_bytes()));
    let names = maths.filter_map(|import| import.name().into_name());
    names.map(|name| String::from_utf8_lossy(name).into_owned()).collect()
}

/// The error completes "the kernel cannot be loaded: ...".
pub fn parse(bytes: &[u8]) -> Result<Image, String> {
    let file = ElfFile64::<LittleEndian>::parse(bytes).ok();
    let file = file.filter(|file| file.architecture() == HOST.architecture);
    let file = file.ok_or_else(|| format!("the C++ compiler did not make {} code", HOST.name))?;
    if file
        .sections()
        .any(|it| matches!(it.kind(), SectionKind::Tls | SectionKind::UninitializedTls))
    {
        return Err("a core has no `thread_local`; use a plain static".into());
    }
    let (mut content, mut end, mut code) = (Vec::new(), 0, 0..0);
    for segment in file.segments() {
        if segment.address().saturating_add(segment.size()) > MAX_BYTES {
            return Err("its code and globals take over 16 MiB; a core has 8 KiB for globals, so \
                        keep data in a buffer or a tensor"
                .into());
        }
        let (start, stored) = (segment.address() as usize, segment.data().map_err(damaged)?);
        content.resize(content.len().max(start + stored.len()), 0);
        content[start..start + stored.len()].copy_from_slice(stored);
        end = end.max(start + segment.size() as usize);
        if segment.permissions().executable() {
            code = start..start + segment.size() as usize;
        }
    }

    let (mut relative, mut imports) = (Vec::new(), Vec::new());
    for (place, relocation) in file.dynamic_relocations().into_iter().flatten() {
        let (place, mut value) = (place as usize, relocation.addend() as u64);
        let RelocationFlags::Elf { r_type } = relocation.flags() else { continue };
        match (
            (HOST.relocation)(relocation.flags()),
            relocation.target(),
            file.dynamic_symbol_table(),
        ) {
            (Relocation::Ignored, ..) => continue,
            (Relocation::Relative, ..) => relative.push(place),
            (Relocation::Symbol, RelocationTarget::Symbol(index), Some(symbols)) => {
                let symbol = symbols.symbol_by_index(index).map_err(damaged)?;
                if symbol.is_undefined() {
                    let name = symbol.name().map_err(damaged)?.into();
                    imports.push(Import { offset: place, name, weak: symbol.is_weak() });
                } else {
                    value = value.wrapping_add(symbol.address());
                    relative.push(place);
                }
            }
            _ => return Err(format!("it needs relocation {r_type:?}, which a core does not have")),
        }
        let word = content.get_mut(place..).and_then(<[u8]>::first_chunk_mut);
        *word.ok_or_else(|| damaged(()))? = value.to_le_bytes();
    }

    let is_ours = |name: &str| {
        ["km_entry", "km_context"].contains(&name)
            || name.starts_with("__")
            || name.contains("2km8emulator")
    };
    let globals = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data);
    let globals = globals.filter_map(|symbol| Some((symbol.size() as usize, symbol.name().ok()?)));
    let globals: Vec<_> = globals.filter(|(_, name)| !is_ours(name)).collect();
    let (largest_global_bytes, largest_global) = globals.iter().max().copied().unwrap_or_default();
    let constructors = file.section_by_name(".init_array");
    Ok(Image {
        content: Blob(content),
        bytes: end,
        code,
        relative,
        imports,
        constructors: constructors
            .map_or(0..0, |it| it.address() as usize..(it.address() + it.size()) as usize),
        // The link makes the entry the address of the kernel's `km_entry`.
        entry: file.entry() as usize,
        has_statics: file.sections().any(|section| {
            let writable =
                matches!(section.kind(), SectionKind::Data | SectionKind::UninitializedData);
            writable
                && section.size() > 0
                && !section.name().is_ok_and(|it| RELOCATED.contains(&it))
        }),
        global_bytes: globals.iter().map(|(bytes, _)| bytes).sum(),
        largest_global: demangle(largest_global),
        largest_global_bytes,
        unhooked_access: false,
    })
}

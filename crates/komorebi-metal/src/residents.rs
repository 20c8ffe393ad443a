//! Keeps the programs that share cores in L1, so that a core can go from one to another by itself.
//!
//! tt-metal's room for a program starts with a table, which has the address of each program's entry.
//! An entry is a header, which `switch_to` in `include/komorebi/target.hpp` reads, and then the
//! image. Entries fill the rest of that room first, and then free L1 that the SDK has set aside. A
//! program's entry has the same address on all its cores, since kernels assume that of semaphores.

use std::{collections::BTreeMap, ops::Range};

use komorebi_device::{DeviceError, ProgramSpec};

use crate::{
    chip::{Chip, Info, Memory},
    image::Image,
    placement::Placement,
};

/// A command has a byte for its program.
const TABLE_WORDS: usize = 256;
/// The semaphores' address, their count and 16 initial values, and then the launch message, of at
/// most 64 words.
const HEADER_BYTES: u32 = 384;
const ALIGN: u32 = 64;

/// The programs of a launch that share cores, each with its place.
pub(crate) struct Residents<'a>(Vec<Resident<'a>>);

struct Resident<'a> {
    number: usize,
    program: &'a ProgramSpec,
    image: Image,
    entry: u32,
}

/// The part of tt-metal's room that the table leaves.
fn own_room(info: &Info) -> Range<u32> {
    (info.image_start + 4 * TABLE_WORDS as u32).next_multiple_of(ALIGN)..info.l1_start
}

/// Gives each entry the lowest offsets that are free on all its cores. Offsets below `own` are in
/// tt-metal's room and the others in free L1, so no entry crosses `own`.
fn pack(entries: &[(Range<u32>, u32)], own: u32) -> Vec<Range<u32>> {
    let overlap = |a: &Range<u32>, b: &Range<u32>| a.start < b.end && b.start < a.end;
    let mut places: Vec<Range<u32>> = Vec::new();
    for (cores, bytes) in entries {
        let neighbours = entries.iter().zip(&places).filter(|((it, _), _)| overlap(it, cores));
        let mut taken: Vec<_> = neighbours.map(|(_, place)| place.clone()).collect();
        taken.push(own..own);
        taken.sort_by_key(|place| (place.start, place.end));
        let start = taken.iter().fold(0, |start, place| {
            if overlap(&(start..start + bytes), place) { place.end } else { start }
        });
        places.push(start..start + bytes);
    }
    places
}

/// The offsets of the images' entries, and how much free L1 they reach into.
fn offsets(images: &[Image], info: &Info) -> (Vec<Range<u32>>, u32) {
    let entry = |it: &Image| (it.cores.clone(), HEADER_BYTES + it.bytes().next_multiple_of(ALIGN));
    let own = own_room(info).len() as u32;
    let places = pack(&Vec::from_iter(images.iter().map(entry)), own);
    let end = places.iter().map(|place| place.end).fold(own, u32::max);
    (places, end - own)
}

/// The bytes of free L1 that these images need on every core.
pub(crate) fn free_l1_needed(images: &[Image], info: &Info) -> u32 {
    offsets(images, info).1
}

impl<'a> Residents<'a> {
    /// `programs` come with their numbers in the launch, and `room` is free on every core.
    pub fn place(
        programs: &[(usize, &'a ProgramSpec)],
        images: Vec<Image>,
        room: Range<u32>,
        info: &Info,
    ) -> Result<Self, DeviceError> {
        let ((places, needed), own) = (offsets(&images, info), own_room(info));
        if needed as usize > room.len() {
            let what = format!(
                "programs that share cores and whose code needs {needed} bytes of free L1, where {} \
                 were set aside for it; if a kernel changed during the load, load again",
                room.len()
            );
            return Err(DeviceError::Unsupported { what });
        }
        let resident = |((&(number, program), image), place): ((_, _), Range<u32>)| {
            let beyond = place.start.checked_sub(own.len() as u32);
            let entry = beyond.map_or(own.start + place.start, |offset| room.start + offset);
            Resident { number, program, image, entry }
        };
        Ok(Self(programs.iter().zip(images).zip(places).map(resident).collect()))
    }

    /// Each core that has one of the programs, with the first that it has.
    fn firsts(&self) -> BTreeMap<u32, &Resident<'a>> {
        let all = self.0.iter().rev();
        all.flat_map(|it| it.program.cores.clone().map(move |core| (core, it))).collect()
    }

    /// Writes the table and the entries. Staging another program on these cores would undo that.
    pub fn write(&self, chip: &mut Chip, placement: &Placement) -> Result<(), DeviceError> {
        let mut table = [0; TABLE_WORDS];
        for resident in &self.0 {
            let Resident { number, program, image, entry } = resident;
            let (cores, header) = (placement.cores(program.cores.clone())?, resident.header());
            for &core in &cores {
                chip.write(Memory::Images(core), (*entry).into(), &header)?;
            }
            image.write(chip, &cores, entry + HEADER_BYTES)?;
            table[*number] = *entry;
        }
        let (table, address) = (bytes(&table), chip.info().image_start.into());
        for core in placement.cores(self.firsts().into_keys())? {
            chip.write(Memory::Images(core), address, &table)?;
            // A read waits for the writes before it, and kernels may reach another core at once.
            chip.read(Memory::Images(core), address, &mut [0; 4])?;
        }
        Ok(())
    }

    /// Starts each core in the first program that has it.
    pub fn start(&self, chip: &mut Chip, placement: &Placement) -> Result<(), DeviceError> {
        self.firsts().into_iter().try_for_each(|(core, Resident { image, entry, .. })| {
            Ok(chip.start_core(placement.core(core)?, &image.launch_at(entry + HEADER_BYTES))?)
        })
    }
}

impl Resident<'_> {
    fn header(&self) -> Vec<u8> {
        let (address, semaphores) = (self.entry + HEADER_BYTES, &self.program.semaphores);
        let launch = self.image.launch_at(address);
        let mut words = vec![address + self.image.semaphore_offset(), semaphores.len() as u32];
        words.extend(semaphores);
        words.resize(2 + ProgramSpec::MAX_SEMAPHORES, 0);
        words.extend(&launch.words[..launch.word_count as usize]);
        bytes(&words)
    }
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_share_offsets_only_on_disjoint_cores_and_none_crosses_into_free_l1() {
        let entries =
            [(0..4, 40), (0..2, 30), (2..4, 50), (1..3, 20), (0..1, 30), (0..4, 20), (3..4, 10)];
        assert_eq!(
            pack(&entries, 100),
            [0..40, 40..70, 40..90, 100..120, 70..100, 120..140, 90..100]
        );
    }
}

//! What the [`Device`] trait promises.

use std::{fs, path::Path, time::Duration};

use komorebi_device::{Device, DeviceError, Kernel, ProgramSpec, Timeout, Until, Waited};

use crate::{
    launch::{Random, TIMEOUT, kernel, kernels, on_core, run_to_end},
    target,
};

fn bytes(random: &mut Random, count: u32) -> Vec<u8> {
    (0..count).map(|_| random.below(256) as u8).collect()
}

#[test]
fn memories_keep_what_is_written_to_any_part_and_nothing_beside_it() {
    let (device, mut random) = (target::device(), Random(5));
    let mut tensors = [(19, 100), (3, 2048), (1, 1), (9, 70_001)].map(|(pages, page_bytes)| {
        let place = device.allocate(pages, page_bytes).unwrap();
        let content = bytes(&mut random, pages * page_bytes);
        device.write_dram(&place, 0, &content).unwrap();
        (place, content)
    });
    for (place, content) in &mut tensors {
        let first = random.below(place.pages);
        let count = 1 + random.below(place.pages - first);
        let part = bytes(&mut random, count * place.page_bytes);
        device.write_dram(place, first, &part).unwrap();
        content[(first * place.page_bytes) as usize..][..part.len()].copy_from_slice(&part);
    }
    for (place, content) in &tensors {
        for first in [0, place.pages / 2] {
            let wanted = &content[(first * place.page_bytes) as usize..];
            let mut got = vec![0; wanted.len()];
            device.read_dram(place, first, &mut got).unwrap();
            assert!(got == wanted, "{place:?} from page {first}");
        }
    }

    let description = device.describe();
    let (cores, address) = (0..=description.dispatcher(), description.l1.end - 16);
    for core in cores.clone() {
        device.write_l1(core, address, &[0xEE; 16]).unwrap();
        device.write_l1(core, address, &[core as u8; 7]).unwrap();
    }
    for core in cores {
        let mut got = [0; 9];
        device.read_l1(core, address, &mut got).unwrap();
        assert_eq!(got[..], [[core as u8; 7].as_slice(), &[0xEE; 2]].concat());
    }
    let error = device.allocate(u32::MAX, 4096).unwrap_err();
    assert!(matches!(error, DeviceError::OutOfDram { .. }), "{error}");
}

/// `word.cpp` on core 0. It stores 4,303 and the constant of `value.h` in `folder`.
fn word_program(device: &dyn Device, folder: &Path) -> [ProgramSpec; 1] {
    let mut spec = kernel(Kernel::Writer, kernels("device/word.cpp"), vec![word_address(device)]);
    spec.include_dirs.push(folder.to_owned());
    spec.defines.push(("DEFINED".into(), "(sizeof(\"'; $(x) `\") - 10 + 4000)".into()));
    spec.compile_args = vec![300];
    [ProgramSpec { semaphores: vec![7, 3], ..on_core(0, vec![spec]) }]
}

fn word_address(device: &dyn Device) -> u32 {
    device.describe().l1.end - 64
}

fn read_word(device: &dyn Device) -> u32 {
    let mut word = [0; 4];
    device.read_l1(0, word_address(device), &mut word).unwrap();
    u32::from_le_bytes(word)
}

#[test]
fn an_edited_header_never_runs_stale_and_a_broken_one_gives_its_diagnostics() {
    let (device, folder) = (target::device(), tempfile::tempdir().unwrap());
    let folder = folder.path().join("a 'folder' $(with) spaces");
    fs::create_dir(&folder).unwrap();
    let edit = |value| {
        fs::write(folder.join("value.h"), format!("\nconstexpr unsigned kValue = {value};"))
            .unwrap();
    };
    let program = word_program(&*device, &folder);
    device.write_l1(0, word_address(&*device), &[0; 16]).unwrap();

    edit("10");
    run_to_end(&*device, &program);
    assert_eq!(read_word(&*device), 4313);
    edit("kNoSuchName");
    for _ in 0..2 {
        let error = device.launch(&program).unwrap_err();
        let DeviceError::Compile { kernel: Kernel::Writer, path, message } = &error else {
            panic!("{error}");
        };
        assert!(path.ends_with("word.cpp"), "{error}");
        assert!(message.contains("value.h:2:") && message.contains("kNoSuchName"), "{error}");
    }
    edit("20");
    run_to_end(&*device, &program);
    assert_eq!(read_word(&*device), 4323);
}

#[test]
fn a_launch_that_never_returns_can_be_ended_and_memory_survives() {
    let (device, folder) = (target::device(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("value.h"), "constexpr unsigned kValue = 0;").unwrap();
    let (program, address) = (word_program(&*device, folder.path()), word_address(&*device));
    let (place, content) = (device.allocate(9, 64).unwrap(), bytes(&mut Random(6), 9 * 64));
    device.write_dram(&place, 0, &content).unwrap();

    device.write_l1(0, address, &[0, 0, 0, 0, 1, 0, 0, 0]).unwrap();
    device.launch(&program).unwrap_or_else(|error| panic!("{error}"));
    let stored = Until::Word { core: 0, address, reaches: 4303 };
    assert_eq!(device.wait(stored, TIMEOUT).unwrap(), Waited::Done);
    let briefly = Timeout { wall: Duration::from_millis(200), ..TIMEOUT };
    assert_ne!(device.wait(Until::Returned, briefly).unwrap(), Waited::Done);
    device.finish().unwrap();

    let mut got = vec![0; content.len()];
    device.read_dram(&place, 0, &mut got).unwrap();
    assert!(got == content);
    assert_eq!(read_word(&*device), 4303);
    device.write_l1(0, address, &[0; 8]).unwrap();
    run_to_end(&*device, &program);
    assert_eq!(read_word(&*device), 4303);
}

//! Finds the cards or the simulator that tt-metal will open, and whether another process has them.

use std::{
    env,
    fs::{self, File, TryLockError},
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use komorebi_device::{ChipLock, DeviceError};

/// How long another process gets to finish closing the hardware.
const GRACE: Duration = Duration::from_secs(2);

/// The bits of a robust mutex's first word that hold its owner's thread id. The kernel clears them
/// when the owner dies.
const FUTEX_TID_MASK: u32 = 0x3FFF_FFFF;

#[derive(Debug, PartialEq)]
pub(crate) enum Hardware {
    /// What `TT_METAL_SIMULATOR` names.
    Simulator(PathBuf),
    /// The numbers in `/dev/tenstorrent` of the cards that tt-metal takes.
    Cards(Vec<u32>),
}

fn unavailable(reason: impl Into<String>) -> DeviceError {
    DeviceError::Unavailable { reason: reason.into() }
}

impl Hardware {
    pub fn find() -> Result<Self, DeviceError> {
        let Some(simulator) = env::var_os("TT_METAL_SIMULATOR").map(PathBuf::from) else {
            return Self::cards("/".as_ref(), env::var("TT_VISIBLE_DEVICES").ok().as_deref());
        };
        let is_library = simulator.extension().is_some_and(|ending| ending == "so");
        if simulator.join("run.sh").is_file() || is_library && simulator.is_file() {
            return Ok(Self::Simulator(simulator));
        }
        Err(unavailable(format!(
            "TT_METAL_SIMULATOR names `{}`, which is neither a folder with a run.sh nor a \
             simulator's library; unset it to use a card, or let `scripts/with-metal-simulator` \
             set it",
            simulator.display()
        )))
    }

    /// `visible` lists PCI addresses, or places in the order of those addresses.
    fn cards(system: &Path, visible: Option<&str>) -> Result<Self, DeviceError> {
        let nodes = fs::read_dir(system.join("dev/tenstorrent")).into_iter().flatten().flatten();
        let address = |number| {
            let device = format!("sys/class/tenstorrent/tenstorrent!{number}/device");
            let device = fs::read_link(system.join(device)).unwrap_or_default();
            device.file_name().unwrap_or_default().to_string_lossy().into_owned()
        };
        let numbers = nodes.filter_map(|node| node.file_name().to_str()?.parse::<u32>().ok());
        let mut cards: Vec<_> = numbers.map(|number| (address(number), number)).collect();
        cards.sort();
        if cards.is_empty() {
            return Err(unavailable(
                "there is no Tenstorrent card in /dev/tenstorrent and no simulator; install a \
                 Blackhole card and its driver (tt-kmd), or run under \
                 `scripts/with-metal-simulator`, which installs a simulator",
            ));
        }
        let is_visible = |place: usize, address: &str| {
            let names = |item: &str| {
                item.parse()
                    .map_or(item.contains(':') && address.contains(item), |n: usize| n == place)
            };
            visible.is_none_or(|list| list.split(',').map(str::trim).any(names))
        };
        let taken = cards.iter().enumerate().filter(|(place, card)| is_visible(*place, &card.0));
        Ok(Self::Cards(taken.map(|(_, card)| card.1).collect()))
    }

    /// Waits for the other threads of this process. tt-metal would wait for another process for
    /// ever and in silence, so that is an error.
    pub fn take(&self) -> Result<ChipLock, DeviceError> {
        let (lock, started) = (ChipLock::take("the metal target".into())?, Instant::now());
        while let Some(reason) = self.other_user("/".as_ref()) {
            if started.elapsed() >= GRACE {
                return Err(unavailable(reason));
            }
            thread::sleep(GRACE / 20);
        }
        // The driver locks each card itself.
        if let Self::Simulator(path) = self { lock.and_file(path) } else { Ok(lock) }
    }

    /// If another process has the hardware, a message that says so.
    fn other_user(&self, system: &Path) -> Option<String> {
        match self {
            Self::Simulator(path) => {
                let probe = File::open(path).ok()?;
                let taken = matches!(probe.try_lock(), Err(TryLockError::WouldBlock));
                let _ = probe.unlock();
                taken.then(|| {
                    "the simulator is in use by another process; wait for it to end, or run each \
                     program under its own `scripts/with-metal-simulator`"
                        .to_owned()
                })
            }
            // Tenstorrent's driver library keeps a robust mutex at the start of this file.
            Self::Cards(numbers) => numbers.iter().find_map(|number| {
                let lock = format!("dev/shm/TT_UMD_LOCK.CHIP_IN_USE_{number}_PCIe");
                let word = *fs::read(system.join(lock)).ok()?.first_chunk()?;
                let thread = u32::from_ne_bytes(word) & FUTEX_TID_MASK;
                (thread != 0).then(|| {
                    format!(
                        "the card /dev/tenstorrent/{number} is in use by the process of thread \
                         {thread}; wait for it to end, or name another card in TT_VISIBLE_DEVICES"
                    )
                })
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Card 0 has the higher PCI address, and so the second place.
    fn two_cards() -> tempfile::TempDir {
        let system = tempfile::tempdir().unwrap();
        let at = |path: &str| system.path().join(path);
        for folder in ["dev/tenstorrent/by-id", "dev/shm"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        for (number, address) in ["0000:c1:00.0", "0000:01:00.0"].iter().enumerate() {
            fs::write(at(&format!("dev/tenstorrent/{number}")), "").unwrap();
            let class = at(&format!("sys/class/tenstorrent/tenstorrent!{number}"));
            fs::create_dir_all(&class).unwrap();
            std::os::unix::fs::symlink(format!("../../../{address}"), class.join("device"))
                .unwrap();
        }
        system
    }

    #[test]
    fn the_cards_are_those_that_the_user_left_visible() {
        let system = two_cards();
        let cards = |visible| Hardware::cards(system.path(), visible).unwrap();
        assert_eq!(cards(None), Hardware::Cards(vec![1, 0]));
        assert_eq!(cards(Some("0")), Hardware::Cards(vec![1]));
        assert_eq!(cards(Some("7, c1:00.0")), Hardware::Cards(vec![0]));
        let error = Hardware::cards(&system.path().join("dev"), None).unwrap_err();
        assert!(error.to_string().contains("no Tenstorrent card"), "{error}");
    }

    #[test]
    fn a_card_is_in_use_while_the_drivers_mutex_has_a_live_owner() {
        let system = two_cards();
        let user = |word: u32, cards: &[u32]| {
            let lock = system.path().join("dev/shm/TT_UMD_LOCK.CHIP_IN_USE_1_PCIe");
            fs::write(lock, [word.to_ne_bytes(); 14].concat()).unwrap();
            Hardware::Cards(cards.to_vec()).other_user(system.path())
        };
        let (has_waiters, owner_died) = (1 << 31, 1 << 30);
        let said = user(has_waiters | 4321, &[0, 1]).unwrap();
        assert!(said.contains("/dev/tenstorrent/1 is in use") && said.contains("4321"), "{said}");
        assert_eq!([user(4321, &[0]), user(0, &[1]), user(owner_died, &[1])], [None, None, None]);
    }
}

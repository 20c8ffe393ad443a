//! Checks a load's threads and prepares their cores' memory.

use std::{mem::offset_of, sync::Arc};

use bytemuck::Zeroable;
use komorebi_device::{ThreadSpec, X280, X280Core};

use crate::{
    Arg, Error, Kernel, Result, Thread,
    base::{abi, time},
    chip::Chip,
    program::{check_define, numbers},
    values::{args, cores::Cores},
};

/// A thread on one cluster.
#[derive(Clone, Debug)]
pub(crate) struct Placed {
    pub cluster: u32,
    pub until_stopped: bool,
    /// The device's numbers of its cores, and the address of the `km_thread_t` on each.
    pub cores: Vec<u32>,
    pub block: u32,
}

impl Thread {
    fn refuse(&self, problem: impl Into<String>) -> Error {
        Error::Thread { thread: format!("thread `{}`", self.file), problem: problem.into() }
    }

    fn spec(&self, chip: &Chip, block: u32) -> Result<ThreadSpec> {
        self.defines.iter().try_for_each(check_define).map_err(|problem| self.refuse(problem))?;
        // Its files need not have a kernel among them.
        let files = self.files.clone().source(Kernel::Compute, "");
        let files = files.resolve().map_err(|problem| self.refuse(problem))?;
        let runtime = chip.runtime()?;
        let (_, include_dirs) = chip.to_sdk_result(files.on_disk(&runtime.cache))?;
        let source =
            include_dirs.iter().map(|folder| folder.join(&self.file)).find(|path| path.is_file());
        Ok(ThreadSpec {
            clusters: self.clusters.clone(),
            source: source.ok_or_else(|| self.refuse("there is no such file among those given"))?,
            compile_timeout: runtime.compile_timeout,
            include_dirs,
            runtime_dir: runtime.include.clone(),
            defines: self.defines.clone().into_iter().collect(),
            block,
        })
    }

    /// Adds its regions and the cores that it serves to `all`, and its clusters to the mask `taken`.
    fn claim(&self, chip: &Arc<Chip>, all: &mut abi::Thread, taken: &mut u32) -> Result<()> {
        let fresh = |&cluster: &u32| {
            (1..=abi::CLUSTERS).contains(&cluster)
                && std::mem::replace(taken, *taken | 1 << cluster) >> cluster & 1 == 0
        };
        if self.clusters.is_empty() || !self.clusters.iter().all(fresh) {
            return Err(self.refuse(format!(
                "it asks for clusters {:?}; give some of 1, 2 and 3 that no other thread has",
                self.clusters
            )));
        }
        if self.deadline.is_zero() {
            return Err(self.refuse("its deadline is 0; for none, give `Duration::MAX`"));
        }
        if self.regions.len() > abi::THREAD_REGIONS as usize {
            return Err(self.refuse(format!("it has {} regions, and 16 fit", self.regions.len())));
        }
        for (id, tensors) in self.regions.iter().enumerate() {
            if ![1, self.clusters.len()].contains(&tensors.len()) {
                return Err(self.refuse(format!("region {id} needs one tensor for each cluster")));
            }
            for (&cluster, tensor) in self.clusters.iter().zip(tensors.iter().cycle()) {
                if !tensor.belongs_to(chip) {
                    return Err(Error::ForeignTensor { what: format!("region {id} of a thread") });
                } else if tensor.pages() != 1 || tensor.is_in_l1() {
                    return Err(self.refuse(format!(
                        "region {id} is not one page of DRAM; give a tensor of one axis in `Layout::Row`"
                    )));
                }
                let address = tensor.plain_address(&|| format!("region {id} of a thread"))?;
                all.regions[cluster as usize - 1][id] =
                    abi::Region { address, bytes: tensor.page_bytes() as u32 };
            }
        }
        for &(ref cores, cluster, core) in &self.served {
            if !self.clusters.contains(&cluster) || core >= abi::CLUSTER_CORES {
                return Err(self
                    .refuse(format!("it has no core {core} of cluster {cluster} to serve with")));
            }
            let what = || format!("a port of thread `{}`", self.file);
            for tensix in Cores::within(Some(cores), all.args.cores, &what)? {
                if std::mem::replace(&mut all.owners[tensix as usize], cluster << 8 | core) != 0 {
                    return Err(self.refuse(format!("core {tensix} is served twice")));
                }
            }
        }
        Ok(())
    }
}

/// Readies the threads for a launch whose control blocks have been cleared. `kept` gets their
/// arguments, which keep their tensors alive.
pub(crate) fn prepare(
    threads: &[Thread],
    args: abi::Args,
    chip: &Arc<Chip>,
    kept: &mut Vec<Arg>,
) -> Result<(Vec<Placed>, Vec<ThreadSpec>)> {
    if threads.is_empty() {
        return Ok(Default::default());
    }
    let Some(x280) = chip.device.extensions().x280.map(X280::cores) else {
        let what =
            "threads, since it cannot reach an X280 core; use the emulator, or a stream or a \
                    graph"
                .into();
        return Err(Error::Unsupported { target: chip.target, what });
    };
    let at = |cluster: u32, core: u32| -> X280Core {
        x280[((cluster - 1) * abi::CLUSTER_CORES + core) as usize]
    };
    let noc = |core: &X280Core| core.noc.0 | core.noc.1 << 16;
    let mut all = abi::Thread { args, ..abi::Thread::zeroed() };
    all.noc.as_flattened_mut().iter_mut().zip(&x280).for_each(|(word, core)| *word = noc(core));
    let mut taken = 0;
    threads.iter().try_for_each(|thread| thread.claim(chip, &mut all, &mut taken))?;
    for thread in threads.iter().filter(|thread| thread.serve_all) {
        let cores = |&cluster| (0..abi::CLUSTER_CORES).map(move |core| cluster << 8 | core);
        let owners = all.owners.iter_mut().zip(thread.clusters.iter().flat_map(cores).cycle());
        owners.filter(|(owner, _)| **owner == 0).for_each(|(owner, dealt)| *owner = dealt);
    }

    let block = args.mailbox;
    let (mut specs, mut placed) = (Vec::new(), Vec::new());
    for thread in threads {
        specs.push(thread.spec(chip, block)?);
        let what = || format!("thread `{}`", thread.file);
        let words = args::words(&thread.words, abi::THREAD_WORDS as usize, chip, &what)?;
        kept.extend(
            thread.words.iter().cloned().chain(thread.regions.iter().flatten().map(Arg::from)),
        );
        kept.extend(thread.defines.values().flat_map(|value| numbers(value)).map(Arg::from));
        let deadline = time::cycles(thread.deadline);
        let mut own = abi::Thread {
            clusters: thread.clusters.iter().map(|cluster| 1 << cluster).sum(),
            deadline_low: deadline as u32,
            deadline_high: (deadline >> 32) as u32,
            word_count: words.len() as u32,
            ..all
        };
        own.words[..words.len()].copy_from_slice(&words);
        for &cluster in &thread.clusters {
            let cores: Vec<_> =
                (0..abi::CLUSTER_CORES).map(|core| at(cluster, core).number).collect();
            for (core, &number) in (0..).zip(&cores) {
                let mut bytes = bytemuck::bytes_of(&abi::Thread { cluster, core, ..own }).to_vec();
                bytes.resize(abi::THREAD_BYTES as usize, 0);
                chip.write_l1(number, block, &bytes)?;
            }
            placed.push(Placed { cluster, until_stopped: thread.until_stopped, cores, block });
        }
    }
    for (tensix, &owner) in (0..args.cores).zip(&all.owners).filter(|(_, owner)| **owner != 0) {
        let slot = |offset| block + (offset + tensix as usize * size_of::<abi::Message>()) as u32;
        let (ask, tell) =
            (slot(offset_of!(abi::Thread, asks)), slot(offset_of!(abi::Thread, tells)));
        let route = [noc(&at(owner >> 8, owner & 0xFF)), ask, tell, 0];
        let address = args.control + offset_of!(abi::Control, x280) as u32;
        chip.write_l1(tensix, address, &route)?;
    }
    Ok((placed, specs))
}

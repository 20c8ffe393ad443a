//! Turns the SDK's groups into the worker's launch.

use std::{
    num::NonZero,
    ops::Range,
    path::PathBuf,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use komorebi_device::{CoreGroup, DeviceError, Kernel, ThreadSpec};
use komorebi_worker::protocol::{
    self,
    layout::{CLUSTER_CORES, L1_FREE},
};

use crate::compiler::{Compiled, Compiler};

/// Which compiled file each core runs.
#[derive(Debug, Default)]
pub struct Images(Vec<(Range<u32>, Kernel, PathBuf)>);

impl Images {
    pub fn of(&self, core: u32, kernel: Kernel) -> Option<&PathBuf> {
        let mut all = self.0.iter();
        all.find(|(cores, k, _)| cores.contains(&core) && *k == kernel).map(|(_, _, path)| path)
    }
}

/// Compiles every kernel of the groups, side by side. The products are in the kernels' order.
pub fn compile(compiler: &Compiler, groups: &[CoreGroup]) -> Result<Vec<Compiled>, DeviceError> {
    let kernels =
        groups.iter().flat_map(|group| group.kernels.iter().map(move |spec| (group, spec)));
    let jobs: Vec<_> = kernels.map(|job| (job, OnceLock::new())).collect();
    let next = AtomicUsize::new(0);
    let span = tracing::Span::current();
    let work = || {
        let _span = span.enter();
        while let Some(((group, spec), product)) = jobs.get(next.fetch_add(1, Relaxed)) {
            product.get_or_init(|| compiler.kernel(spec, group));
        }
    };
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, NonZero::get).min(jobs.len()) {
            // This thread does the work of any that cannot be started.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    // Under a low limit on descriptors or processes, one compiler at a time may still fit.
    let finish = |((group, spec), product): ((_, _), OnceLock<Result<_, DeviceError>>)| {
        let done = product.into_inner();
        let done = done.filter(|done| !done.as_ref().is_err_and(DeviceError::is_exceeded_limit));
        done.unwrap_or_else(|| compiler.kernel(spec, group))
    };
    jobs.into_iter().map(finish).collect()
}

/// `products` are from [`compile`].
pub fn describe(
    groups: &[CoreGroup],
    products: Vec<Compiled>,
    tensors: Vec<protocol::Tensor>,
    blocks: Vec<protocol::L1Block>,
) -> (protocol::Launch, Images) {
    let is_runtime = |group: &&CoreGroup| group.kernels.iter().all(|kernel| kernel.runtime);
    let untimed = groups.iter().any(|group| group.compute.vectors)
        && groups.iter().filter(|group| !is_runtime(group)).all(|group| group.compute.vectors);
    let mut launch = protocol::Launch {
        images: Vec::new(),
        groups: Vec::new(),
        tensors,
        blocks,
        untimed,
        record: None,
    };
    let mut images = Images::default();
    let mut products = products.into_iter();
    for group in groups {
        let mut kernels = Vec::new();
        for (spec, product) in group.kernels.iter().zip(&mut products) {
            let (kernel, image) = (spec.kernel as u8, launch.images.len());
            kernels.push(protocol::Kernel { kernel, image, args: spec.args.clone() });
            launch.images.push(product.image);
            images.0.push((group.cores.clone(), spec.kernel, product.path));
        }
        let mut end = L1_FREE;
        let buffers = group.buffers.iter().map(|spec| {
            let address = end;
            end += spec.footprint() as u32;
            protocol::Buffer {
                index: spec.index,
                address,
                format: spec.format,
                tile_rows: spec.tile_rows,
                page_bytes: spec.page_bytes,
                pages: spec.pages,
                unpack_to_registers: spec.unpack_to_registers,
            }
        });
        launch.groups.push(protocol::Group {
            first: group.cores.start,
            count: group.cores.len() as u32,
            kernels,
            buffers: buffers.collect(),
            semaphores: group.semaphores.clone(),
            fidelity: group.compute.fidelity,
            fp32_registers: group.compute.fp32_accumulate,
            full_sync: group.compute.full_sync,
            precise_bfp8: group.compute.precise_bfp8,
        });
    }
    (launch, images)
}

/// Adds a group for each cluster of a thread. Its cores are numbered after the dispatcher's.
pub fn add_thread(
    launch: &mut protocol::Launch,
    images: &mut Images,
    dispatcher: u32,
    thread: &ThreadSpec,
    Compiled { path, image, .. }: Compiled,
) {
    let args = vec![vec![thread.block]; CLUSTER_CORES as usize];
    let kernel = protocol::Kernel { kernel: 0, image: launch.images.len(), args };
    launch.images.push(image);
    for cluster in &thread.clusters {
        let first = dispatcher + 1 + (cluster - 1) * CLUSTER_CORES;
        images.0.push((first..first + CLUSTER_CORES, Kernel::Reader, path.clone()));
        launch.groups.push(protocol::Group {
            first,
            count: CLUSTER_CORES,
            kernels: vec![kernel.clone()],
            buffers: Vec::new(),
            semaphores: Vec::new(),
            ..launch.groups[0].clone()
        });
    }
}

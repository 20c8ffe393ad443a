//! Turns the SDK's programs and threads into the worker's launch.

use std::{ops::Range, path::PathBuf};

use komorebi_device::{BufferPlace, Kernel, ProgramSpec, ThreadSpec};
use komorebi_worker::protocol::{
    self,
    layout::{CLUSTER_CORES, L1_FREE},
};

use crate::compiler::Compiled;

/// Which compiled file each core runs.
#[derive(Debug, Default)]
pub struct Images(Vec<(Range<u32>, Kernel, PathBuf)>);

impl Images {
    /// That kernel of each of a core's programs.
    pub fn of(&self, core: u32, kernel: Kernel) -> impl Iterator<Item = &PathBuf> {
        let own = self.0.iter().filter(move |(cores, k, _)| cores.contains(&core) && *k == kernel);
        own.map(|(_, _, path)| path)
    }
}

/// `products` are the programs' compiled kernels, in order. The caller adds what is in memory.
pub fn describe(
    programs: &[ProgramSpec],
    products: Vec<Compiled>,
    threads: Vec<(&ThreadSpec, Compiled)>,
    dispatcher: u32,
) -> (protocol::Launch, Images) {
    let has_users_code = |it: &&ProgramSpec| it.kernels.iter().any(|kernel| !kernel.runtime);
    let is_untimed = |it: &ProgramSpec| it.compute.vectors || it.compute.untimed;
    let untimed =
        programs.iter().any(is_untimed) && programs.iter().filter(has_users_code).all(is_untimed);
    let (images, groups, tensors, blocks) = Default::default();
    let mut launch = protocol::Launch { images, groups, tensors, blocks, untimed, record: None };
    let mut images = Images::default();
    let mut products = products.into_iter();
    for program in programs {
        let mut kernels = Vec::new();
        for (spec, product) in program.kernels.iter().zip(&mut products) {
            let (kernel, image) = (spec.kernel as u8, launch.images.len());
            kernels.push(protocol::Kernel { kernel, image, args: spec.args.clone() });
            launch.images.push(product.image);
            images.0.push((program.cores.clone(), spec.kernel, product.path));
        }
        let buffers = program.buffers_from(L1_FREE).map(|(address, spec)| protocol::Buffer {
            index: spec.index,
            address,
            format: spec.format,
            tile_rows: spec.tile_rows,
            page_bytes: spec.page_bytes,
            pages: spec.pages,
            unpack_to_registers: spec.unpack_to_registers,
            over_tensor: matches!(spec.place, BufferPlace::Tensor { .. }),
            shared: program.shares_memory(spec),
        });
        launch.groups.push(protocol::Group {
            first: program.cores.start,
            count: program.cores.len() as u32,
            kernels,
            buffers: buffers.collect(),
            semaphores: program.semaphores.clone(),
            fidelity: program.compute.fidelity,
            fp32_registers: program.compute.fp32_accumulate,
            full_sync: program.compute.full_sync,
            precise_bfp8: program.compute.precise_bfp8,
            vectors: program.compute.vectors,
        });
    }
    for (thread, Compiled { path, image, .. }) in threads {
        let args = vec![vec![thread.block]; CLUSTER_CORES as usize];
        let kernel = protocol::Kernel { kernel: 0, image: launch.images.len(), args };
        launch.images.push(image);
        for cluster in &thread.clusters {
            // X280 cores are numbered after the dispatcher's.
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
    (launch, images)
}

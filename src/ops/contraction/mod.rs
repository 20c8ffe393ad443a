//! The tensor contractions of spectral elements. `device-kernels/ops/contraction/handlers.h` explains
//! how the work is cut up.

mod blocks;
mod gpu;
mod tuning;

use ndarray::{Array1, Array2, Array4, AsArray, Ix2, Ix4};
use serde::{Deserialize, Serialize};

use super::{Candidate, Plan, check_cores, checks, sources, streaming};
use crate::{
    Arg, Buffer, Capability, Command, Element, Error, Format, Kernel, Layout, Program, Result,
    Session, Tensor,
};
use blocks::Blocks;
use gpu::Gpu;

/// What an item should weigh, the best guess first.
const ITEM_BYTES: [usize; 2] = [64 << 10, 16 << 10];

/// A plan for V = D U along an axis of each element, in true f32 or f64. D is LX x LX, and U is
/// `[elements, LX, LX, LX]`, indexed `[e, k, j, i]`. Axis 0 is i:
/// `V[e, k, j, i]` is the sum over l of `D[i, l] U[e, k, j, l]`.
///
/// On the device, U and V are packed as [`upload`](Self::upload) does it. The op needs
/// [`Capability::Vectors`].
///
/// ```
/// use komorebi::{Session, ndarray::{Array4, array}, ops::Contraction};
///
/// let slope = Contraction::builder(&array![[-1.0, 1.0], [-1.0, 1.0]], 5).plan(&Session::open()?)?;
/// let u = Array4::from_shape_fn([5, 2, 2, 2], |(_, k, j, i)| (i + 10 * j + 100 * k) as f64);
/// let along_j: Array4<f64> = slope.download(&slope.run(&slope.upload(&u)?, 1)?)?;
/// assert!(along_j.iter().all(|&value| value == 10.0));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Contraction {
    session: Session,
    problem: Problem,
    candidate: Candidate<ContractionLaunch>,
    program: Program,
    table: Tensor,
}

/// The matrix and the settings of a [`Contraction`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ContractionBuilder {
    d: Array2<f64>,
    elements: usize,
    format: Format,
    cores: Option<usize>,
}

/// How a [`Contraction`] is launched. The blocks are cut into items, and each core takes a run of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ContractionLaunch {
    /// The blocks of an item: cubes, or for LX above 8 elements.
    pub blocks: usize,
    /// The items that each buffer holds.
    pub depth: usize,
    /// The kernel, if it is one that only a GPU has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gpu: Option<Gpu>,
}

/// What a builder describes, checked.
#[derive(Clone, Debug)]
struct Problem {
    /// Rounded to the format.
    d: Array2<f64>,
    blocks: Blocks,
    format: Format,
    element_bytes: usize,
    cores: Option<usize>,
}

impl ContractionBuilder {
    /// The format of U, V and the arithmetic: f32 or f64. The default is that of D's elements.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// How many cores share the work. By default the candidates differ in that too.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan, with the best guess chosen.
    ///
    /// # Errors
    /// [`Error::Unsupported`] if the target has no vectors, or two elements do not fit in its L1.
    pub fn plan(&self, session: &Session) -> Result<Contraction> {
        let Self { elements, format, cores, .. } = *self;
        let element_bytes = streaming::element_bytes("a contraction", format)?;
        cores.map_or(Ok(()), |cores| check_cores(session, cores))?;
        let (mut d, lx) = (self.d.clone(), self.d.nrows());
        if lx == 0 || !d.is_square() {
            let shape = d.shape();
            return Err(Error::shape(format!(
                "D has shape {shape:?}; it must be LX x LX, from 1 x 1"
            )));
        }
        for (row, mut values) in d.rows_mut().into_iter().enumerate() {
            let entries =
                Vec::from_iter(values.indexed_iter().map(|(at, &value)| (row, at, value)));
            values.assign(&Array1::from(streaming::constants("D", &entries, 1.0, format)?));
        }
        let problem = Problem { d, blocks: Blocks { elements, lx }, format, element_bytes, cores };
        let unsupported = |what| Error::Unsupported { target: session.target(), what };
        if !session.supports(Capability::Vectors) {
            return Err(unsupported("a contraction, since it has no vectors".into()));
        }
        let first = problem.candidates(session).into_iter().next().ok_or_else(|| {
            unsupported(format!(
                "a contraction with LX = {lx} in {format}: two elements must fit in L1"
            ))
        })?;

        let table = session.tensor_in(&problem.table(), format, Layout::Row)?;
        let program = problem.program(&first)?;
        Ok(Contraction { session: session.clone(), problem, candidate: first, program, table })
    }
}

impl Problem {
    fn table(&self) -> Array2<f64> {
        let blocks @ Blocks { lx, .. } = self.blocks;
        Array2::from_shape_fn((1, self.table_points()), |(_, point)| {
            let (l, i) = (point / blocks.width(), point % blocks.width());
            if l < lx && i < blocks.across() * lx { self.d[[i % lx, l]] } else { 0.0 }
        })
    }

    fn table_points(&self) -> usize {
        (self.blocks.lx * self.blocks.width()).next_multiple_of(16)
    }

    fn block_bytes(&self) -> usize {
        self.blocks.points() * self.element_bytes
    }

    /// The bytes of an item in L1 and in DRAM, where pages are padded to 64.
    fn item_bytes(&self, launch: ContractionLaunch) -> usize {
        (launch.blocks * self.block_bytes()).next_multiple_of(64)
    }

    fn items(&self, launch: ContractionLaunch) -> usize {
        self.blocks.stored()[0].saturating_mul(self.blocks.in_page() / launch.blocks)
    }

    fn launches(&self, session: &Session) -> Vec<ContractionLaunch> {
        let room = session.buffer_bytes().saturating_sub(self.table_points() * self.element_bytes);
        let on_gpu = |architecture| self.gpu_launches(architecture, room);
        let mut launches = session.cuda_architecture().map_or_else(Vec::new, on_gpu);
        for bytes in ITEM_BYTES {
            let blocks = (bytes / self.block_bytes()).clamp(1, self.blocks.in_page());
            let mut launch = ContractionLaunch { blocks, depth: 0, gpu: None };
            launch.depth = (room / 2 / self.item_bytes(launch)).min(2);
            if launch.depth > 0 && !launches.contains(&launch) {
                launches.push(launch);
            }
        }
        launches
    }

    fn candidates(&self, session: &Session) -> Vec<Candidate<ContractionLaunch>> {
        let mut candidates = Vec::new();
        for launch in self.launches(session) {
            let name = match launch.gpu {
                Some(gpu) => gpu.name().into(),
                None if self.blocks.are_cubes() => format!("cubes-{}", launch.blocks),
                None => "general".into(),
            };
            let shares = self.items(launch) / launch.gpu.map_or(1, |_| gpu::WARPS);
            let counts = || streaming::core_counts(session, true, shares);
            let counts = self.cores.map_or_else(counts, |cores| vec![cores]);
            candidates.extend(counts.into_iter().map(|cores| Candidate::new(&name, cores, launch)));
        }
        candidates
    }

    fn program(&self, candidate: &Candidate<ContractionLaunch>) -> Result<Program> {
        if let Some(gpu) = candidate.launch.gpu {
            return self.gpu_program(gpu, candidate.launch.depth, candidate.cores);
        }
        let buffer =
            |index, pages, bytes| Buffer::tiles(index, pages, self.format).page_bytes(bytes);
        let (depth, item_bytes) = (candidate.launch.depth, self.item_bytes(candidate.launch));
        let fixed_lx = if self.blocks.are_cubes() { self.blocks.lx } else { 0 };
        Program::builder("contraction")
            .kernels(sources::kernels("contraction"))
            .cores(0..candidate.cores)
            .vectors(true)
            .buffer(buffer(0, depth, item_bytes))
            .buffer(buffer(1, 1, self.table_points() * self.element_bytes))
            .buffer(buffer(16, depth, item_bytes))
            .compile_args(Kernel::Compute, (self.element_bytes, fixed_lx))
            // Each command gives the real size of the pages.
            .page_accessor(Kernel::Reader, 64)
            .page_accessor(Kernel::Writer, 64)
            .build()
    }
}

impl Contraction {
    /// Starts a plan for a matrix D of f32 or f64, and a number of elements, which may be 0.
    pub fn builder<'a, T: Element + Into<f64>>(
        d: impl AsArray<'a, T, Ix2>,
        elements: usize,
    ) -> ContractionBuilder {
        let format = if size_of::<T>() == 8 { Format::F64 } else { Format::F32 };
        ContractionBuilder { d: d.into().mapv(Into::into), elements, format, cores: None }
    }

    /// Packs a U, with any strides, and puts it on the device.
    pub fn upload<'a, T: Element>(&self, u: impl AsArray<'a, T, Ix4>) -> Result<Tensor> {
        let (u, blocks @ Blocks { elements, lx }) = (u.into(), self.problem.blocks);
        if u.shape() != [elements, lx, lx, lx] {
            return Err(Error::shape(format!(
                "U has shape {:?}, and with a D of shape {:?} this plan takes {:?}",
                u.shape(),
                [lx, lx],
                [elements, lx, lx, lx]
            )));
        }
        let tensor = self.session.tensor_in(&blocks.pack(u)?, self.problem.format, Layout::Row);
        let tensor = tensor.map_err(|error| checks::locate_in(error, u.into_dyn()))?;
        Ok(tensor.packed_as(blocks.packing()))
    }

    /// Reads a U or a V back as `[elements, LX, LX, LX]`.
    pub fn download<T: Element>(&self, tensor: &Tensor) -> Result<Array4<T>> {
        self.check("the operand", tensor)?;
        Ok(self.problem.blocks.unpack(&tensor.read()?))
    }

    /// Makes a tensor of zeros for a V.
    pub fn output(&self) -> Result<Tensor> {
        let Problem { blocks, format, .. } = self.problem;
        Ok(self.session.zeros_in(blocks.stored(), format, Layout::Row)?.packed_as(blocks.packing()))
    }

    /// The command that sets `v` to D `u` along axis 0 (i), 1 (j) or 2 (k). They may be one tensor.
    /// It is exclusive.
    pub fn command(&self, u: &Tensor, axis: usize, v: &Tensor) -> Result<Command> {
        let mut outputs = [None; 3];
        let refuse = || Error::setting("the axis", axis, "give 0 for i, 1 for j or 2 for k");
        *outputs.get_mut(axis).ok_or_else(refuse)? = Some(v);
        self.command_for(u, outputs)
    }

    /// The command that sets one tensor for each axis, and reads `u` only once. It is exclusive.
    pub fn gradient_command(&self, u: &Tensor, outputs: [&Tensor; 3]) -> Result<Command> {
        let [i, j, k] = outputs.map(Tensor::address);
        if u.pages() > 0 && (i == j || j == k || k == i) {
            return Err(Error::shape("two axes have the same output; give each its own tensor"));
        }
        self.command_for(u, outputs.map(Some))
    }

    /// Loads the program, contracts along one axis, and stops.
    pub fn run(&self, u: &Tensor, axis: usize) -> Result<Tensor> {
        let v = self.output()?;
        self.execute([self.command(u, axis, &v)?])?;
        Ok(v)
    }

    /// Loads the program, contracts along all three axes, and stops.
    pub fn gradient(&self, u: &Tensor) -> Result<[Tensor; 3]> {
        let outputs = [self.output()?, self.output()?, self.output()?];
        self.execute([self.gradient_command(u, outputs.each_ref())?])?;
        Ok(outputs)
    }

    fn check(&self, name: &str, tensor: &Tensor) -> Result<()> {
        let (shape, format) = (self.problem.blocks.stored(), self.problem.format);
        let own = self.problem.blocks.packing();
        if let Some(other) = tensor.packing().filter(|&packing| packing != own) {
            return Err(Error::shape(format!(
                "{name} holds {other}, and this plan takes {own}; make it with this plan's \
                 `upload` or `output`"
            )));
        }
        if (tensor.shape(), tensor.format(), tensor.layout()) == (&shape, format, Layout::Row) {
            return Ok(());
        }
        Err(Error::shape(format!(
            "{name} must be {shape:?} in rows of {format}, as `upload` and `output` make it, and \
             is {tensor:?}"
        )))
    }

    fn command_for(&self, u: &Tensor, outputs: [Option<&Tensor>; 3]) -> Result<Command> {
        self.check("U", u)?;
        outputs.iter().flatten().try_for_each(|v| self.check("V", v))?;
        let (problem, launch) = (&self.problem, self.candidate.launch);
        let mut args: Vec<Arg> = vec![u.into(), (&self.table).into()];
        args.extend(outputs.map(|v| v.map_or(0_u32.into(), Arg::from)));
        let page_bytes = (problem.blocks.in_page() * problem.block_bytes()).next_multiple_of(64);
        let (table_bytes, item_bytes) = (self.table.page_bytes(), problem.item_bytes(launch));
        let sizes = [table_bytes, page_bytes, item_bytes, problem.items(launch), problem.blocks.lx];
        args.extend(sizes.map(Arg::from));
        Ok(Command::new("contract").program(&self.program).args(args).exclusive())
    }
}

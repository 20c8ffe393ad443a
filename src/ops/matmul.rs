//! The matrix product. `device-kernels/ops/matmul/handlers.h` explains how it is cut up.

use std::time::Duration;

use crate::{
    Buffer, Command, Error, Fidelity, Format, Kernel, Layout, Load, Program, Result, Session,
    Tensor,
};

const TILE: usize = 32;
/// With fp32 accumulation and full sync, a block of C is at most this many tiles.
const REGISTERS: usize = 8;
/// Tiles along k in one step. Longer steps mean fewer barriers, and on the emulator fewer switches.
const LONGEST_STEP: usize = 16;

/// A plan for C = A B, where A is `m` x `k` and B is `k` x `n`. Sums are kept in fp32.
///
/// All three are tiled tensors, and the padding of A and B must be zero, as it is after a write.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array2, array}, ops::Matmul};
///
/// let session = Session::open()?;
/// let a = session.tensor(&array![[1.0, 2.0], [3.0, 4.0]], Format::Bf16)?;
/// let b = session.tensor(&array![[5.0], [6.0]], Format::Bf16)?;
/// let c: Array2<f32> = Matmul::builder(2, 2, 1).plan(&session)?.run(&a, &b)?.read()?;
/// assert_eq!(c, array![[17.0], [39.0]]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Matmul {
    session: Session,
    given: MatmulBuilder,
    blocking: Blocking,
    cores: usize,
    program: Program,
}

/// The shapes and settings of a [`Matmul`].
#[derive(Clone, Debug)]
#[must_use]
pub struct MatmulBuilder {
    m: usize,
    k: usize,
    n: usize,
    format: Format,
    output: Option<Format>,
    fidelity: Fidelity,
    cores: Option<usize>,
}

/// All in tiles.
#[derive(Clone, Copy, Debug)]
struct Blocking {
    rows: usize,
    columns: usize,
    step: usize,
    /// The steps that A's buffer holds, if that is all of them.
    kept_steps: Option<usize>,
}

impl MatmulBuilder {
    /// The format of A and B: bf16 (the default), f32, bfp8 or bfp4. The matrix unit uses the top 11
    /// bits of an f32.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// The format of C. The default is f32 for f32 operands, and otherwise bf16.
    pub fn output_format(self, format: Format) -> Self {
        Self { output: Some(format), ..self }
    }

    /// The default is [`Fidelity::HiFi4`].
    pub fn fidelity(self, fidelity: Fidelity) -> Self {
        Self { fidelity, ..self }
    }

    /// How many cores share the work. The default is all that it can keep busy.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    fn output(&self) -> Format {
        self.output.unwrap_or(if self.format == Format::F32 { Format::F32 } else { Format::Bf16 })
    }

    /// M, K and N in tiles.
    fn tiles(&self) -> [usize; 3] {
        [self.m, self.k, self.n].map(|length| length.div_ceil(TILE))
    }

    /// The largest blocks that fit the registers, and the longest steps that fit `room` bytes of L1.
    fn blocking(&self, room: usize) -> Blocking {
        let [m, k, n] = self.tiles().map(|tiles| tiles.max(1));
        let rows = m.min(REGISTERS / n.min(2));
        let columns = n.min(REGISTERS / rows);
        let output = 2 * rows * columns * self.output().tile_bytes() as usize;
        let tiles = room.saturating_sub(output) / self.format.tile_bytes() as usize;
        let step = k.min(LONGEST_STEP).min(tiles / (2 * (rows + columns))).max(1);
        let steps = k.div_ceil(step);
        let fits =
            steps.saturating_mul(rows).saturating_add(2 * columns).saturating_mul(step) <= tiles;
        Blocking { rows, columns, step, kept_steps: fits.then_some(steps) }
    }

    /// Makes the plan for a session's grid and L1.
    pub fn plan(self, session: &Session) -> Result<Matmul> {
        let usable = [Format::Bf16, Format::F32, Format::Bfp8, Format::Bfp4];
        if let Some(format) =
            [self.format, self.output()].iter().find(|format| !usable.contains(format))
        {
            return Err(Error::shape(format!(
                "the matrix unit has no {format}; use bf16, f32, bfp8 or bfp4"
            )));
        }
        let blocking = self.blocking(session.buffer_bytes());
        let Blocking { rows, columns, step, kept_steps } = blocking;
        let [m, _, n] = self.tiles();
        let blocks = m.div_ceil(rows).saturating_mul(n.div_ceil(columns));
        let cores = self.cores.unwrap_or(blocks.clamp(1, session.cores()));

        let kernels = super::sources::kernels("matmul");
        let program = Program::builder("matmul")
            .kernels(kernels)
            .cores(0..cores)
            .buffer(Buffer::tiles(0, kept_steps.unwrap_or(2) * rows * step, self.format))
            .buffer(Buffer::tiles(1, 2 * step * columns, self.format))
            .buffer(Buffer::tiles(16, 2 * rows * columns, self.output()))
            .fidelity(self.fidelity)
            .fp32_accumulate(true)
            .full_sync(true)
            .page_accessor(Kernel::Reader, self.format.tile_bytes() as usize)
            .page_accessor(Kernel::Writer, self.output().tile_bytes() as usize)
            .build()?;
        Ok(Matmul { session: session.clone(), given: self, blocking, cores, program })
    }
}

impl Matmul {
    /// Starts a plan for these lengths, any of which may be 0.
    pub fn builder(m: usize, k: usize, n: usize) -> MatmulBuilder {
        MatmulBuilder {
            m,
            k,
            n,
            format: Format::Bf16,
            output: None,
            fidelity: Fidelity::HiFi4,
            cores: None,
        }
    }

    /// Its program, on the first [`cores`](Self::cores) of the grid.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// How many cores share the work.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// A time within which one product surely ends, on any target. It serves as the deadline of a
    /// load and as the timeout of a wait.
    pub fn patience(&self) -> Duration {
        let products =
            self.given.tiles().iter().fold(1_u64, |all, &tiles| all.saturating_mul(tiles as u64));
        Duration::from_secs(60) + Duration::from_micros(products.saturating_mul(200))
    }

    /// Makes a tensor of zeros for C.
    pub fn output(&self) -> Result<Tensor> {
        self.session.zeros([self.given.m, self.given.n], self.given.output())
    }

    /// The command that sets `c` to `a` times `b`.
    pub fn command(&self, a: &Tensor, b: &Tensor, c: &Tensor) -> Result<Command> {
        let MatmulBuilder { m, k, n, format, .. } = self.given;
        for (name, tensor, shape, format) in [
            ("A", a, [m, k], format),
            ("B", b, [k, n], format),
            ("C", c, [m, n], self.given.output()),
        ] {
            if (tensor.shape(), tensor.format(), tensor.layout()) != (&shape, format, Layout::Tile)
            {
                return Err(Error::shape(format!(
                    "{name} must be {shape:?} in tiles of {format}, and is {tensor:?}"
                )));
            }
        }
        if c.pages() > 0 && [a, b].iter().any(|operand| operand.address() == c.address()) {
            return Err(Error::shape(
                "C would be overwritten while it is read; give it a tensor of its own",
            ));
        }
        let [m, k, n] = self.given.tiles();
        let Blocking { rows, columns, step, kept_steps } = self.blocking;
        let args = (a, b, c, m, k, n, rows, columns, step, u32::from(kept_steps.is_some()));
        Ok(Command::new("matmul").program(&self.program).args(args))
    }

    /// Loads the program, multiplies, and stops.
    pub fn run(&self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let c = self.output()?;
        let command = self.command(a, b, &c)?;
        let run = self.session.load(Load::new(&self.program).deadline(self.patience()))?;
        run.wait(run.submit(command)?, self.patience())?;
        run.stop()?;
        Ok(c)
    }
}

//! The small ops that glue others together: copy, fill, convert and axpy.

use komorebi_tile::TILE;
use ndarray::{Array2, ArrayD};

use super::{
    checks::{check_in_place_or_apart, check_operand},
    formats::{self, TENSIX_FLOATS, element_bits},
    output::Output,
    plan::{Candidate, Plan, Reference, Trial},
    resources::{PerProcessor, Resources},
    samples::small_integer,
    skeleton::{self, Op, Planned, plan_methods},
};
use crate::{
    Buffer, Command, Error, Format, Layout, Panels, Program, ProgramBuilder, Result, Session,
    Tensor, pack, values::tensor::Packing,
};

mod kernel {
    crate::handlers!("device-kernels/ops/elementwise/handlers.h");
}

/// Pieces in an item, where L1 has room for two of each buffer.
const ITEM: usize = 8;
/// This many cores are enough to keep the DRAM busy.
const ENOUGH_CORES: PerProcessor<usize> = PerProcessor { tensix: 32, host: 32, gpu: usize::MAX };

/// A plan for element-wise work from a tensor X to a tensor Y of the same shape and layout. One
/// program serves all four of its commands, and those of every plan with the same formats. The
/// commands are exclusive, and wait for the earlier ones that their tensors conflict with.
///
/// ```
/// use komorebi::{Format, Session, ndarray::{Array1, array}, ops::{Elementwise, Plan}};
///
/// let session = Session::open()?;
/// let x = session.tensor(&array![1.0, 2.0], Format::F32)?;
/// let plan = Elementwise::builder(&x).plan(&session)?;
/// let y = plan.output()?;
/// plan.execute([plan.fill(10.0, &y)?, plan.axpy(0.5, &x, &y)?])?;
/// let y: Array1<f32> = y.read()?;
/// assert_eq!(y, array![10.5, 11.0]);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Elementwise {
    planned: Planned<Problem>,
}

/// The shape and formats of an [`Elementwise`].
#[derive(Clone, Debug)]
#[must_use]
pub struct ElementwiseBuilder {
    problem: Problem,
    cores: Option<usize>,
}

#[derive(Clone, Debug)]
struct Problem {
    shape: Vec<usize>,
    layout: Layout,
    pages: usize,
    packing: Option<Packing>,
    input: Format,
    output: Format,
}

impl ElementwiseBuilder {
    /// The format of Y. The default is that of X.
    pub fn output_format(self, output: Format) -> Self {
        Self { problem: Problem { output, ..self.problem }, ..self }
    }

    /// How many cores its program takes. By default that follows from the size.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Makes the plan.
    pub fn plan(self, session: &Session) -> Result<Elementwise> {
        let Self { problem, cores } = self;
        if problem.layout == Layout::Sharded {
            return Err(Error::shape("element-wise ops take tensors in DRAM, and X is sharded"));
        } else if problem.input != problem.output {
            problem.check_computes()?;
        }
        Ok(Elementwise { planned: Planned::new(session, problem, cores)? })
    }
}

impl Problem {
    fn columns(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    fn pieces_per_page(&self) -> usize {
        if self.layout == Layout::Row { self.columns().div_ceil(TILE * TILE).max(1) } else { 1 }
    }

    fn pieces(&self) -> usize {
        self.pages * self.pieces_per_page()
    }

    fn height(&self) -> u32 {
        if let Layout::ShortTile(rows) = self.layout { rows } else { TILE as u32 }
    }

    fn page_bytes(&self, format: Format) -> usize {
        match self.layout {
            Layout::Row => self.columns() * element_bits(format) / 8,
            _ => format.short_tile_bytes(self.height()) as usize,
        }
    }

    /// The bytes of exponents at the start of a piece of Y.
    fn exponent_bytes(&self) -> usize {
        let elements = self.height() as usize * TILE * element_bits(self.output) / 8;
        if self.output.element_bytes().is_none() {
            self.page_bytes(self.output) - elements
        } else {
            0
        }
    }

    /// The `sizes` of each command.
    fn sizes(&self) -> [u32; kernel::SIZES as usize] {
        let (x, y, block_float) = (self.input, self.output, self.output.element_bytes().is_none());
        let last_columns = if block_float { (self.columns() + TILE - 1) % TILE + 1 } else { TILE };
        let mut sizes = [0; kernel::SIZES as usize];
        for (index, size) in [
            (kernel::PIECES, self.pieces()),
            (kernel::PIECES_IN_PAGE, self.pieces_per_page()),
            (kernel::TILES_IN_ROW, self.columns().div_ceil(TILE)),
            (kernel::LAST_COLUMNS, last_columns),
            (kernel::X_PAGE, self.page_bytes(x)),
            (kernel::X_PIECE, x.tile_bytes() as usize),
            (kernel::X_BITS, element_bits(x)),
            (kernel::Y_PAGE, self.page_bytes(y)),
            (kernel::Y_PIECE, y.tile_bytes() as usize),
            (kernel::Y_BITS, element_bits(y)),
        ] {
            sizes[index as usize] = size as u32;
        }
        sizes
    }

    /// Whether the compute kernel can take both formats.
    fn check_computes(&self) -> Result<()> {
        let whole_tiles = self.layout != Layout::Row && self.height() == TILE as u32;
        let usable = if whole_tiles { &TENSIX_FLOATS[..] } else { &TENSIX_FLOATS[..2] };
        match [self.input, self.output].into_iter().find(|format| !usable.contains(format)) {
            Some(format) => Err(Error::shape(format!(
                "a core cannot compute on {format} in {:?}; convert and axpy take bf16 and f32, \
                 and in whole tiles bfp8 and bfp4",
                self.layout
            ))),
            None => Ok(()),
        }
    }
}

impl Op for Problem {
    type Launch = ();

    fn key(&self) -> String {
        let Self { shape, layout, input, output, .. } = self;
        format!("elementwise {shape:?} {layout:?} {input} {output}")
    }

    fn operations(&self, _: &Resources) -> usize {
        self.pieces() * TILE * TILE
    }

    fn output(&self) -> Output {
        let Self { ref shape, layout, packing, output: format, .. } = *self;
        Output { shape: shape.clone(), format, layout, packing }
    }

    fn candidates(
        &self,
        resources: &Resources,
        cores: Option<usize>,
    ) -> Result<Vec<Candidate<()>>> {
        let most = self.pieces().div_ceil(ITEM).clamp(1, resources.cores);
        let mut counts = vec![most.min(resources.tuning(ENOUGH_CORES))];
        for count in [most, most.min(8), 1] {
            counts.extend((!counts.contains(&count)).then_some(count));
        }
        let counts = cores.map_or(counts, |cores| vec![cores]);
        Ok(counts.into_iter().map(|cores| Candidate::new("pieces", cores, ())).collect())
    }

    fn program(&self, resources: &Resources, (): &()) -> ProgramBuilder {
        // Compute starts up on these, so they exist even where it has nothing to do.
        let (input, output) = match self.check_computes() {
            Ok(()) => (self.input, self.output),
            Err(_) => (Format::Bf16, Format::Bf16),
        };
        let piece: u32 = [self.output, input, output, output].map(Format::tile_bytes).iter().sum();
        let item = (resources.l1_bytes / (2 * piece as usize)).clamp(1, ITEM);

        let through = Buffer::tiles(kernel::THROUGH, 2 * item, Format::U32);
        let mut program =
            skeleton::program("elementwise", "elementwise", (self.output, input, output, item))
                .buffer(through.page_bytes(self.output.tile_bytes() as usize))
                .define("ITEM_PIECES", item)
                .fp32_accumulate(true);
        for (index, format) in [(kernel::X, input), (kernel::OLD_Y, output)] {
            let buffer = Buffer::tiles(index, 2 * item, format);
            let whole = format == Format::F32;
            program = program.buffer(if whole { buffer.unpack_to_registers() } else { buffer });
        }
        program.buffer(Buffer::tiles(kernel::Y, 2 * item, output))
    }
}

impl Elementwise {
    /// Starts a plan for an X with the shape, format and layout of this tensor.
    pub fn builder(like: &Tensor) -> ElementwiseBuilder {
        let problem = Problem {
            shape: like.shape().to_vec(),
            layout: like.layout(),
            pages: like.pages(),
            packing: like.packing(),
            input: like.format(),
            output: like.format(),
        };
        ElementwiseBuilder { problem, cores: None }
    }

    /// Its program, on the first [`cores`](Self::cores) of the grid.
    pub fn program(&self) -> &Program {
        &self.planned.program
    }

    /// How many cores its program takes.
    pub fn cores(&self) -> usize {
        self.planned.candidate.cores
    }

    /// Makes a tensor of zeros for Y.
    pub fn output(&self) -> Result<Tensor> {
        self.planned.output()
    }

    /// The command that gives `y` the bits of `x`, in any format that they share.
    pub fn copy(&self, x: &Tensor, y: &Tensor) -> Result<Command> {
        let Problem { input, output, .. } = *self.planned.op;
        if input != output {
            return Err(Error::shape(format!("{input} is not copied to {output}; use `convert`")));
        }
        self.convert(x, y)
    }

    /// The command that rounds `x` to the format of `y`, as the packer does: ties go away from
    /// zero.
    pub fn convert(&self, x: &Tensor, y: &Tensor) -> Result<Command> {
        self.check(Some(x), y)?;
        let sizes = self.planned.op.sizes();
        Ok(match self.planned.op.input == self.planned.op.output {
            true => self.planned.command(kernel::Copy { x, y, sizes }),
            false => self.planned.command(kernel::Convert { x, y, sizes }),
        })
    }

    /// The command that sets each element of `y`, and its padding, to `value`. It is rounded or
    /// refused as when an array is written.
    ///
    /// In f32 and bf16, [`arg("value", scalar)`](Command::arg) on the command gives it a
    /// [`Scalar<f32>`](crate::Scalar) instead.
    pub fn fill(&self, value: f64, y: &Tensor) -> Result<Command> {
        self.check(None, y)?;
        let problem = &*self.planned.op;
        let one_tile = Panels::of_rows(1, 1).expect("a block may be one tile");
        let tile = pack(&Array2::from_elem((TILE, TILE), value), problem.output, one_tile)?;
        let (words, _) = tile.as_chunks();
        let [exponents, even, odd] =
            [0, words.len() - 2, words.len() - 1].map(|word| u32::from_le_bytes(words[word]));
        let (sizes, exponent_bytes) = (problem.sizes(), problem.exponent_bytes() as u32);
        let of_float = |bits| kernel::Fill { y, value: f32::from_bits(bits), sizes }.into();
        let command: Command = match problem.output {
            Format::F32 => of_float(even),
            Format::Bf16 => of_float(even << 16),
            _ => kernel::FillWords { y, exponent_bytes, exponents, even, odd, sizes }.into(),
        };
        Ok(self.planned.command(command))
    }

    /// The command that adds `alpha` times `x` to `y`. The product and the sum are each rounded to
    /// f32, and no more than that. `x` may be `y`.
    ///
    /// [`arg("alpha", scalar)`](Command::arg) on the command gives it a
    /// [`Scalar<f32>`](crate::Scalar) instead.
    pub fn axpy(&self, alpha: f32, x: &Tensor, y: &Tensor) -> Result<Command> {
        self.planned.op.check_computes()?;
        formats::scalar("alpha", alpha.into(), Format::F32)?;
        self.check(Some(x), y)?;
        Ok(self.planned.command(kernel::Axpy { x, y, alpha, sizes: self.planned.op.sizes() }))
    }

    fn check(&self, x: Option<&Tensor>, y: &Tensor) -> Result<()> {
        let Problem { ref shape, layout, input, output, .. } = *self.planned.op;
        x.map_or(Ok(()), |x| check_operand("X", x, shape, input, layout))?;
        check_operand("Y", y, shape, output, layout)?;
        if let Some((from, to)) = x.and_then(Tensor::packing).zip(y.packing())
            && from != to
        {
            return Err(Error::shape(format!(
                "X holds {from}, and Y {to}; make both with plans of one shape and layout"
            )));
        }
        x.map_or(Ok(()), |x| check_in_place_or_apart(("X", x), ("Y", y)))
    }
}

/// It is tuned on [`convert`](Self::convert).
impl Plan for Elementwise {
    type Launch = ();
    type Reference = Reference;

    plan_methods!();

    fn reference(&self) -> Result<Reference> {
        let Problem { ref shape, layout, input, output, .. } = *self.planned.op;
        let mut expected = ArrayD::zeros(&shape[..]);
        (0..)
            .zip(&mut expected)
            .for_each(|(i, value)| *value = f64::from(small_integer(i, 0, 0) + 4));
        let inputs = vec![self.planned.session.tensor_in(&expected, input, layout)?];
        let tolerance = 7.0 * formats::roundoff(output);
        Ok(Reference { inputs, output: self.output()?, initial: None, expected, tolerance })
    }

    fn trial<'a>(&self, reference: &'a Reference) -> Result<Trial<'a>> {
        Ok(reference.trial(self.convert(&reference.inputs[0], &reference.output)?))
    }
}

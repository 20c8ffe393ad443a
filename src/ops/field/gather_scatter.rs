//! Summing the copies of each node of a mesh.

use std::fmt::Display;

use ndarray::{Array2, Array4, ArrayView2, AsArray, Ix4};

use super::{
    Buffers, FieldLayout, Space,
    exchange::{Exchange, Nodes, kernel},
    fit,
};
use crate::{
    Command, Element, Error, Format, Layout, Program, Result, Session, Tensor,
    ops::{formats, resources::Resources, skeleton},
    values::tensor::index_of,
};

/// The buffers take at least as much as this many items, if every point has a number of its own.
const LEAST_ITEMS: usize = 4;

/// Sets each point of a field to the sum of all points that have the same global number, which
/// assembles the parts of neighbouring elements. It is also called direct stiffness summation.
///
/// Each sum is in the order of the points, so all copies of a node get the same bits, on any number
/// of cores.
///
/// ```
/// use komorebi::{Session, ndarray::Array4, ops::{Fields, GatherScatter}};
///
/// // Two elements in a row, which share the face between them.
/// let numbers = Array4::from_shape_fn([2, 2, 2, 2], |(e, k, j, i)| 6 * k + 3 * j + e + i);
/// let session = Session::open()?;
/// let assembly = GatherScatter::builder(&numbers, 12).plan(&session)?;
/// let fields = Fields::builder(2, 2).plan(&session)?;
/// let ones = fields.upload(&Array4::<f64>::ones([2, 2, 2, 2]))?;
/// let copies: Array4<f64> = fields.download(&assembly.run(&ones)?)?;
/// assert_eq!((copies[[0, 0, 0, 0]], copies[[0, 0, 0, 1]]), (1.0, 2.0));
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct GatherScatter {
    session: Session,
    pub(crate) space: Space,
    program: Program,
    item_bytes: usize,
    routes: Tensor,
    pack_tables: Tensor,
    sum_tables: Tensor,
    outboxes: Tensor,
}

/// The numbering and the settings of a [`GatherScatter`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GatherScatterBuilder {
    shape: [usize; 4],
    /// Or what is wrong with the first that is out of range.
    numbers: Result<Vec<u64>, String>,
    mask: Option<Array4<bool>>,
    format: Format,
    cores: Option<usize>,
}

impl GatherScatterBuilder {
    /// The format of the fields: f32, or f64, which is the default.
    pub fn format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// How many cores share the work. No result depends on it.
    pub fn cores(self, cores: usize) -> Self {
        Self { cores: Some(cores), ..self }
    }

    /// Masks the points that are true here, and their copies: they become 0. Those are the points
    /// whose values a Dirichlet boundary fixes.
    pub fn mask<'a>(self, fixed: impl AsArray<'a, bool, Ix4>) -> Self {
        Self { mask: Some(fixed.into().as_standard_layout().into_owned()), ..self }
    }

    /// Makes the tables, and the plan.
    ///
    /// # Errors
    /// [`Error::Shape`] for a number that is out of range, and [`Error::Unsupported`] if the target
    /// has no vectors, or the points of a few elements and all their copies do not fit in its L1.
    pub fn plan(&self, session: &Session) -> Result<GatherScatter> {
        let (Self { shape: shape @ [elements, lx, ..], format, .. }, resources) =
            (self, Resources::of(session));
        let space = Space { layout: FieldLayout::new(*elements, *lx), format: *format };
        formats::check_f32_or_f64("a gather-scatter", space.format)?;
        if *lx == 0 || *shape != space.layout.host_shape() {
            return Err(Error::shape(format!(
                "the numbering has shape {shape:?}; it must be [elements, LX, LX, LX], with an LX \
                 of 1 or more"
            )));
        }
        self.mask.iter().try_for_each(|mask| space.check_shape("the mask", mask.shape()))?;
        let numbers = self.numbers.as_ref().map_err(Error::shape)?;
        if !resources.vectors {
            return Err(resources.unsupported("a gather-scatter, since it has no vectors"));
        }
        let mask = self.mask.as_ref().and_then(|mask| mask.as_slice());
        let nodes = Nodes::new(numbers, |point| mask.is_some_and(|mask| mask[point]));
        let room = resources.for_itself().l1_bytes / space.block_bytes();
        for blocks in space.item_sizes().filter(|blocks| LEAST_ITEMS * blocks <= room) {
            let Some(exchange) = Exchange::new(&nodes, space, blocks) else { continue };
            let item_bytes = blocks * space.block_bytes();
            let choices = [2, 1].map(|depth| buffers(&exchange, space, item_bytes, depth));
            // It leaves L1 for other programs, unless it cannot be smaller.
            let rooms = [resources, resources.for_itself()];
            let mut rooms = rooms.iter().take(if blocks == 1 { 2 } else { 1 });
            let Some(buffers) = rooms.find_map(|room| choices.iter().find(|it| fit(it, room)))
            else {
                continue;
            };
            let items = exchange.routes.nrows();
            let program = skeleton::program("gather-scatter", "gather-scatter", (format, buffers));
            let cores = Space::cores(&resources, self.cores, items)?;
            let program = space.with_buffers(program, buffers).vectors(true).cores(0..cores);
            return Ok(GatherScatter {
                session: session.clone(),
                space,
                program: program.build()?,
                item_bytes,
                routes: upload_bytes(session, &exchange.routes)?,
                pack_tables: upload_bytes(session, &exchange.pack_tables)?,
                sum_tables: upload_bytes(session, &exchange.sum_tables)?,
                outboxes: session.zeros_in([items, exchange.outbox], space.format, Layout::Row)?,
            });
        }
        Err(resources.unsupported(format!(
            "a gather-scatter of this numbering in {format}: a block of {} points and all their \
             copies must fit in L1, and be under 65,536 in all",
            space.layout.used_points()
        )))
    }
}

fn buffers(exchange: &Exchange, space: Space, item_bytes: usize, depth: usize) -> Buffers {
    let point = space.point_bytes();
    vec![
        (kernel::INPUT, depth, item_bytes),
        (kernel::SOURCES, depth, exchange.sources * point),
        (kernel::PACK_TABLES, depth, 2 * exchange.pack_tables.ncols()),
        (kernel::SUM_TABLES, depth, 2 * exchange.sum_tables.ncols()),
        (kernel::ROUTE, 1, 4 * exchange.routes.ncols()),
        (kernel::SUMS, 1, exchange.sums * point),
        (kernel::OUTBOX, depth, exchange.outbox * point),
        (kernel::OUTPUT, depth, item_bytes),
    ]
}

/// Puts a table on the device, with a page for each row.
fn upload_bytes<T: Element>(session: &Session, table: &Array2<T>) -> Result<Tensor> {
    let bytes: &[u8] = bytemuck::cast_slice(table.as_slice().expect("its layout is standard"));
    let bytes = ArrayView2::from_shape([table.nrows(), table.ncols() * size_of::<T>()], bytes);
    session.tensor_in(bytes.expect("it has that many bytes"), Format::U8, Layout::Row)
}

impl GatherScatter {
    /// Starts a plan from the global number of each point, as `[elements, LX, LX, LX]` of any type of
    /// integer. Each must be from 0 to `nodes - 1`, and not all of those need to occur.
    pub fn builder<'a, T: Copy + Display + TryInto<u64> + 'a>(
        numbering: impl AsArray<'a, T, Ix4>,
        nodes: usize,
    ) -> GatherScatterBuilder {
        let numbering = numbering.into();
        let checked = |(point, &number): (usize, &T)| {
            number.try_into().ok().filter(|&number| number < nodes as u64).ok_or_else(|| {
                format!(
                    "point {:?} has the global number {number}, and there are {nodes} nodes; \
                     number them from 0",
                    index_of(point, numbering.shape())
                )
            })
        };
        let numbers = match u32::try_from(numbering.len()) {
            Ok(_) => numbering.iter().enumerate().map(checked).collect(),
            Err(_) => Err(format!(
                "the numbering has {} points, and no tensor holds so many",
                numbering.len()
            )),
        };
        let shape = numbering.dim().into();
        GatherScatterBuilder { shape, numbers, mask: None, format: Format::F64, cores: None }
    }

    /// Its program.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The two commands that set `y` to the sums of `x`, which may be the same field. Submit or
    /// record them in this order, with no other command of this plan between them.
    pub fn commands(&self, x: &Tensor, y: &Tensor) -> Result<[Command; 2]> {
        self.space.check_all(&[("X", x)], ("Y", y))?;
        let Self { routes, outboxes, .. } = self;
        let (item_bytes, items) = (self.item_bytes as u32, routes.pages() as u32);
        let pack =
            kernel::Pack { x, routes, tables: &self.pack_tables, outboxes, item_bytes, items };
        let sum =
            kernel::Sum { x, routes, tables: &self.sum_tables, outboxes, y, item_bytes, items };
        Ok([pack.into(), sum.into()].map(|it: Command| self.space.command(&self.program, it)))
    }

    /// Makes a new field of the sums, and waits. The program stays loaded.
    pub fn run(&self, x: &Tensor) -> Result<Tensor> {
        let y = self.space.output().zeros(&self.session)?;
        self.session.run_and_keep(&self.program, self.commands(x, &y)?, self.space.patience())?;
        Ok(y)
    }
}

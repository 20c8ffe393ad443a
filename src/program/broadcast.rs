//! Broadcasts, and the arguments that tell each core its role in one.

use std::{collections::BTreeMap, ops::Range};

use komorebi_device::{BufferSpec, Description};

use crate::{
    Kernel,
    base::{abi, text::count},
    values::cores::Cores,
};

/// `km::BroadcastArgs`.
type Args = [u32; 11];

/// The rank of a core that takes no part.
const NONE: u32 = 0xFF;
const MAX_WINDOW: u32 = 8;

/// One core of each row, or of each column, sends blocks of pages to the others.
///
/// The blocks land in a buffer of the program. That buffer holds 1 to 8 blocks, and so many can be
/// in flight at once. This number is the *window*. Kernels use it through `km::Broadcast`, in
/// [exclusive](crate::Command::exclusive) commands on exactly its [cores](Self::cores).
///
/// ```
/// use komorebi::{Broadcast, Kernel};
///
/// // Core 0 feeds cores 1 to 5 through buffer 0.
/// let row = Broadcast::rows(0).cores(0..6);
/// // The bottom core of each of four columns feeds the two above it, 8 pages at a time.
/// let columns = Broadcast::columns(1).rectangle(0..4, 0..3).block_pages(8).mover(Kernel::Writer);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Broadcast {
    along_rows: bool,
    pub(super) buffer: u32,
    block_pages: usize,
    pub(super) mover: Kernel,
    pub(super) args_first: bool,
    cores: Option<Cores>,
    rectangle: Option<[Range<usize>; 2]>,
}

impl Broadcast {
    /// Along each row, into buffer number `buffer`. A row that spans several
    /// [panels](crate::Session::panels) has a sender in each.
    pub const fn rows(buffer: u32) -> Self {
        let (mover, args_first, cores, rectangle) = (Kernel::Reader, false, None, None);
        Self { along_rows: true, buffer, block_pages: 1, mover, args_first, cores, rectangle }
    }

    /// Along each column, into buffer number `buffer`.
    pub const fn columns(buffer: u32) -> Self {
        Self { along_rows: false, ..Self::rows(buffer) }
    }

    /// The pages of a block. The default is 1.
    pub fn block_pages(self, pages: usize) -> Self {
        Self { block_pages: pages, ..self }
    }

    /// The kernel that sends and receives. With the reader, which is the default, the sender is the
    /// left or top core. With the writer, whose NoC flows the other way, it is the right or bottom.
    pub fn mover(self, kernel: Kernel) -> Self {
        Self { mover: kernel, ..self }
    }

    /// Puts its 11 arguments before the mover's own, and not after them.
    pub fn args_first(self) -> Self {
        Self { args_first: true, ..self }
    }

    /// The cores of the commands that use it, counted from the program's first. The default is from
    /// the [rectangle](Self::rectangle)'s first core to its last, or else all.
    pub fn cores<N: TryInto<i64>>(self, cores: Range<N>) -> Self {
        Self { cores: Some(Cores::new(cores)), ..self }
    }

    /// Leaves out the cores that are not in these columns and rows of the grid.
    pub fn rectangle(self, columns: Range<usize>, rows: Range<usize>) -> Self {
        Self { rectangle: Some([columns, rows]), ..self }
    }

    /// Checks what needs no session. The error says what is wrong.
    pub(super) fn check_all(all: &[Self], buffers: &[BufferSpec]) -> Result<(), String> {
        let (given, max) = (all.len(), abi::BROADCASTS);
        if given > max as usize {
            return Err(format!("it has {given} broadcasts, and can have {max}"));
        }
        for (id, broadcast) in all.iter().enumerate() {
            broadcast.window(buffers).map_err(|problem| format!("broadcast {id} {problem}"))?;
            if broadcast.mover == Kernel::Compute {
                return Err(format!(
                    "broadcast {id} is on compute, which has no NoC; use the reader or the writer"
                ));
            }
            let buffer = broadcast.buffer;
            if all[..id].iter().any(|earlier| earlier.buffer == buffer) {
                return Err(format!("two broadcasts fill buffer {buffer}; give each its own"));
            }
        }
        Ok(())
    }

    /// How many blocks the buffer holds. The error completes "broadcast 0 ...".
    fn window(&self, buffers: &[BufferSpec]) -> Result<u32, String> {
        let Self { buffer: index, block_pages, .. } = *self;
        let Some(buffer) = buffers.iter().find(|buffer| buffer.index == index) else {
            return Err(format!("fills buffer {index}, which the program does not have"));
        };
        if !buffer.page_bytes.is_multiple_of(16) {
            return Err(format!(
                "fills buffer {index}, whose pages have {} bytes; give a multiple of 16",
                buffer.page_bytes
            ));
        }
        let fills =
            |&window: &u32| block_pages.checked_mul(window as usize) == Some(buffer.pages as usize);
        (1..=MAX_WINDOW).find(fills).ok_or_else(|| {
            format!(
                "has blocks of {}, and buffer {index} has {}; give it 1 to {MAX_WINDOW} whole blocks",
                count(block_pages, "page"),
                count(buffer.pages, "page")
            )
        })
    }

    /// The command's cores and those that take part, both as cores of the grid.
    fn place(
        &self,
        description: &Description,
        program: &Range<u32>,
    ) -> Result<(Range<u32>, Vec<u32>), String> {
        let given = Cores::within(self.cores.as_ref(), program.len() as u32, &|| "it".into());
        let given = given.map_err(|error| format!("is not in its program: {error}"))?;
        let given = program.start + given.start..program.start + given.end;
        let Some([columns, rows]) = &self.rectangle else {
            return Ok((given.clone(), given.collect()));
        };
        let (grid, shown) = (description.grid, format!("columns {columns:?} and rows {rows:?}"));
        let fits = |side: &Range<usize>, most: u32| !side.is_empty() && side.end <= most as usize;
        if !fits(columns, grid.columns) || !fits(rows, grid.rows) {
            return Err(format!("has {shown}; give a rectangle within the grid of {grid}"));
        }
        let row =
            |row| columns.clone().map(move |column| row as u32 * grid.columns + column as u32);
        let members: Vec<u32> = rows.clone().flat_map(row).collect();
        let span = members[0]..members[members.len() - 1] + 1;
        if span.start < given.start || span.end > given.end {
            return Err(format!(
                "has {shown}, which reach over the grid's cores {span:?}; they must lie within \
                 those of its commands, {given:?}"
            ));
        }
        Ok((if self.cores.is_some() { given } else { span }, members))
    }

    /// The arguments for each core of a program. The error says what is wrong.
    pub(super) fn args(
        &self,
        id: u32,
        buffers: &[BufferSpec],
        description: &Description,
        program: &Range<u32>,
    ) -> Result<Vec<Args>, String> {
        let named = |problem| format!("broadcast {id} {problem}");
        let window = self.window(buffers).map_err(named)?;
        let (group, members) = self.place(description, program).map_err(named)?;
        let group = abi::group(&(group.start - program.start..group.end - program.start));

        let mut lines = BTreeMap::<_, Vec<u32>>::new();
        for core in members {
            let (column, row) = (core % description.grid.columns, core / description.grid.columns);
            let panel = description.panels.iter().position(|panel| panel.contains(&column));
            let line = if self.along_rows { (row, panel) } else { (column, None) };
            lines.entry(line).or_default().push(core);
        }

        let (noc, pages) = (u32::from(self.mover == Kernel::Writer), self.block_pages as u32);
        let words = |rank, receivers, sender, start, end| {
            [id, group, rank, receivers, sender, start, end, noc, self.buffer, window, pages]
        };
        let mut all = vec![words(NONE, 0, 0, 0, 0); program.len()];
        for mut line in lines.into_values() {
            if noc == 1 {
                line.reverse();
            }
            let place = |rank: usize| {
                let (x, y) = description.noc(line[rank]);
                x | y << 16
            };
            let (last, sender) = (line.len() - 1, line[0] - program.start);
            for (rank, core) in (0..).zip(&line) {
                all[(core - program.start) as usize] =
                    words(rank, last as u32, sender, place(last.min(1)), place(last));
            }
        }
        Ok(all)
    }
}

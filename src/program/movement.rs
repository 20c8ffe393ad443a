//! Sharing one stream of pages between both *movers*, which are the reader and the writer.

use std::{fmt, str::FromStr};

use crate::{Arg, Buffer, Error, Format, IntoArgs, Kernel, ProgramBuilder, Result, Tensor};

const MAX_LETTERS: usize = 24;

/// Whether the reader or the writer moves each block of a stream of pages: 1 to 24 letters that repeat, `A` for the reader's
/// processor and `B` for the writer's. As an argument it is the value that `km::Pattern::of` reads.
///
/// ```
/// use komorebi::{Kernel, Pattern};
///
/// let pattern: Pattern = "AAAB".parse()?;
/// assert_eq!(pattern.word(), 0x804);
/// assert_eq!(pattern.owner(7), Kernel::Writer);
/// assert_eq!(pattern.blocks(Kernel::Reader, 10), 8);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Pattern {
    length: usize,
    owners: u32,
}

impl Pattern {
    /// The 32-bit value that kernels get.
    pub const fn word(self) -> u32 {
        self.length as u32 | self.owners << 8
    }

    /// The mover of a block.
    pub const fn owner(self, block: usize) -> Kernel {
        if self.owners >> (block % self.length) & 1 == 0 { Kernel::Reader } else { Kernel::Writer }
    }

    /// How many of the first `blocks` blocks are a mover's.
    pub fn blocks(self, mover: Kernel, blocks: usize) -> usize {
        let within = |end| (0..end).filter(|&block| self.owner(block) == mover).count();
        blocks / self.length * within(self.length) + within(blocks % self.length)
    }
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(letters: &str) -> Result<Self> {
        let length = letters.len();
        if !(1..=MAX_LETTERS).contains(&length) || letters.contains(|c| c != 'A' && c != 'B') {
            let problem = format!("give 1 to {MAX_LETTERS} letters, each A or B");
            return Err(Error::setting("a pattern", letters, problem));
        }
        let owners = letters.bytes().rev().fold(0, |bits, c| bits << 1 | u32::from(c == b'B'));
        Ok(Self { length, owners })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let letter = |block| if self.owner(block) == Kernel::Reader { 'A' } else { 'B' };
        f.pad(&(0..self.length).map(letter).collect::<String>())
    }
}

impl From<Pattern> for Arg {
    fn from(pattern: Pattern) -> Self {
        pattern.word().into()
    }
}

/// Two buffers that carry one stream of pages: the first is the reader's half, and the second the writer's.
///
/// ```
/// use komorebi::{BufferPair, Format, Program, include_kernels};
///
/// let program = Program::builder("both_movers")
///     .kernels(include_kernels!("examples/both_movers/kernels"))
///     .buffer_pair(BufferPair::tiles([0, 1], 16, Format::U32))
///     .build()?;
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct BufferPair([Buffer; 2]);

impl BufferPair {
    /// The buffers with these indices, which hold `pages` tiles each.
    pub const fn tiles([a, b]: [u32; 2], pages: usize, format: Format) -> Self {
        Self([Buffer::tiles(a, pages, format), Buffer::tiles(b, pages, format)])
    }

    /// Halves that differ, or whose pages are not whole tiles.
    pub const fn of(a: Buffer, b: Buffer) -> Self {
        Self([a, b])
    }
}

/// For a program whose reader and writer are both `movement.cpp`.
impl ProgramBuilder {
    /// Adds both halves of a pair on each core.
    pub fn buffer_pair(self, BufferPair([a, b]): BufferPair) -> Self {
        self.buffer(a).buffer(b)
    }

    /// [`accessor`](Self::accessor), for both movers.
    pub fn movement_accessor(self, tensor: &Tensor) -> Self {
        self.accessor(Kernel::Reader, tensor).accessor(Kernel::Writer, tensor)
    }

    /// [`compile_args`](Self::compile_args), for both movers.
    pub fn movement_compile_args(self, args: impl IntoArgs) -> Self {
        let args = args.into_args();
        self.compile_args(Kernel::Reader, args.clone()).compile_args(Kernel::Writer, args)
    }
}

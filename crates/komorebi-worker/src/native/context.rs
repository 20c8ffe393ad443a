//! What the worker and a kernel's fiber share, and what a call can find out about its caller.

use std::{iter, mem, ops::Range, ptr};

use super::arch;
use crate::protocol::{frame, recording::Stack};

/// The innermost four calls of a kernel, each as a [`frame`]; 0 is none.
pub type Frames = [u32; 4];

/// `km_context_t` of `komorebi/emulator/context.h`. Each fiber has one, at the top of its stack.
#[repr(C, align(64))]
#[derive(Default)]
pub(super) struct Context {
    /// Cycles that plain C++ may spend before it must call the worker.
    pub fuel: i64,
    /// Not zero if the kernel has stored to memory other than L1 since it last polled.
    pub wrote: u64,
    pub l1: usize,
    /// Plain C++ calls the worker when its frame is below this address.
    pub stack_limit: usize,
    /// The sequence number of its last command or 0. Bit 32 is set once the handler has returned.
    pub command: u64,
    /// The tensor, page size and page for which an accessor last computed an address.
    pub page: [u32; 3],
    /// For the kernel alone: it has called `km::wall` since a `poll` last looked.
    pub _clock_read: u32,
    /// Its fuel when it last began a handler.
    pub entered: i64,
}

/// Where a kernel is in the runtime's command loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommandState {
    /// It has not taken a command. The kernel of a plain launch never does.
    NotStarted,
    InCommand(u32),
    BetweenCommands,
}

impl Context {
    pub(super) fn command_state(&self) -> CommandState {
        match u32::try_from(self.command) {
            Ok(0) => CommandState::NotStarted,
            Ok(sequence) => CommandState::InCommand(sequence),
            Err(_) => CommandState::BetweenCommands,
        }
    }
}

/// The part of a fiber that both sides of a switch use.
pub(super) struct FiberState {
    pub fiber_stack: usize,
    pub scheduler_stack: usize,
    /// What `Fiber::resume` was given. Valid only while the fiber runs.
    pub execution: *mut (),
    pub context: *mut Context,
    /// The fuel that the context was last given.
    pub fuel: i64,
    pub stack: Range<usize>,
    /// The addresses of the kernel's code and globals.
    pub image: Range<usize>,
    /// Which of its core's programs that kernel is of.
    pub resident: usize,
    pub constructors: *const [extern "C" fn()],
    pub main: *const extern "C" fn(),
    pub finish: unsafe extern "C" fn(),
    pub crash: Option<Crash>,
}

#[derive(Clone, Copy, Debug)]
pub struct Crash {
    pub cause: CrashCause,
    pub frames: [u32; 16],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CrashCause {
    StackOverflow,
    BadAddress(usize),
    Division,
    /// An abort, a trap or an illegal instruction.
    Abort,
    /// A loop that never calls the worker.
    EndlessLoop,
}

/// The first `N` calls, padded with zeros.
fn first<const N: usize>(calls: impl Iterator<Item = u32>) -> [u32; N] {
    let mut frames = [0; N];
    frames.iter_mut().zip(calls).for_each(|(to, from)| *to = from);
    frames
}

impl FiberState {
    /// The word at an address, if that is in the fiber's stack.
    pub fn stack_word(&self, address: usize) -> Option<usize> {
        let inside = address.is_multiple_of(8) && self.stack.contains(&address);
        // SAFETY: the stack is mapped for as long as `self` lives.
        inside.then(|| unsafe { ptr::with_exposed_provenance::<usize>(address).read_volatile() })
    }

    /// An address in the kernel's image as a [`frame`].
    pub fn offset(&self, address: usize) -> Option<u32> {
        self.image
            .contains(&address)
            .then(|| frame(self.resident, (address - self.image.start) as u32))
    }

    /// The kernel's calls that lead to a frame, innermost first.
    pub fn calls(&self, frame: usize) -> impl Iterator<Item = u32> {
        iter::successors(Some(frame), |&frame| self.stack_word(frame).filter(|&up| up > frame))
            .filter_map(|frame| self.stack_word(frame.wrapping_add(arch::RETURN_ADDRESS)))
            .filter_map(|address| self.offset(address.wrapping_sub(1)))
    }

    /// Records a crash at the offset `innermost`, within the calls that lead to `frame`.
    pub fn set_crash(&mut self, cause: CrashCause, innermost: Option<u32>, frame: usize) {
        let frames = first(innermost.into_iter().chain(self.calls(frame)));
        self.crash = Some(Crash { cause, frames });
    }
}

/// The kernel that is making a call into the worker.
#[derive(Clone, Copy)]
pub struct Caller {
    pub(super) fiber: *const FiberState,
    pub(super) frame: usize,
}

impl Caller {
    fn fiber(&self) -> &FiberState {
        // SAFETY: a caller exists only during a call, and its fiber outlives that.
        unsafe { &*self.fiber }
    }

    fn context(&self) -> &Context {
        // SAFETY: the context lives as long as the fiber, whose kernel is waiting for this call.
        unsafe { &*self.fiber().context }
    }

    /// Where the kernel made this call, as far as the calls that lead there are its own.
    #[inline(always)]
    pub fn frames(&self) -> Frames {
        // The checks ask at every transfer, so the answer is built in registers.
        let (FiberState { image, stack, resident, .. }, mut at) = (self.fiber(), self.frame);
        let (first, bytes, last) = (image.start + 1, image.end - image.start, stack.end - 16);
        let (program, mut words) = (frame(*resident, 0), [0_u64; 2]);
        for depth in 0..4 {
            // SAFETY: `at` is the service's own frame, or one that was found to lie in the stack.
            let [up, call] = unsafe { arch::frame_record(at) };
            let offset = call.wrapping_sub(first);
            if offset >= bytes || up <= at || up > last {
                break;
            }
            words[depth / 2] |= u64::from(program | offset as u32) << (depth % 2 * 32);
            at = up;
        }
        [words[0] as u32, (words[0] >> 32) as u32, words[1] as u32, (words[1] >> 32) as u32]
    }

    /// More frames than [`frames`](Self::frames), to reach the user's line from within the runtime.
    pub fn stack(&self) -> Stack {
        first(self.fiber().calls(self.frame))
    }

    /// The command that the kernel last took or 0, and whether its handler has returned.
    pub fn command(&self) -> (u32, bool) {
        (self.context().command as u32, self.context().command >> 32 != 0)
    }

    /// At the first call of a handler, the cycles of plain C++ since that began.
    pub fn spent_in_handler(&self) -> u64 {
        self.context().entered.wrapping_sub(self.context().fuel) as u64
    }

    #[inline]
    pub fn command_state(&self) -> CommandState {
        self.context().command_state()
    }

    /// The depth of the kernel's stack.
    pub fn stack_bytes(&self) -> usize {
        self.fiber().stack.end - self.frame
    }

    /// A hash of the kernel's stack, from the address `low` up.
    pub fn hash_stack(&self, low: usize) -> u64 {
        let fiber = self.fiber();
        let words = (low..fiber.stack.end).step_by(8).filter_map(|at| fiber.stack_word(at));
        words.fold(0, |hash: u64, word| {
            (hash.rotate_left(23) ^ word as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
        })
    }

    /// Whether a word is the low half of a pointer to one of the kernel's locals or globals.
    pub fn owns(&self, word: u32) -> bool {
        let FiberState { stack, image, .. } = self.fiber();
        [stack, image].iter().any(|it| (word.wrapping_sub(it.start as u32) as usize) < it.len())
    }

    /// Whether the kernel has stored to its own memory since this was last asked.
    pub fn take_wrote(&self) -> bool {
        // SAFETY: as in `context`.
        mem::take(unsafe { &mut (*self.fiber().context).wrote }) != 0
    }

    /// Takes the tensor, page size and page that an accessor has left in the context, or zeros.
    #[inline]
    pub fn take_accessor_page(&self) -> [u32; 3] {
        // SAFETY: as in `context`.
        let words = unsafe { &mut (*self.fiber().context).page };
        // SAFETY: each is a reference. Three loads are quicker than a wide one, which would wait
        // for the kernel's three stores.
        let page = words.each_ref().map(|word| unsafe { ptr::read_volatile(word) });
        *words = [0; 3];
        page
    }
}

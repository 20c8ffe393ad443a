//! Fibers: each kernel has a stack of its own, and runs until one of its calls must wait.
//!
//! A paused fiber holds no reference into the machine and nothing of a host thread, so any thread
//! may resume it.

use std::{
    io, mem,
    ops::Range,
    ptr::{self, NonNull},
    rc::Rc,
};

use super::{
    Caller, CommandState, Context, Crash, CrashCause, LinkedImage, arch,
    context::FiberState,
    loader::LoadedImage,
    os::{self, PAGE, Region},
};
use crate::protocol::layout::L1_BYTES;

/// A kernel's stack. It is far larger than a card's, since native frames are larger.
const STACK_BYTES: usize = 256 << 10;
/// Below that, room for the worker's own frames.
const RESERVE_BYTES: usize = 64 << 10;
const CONSTRUCTOR_FUEL: i64 = 1000;

/// One processor of one core, with its kernel of each program that the core has.
pub struct Fiber {
    state: NonNull<FiberState>,
    _stack: Region,
    images: Vec<Rc<LoadedImage>>,
    /// If other fibers share the image, and so its context: this one's L1.
    own_l1: Option<usize>,
}

// SAFETY: kernels have no thread-local storage, and the worker's frames on a paused fiber keep only
// raw pointers, which `resume` renews. The `Rc` is cloned and dropped only between rounds, and
// fibers that share an image never run at once.
unsafe impl Send for Fiber {}

fn first_state(image: &LoadedImage, resident: usize, stack: Range<usize>) -> FiberState {
    FiberState {
        fiber_stack: 0,
        scheduler_stack: 0,
        execution: ptr::null_mut(),
        context: image.context,
        fuel: 0,
        stack,
        image: image.region.addresses(),
        resident,
        constructors: image.constructors,
        finish: image.finish,
        crash: None,
    }
}

impl Fiber {
    /// Loads a copy of `image`, whose `km::l1()` pointers start at `l1`.
    pub fn new(image: &LinkedImage, l1: usize) -> io::Result<Self> {
        Self::start(Rc::new(image.load()?), l1)
    }

    /// Like `new`, but shares the globals of `sibling`, if given. The two must never run at once.
    pub fn sharing(image: &LinkedImage, sibling: Option<&Self>, l1: usize) -> io::Result<Self> {
        let mut fiber = match sibling {
            Some(sibling) => Self::start(Rc::clone(&sibling.images[0]), l1)?,
            None => Self::new(image, l1)?,
        };
        fiber.own_l1 = Some(l1);
        Ok(fiber)
    }

    fn start(image: Rc<LoadedImage>, l1: usize) -> io::Result<Self> {
        let guard = FiberState::GUARD_BYTES;
        let region = Region::private_above(guard + RESERVE_BYTES + STACK_BYTES + PAGE, L1_BYTES)?;
        region.make_inaccessible(0..guard)?;
        // Stacks that all start at one offset in a page would share a few cache sets.
        let stagger = region.start().expose_provenance() / PAGE % 31 * 64;
        let stack = region.addresses().start + guard..region.addresses().end - stagger;
        let state = NonNull::from(Box::leak(Box::new(first_state(&image, 0, stack))));
        let mut fiber = Self { state, _stack: region, images: vec![image], own_l1: None };
        fiber.prepare(l1, 0);
        Ok(fiber)
    }

    /// Loads a copy of the kernel of the core's next program.
    pub fn add(&mut self, image: &LinkedImage) -> io::Result<()> {
        image.load().map(|copy| self.images.push(Rc::new(copy)))
    }

    /// Starts afresh, in the kernel of the core's program number `resident`, which is `image`.
    pub fn restart(&mut self, resident: usize, image: &LinkedImage, l1: usize) {
        // SAFETY: the context lives as long as `self`, and the fiber is not running.
        let command = unsafe { (*self.state().context).command };
        let copy = &self.images[resident];
        image.reset(copy);
        let state = first_state(copy, resident, self.state().stack.clone());
        // SAFETY: the state is this fiber's own. Its abandoned frames own nothing.
        unsafe { self.state.write(state) };
        self.prepare(l1, command);
    }

    /// Makes the next `resume` enter the kernel. `command` is the processor's last.
    fn prepare(&mut self, l1: usize, command: u64) {
        let state = self.state.as_ptr();
        let frame = arch::first_frame((run as *const ()).addr(), state.expose_provenance());
        // SAFETY: the frame lies inside the stack, and the context inside the image.
        unsafe {
            (*state).fiber_stack = (*state).stack.end - size_of_val(&frame);
            ptr::write(ptr::with_exposed_provenance_mut((*state).fiber_stack), frame);
            let context = (*state).context;
            ((*context).l1, (*context).fiber, (*context).command) = (l1, state, command);
        }
    }

    fn state(&self) -> &FiberState {
        // SAFETY: the state lives as long as `self`, and the fiber is not running.
        unsafe { self.state.as_ref() }
    }

    /// Makes the kernel's plain C++ call the worker whenever its stack is deeper than this.
    pub fn watch_stack(&mut self, bytes: usize) {
        // SAFETY: the context lives as long as `self`, and the fiber is not running.
        unsafe { (*self.state().context).stack_limit = self.state().stack.end - bytes };
    }

    pub fn command_state(&self) -> CommandState {
        // SAFETY: as in `watch_stack`.
        unsafe { (*self.state().context).command_state() }
    }

    /// Where each of its copies of images starts.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.images.iter().map(|image| image.region.start().addr() as u64)
    }

    /// Runs the kernel until it pauses. It must not have returned or crashed. Its calls get
    /// `execution` from [`serve`].
    pub fn resume<E>(&mut self, execution: &mut E) -> Result<(), Crash> {
        let state = self.state.as_ptr();
        // SAFETY: the fiber is new, or paused in `switch`. It uses `execution` only until it
        // switches back, which is before this borrow ends.
        unsafe {
            (*state).execution = ptr::from_mut(execution).cast();
            if let Some(l1) = self.own_l1 {
                let context = (*state).context;
                ((*context).l1, (*context).fiber, (*context).fuel) = (l1, state, (*state).fuel);
            }
            os::set_running_fiber(state);
            arch::switch(&raw mut (*state).scheduler_stack, (*state).fiber_stack);
            os::set_running_fiber(ptr::null_mut());
            (*state).crash.map_or(Ok(()), Err)
        }
    }

    /// The calls in which the kernel is paused, innermost first.
    pub fn backtrace(&self) -> Vec<u32> {
        self.state().calls(arch::saved_frame_pointer(self.state().fiber_stack)).take(16).collect()
    }
}

impl Drop for Fiber {
    fn drop(&mut self) {
        // SAFETY: the state came from a box. The abandoned frames own nothing.
        drop(unsafe { Box::from_raw(self.state.as_ptr()) });
    }
}

/// Serves one call of the kernel that owns `context`.
///
/// `begin` gets the cycles that plain C++ has spent since the last call. `attempt` gives the call's
/// answer and the kernel's new fuel; or else `None`, and is tried again at the next `resume`.
///
/// # Safety
/// It must be called on that kernel's fiber, and `E` must be the type that `resume` is given.
#[inline(always)]
pub unsafe fn serve<E, T>(
    context: *mut Context,
    begin: impl FnOnce(&mut E, Caller, u64),
    mut attempt: impl FnMut(&mut E, Caller) -> Option<(T, i64)>,
) -> T {
    let frame = arch::frame_pointer();
    // SAFETY: the context leads to the fiber's state, and that to what `resume` has borrowed. It is
    // borrowed anew after each switch, since the scheduler uses it in between.
    unsafe {
        let state = (*context).fiber;
        if frame < (*state).stack.start + RESERVE_BYTES {
            overflow(state, frame);
        }
        let caller = Caller { fiber: state, frame };
        begin(&mut *(*state).execution.cast(), caller, ((*state).fuel - (*context).fuel) as u64);
        loop {
            if let Some((answer, fuel)) = attempt(&mut *(*state).execution.cast(), caller) {
                ((*state).fuel, (*context).fuel) = (fuel, fuel);
                return answer;
            }
            arch::switch(&raw mut (*state).fiber_stack, (*state).scheduler_stack);
        }
    }
}

#[cold]
unsafe fn overflow(state: *mut FiberState, frame: usize) {
    // SAFETY: as in `serve`. A crashed fiber is never resumed.
    unsafe {
        (*state).set_crash(CrashCause::StackOverflow, None, frame);
        arch::switch(&raw mut (*state).fiber_stack, (*state).scheduler_stack);
    }
}

unsafe extern "C" fn run(state: *mut FiberState) {
    // SAFETY: this is the fiber's own state, whose pointers lead into the image that it keeps alive.
    unsafe {
        let context = (*state).context;
        // The first call into the worker should come from `kernel_main`, which has a line to show.
        ((*state).fuel, (*context).fuel) = (CONSTRUCTOR_FUEL, CONSTRUCTOR_FUEL);
        (*(*state).constructors).iter().for_each(|constructor| constructor());
        (*state).fuel -= mem::take(&mut (*context).fuel);
        ((*context).main)();
        ((*state).finish)(context);
    }
}

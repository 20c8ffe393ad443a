//! Fibers: each kernel has a stack of its own, and runs until one of its calls must wait.
//!
//! A paused fiber holds no reference into the machine and nothing of a host thread, so any thread
//! may resume it.

use std::{
    io, mem,
    ptr::{self, NonNull},
    sync::Arc,
};

use super::{
    Caller, CommandState, Context, Crash, CrashCause, LinkedImage, arch,
    context::FiberState,
    loader::LoadedImage,
    os,
    stack::{RESERVE_BYTES, Stack},
};

const CONSTRUCTOR_FUEL: i64 = 1000;

/// One processor of one core, with its kernel of each program that the core has.
pub struct Fiber {
    state: NonNull<FiberState>,
    stack: Stack,
    images: Vec<Arc<LoadedImage>>,
}

// SAFETY: kernels have no thread-local storage, and the worker's frames on a paused fiber keep only
// raw pointers, which `resume` renews. Fibers that share an image with statics never run at once.
unsafe impl Send for Fiber {}

fn first_state(image: &LoadedImage, resident: usize, stack: &Stack) -> FiberState {
    FiberState {
        fiber_stack: 0,
        scheduler_stack: 0,
        execution: ptr::null_mut(),
        context: stack.context(),
        fuel: 0,
        stack: stack.frames(),
        image: image.region.addresses(),
        resident,
        constructors: image.constructors(),
        main: image.main(),
        finish: image.finish,
        crash: None,
    }
}

impl Fiber {
    /// Loads `image`, whose `km::l1()` pointers start at `l1`. It shares the globals of `sibling`, if
    /// given; the two must then never run at once.
    pub fn new(image: &LinkedImage, sibling: Option<&Self>, l1: usize) -> io::Result<Self> {
        let image = sibling.map_or_else(|| image.load(), |it| Ok(Arc::clone(&it.images[0])))?;
        let stack = Stack::take()?;
        let state = NonNull::from(Box::leak(Box::new(first_state(&image, 0, &stack))));
        let mut fiber = Self { state, stack, images: vec![image] };
        fiber.prepare(l1, 0);
        Ok(fiber)
    }

    /// Loads the kernel of the core's next program.
    pub fn add(&mut self, image: &LinkedImage) -> io::Result<()> {
        image.load().map(|copy| self.images.push(copy))
    }

    /// Starts afresh, in the kernel of the core's program number `resident`, which is `image`.
    pub fn restart(&mut self, resident: usize, image: &LinkedImage, l1: usize) {
        // SAFETY: the context lives as long as `self`, and the fiber is not running.
        let command = unsafe { (*self.state().context).command };
        let copy = &self.images[resident];
        image.reset(copy);
        // SAFETY: the state is this fiber's own. Its abandoned frames own nothing.
        unsafe { self.state.write(first_state(copy, resident, &self.stack)) };
        self.prepare(l1, command);
    }

    /// Makes the next `resume` enter the kernel. `command` is the processor's last.
    fn prepare(&mut self, l1: usize, command: u64) {
        let state = self.state.as_ptr();
        let frame = arch::first_frame((run as *const ()).addr(), state.expose_provenance());
        // SAFETY: the frame and the context lie inside the stack.
        unsafe {
            (*state).fiber_stack = (*state).stack.end - size_of_val(&frame);
            ptr::write(ptr::with_exposed_provenance_mut((*state).fiber_stack), frame);
            (*state).context.write(Context { l1, command, ..Context::default() });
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

/// Serves one call of the running kernel.
///
/// `begin` gets the cycles that plain C++ has spent since the last call. `attempt` gives the call's
/// answer and the kernel's new fuel; or else `None`, and is tried again at the next `resume`.
///
/// # Safety
/// It must be called on a kernel's fiber, and `E` must be the type that `resume` is given.
#[inline(always)]
pub unsafe fn serve<E, T>(
    begin: impl FnOnce(&mut E, Caller, u64),
    mut attempt: impl FnMut(&mut E, Caller) -> Option<(T, i64)>,
) -> T {
    let frame = arch::frame_pointer();
    // SAFETY: the running fiber's state leads to its context, and to what `resume` has borrowed. That
    // is borrowed anew after each switch, since the scheduler uses it in between.
    unsafe {
        let state = os::running_fiber();
        let context = (*state).context;
        if frame < (*state).stack.start + RESERVE_BYTES {
            overflow(state, frame);
        }
        let caller = Caller { fiber: state, frame };
        begin(&mut *(*state).execution.cast(), caller, ((*state).fuel - (*context).fuel) as u64);
        let first = attempt(&mut *(*state).execution.cast(), caller);
        let (answer, fuel) = first.unwrap_or_else(|| retry(state, caller, attempt));
        ((*state).fuel, (*context).fuel) = (fuel, fuel);
        answer
    }
}

/// Pauses until an attempt succeeds. As a loop in [`serve`], it would make each first attempt pay for
/// all that the compiler lifts out of the loop.
#[inline(never)]
unsafe fn retry<E, T>(
    state: *mut FiberState,
    caller: Caller,
    mut attempt: impl FnMut(&mut E, Caller) -> Option<T>,
) -> T {
    // SAFETY: as in `serve`.
    unsafe {
        loop {
            arch::switch(&raw mut (*state).fiber_stack, (*state).scheduler_stack);
            if let Some(answer) = attempt(&mut *(*state).execution.cast(), caller) {
                return answer;
            }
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
        (*(*state).main)();
        ((*state).finish)();
    }
}

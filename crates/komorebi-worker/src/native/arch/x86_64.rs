//! x86-64, with the System V calling convention.

use std::arch::{
    asm, naked_asm,
    x86_64::{_MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128},
};

/// The size of a page.
pub const PAGE: usize = 4 << 10;

/// An instruction that jumps to itself, which is what `while (true) {}` compiles to.
pub const EMPTY_LOOP: [u8; 2] = [0xEB, 0xFE];

/// The frame pointer of the function into which this is inlined.
#[inline(always)]
pub fn frame_pointer() -> usize {
    let frame;
    // SAFETY: it only reads a register.
    unsafe { asm!("mov {}, rbp", out(reg) frame, options(nomem, nostack, preserves_flags)) };
    frame
}

/// The frame pointer of a stack that [`switch`] has saved.
pub fn saved_frame_pointer(stack: usize) -> usize {
    stack + 5 * 8
}

/// What to put at the top of a new stack, so that a [`switch`] to it calls `entry(argument)`.
pub fn first_frame(entry: usize, argument: usize) -> [usize; 9] {
    #[unsafe(naked)]
    unsafe extern "C" fn begin() {
        naked_asm!("mov rdi, rbx", "call r12", "ud2")
    }
    // r15, r14, r13, r12, rbx, rbp, where to go, and padding that aligns the stack.
    [0, 0, 0, entry, argument, 0, (begin as *const ()).addr(), 0, 0]
}

/// Saves this stack in `*from`, and goes on with the one that was saved as `to`.
///
/// # Safety
/// `from` is writable, and `to` is a live stack that has not been resumed since it was saved.
#[unsafe(naked)]
pub unsafe extern "C" fn switch(from: *mut usize, to: usize) {
    naked_asm!(
        "push rbp", "push rbx", "push r12", "push r13", "push r14", "push r15",
        "mov [rdi], rsp",
        "mov rsp, rsi",
        "jmp {restore}",
        restore = sym restore,
    )
}

/// The second half of [`switch`]. It ends in a jump, since a `ret` would always be mispredicted.
#[unsafe(naked)]
unsafe extern "C" fn restore() {
    naked_asm!(
        "pop r15", "pop r14", "pop r13", "pop r12", "pop rbx", "pop rbp", "pop rax", "jmp rax"
    )
}

/// Crashes without making a frame.
#[unsafe(naked)]
pub unsafe extern "C" fn trap() {
    naked_asm!("ud2")
}

/// The body of a naked function of two arguments. It pushes the callee-saved registers, and
/// calls `$inner` with the stack pointer as a third argument.
macro_rules! call_with_saved_registers {
    ($inner:path) => {
        std::arch::naked_asm!(
            "push rbp", "mov rbp, rsp",
            "push rbx", "push r12", "push r13", "push r14", "push r15", "push 0",
            "mov rdx, rsp",
            "call {inner}",
            "leave", "ret",
            inner = sym $inner,
        )
    };
}
pub(crate) use call_with_saved_registers;

/// The registers that a signal has interrupted: the start of Linux's `ucontext_t`.
#[repr(C)]
pub struct Interrupted {
    _before: [usize; 15],
    pub frame_pointer: usize,
    _between: [usize; 4],
    stack_pointer: usize,
    pub instruction: usize,
}

impl Interrupted {
    /// The return address of a function that has no frame. `stack_word` reads the stack.
    pub fn leaf_return_address(
        &self,
        stack_word: impl Fn(usize) -> Option<usize>,
    ) -> Option<usize> {
        stack_word(self.stack_pointer)
    }

    /// Where a kernel has divided by zero, if a check of its own found that. Here the division traps.
    pub fn checked_division(&self) -> Option<usize> {
        None
    }

    /// Makes the signal's handler return to a stack that [`switch`] has saved.
    pub fn switch_to(&mut self, stack: usize) {
        (self.stack_pointer, self.instruction) = (stack, (restore as *const ()).addr());
    }
}

/// Makes code that has just been written safe to run. x86 keeps its caches in step by itself.
pub fn publish_code(_: &[u8]) {}

/// Asks the caches for some bytes.
#[inline]
pub fn prefetch(bytes: &[u8]) {
    for line in (0..bytes.len().div_ceil(64)).map(|line| bytes.as_ptr().wrapping_add(64 * line)) {
        // SAFETY: a prefetch changes nothing, and every x86-64 processor has SSE.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(line.cast()) };
    }
}

/// A cache line.
#[repr(align(64))]
pub struct CacheLine([[u8; 16]; 4]);

/// Stores a line without reading it into the caches.
///
/// # Safety
/// [`store_fence`] must be called before any other access to `to`.
#[inline(always)]
pub unsafe fn store_streaming(to: &mut CacheLine, from: &[u8; 64]) {
    for (to, from) in to.0.iter_mut().zip(from.as_chunks::<16>().0) {
        // SAFETY: both are 16 bytes, and `to` is aligned.
        unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast())) };
    }
}

/// Orders all streaming stores before what follows.
pub fn store_fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() };
}

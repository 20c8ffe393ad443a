//! The system's OpenBLAS (`libopenblas-dev` on Debian).

#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_int};

const ROW_MAJOR: c_int = 101;
const AS_IT_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

#[link(name = "openblas")]
unsafe extern "C" {
    safe fn openblas_set_num_threads(threads: c_int);
    safe fn openblas_get_config() -> *const c_char;
    fn cblas_sgemv(
        order: c_int,
        transpose: c_int,
        m: c_int,
        n: c_int,
        alpha: f32,
        a: *const f32,
        lda: c_int,
        x: *const f32,
        x_step: c_int,
        beta: f32,
        y: *mut f32,
        y_step: c_int,
    );
}

/// Sets the number of threads. Returns the version, and the kernels chosen for this processor.
pub fn start(threads: usize) -> String {
    openblas_set_num_threads(threads as c_int);
    // SAFETY: OpenBLAS returns a static string.
    unsafe { CStr::from_ptr(openblas_get_config()) }.to_string_lossy().into_owned()
}

pub type Gemm<T> = fn([usize; 3], &[T], &[T], &mut [T]);

macro_rules! gemm {
    ($name:ident, $cblas:ident, $real:ty) => {
        unsafe extern "C" {
            fn $cblas(
                order: c_int,
                transpose_a: c_int,
                transpose_b: c_int,
                m: c_int,
                n: c_int,
                k: c_int,
                alpha: $real,
                a: *const $real,
                lda: c_int,
                b: *const $real,
                ldb: c_int,
                beta: $real,
                c: *mut $real,
                ldc: c_int,
            );
        }

        /// C = A B, all row-major, where A is `m` x `k` and B is `k` x `n`.
        pub fn $name([m, k, n]: [usize; 3], a: &[$real], b: &[$real], c: &mut [$real]) {
            assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
            let [m, k, n] = [m, k, n].map(|it| c_int::try_from(it).expect("a length fits an int"));
            let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
            // SAFETY: the three slices have just the lengths that these dimensions cover.
            unsafe { $cblas(ROW_MAJOR, AS_IT_IS, AS_IT_IS, m, n, k, 1.0, a, k, b, n, 0.0, c, n) }
        }
    };
}
gemm!(sgemm, cblas_sgemm, f32);
gemm!(dgemm, cblas_dgemm, f64);

/// Y = X W^T, all row-major, where X is `m` x `k` and W is `n` x `k`. One row takes `sgemv`.
pub fn layer([m, k, n]: [usize; 3], x: &[f32], w: &[f32], y: &mut [f32]) {
    assert_eq!([x.len(), w.len(), y.len()], [m * k, n * k, m * n]);
    let [m, k, n] = [m, k, n].map(|length| c_int::try_from(length).expect("a length fits an int"));
    let (x, w, y) = (x.as_ptr(), w.as_ptr(), y.as_mut_ptr());
    // SAFETY: the three slices have just the lengths that these dimensions cover.
    unsafe {
        match m {
            1 => cblas_sgemv(ROW_MAJOR, AS_IT_IS, n, k, 1.0, w, k, x, 1, 0.0, y, 1),
            _ => cblas_sgemm(ROW_MAJOR, AS_IT_IS, TRANSPOSED, m, n, k, 1.0, x, k, w, k, 0.0, y, n),
        }
    }
}

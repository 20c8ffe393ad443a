//! The OpenBLAS that comes with numpy, called without Python. Its integers have 64 bits.

#![allow(unsafe_code)]

use std::{ffi::c_int, path::PathBuf};

use super::{native::function, python};
use crate::{Outcome, measure};

const ROW_MAJOR: c_int = 101;
const AS_IT_IS: c_int = 111;
const TRANSPOSED: c_int = 112;

const FIND: &str = "import numpy, pathlib
print(*pathlib.Path(numpy.__file__).parents[1].glob('numpy.libs/libscipy_openblas64_*'), end='')";

#[rustfmt::skip]
type RawGemm<T> = unsafe extern "C" fn(
    c_int, c_int, c_int, usize, usize, usize, T, *const T, usize, *const T, usize, T, *mut T, usize,
);
#[rustfmt::skip]
type RawGemv = unsafe extern "C" fn(
    c_int, c_int, usize, usize, f32, *const f32, usize, *const f32, usize, f32, *mut f32, usize,
);

#[derive(Clone, Copy)]
pub struct Gemm<T>(RawGemm<T>);

impl<T: From<f32>> Gemm<T> {
    /// C = A B, all row-major, where A is `m` x `k`. B is `k` x `n`, or is stored `transposed`.
    pub fn call(&self, [m, k, n]: [usize; 3], a: &[T], b: &[T], transposed: bool, c: &mut [T]) {
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let (a, b, c, one, zero) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr(), 1.0.into(), 0.0.into());
        let (order, pitch) = if transposed { (TRANSPOSED, k) } else { (AS_IT_IS, n) };
        // SAFETY: the three slices have just the lengths that these dimensions cover.
        unsafe { (self.0)(ROW_MAJOR, AS_IT_IS, order, m, n, k, one, a, k, b, pitch, zero, c, n) }
    }
}

pub struct OpenBlas {
    pub sgemm: Gemm<f32>,
    pub dgemm: Gemm<f64>,
    sgemv: RawGemv,
}

impl OpenBlas {
    /// Loads it, with as many threads as the emulator has.
    pub fn load() -> Outcome<Self> {
        let library = PathBuf::from(String::from_utf8(python(FIND).output()?.stdout)?);
        if !library.is_file() {
            return Err(
                "numpy's OpenBLAS is missing; run scripts/benchmark, which installs it".into()
            );
        }
        // SAFETY: these are the functions' types in `cblas.h`.
        unsafe {
            let set: extern "C" fn(c_int) =
                function(&library, "scipy_openblas_set_num_threads64_")?;
            set(measure::threads() as c_int);
            Ok(Self {
                sgemm: Gemm(function(&library, "scipy_cblas_sgemm64_")?),
                dgemm: Gemm(function(&library, "scipy_cblas_dgemm64_")?),
                sgemv: function(&library, "scipy_cblas_sgemv64_")?,
            })
        }
    }

    /// y = W x, where W is row-major.
    pub fn sgemv(&self, w: &[f32], x: &[f32], y: &mut [f32]) {
        let (n, k) = (y.len(), x.len());
        assert_eq!(w.len(), n * k);
        let (w, x, y) = (w.as_ptr(), x.as_ptr(), y.as_mut_ptr());
        // SAFETY: the three slices have just the lengths that these dimensions cover.
        unsafe { (self.sgemv)(ROW_MAJOR, AS_IT_IS, n, k, 1.0, w, k, x, 1, 0.0, y, 1) }
    }
}

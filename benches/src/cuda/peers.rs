//! What the `cuda` target is measured against, in a CUDA context of its own.

#![allow(unsafe_code)]

use std::{ffi::c_int, sync::Arc};

use cudarc::{
    cublas::{
        self, CudaBlas,
        sys::{cublasComputeType_t, cublasGemmAlgo_t, cublasOperation_t, cudaDataType},
    },
    driver::{
        CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, LaunchConfig,
        PushKernelArg,
    },
    nvrtc::{CompileOptions, compile_ptx_with_opts},
};
use komorebi::Session;

use crate::Outcome;

pub struct Peers {
    pub stream: Arc<CudaStream>,
    blas: CudaBlas,
}

/// A kernel, with the lengths of the B and the C that it was made for.
pub struct Kernel {
    function: CudaFunction,
    launch: LaunchConfig,
    bytes: [usize; 2],
}

impl Peers {
    /// An open session shows that the driver and NVRTC are there. Without them cudarc would panic.
    pub fn open(_: &Session) -> Outcome<Self> {
        // SAFETY: it only loads NVIDIA's library.
        if !unsafe { cublas::sys::is_culib_present() } {
            return Err("cuBLAS is not on the library path; install the CUDA toolkit, or put the \
                        `lib` folder of `pip install nvidia-cublas-cu12` on LD_LIBRARY_PATH"
                .into());
        }
        let context = CudaContext::new(0)?;
        // SAFETY: all work goes to one stream, in order. Events would add to the peers' times.
        unsafe { context.disable_event_tracking() };
        let stream = context.new_stream()?;
        Ok(Self { blas: CudaBlas::new(stream.clone())?, stream })
    }

    /// Queues C = A B in bf16 with f32 sums. All are in rows, and B may be stored transposed.
    pub fn product(
        &self,
        [m, k, n]: [usize; 3],
        [a, b]: [&CudaSlice<u16>; 2],
        transposed: bool,
        c: &mut CudaSlice<u16>,
    ) -> Outcome {
        assert_eq!([a.len(), b.len(), c.len()], [m * k, k * n, m * n]);
        let [m, k, n] = [c_int::try_from(m)?, c_int::try_from(k)?, c_int::try_from(n)?];
        let (plain, bf16) = (cublasOperation_t::CUBLAS_OP_N, cudaDataType::CUDA_R_16BF);
        let (turn, pitch) =
            if transposed { (cublasOperation_t::CUBLAS_OP_T, k) } else { (plain, n) };
        let [a, b] = [a, b].map(|operand| operand.device_ptr(&self.stream).0);
        let (c, alpha, beta) = (c.device_ptr_mut(&self.stream).0, 1_f32, 0_f32);
        // cuBLAS takes columns, so it makes the transposed C from B and A.
        // SAFETY: the lengths are checked, the factors are read during the call, and an operand is
        // freed only behind the stream's work.
        unsafe {
            cublas::result::gemm_ex(
                *self.blas.handle(),
                turn,
                plain,
                n,
                m,
                k,
                (&raw const alpha).cast(),
                b as _,
                bf16,
                pitch,
                a as _,
                bf16,
                k,
                (&raw const beta).cast(),
                c as _,
                bf16,
                n,
                cublasComputeType_t::CUBLAS_COMPUTE_32F,
                cublasGemmAlgo_t::CUBLAS_GEMM_DEFAULT,
            )?;
        }
        Ok(())
    }

    /// Compiles a kernel `peer(b, c)` that accesses only the given number of bytes of each.
    pub fn compile(&self, source: &str, threads: [u32; 3], bytes: [usize; 2]) -> Outcome<Kernel> {
        let (context, [blocks, x, y]) = (self.stream.context(), threads);
        let arch =
            Some(if context.compute_capability()?.0 < 9 { "compute_80" } else { "compute_90" });
        let ptx = compile_ptx_with_opts(source, CompileOptions { arch, ..Default::default() })?;
        let launch =
            LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (x, y, 1), shared_mem_bytes: 0 };
        Ok(Kernel { function: context.load_module(ptx)?.load_function("peer")?, launch, bytes })
    }

    pub fn launch<T>(&self, kernel: &Kernel, b: &CudaSlice<T>, c: &mut CudaSlice<T>) -> Outcome {
        assert_eq!([b.num_bytes(), c.num_bytes()], kernel.bytes);
        let mut launch = self.stream.launch_builder(&kernel.function);
        // SAFETY: the kernel takes these two pointers, and was made for these lengths.
        unsafe { launch.arg(b).arg(c).launch(kernel.launch) }?;
        Ok(())
    }
}

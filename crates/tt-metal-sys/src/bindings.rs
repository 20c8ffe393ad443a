// Made by bindgen from shim/tt_metal_shim.h. Do not edit; see lib.rs.

#[doc = " An open device."]
#[repr(C)]
#[derive(Debug)]
pub struct ttm_device {
    _unused: [u8; 0],
}
#[doc = " Kernels, buffers and semaphores that start together."]
#[repr(C)]
#[derive(Debug)]
pub struct ttm_program {
    _unused: [u8; 0],
}
pub const TTM_OK: ttm_status = 0;
#[doc = " tt-metal threw an exception."]
pub const TTM_FAILED: ttm_status = 1;
#[doc = " The shim was built without tt-metal."]
pub const TTM_ABSENT: ttm_status = 2;
#[doc = " There is neither a card nor a simulator."]
pub const TTM_NO_DEVICE: ttm_status = 3;
#[doc = " How a call ended. After a failure, `ttm_last_error` says why."]
pub type ttm_status = ::std::os::raw::c_uint;
#[doc = " The first data-movement processor, on NoC 0."]
pub const TTM_MOVER_0: ttm_processor = 0;
#[doc = " The second data-movement processor, on NoC 1."]
pub const TTM_MOVER_1: ttm_processor = 1;
#[doc = " Unpack, math and pack."]
pub const TTM_COMPUTE: ttm_processor = 2;
#[doc = " What runs a kernel."]
pub type ttm_processor = ::std::os::raw::c_uint;
pub const TTM_O_DEFAULT: ttm_optimization = 0;
pub const TTM_O0: ttm_optimization = 1;
pub const TTM_O1: ttm_optimization = 2;
pub const TTM_O2: ttm_optimization = 3;
pub const TTM_O3: ttm_optimization = 4;
pub const TTM_OS: ttm_optimization = 5;
pub const TTM_OFAST: ttm_optimization = 6;
pub const TTM_OZ: ttm_optimization = 7;
#[doc = " The compiler's `-O` flag."]
pub type ttm_optimization = ::std::os::raw::c_uint;
#[doc = " A core's logical or NoC coordinates."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ttm_core {
    pub x: u32,
    pub y: u32,
}
#[doc = " What a device has."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ttm_device_info {
    #[doc = " Whether the chip is a Blackhole."]
    pub blackhole: bool,
    #[doc = " Columns of the logical cores that programs may use."]
    pub columns: u32,
    #[doc = " Rows of them."]
    pub rows: u32,
    #[doc = " The first L1 address that tt-metal leaves free. Circular buffers are placed from here."]
    pub l1_start: u32,
    #[doc = " The size of a core's L1."]
    pub l1_end: u32,
    #[doc = " Banks of DRAM."]
    pub dram_banks: u32,
    #[doc = " The first address of each bank that tt-metal leaves free."]
    pub dram_start: u64,
    #[doc = " The size of each bank."]
    pub dram_end: u64,
}
#[doc = " A kernel and how to build it. The last six fields concern `TTM_COMPUTE` alone."]
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct ttm_kernel {
    #[doc = " The absolute path of the source. tt-metal passes its name to a shell, and within one process\n never compiles the same path with the same settings twice."]
    pub path: *const ::std::os::raw::c_char,
    pub processor: ttm_processor,
    pub optimization: ttm_optimization,
    pub compile_args: *const u32,
    pub compile_arg_count: usize,
    #[doc = " Phases of the multiplier, 1 to 4."]
    pub fidelity: u32,
    pub fp32_dest_acc: bool,
    pub dst_full_sync: bool,
    pub math_approx: bool,
    pub bfp8_pack_precise: bool,
    #[doc = " Bit `i` is set if buffer `i` unpacks to the destination registers as fp32."]
    pub unpack_to_dest: u64,
}
impl Default for ttm_kernel {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[doc = " A circular buffer."]
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct ttm_buffer {
    pub index: u32,
    #[doc = " The hardware's number for the data format."]
    pub format: u32,
    #[doc = " The height of its tiles."]
    pub tile_rows: u32,
    pub page_bytes: u32,
    pub pages: u32,
}
unsafe extern "C" {
    #[doc = " The version of tt-metal that the shim was built for, or null if it was built without."]
    pub fn ttm_version() -> *const ::std::os::raw::c_char;
    #[doc = " The message of this thread's last failure. It is valid until this thread's next call."]
    pub fn ttm_last_error() -> *const ::std::os::raw::c_char;
    #[doc = " Opens the first device, in slow dispatch. A process may have it open once at a time."]
    pub fn ttm_device_open(device: *mut *mut ttm_device, info: *mut ttm_device_info) -> ttm_status;
    #[doc = " Stops every core and frees `device`, even on failure. Destroy its programs first.\n DRAM and free L1 keep their content for the next opener in this process."]
    pub fn ttm_device_close(device: *mut ttm_device) -> ttm_status;
    #[doc = " The coordinates by which kernels address a logical core."]
    pub fn ttm_noc_coordinates(
        device: *mut ttm_device,
        core: ttm_core,
        noc: *mut ttm_core,
    ) -> ttm_status;
    #[doc = " Writes `words` words, which need no alignment on the host, to a core's L1."]
    pub fn ttm_l1_write(
        device: *mut ttm_device,
        core: ttm_core,
        address: u32,
        from: *const ::std::os::raw::c_void,
        words: usize,
    ) -> ttm_status;
    #[doc = " Reads `words` words of a core's L1."]
    pub fn ttm_l1_read(
        device: *mut ttm_device,
        core: ttm_core,
        address: u32,
        to: *mut ::std::os::raw::c_void,
        words: usize,
    ) -> ttm_status;
    #[doc = " Writes `words` words to a bank of DRAM. Kernels started or signalled later see them."]
    pub fn ttm_dram_write(
        device: *mut ttm_device,
        bank: u32,
        address: u32,
        from: *const ::std::os::raw::c_void,
        words: usize,
    ) -> ttm_status;
    #[doc = " Reads `words` words of a bank of DRAM."]
    pub fn ttm_dram_read(
        device: *mut ttm_device,
        bank: u32,
        address: u32,
        to: *mut ::std::os::raw::c_void,
        words: usize,
    ) -> ttm_status;
    #[doc = " Tells whether every kernel that was launched on a core has returned. It does not wait."]
    pub fn ttm_core_is_idle(device: *mut ttm_device, core: ttm_core, idle: *mut bool)
    -> ttm_status;
    #[doc = " Makes an empty program."]
    pub fn ttm_program_create(program: *mut *mut ttm_program) -> ttm_status;
    #[doc = " Frees a program. Kernels that it launched go on."]
    pub fn ttm_program_destroy(program: *mut ttm_program);
    #[doc = " Puts a kernel on `count` cores, and gives its number."]
    pub fn ttm_program_add_kernel(
        program: *mut ttm_program,
        cores: *const ttm_core,
        count: usize,
        kernel: *const ttm_kernel,
        number: *mut u32,
    ) -> ttm_status;
    #[doc = " Puts a circular buffer on `count` cores, behind those added before."]
    pub fn ttm_program_add_buffer(
        program: *mut ttm_program,
        cores: *const ttm_core,
        count: usize,
        buffer: *const ttm_buffer,
    ) -> ttm_status;
    #[doc = " Puts a semaphore on `count` cores, and gives its id."]
    pub fn ttm_program_add_semaphore(
        program: *mut ttm_program,
        cores: *const ttm_core,
        count: usize,
        value: u32,
        id: *mut u32,
    ) -> ttm_status;
    #[doc = " Sets a kernel's runtime arguments on one core."]
    pub fn ttm_program_set_args(
        program: *mut ttm_program,
        kernel: u32,
        core: ttm_core,
        args: *const u32,
        count: usize,
    ) -> ttm_status;
    #[doc = " Compiles and links the kernels, and checks that they fit. A failure carries the diagnostics,\n and may come while tt-metal's threads still compile the program's other kernels."]
    pub fn ttm_program_compile(device: *mut ttm_device, program: *mut ttm_program) -> ttm_status;
    #[doc = " Starts a compiled program on cores that are idle, and does not wait."]
    pub fn ttm_program_launch(device: *mut ttm_device, program: *mut ttm_program) -> ttm_status;
}

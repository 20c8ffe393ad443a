//! Plain tt-metal kernels, with no runtime.

use std::time::Duration;

use komorebi::{
    Buffer, Error, Format, Kernel, Kernels, Layout, Program, include_kernels,
    ndarray::{Array2, Array3},
};
use test_support::{PATIENCE, emulator};

#[test]
fn multicast_semaphores_and_remote_reads_move_the_right_bytes() {
    // Two whole rows, so the rectangle spans the gap between the panels.
    const CORES: usize = 24;
    let session = emulator().open().unwrap();
    let tile = Array2::from_shape_fn((32, 32), |(row, column)| (row * 32 + column) as u32);
    let source = session.tensor(&tile, Format::U32).unwrap();
    let words = Array2::from_shape_fn((CORES, 8), |(core, _)| 5000 + core as u32);
    let words = session.tensor_in(&words, Format::U32, Layout::Sharded).unwrap();
    let out = session.zeros([CORES, 32, 32], Format::U32).unwrap();

    let noc: Vec<_> = (0..CORES).map(|core| session.noc_coordinates(core).unwrap()).collect();
    let addresses = [&source, &words, &out].map(komorebi::Tensor::address);
    let program = |receivers: usize| {
        let noc = noc.clone();
        let builder =
            Program::builder("plain").kernels(include_kernels!("kernels/plain")).cores(0..CORES);
        let builder =
            builder.buffer(Buffer::tiles(0, 1, Format::U32)).semaphore(0).semaphore(0).semaphore(1);
        let builder = builder.accessor(Kernel::Reader, &source).accessor(Kernel::Writer, &out);
        let builder = builder.core_args(Kernel::Reader, move |core| {
            let (first, last, next) = (noc[0], noc[CORES - 1], noc[(core + 1) % CORES]);
            (
                addresses[0],
                addresses[1],
                receivers,
                first.0,
                first.1,
                last.0,
                last.1,
                next.0,
                next.1,
            )
        });
        builder.core_args(Kernel::Writer, move |core| (addresses[2], core)).build().unwrap()
    };

    let elapsed = session.launch(&program(CORES - 1), PATIENCE).unwrap();
    assert!(elapsed.is_modelled() && (0.5..5.0).contains(&elapsed.microseconds()), "{elapsed}");
    let expected =
        Array3::from_shape_fn((CORES, 32, 32), |(core, row, column)| match (row, column) {
            (0, 1) => 5000 + (core as u32 + 1) % CORES as u32,
            _ => tile[[row, column]],
        });
    assert_eq!(out.read::<u32, _>().unwrap(), expected);

    let error = session.launch(&program(CORES), PATIENCE).unwrap_err();
    assert!(matches!(error, Error::Deadlock(_)), "{error}");
    assert!(
        error.to_string().contains("reader on core 0 waits for semaphore 0 to equal 24; it is 23"),
        "{error}"
    );
    assert!(error.to_string().contains("reader on cores 1-23 waits for a change"), "{error}");
}

#[test]
fn a_poll_that_counts_its_turns_is_no_deadlock_and_an_endless_one_times_out() {
    let source = "void kernel_main() {
        auto* flag = reinterpret_cast<volatile uint32_t*>(get_semaphore(0));
        const uint32_t turns = get_arg_val<uint32_t>(0);
        for (uint32_t turn = 0; turn < turns && *flag == 0; turn++) {}
    }";
    let session = emulator().open().unwrap();
    let builder = Program::builder("poll")
        .kernels(Kernels::new().source(Kernel::Reader, source))
        .cores(0..1)
        .semaphore(0);
    let launch = |turns: u32, timeout| {
        session.launch(&builder.clone().args(Kernel::Reader, [turns]).build().unwrap(), timeout)
    };
    assert!(launch(5000, PATIENCE).unwrap().cycles() > 5000 * 8);
    assert!(matches!(launch(u32::MAX, Duration::from_millis(1)), Err(Error::Deadline(_))));
}

#[test]
fn constructors_of_globals_run_on_each_core_before_its_kernel() {
    let source = "struct Mine { uint32_t address = get_arg_val<uint32_t>(0); ~Mine() { NEVER; } } mine;
        void kernel_main() { *reinterpret_cast<uint32_t*>(mine.address) = get_absolute_logical_x(); }";
    let session = emulator().open().unwrap();
    let out = session.zeros_in([3, 1], Format::U32, Layout::Sharded).unwrap();
    let builder = Program::builder("globals")
        .kernels(Kernels::new().source(Kernel::Writer, source))
        .cores(0..3);
    let program =
        builder.define("NEVER", "ASSERT(false)").args(Kernel::Writer, [&out]).build().unwrap();
    session.launch(&program, PATIENCE).unwrap();
    assert_eq!(out.read::<u32, _>().unwrap(), komorebi::ndarray::array![[0], [1], [2]]);
}

#[test]
fn each_core_has_its_own_statics_and_each_launch_starts_afresh() {
    let session = emulator().open().unwrap();
    let out = session.zeros_in([5, 1], Format::U32, Layout::Sharded).unwrap();
    let launch = |declaration: &str| {
        let source = format!(
            "void kernel_main() {{
                {declaration}
                auto* semaphore = reinterpret_cast<volatile uint32_t*>(get_semaphore(0));
                *semaphore = *semaphore + 100;
                count = count + get_absolute_logical_x();
                *reinterpret_cast<uint32_t*>(get_arg_val<uint32_t>(0)) = count + *semaphore;
            }}"
        );
        let kernels = Kernels::new().source(Kernel::Writer, source);
        let builder = Program::builder("statics").kernels(kernels).cores(0..5).semaphore(20);
        session.launch(&builder.args(Kernel::Writer, [&out]).build().unwrap(), PATIENCE).unwrap();
        out.read::<u32, _>().unwrap()
    };
    for (declaration, first) in [
        ("static volatile uint32_t count;", 120),
        ("static volatile uint32_t count = 7;", 127),
        ("static volatile uint32_t count = get_absolute_logical_y() + 3;", 123),
        ("volatile uint32_t count = 1;", 121),
    ] {
        let expected = Array2::from_shape_fn((5, 1), |(core, _)| first + core as u32);
        assert_eq!([launch(declaration), launch(declaration)], [expected.clone(), expected]);
    }
}

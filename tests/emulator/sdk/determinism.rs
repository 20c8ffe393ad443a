//! Results and modelled times do not depend on the host's threads.

use komorebi::{
    Buffer, Command, Event, Format, Kernel, Load, Program,
    ndarray::{Array2, Array3, Axis, Ix2},
    ops::{Gemv, Matmul, Plan, Weights},
};
use test_support::{PATIENCE, Random, emulator, repository};

/// A tree reduce and a matrix product at once, on values whose sums round.
fn outcome(threads: usize) -> (Vec<u64>, Array2<f32>, Array2<f32>) {
    let (session, mut random) = (emulator().threads(threads).open().unwrap(), Random(5));
    let numbers = Array3::from_shape_simple_fn((70, 32, 32), || random.real());
    let source = session.tensor(&numbers, Format::Bf16).unwrap();
    let total = session.zeros([32, 32], Format::Bf16).unwrap();
    let sum = Program::builder("sum")
        .kernels(repository("examples/a_whole_program/kernels"))
        .cores(60..120)
        .buffer(Buffer::tiles(0, 2, Format::Bf16))
        .buffer(Buffer::tiles(1, 8, Format::Bf16))
        .buffer(Buffer::tiles(16, 1, Format::Bf16))
        .fp32_accumulate(true)
        .accessor(Kernel::Reader, &source)
        .accessor(Kernel::Writer, &total);
    let square = session
        .tensor(
            numbers.to_shape((280, 256)).unwrap().slice_axis(Axis(0), (..256).into()),
            Format::Bf16,
        )
        .unwrap();
    let plan = Matmul::builder(256, 256, 256).cores(8).plan(&session).unwrap();
    let product = plan.output().unwrap();

    let run = session.load(Load::new(plan.program()).and(&sum.build().unwrap())).unwrap();
    let reduce = Command::new("sum_tiles").args((&source, 0, &total, 0, 1, 70)).exclusive();
    let commands = [reduce.clone(), plan.command(&square, &square, &product).unwrap(), reduce];
    let events = run.wait_all(&run.submit_many(commands).unwrap(), PATIENCE).unwrap();
    let total = total.read::<f32, Ix2>().unwrap();
    let exact = numbers.sum_axis(Axis(0));
    assert!(total.iter().zip(&exact).all(|(&ours, exact)| (f64::from(ours) - exact).abs() < 0.25));
    (
        events.iter().map(Event::elapsed).map(|time| time.cycles()).collect(),
        total,
        product.read().unwrap(),
    )
}

#[test]
fn a_hundred_runs_on_one_and_two_threads_are_identical() {
    let first = outcome(1);
    for run in 1..100 {
        assert!(outcome(1 + run % 2) == first, "run {run} differs");
    }
}

/// These cores read so much at once that their compute kernels run beside the fabric's stations.
#[test]
fn each_way_to_stream_weights_is_identical_on_any_number_of_threads() {
    let outcomes = |threads| {
        let (session, mut random) = (emulator().threads(threads).open().unwrap(), Random(6));
        let [w, x] =
            [1024, 1].map(|rows| Array2::from_shape_simple_fn((rows, 1024), || random.real()));
        let weights = Weights::pack(&session, &w, Format::Bf16).unwrap();
        let plan = Gemv::builder(&weights, 1).cores(8).plan(&session).unwrap();
        let (x, y) = (plan.input(&x).unwrap(), plan.output().unwrap());
        let outcome = |name| {
            let plan = plan.choose(name).unwrap();
            let run = session.load(plan.program()).unwrap();
            let event = test_support::call(&run, plan.command(&x, &y).unwrap()).unwrap();
            (event.elapsed().cycles(), y.read::<f32, Ix2>().unwrap())
        };
        ["registers-1x8-long", "split-1x8-both", "multicast-2x2"].map(outcome)
    };
    let first = outcomes(1);
    for threads in [2, 3, 5] {
        assert!(outcomes(threads) == first, "it differs on {threads} threads");
    }
}

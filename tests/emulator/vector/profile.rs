//! The profile of work with no modelled time: wall times and bytes for each step.

use komorebi::{
    Command, Format, Kernel, Kernels, Layout, Load, Program, Sequence, Session, SessionBuilder,
    Tensor,
    ndarray::{Array2, array},
    ops::Operator,
};
use test_support::{PATIENCE, emulator};

/// Each command of the program `vectors` reads and writes a page of this size on each core.
const PAGE: u64 = 512;

struct Bench {
    session: Session,
    /// Two programs on the same core.
    first: Program,
    second: Program,
    from: Tensor,
    to: Tensor,
}

impl Bench {
    fn new(builder: SessionBuilder) -> Self {
        let session = builder.trace(true).open().unwrap();
        let first = super::program().vectors(true).build().unwrap();
        let second = super::program().vectors(true).define("SECOND", 1).build().unwrap();
        let [from, to] =
            [(); 2].map(|()| session.zeros_in([128], Format::F32, Layout::Row).unwrap());
        Self { session, first, second, from, to }
    }

    fn command(&self, program: &Program, handler: &str) -> Command {
        Command::new(handler).program(program).args((&self.from, &self.to, 1_u32))
    }

    fn profile(&self) -> String {
        self.session.trace().unwrap().profile()
    }
}

/// The table's rows below its heading, each as its cells.
fn rows(profile: &str) -> Vec<Vec<&str>> {
    let lines = profile.lines().skip_while(|line| !line.contains("DRAM read")).skip(1);
    let lines = lines.take_while(|line| !line.contains("= note"));
    lines
        .map(|line| line.split("  ").map(str::trim).filter(|it| !it.is_empty()).collect())
        .collect()
}

/// Each row's name, runs, bytes read and bytes written.
fn counts(profile: &str) -> Vec<(&str, u64, u64, u64)> {
    let number =
        |cell: &str| if cell == "-" { 0 } else { cell.trim_end_matches(" B").parse().unwrap() };
    rows(profile)
        .iter()
        .map(|row| (row[0], number(row[1]), number(row[4]), number(row[5])))
        .collect()
}

#[test]
fn each_step_of_a_loop_has_one_row_for_all_its_rounds_even_past_the_cap() {
    for cap in [100_000, 1] {
        let bench = Bench::new(emulator().trace_cap(cap));
        let mut setup = bench.session.record("setup");
        setup.call(bench.command(&bench.first, "arithmetic"));
        let mut solve = bench.session.record("solve");
        let round = solve.variable(0_u32);
        let body = |step: &mut Sequence| {
            step.call(bench.command(&bench.first, "arithmetic")).label("apply");
            step.call(bench.command(&bench.first, "arithmetic")).label("dot\n");
            // Its reader also writes one word.
            step.call(bench.command(&bench.second, "overwrite")).label("update");
            step.add(round, 1);
            Ok(())
        };
        solve.repeat_until((round, 7), 100, body).unwrap();
        let [setup, solve] = Sequence::load_together([&setup, &solve]).unwrap();
        setup.run(()).unwrap();
        solve.run(()).unwrap();
        assert_eq!(
            counts(&bench.profile())[1],
            ("step 1, `apply`, of `solve`", 7, 7 * PAGE, 7 * PAGE)
        );
        solve.run(()).unwrap();
        drop((setup, solve));

        let profile = bench.profile();
        let expected = [
            ("step 1 (`arithmetic` of `vectors`) of `setup`", 1, PAGE, PAGE),
            ("step 1, `apply`, of `solve`", 14, 14 * PAGE, 14 * PAGE),
            ("step 2, `dot\\n`, of `solve`", 14, 14 * PAGE, 14 * PAGE),
            ("step 3, `update`, of `solve`", 14, 14 * PAGE, 14 * (PAGE + 4)),
            ("program switches", 27, 0, 0),
            ("between commands", 0, 0, 0),
            ("total", 0, 43 * PAGE, 43 * PAGE + 14 * 4),
        ];
        assert_eq!(counts(&profile), expected, "{profile}");
        assert!(profile.contains("wall times of the emulator on this host, and are not modelled"));
        assert_eq!(profile.contains("was cut"), cap == 1, "{profile}");
    }
}

#[test]
fn submitted_commands_add_up_by_program_and_handler_over_all_loads() {
    let bench = Bench::new(emulator());
    for _ in 0..2 {
        let run = bench.session.load(Load::new(&bench.first).and(&bench.second)).unwrap();
        let handlers = [(&bench.first, "arithmetic"), (&bench.first, "turns")].repeat(5);
        for (program, handler) in handlers.into_iter().chain([(&bench.second, "turns")]) {
            run.submit(bench.command(program, handler)).unwrap();
        }
        run.drain(PATIENCE).unwrap();
    }
    let profile = bench.profile();
    let expected = [
        ("`arithmetic` of `vectors`", 10, 10 * PAGE, 10 * PAGE),
        ("`turns` of `vectors`", 10, 10 * PAGE, 10 * PAGE),
        ("`turns` of `vectors` #2", 2, 2 * PAGE, 2 * PAGE),
        ("program switches", 2, 0, 0),
        ("between commands", 0, 0, 0),
        ("total", 0, 22 * PAGE, 22 * PAGE),
    ];
    assert_eq!(counts(&profile), expected, "{profile}");
}

#[test]
fn an_op_on_several_cores_counts_the_bytes_of_them_all() {
    const COLUMNS: usize = 4096;
    let session = emulator().trace(true).open().unwrap();
    let a = array![[1.0_f32, 2.0, 3.0], [4.0, 5.0, 6.0]];
    let operator = Operator::builder(&a, COLUMNS).plan(&session).unwrap();
    operator.run(&operator.upload(&Array2::<f32>::ones((3, COLUMNS))).unwrap()).unwrap();
    let profile = session.trace().unwrap().profile();
    let (_, runs, read, written) = counts(&profile)[0];
    let row = 4 * COLUMNS as u64;
    assert_eq!((runs, read, written), (1, 3 * row, 2 * row), "{profile}");
}

#[test]
fn a_long_sequence_adds_up_equal_labels_and_then_its_shortest_steps() {
    let profile = |labels: usize| {
        let bench = Bench::new(emulator());
        let mut long = bench.session.record("long");
        for step in 0..40 {
            long.call(bench.command(&bench.first, "arithmetic")).label((step % labels).to_string());
        }
        long.load().unwrap().run(()).unwrap();
        bench.profile()
    };
    assert_eq!(counts(&profile(2))[1], ("20 steps, `1`, of `long`", 20, 20 * PAGE, 20 * PAGE));
    assert_eq!(counts(&profile(40))[24], ("all others", 16, 16 * PAGE, 16 * PAGE));
}

#[test]
fn a_plain_launch_has_a_row_and_modelled_work_keeps_its_own_profile() {
    let session = emulator().trace(true).open().unwrap();
    let kernels = Kernels::new().source(Kernel::Reader, "void kernel_main() {}");
    let program = Program::builder("plain").kernels(kernels).cores(0..1);
    for vectors in [true, false, true] {
        session.launch(&program.clone().vectors(vectors).build().unwrap(), PATIENCE).unwrap();
    }
    let profile = session.trace().unwrap().profile();
    assert!(profile.contains("(modelled), limited by"), "{profile}");
    assert_eq!(counts(&profile), [("launch of `plain`", 2, 0, 0), ("total", 0, 0, 0)]);
}

#[test]
fn an_untimed_load_has_the_table_too() {
    let session = emulator().trace(true).open().unwrap();
    let tile = session.zeros([32, 32], Format::Bf16).unwrap();
    let mut copy = session.record("copy");
    copy.untimed().copy(&tile, &session.zeros([32, 32], Format::Bf16).unwrap()).unwrap();
    copy.label("tile").load().unwrap().run(()).unwrap();
    let profile = session.trace().unwrap().profile();
    assert_eq!(counts(&profile)[0], ("step 1, `tile`, of `copy`", 1, 2048, 2048), "{profile}");
}

//! Programs that share cores. `tests/conformance` has the rules of a switch.

use std::{env, time::Duration};

use komorebi::{
    Buffer, Command, Dynamic, Format, Kernel, Kernels, Load, Program, Result,
    ndarray::{Array1, Array2, Ix2},
    ops::{Gemv, Weights},
};
use test_support::{
    PATIENCE,
    bump::{self, Fail, add},
    repository, switches,
};

use super::{refused, session, small, traced};

#[test]
fn programs_with_clashing_buffers_alternate_on_unequal_groups_under_any_schedule() -> Result<()> {
    let (seeds, turns) =
        if env::var_os("KOMOREBI_TEST_FULL").is_some() { (20, 1000) } else { (3, 100) };
    for seed in 0..seeds {
        let session = small().schedule_seed(seed).threads(1).open()?;
        let (run, sides) = switches::load(&session, 7, [0..5, 3..7], turns)?;
        switches::alternate(&run, &sides)?;
        run.stop()?;
        assert!(session.warnings().is_empty());
    }
    Ok(())
}

#[test]
fn only_a_command_for_another_program_switches_and_the_trace_shows_each_switch() -> Result<()> {
    let session = small().trace(true).open()?;
    let programs = [bump::program("a")?, bump::program("b")?, bump::program("c")?];
    let [a, b, c] = &[programs[0].on(0..4), programs[1].on(2..6), programs[2].on(6..8)];
    let run = session.load(Load::new(a).and(b).and(c).and(a))?;
    let x = bump::rows(&session, &[0; 3])?;
    for program in [a, c, a, b, c, b, a] {
        let event = run.call(add(&x, &x, 1).program(program))?;
        let phases = session.trace()?.phases(&event).unwrap();
        let whole = phases.dispatch() + phases.work() + phases.report();
        assert!((whole - event.elapsed().microseconds()).abs() < 1e-6, "{phases}");
    }
    assert_eq!(bump::first_words(&x)?, [7; 3]);
    assert_eq!(traced(&session, "switch"), ["switch to b", "switch to a"]);
    assert!(session.trace()?.profile().contains("in 7 commands"));
    run.stop()
}

#[test]
fn queued_commands_switch_whatever_cores_they_get_and_times_do_not_depend_on_threads() -> Result<()>
{
    let times = |threads| {
        let session = small().threads(threads).open()?;
        let programs = [bump::program("a")?, bump::program("b")?];
        let run = session.load(Load::new(&programs[0]).and(&programs[1]))?;
        let x = bump::rows(&session, &[0; 10])?;
        let command = |turn: usize| {
            let row = x.slice(0, turn % 10..=turn % 10).unwrap();
            add(&row, &row, turn as u32).program(&programs[turn % 3 % 2]).queued(1 + turn % 4)
        };
        let events = run.wait_all(&run.submit_many((0..40).map(command))?, PATIENCE)?;
        assert_eq!(bump::first_words(&x)?, Vec::from_iter((0..10).map(|row| 60 + 4 * row)));
        Result::<_>::Ok(Vec::from_iter(events.iter().map(|event| (event.cores(), event.elapsed()))))
    };
    assert_eq!(times(1)?, times(3)?);
    Ok(())
}

#[test]
fn cores_switch_when_compute_returns_last_and_in_a_deferred_turn() -> Result<()> {
    let reader = "#include \"komorebi/device/km_worker.hpp\"
        void kernel_main() {
            km::Reader reader;
            reader.run([&](const km_command_t& command) {
                const auto source = TensorAccessor(TensorAccessorArgs<0>(), command.a0);
                if (!reader.reserve(0, 32)) return;
                for (uint32_t page = 0; page < 32; page++)
                    noc_async_read_page(page, source, get_write_ptr(0) + page * 2048);
                noc_async_read_barrier();
                cb_push_back(0, 32);
            });
        }";
    let compute = "#include \"komorebi/device/km_worker.hpp\"
        void kernel_main() {
            km::Compute compute;
            compute.run([&](const km_command_t&) { if (compute.wait_front(0, 32)) cb_pop_front(0, 32); });
            km::target::charge(5000);
            (void)compute.stop();
            (void)compute.stop();
        }";
    let session = session();
    let source = session.zeros([32, 32, 32], Format::Bf16)?;
    let program = |name: &str, pages| {
        Program::builder(name)
            .kernels(Kernels::new().source(Kernel::Reader, reader).source(Kernel::Compute, compute))
            .cores(0..8)
            .buffer(Buffer::tiles(0, pages, Format::Bf16))
            .accessor(Kernel::Reader, &source)
            .build()
    };
    let programs = [program("a", 32)?, program("b", 64)?];
    let run = session.load(Load::new(&programs[0]).and(&programs[1]))?;
    for program in programs.iter().cycle().take(8) {
        assert_eq!(run.call(Command::new(1).args([&source]).program(program))?.cores(), 0..8);
    }
    run.stop()
}

#[test]
fn a_report_names_the_program_and_the_line_of_a_kernel_that_was_switched_to() -> Result<()> {
    let session = session();
    let (run, sides) = switches::load(&session, 4, [0..3, 1..4], 1)?;
    drop(run);
    let (later, source) = (bump::program("later")?, &bump::rows(&session, &[0])?);
    let load = Load::new(&sides[0].program).and(&later).deadline(Duration::from_micros(50));
    for (how, code, words) in [
        (bump::WRITE, "read-only", ["in program `later`", "noc_async_write_page(0, args.source"]),
        (bump::DEADLOCK, "deadlock", ["(`fail` of `later`)", "writer.wait_front(kRow, 1)"]),
        (bump::DAWDLE, "deadline", ["(`fail` of `later`)", "args.how == kDawdle"]),
    ] {
        refused(session.load(load.clone())?.call(Fail { source, how }.on(1..3)), code, &words);
    }
    Ok(())
}

#[test]
fn a_run_that_is_dropped_at_any_point_of_a_switch_leaves_the_session_usable() -> Result<()> {
    let session = session();
    let programs = [bump::program("a")?, bump::program("b")?];
    for tenths in (0..60).step_by(6) {
        let run = session.load(Load::new(&programs[0]).and(&programs[1]))?;
        let (x, y) = (bump::rows(&session, &[5])?, bump::rows(&session, &[0])?);
        let handles = run.submit_many([1, 0, 1].map(|it| add(&x, &y, 1).program(&programs[it])))?;
        refused(run.wait(handles[2], Duration::from_nanos(100 * tenths)), "timeout", &[]);
        drop(run);
        // The dropped work only read this one.
        assert_eq!(bump::first_words(&x)?, [5]);
        refused(bump::first_words(&y), "unfinished", &[]);
    }
    Ok(())
}

#[test]
fn what_cannot_share_a_core_is_refused_with_a_way_out() -> Result<()> {
    let (session, plain) = (session(), bump::program("plain")?);
    let dynamic = Program::builder("dynamic")
        .kernels(repository("examples/forward_and_consume/kernels"))
        .cores(2..6)
        .dynamic(Dynamic::new("travel").counters(1))
        .build()?;
    refused(
        session.load(Load::new(&plain).and(&dynamic)),
        "program",
        &["2..6", "`plain`", "give it its own"],
    );
    refused(
        session.launch_together([&plain, &plain.on(7..8)], PATIENCE),
        "program",
        &["overlap", "load them"],
    );
    let crowd = (0..32).try_fold(Load::new(&plain), |load, _| {
        Result::<_>::Ok(load.and(&bump::program("more")?))
    })?;
    refused(session.load(crowd), "program", &["33 programs on core 0", "holds 32"]);
    let run = session.load(Load::new(&plain).and(&bump::program("twin")?))?;
    refused(run.call(Command::new("bump")), "command", &["both `plain` and `twin`"]);
    Ok(())
}

#[test]
fn eight_gemv_shapes_and_two_handlers_load_together_and_each_runs_on_all_120_cores() -> Result<()> {
    let session = test_support::emulator().open()?;
    let shapes = [
        [960, 576],
        [576, 576],
        [3072, 576],
        [576, 1536],
        [192, 576],
        [576, 960],
        [3840, 64],
        [100, 1000],
    ];
    let mut layers = Vec::new();
    for [n, k] in shapes {
        let w =
            Array2::from_shape_fn((n, k), |(row, column)| f32::from((row + 7 * column) % 9 == 0));
        let plan = Gemv::builder(&Weights::pack(&session, &w, Format::Bf16)?, 1)
            .cores(120)
            .plan(&session)?;
        let x = Array1::from_shape_fn(k, |column| (column % 3) as f32 - 1.0);
        layers.push((plan.input(&x)?, plan.output()?, w.dot(&x), plan));
    }
    let handlers = [bump::program("first")?, bump::program("second")?];
    let load = Load::new(&handlers[0]).and(&handlers[1]);
    let run =
        session.load(layers.iter().fold(load, |load, (.., plan)| load.and(plan.program())))?;
    let rows = bump::rows(&session, &[0; 120])?;
    for ((x, y, expected, plan), handler) in layers.iter().zip(handlers.iter().cycle()) {
        for command in [plan.command(x, y)?, add(&rows, &rows, 1).program(handler)] {
            assert_eq!(run.call(command)?.cores(), 0..120);
        }
        assert_eq!(y.read::<f32, Ix2>()?.row(0), expected);
    }
    assert_eq!(bump::first_words(&rows)?, [8; 120]);
    Ok(())
}

//! Runs the cases of `kernels/plain`, and holds reports to their snapshots.

use std::{env, fs};

use komorebi::{
    Buffer, Elapsed, Format, Grid, Kernel, Program, Report, Result, Session, SessionBuilder,
    ndarray::{Array2, s},
};
use test_support::{PATIENCE, repository};

/// A small machine.
pub fn emulator() -> SessionBuilder {
    test_support::emulator().grid(Grid::new(4, 2)).threads(1)
}

/// Five tiles, in which no two neighbours are equal.
pub fn input() -> Array2<f32> {
    Array2::from_shape_fn((160, 32), |(row, column)| ((row * 32 + column) % 251) as f32)
}

/// Launches a case on the first cores, and returns its output tensor and its time.
pub fn launch(session: &Session, case: &str, cores: usize) -> Result<(Array2<f32>, Elapsed)> {
    launch_from(session, ("plain", case, false), cores)
}

/// The same for a case of another folder, or with `fixed` its correct twin.
pub fn launch_from(
    session: &Session,
    (folder, case, fixed): (&str, &str, bool),
    cores: usize,
) -> Result<(Array2<f32>, Elapsed)> {
    let name = case
        .bytes()
        .rfold(2_166_136_261_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(16_777_619));
    let source = session.tensor(&input(), Format::Bf16)?;
    let output = session.zeros([160, 32], Format::Bf16)?;
    let singles = session.zeros([160, 32], Format::F32)?;
    let large = session.zeros([16, 32, 32], Format::Bf16)?;
    let mut program = Program::builder(case)
        .kernels(repository(&format!("tests/emulator/checks/kernels/{folder}")))
        .cores(0..cores)
        .semaphore(0)
        .accessor(Kernel::Reader, &source)
        .accessor(Kernel::Writer, &output);
    for (index, pages) in [(0, 4), (1, 2), (2, 12), (16, 2)] {
        program = program.buffer(Buffer::tiles(index, pages, Format::Bf16));
    }
    let tensors = (source.address(), output.address(), singles.address(), large.address());
    for kernel in Kernel::ALL {
        let (source, output, singles, large) = tensors;
        program = program.core_args(kernel, move |core| {
            (name, core, source, output, singles, cores, u32::from(fixed), large)
        });
    }
    let elapsed = session.launch(&program.build()?, PATIENCE)?;
    Ok((output.read()?, elapsed))
}

#[track_caller]
pub fn assert_snapshot(name: &str, code: &str, report: &Report) {
    assert_eq!(report.code, code, "\n{report}");
    let (path, text) =
        (repository(&format!("tests/emulator/checks/reports/{name}.txt")), format!("{report}\n"));
    if env::var_os("KOMOREBI_BLESS").is_some() {
        fs::write(&path, &text).unwrap();
    }
    let known = fs::read_to_string(&path).unwrap_or_default();
    assert!(text == known, "{} has\n{known}\nand the report is\n{text}", path.display());
}

/// The case gives its known report, and the same code under other schedules.
#[track_caller]
pub fn assert_reports(case: &str, cores: usize, code: &str) {
    let error = launch(&emulator().open().unwrap(), case, cores).expect_err(case);
    assert_snapshot(case, code, error.report().unwrap_or_else(|| panic!("{error}")));
    for seed in 0..3 {
        let error = launch(&emulator().schedule_seed(seed).open().unwrap(), case, cores);
        assert_eq!(error.expect_err(case).code(), code, "{case} with seed {seed}");
    }
}

/// The case runs with no report under several schedules. Returns its output, the same in each.
#[track_caller]
pub fn assert_runs(case: &str, cores: usize) -> Array2<f32> {
    let run = |builder: SessionBuilder| {
        let session = builder.open().unwrap();
        let (output, _) = launch(&session, case, cores).unwrap();
        assert_eq!(session.warnings(), []);
        output
    };
    let output = run(emulator());
    for seed in 0..8 {
        assert_eq!(run(emulator().schedule_seed(seed)), output, "{case} with seed {seed}");
    }
    output
}

/// The case runs with no report, and copies the first tile.
#[track_caller]
pub fn assert_copies_a_tile(case: &str, cores: usize) {
    assert_eq!(assert_runs(case, cores).slice(s![..32, ..]), input().slice(s![..32, ..]));
}

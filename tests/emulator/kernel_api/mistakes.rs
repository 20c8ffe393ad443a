//! The compute checks. Each case of `mistakes.cpp` has its report in `reports/`, and
//! `KOMOREBI_BLESS=1` rewrites those.

use std::{env, fs};

use komorebi::{Buffer, Format, Result, Session, ndarray::Array2};
use test_support::{
    cases::{Cases, around, holding, run},
    repository,
};

use super::small;

const CASES: &[(&str, &str)] = &[
    ("register_8", "register-index"),
    ("register_4_with_fp32", "register-index"),
    ("no_startup", "compute-startup"),
    ("no_format_switch", "compute-format"),
    ("add_after_matmul_init", "compute-init"),
    ("switch_from_the_wrong_buffer", "compute-format"),
    ("no_packer_switch", "compute-format"),
    ("matmul_not_reversed", "compute-format"),
    ("no_broadcast_init", "compute-init"),
    ("no_vector_init", "compute-init"),
    ("no_reduce_uninit", "compute-init"),
    ("no_tilize_uninit", "compute-init"),
    ("no_untilize_uninit", "compute-init"),
    ("no_acquire", "register-order"),
    ("no_commit", "register-order"),
    ("no_wait", "register-order"),
    ("no_release", "register-order"),
    ("unwritten_register", "register-unwritten"),
    ("narrow_registers", "compute-format"),
    ("integers_and_floats", "tile-format"),
    ("adding_block_float", "tile-format"),
];

fn attempt(session: &Session, name: &str) -> Result<Array2<f32>> {
    let threes = Array2::from_elem((32, 32), 3.0_f32);
    let inputs =
        [Format::Bf16, Format::Bfp8].map(|format| session.tensor(&threes, format).unwrap());
    let integers = session.zeros([32, 32], Format::I32)?;
    let output = session.zeros([32, 32], Format::Bf16)?;
    let inputs = [holding(0, &inputs[0]), holding(1, &inputs[1]), holding(2, &integers)];
    let program = around("mistakes.cpp", &inputs, &output)
        .buffer(Buffer::tiles(3, 1, Format::Bfp8))
        .fp32_accumulate(name.ends_with("fp32"));
    run(session, &program, [Cases::of("mistakes.cpp").line(&format!("// {name}"))])?;
    output.read()
}

#[test]
fn each_mistake_has_its_report() {
    Cases::of("mistakes.cpp").assert_all(CASES.iter().map(|(name, _)| format!("// {name}")));
    let session = small().open().unwrap();
    for (name, code) in CASES {
        let error = attempt(&session, name).expect_err(name);
        assert_eq!(error.report().map(|report| report.code.as_str()), Some(*code), "{error}");
        let text = format!("{error}\n").replace(concat!(env!("CARGO_MANIFEST_DIR"), "/"), "");
        let file = repository(&format!("tests/emulator/kernel_api/reports/{name}.txt"));
        if env::var_os("KOMOREBI_BLESS").is_some() {
            fs::write(&file, &text).unwrap();
        }
        assert_eq!(text, fs::read_to_string(file).unwrap(), "{name}");
    }
}

#[test]
fn with_its_check_off_a_missing_set_up_gives_the_right_numbers() {
    for (name, code, value) in [
        ("no_startup", "compute-startup", 3.0),
        ("no_format_switch", "compute-format", 3.0),
        ("add_after_matmul_init", "compute-init", 6.0),
        ("unwritten_register", "register-unwritten", 3.0),
    ] {
        let got = attempt(&small().allow(code).open().unwrap(), name).unwrap();
        assert_eq!(got, Array2::from_elem((32, 32), value), "{name}");
    }
}

//! The compute checks. Each case of `mistakes.cpp` has its report in `reports/`, and
//! `KOMOREBI_BLESS=1` rewrites those.

use std::{env, fs};

use komorebi::{Buffer, Format, Kernel, Kernels, Program, Result, Session, ndarray::Array2};
use test_support::{
    PATIENCE,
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
    ("second_startup", "compute-startup"),
    ("late_startup", "compute-startup"),
    ("init_undone_by_init", "compute-init"),
    ("table_undone_by_function", "compute-init"),
    ("init_of_precise_form", "compute-init"),
    ("transpose_not_in_init", "compute-init"),
    ("init_of_other_block", "compute-init"),
    ("init_of_other_height", "compute-init"),
    ("no_height_switch", "tile-shape"),
    ("short_right_operand", "tile-shape"),
    ("short_second_operand", "tile-shape"),
    ("broadcast_of_other_edge", "tile-shape"),
    ("rows_of_other_width", "row-width"),
    ("direct_operand_fp32", "compute-format"),
    ("root_of_integers_fp32", "register-type"),
    ("integers_as_bf16_fp32", "register-type"),
    ("other_register_packed", "register-unwritten"),
    ("pop_on_packer", "wrong-processor"),
    ("copy_on_math", "wrong-processor"),
    ("scaler_in_part", "unwritten-data"),
    ("row_in_part", "unwritten-data"),
    ("unwritten_tile", "unwritten-data"),
    ("push_with_no_pack", "unwritten-data"),
    ("unwritten_addend", "unwritten-data"),
    ("accumulation_left_on", "unwritten-data"),
    ("unwritten_sum", "unwritten-data"),
];

const RIGHT: &[&str] = &[
    "right_older_startup_again",
    "right_shared_constant",
    "right_zeros",
    "right_unused_tile",
    "right_scaler",
    "right_unwritten_rows",
    "right_copy_of_unwritten",
    "right_processors",
];
const WARNED: &[&str] = &["warns_of_scaled_maximum", "warns_of_scaler_twice"];

fn attempt(session: &Session, name: &str) -> Result<Array2<f32>> {
    let threes = Array2::from_elem((32, 32), 3.0_f32);
    let inputs =
        [Format::Bf16, Format::Bfp8].map(|format| session.tensor(&threes, format).unwrap());
    let integers = session.zeros([32, 32], Format::I32)?;
    let output = session.zeros([32, 32], Format::Bf16)?;
    let inputs = [holding(0, &inputs[0]), holding(1, &inputs[1]), holding(2, &integers)];
    let (fp32, direct) = (name.ends_with("fp32"), Buffer::tiles(6, 1, Format::F32));
    let program = around("mistakes.cpp", &inputs, &output)
        .buffer(Buffer::tiles(3, 1, Format::Bfp8))
        .buffer(Buffer::tiles(4, 1, Format::Bf16))
        .buffer(Buffer::tiles(5, 1, Format::Bf16).tile_rows(1))
        .buffer(if fp32 { direct.unpack_to_registers() } else { direct })
        .buffer(Buffer::tiles(7, 64, Format::Bf16).page_bytes(64))
        .fp32_accumulate(fp32);
    run(session, &program, [Cases::of("mistakes.cpp").line(&format!("// {name}"))])?;
    output.read()
}

#[test]
fn each_mistake_has_its_report() {
    let names = CASES.iter().map(|(name, _)| name).chain(RIGHT).chain(WARNED);
    Cases::of("mistakes.cpp").assert_all(names.map(|name| format!("// {name}")));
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
fn idioms_that_look_like_mistakes_get_no_report_and_odd_scalers_a_warning() {
    let session = small().open().unwrap();
    for name in RIGHT.iter().chain(WARNED) {
        attempt(&session, name).unwrap_or_else(|error| panic!("{name}: {error}"));
        let warned = session.warnings().iter().filter(|it| it.code == "reduce-scaler").count();
        assert_eq!(
            warned,
            WARNED.iter().position(|it| it == name).map_or(0, |it| it + 1),
            "{name}"
        );
    }
}

#[test]
fn a_name_that_one_processors_macro_declares_can_be_used_in_the_next() -> Result<()> {
    let source = "void kernel_main() {
        UNPACK(const uint32_t pages = 0);
        if (get_absolute_logical_x() == 0) UNPACK(cb_wait_front(0, pages)); else MATH({});
    }";
    let program = Program::builder("names").kernels(Kernels::new().source(Kernel::Compute, source));
    let program = program.cores(0..1).buffer(Buffer::tiles(0, 1, Format::Bf16)).build()?;
    small().open()?.launch(&program, PATIENCE).map(drop)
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

//! The numbers of a job: its defines, words, fills, expectations and default formats.

use crate::support::{Folder, Ran, npy};

/// A job that runs a kernel which does nothing, with one tensor on line 5.
fn with_tensor(keys: &str) -> String {
    let start = "version = 1\nprogram.kernels.writer.source = 'void kernel_main() {}'";
    format!("{start}\nlaunches = [{{ cores = 1 }}]\n[tensors]\nx = {{ {keys} }}")
}

/// A job whose writer has this body, with its defines on line 3.
fn with_defines(defines: &str, body: &str) -> String {
    format!(
        "version = 1\nlaunches = [{{ cores = 1 }}]\nprogram.defines = {{ {defines} }}\n\
         program.kernels.writer.source = '''\n#include <stdint.h>\n#include <algorithm>\n\
         void kernel_main() {{ {body} }}'''\n"
    )
}

#[test]
fn a_define_keeps_its_digits_and_is_a_float_where_that_loses_nothing() {
    let defines = "STEP = 0.1, TINY = 1e-50, VAST = -1e300, ODD = 16777217.0, HALF = 0.5";
    let body = "static_assert(STEP == 0.1 && TINY == 1e-50 && VAST == -1e300 && ODD == 16777217);
        constexpr float step{STEP};
        static_assert(step == 0.1f && sizeof(HALF) == 4);";
    assert_eq!(Folder::new().job(&with_defines(defines, body), "").succeeds().stderr, "");

    let job = with_defines("LENGTH = 1.0", "static_assert(LENGTH / 100 == 0.01);");
    Folder::new().job(&(job + "tensors.u = { shape = [1], format = 'f64' }"), "").succeeds();

    let thread = "version = 1\n[[threads]]\ndefines.STEP = 0.1\nexpect = 1
        source = 'int kmx_main(int core) { (void)core; return STEP == 0.1; }'";
    Folder::new().job(thread, "").succeeds();
}

#[test]
fn a_kernel_that_needs_a_float_gets_one_for_that_define_alone() {
    let body = "static_assert(__builtin_bit_cast(uint32_t, SCALE) == 0x3dcccccd);
        static_assert(std::max(0.0f, SLOPE) == 0.01f);
        if (STEP != 0.3) __builtin_trap();";
    let ran = Folder::new().job(&with_defines("SCALE = 0.1, SLOPE = 0.01, STEP = 0.3", body), "");
    let said = ran.fails(0, &["SCALE = \"0.1f\"", "SLOPE = \"0.01f\""]).stderr;
    assert!(!said.contains("STEP"), "{said}");
    let tiny = with_defines("TINY = 1e-50", "(void)__builtin_bit_cast(uint32_t, TINY);");
    Folder::new().job(&tiny, "").fails(1, &["does not compile"]);
}

#[test]
fn a_number_that_would_become_zero_or_infinite_is_refused_at_its_line() {
    let folder = Folder::new();
    folder.save("vast.npy", &[2], &[1.0, 1e300]);
    for (keys, phrase) in [
        ("shape = [1], fill = 1e-50", "would be 0 in bf16"),
        ("shape = [1], fill = 1e39, format = 'f32'", "does not fit in f32"),
        ("shape = [1], fill = 3.4e38", "does not fit in bf16"),
        ("shape = [1], fill = 256, format = 'u8'", "does not fit in u8"),
        ("shape = [1], fill = 1e-400, format = 'f64'", "too small for an f64"),
        ("shape = [1], expect.fill = 1e-50", "would be 0 in bf16"),
        ("shape = [1], expect.fill = 1e50", "does not fit in bf16"),
        ("shape = [1], expect = { fill = 0, tolerance = 1e999 }", "too large for an f64"),
        ("file = 'vast.npy', format = 'f32'", "element [1]"),
        ("shape = [2], expect.file = 'vast.npy'", "element [1]"),
    ] {
        folder.job(&with_tensor(keys), "").fails(2, &[phrase, "job.toml:5:"]);
    }
    for (line, phrase) in [
        ("program.args.writer = [1e-50]", "does not fit in an f32"),
        ("program.args.writer = [1.234567e-44]", "does not fit in an f32"),
        ("program.compile_args.writer = [-1e39]", "does not fit in an f32"),
        ("program.defines.A = 1e-400", "too small for an f64"),
        ("limits.timeout = 1e-12", "from 1e-9"),
    ] {
        let job = with_tensor("shape = [1]").replacen('\n', &format!("\n{line}\n"), 1);
        folder.job(&job, "").fails(2, &[phrase, "job.toml:2:"]);
    }
    for alpha in ["1e-400", "-1e999"] {
        folder
            .kmr(&format!("matmul a b -o c --alpha {alpha}"))
            .fails(2, &["--alpha", "for an f64"]);
    }
}

#[test]
fn an_untouched_tensor_meets_the_values_that_it_was_made_from_in_every_format() {
    let folder = Folder::new();
    let values: Vec<_> = (0..120).map(|at| f64::from(at - 50).powi(3) / 7.0).collect();
    folder.save("v.npy", &[3, 40], &values);
    for format in ["f64", "f32", "bf16", "bfp8", "bfp4"] {
        for keys in [
            "shape = [3, 40], fill = 0.1, expect.fill = 0.1",
            "file = 'v.npy', expect.file = 'v.npy'",
        ] {
            folder.job(&with_tensor(&format!("{keys}, format = '{format}'")), "").succeeds();
        }
    }
}

#[test]
fn the_floor_of_a_tolerance_is_the_size_of_small_expected_values() {
    let folder = Folder::new();
    folder.save("small.npy", &[4], &[0.0, 0.0, 0.0, 2e-3]);
    folder.save("near.npy", &[4], &[9e-6, 0.0, 0.0, 2.01e-3]);
    folder.save("far.npy", &[4], &[11e-6, 0.0, 0.0, 2e-3]);
    folder.save("large.npy", &[4], &[0.0, 0.0, 0.0, 2e3]);
    folder.save("large_far.npy", &[4], &[0.02, 0.0, 0.0, 2e3]);
    folder.save("masked.npy", &[4], &[-1e30, 0.0, 0.0, 2e-3]);
    folder.save("only_mask.npy", &[4], &[-1e30, 0.0, 0.0, 0.0]);
    for (values, expected, status) in [
        ("file = 'only_mask.npy'", "file = 'masked.npy'", 1),
        ("shape = [4]", "fill = 0.001", 1),
        ("shape = [4]", "file = 'small.npy'", 1),
        ("file = 'near.npy'", "file = 'small.npy'", 0),
        ("file = 'far.npy'", "file = 'small.npy'", 1),
        ("file = 'large_far.npy'", "file = 'large.npy'", 1),
        ("shape = [4], fill = 0.009", "fill = 0", 0),
        ("shape = [4], format = 'u8'", "fill = 0.4", 1),
    ] {
        let job = with_tensor(&format!("{values}, expect = {{ {expected}, tolerance = 0.01 }}"));
        assert_eq!(folder.job(&job, "").status, status, "{values}, {expected}");
    }
}

#[test]
fn a_default_format_that_no_buffer_has_is_refused_and_a_default_buffer_is_pointed_out() {
    let folder = Folder::new();
    folder.write("x.npy", npy("<f4", false, &[1], &[0; 4]));
    folder.write("i.npy", npy("<i4", false, &[1], &[0; 4]));
    let compute = "program.kernels.compute.source = 'void kernel_main() {}'\n";
    let job = |buffer: &str, tensor: &str| {
        let program = format!("\nprogram.buffers = [{{ index = 3, pages = 1, {buffer} }}]\n");
        let program = program + compute;
        with_tensor(tensor)
            .replacen('\n', &program, 1)
            .replace("cores = 1", "args.writer = [['x']]")
    };
    let clash = job("", "file = 'x.npy'");
    folder.job(&clash, "").fails(2, &["`x` is f32 from its file, and buffer 3 is bf16", ":7:"]);
    folder.job(&clash.replace(compute, ""), "").succeeds();
    folder.job(&clash, "--format bf16").succeeds();
    folder.kmr("check job.toml --format f32").succeeds();
    folder.job(&job("format = 'f32'", "shape = [1]"), "").fails(2, &["`x` is bf16 by default"]);
    for (buffer, tensor) in [
        ("format = 'f32'", "file = 'x.npy'"),
        ("format = 'u32'", "file = 'i.npy'"),
        ("page_bytes = 4096", "file = 'x.npy'"),
        ("", "file = 'x.npy', layout = 'row'"),
        ("", "file = 'x.npy', format = 'f32'"),
    ] {
        folder.job(&job(buffer, tensor), "").succeeds();
    }
    let missed = job("", "shape = [1], format = 'f32', expect.fill = 1");
    folder.job(&missed, "").fails(1, &["note: `x` is f32, and buffer 3 is bf16"]);
}

/// As f64, the tensor alone would take 64 MiB.
#[test]
fn a_tensor_is_made_checked_compared_and_saved_in_little_more_than_its_own_memory() {
    let folder = Folder::new();
    let keys = "format = 'u8', fill = 7, expect.fill = 7, save = 'x.npy'";
    folder.job(&with_tensor(&format!("shape = [1], {keys}")), "").succeeds();
    for (shape, flags) in [("2048, 4096", "--cores 1,2"), ("1, 2048, 4096", "")] {
        folder.write("job.toml", with_tensor(&format!("shape = [{shape}], {keys}")));
        let mut command = folder.limited("ulimit -d 64000", &format!("run job.toml {flags}"));
        Ran::of(command.env("KOMOREBI_THREADS", "1")).succeeds();
        let saved = std::fs::read(folder.path("x.npy")).unwrap();
        assert!(saved[128..] == vec![7; 8 << 20]);
    }
}

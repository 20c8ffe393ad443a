//! `kmr matmul`, and how results are written.

use std::{fs, process::Stdio, thread, time::Duration};

use serde_json::json;

use crate::support::{Folder, integers, npy, product};

/// A folder with a.npy and b.npy, and their product.
fn operands([m, k, n]: [usize; 3]) -> (Folder, Vec<f64>) {
    let (folder, a, b) = (Folder::new(), integers(m * k, 1), integers(k * n, 77));
    folder.save("a.npy", &[m, k], &a);
    folder.save("b.npy", &[k, n], &b);
    (folder, product(&a, &b, [m, k, n]))
}

#[test]
fn odd_shapes_are_multiplied_on_each_count_of_cores() {
    let (folder, want) = operands([70, 37, 33]);
    let ran = folder
        .kmr("matmul a.npy b.npy -o c.npy --format bf16 --cores 1,max --repeat 2 --plot p.svg --trace t.json --json")
        .succeeds();
    assert_eq!(ran.json()["target"], "emulator");
    assert_eq!(ran.column("cores"), json!([1, 8]));
    assert_eq!(ran.column("modelled"), json!([true, true]));
    assert_eq!(ran.column("difference"), json!([0.0, 0.0]));
    for run in ran.json()["runs"].as_array().unwrap() {
        assert_eq!(run["device"]["median"], run["device_us"]);
        assert!(
            run["wall"]["least"].as_f64() <= run["wall"]["most"].as_f64() && run["repeats"] == 2
        );
    }
    assert!(ran.column("limit").as_array().unwrap().iter().all(|limit| limit.is_string()));
    assert!(ran.json()["profile"].as_str().unwrap().contains("(modelled) in 4 commands"));
    let trace = std::fs::read(folder.path("t.json")).unwrap();
    let trace: serde_json::Value = serde_json::from_slice(&trace).unwrap();
    let is_command = |event: &&serde_json::Value| event["cat"] == "command" && event["ph"] == "b";
    assert_eq!(trace["traceEvents"].as_array().unwrap().iter().filter(is_command).count(), 4);
    let svg = std::fs::read_to_string(folder.path("p.svg")).unwrap();
    assert!(svg.contains("matmul: device (modelled)") && svg.contains("ideal"), "{svg}");
    let (header, got) = folder.load("c.npy");
    assert!(header.contains("'<f4'") && header.contains("(70,33,)"), "{header}");
    assert_eq!(got, want);
}

#[test]
fn a_vector_in_another_byte_order_times_a_column_major_matrix_is_a_vector() {
    let folder = Folder::new();
    folder.write("a.npy", npy(">i2", false, &[2], &[0, 1, 0, 10]));
    folder.write("b.npy", npy("|u1", true, &[2, 3], &[1, 4, 2, 5, 3, 6]));
    folder.kmr("matmul a.npy b.npy -o c.npy").succeeds();
    let (header, got) = folder.load("c.npy");
    assert!(header.contains("(3,)"), "{header}");
    assert_eq!(got, [41.0, 52.0, 63.0]);
}

#[test]
fn an_empty_sum_is_zero() {
    let (folder, _) = operands([2, 0, 3]);
    folder.kmr("matmul a.npy b.npy -o c.npy").succeeds();
    assert_eq!(folder.load("c.npy").1, [0.0; 6]);
}

#[test]
fn a_failure_names_its_cause_and_leaves_the_output_as_it_was() {
    let (folder, _) = operands([2, 3, 4]);
    folder.write("c.npy", "earlier");
    for (words, phrases) in [
        ("b.npy a.npy -o c.npy", ["b.npy is [3, 4]", "a.npy is [2, 3]"]),
        ("a.npy gone.npy -o c.npy", ["gone.npy", "does not exist"]),
        ("a.npy b.npy -o c.npy --plot no/p.svg", ["no/p.svg", "no folder"]),
        ("a.npy b.npy -o c.npy --plot t --trace t", ["two results", "to t;"]),
        ("a.npy b.npy -o c.npy --plot ./c.npy", ["two results", "c.npy"]),
        ("a.npy b.npy -o c.npy --cores 9", ["asks for 9", "has 8"]),
        ("a.npy b.npy -o c.npy --format u8", ["u8", "bf16"]),
        ("a.npy b.npy -o c.npy --allow no-such-check", ["no-such-check", "check"]),
        ("a.npy b.npy -o gone/c.npy", ["gone/c.npy", "no folder"]),
        ("a.npy b.npy -o c.mtx", ["c.mtx", ".npy"]),
    ] {
        folder.kmr(&format!("matmul {words}")).fails(2, &phrases);
    }
    assert_eq!(fs::read(folder.path("c.npy")).unwrap(), b"earlier");
    assert_eq!(folder.names(), ["a.npy", "b.npy", "c.npy"]);
}

#[test]
fn an_output_that_is_a_link_stays_one() {
    let (folder, want) = operands([2, 3, 4]);
    folder.write("real.npy", "earlier");
    std::os::unix::fs::symlink("real.npy", folder.path("c.npy")).unwrap();
    folder.kmr("matmul a.npy b.npy -o c.npy").succeeds();
    assert!(folder.path("c.npy").is_symlink());
    assert_eq!(folder.load("real.npy").1, want);
}

#[test]
fn a_batch_times_a_transposed_matrix_is_scaled_and_added_once_however_often_it_runs() {
    let (folder, [m, k, n]) = (Folder::new(), [3, 4, 5]);
    let (a, b, old) = (integers(2 * m * k, 1), integers(k * n, 9), integers(2 * m * n, 5));
    folder.save("a.npy", &[2, m, k], &a);
    folder.save("c0.npy", &[2, m, n], &old);
    // The columns of its transpose are its rows.
    folder.write("b.npy", npy("<f8", true, &[n, k], bytemuck::cast_slice(&b)));
    let flags = "--transpose-b --alpha -2 --beta 0.5 --c c0.npy --repeat 3 --cores 1,2";
    folder.kmr(&format!("matmul a.npy b.npy -o c.npy {flags}")).succeeds();
    let want =
        product(&a, &b, [2 * m, k, n]).into_iter().zip(old).map(|(ab, c)| c / 2.0 - 2.0 * ab);
    let (header, got) = folder.load("c.npy");
    assert!(header.contains("(2,3,5,)"), "{header}");
    assert_eq!(got, want.collect::<Vec<_>>());
}

#[test]
fn the_precision_follows_the_files_unless_a_flag_asks_for_less() {
    let folder = Folder::new();
    let fine = 100_001.0 + 0.5_f64.powi(20);
    folder.write("one.npy", npy("<f4", false, &[1, 1], &1_f32.to_le_bytes()));
    folder.write("f32.npy", npy("<f4", false, &[1, 1], &100_001_f32.to_le_bytes()));
    folder.write("f16.npy", npy("<f2", false, &[1, 1], &[0x01, 0x64]));
    folder.write("bf16.npy", npy("<V2", false, &[1, 1], &[0x40, 0x40]));
    folder.write("i32.npy", npy("<i4", false, &[1, 1], &16_777_217_i32.to_le_bytes()));
    folder.save("f64.npy", &[1, 1], &[fine]);
    for (words, format, value) in [
        ("one.npy f32.npy", "f32", 100_001.0),
        ("f16.npy bf16.npy", "f32", 3075.0),
        ("one.npy f64.npy", "f64", fine),
        ("i32.npy one.npy", "f64", 16_777_217.0),
        ("bf16.npy bf16.npy", "bf16", 9.0),
        ("one.npy f64.npy --format f32", "f32", 100_001.0),
        ("one.npy f32.npy --format tf32", "tf32", 99_968.0),
        ("one.npy f64.npy --fidelity hifi4", "tf32", 99_968.0),
        ("one.npy f32.npy --format bf16", "bf16", 99_840.0),
    ] {
        for op in ["matmul", "gemv"] {
            let ran = folder.kmr(&format!("{op} {words} -o c.npy --json")).succeeds();
            let (header, got) = folder.load("c.npy");
            assert_eq!((ran.column("format"), got), (json!([format]), vec![value]), "{op} {words}");
            assert_eq!(header.contains("<f8"), format == "f64", "{op} {words}");
            assert_eq!(ran.column("device_us")[0].is_null(), format.starts_with('f'));
        }
    }
    let ran = folder.kmr("matmul one.npy one.npy -o c.npy --beta 1 --c f64.npy").succeeds();
    assert_eq!(folder.load("c.npy").1, [1.0 + fine]);
    assert!(ran.stdout.contains("f64") && ran.stdout.contains("--format bf16"), "{}", ran.stdout);
}

#[test]
fn what_a_format_would_lose_is_refused() {
    let folder = Folder::new();
    folder.save("one.npy", &[1, 1], &[1.0]);
    folder.save("huge.npy", &[1, 1], &[1e300]);
    folder.save("nan.npy", &[1, 1], &[f64::NAN]);
    for (words, phrases) in [
        ("matmul one.npy huge.npy --format f32", ["huge.npy has the value 1e300", "f32"]),
        ("gemv huge.npy one.npy --format bf16", ["huge.npy", "wider --format"]),
        ("apply one.npy huge.npy --format f32", ["huge.npy", "f32"]),
        ("matmul nan.npy one.npy --format bfp8", ["nan.npy has the value NaN", "bfp8"]),
        ("matmul nan.npy one.npy --format bf16 --arithmetic exact", ["nan.npy", "matrix unit"]),
        ("matmul one.npy one.npy --format f32 --alpha 1e-40", ["alpha", "1.2e-38"]),
        ("matmul one.npy one.npy --format f64 --fidelity lofi", ["--fidelity", "no f64"]),
        ("gemv one.npy one.npy --tune=device", ["true f64", "--format bf16"]),
        ("matmul one.npy one.npy --candidate registers-1x8", ["`vectors`", "tf32"]),
    ] {
        folder.kmr(&format!("{words} -o c.npy")).fails(2, &phrases);
    }
    assert!(!folder.path("c.npy").exists());
}

#[test]
fn a_nan_stays_one_and_spoils_no_neighbour() {
    let folder = Folder::new();
    folder.save("one.npy", &[1], &[1.0]);
    folder.save("w.npy", &[3, 1], &[f64::NAN, 2.0, f64::INFINITY]);
    for format in ["f64", "f32", "tf32", "bf16"] {
        for op in ["matmul", "gemv"] {
            folder.kmr(&format!("{op} w.npy one.npy -o c.npy --format {format}")).succeeds();
            assert_eq!(format!("{:?}", folder.load("c.npy").1), "[NaN, 2.0, inf]", "{op} {format}");
        }
    }
}

#[test]
fn thin_matrices_are_right_however_they_are_stored() {
    let thin = [[1, 300, 1], [70, 3, 2], [2, 3, 70], [70, 40, 5], [5, 70, 9], [40, 1, 40]];
    for (index, [m, k, n]) in thin.into_iter().enumerate() {
        let (folder, a, b) = (Folder::new(), integers(2 * m * k, 1), integers(k * n, 77));
        folder.save("a.npy", &[2, m, k], &a);
        let flag = ["", "--transpose-b"][index % 2];
        let (shape, columns) = if flag.is_empty() { ([k, n], false) } else { ([n, k], true) };
        folder.write("b.npy", npy("<f8", columns, &shape, bytemuck::cast_slice(&b)));
        let old = integers(2 * m * n, 5);
        folder.save("c0.npy", &[2, m, n], &old);
        folder.kmr(&format!("matmul a.npy b.npy -o c.npy --beta 1 --c c0.npy {flag}")).succeeds();
        let want = product(&a, &b, [2 * m, k, n]).into_iter().zip(old).map(|(ab, c)| ab + c);
        assert_eq!(folder.load("c.npy").1, want.collect::<Vec<_>>(), "{:?}", [m, k, n]);
    }
}

#[test]
fn an_empty_batch_gives_an_empty_result() {
    let folder = Folder::new();
    folder.save("a.npy", &[0, 15, 257], &[]);
    folder.save("b.npy", &[257, 3], &integers(257 * 3, 1));
    for format in ["f64", "bf16"] {
        folder.kmr(&format!("matmul a.npy b.npy -o c.npy --format {format}")).succeeds();
        assert!(folder.load("c.npy").0.contains("(0,15,3,)"));
    }
}

/// The most memory that the command was seen to have, in MiB. It must succeed.
fn peak_memory(folder: &Folder, words: &str) -> usize {
    let mut child = folder.limited("true", words).stdout(Stdio::null()).spawn().unwrap();
    let mut peak = 0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        peak = peak.max(kib.map_or(0, |kib| kib.trim().parse().unwrap()));
        thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success(), "{words}");
    peak >> 10
}

/// With one side padded to a whole tile, the first operand alone would take 256 MiB.
#[test]
fn thin_operands_take_little_more_than_their_own_memory() {
    const LONG: usize = 1 << 20;
    let folder = Folder::new();
    for (op, a, b, want) in [
        ("matmul", &[LONG][..], &[LONG][..], LONG as f64),
        ("gemv", &[1, LONG], &[LONG], LONG as f64),
        ("gemv", &[LONG, 1], &[1], 1.0),
        ("matmul", &[LONG, 1, 1], &[1, 1], 1.0),
    ] {
        for (name, shape) in [("a.npy", a), ("b.npy", b)] {
            folder.write(name, npy("|u1", false, shape, &vec![1; shape.iter().product()]));
        }
        let peak = peak_memory(&folder, &format!("{op} a.npy b.npy -o c.npy"));
        assert!((1..128).contains(&peak), "{op} of {a:?} and {b:?} took {peak} MiB");
        assert!(folder.load("c.npy").1.iter().all(|&got| got == want), "{op} of {a:?}");
    }
}

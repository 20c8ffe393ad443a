use std::io::{Cursor, Write};

use ::safetensors::{Dtype, tensor::TensorView};
use komorebi::{
    half::{bf16, f16},
    ndarray::{Array2, ArrayD, array},
};
use proptest::{prelude::*, test_runner::RngSeed};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

use super::*;

fn values(bytes: impl AsRef<[u8]>, name: Option<&str>) -> Parsed<ArrayD<f64>> {
    let bytes = bytes.as_ref();
    let loaded = parse(Cursor::new(bytes), bytes.len() as u64, name)?;
    loaded.dense().map(|array| array.to_f64()).map_err(|failure| failure.message)
}

#[track_caller]
fn refused(bytes: impl AsRef<[u8]>, name: Option<&str>, phrase: &str) {
    let problem = values(bytes, name).unwrap_err();
    assert!(problem.contains(phrase), "`{phrase}` is not in: {problem}");
}

fn sample() -> ArrayD<f64> {
    array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]].into_dyn()
}

fn npy_of(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x02\x00".as_slice(), &(header.len() as u32).to_le_bytes(), header.as_bytes(), data]
        .concat()
}

fn written(array: ArrayD<f64>) -> Vec<u8> {
    let mut bytes = Vec::new();
    npy::write(&mut bytes, &array.into()).unwrap();
    bytes
}

fn npz_of(method: CompressionMethod) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, array) in [("weights.npy", sample()), ("bias.npy", -sample())] {
        archive.start_file(name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(&written(array)).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn safetensors_file() -> Vec<u8> {
    let weights: Vec<_> = sample().iter().map(|&value| bf16::from_f64(value)).collect();
    let weights = TensorView::new(Dtype::BF16, vec![2, 3], bytemuck::cast_slice(&weights));
    let bias = TensorView::new(Dtype::I32, vec![1], &[7, 0, 0, 0]);
    ::safetensors::serialize([("weights", weights.unwrap()), ("bias", bias.unwrap())], None)
        .unwrap()
}

/// A file of each binary kind, with the name under which it holds the sample.
fn binaries() -> [(Vec<u8>, Option<&'static str>); 4] {
    [
        (written(sample()), None),
        (npz_of(CompressionMethod::Stored), Some("weights")),
        (npz_of(CompressionMethod::Deflated), Some("weights")),
        (safetensors_file(), Some("weights")),
    ]
}

fn market(form: &str, body: &str) -> String {
    format!("%%MatrixMarket matrix {form}\n{}\n", body.replace(';', "\n"))
}

#[test]
fn every_type_of_npy_reads_in_either_order_and_byte_order() {
    type Encode = fn(u8) -> Vec<u8>;
    let types: [(&str, Encode); 8] = [
        ("f8", |n| f64::from(n).to_le_bytes().into()),
        ("f4", |n| f32::from(n).to_le_bytes().into()),
        ("f2", |n| f16::from(n).to_le_bytes().into()),
        ("V2", |n| bf16::from(n).to_le_bytes().into()),
        ("i8", |n| i64::from(n).to_le_bytes().into()),
        ("u4", |n| u32::from(n).to_le_bytes().into()),
        ("i2", |n| i16::from(n).to_le_bytes().into()),
        ("u1", |n| vec![n]),
    ];
    for (name, encode) in types {
        for (fortran, numbers) in [("False", [1, 2, 3, 4, 5, 6]), ("True", [1, 4, 2, 5, 3, 6])] {
            let little = numbers.map(encode);
            let big = little.clone().map(|bytes| bytes.into_iter().rev().collect::<Vec<_>>());
            for (order, data) in [('<', little), ('>', big)] {
                let file = npy_of(&format!("'{order}{name}'"), fortran, "(2, 3)", &data.concat());
                assert_eq!(values(file, None), Ok(sample()), "{order}{name} {fortran}");
            }
        }
    }
}

#[test]
fn a_header_that_lies_or_holds_no_numbers_is_refused() {
    let npy = |descr, shape| npy_of(descr, "False", shape, &[0; 8]);
    refused(npy("'<f8'", "(1000000, 1000000)"), None, "needs 8000000000000 bytes, and it holds 8");
    refused(npy("'<f8'", "(4294967296, 4294967296)"), None, "too large");
    refused(npy("'<f4'", "(1,)"), None, "several arrays");
    refused(npy("'<f8'", "(-1,)"), None, "damaged");
    refused(npy("'<c8'", "()"), None, "complex");
    refused(npy("'|O'", "()"), None, "Python objects");
    refused(npy("[('a', '<f8')]", "()"), None, "records");
    refused(b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", None, "claims 4294967295 bytes");
    refused(b"\xff\xff\xff\xff\xff\xff\xff\xff{}", None, "cut off");

    let mut archive = npz_of(CompressionMethod::Deflated);
    let directory = archive.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[directory + 24..][..4].copy_from_slice(&4_000_000_000_u32.to_le_bytes());
    refused(archive, Some("weights"), "claims 4000000000 bytes");
}

#[test]
fn a_changed_value_in_an_archive_fails_its_checksum() {
    let mut archive = npz_of(CompressionMethod::Stored);
    let six = archive.windows(8).position(|bytes| bytes == 6.0_f64.to_le_bytes()).unwrap();
    archive[six] = 1;
    refused(archive, Some("weights"), "checksum");
}

#[test]
fn a_binary_file_reads_whole_and_is_refused_when_cut_anywhere() {
    for (bytes, name) in binaries() {
        assert_eq!(values(&bytes, name), Ok(sample()));
        for length in 0..bytes.len() {
            assert!(values(&bytes[..length], name).is_err(), "{length} of {} bytes", bytes.len());
        }
    }
}

#[test]
fn a_container_names_its_arrays_when_the_name_is_missing_or_wrong() {
    for file in [npz_of(CompressionMethod::Stored), safetensors_file()] {
        refused(&file, None, "`bias`");
        refused(&file, Some("wieghts"), "did you mean `weights`?");
    }
    assert_eq!(values(safetensors_file(), Some("bias")), Ok(array![7.0].into_dyn()));
    refused(written(sample()), Some("x"), "drop `:x`");
}

#[test]
fn paths_and_names_may_both_have_colons() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("12:00.npz");
    fs::write(&file, "").unwrap();
    assert_eq!(split(&file), (file.as_path(), None));
    assert_eq!(
        split(&folder.path().join("12:00.npz:kernel:0")),
        (file.as_path(), Some("kernel:0"))
    );
}

#[test]
fn every_form_of_matrix_market_gives_its_matrix() {
    let (symmetric, skew) = (array![[1.0, 2.0], [2.0, 3.0]], array![[0.0, -2.0], [2.0, 0.0]]);
    for (form, body, want) in [
        ("coordinate real general", "1 2 3;1 2 .5;1 1 -1;1 2 2", array![[-1.0, 2.5]]),
        ("coordinate integer symmetric", "2 2 3;1 1 1;2 1 2;2 2 3", symmetric.clone()),
        ("coordinate real symmetric", "2 2 3;1 1 1;1 2 2;2 2 3", symmetric.clone()),
        ("coordinate real skew-symmetric", "2 2 1;2 1 2", skew.clone()),
        ("coordinate pattern general", "2 1 1;2 1", array![[0.0], [1.0]]),
        ("coordinate pattern symmetric", "2 2 1;2 1", array![[0.0, 1.0], [1.0, 0.0]]),
        ("coordinate real general", "0 3 0", Array2::zeros((0, 3))),
        ("array integer general", "2 2;1;2;3;4", array![[1.0, 3.0], [2.0, 4.0]]),
        ("array real symmetric", "2 2;1;2;3", symmetric),
        ("array real skew-symmetric", "2 2;2", skew),
        ("array real general", "3 2;1 2 3;4 5 6", array![[1.0, 4.0], [2.0, 5.0], [3.0, 6.0]]),
        ("array real general", "2 1;1 # one;2% two\x1a", array![[1.0], [2.0]]),
        (
            "array real general",
            "1 4;1.5D+01;25d-2;0.1-100;+1.Q0",
            array![[15.0, 0.25, 1e-101, 1.0]],
        ),
    ] {
        assert_eq!(values(market(form, body), None), Ok(want.into_dyn()), "{form}: {body}");
    }
    for (layout, body) in [("array", "3;4;0;5"), ("coordinate", "3 2;3 5;1 4")] {
        let vector = market(&format!("{layout} real general"), body).replace("matrix", "vector");
        assert_eq!(values(vector, None), Ok(array![4.0, 0.0, 5.0].into_dyn()));
    }
}

#[test]
fn a_wrong_or_ambiguous_matrix_market_file_is_refused_with_its_line() {
    for (form, body, phrase) in [
        ("coordinate real general", "2 2 99999999999;1 1 1", "cut off"),
        ("coordinate real general", "2 2 1;1 1 1;2 2 1", "1 entries, and it holds 2"),
        ("coordinate real general", "99999 99999 0", "zeros included"),
        ("coordinate real general", "2 2 1;0 1 1", "line 3, `0 1 1`: rows count from 1"),
        ("coordinate real general", "2 2 1;1 3 1", "columns from 1 to 2"),
        ("coordinate real general", "2 2 1;1 1", "a value"),
        ("coordinate real general", "2 2 1;1 1 1,5", "decimal point"),
        ("coordinate real general", "2 2 1;1 1 1e999", "too large"),
        ("coordinate real general", "2 2 1;1.5 1 1", "whole number"),
        ("coordinate real symmetric", "2 3 0", "square"),
        ("coordinate real symmetric", "2 2 2;2 1 5;1 2 5", "mirror"),
        ("coordinate real skew-symmetric", "2 2 1;1 1 5", "diagonal"),
        ("coordinate complex general", "1 1 0", "imaginary"),
        ("coordinate real", "1 1 0", "five words"),
        ("array real general", "16000 16000;1", "cut off"),
        ("array real general", "2 2;1 2;3 4", "column by column"),
        ("array real general", "3 3;1 2;3 4 5 6;7 8 9", "line 3, `1 2`"),
        ("array real symmetric", "3 3;1;2 3;4 5 6", "line 4, `2 3`"),
        ("array real general", "1 2;1;-1.#IND", "line 4, `-1.#IND`"),
        ("coordinate real general", "1 1 1;1 1 1.#INF00e+000", "write `inf`"),
        ("array real general", "1 1;5\0", "line 3"),
        ("array real general", "1 1;50%", "`50%` is not a number"),
        ("array real general", "1 1;1\x1a5", "not a number"),
        ("array real general", "1 2;1.0-2.0", "`1.0-2.0` is not a number"),
        ("array real general", "1 1;1e-999", "too small"),
        ("array integer general", "1 1;1.5", "not a whole number"),
        ("coordinate real general", "1 1 2;1 1 1e308;1 1 1e308", "add up to more"),
        ("coordinate real general", "1e30 2 0", "too large"),
        ("array real general", "", "cut off"),
    ] {
        refused(market(form, body), None, phrase);
    }
}

#[test]
fn a_damaged_file_of_any_kind_is_refused_on_one_line_or_holds_no_more_than_it_can() {
    let texts = [
        market("coordinate real symmetric", "% A remark.;3 3 3;1 1 1.5;2 1 -2D+01;3 2 7"),
        market("array integer general", "2 3;1;4;2;5;3;6"),
    ];
    for (good, name) in binaries().into_iter().chain(texts.map(|text| (text.into(), None))) {
        let mut read = 0;
        for bytes in test_support::mutate::mutants(&[&good], 500) {
            let shown = String::from_utf8_lossy(&bytes);
            match parse(Cursor::new(&bytes), bytes.len() as u64, name) {
                Ok(array) => {
                    let (count, sparse) = (array.shape().iter().product::<usize>(), b"%%");
                    assert!(good.starts_with(sparse) || count <= bytes.len(), "{shown}");
                    read += 1;
                }
                Err(problem) => assert!(!problem.contains('\n'), "{problem}\n{shown}"),
            }
        }
        assert!(read > 0);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), cases: 500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_matrix_reads_the_same_however_its_file_was_saved(
        (rows, columns) in (1..4_usize, 1..4_usize),
        numbers in prop::collection::vec(prop::num::f64::NORMAL, 9),
        coordinate: bool,
        capitals: bool,
        exponent in prop::sample::select(vec!["e", "D"]),
        gap in prop::sample::select(vec![" ", "\t", "   "]),
        end in prop::sample::select(vec!["\n", "\r\n", "\r", " \n\n", "\n% caf\u{e9}\n", " % so\n"]),
        encoding in 0..4,
    ) {
        let want = Array2::from_shape_fn((rows, columns), |(row, column)| numbers[row * 3 + column]);
        let (form, count) = if coordinate { ("coordinate", want.len().to_string()) } else { ("array", String::new()) };
        let mut lines = vec![format!("%%MatrixMarket matrix {form} real general"), format!("{rows} {columns} {count}")];
        for ((column, row), value) in want.t().indexed_iter() {
            let place = if coordinate { format!("{} {}", row + 1, column + 1) } else { String::new() };
            lines.push(format!("{place} {value:e}").replace('e', exponent));
        }
        let text = lines.join("\n").replace(' ', gap).replace('\n', end);
        let text = if capitals { text.to_uppercase() } else { text };
        let marked = format!("\u{feff}{text}");
        let bytes: Vec<u8> = match encoding {
            0 => text.into(),
            1 => marked.into(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        prop_assert_eq!(values(bytes, None), Ok(want.into_dyn()));
    }

    #[test]
    fn a_damaged_matrix_market_file_is_a_matrix_or_a_one_line_error(
        form in "(coordinate|array) (real|pattern) (general|symmetric|skew-symmetric)",
        body in "[0-3] [0-3]( [0-3])?(;([0-4] ){0,2}[-+.0-9dDeE,%\u{e9}\u{2212}]{0,7}){0,4}",
    ) {
        match values(market(&form, &body), None) {
            Ok(matrix) => prop_assert!(matrix.ndim() == 2 && matrix.len() <= 9),
            Err(problem) => prop_assert!(problem.contains("line") && !problem.contains('\n')),
        }
    }
}

/// An array's name, type, shape and values.
type Member<'a> = (&'a str, &'a str, Vec<usize>, Vec<i64>);

/// As `scipy.sparse.save_npz` writes it.
fn scipy_file(format: &str, shape: [usize; 2], members: &[Member<'_>]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, bytes: Vec<u8>| {
        archive.start_file(format!("{name}.npy"), SimpleFileOptions::default()).unwrap();
        archive.write_all(&bytes).unwrap();
    };
    add("format", npy_of("'|S3'", "False", "()", format.as_bytes()));
    let shape = [("shape", "<i8", vec![2], shape.map(|length| length as i64).into())];
    for (name, descr, shape, values) in members.iter().chain(&shape) {
        let bytes = values.iter().flat_map(|&value| match *descr {
            "<f4" => (value as f32).to_le_bytes().to_vec(),
            "|b1" => vec![value as u8],
            _ => value.to_le_bytes().to_vec(),
        });
        let shape: String = shape.iter().map(|length| format!("{length},")).collect();
        add(
            name,
            npy_of(&format!("'{descr}'"), "False", &format!("({shape})"), &Vec::from_iter(bytes)),
        );
    }
    archive.finish().unwrap().into_inner()
}

fn list<'a>(name: &'a str, values: &[i64]) -> Member<'a> {
    (name, if name == "data" { "<f4" } else { "<i8" }, vec![values.len()], values.into())
}

#[test]
fn every_sparse_format_of_scipy_gives_its_matrix() {
    let want = array![[1.0, 0.0, 0.0, 2.0], [0.0, 3.0, 0.0, 0.0]].into_dyn();
    let blocks = ("data", "<f4", vec![2, 2, 2], vec![0, 2, 0, 0, 1, 0, 0, 3]);
    let diagonals = ("data", "<f4", vec![3, 5], vec![1, 3, 9, 9, 9, 9, 9, 9, 2, 9, 0, 9, 9, 9, 9]);
    let coords = ("coords", "<i8", vec![2, 3], vec![0, 0, 1, 0, 3, 1]);
    for (format, members) in [
        (
            "csr",
            vec![list("data", &[2, 1, 3]), list("indices", &[3, 0, 1]), list("indptr", &[0, 2, 3])],
        ),
        (
            "csc",
            vec![
                list("data", &[1, 3, 2]),
                list("indices", &[0, 1, 0]),
                list("indptr", &[0, 1, 2, 2, 3]),
            ],
        ),
        (
            "coo",
            vec![
                list("data", &[5, 2, 1, -2]),
                list("row", &[1, 0, 0, 1]),
                list("col", &[1, 3, 0, 1]),
            ],
        ),
        ("coo", vec![list("data", &[1, 2, 3]), coords]),
        ("bsr", vec![blocks, list("indices", &[1, 0]), list("indptr", &[0, 2])]),
        ("dia", vec![diagonals, list("offsets", &[0, 3, -1])]),
    ] {
        let file = scipy_file(format, [2, 4], &members);
        assert_eq!(values(&file, None), Ok(want.clone()), "{format}");
        assert_eq!(parse(Cursor::new(&file), file.len() as u64, None).unwrap().kind(), Kind::F32);
        assert_eq!(values(&file, Some("shape")), Ok(array![2.0, 4.0].into_dyn()));
    }
    let twice = [("data", "|b1", vec![2], vec![1, 1]), list("row", &[0, 0]), list("col", &[0, 0])];
    assert_eq!(values(scipy_file("coo", [1, 1], &twice), None), Ok(array![[1.0]].into_dyn()));
}

#[test]
fn a_sparse_archive_whose_arrays_disagree_is_refused() {
    for (format, indices, starts, phrase) in [
        ("csr", [0, 2], &[0, 1, 2][..], "index 2 is outside"),
        ("csr", [0, -1], &[0, 1, 2], "`indices` cannot hold -1"),
        ("csc", [0, 1], &[0, 2], "`indptr` must be 3 numbers"),
        ("csr", [0, 1], &[0, 2, 1], "`indptr`"),
        ("csr", [0, 1], &[0, 1, 3], "`indptr`"),
        ("bsr", [0, 1], &[0, 1, 2], "`data` is [2]"),
        ("coo", [0, 1], &[0, 1, 2], "no array `row`"),
        ("lil", [0, 1], &[0, 1, 2], "tocsr"),
    ] {
        let members = [list("data", &[1, 2]), list("indices", &indices), list("indptr", starts)];
        refused(scipy_file(format, [2, 2], &members), None, phrase);
    }
}

#[test]
fn a_vast_sparse_matrix_has_its_shape_and_entries_without_its_zeros() {
    let text = market("coordinate real symmetric", "2000000000 2000000000 3;7 2 1.5;1 1 0;7 2 1");
    let loaded = parse(Cursor::new(&text), text.len() as u64, None).unwrap();
    assert_eq!(loaded.shape(), [2_000_000_000; 2]);
    assert_eq!(loaded.values().take(2).collect::<Vec<_>>(), [0.0; 2]);
    let Loaded::Sparse(sparse) = loaded else { panic!("it is dense") };
    assert_eq!(sparse.entries, [(0, 0.0), (2_000_000_006, 2.5), (12_000_000_001, 2.5)]);
}

fn gzipped(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).unwrap()
}

#[test]
fn a_gzipped_matrix_reads_whole_and_is_refused_when_cut_anywhere() {
    let text = market("array real general", "2 3;1;4;2;5;3;6").replace('\n', "\r\n");
    let file = gzipped(&text);
    assert_eq!(values(&file, None), Ok(sample()));
    assert_eq!(values([gzipped(&text[..50]), gzipped(&text[50..])].concat(), None), Ok(sample()));
    assert!((0..file.len()).all(|length| values(&file[..length], None).is_err()));
}

#[test]
fn a_file_of_another_kind_is_refused_with_the_way_to_convert_it() {
    let tar =
        [&[0; 257][..], b"ustar", &[0; 250], market("array real general", "").as_bytes()].concat();
    refused("1.0 2.0\n3.0 4.0\n", None, "numpy.loadtxt('FILE')");
    refused("a,b\r\n1,2\r\n", None, "delimiter=','");
    refused("\u{feff}1,5;2,5\n", None, "delimiter=';'");
    refused(gzipped("1,2\n"), None, "delimiter=','");
    refused(gzipped(tar), None, "tar xf");
    refused(gzipped(written(sample())), None, "gunzip");
    refused(b"\x89HDF\r\n\x1a\n\0\0", None, "numpy.save");
}

#[test]
fn the_header_of_an_old_or_a_hostile_npy_file_is_read_or_refused_quickly() {
    assert_eq!(
        values(npy_of("'|u1'", "False", "(2L, 3L)", &[1, 2, 3, 4, 5, 6]), None),
        Ok(sample())
    );
    refused(npy_of("'|u1'", "False", &"(".repeat(30_000), &[]), None, "damaged");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 500, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn values_laid_out_by_rows_never_give_another_matrix(
        (rows, columns) in (1..6_usize, 1..6_usize),
        symmetry in prop::sample::select(vec!["general", "symmetric", "skew-symmetric"]),
        upper: bool,
        wrap in 2..7_usize,
    ) {
        let columns = if symmetry == "general" { columns } else { rows };
        let want = Array2::from_shape_fn((rows, columns), |(row, column)| {
            let size = (10 * row.max(column) + row.min(column) + 1) as f64;
            match symmetry {
                "general" => (10 * row + column) as f64,
                "symmetric" => size,
                _ => size * f64::from(row.cmp(&column) as i8),
            }
        });
        let is_listed = |row: usize, column: usize| match symmetry {
            "general" => true,
            _ if row == column => symmetry == "symmetric",
            _ => (column > row) == upper,
        };
        let mut lines = vec![format!("{rows} {columns}")];
        for (row, values) in want.rows().into_iter().enumerate() {
            let listed = values.iter().enumerate().filter(|&(column, _)| is_listed(row, column));
            let words: Vec<_> = listed.map(|(_, value)| value.to_string()).collect();
            lines.extend(words.chunks(wrap).map(|words| words.join(" ")));
        }
        // With one value on each line, it is the format's own layout.
        prop_assume!(lines[1..].iter().any(|line| line.contains(' ')));
        match values(market(&format!("array real {symmetry}"), &lines.join(";")), None) {
            Ok(matrix) => prop_assert_eq!(matrix, want.into_dyn()),
            Err(problem) => prop_assert!(problem.contains("may be rows"), "{}", problem),
        }
    }
}

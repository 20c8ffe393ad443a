//! The operators in a folder of Matrix Market files, beside GiMMiK's C-OpenMP kernels and, for those
//! of hexahedra, OpenBLAS. The operands are already where each side wants them.

use std::{
    fs,
    io::Write,
    path::Path,
    process::{Command, Stdio},
};

use komorebi::{
    Element, Format, Session,
    ndarray::{Array2, ArrayView2, NdFloat},
    ops::{Operator, Plan},
};

use crate::{
    Outcome,
    loaded::Loaded,
    measure::{flag, numbers, race},
    native::{FLAGS, Peer},
    openblas::{self, Gemm},
};

const N: usize = 100_000;

/// Reads a real, general matrix, as coordinates or as an array.
fn read(path: &Path) -> Option<Array2<f64>> {
    let text = fs::read_to_string(path).ok()?;
    let kind = text.lines().next().filter(|line| line.contains("real general"))?;
    let words = text.lines().filter(|line| !line.starts_with('%')).flat_map(str::split_whitespace);
    let numbers: Vec<f64> = words.map(str::parse).collect::<Result<_, _>>().ok()?;
    let (&[m, k], rest) = numbers.split_first_chunk()?;
    let (m, k) = (m as usize, k as usize);
    if kind.contains("array") {
        return Some(Array2::from_shape_vec((k, m), rest.to_vec()).ok()?.reversed_axes());
    }
    let mut a = Array2::zeros((m, k));
    for &[row, column, value] in rest.get(1..)?.as_chunks().0 {
        *a.get_mut(((row as usize).checked_sub(1)?, (column as usize).checked_sub(1)?))? = value;
    }
    Some(a)
}

/// What `gimmik_kernel.py` prints for a matrix, in the language `c` or `cuda`.
pub fn generated<T>(language: &str, a: &Array2<f64>, n: usize) -> Outcome<String> {
    let python = flag("--python").unwrap_or("python3".into());
    let real = if size_of::<T>() == 4 { "float" } else { "double" };
    let mut child = Command::new(&python)
        .args(["-c", include_str!("../gimmik_kernel.py"), language, real, &n.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()?;
    let rows = a.rows().into_iter().map(|row| row.iter().map(|v| format!("{v:e} ")).collect());
    // If it has already failed, its status says so.
    let _ = child
        .stdin
        .take()
        .ok_or("no pipe")?
        .write_all(rows.collect::<Vec<String>>().join("\n").as_bytes());
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(
            format!("{python} needs `pip install gimmik`; name another with --python").into()
        );
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// Whether our C equals GiMMiK's, for a B from -1 to 1.
pub fn agree<T: NdFloat + Into<f64>>(a: &Array2<f64>, ours: &Array2<T>, theirs: &[T]) -> Outcome {
    let weight = a.rows().into_iter().map(|row| row.abs().sum()).fold(0.0, f64::max);
    let bound = weight * (a.ncols() + 3) as f64 * T::epsilon().into();
    let close = |(&ours, &theirs): (&T, &T)| (ours - theirs).abs().into() <= bound;
    if ours.iter().zip(theirs).all(close) {
        return Ok(());
    }
    Err("the results differ from GiMMiK's".into())
}

/// The seconds of ours in panels, ours in rows, GiMMiK, and OpenBLAS if it is given.
fn times<T: Element + NdFloat + From<f32> + Into<f64>>(
    a: &Array2<f64>,
    gemm: Option<Gemm<T>>,
) -> Outcome<[f64; 4]> {
    let ((m, k), source) = (a.dim(), generated::<T>("c", a, N)?);
    let peer = Peer::<T>::compile(&source, [k * N, m * N])?;
    let format = if size_of::<T>() == 4 { Format::F32 } else { Format::F64 };
    let b: Vec<T> = numbers(k * N, 1).into_iter().map(Into::into).collect();
    let mut theirs = vec![T::zero(); m * N];

    let load = |panels| -> Outcome<_> {
        let session = Session::open()?;
        let mut plan = Operator::builder(a, N).format(format).panels(panels).plan(&session)?;
        if let Some(name) = flag("--candidate") {
            plan = plan.choose(&name)?;
        }
        let c = plan.output()?;
        let command = plan.command(&plan.upload(ArrayView2::from_shape((k, N), &b)?)?, &c)?;
        Ok((Loaded::new(&plan, command, c.clone())?, move || plan.download::<T>(&c)))
    };
    let ((panels, from_panels), (rows, from_rows)) = (load(true)?, load(false)?);
    let calls = (20_000 / ((m + k) * size_of::<T>())).clamp(3, 30);
    let mut gimmik = || peer.call(&b, &mut theirs);
    let [panels, rows, gimmik] =
        race(2, calls, [&mut || panels.call(), &mut || rows.call(), &mut gimmik]);

    agree(a, &from_panels()?, &theirs)?;
    agree(a, &from_rows()?, &theirs)?;
    let dense: Vec<T> = a.iter().filter_map(|&value| rounded(value)).collect();
    let blas = gemm.map(|gemm| race(1, 3, [&mut || gemm([m, k, N], &dense, &b, &mut theirs)])[0]);
    Ok([panels, rows, gimmik, blas.unwrap_or(f64::NAN)])
}

fn rounded<T: NdFloat>(value: f64) -> Option<T> {
    T::from(value)
}

type Named = (String, Array2<f64>);

/// Those in the folder that the command line names, each once.
pub fn matrices() -> Outcome<Vec<Named>> {
    let mut all: Vec<Named> = Vec::new();
    let Some(folder) = flag("--operators") else {
        println!("\nNo operators: give a folder of Matrix Market files with `--operators FOLDER`.");
        return Ok(all);
    };
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "mtx"));
    paths.sort_by_key(|path| path.with_extension(""));
    for path in paths {
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        let a = read(&path).ok_or_else(|| format!("{name} is not a real, general matrix"))?;
        // The same matrix may be there in both forms, with different numbers of digits.
        let same = |b: &Array2<f64>| b.dim() == a.dim() && (b - &a).iter().all(|v| v.abs() < 1e-9);
        if !all.iter().any(|(_, b)| same(b)) {
            all.push((name.into_owned(), a));
        }
    }
    Ok(all)
}

pub fn run() -> Outcome {
    let matrices = matrices()?;
    if matrices.is_empty() {
        return Ok(());
    }
    println!("n = {N}. GiMMiK is compiled with {FLAGS}. A pair is for panels / rows.\n");
    println!("| operator | shape | entries | format | ms | GiMMiK ms | ratio | to OpenBLAS |");
    println!("|---|---|---|---|---|---|---|---|");
    let (mut to_gimmik, mut to_blas) = (Vec::new(), Vec::new());
    for (name, a) in matrices {
        let (hex, entries) = (name.contains("hex"), a.iter().filter(|&&v| v != 0.0).count());
        for (format, [panels, rows, gimmik, blas]) in [
            ("f32", times::<f32>(&a, hex.then_some(openblas::sgemm))?),
            ("f64", times::<f64>(&a, hex.then_some(openblas::dgemm))?),
        ] {
            let pair = |[a, b]: [f64; 2]| format!("{a:.2} / {b:.2}");
            let ratios = |peer: f64| [peer / panels, peer / rows];
            to_gimmik.push(ratios(gimmik));
            to_blas.extend(hex.then(|| ratios(blas)));
            println!(
                "| {name} | {} x {} | {entries} | {format} | {} | {:.2} | {} | {} |",
                a.nrows(),
                a.ncols(),
                pair([panels * 1e3, rows * 1e3]),
                gimmik * 1e3,
                pair(ratios(gimmik)),
                if hex { pair(ratios(blas)) } else { String::new() }
            );
        }
    }
    println!();
    for (peer, all) in [("GiMMiK", to_gimmik), ("OpenBLAS, for hexahedra", to_blas)] {
        let mean = |i: usize| (all.iter().map(|r| r[i].ln()).sum::<f64>() / all.len() as f64).exp();
        if !all.is_empty() {
            println!("Geometric mean to {peer}: {:.2} in panels, {:.2} in rows", mean(0), mean(1));
        }
    }
    Ok(())
}

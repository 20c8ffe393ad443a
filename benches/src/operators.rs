//! The operators in a folder of Matrix Market files, in f64, beside GiMMiK's C-OpenMP kernels and
//! libxsmm's. The operands are already where each side wants them.

use std::{fs, path::Path};

use komorebi::{
    Session,
    ndarray::{Array2, ArrayView2, NdFloat},
    ops::Operator,
};

use crate::{
    Outcome,
    loaded::{Loaded, chosen},
    measure::{flag, geometric_mean, numbers, race, wanted},
    peers::{Aligned, Peer, gimmik},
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

/// Whether our C equals a peer's, for a B from -1 to 1.
pub fn agree<T: NdFloat + Into<f64>>(a: &Array2<f64>, ours: &Array2<T>, theirs: &[T]) -> Outcome {
    let weight = a.rows().into_iter().map(|row| row.abs().sum()).fold(0.0, f64::max);
    let bound = weight * (a.ncols() + 3) as f64 * T::epsilon().into();
    let close = |(&ours, &theirs): (&T, &T)| (ours - theirs).abs().into() <= bound;
    if ours.iter().zip(theirs).all(close) {
        return Ok(());
    }
    Err("the results differ from a peer's".into())
}

/// libxsmm's kernels in a layout: with ordinary stores, and with streaming ones.
fn libxsmm(a: &Array2<f64>, panels: bool) -> Outcome<[Peer<f64>; 2]> {
    let library = flag("--libxsmm").ok_or("libxsmm is missing; run scripts/benchmark")?;
    let values: String = a.iter().map(|value| format!("{value:e},\n")).collect();
    let source =
        format!("const double A[] = {{{values}}};\n{}", include_str!("../peers/libxsmm.c"));
    let [plain, streaming] = [0, 1].map(|streaming| {
        let (m, k) = a.dim();
        let constants =
            [("M", m), ("K", k), ("N", N), ("PANELS", panels.into()), ("STREAMING", streaming)];
        Peer::compile(&source, &constants, Some(library.as_ref()), [k * N, m * N])
    });
    Ok([plain?, streaming?])
}

/// The seconds of ours and of libxsmm's best in a layout, and of GiMMiK, which has only rows.
fn times(a: &Array2<f64>, panels: bool) -> Outcome<[f64; 3]> {
    let (m, k) = a.dim();
    let generated = Peer::compile(&gimmik::<f64>("c", a, N)?, &[], None, [k * N, m * N])?;
    let [plain, streaming] = libxsmm(a, panels)?;
    let b = Aligned::new(&Vec::from_iter(numbers(k * N, 1).into_iter().map(f64::from)));
    let plan = chosen(Operator::builder(a, N).panels(panels).plan(&Session::open()?)?)?;
    let c = plan.output()?;
    let command = plan.command(&plan.upload(ArrayView2::from_shape((k, N), &b)?)?, &c)?;
    let ours = Loaded::new(&plan, command, c.clone())?;

    let [mut first, mut second, mut third] = [(); 3].map(|()| Aligned::zeros(m * N));
    let [time, by_gimmik, by_plain, by_streaming] = race(
        2,
        (2000 / (m + k)).clamp(3, 30),
        [
            &mut || ours.call(),
            &mut || generated.call(&b, &mut first),
            &mut || plain.call(&b, &mut second),
            &mut || streaming.call(&b, &mut third),
        ],
    );
    let found = plan.download::<f64>(&c)?;
    agree(a, &found, &first)?;
    // In panels, libxsmm takes the same numbers for another matrix.
    [second, third].iter().filter(|_| !panels).try_for_each(|theirs| agree(a, &found, theirs))?;
    Ok([time, by_plain.min(by_streaming), by_gimmik])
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
    println!("n = {N}. A pair is for panels / rows. Panels race each peer's best layout.\n");
    println!("| operator | shape | entries | ms | libxsmm ms | GiMMiK ms | ratio |");
    println!("|---|---|---|---|---|---|---|");
    let mut ratios = [Vec::new(), Vec::new()];
    for (name, a) in matrices.into_iter().filter(|(name, _)| wanted(name)) {
        let ((m, k), entries) = (a.dim(), a.iter().filter(|&&value| value != 0.0).count());
        let [panels, rows] = [times(&a, true)?, times(&a, false)?];
        let pair = |[a, b]: [f64; 2]| format!("{a:.2} / {b:.2}");
        let ratio =
            [panels[1].min(rows[1]).min(panels[2]) / panels[0], rows[1].min(rows[2]) / rows[0]];
        let [ours, libxsmm] = [0, 1].map(|side| pair([panels[side] * 1e3, rows[side] * 1e3]));
        let generated = rows[2] * 1e3;
        println!(
            "| {name} | {m} x {k} | {entries} | {ours} | {libxsmm} | {generated:.2} | {} |",
            pair(ratio)
        );
        ratios.iter_mut().zip(ratio).for_each(|(all, ratio)| all.push(ratio));
    }
    let [panels, rows] = ratios.map(|all| geometric_mean(&all));
    println!("\nGeometric mean: {panels:.2} in panels, {rows:.2} in rows");
    Ok(())
}

//! The contraction of f64 elements with LX = 8, beside a plain C loop that knows LX and the axis.

use komorebi::{
    Session,
    ndarray::{Array2, ArrayView4},
    ops::Contraction,
};

use crate::{
    Outcome,
    loaded::Loaded,
    measure::{numbers, race},
    native::{FLAGS, Peer},
};

const ELEMENTS: usize = 32_768;
const POINTS: usize = ELEMENTS * 512;

/// The loop for some axes. Its input is D and then U, and its output a V for each axis.
fn plain_loop(axes: &[usize]) -> String {
    let terms = ["d[i][l] * u[e][k][j][l]", "d[j][l] * u[e][k][l][i]", "d[k][l] * u[e][l][j][i]"];
    let sums = axes.iter().enumerate().map(|(place, &axis)| {
        let term = terms[axis];
        format!(
            "{{ double sum = 0; for (int l = 0; l < 8; l++) sum += {term};
               v[{place} * {ELEMENTS} + e][k][j][i] = sum; }}"
        )
    });
    format!(
        "void peer(const double* restrict in, double* restrict out) {{
            #pragma omp parallel for
            for (int e = 0; e < {ELEMENTS}; e++) {{
                const double (*restrict d)[8] = (const void*)in;
                const double (*restrict u)[8][8][8] = (const void*)(in + 64);
                double (*restrict v)[8][8][8] = (void*)out;
                for (int k = 0; k < 8; k++) for (int j = 0; j < 8; j++) {{
                    #pragma omp simd
                    for (int i = 0; i < 8; i++) {{ {} }}
                }}
            }}
        }}",
        sums.collect::<String>()
    )
}

pub fn run() -> Outcome {
    println!("{ELEMENTS} elements. The loop is compiled with {FLAGS}.\n");
    println!("| axes | emulator ms | C loop ms | ratio |\n|---|---|---|---|");
    let input: Vec<f64> = numbers(64 + POINTS, 1).into_iter().map(f64::from).collect();
    let (session, d) = (Session::open()?, Array2::from_shape_vec((8, 8), input[..64].to_vec())?);
    let plan = Contraction::builder(&d, ELEMENTS).plan(&session)?;
    let u = plan.upload(ArrayView4::from_shape([ELEMENTS, 8, 8, 8], &input[64..])?)?;
    let outputs = [plan.output()?, plan.output()?, plan.output()?];
    for axes in [&[0][..], &[1], &[2], &[0, 1, 2]] {
        let command = match *axes {
            [axis] => plan.command(&u, axis, &outputs[0])?,
            _ => plan.gradient_command(&u, outputs.each_ref())?,
        };
        let mut theirs = vec![0.0; axes.len() * POINTS];
        let peer = Peer::compile(&plain_loop(axes), [input.len(), theirs.len()])?;
        let ours = Loaded::new(&plan, command, outputs[0].clone())?;
        let times = race(3, 5, [&mut || ours.call(), &mut || peer.call(&input, &mut theirs)]);
        for (ours, theirs) in outputs.iter().zip(theirs.chunks(POINTS)) {
            // Sums of these few bits are exact.
            if plan.download::<f64>(ours)?.as_slice() != Some(theirs) {
                return Err(format!("the two contractions along {axes:?} differ").into());
            }
        }
        let [ours, theirs] = times.map(|seconds| seconds * 1e3);
        println!("| {axes:?} | {ours:.1} | {theirs:.1} | {:.2} |", theirs / ours);
    }
    Ok(())
}

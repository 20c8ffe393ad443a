//! The contraction of f64 elements with LX = 8, beside C intrinsics that know LX and the axis.

use komorebi::{
    Session,
    ndarray::{Array2, ArrayView4},
    ops::Contraction,
};

use crate::{
    Outcome,
    loaded::{Loaded, chosen},
    measure::{numbers, race},
    peers::{Aligned, Peer},
};

const ELEMENTS: usize = 32_768;
const POINTS: usize = ELEMENTS * 512;

pub fn run() -> Outcome {
    println!("| axis, of {ELEMENTS} elements | candidate | emulator ms | C ms | ratio |");
    println!("|---|---|---|---|---|");
    let input = Aligned::new(&Vec::from_iter(numbers(64 + POINTS, 1).into_iter().map(f64::from)));
    let (session, d) = (Session::open()?, Array2::from_shape_vec((8, 8), input[..64].to_vec())?);
    let plan = chosen(Contraction::builder(&d, ELEMENTS).plan(&session)?)?;
    let u = plan.upload(ArrayView4::from_shape([ELEMENTS, 8, 8, 8], &input[64..])?)?;
    let (v, mut theirs) = (plan.output()?, Aligned::zeros(POINTS));
    for axis in 0..3 {
        let constants = [("ELEMENTS", ELEMENTS), ("AXIS", axis)];
        let source = include_str!("../peers/contraction.c");
        let peer = Peer::compile(source, &constants, None, [input.len(), POINTS])?;
        let ours = Loaded::new(&plan, plan.command(&u, axis, &v)?, v.clone())?;
        let times = race(3, 5, [&mut || ours.call(), &mut || peer.call(&input, &mut theirs)]);
        // Sums of these few bits are exact.
        if plan.download::<f64>(&v)?.as_slice() != Some(&theirs) {
            return Err(format!("the two contractions along axis {axis} differ").into());
        }
        let ([time, theirs], name) = (times.map(|seconds| seconds * 1e3), ours.candidate);
        println!("| {axis} | {name} | {time:.1} | {theirs:.1} | {:.2} |", theirs / time);
    }
    Ok(())
}

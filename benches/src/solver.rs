//! The Helmholtz operator in f64, and whole iterations of conjugate gradients, beside fused C loops
//! that know every size.

use komorebi::{
    Session,
    ndarray::{Array2, Array4, Array5, Zip, s},
    ops::{Factors, Fields, GatherScatter, Helmholtz},
    solver::{ConjugateGradients, System},
};

use crate::{
    Outcome,
    loaded::{Loaded, chosen},
    measure::{median, numbers, race, seconds, wanted},
    peers::{Aligned, Peer},
};

/// The elements of the box along x, y and z.
const BOX: [usize; 3] = [32, 32, 16];
const ELEMENTS: usize = BOX[0] * BOX[1] * BOX[2];
const ITERATIONS: u32 = 10;
const SOURCE: &str = include_str!("../peers/helmholtz.c");

fn reals(count: usize, seed: u64) -> Vec<f64> {
    numbers(count, seed).into_iter().map(f64::from).collect()
}

/// An operator with random entries that is positive definite.
struct Problem {
    lx: usize,
    plan: Helmholtz,
    factors: Factors,
    /// What the peer's input starts with: D and G.
    constants: Vec<f64>,
    u: Array4<f64>,
}

impl Problem {
    fn new(session: &Session, lx: usize) -> Outcome<Self> {
        let points = ELEMENTS * lx.pow(3);
        let d = Array2::from_shape_vec((lx, lx), reals(lx * lx, 1))?;
        let mut g = Array5::from_shape_vec([6, ELEMENTS, lx, lx, lx], reals(6 * points, 2))?;
        g.slice_mut(s![..3, .., .., .., ..]).mapv_inplace(|entry| entry + 4.0);
        let plan = chosen(Helmholtz::builder(&d, ELEMENTS).plan(session)?)?;
        let mut constants = Vec::from_iter(d);
        constants.resize(256, 0.0);
        constants.extend(&g);
        let u = Array4::from_shape_vec([ELEMENTS, lx, lx, lx], reals(points, 3))?;
        Ok(Self { lx, factors: plan.upload_factors(&g)?, plan, constants, u })
    }

    /// `tables` has the lengths of the gather-scatter's, if it iterates.
    fn peer(&self, tables: Option<[usize; 3]>, lengths: [usize; 2]) -> Outcome<Peer<f64>> {
        let sizes = [("LX", self.lx), ("ELEMENTS", ELEMENTS), ("ITERATE", tables.is_some().into())];
        let tables = ["SHARED", "COPIES", "FIXED"].into_iter().zip(tables.unwrap_or_default());
        Peer::compile(SOURCE, &Vec::from_iter(tables.chain(sizes)), None, lengths)
    }

    fn operator(&self) -> Outcome<[f64; 2]> {
        let input = Aligned::new(&Vec::from_iter(self.constants.iter().chain(&self.u).copied()));
        let (w, mut theirs) = (self.plan.output()?, Aligned::zeros(self.u.len()));
        let peer = self.peer(None, [input.len(), theirs.len()])?;
        let command = self.plan.command(&self.plan.upload(&self.u)?, &self.factors, &w)?;
        let ours = Loaded::new(&self.plan, command, w.clone())?;
        let times = race(3, 5, [&mut || ours.call(), &mut || peer.call(&input, &mut theirs)]);
        // Sums of these few bits are exact.
        if self.plan.download::<f64>(&w)?.as_slice() != Some(&theirs) {
            return Err("the two Helmholtz operators differ".into());
        }
        Ok(times)
    }

    /// Each point's global number, and whether it is on the boundary.
    fn mesh(&self) -> (Array4<usize>, Array4<bool>) {
        let sides = BOX.map(|elements| elements * (self.lx - 1) + 1);
        let places = Array4::from_shape_fn(self.u.dim(), |(e, k, j, i)| {
            let along = [(e % BOX[0], i), (e / BOX[0] % BOX[1], j), (e / BOX[0] / BOX[1], k)];
            along.map(|(element, index)| element * (self.lx - 1) + index)
        });
        let on_boundary =
            |place: &[usize; 3]| (0..3).any(|axis| place[axis].is_multiple_of(sides[axis] - 1));
        (places.map(|[x, y, z]| (z * sides[1] + y) * sides[0] + x), places.map(on_boundary))
    }

    fn iteration(&self, session: &Session) -> Outcome<[f64; 2]> {
        let (fields, (numbering, fixed)) =
            (Fields::builder(ELEMENTS, self.lx).plan(session)?, self.mesh());
        let assembly =
            GatherScatter::builder(&numbering, numbering.len()).mask(&fixed).plan(session)?;
        let diagonal = self.plan.diagonal(&self.factors)?;

        let assembled =
            |field: &Array4<f64>| fields.download::<f64>(&assembly.run(&fields.upload(field)?)?);
        let inverse = |field: Array4<f64>| field.mapv(|it| if it == 0.0 { 0.0 } else { 1.0 / it });
        let (jacobi, r) = (inverse(assembled(&diagonal)?), assembled(&self.u)?);
        let weights = inverse(assembled(&Array4::ones(r.dim()))?);
        let (tables, lengths) = copies_of_nodes(&numbering, &fixed);
        let input = self.constants.iter().chain(&jacobi).chain(&weights).chain(&tables);
        let input = Aligned::new(&Vec::from_iter(input.copied()));
        let (p, zeros) = (&jacobi * &r, Array4::zeros(r.dim()));
        let rz = [(&p * &r * &weights).sum(), 0.0];
        let first =
            Vec::from_iter([&zeros, &p, &zeros, &r].into_iter().flatten().chain(&rz).copied());
        let mut theirs = Aligned::new(&first);
        let peer = self.peer(Some(lengths), [input.len(), theirs.len()])?;

        let (b, x) = (fields.upload(&self.u)?, fields.output()?);
        let system = System { fields: &fields, assembly: &assembly, b: &b, x: &x };
        let solver = ConjugateGradients::record(system, &diagonal, |step, p, w| {
            step.call(self.plan.command(p, &self.factors, w)?).label("A p");
            Ok(())
        })?;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..5 {
            fields.write(&x, &zeros)?;
            // A solve of no iterations does only the work that comes before them.
            let mut solves = Vec::new();
            let [_, before, all] = [0, 0, ITERATIONS]
                .map(|limit| seconds(|| solves.push(solver.solve(0.0, limit, |_, _| ()))));
            solves.into_iter().try_for_each(|solve| solve.map(drop))?;
            times[0].push(all - before);
            theirs.copy_from_slice(&first);
            times[1].push(seconds(|| (0..ITERATIONS).for_each(|_| peer.call(&input, &mut theirs))));
        }
        let theirs = Array4::from_shape_vec(r.dim(), theirs[2 * r.len()..3 * r.len()].to_vec())?;
        if !Zip::from(&fields.download::<f64>(&x)?).and(&theirs).all(|a, b| (a - b).abs() < 1e-9) {
            return Err("the two solvers differ".into());
        }
        Ok(times.map(|times| median(times) / f64::from(ITERATIONS)))
    }
}

/// The peer's three tables as doubles, and the lengths that it is compiled with. Nodes are in the
/// order of their first points, which is the quickest.
fn copies_of_nodes(numbering: &Array4<usize>, fixed: &Array4<bool>) -> (Vec<f64>, [usize; 3]) {
    let points = numbering.iter().zip(fixed).zip(0_u32..);
    let (fixed, mut free): (Vec<_>, Vec<_>) = points.partition(|((_, fixed), _)| **fixed);
    free.sort_unstable();
    let mut shared = Vec::from_iter(free.chunk_by(|a, b| a.0 == b.0).filter(|it| it.len() > 1));
    shared.sort_unstable_by_key(|copies| copies[0].1);
    let mut words = vec![0];
    shared.iter().for_each(|copies| words.push(words[words.len() - 1] + copies.len() as u32));
    let lengths = [shared.len(), words[shared.len()] as usize, fixed.len()];
    words.extend(shared.into_iter().flatten().chain(&fixed).map(|it| it.1).chain([0]));
    let double = |pair: &[u32]| f64::from_bits(u64::from(pair[0]) | u64::from(pair[1]) << 32);
    (words.chunks_exact(2).map(double).collect(), lengths)
}

pub fn run() -> Outcome {
    println!(
        "| f64, {ELEMENTS} elements | memory over the fields' own | emulator ms | C ms | ratio |"
    );
    println!("|---|---|---|---|---|");
    for lx in [5, 8] {
        let session = Session::open()?;
        let problem = Problem::new(&session, lx)?;
        let field = &problem.factors.g[0];
        let memory =
            (field.pages() * field.aligned_page_bytes()) as f64 / (8 * problem.u.len()) as f64;
        for work in ["Helmholtz", "an iteration"] {
            let name = format!("{work}, LX = {lx}");
            if wanted(&name) {
                let times = if work == "Helmholtz" {
                    problem.operator()
                } else {
                    problem.iteration(&session)
                };
                let [ours, theirs] = times?.map(|seconds| seconds * 1e3);
                println!(
                    "| {name} | {memory:.2} | {ours:.1} | {theirs:.1} | {:.2} |",
                    theirs / ours
                );
            }
        }
    }
    Ok(())
}

//! Random ops on random views, with no order given by hand, against ndarray.

use std::ops::Range;

use komorebi::{
    Command, Format, Layout, Load, Result, Session, Tensor,
    ndarray::{Array2, ArrayView2, Ix2, s},
    ops::{Elementwise, Gemv, Matmul, Plan, Weights},
};
use test_support::Random;

use super::small;

/// Tiles along each side of a tensor, and the tensors.
const SIDE: usize = 4;
const TENSORS: usize = 3;
/// The matrix unit keeps whole numbers up to this exact.
const LARGEST: f32 = 2048.0;

/// A rectangle of tiles of one of the tensors.
#[derive(Clone, Debug)]
struct Place {
    tensor: usize,
    rows: Range<usize>,
    columns: Range<usize>,
}

impl Place {
    fn any(random: &mut Random, [rows, columns]: [usize; 2]) -> Self {
        let mut range = |tiles: usize| {
            let first = random.below(SIDE + 1 - tiles);
            32 * first..32 * (first + tiles)
        };
        let (rows, columns) = (range(rows), range(columns));
        Self { tensor: random.below(TENSORS), rows, columns }
    }

    fn overlaps(&self, other: &Self) -> bool {
        let meet = |a: &Range<usize>, b: &Range<usize>| a.start < b.end && b.start < a.end;
        self.tensor == other.tensor
            && meet(&self.rows, &other.rows)
            && meet(&self.columns, &other.columns)
    }

    fn of<'a>(&self, arrays: &'a [Array2<f32>]) -> ArrayView2<'a, f32> {
        arrays[self.tensor].slice(s![self.rows.clone(), self.columns.clone()])
    }

    /// The same view, made in one of two ways.
    fn view(&self, tensors: &[Tensor]) -> Result<Tensor> {
        let (whole, Range { start, end }) = (&tensors[self.tensor], self.rows.clone());
        if start % 64 == 0 {
            return whole.slice(1, self.columns.clone())?.slice(0, start..end);
        }
        let bands = whole.reshape([SIDE, 32, 32 * SIDE])?;
        let [_, own, _] = bands.split(0, [start / 32, (end - start) / 32, SIDE - end / 32])?;
        own.slice(2, self.columns.clone())?.reshape([end - start, self.columns.len()])
    }
}

fn numbers(random: &mut Random, shape: (usize, usize)) -> Array2<f32> {
    Array2::from_shape_simple_fn(shape, || random.pick(&[-1.0, 0.0, 0.0, 0.0, 0.0, 1.0]))
}

/// One op, and what it leaves in its output. `None` if the draw is no good.
fn draw(
    random: &mut Random,
    session: &Session,
    (tensors, arrays): (&[Tensor], &[Array2<f32>]),
    load: &mut Vec<komorebi::Program>,
) -> Result<Option<(Command, Place, Array2<f32>)>> {
    let [m, k, n] = [(); 3].map(|()| 1 + random.below(2));
    let op = random.below(5);
    let x = Place::any(random, if op < 3 { [m, n] } else { [m, k] });
    let (b, y) = (Place::any(random, [k, n]), Place::any(random, [m, n]));
    if x.overlaps(&y) || (op == 3 && b.overlaps(&y)) {
        return Ok(None);
    }
    let (from, to, cores) = (x.view(tensors)?, y.view(tensors)?, session.cores());
    let elementwise = || Elementwise::builder(&to).cores(cores).plan(session);
    let (program, command, result) = match op {
        0 => elementwise().and_then(|it| {
            Ok((it.program().clone(), it.copy(&from, &to)?, x.of(arrays).to_owned()))
        })?,
        1 => {
            let (plan, value) = (elementwise()?, random.pick(&[-1.0, 0.0, 2.0]));
            (plan.program().clone(), plan.fill(value.into(), &to)?, y.of(arrays).mapv(|_| value))
        }
        2 => {
            let (plan, alpha) = (elementwise()?, random.pick(&[-1.0, 2.0]));
            (
                plan.program().clone(),
                plan.axpy(alpha, &from, &to)?,
                &x.of(arrays) * alpha + y.of(arrays),
            )
        }
        3 => {
            let (right, beta) = (b.view(tensors)?, random.pick(&[0.0, 1.0]));
            let plan = Matmul::of(&from, &right)?.tf32().beta(beta).cores(cores).plan(session)?;
            let product = x.of(arrays).dot(&b.of(arrays)) + &y.of(arrays) * beta;
            (plan.program().clone(), plan.command(&from, &right, &to)?, product)
        }
        _ => {
            let w = numbers(random, (32 * n, 32 * k));
            let weights = Weights::pack(session, &w, Format::F32)?;
            let plan = Gemv::builder(&weights, 32 * m)
                .tf32()
                .layout(Layout::Tile)
                .cores(cores)
                .plan(session)?;
            (Plan::program(&plan).clone(), plan.command(&from, &to)?, x.of(arrays).dot(&w.t()))
        }
    };
    load.push(program);
    let first = random.below(cores);
    let command = command.cores(first..first + 1 + random.below((cores - first).min(3)));
    Ok(result.iter().all(|value| value.abs() <= LARGEST).then_some((command, y, result)))
}

#[test]
fn random_ops_on_random_views_match_ndarray_when_submitted_and_when_recorded() -> Result<()> {
    for seed in 0..4 {
        let (session, mut random) = (small().schedule_seed(seed).open()?, Random(seed));
        let first = [(); TENSORS].map(|()| numbers(&mut random, (32 * SIDE, 32 * SIDE)));
        let tensors =
            first.iter().map(|it| session.tensor(it, Format::F32)).collect::<Result<Vec<_>>>()?;
        let (mut arrays, mut programs, mut commands) = (first.clone(), Vec::new(), Vec::new());
        while commands.len() < 50 {
            if let Some((command, y, result)) =
                draw(&mut random, &session, (&tensors, &arrays), &mut programs)?
            {
                arrays[y.tensor].slice_mut(s![y.rows, y.columns]).assign(&result);
                commands.push(command);
            }
        }
        let check_and_restore = |how: &str| {
            for ((tensor, expected), first) in tensors.iter().zip(&arrays).zip(&first) {
                assert!(tensor.read::<f32, Ix2>()? == expected, "seed {seed}, {how}");
                tensor.write(first)?;
            }
            Result::<_>::Ok(())
        };

        let run = session.load(programs.iter().fold(Load::new(&programs[0]), Load::and))?;
        run.submit_many(commands.clone())?;
        check_and_restore("submitted")?;
        run.stop()?;

        let mut sequence = session.record("random");
        commands.into_iter().for_each(|command| _ = sequence.call(command));
        sequence.load()?.run(())?;
        check_and_restore("recorded")?;
    }
    Ok(())
}

//! A kernel specialised to a small matrix: the slopes of 2,000 cubics, from their values at four
//! points. Pass `--source` to see the generated code.

use komorebi::{
    Capability, Format, Session,
    ndarray::{Array2, array},
    ops::{Operator, Plan},
};

const CUBICS: usize = 2000;

fn main() -> komorebi::Result<()> {
    // Six times the slopes at x = 0, 1, 2 and 3, from the values there.
    let a = array![
        [-11.0, 18.0, -9.0, 2.0],
        [-2.0, -3.0, 6.0, -1.0],
        [1.0, -6.0, 3.0, 2.0],
        [-2.0, 9.0, -18.0, 11.0]
    ];
    // Column j is x^3 + t x, where t = j / 1000.
    let table = |f: fn(f64, f64) -> f64| {
        Array2::from_shape_fn((4, CUBICS), |(x, j)| f(x as f64, j as f64 / 1000.0))
    };
    let (values, slopes) = (table(|x, t| x * x * x + t * x), table(|x, t| 3.0 * x * x + t));

    let session = Session::open()?;
    let (format, tolerance) = match session.supports(Capability::Vectors) {
        true => (Format::F64, 1e-12),
        false => (Format::F32, 1e-4),
    };
    let plan = Operator::builder(&a, CUBICS).alpha(1.0 / 6.0).format(format).plan(&session)?;
    if std::env::args().any(|word| word == "--source") {
        println!("{}", plan.source());
    }

    let found: Array2<f64> = plan.download(&plan.run(&plan.upload(&values)?)?)?;
    let error = (found - slopes).abs().into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    assert!(error < tolerance, "a slope is off by {error}");
    let name = &plan.candidate().name;
    println!(
        "the `{name}` kernel found {CUBICS} cubics' slopes in {format}, to within {error:.1e}"
    );
    Ok(())
}

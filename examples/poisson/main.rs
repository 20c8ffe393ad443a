//! A spectral-element solver that stays on the device: Poisson's equation on the unit cube, by
//! conjugate gradients with a Jacobi preconditioner.
//!
//! `cargo run --example poisson -- LX ELEMENTS` chooses the points along an element's edge, and the
//! elements along the cube's.

mod mesh;
mod plot;

use std::{env, error::Error, process::ExitCode};

use komorebi::{
    Capability, Session,
    ndarray::{Array4, Zip},
    ops::{Fields, GatherScatter, Helmholtz},
    solver::{ConjugateGradients, Ending, Outcome, System},
};
use mesh::Mesh;

const TOLERANCE: f64 = 1e-13;
const MAX_ITERATIONS: u32 = 5000;
const PLOT: &str = "poisson.svg";

/// The solution, which also gives the values on the boundary. Minus its Laplacian is 12 times itself.
fn exact([x, y, z]: [f64; 3]) -> f64 {
    x.exp() * (2.0 * y).sin() * (3.0 * z).cos()
}

/// Gives how the solve ended, and the largest error of any point.
fn solve(
    session: &Session,
    mesh: &Mesh,
    progress: impl FnMut(u32, f64),
) -> komorebi::Result<(Outcome, f64)> {
    let helmholtz = Helmholtz::builder(&mesh.derivative(), mesh.elements()).plan(session)?;
    let factors = helmholtz.upload_factors(&mesh.geometric_factors())?;
    let (fields, boundary) =
        (Fields::builder(mesh.elements(), mesh.lx).plan(session)?, mesh.boundary());
    let assembly = GatherScatter::builder(&mesh.numbering(), mesh.nodes()).mask(&boundary);

    let solution = mesh.coordinates().mapv(exact);
    let guess = Zip::from(&solution).and(&boundary).map_collect(|&u, &fixed| f64::from(fixed) * u);
    let (b, x) = (fields.upload(&(mesh.mass() * &solution * 12.0))?, fields.upload(&guess)?);

    // The whole iteration becomes one recorded loop, of which this closure is the operator's part.
    let system = System { fields: &fields, assembly: &assembly.plan(session)?, b: &b, x: &x };
    let solver =
        ConjugateGradients::record(system, &helmholtz.diagonal(&factors)?, |step, p, w| {
            step.call(helmholtz.command(p, &factors, w)?).label("A p");
            Ok(())
        })?;
    let outcome = solver.solve(TOLERANCE, MAX_ITERATIONS, progress)?;

    let errors: Array4<f64> = (fields.download::<f64>(&x)? - solution).abs();
    Ok((outcome, errors.into_iter().max_by(f64::total_cmp).unwrap_or(0.0)))
}

fn run() -> Result<(), Box<dyn Error>> {
    let sizes: Result<Vec<usize>, _> = env::args().skip(1).map(|word| word.parse()).collect();
    let mesh = match sizes.as_deref() {
        Ok([]) => Mesh::new(10, 2),
        Ok(&[lx @ 2..=16]) => Mesh::new(lx, 2),
        Ok(&[lx @ 2..=16, across @ 1..=32]) => Mesh::new(lx, across),
        _ => return Err("give an LX from 2 to 16, and then 1 to 32 elements along an edge".into()),
    };
    let session = Session::open()?;
    if !session.supports(Capability::Vectors) {
        println!("this example needs true f64, which a Tensix lacks; use the emulator or cuda");
        return Ok(());
    }
    println!("{} elements with LX = {}: {} nodes", mesh.elements(), mesh.lx, mesh.nodes());

    let mut residuals = vec![1.0];
    let (outcome, error) = solve(&session, &mesh, |iteration, residual| {
        residuals.push(residual);
        if iteration % 10 == 0 {
            println!("iteration {iteration:4}: residual {residual:.1e}");
        }
    })?;
    plot::convergence(&residuals, PLOT)?;
    println!("wrote {PLOT}");
    if outcome.ending != Ending::Converged {
        return Err(outcome.to_string().into());
    }
    println!("{outcome}; the largest error is {error:.1e}");
    Ok(())
}

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("{error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(session: &Session, lx: usize) -> f64 {
        let (outcome, error) = solve(session, &Mesh::new(lx, 2), |_, _| ()).unwrap();
        assert_eq!(outcome.ending, Ending::Converged, "LX {lx}: {outcome}");
        error
    }

    #[test]
    fn the_error_falls_exponentially_with_lx_to_under_1e_9() {
        let session = Session::open().unwrap();
        let errors = Vec::from_iter((3..=9).map(|lx| error(&session, lx)));
        assert!(errors.windows(2).all(|pair| pair[1] < pair[0] / 8.0), "{errors:?}");
        assert!(errors[6] < 1e-9, "{errors:?}");
    }
}

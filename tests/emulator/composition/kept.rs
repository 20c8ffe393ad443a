//! An op's `run` leaves its program loaded.

use komorebi::{
    Error, Format, Layout, Result,
    ndarray::{Array2, Ix2},
    ops::{Elementwise, Matmul, Plan},
};
use test_support::{PATIENCE, bump};

use super::{refused, session, small, traced};

#[test]
fn ops_in_a_loop_stop_loading_after_its_second_round() -> Result<()> {
    let session = small().trace(true).open()?;
    let x = session.tensor(&Array2::<f32>::eye(32), Format::Bf16)?;
    let (matmul, add) =
        (Matmul::of(&x, &x)?.plan(&session)?, Elementwise::builder(&x).plan(&session)?);
    (0..3).try_for_each(|_| matmul.run(&x, &x).map(drop))?;
    assert_eq!(traced(&session, "launch"), ["matmul"]);
    for _ in 0..3 {
        add.execute([add.axpy(1.0, &matmul.run(&x, &x)?, &x)?])?;
    }
    assert_eq!(traced(&session, "launch"), ["matmul", "elementwise", "matmul + elementwise"]);
    assert_eq!(x.read::<f32, Ix2>()?, Array2::<f32>::eye(32) * 42.0);
    Ok(())
}

#[test]
fn a_kept_program_is_in_the_way_of_nothing() -> Result<()> {
    let session = session();
    let x = session.tensor(&Array2::<f32>::eye(32), Format::Bf16)?;
    let (matmul, add) =
        (Matmul::of(&x, &x)?.plan(&session)?, Elementwise::builder(&x).plan(&session)?);
    matmul.run(&x, &x)?;
    drop(session.zeros_in([1, session.buffer_bytes() / 4], Format::U32, Layout::Sharded)?);
    matmul.run(&x, &x)?;
    let empty = komorebi::Kernels::new().source(komorebi::Kernel::Reader, "void kernel_main() {}");
    session.launch(&komorebi::Program::builder("empty").kernels(empty).build()?, PATIENCE)?;
    matmul.run(&x, &x)?;
    refused(matmul.execute([add.axpy(1.0, &x, &x)?]), "command", &["`elementwise`"]);
    let run = session.load(&bump::program("bump")?)?;
    assert!(matches!(matmul.run(&x, &x), Err(Error::Busy)));
    run.stop()?;
    std::thread::scope(|scope| {
        let both = [(); 2].map(|()| scope.spawn(|| matmul.run(&x, &x)?.read::<f32, Ix2>()));
        both.into_iter()
            .for_each(|it| assert_eq!(it.join().unwrap().unwrap(), Array2::<f32>::eye(32)));
    });
    Ok(())
}

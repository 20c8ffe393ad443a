//! How far the two modes are from each other and from the true product.

use super::*;

fn relative_rms(got: &Tile, want: &[f64]) -> f64 {
    let error: f64 =
        got.0.iter().zip(want).map(|(&got, want)| (f64::from(got) - want).powi(2)).sum();
    (error / want.iter().map(|want| want * want).sum::<f64>()).sqrt()
}

/// For normal random operands and K = 64, at each fidelity: the relative RMS distance of exact
/// mode from the true product, and of fast mode from exact mode.
fn distances(format: Format, fp32_registers: bool) -> [[f64; 2]; 4] {
    let (mut random, mut unit) = (Random(10), Unit::new());
    let steps = [(); 2].map(|()| [(); 2].map(|()| Stored::new(format, 32, &random.tile())));
    let mut truth = vec![0.0; TILE * TILE];
    for [a, b] in steps.iter().map(|step| step.each_ref().map(Stored::values)) {
        for (index, sum) in truth.iter_mut().enumerate() {
            let terms = a.rows()[index / TILE].iter().zip(b.rows());
            *sum += terms.map(|(&a, b)| f64::from(a) * f64::from(b[index % TILE])).sum::<f64>();
        }
    }
    std::array::from_fn(|index| {
        let [exact, fast] = [exact, fast].map(|mode| {
            let (mode, mut dst) = (mode(Fidelity::ALL[index], fp32_registers), [Tile::ZERO]);
            for [a, b] in &steps {
                unit.matmul(mode, &[a.page()], &[b.page()], false, &mut dst);
            }
            dst
        });
        [relative_rms(&exact[0], &truth), relative_rms(&fast[0], &exact[0].0.map(f64::from))]
    })
}

#[test]
fn exact_mode_has_the_cards_error_and_fast_mode_stays_near_it() {
    let rows = [
        (Format::Bf16, false, [2.5e-2, 5e-3, 5e-3, 5e-3], 6e-3),
        (Format::Bf16, true, [2.5e-2, 4e-3, 3e-4, 3e-4], 4e-4),
        (Format::F32, true, [3e-2, 7e-3, 1.3e-3, 1.2e-3], 4e-4),
    ];
    for (format, fp32_registers, errors, bound) in rows {
        let measured = distances(format, fp32_registers);
        for ((fidelity, [error, apart]), expected) in Fidelity::ALL.iter().zip(measured).zip(errors)
        {
            let case = format!(
                "{format}, fp32 registers {fp32_registers}, {fidelity}: \
                 exact is {error:.1e} from the truth, fast is {apart:.1e} from exact"
            );
            println!("{case}");
            assert!((0.75..1.33).contains(&(error / expected)), "{case}");
            assert!(apart < bound, "{case}");
        }
    }
}

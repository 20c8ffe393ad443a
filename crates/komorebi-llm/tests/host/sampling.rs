use komorebi_llm::Sampler;

use crate::refused;

#[test]
fn tokens_are_drawn_as_often_as_temperature_and_top_p_say() {
    let logits = [0.1, 0.4, f32::NAN, 0.2, 0.3, 0.0].map(f32::ln);
    let cases = [
        (1.0, 1.0, [1.0, 4.0, 0.0, 2.0, 3.0, 0.0]),
        (0.5, 1.0, [1.0, 16.0, 0.0, 4.0, 9.0, 0.0]),
        (1.0, 0.75, [0.0, 4.0, 0.0, 2.0, 3.0, 0.0]),
        (1.0, 1e-9, [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]),
        (1e-300, 1.0, [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]),
        (0.0, 1.0, [0.0, 1.0, 0.0, 0.0, 0.0, 0.0]),
    ];
    for (temperature, top_p, odds) in cases {
        let (mut sampler, mut shares) = (Sampler::new(temperature, top_p, 1).unwrap(), [0.0; 6]);
        (0..10_000).for_each(|_| shares[sampler.sample(&logits) as usize] += 1e-4);
        let expected = odds.map(|odd| odd / odds.iter().sum::<f64>());
        let near = |(a, b): (&f64, f64)| (a - b).abs() <= 0.02_f64.min(b);
        assert!(shares.iter().zip(expected).all(near), "{shares:?} for {expected:?}");
    }
}

#[test]
fn a_seed_repeats_its_draws() {
    let draws = |seed| {
        let mut sampler = Sampler::new(1.0, 0.9, seed).unwrap();
        [(); 8].map(|()| sampler.sample(&[0.0; 100]))
    };
    assert_eq!(draws(1), draws(1));
    assert_ne!(draws(1), draws(2));
}

#[test]
fn settings_that_are_no_temperature_or_probability_are_refused() {
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        refused(Sampler::new(bad, 1.0, 0), &["temperature"]);
        refused(Sampler::new(1.0, bad, 0), &["top-p"]);
    }
}

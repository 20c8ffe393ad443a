//! A model's forward pass, written plainly and computed in f64.

use komorebi::ndarray::{Array1, Array2, ArrayView2, Axis, s};
use komorebi_llm::{Config, LayerWeight::*, Weight, WeightSource};

/// The logits after each of some tokens: a row for each position.
pub fn logits(model: &dyn WeightSource, tokens: &[u32]) -> Array2<f32> {
    let config = model.config();
    let read = |weight| model.rows(weight, 0..config.shape(weight)[0]).unwrap().mapv(f64::from);
    let mut x = read(Weight::Embedding)
        .select(Axis(0), &tokens.iter().map(|&token| token as usize).collect::<Vec<_>>());
    for layer in 0..config.layers {
        let read = |weight| read(Weight::Layer(layer, weight));
        let project = |x: &Array2<f64>, matrix, bias, biased: bool| {
            let product = x.dot(&read(matrix).t());
            if biased { product + read(bias) } else { product }
        };
        let normed = norm(config, x.clone(), &read(AttentionNorm));
        let heads = |matrix, bias, gain| {
            let mut all = project(&normed, matrix, bias, config.qkv_bias);
            if config.head_norm {
                all = norm(config, all, &read(gain));
            }
            rotate(config, &all)
        };
        let (queries, keys) = (heads(Query, QueryBias, QueryNorm), heads(Key, KeyBias, KeyNorm));
        let mixed =
            attend(config, &queries, &keys, &project(&normed, Value, ValueBias, config.qkv_bias));
        x += &project(&mixed, Output, OutputBias, config.output_bias);

        let normed = norm(config, x.clone(), &read(MlpNorm));
        let gate =
            project(&normed, Gate, GateBias, config.mlp_bias).mapv(|x| x / (1.0 + (-x).exp()));
        let gated = gate * project(&normed, Up, UpBias, config.mlp_bias);
        x += &project(&gated, Down, DownBias, config.mlp_bias);
    }
    norm(config, x, &read(Weight::FinalNorm)).dot(&read(Weight::Head).t()).mapv(|x| x as f32)
}

/// The largest relative RMS error of any row. It is infinite if a value is not finite.
pub fn worst_error(actual: ArrayView2<f32>, expected: ArrayView2<f32>) -> f32 {
    assert_eq!(actual.dim(), expected.dim());
    let squares = |rows: ArrayView2<f32>| rows.pow2().sum_axis(Axis(1));
    let errors = (squares((&actual - &expected).view()) / squares(expected)).sqrt();
    errors.fold(0.0, |worst, &error| if error.is_nan() { f32::INFINITY } else { error.max(worst) })
}

/// The RMS norm of each run of values that is as long as the gain.
fn norm(config: &Config, mut x: Array2<f64>, gain: &Array2<f64>) -> Array2<f64> {
    for mut run in x.exact_chunks_mut(gain.dim()) {
        let root = (run.pow2().mean().unwrap() + f64::from(config.norm_epsilon)).sqrt();
        run *= &(gain / root);
    }
    x
}

fn rotate(config: &Config, heads: &Array2<f64>) -> Array2<f64> {
    let half = config.head_dim / 2;
    Array2::from_shape_fn(heads.dim(), |(position, column)| {
        let angle = position as f64 * config.rotary.inverse_frequencies[column % half];
        let partner = match column % config.head_dim < half {
            true => -heads[[position, column + half]],
            false => heads[[position, column - half]],
        };
        config.rotary.scale * (heads[[position, column]] * angle.cos() + partner * angle.sin())
    })
}

fn attend(
    config: &Config,
    queries: &Array2<f64>,
    keys: &Array2<f64>,
    values: &Array2<f64>,
) -> Array2<f64> {
    let columns = |head: usize| head * config.head_dim..(head + 1) * config.head_dim;
    let mut mixed = Array2::zeros(queries.dim());
    for head in 0..config.heads {
        let shared = head / (config.heads / config.kv_heads);
        for position in 0..queries.nrows() {
            let seen = s![..=position, columns(shared)];
            let scores: Array1<f64> =
                keys.slice(seen).dot(&queries.slice(s![position, columns(head)]));
            let scores = scores / (config.head_dim as f64).sqrt();
            let weights = (&scores - scores.fold(f64::MIN, |most, &score| most.max(score))).exp();
            let mean = weights.dot(&values.slice(seen)) / weights.sum();
            mixed.slice_mut(s![position, columns(head)]).assign(&mean);
        }
    }
    mixed
}

//! Picks a token from logits.

use crate::{Error, Result};

/// Draws tokens at some temperature from the likeliest ones. The default is greedy.
///
/// ```
/// use komorebi_llm::Sampler;
///
/// let logits = [0.0, 3.0, 2.9, -1.0];
/// assert_eq!(Sampler::default().sample(&logits), 1);
/// assert!([1, 2].contains(&Sampler::new(0.8, 0.9, 7)?.sample(&logits)));
/// # Ok::<(), komorebi_llm::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Sampler {
    temperature: f64,
    top_p: f64,
    state: u64,
}

impl Sampler {
    /// Logits are divided by `temperature`, where 0 is greedy. Only the fewest tokens whose
    /// probabilities add up to `top_p` can be drawn. A seed gives the same draws every time.
    pub fn new(temperature: f64, top_p: f64, seed: u64) -> Result<Self> {
        let refuse = |name, value: f64, problem: &str| {
            Err(Error::Setting { name, value: value.to_string(), problem: problem.into() })
        };
        if !(0.0..f64::INFINITY).contains(&temperature) {
            return refuse(
                "the temperature",
                temperature,
                "give 0 for greedy, or a number above 0",
            );
        }
        if !(top_p > 0.0 && top_p <= 1.0) {
            return refuse("top-p", top_p, "give a probability above 0 and at most 1");
        }
        Ok(Self { temperature, top_p, state: seed })
    }

    /// Whether it always picks the largest logit, which the device can do without the host.
    pub fn is_greedy(&self) -> bool {
        self.temperature == 0.0
    }

    /// The index of one logit. A NaN is not picked while there is a number.
    pub fn sample(&mut self, logits: &[f32]) -> u32 {
        let most = logits.iter().copied().fold(f32::NEG_INFINITY, f32::max);
        let greedy = logits.iter().position(|&logit| logit == most).unwrap_or(0) as u32;
        if self.is_greedy() {
            return greedy;
        }
        let weights = logits.iter().map(|logit| (f64::from(logit - most) / self.temperature).exp());
        let mut tokens: Vec<_> = (0..).zip(weights).filter(|token| token.1 > 0.0).collect();
        let total = |tokens: &[(u32, f64)]| tokens.iter().map(|token| token.1).sum::<f64>();
        if self.top_p < 1.0 {
            let all = total(&tokens);
            // Tokens below this cannot add up to the share that is left out, so they need no sorting.
            let least = all * (1.0 - self.top_p) / tokens.len() as f64;
            tokens.retain(|token| token.1 >= least);
            tokens.sort_by(|a, b| b.1.total_cmp(&a.1));
            tokens.truncate(reaching(&tokens, all * self.top_p) + 1);
        }
        let drawn = reaching(&tokens, self.uniform() * total(&tokens));
        tokens.get(drawn).map_or(greedy, |token| token.0)
    }

    /// From 0 to 1, by SplitMix64.
    fn uniform(&mut self) -> f64 {
        self.state = self.state.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) >> 11) as f64 / (1_u64 << 53) as f64
    }
}

/// The index of the token at which the sum of the weights reaches `goal`, or else their number.
fn reaching(tokens: &[(u32, f64)], goal: f64) -> usize {
    let mut sum = 0.0;
    let short = tokens.iter().take_while(|token| {
        sum += token.1;
        sum < goal
    });
    short.count()
}

//! Reads a `config.json` as Hugging Face's transformers does, with its defaults for missing keys.

use std::path::Path;

use serde_json::Value;

use super::{Config, rotary};
use crate::{
    Error, Result,
    files::{Settings, excerpt},
};

const MAX_WIDTH: usize = 1 << 20;
const MAX_POSITIONS: usize = u32::MAX as usize;

/// Settings of related models that change the arithmetic, each with the value that changes nothing.
/// Any other value is refused. `null` and `false` always change nothing.
const REFUSED: [(&str, Option<f64>); 25] = [
    ("alibi", None),
    ("attention_chunk_size", None),
    ("attention_multiplier", None),
    ("attn_logit_softcapping", None),
    ("clip_qkv", None),
    ("dual_chunk_attention_config", None),
    ("embedding_multiplier", Some(1.0)),
    ("final_logit_softcapping", None),
    ("logit_scale", Some(1.0)),
    ("logits_scaling", Some(1.0)),
    ("no_rope_layers", None),
    ("num_experts", Some(0.0)),
    ("num_local_experts", Some(0.0)),
    ("partial_rotary_factor", Some(1.0)),
    ("per_layer_config", None),
    ("query_pre_attn_scalar", None),
    ("residual_multiplier", Some(1.0)),
    ("rope_interleave", None),
    ("rope_interleaved", None),
    ("rope_traditional", None),
    ("rotary_pct", Some(1.0)),
    ("scale_depth", None),
    ("scale_emb", Some(1.0)),
    ("use_bidirectional_attention", None),
    ("use_mrope", None),
];

#[derive(Clone, Copy, PartialEq)]
enum Family {
    Llama,
    Qwen2,
    Qwen3,
}

const FAMILIES: [(Family, &str, &str); 3] = [
    (Family::Llama, "llama", "LlamaForCausalLM"),
    (Family::Qwen2, "qwen2", "Qwen2ForCausalLM"),
    (Family::Qwen3, "qwen3", "Qwen3ForCausalLM"),
];

impl Config {
    /// Reads the text of a Hugging Face `config.json`. An architecture or a setting that would
    /// need other arithmetic is refused by name.
    ///
    /// ```
    /// use komorebi_llm::Config;
    ///
    /// let config = Config::from_json(r#"{"model_type": "qwen3", "hidden_size": 1024}"#)?;
    /// assert_eq!((config.hidden, config.head_dim, config.head_norm), (1024, 128, true));
    ///
    /// let error = Config::from_json(r#"{"model_type": "llama", "hidden_act": "gelu"}"#);
    /// assert!(error.unwrap_err().to_string().contains("hidden_act"));
    /// # Ok::<(), komorebi_llm::Error>(())
    /// ```
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_settings(&Settings::parse(Path::new("config.json"), text)?)
    }

    pub(crate) fn from_settings(settings: &Settings) -> Result<Self> {
        let family = family(settings)?;
        refuse_other_arithmetic(settings)?;
        let llama = family == Family::Llama;
        let size = |key, most, [of_llama, of_qwen]: [usize; 2]| -> Result<usize> {
            Ok(settings.whole(key, 1, most)?.unwrap_or(if llama { of_llama } else { of_qwen }))
        };
        let flag = |key| settings.flag(key).map(Option::unwrap_or_default);

        let layers = size("num_hidden_layers", 1 << 12, [32, 32])?;
        let hidden = size("hidden_size", MAX_WIDTH, [4096, 4096])?;
        let heads = size("num_attention_heads", 1 << 12, [32, 32])?;
        // For Qwen, a missing key and `null` differ.
        let of_qwen = if settings.values.contains_key("num_key_value_heads") { heads } else { 32 };
        let kv_heads = size("num_key_value_heads", 1 << 12, [heads, of_qwen])?;
        if heads % kv_heads != 0 {
            return Err(settings.invalid(format!(
                "`num_key_value_heads` is {kv_heads}, which does not divide \
                 `num_attention_heads`, {heads}"
            )));
        }
        let of_qwen = if family == Family::Qwen3 { 128 } else { hidden / heads };
        let head_dim = size("head_dim", 1 << 12, [hidden / heads, of_qwen])?;
        if head_dim % 2 != 0 || !(2..=1 << 12).contains(&head_dim) {
            let fix = "a head's width must be even, and from 2 to 4096";
            return Err(Error::unsupported(format!("a `head_dim` of {head_dim}"), fix));
        }
        let positions = size("max_position_embeddings", MAX_POSITIONS, [2048, 32768])?;
        let (rotary, max_positions) = rotary::read(settings, head_dim, positions)?;
        let epsilon = settings.typed("rms_norm_eps", "a number from 0 to 1", |value| {
            value.as_f64().filter(|epsilon| (0.0..=1.0).contains(epsilon))
        })?;
        Ok(Self {
            layers,
            hidden,
            intermediate: size("intermediate_size", MAX_WIDTH, [11008, 22016])?,
            heads,
            kv_heads,
            head_dim,
            vocabulary: size("vocab_size", 1 << 24, [32000, 151_936])?,
            max_positions: max_positions.min(MAX_POSITIONS),
            norm_epsilon: epsilon.unwrap_or(1e-6) as f32,
            rotary,
            qkv_bias: family == Family::Qwen2 || flag("attention_bias")?,
            output_bias: family != Family::Qwen2 && flag("attention_bias")?,
            mlp_bias: llama && flag("mlp_bias")?,
            head_norm: family == Family::Qwen3,
            tied: flag("tie_word_embeddings")?,
            window: window(settings, family, layers)?,
        })
    }
}

fn family(settings: &Settings) -> Result<Family> {
    let kind = settings.string("model_type")?;
    let classes = settings.list("architectures", "a list of names", Value::as_str)?;
    if kind.is_none() && classes.is_empty() {
        return Err(settings.invalid("it has neither `model_type` nor `architectures`"));
    }
    let found = FAMILIES.into_iter().find(|(_, name, class)| {
        kind.is_none_or(|kind| kind == *name)
            && classes.iter().all(|given| given.eq_ignore_ascii_case(class))
    });
    found.map(|found| found.0).ok_or_else(|| {
        let class = classes.first().map(|_| format!("`{}`", excerpt(classes.join("`, `"))));
        let kind = kind.map(|kind| format!("of `model_type` `{}`", excerpt(kind)));
        let names: Vec<_> = class.into_iter().chain(kind).collect();
        let known = FAMILIES.map(|(_, name, class)| format!("{class} ({name})")).join(", ");
        Error::unsupported(
            format!("the architecture {}", names.join(" ")),
            format!("use one of {known}"),
        )
    })
}

fn refuse_other_arithmetic(settings: &Settings) -> Result<()> {
    let refuse = |key: &str, fix: &str| {
        let value = excerpt(&settings.values[key]);
        Err(Error::unsupported(format!("`{key}` = {value} in config.json"), fix))
    };
    for key in ["quantization_config", "quantization", "compression_config"] {
        if settings.get(key).is_some() {
            return refuse(key, "use the model's original weights, in bf16, f16 or f32");
        }
    }
    for key in ["hidden_act", "hidden_activation"] {
        if !matches!(settings.string(key)?, None | Some("silu" | "swish")) {
            return refuse(key, "use a model whose activation is `silu`");
        }
    }
    if settings.get("auto_map").is_some_and(|map| map.get("AutoModelForCausalLM").is_some()) {
        return refuse(
            "auto_map",
            "it names the model's own Python code; remove it only if that code changes nothing",
        );
    }
    let changes = |&(key, neutral): &(&str, Option<f64>)| {
        let set = settings.get(key).filter(|&value| value != false);
        set.is_some_and(|value| neutral.is_none() || value.as_f64() != neutral)
    };
    let bidirectional = (settings.flag("is_causal")? == Some(false)).then_some("is_causal");
    match REFUSED.into_iter().find(changes).map(|refused| refused.0).or(bidirectional) {
        Some(key) => refuse(key, "it changes the arithmetic, so use a model without it"),
        None => Ok(()),
    }
}

/// The sliding window, if a layer uses it. Qwen's configs name one that is switched off.
fn window(settings: &Settings, family: Family, layers: usize) -> Result<Option<usize>> {
    let kinds = settings.list("layer_types", "a list of names", Value::as_str)?;
    let known = ["full_attention", "sliding_attention"];
    if let Some(kind) = kinds.iter().find(|kind| !known.contains(kind)) {
        let what = format!("`{}` among the `layer_types`", excerpt(kind));
        return Err(Error::unsupported(what, "use a model with full or sliding attention"));
    }
    let llama = family == Family::Llama;
    let used = if kinds.is_empty() {
        let full = || settings.whole("max_window_layers", 0, MAX_POSITIONS);
        settings.flag("use_sliding_window")?.unwrap_or(llama)
            && (llama || full()?.unwrap_or(28) < layers)
    } else {
        kinds.iter().take(layers).any(|&kind| kind == "sliding_attention")
            && settings.flag("use_sliding_window")? != Some(false)
    };
    if !used {
        return Ok(None);
    }
    let default = (!llama && !settings.values.contains_key("sliding_window")).then_some(4096);
    Ok(settings.whole("sliding_window", 1, MAX_POSITIONS)?.or(default))
}

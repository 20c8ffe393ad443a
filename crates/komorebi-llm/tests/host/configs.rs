use komorebi_llm::{Config, Result, Weight};
use test_support::{
    models::{Family, Value, json, qwen3_1_7b, tiny, with},
    mutate::mutants,
};

use crate::refused;

fn config(kind: &str, settings: Value) -> Result<Config> {
    Config::from_json(&with(json!({ "model_type": kind }), settings).to_string())
}

#[test]
fn each_family_has_its_own_defaults() {
    let sizes = json!({ "num_attention_heads": 64, "attention_bias": true });
    let facts = ["llama", "qwen2", "qwen3"].map(|kind| {
        let config = config(kind, sizes.clone()).unwrap();
        (
            config.kv_heads,
            config.head_dim,
            config.max_positions,
            config.output_bias,
            config.head_norm,
        )
    });
    let expected =
        [(64, 64, 2048, true, false), (32, 64, 32768, false, false), (32, 128, 32768, true, true)];
    assert_eq!(facts, expected);
    let null = config("qwen2", with(sizes, json!({ "num_key_value_heads": null }))).unwrap();
    assert_eq!((null.kv_heads, null.qkv_bias, null.tied), (64, true, false));
}

#[test]
fn the_weights_of_qwen3_add_up_to_its_published_size() {
    let config = Config::from_json(&qwen3_1_7b().to_string()).unwrap();
    let values = config.weights().map(|weight| config.shape(weight).iter().product::<usize>());
    assert_eq!(values.sum::<usize>(), 1_720_574_976);
    assert!(config.weights().all(|weight| weight != Weight::Head));
}

#[test]
fn rotary_embeddings_are_those_of_transformers() {
    let llama3 = json!({
        "rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4,
        "original_max_position_embeddings": 128,
    });
    let yarn = json!({ "type": "yarn", "factor": 4, "original_max_position_embeddings": 1024 });
    let tuned = json!({ "truncate": false, "beta_fast": 8, "mscale": 2, "mscale_all_dim": 1 });
    let cases = [
        (json!({}), [1.0, 0.1, 0.01, 0.001], 1.0),
        (json!({ "rope_theta": 16 }), [1.0, 0.5, 0.25, 0.125], 1.0),
        (json!({ "rope_parameters": { "rope_theta": 16 } }), [1.0, 0.5, 0.25, 0.125], 1.0),
        (
            json!({ "rope_scaling": { "type": "linear", "factor": 2 } }),
            [0.5, 0.05, 0.005, 0.0005],
            1.0,
        ),
        (json!({ "rope_scaling": llama3 }), [1.0, 0.042_751_18, 0.00125, 0.000125], 1.0),
        (json!({ "rope_parameters": yarn }), [1.0, 0.075, 0.005, 0.00025], 1.138_629),
        (
            json!({ "rope_scaling": with(yarn, tuned) }),
            [1.0, 0.1, 0.004_261_619, 0.00025],
            1.121_751,
        ),
    ];
    for (settings, frequencies, scale) in cases {
        let rotary =
            config("llama", with(json!({ "head_dim": 8 }), settings.clone())).unwrap().rotary;
        let actual = rotary.inverse_frequencies.iter().chain([&rotary.scale]);
        let mut pairs = actual.zip(frequencies.into_iter().chain([scale]));
        assert!(pairs.all(|(a, b): (_, f64)| (a / b - 1.0).abs() < 1e-5), "{settings}: {rotary:?}");
    }
}

#[test]
fn yarn_lengthens_the_context() {
    let yarn = json!({ "rope_scaling": { "rope_type": "yarn", "factor": 4.0 } });
    assert_eq!(config("qwen3", yarn).unwrap().max_positions, 131_072);
}

#[test]
fn a_window_counts_only_if_a_layer_uses_it() {
    let on = json!({ "num_hidden_layers": 2, "use_sliding_window": true, "sliding_window": 16 });
    let cases = [
        (json!({ "use_sliding_window": false, "max_window_layers": 0 }), None),
        (json!({ "max_window_layers": 2 }), None),
        (json!({ "max_window_layers": 1 }), Some(16)),
        (json!({ "max_window_layers": 1, "sliding_window": null }), None),
        (
            json!({ "max_window_layers": 0, "layer_types": ["full_attention", "full_attention"] }),
            None,
        ),
        (json!({ "layer_types": ["sliding_attention", "full_attention"] }), Some(16)),
    ];
    for (settings, window) in cases {
        assert_eq!(
            config("qwen2", with(on.clone(), settings.clone())).unwrap().window,
            window,
            "{settings}"
        );
    }
}

#[test]
fn other_arithmetic_and_absurd_sizes_are_refused_by_name() {
    let cases = [
        (json!({ "model_type": "gemma2" }), "gemma2"),
        (json!({ "architectures": ["LlamaForSequenceClassification"] }), "SequenceClassification"),
        (json!({ "model_type": null }), "neither `model_type`"),
        (json!({ "hidden_act": "gelu" }), "gelu"),
        (json!({ "quantization_config": { "quant_method": "awq" } }), "quantization_config"),
        (json!({ "auto_map": { "AutoModelForCausalLM": "own.Model" } }), "auto_map"),
        (json!({ "partial_rotary_factor": 0.5 }), "partial_rotary_factor"),
        (json!({ "rope_parameters": { "partial_rotary_factor": 0.5 } }), "partial_rotary_factor"),
        (json!({ "rope_parameters": { "full_attention": { "rope_theta": 5 } } }), "full_attention"),
        (json!({ "rope_interleaved": true }), "rope_interleaved"),
        (json!({ "rope_scaling": { "type": "dynamic", "factor": 2 } }), "dynamic"),
        (json!({ "rope_scaling": { "rope_type": "longrope" } }), "longrope"),
        (json!({ "rope_scaling": { "factor": 2 } }), "no `rope_type`"),
        (json!({ "rope_scaling": { "type": "llama3", "factor": 2 } }), "lacks `low_freq_factor`"),
        (json!({ "rope_theta": 1e-300 }), "not finite"),
        (json!({ "attn_logit_softcapping": 50.0 }), "attn_logit_softcapping"),
        (json!({ "is_causal": false }), "is_causal"),
        (json!({ "layer_types": ["linear_attention"] }), "linear_attention"),
        (json!({ "head_dim": 7 }), "`head_dim` of 7"),
        (json!({ "hidden_size": 8 }), "`head_dim` of 0"),
        (json!({ "num_key_value_heads": 5 }), "does not divide"),
        (json!({ "num_attention_heads": 0 }), "`num_attention_heads` is 0"),
        (json!({ "vocab_size": u64::MAX }), "`vocab_size` is 18446744073709551615"),
        (json!({ "tie_word_embeddings": "false" }), "not true or false"),
    ];
    for (settings, cause) in cases {
        refused(config("llama", settings), &[cause]);
    }
    let neutral =
        json!({ "rope_interleaved": false, "partial_rotary_factor": 1, "clip_qkv": null });
    assert_eq!(config("llama", neutral).unwrap(), config("llama", json!({})).unwrap());
}

#[test]
fn a_damaged_config_is_refused_or_makes_sense() {
    for bytes in mutants(&Family::ALL.map(|family| format!("{:#}", tiny(family))), 2000) {
        let Ok(config) = Config::from_json(&String::from_utf8_lossy(&bytes)) else { continue };
        assert_eq!(config.rotary.inverse_frequencies.len() * 2, config.head_dim);
        let values = config.weights().map(|weight| config.shape(weight).iter().product::<usize>());
        assert!((1..1 << 60).contains(&values.sum::<usize>()));
    }
}

//! The `config.json` of some models.

use serde_json::{Value, json};

/// A family of models.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Family {
    Llama,
    Qwen2,
    Qwen3,
}

impl Family {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Llama, Self::Qwen2, Self::Qwen3];
}

/// Two layers, with sizes that are no multiple of a tile. Between them the three have every kind
/// of weight, tied and separate heads, scaled rotary embeddings and three sizes of group.
pub fn tiny(family: Family) -> Value {
    let own = match family {
        Family::Llama => json!({
            "model_type": "llama", "architectures": ["LlamaForCausalLM"],
            "hidden_size": 72, "num_attention_heads": 6, "num_key_value_heads": 2,
            "attention_bias": true, "mlp_bias": true, "rope_theta": 500.0,
            "rope_scaling": {
                "rope_type": "llama3", "factor": 8.0, "original_max_position_embeddings": 64,
                "low_freq_factor": 1.0, "high_freq_factor": 4.0,
            },
        }),
        Family::Qwen2 => json!({
            "model_type": "qwen2", "architectures": ["Qwen2ForCausalLM"],
            "hidden_size": 60, "num_attention_heads": 3, "num_key_value_heads": 3,
            "tie_word_embeddings": true, "sliding_window": 8, "use_sliding_window": false,
            "rope_scaling": { "type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128 },
        }),
        Family::Qwen3 => json!({
            "model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"],
            "hidden_size": 50, "num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 40,
            "tie_word_embeddings": true,
            "rope_parameters": { "rope_type": "default", "rope_theta": 1000.0 },
        }),
    };
    let shared = json!({
        "num_hidden_layers": 2, "intermediate_size": 100, "vocab_size": 300,
        "max_position_embeddings": 512, "rms_norm_eps": 1e-5,
    });
    with(shared, own)
}

/// The sizes of Qwen3-1.7B.
pub fn qwen3_1_7b() -> Value {
    json!({
        "model_type": "qwen3", "num_hidden_layers": 28, "hidden_size": 2048,
        "intermediate_size": 6144, "num_attention_heads": 16, "num_key_value_heads": 8,
        "head_dim": 128, "vocab_size": 151_936, "max_position_embeddings": 40_960,
        "rope_theta": 1e6, "tie_word_embeddings": true,
    })
}

/// Some settings, with those of `changes` added or replaced.
pub fn with(mut settings: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else { panic!("settings are an object") };
    settings.as_object_mut().unwrap().extend(changes);
    settings
}

//! Writes a random model as a Hugging Face folder.

use std::{collections::BTreeMap, fs, path::Path};

use komorebi::half::{bf16, f16};
use komorebi_llm::WeightSource;
pub use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::RandomModel;

/// A folder to be written. Its fields can be changed first, to damage it.
pub struct Folder {
    /// The model whose weights it holds.
    pub model: RandomModel,
    /// What `config.json` says.
    pub settings: Value,
    /// The shape and the values of each tensor.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    /// The tensors' type. It is BF16 at first. Any but F16 and BF16 gets the bytes of f32.
    pub dtype: Dtype,
    /// The number of files, at first 1. Several have an index.
    pub shards: usize,
    /// Whether it has a tokenizer, at first not. Ids below 256 are bytes, and 256 to 258 are `<s>`,
    /// `<|turn|>` and `</s>`. Both it and its chat template put `<s>` first.
    pub tokenizer: bool,
}

impl Folder {
    /// The folder of [`RandomModel::from_json`].
    pub fn new(settings: Value, seed: u64) -> Self {
        let model = RandomModel::from_json(&settings, seed);
        let tensors = model.config().weights().map(|weight| {
            let [height, width] = model.config().shape(weight);
            let shape = if height == 1 { vec![width] } else { vec![height, width] };
            (
                weight.to_string(),
                (shape, model.rows(weight, 0..height).unwrap().into_iter().collect()),
            )
        });
        let tensors = tensors.collect();
        Self { model, settings, tensors, dtype: Dtype::BF16, shards: 1, tokenizer: false }
    }

    /// Writes the files, and makes the folder if need be.
    pub fn write(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        let save = |name: &str, value: &Value| {
            fs::write(folder.join(name), format!("{value:#}\n")).unwrap()
        };
        save("config.json", &self.settings);
        let mut index = BTreeMap::new();
        for shard in 0..self.shards {
            let file = match self.shards {
                1 => "model.safetensors".into(),
                shards => format!("model-{:05}-of-{shards:05}.safetensors", shard + 1),
            };
            let own = self.tensors.iter().skip(shard).step_by(self.shards);
            let own: Vec<_> =
                own.map(|(name, (shape, values))| (name, shape, self.bytes(values))).collect();
            index.extend(own.iter().map(|tensor| (tensor.0, file.clone())));
            let views = own.iter().map(|(name, shape, bytes)| {
                (name, TensorView::new(self.dtype, shape.to_vec(), bytes).unwrap())
            });
            let format = [("format".into(), "pt".into())].into();
            fs::write(folder.join(file), safetensors::serialize(views, Some(format)).unwrap())
                .unwrap();
        }
        if self.shards > 1 {
            save("model.safetensors.index.json", &json!({ "metadata": {}, "weight_map": index }));
        }
        if self.tokenizer {
            save("tokenizer.json", &tokenizer());
            let template = "{{ bos_token }}{% for message in messages %}<|turn|>{{ message.role }}\n\
                {{ message.content }}{{ eos_token }}{% endfor %}\
                {% if add_generation_prompt %}<|turn|>assistant\n{% endif %}";
            let settings =
                json!({ "bos_token": "<s>", "eos_token": "</s>", "chat_template": template });
            save("tokenizer_config.json", &settings);
        }
    }

    fn bytes(&self, values: &[f32]) -> Vec<u8> {
        let values = values.iter();
        match self.dtype {
            Dtype::BF16 => values.flat_map(|&value| bf16::from_f32(value).to_le_bytes()).collect(),
            Dtype::F16 => values.flat_map(|&value| f16::from_f32(value).to_le_bytes()).collect(),
            _ => values.flat_map(|value| value.to_le_bytes()).collect(),
        }
    }
}

/// A byte-level BPE with no merges.
fn tokenizer() -> Value {
    // Such a vocabulary spells the bytes that do not print as the characters from U+0100 on.
    let mut spare = '\u{100}'..;
    let vocabulary: BTreeMap<_, _> = (0..=255_u8)
        .map(|byte| match byte {
            33..=126 | 161..=172 | 174.. => (char::from(byte), byte),
            _ => (spare.next().unwrap(), byte),
        })
        .collect();
    let special = (256..).zip(["<s>", "<|turn|>", "</s>"]).map(|(id, content)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    });
    let bytes = json!({
        "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true,
    });
    let start = json!({ "SpecialToken": { "id": "<s>", "type_id": 0 } });
    let [first, second] = ["A", "B"].map(|id| json!({ "Sequence": { "id": id, "type_id": 0 } }));
    json!({
        "version": "1.0", "added_tokens": special.collect::<Vec<_>>(),
        "truncation": null, "padding": null, "normalizer": null,
        "pre_tokenizer": bytes, "decoder": bytes,
        "post_processor": {
            "type": "TemplateProcessing", "single": [start, first], "pair": [start, first, second],
            "special_tokens": { "<s>": { "id": "<s>", "ids": [256], "tokens": ["<s>"] } },
        },
        "model": { "type": "BPE", "vocab": vocabulary, "merges": [] },
    })
}

//! Finds the files that hold a checkpoint's tensors.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use super::tensor::{self, Stored};
use crate::{
    Error, Result, Weight,
    files::{self, Settings, excerpt},
};

const SINGLE: &str = "model.safetensors";
const INDEX: &str = "model.safetensors.index.json";

/// The tensors of `model.safetensors`, or else of the shards that the index names, whether or not
/// it lists each tensor. No other file of the folder is read.
pub struct Shards {
    folder: PathBuf,
    /// The file of each tensor, according to the index.
    index: BTreeMap<String, String>,
    pub tensors: BTreeMap<String, Stored>,
}

impl Shards {
    pub fn open(folder: &Path) -> Result<Self> {
        let single = files::present(&folder.join(SINGLE));
        let index = if single { BTreeMap::new() } else { read_index(folder)? };
        let names: BTreeSet<_> =
            index.values().map(String::as_str).chain(single.then_some(SINGLE)).collect();
        let mut tensors = BTreeMap::new();
        for file in names {
            for (name, stored) in tensor::read_header(&folder.join(file))? {
                match (tensors.contains_key(&name), index.get(&name)) {
                    (true, Some(listed)) if listed != file => {}
                    (true, None) => {
                        let name = excerpt(name);
                        let problem = format!("two shards hold `{name}`, and it lists neither");
                        return Err(Error::file(&folder.join(INDEX), problem));
                    }
                    _ => drop(tensors.insert(name, stored)),
                }
            }
        }
        Ok(Self { folder: folder.into(), index, tensors })
    }

    /// Removes a weight's tensor.
    pub fn take(&mut self, weight: Weight) -> Result<Stored> {
        let name = weight.to_string();
        self.tensors.remove(&name).ok_or_else(|| {
            let path = self.index.get(&name).map_or(self.folder.clone(), |f| self.folder.join(f));
            let fix = match weight {
                Weight::Head => "if the embedding serves as the head, set `tie_word_embeddings`",
                _ => "check that the weights are complete and belong to this config.json",
            };
            Error::file(&path, format!("the tensor `{name}` is missing; {fix}"))
        })
    }
}

fn read_index(folder: &Path) -> Result<BTreeMap<String, String>> {
    let path = folder.join(INDEX);
    if !files::present(&path) {
        return Err(Error::file(folder, no_weights(folder)));
    }
    let index = Settings::read(&path)?;
    let map = index.object("weight_map")?.ok_or_else(|| index.invalid("it has no `weight_map`"))?;
    let entries = map.values.iter().map(|(tensor, file)| match file.as_str() {
        Some(name) if Path::new(name).file_name() == Some(name.as_ref()) => {
            Ok((tensor.clone(), name.into()))
        }
        _ => Err(index.invalid(format!("{} is no name of a file beside it", excerpt(file)))),
    });
    entries.collect()
}

/// Says what a folder holds in place of weights that can be read.
fn no_weights(folder: &Path) -> String {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let names: BTreeSet<_> = entries.map(|entry| excerpt(entry.file_name().display())).collect();
    let with =
        |endings: &[&str]| names.iter().find(|name| endings.iter().any(|e| name.ends_with(e)));
    let fix = match (with(&[".safetensors"]), with(&[".bin", ".pth", ".gguf", ".onnx"])) {
        (Some(name), _) => format!(
            "if `{name}` is a shard, download its index, and if it is the whole model, rename it"
        ),
        (_, Some(name)) => {
            format!("`{name}` is in another format, so download the model as safetensors")
        }
        _ => "download the model's folder in full".into(),
    };
    format!("it has neither {SINGLE} nor {INDEX}; {fix}")
}

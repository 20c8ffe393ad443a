//! A checkpoint's tokenizer.

use std::{
    collections::{BTreeMap, HashMap},
    fmt,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tokenizers::{DecodeOptions, EncodeOptions};

use super::template::{Message, Template};
use crate::{
    Error, Result,
    files::{self, Settings, excerpt},
};

const FILE: &str = "tokenizer.json";
/// Several times the largest published vocabulary.
const MAX_IDS: u32 = 1 << 21;

/// The `tokenizer.json` of a model's folder, with its special tokens and its chat template.
///
/// ```no_run
/// use komorebi_llm::{Message, Tokenizer};
///
/// let tokenizer = Tokenizer::open("SmolLM2-135M-Instruct")?;
/// assert_eq!(tokenizer.decode(&tokenizer.encode("Hello")?)?, "Hello");
/// let question = tokenizer.encode_chat(&[Message::user("What is a tile?")])?;
/// # Ok::<(), komorebi_llm::Error>(())
/// ```
pub struct Tokenizer {
    folder: PathBuf,
    inner: tokenizers::Tokenizer,
    settings: Settings,
    /// The text of `bos_token` and the like.
    special: BTreeMap<&'static str, String>,
}

impl Tokenizer {
    /// Whether a folder has a tokenizer to open.
    pub fn is_in(folder: impl AsRef<Path>) -> bool {
        files::present(&folder.as_ref().join(FILE))
    }

    /// Reads a BPE tokenizer, which is the kind that Llama and Qwen have.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let path = folder.join(FILE);
        if !Self::is_in(folder) {
            let problem = "it is missing; download it, write it from the model's other tokenizer \
                           files with transformers' `save_pretrained`, or give token ids";
            return Err(Error::file(&path, problem));
        }
        let text = files::text(&path)?;
        if let Some(id) = absurd_id(&text) {
            return Err(Error::file(&path, format!("it has the id {id}; ids are below {MAX_IDS}")));
        }
        let inner =
            tokenizers::from_str(&text).map_err(|error| Error::file(&path, excerpt(error)))?;
        let settings = Settings::read_if_present(&folder.join("tokenizer_config.json"))?;
        let older = Settings::read_if_present(&folder.join("special_tokens_map.json"))?;
        let mut special = BTreeMap::new();
        for role in ["bos_token", "eos_token", "pad_token", "unk_token"] {
            let file = if settings.values.contains_key(role) { &settings } else { &older };
            let text =
                file.typed(role, "a token", |it| it.get("content").unwrap_or(it).as_str())?;
            special.extend(text.or(inner.get_token_for_role(role)).map(|text| (role, text.into())));
        }
        Ok(Self { folder: folder.into(), inner, settings, special })
    }

    /// The ids of a text, after those that the tokenizer puts first, such as a BOS token, unless the
    /// text starts with them itself. Nothing is truncated or padded.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let bare = self.ids(text, false)?;
        if bare.starts_with(&self.ids("", true)?) { Ok(bare) } else { self.ids(text, true) }
    }

    /// A conversation as the model's chat template writes it, up to the start of the reply.
    pub fn render_chat(&self, messages: &[Message<'_>]) -> Result<String> {
        Template::find(&self.folder, &self.settings)?.render(messages, &self.special)
    }

    /// The ids of [`render_chat`](Self::render_chat). Only the template adds special tokens.
    pub fn encode_chat(&self, messages: &[Message<'_>]) -> Result<Vec<u32>> {
        self.ids(&self.render_chat(messages)?, false)
    }

    /// The text of some ids. Special tokens have none, nor have ids that the tokenizer lacks, as
    /// those of a padded vocabulary. Bytes that make no character become U+FFFD.
    pub fn decode(&self, ids: &[u32]) -> Result<String> {
        self.inner.decode(ids, &DecodeOptions::default()).map_err(|error| self.failed(error))
    }

    /// The id of its `eos_token`.
    pub fn end_id(&self) -> Option<u32> {
        self.inner.token_to_id(self.special.get("eos_token")?)
    }

    fn ids(&self, text: &str, add_special: bool) -> Result<Vec<u32>> {
        let options = EncodeOptions::default().without_padding().without_truncation();
        let encoded = self.inner.encode(text, &options.with_add_special_tokens(add_special)).wait();
        let encoded = encoded.map_err(|error| self.failed(error))?;
        Ok(encoded.iter().flat_map(|encoding| encoding.ids()).copied().collect())
    }

    fn failed(&self, error: tokenizers::Error) -> Error {
        Error::file(&self.folder.join(FILE), excerpt(error))
    }
}

/// `tokenizers` sizes its tables by the largest id, so one wrong number could take all the memory.
fn absurd_id(text: &str) -> Option<f64> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Ids {
        id: f64,
        vocab: HashMap<String, f64>,
        model: Option<Box<Ids>>,
        added_tokens: Option<Vec<Ids>>,
    }
    let file: Ids = serde_json::from_str(text).ok()?;
    let added = file.added_tokens.into_iter().flatten().map(|token| token.id);
    added.chain(file.model?.vocab.into_values()).find(|&id| id >= MAX_IDS.into())
}

impl fmt::Debug for Tokenizer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Tokenizer").field("folder", &self.folder).finish_non_exhaustive()
    }
}

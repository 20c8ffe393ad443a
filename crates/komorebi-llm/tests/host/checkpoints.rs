use std::fs;

use komorebi_llm::{Checkpoint, LayerWeight, Weight, WeightSource};
use tempfile::TempDir;
use test_support::{
    models::{Dtype, Family, Folder, Value, json, tiny, with},
    mutate::mutants,
};

use crate::refused;

const INDEX: &str = "model.safetensors.index.json";
const SECOND: &str = "model-00002-of-00002.safetensors";
const NORM: &str = "model.norm.weight";

/// The tiny Qwen3, which is tied, after a change.
fn written(change: impl FnOnce(&mut Folder)) -> TempDir {
    let (mut folder, place) = (Folder::new(tiny(Family::Qwen3), 1), TempDir::new().unwrap());
    change(&mut folder);
    folder.write(place.path());
    place
}

fn edit_index(place: &TempDir, change: impl FnOnce(&mut Value)) {
    let path = place.path().join(INDEX);
    let mut index: Value = fs::read_to_string(&path).unwrap().parse().unwrap();
    change(&mut index["weight_map"]);
    fs::write(path, index.to_string()).unwrap();
}

#[test]
fn every_family_dtype_and_sharding_reads_back_exactly() {
    let cases = Family::ALL.into_iter().zip([Dtype::BF16, Dtype::F16, Dtype::F32]).zip([1, 3, 2]);
    for ((family, dtype), shards) in cases {
        // The embedding is read in several pieces.
        let settings = with(tiny(family), json!({ "vocab_size": 1201 }));
        let folder = Folder { dtype, shards, ..Folder::new(settings, 7) };
        let place = TempDir::new().unwrap();
        folder.write(place.path());
        let checkpoint = Checkpoint::open(&place).unwrap();
        let config = checkpoint.config();
        assert_eq!(config, folder.model.config());
        for weight in config.weights().chain([Weight::Head]) {
            let height = config.shape(weight)[0];
            for rows in [0..height, height / 3..height / 2] {
                let expected = folder.model.rows(weight, rows.clone()).unwrap();
                assert_eq!(checkpoint.rows(weight, rows).unwrap(), expected, "{weight}");
            }
        }
        refused(checkpoint.rows(Weight::FinalNorm, 0..2), &["0..2", NORM]);
        refused(checkpoint.rows(Weight::Layer(2, LayerWeight::Up), 0..1), &["layers.2"]);
    }
}

#[test]
fn a_tied_model_uses_the_head_that_it_stores() {
    for keep_embedding in [true, false] {
        let place = written(|folder| {
            folder.tensors.insert("lm_head.weight".into(), (vec![300, 50], vec![2.0; 15000]));
            folder.tensors.retain(|name, _| keep_embedding || !name.contains("embed"));
        });
        let checkpoint = Checkpoint::open(&place).unwrap();
        let is_head = |weight| checkpoint.rows(weight, 5..6).unwrap().iter().all(|&x| x == 2.0);
        assert!(is_head(Weight::Head));
        assert_eq!([checkpoint.config().tied, is_head(Weight::Embedding)], [!keep_embedding; 2]);
    }
}

#[test]
fn tensors_that_do_not_match_the_config_are_named() {
    let open = |change: fn(&mut Folder)| Checkpoint::open(written(change));
    refused(open(|folder| drop(folder.tensors.remove(NORM))), &[NORM, "missing"]);
    refused(
        open(|folder| folder.settings["tie_word_embeddings"] = json!(false)),
        &["lm_head", "tie_word"],
    );
    refused(
        open(|folder| folder.settings["intermediate_size"] = json!(96)),
        &["gate_proj", "[100, 50]", "[96, 50]"],
    );
    refused(open(|folder| folder.dtype = Dtype::I32), &["I32", "embed_tokens"]);
    refused(open(|folder| folder.settings["num_hidden_layers"] = json!(1)), &["model.layers.1."]);
    for (name, accepted) in [
        ("model.layers.0.self_attn.q_proj.bias", false),
        ("lm_head.bias", false),
        ("model.layers.0.self_attn.rotary_emb.inv_freq", true),
        ("v_head.summary.weight", true),
    ] {
        let place =
            written(|folder| drop(folder.tensors.insert(name.into(), (vec![1], vec![0.0]))));
        match Checkpoint::open(place) {
            Ok(_) => assert!(accepted, "{name}"),
            Err(error) => assert!(!accepted && error.to_string().contains(name), "{error}"),
        }
    }
}

#[test]
fn the_index_picks_the_files_and_need_not_list_every_tensor() {
    let place = written(|folder| folder.shards = 2);
    fs::write(place.path().join("model-00001-of-00005.safetensors"), "stray").unwrap();
    edit_index(&place, |map| drop(map.as_object_mut().unwrap().remove(NORM)));
    assert_eq!(Checkpoint::open(&place).unwrap().rows(Weight::FinalNorm, 0..1).unwrap().len(), 50);

    edit_index(&place, |map| map[NORM] = json!("../model.safetensors"));
    refused(Checkpoint::open(&place), &[INDEX, "no name of a file"]);
    edit_index(&place, |map| map[NORM] = json!(SECOND));
    fs::remove_file(place.path().join(SECOND)).unwrap();
    refused(Checkpoint::open(&place), &[SECOND, "missing"]);
    fs::remove_file(place.path().join(INDEX)).unwrap();
    refused(Checkpoint::open(&place), &["download its index"]);
}

#[test]
fn what_is_no_checkpoint_is_told_apart() {
    let place = written(|_| {});
    let path = place.path().join("model.safetensors");
    let whole = fs::read(&path).unwrap();
    let cases: [(&[u8], _); 6] = [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "does not start as"),
        (b"", "cut short"),
        (&whole[..100], "cut short"),
        (&whole[..whole.len() - 1], "cut short"),
        (&[&whole[..], b"\n"].concat(), "its header describes"),
    ];
    for (bytes, cause) in cases {
        fs::write(&path, bytes).unwrap();
        refused(Checkpoint::open(&place), &["model.safetensors", cause]);
    }
    refused(Checkpoint::open(&path), &["name the folder"]);
    refused(Checkpoint::open(place.path().join("absent")), &["hf download"]);
    fs::rename(&path, place.path().join("pytorch_model.bin")).unwrap();
    refused(Checkpoint::open(&place), &["pytorch_model.bin", "as safetensors"]);
    fs::remove_file(place.path().join("config.json")).unwrap();
    refused(Checkpoint::open(&place), &["no config.json"]);
}

#[test]
fn a_file_with_a_damaged_header_is_refused_or_can_be_read() {
    let sizes = json!({ "num_hidden_layers": 1, "hidden_size": 2, "head_dim": 2, "vocab_size": 3 });
    let place = written(|folder| *folder = Folder::new(with(tiny(Family::Qwen3), sizes), 1));
    let path = place.path().join("model.safetensors");
    let whole = fs::read(&path).unwrap();
    let (length, rest) = whole.split_first_chunk().unwrap();
    let (header, values) = rest.split_at(u64::from_le_bytes(*length) as usize);
    for header in mutants(&[header], 300) {
        fs::write(&path, [&header.len().to_le_bytes()[..], &header, values].concat()).unwrap();
        let Ok(checkpoint) = Checkpoint::open(&place) else { continue };
        for weight in checkpoint.config().weights() {
            let shape = checkpoint.config().shape(weight);
            assert_eq!(checkpoint.rows(weight, 0..shape[0]).unwrap().shape(), shape);
        }
    }
}

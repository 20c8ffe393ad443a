//! `kmr generate`. Every test runs one tiny model, so they share its kernels.

use std::{
    fs,
    io::{Read, pipe},
    os::unix::process::{CommandExt, ExitStatusExt},
    process::{Child, Stdio},
};

use komorebi::ndarray::Array2;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use test_support::models::{self, Family, RandomModel, Value, json, tiny, with, worst_error};

use crate::support::{Folder, Ran};

/// A folder whose `model` is the tiny Qwen3 with some other settings.
fn with_model(tokenizer: bool, settings: Value) -> (Folder, RandomModel) {
    let files = models::Folder::new(with(tiny(Family::Qwen3), settings), 5);
    let (folder, files) = (Folder::new(), models::Folder { tokenizer, ..files });
    files.write(&folder.path("model"));
    (folder, files.model)
}

fn generate(folder: &Folder, flags: &str) -> Ran {
    folder.kmr(&format!("generate model {flags}"))
}

fn tokens(json: &Value) -> Vec<u32> {
    serde_json::from_value(json["tokens"].clone()).unwrap()
}

#[test]
fn ids_give_the_references_logits_and_its_greedy_tokens() {
    let (folder, model) = with_model(false, json!({}));
    let prompt = model.prompt(35);
    let ids = Vec::from_iter(prompt.iter().map(u32::to_string)).join(",");
    let flags = format!("--tokens {ids} --max-tokens 5 --logits model/logits.npy --json");
    let json = generate(&folder, &flags).succeeds().json();
    let new = tokens(&json);
    let expected = models::logits(&model, &[&prompt[..], &new].concat());

    let (header, values) = folder.load("model/logits.npy");
    assert!(header.contains("'<f4'") && header.contains("(35,300"), "{header}");
    let found = Array2::from_shape_vec((35, 300), values).unwrap().mapv(|value| value as f32);
    assert!(worst_error(found.view(), expected.slice(komorebi::ndarray::s![..35, ..])) < 0.03);
    for (&token, row) in new.iter().zip(expected.rows().into_iter().skip(34)) {
        assert!(row.iter().all(|&logit| logit < row[token as usize] + 0.1), "{new:?}");
    }
    assert_eq!((new.len(), &json["text"], &json["modelled"]), (5, &Value::Null, &json!(true)));
    for key in ["prompt_tokens_per_second", "tokens_per_second", "device_us_per_token"] {
        assert!(json[key].as_f64().unwrap() > 0.0, "{key}");
    }

    let none = generate(&folder, &flags.replace("tokens 5", "tokens 0")).succeeds().json();
    assert_eq!((tokens(&none), &none["tokens_per_second"]), (vec![], &Value::Null));
}

#[test]
fn a_text_ends_at_an_end_id_or_with_the_context() {
    let (folder, _) = with_model(false, json!({ "max_position_embeddings": 8 }));
    let ran = generate(&folder, "--tokens 1,2,3").succeeds();
    let all: Vec<u32> = ran.stdout.trim_end().split(',').map(|id| id.parse().unwrap()).collect();
    assert_eq!(all.len(), 6);
    ran.fails(0, &["after 6 new tokens", "tokens/s here", "modelled card with up to 8 cores"]);

    folder.write("model/generation_config.json", json!({ "eos_token_id": [all[2]] }).to_string());
    let end = all.iter().position(|&id| id == all[2]).unwrap();
    assert_eq!(tokens(&generate(&folder, "--tokens 1,2,3 --json").json()), all[..=end]);
    assert_eq!(tokens(&generate(&folder, "--tokens 1,2,3 --ignore-eos --json").json()), all);
}

#[test]
fn a_seed_repeats_a_chat_and_standard_output_is_only_its_text() {
    let (folder, _) = with_model(true, json!({}));
    let flags = "--chat --prompt hé --max-tokens 20 --ignore-eos --temperature 1.5 --top-p 0.9";
    let [first, second] =
        [(); 2].map(|()| generate(&folder, &format!("{flags} --json")).succeeds().json());
    assert_ne!(tokens(&first), tokens(&second));
    assert_eq!(first["prompt_tokens"], 4 + "user\nhéassistant\n".len());

    let bytes = Vec::from_iter(tokens(&first).into_iter().filter_map(|id| u8::try_from(id).ok()));
    let text = String::from_utf8_lossy(&bytes);
    assert_eq!(first["text"], *text);
    let again = generate(&folder, &format!("{flags} --seed {}", first["seed"])).succeeds();
    assert_eq!(again.stdout, text + "\n");
}

#[test]
fn counts_are_compared_and_a_token_is_traced_by_step() {
    let (folder, _) = with_model(false, json!({}));
    let flags = "--tokens 1,2 --max-tokens 2 --cores 4,max --trace trace.json --json";
    let ran = generate(&folder, flags).succeeds();
    assert_eq!(ran.column("name"), json!(["prompt", "token", "prompt", "token"]));
    assert_eq!(ran.column("cores"), json!([4, 4, 8, 8]));
    let json = ran.json();
    assert_eq!(json["device_us_per_token"], json["runs"][3]["device_us"]);
    assert!(json["steps"].as_array().unwrap().iter().any(|step| step["name"] == "attention"));
    assert!(fs::read_to_string(folder.path("trace.json")).unwrap().contains("traceEvents"));
}

#[test]
fn bad_input_is_refused_before_any_kernel_is_built() {
    let window = json!({ "use_sliding_window": true, "sliding_window": 4, "max_window_layers": 0 });
    let (folder, _) = with_model(false, window);
    let refused = |flags: &str, phrases: &[&str]| {
        let mut command = folder.command(&format!("generate model {flags}"));
        let ran = Ran::of(command.env("KOMOREBI_CACHE", folder.path("cache")).env("CXX", "false"));
        assert_eq!(ran.fails(2, phrases).stdout, "");
    };
    refused("", &["--prompt", "--tokens"]);
    refused("--prompt a", &["tokenizer.json", "missing"]);
    refused("--tokens 1 --chat", &["--chat"]);
    refused("--tokens 1,-2", &["whole numbers from 0"]);
    refused("--tokens 1,300", &["no token 300"]);
    refused("--tokens 1,2,3,4,5", &["5 tokens", "context of 4", "sliding_window"]);
    refused("--tokens 1,2,3 --context 2", &["3 tokens", "--context"]);
    refused("--tokens 1 --context 5", &["--context is 5", "allows 4"]);
    refused("--tokens 1 --temperature -1", &["temperature"]);
    refused("--tokens 1 --top-p 2", &["top-p"]);
    refused("--tokens 1 --repeat 2", &["--repeat"]);
    refused("--tokens 1 --logits model/config.json", &["would replace", "config.json"]);
    std::os::unix::fs::symlink("model/model.safetensors", folder.path("link.npy")).unwrap();
    refused("--tokens 1 --logits link.npy", &["would replace", "model.safetensors"]);
    folder.write("model/config.json", r#"{"model_type": "gpt2"}"#);
    refused("--tokens 1", &["error[model]", "gpt2"]);
}

#[test]
fn a_model_that_is_too_large_or_damaged_leaves_no_logits() {
    let (folder, _) = with_model(false, json!({ "max_position_embeddings": 1_000_000_000 }));
    generate(&folder, "--tokens 1 --context 1000000000 --logits l.npy")
        .fails(2, &["MiB", "shorter context"]);
    let mut damaged = models::Folder::new(tiny(Family::Qwen3), 5);
    damaged.tensors.get_mut("model.norm.weight").unwrap().1[0] = f32::NAN;
    damaged.write(&folder.path("model"));
    generate(&folder, "--tokens 1,2 --logits l.npy").fails(2, &["not finite"]);
    assert_eq!(folder.names(), ["model"]);
}

/// Starts a text that would take hours, and waits for its first byte.
fn endless(folder: &Folder) -> (Child, impl Read) {
    let (mut reader, writer) = pipe().unwrap();
    // Tests that a shell runs in the background ignore Ctrl-C, and so would their children.
    let listening = r#"set -- env --default-signal=INT "$@""#;
    let mut command = folder.limited(listening, "generate model --tokens 1 --max-tokens 100000");
    let child = command.stdout(writer).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
    drop(command);
    reader.read_exact(&mut [0]).unwrap();
    (child, reader)
}

/// The worker shares standard error, so that ends only once no worker is left.
#[test]
fn ctrl_c_and_a_closed_pipe_end_it_and_its_worker() {
    let (folder, _) = with_model(false, json!({ "max_position_embeddings": 100_000 }));
    let (child, reader) = endless(&folder);
    drop(reader);
    let ended = child.wait_with_output().unwrap();
    assert!(ended.status.success() && String::from_utf8_lossy(&ended.stderr).contains("new: "));

    for send in [kill_process_group, kill_process] {
        let (child, _reader) = endless(&folder);
        send(Pid::from_child(&child), Signal::INT).unwrap();
        let ended = child.wait_with_output().unwrap();
        assert_eq!((ended.status.signal(), &ended.stderr[..]), (Some(2), &[][..]));
    }
}

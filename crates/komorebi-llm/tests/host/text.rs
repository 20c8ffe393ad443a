use std::fs;

use komorebi_llm::{Checkpoint, Message, Result, TextStream, Tokenizer};
use tempfile::TempDir;
use test_support::{
    Random,
    models::{Family, Folder, Value, json, tiny, with},
    mutate::mutants,
};

use crate::refused;

const BOS: u32 = 256;
const EOS: u32 = 258;

fn folder() -> TempDir {
    let (settings, place) =
        (with(tiny(Family::Qwen3), json!({ "eos_token_id": 7 })), TempDir::new().unwrap());
    Folder { tokenizer: true, ..Folder::new(settings, 1) }.write(place.path());
    place
}

fn edit(place: &TempDir, file: &str, change: impl FnOnce(&mut Value)) {
    let path = place.path().join(file);
    let mut value = fs::read_to_string(&path).map_or(json!({}), |text| text.parse().unwrap());
    change(&mut value);
    fs::write(path, value.to_string()).unwrap();
}

fn chat(place: &TempDir) -> Result<String> {
    Tokenizer::open(place)?.render_chat(&[Message::user(" <é> ")])
}

fn pieces(tokenizer: &Tokenizer, before: &[u32], ids: &[u32]) -> Vec<String> {
    let mut stream = TextStream::new(tokenizer, before);
    let mut pieces: Vec<_> = ids.iter().map(|&id| stream.push(id).unwrap()).collect();
    pieces.push(stream.finish().unwrap());
    pieces
}

#[test]
fn a_prompt_has_one_bos_and_is_never_cut_or_padded() {
    let place = folder();
    edit(&place, "tokenizer.json", |file| {
        file["truncation"] = json!({ "direction": "Right", "max_length": 2, "strategy": "LongestFirst", "stride": 0 });
        file["padding"] = json!({
            "strategy": { "Fixed": 64 }, "direction": "Right", "pad_to_multiple_of": null,
            "pad_id": 0, "pad_type_id": 0, "pad_token": "</s>",
        });
    });
    let tokenizer = Tokenizer::open(&place).unwrap();
    assert_eq!(tokenizer.encode("abc").unwrap(), [BOS, 97, 98, 99]);
    assert_eq!(tokenizer.encode("<s>abc").unwrap(), [BOS, 97, 98, 99]);
    let ids = tokenizer.encode_chat(&[Message::user("hi")]).unwrap();
    assert_eq!(ids[..3], [BOS, 257, u32::from(b'u')]);
    assert_eq!(tokenizer.decode(&ids).unwrap(), "user\nhiassistant\n");
}

#[test]
fn the_settings_of_llama_3_and_qwen_tokenizers_are_followed() {
    let place = folder();
    let split = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
    edit(&place, "tokenizer.json", |file| {
        let split = json!({
            "type": "Split", "pattern": { "Regex": split }, "behavior": "Isolated", "invert": false,
        });
        let bytes = with(file["pre_tokenizer"].take(), json!({ "use_regex": false }));
        file["pre_tokenizer"] = json!({ "type": "Sequence", "pretokenizers": [split, bytes] });
        file["normalizer"] = json!({ "type": "NFC" });
        (file["added_tokens"], file["post_processor"]) = (json!([]), Value::Null);
        let model = &mut file["model"];
        model["vocab"] = with(model["vocab"].take(), json!({ "ab": 256, "xyz": 257, "12": 258 }));
        (model["merges"], model["ignore_merges"]) = (json!([["a", "b"], ["1", "2"]]), json!(true));
    });
    let ids = Tokenizer::open(&place).unwrap().encode("xyz12abe\u{301}").unwrap();
    assert_eq!(ids, [257, 49, 50, 256, 0xC3, 0xA9]);
}

#[test]
fn the_end_ids_are_those_of_every_file() {
    let place = folder();
    edit(&place, "generation_config.json", |file| file["eos_token_id"] = json!([9, 7]));
    edit(&place, "tokenizer_config.json", |file| *file = json!({}));
    edit(&place, "special_tokens_map.json", |file| {
        file["eos_token"] = json!({ "content": "</s>" })
    });
    let checkpoint = Checkpoint::open(&place).unwrap();
    assert_eq!(checkpoint.end_ids(None), [7, 9]);
    assert_eq!(checkpoint.end_ids(Some(&Tokenizer::open(&place).unwrap())), [7, 9, EOS]);
}

#[test]
fn a_template_is_found_in_each_of_its_places() {
    let place = folder();
    edit(&place, "tokenizer_config.json", |file| file["chat_template"] = Value::Null);
    refused(chat(&place), &["no chat template"]);
    edit(&place, "chat_template.json", |file| file["chat_template"] = json!("json"));
    assert_eq!(chat(&place).unwrap(), "json");
    let list = ["tool_use", "default"].map(|name| json!({ "name": name, "template": name }));
    edit(&place, "tokenizer_config.json", |file| file["chat_template"] = json!(list));
    assert_eq!(chat(&place).unwrap(), "default");
    fs::write(place.path().join("chat_template.jinja"), "\u{feff}one\r\ntwo\r\n").unwrap();
    assert_eq!(chat(&place).unwrap(), "one\ntwo");
}

#[test]
fn a_template_has_what_transformers_gives_it() {
    let place = folder();
    let render = |template: &str| {
        fs::write(place.path().join("chat_template.jinja"), template).unwrap();
        chat(&place)
    };
    let cases = [
        ("  {% if tools is none and tools is not iterable %}\na\n  {% endif %}\nb", "a\nb"),
        ("{{ messages[::-1][0].content.strip().split('é')[-1] }}", ">"),
        (
            "{% set n = namespace(i=0) %}{% for m in messages %}{% set n.i = 1 %}{% break %}{% endfor %}{{ n.i }}",
            "1",
        ),
        ("{{ messages | tojson }}", r#"[{"role": "user", "content": " <é> "}]"#),
        ("{{ [1, {}] | tojson(indent=2) }}", "[\n  1,\n  {}\n]"),
        ("{{ strftime_now('%d %b %Y') | length }}", "11"),
        ("{% generation %}{{ eos_token }}{%- endgeneration -%}", "</s>"),
    ];
    for (template, expected) in cases {
        assert_eq!(render(template).unwrap(), expected, "{template}");
    }
    refused(render("\n{{ raise_exception('no system role') }}"), &["line 2", "no system role"]);
    refused(render("{% if %}"), &["chat_template.jinja", "line 1"]);
    refused(render("{{ strftime_now('%Q') }}"), &["%Q"]);
}

#[test]
fn a_stream_holds_back_half_a_character_and_skips_unknown_ids() {
    let tokenizer = Tokenizer::open(folder()).unwrap();
    let ids = [97, 0xE6, 299, 0x9C, 0xA8, EOS, 0xC3];
    assert_eq!(pieces(&tokenizer, &[BOS, 98], &ids), ["a", "", "", "", "木", "", "", "\u{fffd}"]);
    let mut random = Random(1);
    for _ in 0..200 {
        let ids: Vec<_> = (0..12).map(|_| random.pick(&ids)).collect();
        assert_eq!(pieces(&tokenizer, &[], &ids).concat(), tokenizer.decode(&ids).unwrap());
    }
}

#[test]
fn a_stream_keeps_the_spaces_of_a_sentencepiece_vocabulary() {
    let place = folder();
    let mut vocabulary = Value::from_iter((0..256).map(|byte| (format!("<0x{byte:02X}>"), byte)));
    vocabulary["▁a"] = json!(256);
    let steps = json!([
        { "type": "Replace", "pattern": { "String": "▁" }, "content": " " },
        { "type": "ByteFallback" }, { "type": "Fuse" },
        { "type": "Strip", "content": " ", "start": 1, "stop": 0 },
    ]);
    edit(&place, "tokenizer.json", |file| {
        *file = json!({
            "version": "1.0", "added_tokens": [], "decoder": { "type": "Sequence", "decoders": steps },
            "model": { "type": "BPE", "vocab": vocabulary, "merges": [], "byte_fallback": true },
        });
    });
    let tokenizer = Tokenizer::open(&place).unwrap();
    assert_eq!(pieces(&tokenizer, &[], &[256, 299, 256]).concat(), "a a");
    assert_eq!(pieces(&tokenizer, &[256], &[256, 0xC3, 0xA9, 0xC3, 256]).concat(), " aé\u{fffd} a");
}

#[test]
fn a_damaged_tokenizer_is_refused_by_name_or_works() {
    let place = folder();
    let path = place.path().join("tokenizer.json");
    let whole = fs::read(&path).unwrap();
    edit(&place, "tokenizer.json", |file| file["model"]["vocab"]["a"] = json!(1 << 22));
    refused(Tokenizer::open(&place), &["tokenizer.json", "the id 4194304"]);
    for bytes in mutants(&[whole], 40) {
        fs::write(&path, bytes).unwrap();
        let text = Tokenizer::open(&place).and_then(|it| it.decode(&it.encode("a é</s>")?));
        assert!(text.is_ok() || text.unwrap_err().to_string().contains("tokenizer.json"));
    }
    fs::remove_file(path).unwrap();
    refused(Tokenizer::open(&place), &["tokenizer.json", "token ids"]);
}

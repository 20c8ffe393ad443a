//! Swaps a handler of our own into a model: attention over the first tokens and the latest ones,
//! whose cost does not grow with the text. The prompt still uses the SDK's attention.
//!
//! `cargo run --release -p komorebi-llm --example own_attention -- FOLDER`

use komorebi::{Buffer, Command, Format::Bf16, Program, Session, ndarray::Array3, ops::Heads};
use komorebi_llm::{Checkpoint, Decoder, Error, Generation, Result, Tokenizer, WeightSource};

komorebi::handlers!("kernels/handlers.h");

fn with_window(session: &Session, model: &dyn WeightSource) -> Result<Decoder> {
    let config = model.config();
    let heads = Heads::new(config.heads, config.kv_heads, config.head_dim)?;
    let (group, width, window) =
        (heads.queries() / heads.kv(), heads.width() / 32, WINDOW as usize);
    if group > 32 {
        let (what, fix) = ("a group of over 32 heads".into(), "try another model".into());
        return Err(Error::Unsupported { what, fix });
    }

    let buffers = [
        (QUERIES, width),
        (KEYS, 2 * width),
        (VALUES, window * width),
        (MASK, 1),
        (ONES, 1),
        (Y, width),
        (SCORES, window),
        (WEIGHTS, window),
        (COLUMN, 1),
    ];
    let mut program = Program::builder("windowed").kernels(komorebi::include_kernels!("kernels"));
    for (index, pages) in buffers {
        program = program.buffer(Buffer::tiles(index, pages, Bf16));
    }
    // The model's programs start from the first core, so the last ones are the likeliest to be free.
    let cores = session.cores().saturating_sub(heads.kv());
    let program = program.cores(cores..cores + heads.kv()).fp32_accumulate(true).build()?;

    let constants = Array3::from_shape_fn((33, 32, 32), |(tile, _, column)| match tile {
        32 => 1.0,
        _ if column > tile => -1e30,
        _ => 0.0_f32,
    });
    let constants = session.tensor(&constants, Bf16)?;

    let builder = Decoder::builder(model).attention(move |step| {
        let arguments = Windowed {
            queries: step.queries,
            keys: step.cache.keys(),
            values: step.cache.values(),
            constants: &constants,
            y: step.y,
            position: step.position.clone(),
            group: group as u32,
            width: width as u32,
            scale: (heads.dim() as f32).sqrt().recip().to_bits(),
        };
        Ok((step.tokens == 1).then(|| Command::from(arguments).program(&program)))
    });
    builder.load(session)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::env::args_os().nth(1).ok_or("give the folder of a model")?;
    let (checkpoint, tokenizer) = (Checkpoint::open(&folder)?, Tokenizer::open(&folder)?);
    let prompt = tokenizer.encode("Once upon a time")?;

    let session = Session::open()?;
    for name in ["the SDK's attention", "our own"] {
        let mut decoder = match name {
            "our own" => with_window(&session, &checkpoint)?,
            _ => Decoder::builder(&checkpoint).load(&session)?,
        };
        let tokens: Result<Vec<_>> = Generation::new(200).start(&mut decoder, &prompt)?.collect();
        println!("With {name}:{}\n", tokenizer.decode(&tokens?)?);
    }
    Ok(())
}

#[test]
fn it_agrees_with_full_attention_until_the_window_is_full() {
    use komorebi::ndarray::{Array2, s};
    use test_support::models::{Family, RandomModel, logits, tiny, worst_error};

    let model = RandomModel::from_json(&tiny(Family::Llama), 1);
    let (tokens, mut found) = (model.prompt(140), Vec::new());
    let mut decoder = with_window(&test_support::any_target().open().unwrap(), &model).unwrap();
    for part in [&tokens[..20]].into_iter().chain(tokens[20..].chunks(1)) {
        decoder.feed_with_logits(part, |row| found.extend_from_slice(row)).unwrap();
    }
    let expected = logits(&model, &tokens);
    let found = Array2::from_shape_vec(expected.dim(), found).unwrap();
    let [within, after] =
        [s![..128, ..], s![128.., ..]].map(|it| worst_error(found.slice(it), expected.slice(it)));
    assert!(within < 0.05 && (0.1..2.0).contains(&after), "{within} and {after}");
}

//! Files that a release wrote stay readable. Never change or regenerate one in `samples`: a new
//! version of a format gets a new sample beside the old.

use std::{fs, path::PathBuf};

use komorebi::{
    Format,
    engines::{Graph, Stream},
    ndarray::{Array1, Array2},
    ops::{
        Aim, Blocking, Candidate, ContractionLaunch, Elementwise, Matmul, Movers, Operator,
        OperatorMetadata, OperatorMethod, Plan, Tuner, Verdict, Weights,
    },
};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tempfile::TempDir;
use test_support::{PATIENCE, repository};

use super::{processes::names, program, session};

const NEWER: &str = "it is version 2 of its format, and this release reads version 1";

pub fn sample(name: &str) -> Vec<u8> {
    fs::read(repository("tests/emulator/stress/samples").join(name)).unwrap()
}

/// Reads a sample, and sees that the next version of it would be refused as such.
fn read<T: DeserializeOwned>(name: &str) -> T {
    let text = String::from_utf8(sample(name)).unwrap();
    let newer = text.replacen("\"version\": 1", "\"version\": 2, \"new\": 0", 1);
    let refusal = serde_json::from_str::<T>(&newer).err().unwrap().to_string();
    assert!(refusal.contains(NEWER), "{refusal}");
    serde_json::from_str(&text).unwrap()
}

#[test]
fn a_stored_stream_and_graph_give_their_answers() {
    let run = session().load(&program()).unwrap();
    let stream = run.feed(&read::<Stream>("stream-1.json"), [5], PATIENCE).unwrap();
    assert_eq!((stream.value(), stream.progress()), (14, [8, 11, 14].as_slice()));
    let graph = run.feed(&read::<Graph>("graph-1.json"), [5], PATIENCE).unwrap();
    assert_eq!((graph.rounds(), graph.progress()), (3, [12, 19, 26].as_slice()));
}

#[test]
fn stored_launch_data_means_the_same() {
    let Candidate::<Blocking> { cores, launch, .. } = read("matmul-candidate-1.json");
    assert_eq!((cores, launch.block, launch.movers), (4, [2, 4], Movers::OneEach));
    let Candidate::<ContractionLaunch> { launch, .. } = read("contraction-candidate-1.json");
    assert_eq!((launch.blocks, launch.depth), (16, 2));
    let metadata: OperatorMetadata = read("operator-metadata-1.json");
    assert_eq!(
        (metadata.shape, metadata.candidate.launch.method),
        ([1, 2], OperatorMethod::Tensix)
    );
}

#[test]
fn stored_weights_are_what_packing_gives_today() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let matrix = Array2::from_shape_fn((40, 3), |(n, k)| (3 * n + k) as f32 - 60.0);
    let packed = Weights::pack(&session, &matrix, Format::Bfp8).unwrap();
    let packed = packed.with_bias(&Array1::range(0.0_f32, 40.0, 1.0)).unwrap();
    let loaded =
        Weights::load(&session, repository("tests/emulator/stress/samples/weights-1.bin")).unwrap();
    assert_eq!((loaded.shape(), loaded.format()), ([40, 3], Format::Bfp8));
    let path = folder.path().join("weights");
    let [packed, mut loaded] = [packed, loaded].map(|weights| {
        weights.save(&path).unwrap();
        fs::read(&path).unwrap()
    });
    assert!(packed == loaded);

    loaded[8] = 2;
    fs::write(&path, loaded).unwrap();
    assert!(Weights::load(&session, &path).unwrap_err().to_string().contains(NEWER));
}

/// A tuned plan, and the stored record as if it were this plan's.
pub struct Recorded {
    pub plan: Elementwise,
    pub sample: Vec<u8>,
    folder: TempDir,
    path: PathBuf,
}

impl Recorded {
    pub fn new() -> Self {
        let (session, folder) = (session(), tempfile::tempdir().unwrap());
        let like = session.zeros([64, 64], Format::F32).unwrap();
        let plan = Elementwise::builder(&like).plan(&session).unwrap();
        Self::tuner(&folder).tune(&plan).unwrap();
        let path = folder.path().join(&names(&folder)[0]);
        let fresh: Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        let mut stored: Value = serde_json::from_slice(&sample("record-1.json")).unwrap();
        // These change with the op's candidates, and are meant to make the tuner measure again.
        for key in ["plan", "candidates"] {
            stored[key] = fresh[key].clone();
        }
        Self { plan, sample: serde_json::to_vec_pretty(&stored).unwrap(), folder, path }
    }

    fn tuner(folder: &TempDir) -> Tuner<'static> {
        Tuner::new().aim(Aim::Device).records(folder.path())
    }

    pub fn recall(&self, record: &[u8]) -> Option<Elementwise> {
        fs::write(&self.path, record).unwrap();
        Self::tuner(&self.folder).recall(&self.plan).unwrap()
    }
}

#[test]
fn a_stored_record_names_its_winner_and_a_newer_one_counts_as_absent() {
    let recorded = Recorded::new();
    assert_eq!(recorded.recall(&recorded.sample).unwrap().candidate().name, "pieces");
    let mut newer: Value = serde_json::from_slice(&recorded.sample).unwrap();
    newer["version"] = 2.into();
    assert!(recorded.recall(newer.to_string().as_bytes()).is_none());
}

#[test]
fn an_operators_record_is_recalled_although_its_items_have_another_width_today() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let a = Array2::from_elem((3, 2), 2.0);
    let plan = Operator::builder(&a, 5000).plan(&session).unwrap();
    let mut winner = plan.candidate().clone();
    winner.launch.item_bytes = 3 * 64;
    let outcomes = plan.candidates().into_iter().map(|it| {
        serde_json::json!({ "name": it.name, "cores": it.cores, "verdict": Verdict::Timed(1.0) })
    });
    let mut record: Value = serde_json::from_slice(&sample("matmul-f32-record-1.json")).unwrap();
    record["plan"] = plan.key().into();
    record["winner"] = serde_json::to_value(&winner).unwrap();
    record["outcomes"] = outcomes.collect();
    fs::write(folder.path().join("earlier.json"), record.to_string()).unwrap();

    let plan = Recorded::tuner(&folder).recall(&plan).unwrap().unwrap();
    assert_eq!(plan.candidate(), &winner);
    let c = plan.run(&plan.upload(&Array2::from_elem((2, 5000), 1.5)).unwrap()).unwrap();
    assert_eq!(plan.download::<f64>(&c).unwrap(), Array2::from_elem((3, 5000), 6.0));
}

#[test]
fn a_stored_record_of_an_f32_product_serves_tf32_and_its_winner_keeps_true_f32_accurate() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let record = sample("matmul-f32-record-1.json");
    fs::write(folder.path().join("ee7ee0316b4bf18d9361a86dbc3e83b3.json"), &record).unwrap();
    let stored: Value = serde_json::from_slice(&record).unwrap();
    let winner: Candidate<Blocking> = serde_json::from_value(stored["winner"].clone()).unwrap();
    let builder = Matmul::builder(70, 100, 40).format(Format::F32).alpha(0.1_f32);
    let recalled = Recorded::tuner(&folder).recall(&builder.clone().tf32().plan(&session).unwrap());
    assert_eq!(recalled.unwrap().unwrap().candidate(), &winner);

    let plan = builder.plan(&session).unwrap().with(&winner).unwrap();
    assert_eq!(plan.cores(), winner.cores);
    let filled = |shape, value| session.tensor(&Array2::from_elem(shape, value), Format::F32);
    let c = plan.run(&filled((70, 100), 100_001.0).unwrap(), &filled((100, 40), 1.0).unwrap());
    assert_eq!(c.unwrap().read::<f32, _>().unwrap(), Array2::from_elem((70, 40), 1_000_010.0));
}

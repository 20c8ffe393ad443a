use std::{fs, time::Duration};

use komorebi::{
    Command, Format, Program, Result, Session, Tensor,
    ndarray::{Array1, Array2, ArrayD},
    ops::{Aim, Candidate, Elementwise, Gemv, Matmul, Plan, Trial, Tuner, Verdict, Weights},
};

use super::reference::session;

/// A user's op that fills a tensor with 2. Its launch data says how.
#[derive(Clone)]
struct Twos {
    inner: Elementwise,
    list: Vec<Candidate<String>>,
    chosen: Candidate<String>,
}

impl Twos {
    fn new(session: &Session, ways: &[(&str, usize)]) -> Self {
        let like = session.zeros([64, 2048], Format::F32).unwrap();
        let candidate = |&(name, cores): &(&str, usize)| Candidate::new(name, cores, name.into());
        Self {
            inner: Elementwise::builder(&like).plan(session).unwrap(),
            list: ways.iter().map(candidate).collect(),
            chosen: candidate(&("right", 1)),
        }
    }
}

impl Plan for Twos {
    type Launch = String;
    type Reference = (Tensor, ArrayD<f64>);

    fn session(&self) -> &Session {
        self.inner.session()
    }

    fn key(&self) -> String {
        "twos".into()
    }

    fn candidates(&self) -> Vec<Candidate<String>> {
        self.list.clone()
    }

    fn candidate(&self) -> &Candidate<String> {
        &self.chosen
    }

    fn with(&self, chosen: &Candidate<String>) -> Result<Self> {
        let inner = self.inner.with(&Candidate::new("pieces", chosen.cores, ()))?;
        Ok(Self { inner, list: self.list.clone(), chosen: chosen.clone() })
    }

    fn program(&self) -> &Program {
        self.inner.program()
    }

    fn patience(&self) -> Duration {
        self.inner.patience()
    }

    fn reference(&self) -> Result<Self::Reference> {
        let y = self.inner.output()?;
        let expected = ArrayD::from_elem(y.shape(), 2.0);
        Ok((y, expected))
    }

    fn trial<'a>(&self, (y, expected): &'a Self::Reference) -> Result<Trial<'a>> {
        let command = match self.chosen.launch.as_str() {
            "right" => self.inner.fill(2.0, y)?,
            "off" => self.inner.fill(2.1, y)?,
            "idle" => Command::new(0),
            _ => self.inner.fill(2.0, y)?.arg("y", &y.slice(0, ..32)?),
        };
        Ok(Trial::new(command, y, expected.view(), 0.01))
    }
}

fn tuner<'a>(folder: &tempfile::TempDir) -> Tuner<'a> {
    Tuner::new().aim(Aim::Device).records(folder.path())
}

#[test]
fn the_quickest_right_candidate_wins_and_one_that_does_nothing_never_does() {
    let folder = tempfile::tempdir().unwrap();
    let ways = [("right", 1), ("idle", 1), ("off", 8), ("wild", 1), ("right", 4)];
    let mut seen = Vec::new();
    let tuning = tuner(&folder)
        .on_progress(|progress| seen.push((progress.done, progress.total)))
        .tune(&Twos::new(&session(), &ways))
        .unwrap();
    assert_eq!(seen, (0..=5).map(|done| (done, 5)).collect::<Vec<_>>());
    let verdicts: Vec<_> = tuning.outcomes.into_iter().map(|outcome| outcome.verdict).collect();
    use Verdict::{Failed, Timed, Wrong};
    let [Timed(slow), Wrong(idle), Wrong(_), Failed(_), Timed(quick)] = &verdicts[..] else {
        panic!("{verdicts:?}");
    };
    assert!(quick < slow && idle.starts_with("element [0, 0] is NaN"), "{verdicts:?}");
    assert_eq!(tuning.best.unwrap().candidate().cores, 4);
}

#[test]
fn no_candidates_and_no_right_one_are_answers_and_leave_no_record() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    for ways in [&[][..], &[("idle", 1)]] {
        let tuning = tuner(&folder).tune(&Twos::new(&session, ways)).unwrap();
        assert!(tuning.best.is_none() && tuning.outcomes.len() == ways.len());
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
}

#[test]
fn a_record_answers_only_its_own_question_and_only_while_it_is_sound() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let plan = Twos::new(&session, &[("right", 1), ("right", 4)]);
    let recalled = |plan: &Twos| tuner(&folder).recall(plan).unwrap().map(|plan| plan.chosen.cores);
    assert_eq!(recalled(&plan), None);
    let first = tuner(&folder).tune(&plan).unwrap();
    let second = tuner(&folder).tune(&plan).unwrap();
    assert_eq!((first.remembered, second.remembered, recalled(&plan)), (false, true, Some(4)));
    assert!(!tuner(&folder).fresh().tune(&plan).unwrap().remembered);
    assert_eq!(recalled(&Twos::new(&session, &[("right", 4)])), None);
    assert!(tuner(&folder).aim(Aim::Wall).recall(&plan).unwrap().is_none());

    let path = fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let text = fs::read_to_string(&path).unwrap();
    for spoilt in [
        text[..text.len() / 2].to_owned(),
        text.replace("\"version\": 1", "\"version\": 2"),
        text.replace("\"cores\": 4", "\"cores\": 4000"),
    ] {
        fs::write(&path, spoilt).unwrap();
        assert_eq!(recalled(&plan), None);
    }
    assert!(!tuner(&folder).tune(&plan).unwrap().remembered);
    assert_eq!(recalled(&plan), Some(4));
}

#[test]
fn a_winner_is_recalled_after_candidates_were_added_but_not_from_one_count_of_cores() {
    let (session, folder) = (session(), tempfile::tempdir().unwrap());
    let longer = Twos::new(&session, &[("right", 2), ("right", 4), ("right", 1)]);
    let recalled = || tuner(&folder).recall(&longer).unwrap().map(|plan| plan.chosen.cores);
    tuner(&folder).tune(&Twos::new(&session, &[("right", 1)])).unwrap();
    assert_eq!(recalled(), None);
    tuner(&folder).tune(&Twos::new(&session, &[("right", 1), ("right", 4)])).unwrap();
    assert_eq!(recalled(), Some(4));
    assert!(!tuner(&folder).tune(&longer).unwrap().remembered);
}

#[test]
fn every_candidate_of_each_op_passes_its_own_trial() {
    fn check(plan: impl Plan) {
        let folder = tempfile::tempdir().unwrap();
        let tuning = Tuner::new().repeats(1).records(folder.path()).tune(&plan).unwrap();
        assert!(tuning.best.is_some() && tuning.outcomes.len() > 1);
        for outcome in tuning.outcomes {
            assert!(matches!(outcome.verdict, Verdict::Timed(_)), "{}: {outcome:?}", plan.key());
        }
    }
    let session = session();
    let matmul = Matmul::builder(40, 70, 33).batches(2).transpose_a(true).transpose_b(true);
    check(matmul.alpha(0.3).beta(2.0).format(Format::Bfp4).cores(6).plan(&session).unwrap());
    let weights = Weights::pack(&session, &Array2::<f32>::zeros((70, 130)), Format::Bf16).unwrap();
    let weights = weights.with_bias(&Array1::<f32>::zeros(70)).unwrap();
    check(Gemv::builder(&weights, 2).cores(4).plan(&session).unwrap());
    let like = session.zeros([100, 100], Format::F32).unwrap();
    check(Elementwise::builder(&like).output_format(Format::Bfp4).plan(&session).unwrap());
}

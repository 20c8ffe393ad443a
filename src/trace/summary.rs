//! A profile as data, which a trace's file holds too, and two of them side by side.

use std::{
    collections::BTreeMap,
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, Read},
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::{
    Error, Result,
    base::{
        text::{self, size, time},
        time::microseconds,
    },
};

/// How every trace starts. Its metadata follow, on the same line.
pub(super) const OPENING: &str = r#"{"displayTimeUnit":"ns","metadata":"#;
const MAX_METADATA_BYTES: u64 = 16 << 20;
/// A time that is less of the whole in both runs is not compared.
const MIN_SHARE: f64 = 0.02;

/// The profile of a [`Trace`](super::Trace). It prints as [`Trace::profile`](super::Trace::profile)
/// does. All its times are modelled.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub(super) time_us: f64,
    pub(super) advice: Vec<Advice>,
    pub(super) figures: Vec<Figure>,
    /// Columns and rows.
    pub(super) grid: [u32; 2],
    /// For each core that ran a handler, its busiest kernel's time.
    pub(super) busy_us: BTreeMap<u32, f64>,
    pub(super) text: String,
}

/// An edit that was tried on the recording.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Advice {
    /// What to do.
    pub text: String,
    /// The modelled microseconds that it alone should save.
    pub saves_us: f64,
}

/// A row of two profiles side by side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Figure {
    name: String,
    /// Microseconds, or else bytes.
    value: f64,
    is_time: bool,
}

impl Figure {
    pub fn time(name: impl Into<String>, cycles: u64) -> Self {
        Self { name: name.into(), value: microseconds(cycles), is_time: true }
    }

    pub fn bytes(name: &str, bytes: u64) -> Self {
        Self { name: name.into(), value: bytes as f64, is_time: false }
    }
}

fn read_metadata(path: &Path) -> io::Result<Summary> {
    #[derive(Deserialize)]
    struct Metadata {
        profile: Summary,
    }
    let mut line = Vec::new();
    BufReader::new(File::open(path)?.take(MAX_METADATA_BYTES)).read_until(b'\n', &mut line)?;
    let Some(rest) = line.strip_prefix(OPENING.as_bytes()) else {
        return Err(io::Error::other("it is not a trace of Komorebi's"));
    };
    let metadata = Metadata::deserialize(&mut serde_json::Deserializer::from_slice(rest));
    let lacking = |_| io::Error::other("it holds no profile; record the trace again");
    Ok(metadata.map_err(lacking)?.profile)
}

impl Summary {
    /// Reads the profile from a trace's file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        read_metadata(path)
            .map_err(|cause| Error::io(format!("read the profile of {}", path.display()), cause))
    }

    /// The microseconds in which commands were in flight or plain kernels ran. It is 0 if nothing
    /// with a modelled time has run.
    pub fn time_us(&self) -> f64 {
        self.time_us
    }

    /// The edits that would save 5% or more, the best first.
    pub fn advice(&self) -> &[Advice] {
        &self.advice
    }

    /// A table of this profile's figures beside those of a run after an edit.
    pub fn beside(&self, after: &Self) -> String {
        let mut all: Vec<(&Figure, [f64; 2])> = Vec::new();
        let mut places = BTreeMap::new();
        for (side, summary) in [self, after].into_iter().enumerate() {
            for figure in &summary.figures {
                let place = *places.entry(&figure.name).or_insert(all.len());
                all.extend((place == all.len()).then_some((figure, [0.0; 2])));
                all[place].1[side] += figure.value;
            }
        }
        // A line or a zone that is new joins the others of the path.
        let kind = |name: &'_ str| name.split(':').next().map(String::from);
        let mut firsts = BTreeMap::new();
        for (place, (figure, _)) in all.iter().enumerate() {
            firsts.entry(kind(&figure.name)).or_insert(place);
        }
        all.sort_by_cached_key(|(figure, _)| firsts[&kind(&figure.name)]);

        let mut rows = vec![["modelled", "before", "after", "change"].map(String::from).into()];
        for (&Figure { ref name, is_time, .. }, values @ [old, new]) in all {
            let least = [self, after].map(|it| if is_time { MIN_SHARE * it.time_us } else { 0.0 });
            if old > least[0] || new > least[1] {
                let show = |value: f64| if is_time { time(value) } else { size(value as u64) };
                let change =
                    format!("{}{}", if new < old { '-' } else { '+' }, show((new - old).abs()));
                let [old, new] = values.map(show);
                rows.push(vec![name.clone(), old, new, change]);
            }
        }
        match rows.len() {
            1 => "neither trace has a modelled time".into(),
            _ => text::table(&rows),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // It may come from a file.
        self.text.split(|it: char| it.is_control() && it != '\n').try_for_each(|it| f.write_str(it))
    }
}

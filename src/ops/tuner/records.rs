//! The tuner's records: one JSON file for each thing that was tuned.
//!
//! A record is only a shortcut. One that is damaged, of another version or for another key
//! counts as absent, and the plan must accept the winner that it names.

use std::{
    fs,
    io::{self, BufReader, Read},
    path::{Path, PathBuf},
};

use komorebi_device::Draft;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::outcomes::{Aim, Outcome};
use crate::{
    Error, Result,
    base::version::Version,
    ops::{Candidate, Plan},
};

const MAX_BYTES: u64 = 16 << 20;

/// All that decides a winner. The release is no part of it, so that records outlive an update.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct RecordKey {
    version: Version<1>,
    target: String,
    grid: String,
    aim: Aim,
    plan: String,
    /// A hash of the whole list.
    candidates: String,
}

#[derive(Serialize, Deserialize)]
struct Content<C> {
    #[serde(flatten)]
    key: RecordKey,
    winner: C,
    outcomes: Vec<Outcome>,
}

/// The place of one record, which may not exist yet.
pub(super) struct RecordFile {
    folder: PathBuf,
    path: PathBuf,
    key: RecordKey,
}

/// Of the serde form, which unlike `Debug`'s holds everything and is the same with every compiler.
fn hash(value: &impl Serialize) -> Result<String> {
    let text = serde_json::to_vec(value)
        .map_err(|error| Error::io("write a plan's candidates as JSON", error))?;
    Ok(blake3::hash(&text).to_hex()[..32].to_owned())
}

fn parse<T: DeserializeOwned>(path: &Path) -> io::Result<T> {
    Ok(serde_json::from_reader(BufReader::new(fs::File::open(path)?.take(MAX_BYTES)))?)
}

impl RecordFile {
    pub fn of<P: Plan>(
        plan: &P,
        candidates: &[Candidate<P::Launch>],
        aim: Aim,
        folder: Option<&Path>,
    ) -> Result<Self> {
        let session = plan.session();
        let folder = match folder {
            Some(folder) => folder.to_owned(),
            None => session.cache_folder()?.join("tuning"),
        };
        let key = RecordKey {
            version: Version,
            target: session.target().name().into(),
            grid: session.grid().to_string(),
            aim,
            plan: plan.key(),
            candidates: hash(&candidates)?,
        };
        Ok(Self { path: folder.join(hash(&key)? + ".json"), folder, key })
    }

    /// The winner and the outcomes of this very list of candidates.
    pub fn read<'a, C>(&self, candidates: &'a [C]) -> Option<(&'a C, Vec<Outcome>)>
    where
        C: PartialEq + DeserializeOwned,
    {
        let content: Content<C> = parse(self.path.exists().then_some(&self.path)?)
            .inspect_err(|error| tracing::warn!("{} is ignored: {error}", self.path.display()))
            .ok()?;
        let winner = candidates.iter().find(|&candidate| *candidate == content.winner)?;
        (content.key == self.key).then_some((winner, content.outcomes))
    }

    /// The winner of the same plan from before a release changed its candidates, if one of those is
    /// still of its kind. The plan may yet refuse it.
    pub fn read_earlier<L: DeserializeOwned>(
        &self,
        candidates: &[Candidate<L>],
    ) -> Option<Candidate<L>> {
        let files = fs::read_dir(&self.folder).ok()?.flatten();
        let records = files.filter_map(|file| parse::<Content<Candidate<L>>>(&file.path()).ok());
        let kind = |it: &Candidate<L>| (it.name.split('-').next().map(str::to_owned), it.cores);
        let has_counts = candidates.iter().any(|it| it.cores != candidates[0].cores);
        let earlier = records.filter(|Content { key, winner, outcomes }| {
            // A plan that was given `cores` asked another question.
            let tried_counts = outcomes.iter().any(|tried| tried.cores != outcomes[0].cores);
            RecordKey { candidates: self.key.candidates.clone(), ..key.clone() } == self.key
                && *key != self.key
                && tried_counts == has_counts
                && candidates.iter().any(|candidate| kind(candidate) == kind(winner))
        });
        let widest = earlier.max_by_key(|it| (it.outcomes.len(), it.key.candidates.clone()));
        widest.map(|record| record.winner)
    }

    /// Writes it whole or not at all.
    pub fn write(&self, winner: &impl Serialize, outcomes: &[Outcome]) -> Result<()> {
        let content = Content { key: self.key.clone(), winner, outcomes: outcomes.to_vec() };
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.folder)?;
            Draft::replace(&self.path, 0o600, &serde_json::to_vec_pretty(&content)?)
        };
        let action = format!("write the tuner's record in {}", self.folder.display());
        write().map_err(|cause| Error::io(action, cause))
    }
}

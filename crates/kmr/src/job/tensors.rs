//! A job's tensors: making, comparing, checking and saving them.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
    iter,
};

use komorebi::{
    Format, Layout, Session, Tensor,
    compare::{Compare, Measurement, pieces},
};
use komorebi_device::Draft;
use toml::Spanned;

use super::{
    expected::{Expected, rounded_fill},
    file::Job,
    schema::TensorSpec,
    values::LayoutName,
    views,
};
use crate::{
    Failure, Outcome, Result,
    failure::{Blame, shown, suggest},
    files::{self, Loaded, npy},
    outputs::cannot_write,
};

#[derive(Debug)]
pub struct Tensors<'a> {
    job: &'a Job,
    by_name: BTreeMap<&'a str, Tensor>,
    expected: Vec<Expected<'a>>,
}

impl<'a> Tensors<'a> {
    /// Makes them in the order of the file, and reads what is expected of them. `format` is for
    /// those that name none.
    pub fn make(job: &'a Job, session: &Session, format: Option<Format>) -> Result<Self> {
        let mut specs: Vec<_> = job.spec.tensors.iter().collect();
        specs.sort_by_key(|(_, spec)| spec.span().start);
        let (mut by_name, mut expected) = (BTreeMap::new(), Vec::new());
        for (name, spec) in specs {
            let tensor = match &spec.get_ref().view {
                Some(viewed) => views::make(job, spec, viewed, &by_name),
                None => make(job, session, spec, format),
            };
            let tensor = tensor.map_err(job.at(spec))?;
            if let Some(spec) = &spec.get_ref().expect {
                expected.push(Expected::new(job, name, &tensor, spec).map_err(job.at(spec))?);
            }
            by_name.insert(name.as_str(), tensor);
        }
        Ok(Self { job, by_name, expected })
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.by_name.get(name).ok_or_else(|| {
            let hint = suggest(name, "tensors", self.by_name.keys().copied());
            let message = format!("there is no tensor `{}`; {hint}", shown(name));
            Failure::new(Blame::Input, "job", message)
        })
    }

    pub fn formats(&self) -> impl Iterator<Item = Format> {
        self.by_name.values().map(Tensor::format)
    }

    /// Every tensor starts each count as the job says, and those that are saved or expected are
    /// compared.
    pub fn add_to(&self, compare: Compare) -> Compare {
        // `check` compares those that have an expectation.
        let is_result = |spec: &TensorSpec| spec.save.is_some() && spec.expect.is_none();
        let results = self.job.spec.tensors.iter().filter(|(_, spec)| is_result(spec.get_ref()));
        let results = results.map(|(name, _)| &self.by_name[name.as_str()]);
        results.fold(self.by_name.values().fold(compare, Compare::input), Compare::output)
    }

    /// Checks tensors against their expectations. `when` says after which run, if there are
    /// several. The run's `rows` get the distance from them.
    pub fn check(&self, when: &str, rows: &mut [Measurement], outcome: &mut Outcome) -> Result<()> {
        for expected in &self.expected {
            expected.check(self.job, when, rows)?;
            outcome.notes.push(format!("`{}` is as expected{when}", shown(expected.name)));
        }
        Ok(())
    }

    /// The name of each saved tensor that has no expectation, and a hash of its values.
    pub fn digests(&self) -> Result<Vec<(String, u64)>> {
        let is_unchecked = |spec: &TensorSpec| spec.save.is_some() && spec.expect.is_none();
        let specs = self.job.spec.tensors.iter().filter(|(_, spec)| is_unchecked(spec.get_ref()));
        let digest = |name: &str| {
            let mut hasher = DefaultHasher::new();
            for piece in pieces::read(&self.by_name[name]) {
                piece?.values().for_each(|value| hasher.write_u64(value.to_bits()));
            }
            Ok((name.into(), hasher.finish()))
        };
        specs.map(|(name, _)| digest(name)).collect()
    }

    /// Writes one file after the other, so that few are open. If one fails, the rest are still
    /// written, and the first failure is returned.
    pub fn save(&self, outcome: &mut Outcome) -> Result<()> {
        let mut result = Ok(());
        for (name, spec) in &self.job.spec.tensors {
            let Some(path) = &spec.get_ref().save else { continue };
            let (path, tensor) = (self.job.locate(path.get_ref()), &self.by_name[name.as_str()]);
            let saved = Draft::save(&path, |file| npy::write_tensor(file, tensor, tensor.shape()));
            if saved.is_ok() {
                outcome.notes.push(format!("wrote {}, {:?}", path.display(), tensor.shape()));
            }
            result = result.and(saved.map_err(cannot_write(&path)));
        }
        result
    }
}

fn make(
    job: &Job,
    session: &Session,
    given: &Spanned<TensorSpec>,
    format: Option<Format>,
) -> Result<Tensor> {
    let spec = given.get_ref();
    let sources = [spec.file.is_some(), spec.fill.is_some(), spec.ramp, spec.random.is_some()];
    if sources.into_iter().filter(|&given| given).count() > 1 {
        return Err(
            job.wrong(given, "give a tensor only one of `file`, `fill`, `ramp` and `random`")
        );
    }
    if let Some(slice) = &spec.slice {
        return Err(job.wrong(slice, "`slice` is for a view; name the tensor to cut with `view`"));
    }
    files::check_axes(spec.shape.as_deref().unwrap_or_default()).map_err(Failure::shape)?;
    let layout = match (spec.layout.unwrap_or_default(), spec.tile_rows) {
        (LayoutName::Tile, None | Some(32)) => Layout::Tile,
        (LayoutName::Tile, Some(rows)) => Layout::ShortTile(rows),
        (_, Some(_)) => return Err(job.wrong(given, "`tile_rows` needs `layout = \"tile\"`")),
        (LayoutName::Row, None) => Layout::Row,
        (LayoutName::Sharded, None) => Layout::Sharded,
    };
    let format = spec.format.map(|format| format.0).or(format);
    let zeros = |shape: &[usize], format| match &spec.shard {
        None => Ok(session.zeros_in(shape, format, layout)?),
        Some(shard) => {
            let sharding =
                shard.get_ref().sharding(session.cores()).map_err(|why| job.wrong(shard, why))?;
            session.sharded_zeros(shape, format, layout, &sharding).map_err(job.at(shard))
        }
    };
    if let Some(file) = &spec.file {
        let loaded = files::read(&job.locate(file.get_ref())).map_err(job.at(file))?;
        let shape = spec.shape.as_deref().unwrap_or(loaded.shape()).to_vec();
        let count = |shape: &[usize]| shape.iter().try_fold(1, |all: usize, &n| all.checked_mul(n));
        if count(&shape) != count(loaded.shape()) {
            let problem =
                format!("an array of shape {:?} cannot take shape {shape:?}", loaded.shape());
            return Err(Failure::shape(problem));
        }
        let format = format.unwrap_or(loaded.kind().format());
        let tensor = match loaded {
            Loaded::Dense(array) if spec.shard.is_none() => {
                array.reshape(&shape)?.upload(session, format, layout)
            }
            other => {
                let tensor = zeros(&shape, format)?;
                pieces::write(&tensor, other.values()).map(|()| tensor).map_err(Failure::from)
            }
        };
        return tensor.map_err(job.at(file));
    }

    let Some(shape) = &spec.shape else {
        return Err(job.wrong(given, "a tensor needs a `file` or a `shape`"));
    };
    let format = format.unwrap_or(Format::Bf16);
    // The device goes first, as it refuses an absurd shape with the numbers.
    let tensor = zeros(shape, format)?;
    if let Some(fill) = &spec.fill {
        let value = rounded_fill(*fill.get_ref(), format).map_err(job.at(fill))?;
        pieces::write(&tensor, iter::repeat(value))?;
    } else if spec.ramp {
        let period = match format {
            Format::U8 => 1 << 8,
            Format::U16 => 1 << 16,
            _ => u64::MAX,
        };
        pieces::write(&tensor, (0..period).cycle().map(|place| place as f64))?;
    } else if let Some(mut state) = spec.random {
        let values = iter::repeat_with(|| match split_mix(&mut state) {
            bits if format.is_float() => (bits >> 40) as f64 / f64::from(1 << 23) - 1.0,
            bits => (bits >> 56) as f64,
        });
        pieces::write(&tensor, values)?;
    }
    Ok(tensor)
}

/// SplitMix64. A seed's values are part of the job format, so no library's update may change them.
fn split_mix(state: &mut u64) -> u64 {
    *state = state.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let bits = (*state ^ *state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_tensors_follow_the_published_split_mix_sequence() {
        let mut state = 0;
        assert_eq!(split_mix(&mut state), 0xe220_a839_7b1d_cdaf);
        assert_eq!(split_mix(&mut state), 0x6e78_9e6a_a1b9_65f4);
    }
}

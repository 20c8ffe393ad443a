//! A job's tensors: making, comparing, checking and saving them.

use std::{collections::BTreeMap, path::PathBuf};

use komorebi_device::Draft;

use komorebi::{
    Format, Layout, Session, Tensor,
    compare::Compare,
    ndarray::{ArrayD, Dimension},
};
use toml::Spanned;

use super::{
    file::Job,
    schema::{ExpectSpec, TensorSpec},
    values::LayoutName,
};
use crate::{
    Failure, Outcome, Result,
    failure::{Blame, shown, suggest},
    files::{self, Array, npy},
    outputs::{Files, cannot_write},
};

#[derive(Debug)]
pub struct Tensors<'a> {
    job: &'a Job,
    by_name: BTreeMap<&'a str, Tensor>,
    expected: Vec<Expected<'a>>,
    saved: Vec<(&'a str, PathBuf)>,
}

#[derive(Debug)]
struct Expected<'a> {
    name: &'a str,
    spec: &'a Spanned<ExpectSpec>,
    values: ArrayD<f64>,
}

impl<'a> Tensors<'a> {
    /// Makes them in the order of the file. `format` is for those that name none.
    pub fn make(job: &'a Job, session: &Session, format: Option<Format>) -> Result<Self> {
        let mut specs: Vec<_> = job.spec.tensors.iter().collect();
        specs.sort_by_key(|(_, spec)| spec.span().start);
        let mut by_name = BTreeMap::new();
        for (name, spec) in specs {
            by_name.insert(name.as_str(), make(job, session, spec, format).map_err(job.at(spec))?);
        }
        Ok(Self { job, by_name, expected: Vec::new(), saved: Vec::new() })
    }

    /// Reads what is expected and tries where to save, so that neither fails after a long run.
    pub fn prepare_results(&mut self, files: &mut Files) -> Result<()> {
        let job = self.job;
        for (name, spec) in &job.spec.tensors {
            if let Some(spec) = &spec.get_ref().expect {
                let shape = self.by_name[name.as_str()].shape();
                let values = expected(job, spec, shape).map_err(job.at(spec))?;
                self.expected.push(Expected { name, spec, values });
            }
            if let Some(path) = &spec.get_ref().save {
                let place = job.locate(path.get_ref());
                files.array_output("`save`", &place).map_err(job.at(path))?;
                self.saved.push((name, place));
            }
        }
        Ok(())
    }

    pub fn get(&self, name: &str) -> Result<&Tensor> {
        self.by_name.get(name).ok_or_else(|| {
            let hint = suggest(name, "tensors", self.by_name.keys().copied());
            let message = format!("there is no tensor `{}`; {hint}", shown(name));
            Failure::new(Blame::Input, "job", message)
        })
    }

    /// Every tensor starts each count as the job says, and those that are saved or expected are
    /// compared.
    pub fn add_to(&self, compare: Compare) -> Compare {
        let is_result = |spec: &TensorSpec| spec.save.is_some() || spec.expect.is_some();
        let results = self.job.spec.tensors.iter().filter(|(_, spec)| is_result(spec.get_ref()));
        let results = results.map(|(name, _)| &self.by_name[name.as_str()]);
        results.fold(self.by_name.values().fold(compare, Compare::input), Compare::output)
    }

    /// Holds tensors to their expectations. `when` says after which run, if there are several.
    pub fn check(&self, when: &str, outcome: &mut Outcome) -> Result<()> {
        for Expected { name, spec, values } in &self.expected {
            let found: ArrayD<f64> = self.by_name[name].read()?;
            let tolerance = spec.get_ref().tolerance;
            let pairs = found.indexed_iter().zip(values);
            let mut misses = pairs.filter(|&((_, &got), &want)| !is_close(got, want, tolerance));
            if let Some(((index, got), want)) = misses.next() {
                let message = format!(
                    "`{name}` misses its expectation{when} in {} of {} elements; the first is {:?}, \
                     which is {got} and should be {want}",
                    misses.count() + 1,
                    found.len(),
                    index.slice()
                );
                let failure = Failure::new(Blame::Kernel, "expectation", message);
                return Err(self.job.point(spec.span(), failure));
            }
            outcome.notes.push(format!("`{}` is as expected{when}", shown(name)));
        }
        Ok(())
    }

    pub fn save(&self, outcome: &mut Outcome) -> Result<()> {
        for (name, path) in &self.saved {
            let array = Array::of(&self.by_name[name])?;
            Draft::save(path, |file| npy::write(file, &array)).map_err(cannot_write(path))?;
            outcome.notes.push(format!("wrote {}, {:?}", path.display(), array.shape()));
        }
        Ok(())
    }
}

/// The tolerance is absolute up to a magnitude of 1, and relative beyond.
fn is_close(got: f64, want: f64, tolerance: f64) -> bool {
    got == want
        || got.is_nan() && want.is_nan()
        || want.is_finite() && (got - want).abs() <= tolerance * want.abs().max(1.0)
}

fn expected(job: &Job, given: &Spanned<ExpectSpec>, shape: &[usize]) -> Result<ArrayD<f64>> {
    let spec = given.get_ref();
    if !(spec.tolerance >= 0.0 && spec.tolerance.is_finite()) {
        return Err(job.wrong(given, "a tolerance is a finite number from 0"));
    }
    match (&spec.file, spec.fill) {
        (Some(file), None) => match files::read(&job.locate(file))? {
            array if array.shape() == shape => Ok(array.dense()?.to_f64()),
            array => Err(Failure::shape(format!(
                "{} is {:?}, and the tensor is {shape:?}",
                file.display(),
                array.shape()
            ))),
        },
        (None, Some(fill)) => generate(shape, || fill),
        _ => Err(job.wrong(given, "give `expect` one of `file` and `fill`")),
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
    files::check_axes(spec.shape.as_deref().unwrap_or_default()).map_err(Failure::shape)?;
    let layout = match (spec.layout, spec.tile_rows) {
        (LayoutName::Tile, None | Some(32)) => Layout::Tile,
        (LayoutName::Tile, Some(rows)) => Layout::ShortTile(rows),
        (_, Some(_)) => return Err(job.wrong(given, "`tile_rows` needs `layout = \"tile\"`")),
        (LayoutName::Row, None) => Layout::Row,
        (LayoutName::Sharded, None) => Layout::Sharded,
    };
    let format = spec.format.map(|format| format.0).or(format);
    if let Some(file) = &spec.file {
        let loaded = files::read(&job.locate(file.get_ref())).map_err(job.at(file))?;
        let own = loaded.kind().format();
        let mut array = loaded.dense()?;
        if let Some(shape) = &spec.shape {
            array = array.reshape(shape)?;
        }
        return array.upload(session, format.unwrap_or(own), layout);
    }

    let Some(shape) = &spec.shape else {
        return Err(job.wrong(given, "a tensor needs a `file` or a `shape`"));
    };
    let format = format.unwrap_or(Format::Bf16);
    // The device goes first, as it refuses an absurd shape with the numbers.
    let tensor = session.zeros_in(shape, format, layout)?;
    let values = if let Some(fill) = spec.fill {
        generate(shape, || fill)?
    } else if spec.ramp {
        let period = match format {
            Format::U8 => 1 << 8,
            Format::U16 => 1 << 16,
            _ => u64::MAX,
        };
        let mut places = (0..period).cycle();
        generate(shape, || places.next().unwrap_or(0) as f64)?
    } else if let Some(mut state) = spec.random {
        generate(shape, || match split_mix(&mut state) {
            bits if format.is_float() => (bits >> 40) as f64 / f64::from(1 << 23) - 1.0,
            bits => (bits >> 56) as f64,
        })?
    } else {
        return Ok(tensor);
    };
    Array::from(values).write_to(&tensor)?;
    Ok(tensor)
}

fn generate(shape: &[usize], mut next: impl FnMut() -> f64) -> Result<ArrayD<f64>> {
    let mut values = files::zeroed(shape).map_err(Failure::shape)?;
    values.iter_mut().for_each(|value| *value = next());
    Ok(values)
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

    #[test]
    fn no_tolerance_lets_a_nan_or_an_infinity_pass_for_a_number() {
        for odd in [f64::NAN, f64::INFINITY] {
            assert!(is_close(odd, odd, 0.0));
            assert!(!is_close(odd, 1.0, 1e9) && !is_close(1.0, odd, 1e9));
        }
        assert!(is_close(0.01, 0.0, 0.01) && !is_close(0.02, 0.0, 0.01));
        assert!(is_close(101.0, 100.0, 0.01) && !is_close(102.0, 100.0, 0.01));
    }
}

//! What a job expects of a tensor, and checking the tensor against that.

use std::iter;

use komorebi::{
    Format, Tensor,
    compare::{
        Measurement,
        pieces::{self, Rounded},
        scale::{distance, typical_size},
    },
};
use toml::Spanned;

use super::{file::Job, schema::ExpectSpec};
use crate::{
    Failure, Result,
    failure::{Blame, shown},
    files::{self, Loaded},
};

#[derive(Debug)]
pub struct Expected<'a> {
    pub name: &'a str,
    tensor: Tensor,
    spec: &'a Spanned<ExpectSpec>,
    values: Values,
    /// For an expected value of a smaller magnitude than this, the tolerance is a share of this.
    floor: f64,
}

#[derive(Debug)]
enum Values {
    Fill(f64),
    File(Loaded),
}

/// What a tensor of this format holds for `fill = value`. A value that would become 0 is refused.
pub fn rounded_fill(value: f64, format: Format) -> Result<f64> {
    let problem = match Rounded::new(iter::once(value), &[], format).next() {
        Some(rounded) if rounded == 0.0 && value != 0.0 => "is so small that it would be 0 in",
        Some(rounded) if rounded.is_finite() == value.is_finite() => return Ok(rounded),
        _ => "does not fit in",
    };
    let message = format!("`fill` is {value:?}, which {problem} {format}; use another format");
    Err(Failure::new(Blame::Input, "unrepresentable", message))
}

fn is_close(got: f64, want: f64, tolerance: f64, floor: f64) -> bool {
    got == want
        || got.is_nan() && want.is_nan()
        || got.is_finite()
            && want.is_finite()
            && (got - want).abs() <= tolerance * want.abs().max(floor)
}

impl<'a> Expected<'a> {
    /// Reads and checks the expectation, so that it cannot be at fault after a long run.
    pub fn new(
        job: &Job,
        name: &'a str,
        tensor: &Tensor,
        spec: &'a Spanned<ExpectSpec>,
    ) -> Result<Self> {
        let ExpectSpec { file, fill, tolerance } = spec.get_ref();
        if !(*tolerance >= 0.0 && tolerance.is_finite()) {
            return Err(job.wrong(spec, "a tolerance is a finite number from 0"));
        }
        let (shape, format) = (tensor.shape(), tensor.format());
        let (values, scale) = match (file, fill) {
            (Some(file), None) => {
                let loaded = files::read(&job.locate(file))?;
                if loaded.shape() != shape {
                    let (file, own) = (file.display(), loaded.shape());
                    let problem = format!("{file} is {own:?}, and the tensor is {shape:?}");
                    return Err(Failure::shape(problem));
                }
                if needs_rounding(&loaded, format) {
                    let mut rounded = Rounded::new(loaded.values(), shape, format);
                    rounded.by_ref().for_each(drop);
                    rounded.finish()?;
                }
                let scale = if *tolerance > 0.0 { typical_size(loaded.values()) } else { 0.0 };
                (Values::File(loaded), scale)
            }
            (None, Some(fill)) if format.is_float() => {
                (Values::Fill(rounded_fill(*fill, format)?), fill.abs())
            }
            (None, Some(fill)) => (Values::Fill(*fill), fill.abs()),
            _ => return Err(job.wrong(spec, "give `expect` one of `file` and `fill`")),
        };
        let floor = if scale > 0.0 { scale.min(1.0) } else { 1.0 };
        Ok(Self { name, tensor: tensor.clone(), spec, values, floor })
    }

    /// `when` says after which run, if there are several. Also when it fails, `rows` get the largest
    /// distance from the expected values, and the count of NaNs.
    pub fn check(&self, job: &Job, when: &str, rows: &mut [Measurement]) -> Result<()> {
        let (shape, format) = (self.tensor.shape(), self.tensor.format());
        let mut wanted: Box<dyn Iterator<Item = f64>> = match &self.values {
            Values::Fill(value) => Box::new(iter::repeat(*value)),
            Values::File(loaded) if needs_rounding(loaded, format) => {
                Box::new(Rounded::new(loaded.values(), shape, format))
            }
            Values::File(loaded) => loaded.values(),
        };
        let tolerance = self.spec.get_ref().tolerance;
        let (mut seen, mut misses, mut first) = (0, 0_usize, None);
        let (mut largest, mut nans) = (0.0_f64, 0);
        for piece in pieces::read(&self.tensor) {
            for (got, want) in piece?.values().zip(&mut wanted) {
                if !is_close(got, want, tolerance, self.floor) {
                    misses += 1;
                    first.get_or_insert((seen, got, want));
                }
                largest = largest.max(distance(got, want));
                nans += usize::from(got.is_nan());
                seen += 1;
            }
        }
        for row in rows {
            // JSON has no infinity.
            row.difference = Some(largest.max(row.difference.unwrap_or(0.0)).min(f64::MAX));
            row.nans += nans;
        }
        let Some((flat, got, want)) = first else { return Ok(()) };
        let message = format!(
            "`{}` misses its expectation{when} in {misses} of {seen} elements; the first is {:?}, \
             which is {got} and should be {want}",
            shown(self.name),
            pieces::index_of(flat, shape)
        );
        Err(job.point(self.spec.span(), Failure::new(Blame::Kernel, "expectation", message)))
    }
}

/// An integer tensor's expectation is never rounded: 0.4 would let zeros pass.
fn needs_rounding(loaded: &Loaded, format: Format) -> bool {
    format.is_float() && format != Format::F64 && format != loaded.kind().format()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_tolerance_lets_a_nan_or_an_infinity_pass_for_a_number() {
        for odd in [f64::NAN, f64::INFINITY] {
            assert!(is_close(odd, odd, 0.0, 1.0));
            assert!(!is_close(odd, 1e300, 1e9, 1.0) && !is_close(1.0, odd, 1e9, 1.0));
        }
        assert!(is_close(0.01, 0.0, 0.01, 1.0) && !is_close(0.02, 0.0, 0.01, 1.0));
        assert!(is_close(101.0, 100.0, 0.01, 1.0) && !is_close(102.0, 100.0, 0.01, 1.0));
    }
}

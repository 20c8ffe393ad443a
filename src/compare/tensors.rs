//! The tensors of a comparison: restoring them before a run, and checking them after it.

use std::iter;

use ndarray::ArrayD;

use super::{
    pieces::{self, Piece, Rounded},
    scale::distance,
};
use crate::{Error, Result, Session, Tensor, base::text, values::tensor::index_of};

/// About how many bytes of an output are poisoned at once.
const POISON_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(super) struct Reference {
    pub values: ArrayD<f64>,
    pub tolerance: f64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Tensors {
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<(Tensor, Option<Reference>)>,
}

/// The tensors of a running comparison, with the content that it has saved.
pub(super) struct Saved<'a> {
    tensors: &'a Tensors,
    /// Each input's pages.
    pages: Vec<Vec<u8>>,
    /// The first count's values of each output that has no reference.
    baselines: Vec<Vec<Piece>>,
}

impl Tensors {
    pub fn save(&self, session: &Session) -> Result<Saved<'_>> {
        let mut all = self.inputs.iter().chain(self.outputs.iter().map(|(tensor, _)| tensor));
        if !all.all(|tensor| tensor.belongs_to(&session.chip)) {
            let what = "an input or output of the comparison".into();
            return Err(Error::ForeignTensor { what });
        }
        for (tensor, reference) in &self.outputs {
            let Some(reference @ Reference { values, tolerance }) = reference else { continue };
            if values.shape() != tensor.shape() {
                let (own, given) = (tensor.shape(), values.shape());
                let problem = format!("an output has shape {own:?}, and its reference {given:?}");
                return Err(Error::shape(problem));
            }
            if !(*tolerance >= 0.0 && tolerance.is_finite()) {
                let problem = "give a finite number from 0";
                return Err(Error::setting("a tolerance", tolerance, problem));
            }
            if tensor.format().is_float() {
                let mut rounded = Rounded::new(reference.given(), values.shape(), tensor.format());
                rounded.by_ref().for_each(drop);
                rounded.finish()?;
            }
        }
        let pages = self.inputs.iter().map(|input| match input.pages() {
            0 => Ok(Vec::new()),
            pages => input.read_pages(0..pages),
        });
        let baselines = vec![Vec::new(); self.outputs.len()];
        Ok(Saved { tensors: self, pages: pages.collect::<Result<_>>()?, baselines })
    }
}

impl Saved<'_> {
    /// Poisons the outputs and then restores the inputs, so a tensor that is both is restored.
    pub fn reset(&self) -> Result<()> {
        for (output, _) in self.tensors.outputs.iter().filter(|(output, _)| output.pages() > 0) {
            let (pages, page_bytes) = (output.pages(), output.page_bytes());
            let at_once = POISON_BYTES.div_ceil(page_bytes).min(pages);
            let poison = vec![0xFF; at_once * page_bytes];
            for first in (0..pages).step_by(at_once) {
                output.write_pages(first, &poison[..at_once.min(pages - first) * page_bytes])?;
            }
        }
        let inputs = self.tensors.inputs.iter().zip(&self.pages);
        let mut inputs = inputs.filter(|(_, pages)| !pages.is_empty());
        inputs.try_for_each(|(input, pages)| input.write_pages(0, pages))
    }

    /// Checks the outputs. Returns their largest difference, if there are any, and their NaNs.
    pub fn examine(&mut self, cores: usize) -> Result<(Option<f64>, usize)> {
        let (mut difference, mut nans) = (None, 0);
        let outputs = self.tensors.outputs.iter().zip(&mut self.baselines);
        for (place, ((output, reference), baseline)) in outputs.enumerate() {
            let tolerance = reference.as_ref().map_or(f64::INFINITY, |it| it.tolerance);
            let mut distances = Distances { tolerance, ..Distances::default() };
            let mut wanted = reference.as_ref().map(|reference| reference.for_output(output));
            for (number, piece) in pieces::read(output).enumerate() {
                let piece = piece?;
                match (&mut wanted, baseline.get(number)) {
                    (Some(wanted), _) => distances.add(&piece, wanted),
                    (None, Some(first)) => distances.add(&piece, first.values()),
                    (None, None) => {
                        distances.add(&piece, piece.values());
                        baseline.push(piece);
                    }
                }
            }
            distances.check(output, place, cores)?;
            // JSON has no infinity.
            let largest = distances.largest.max(difference.unwrap_or(0.0));
            difference = Some(largest.min(f64::MAX));
            nans += distances.nans;
        }
        Ok((difference, nans))
    }
}

impl Reference {
    fn given(&self) -> impl Iterator<Item = f64> {
        self.values.iter().copied()
    }

    /// Its values, rounded to the output's format if that is a float's.
    fn for_output<'a>(&'a self, output: &'a Tensor) -> Box<dyn Iterator<Item = f64> + 'a> {
        match output.format() {
            format if format.is_float() => {
                Box::new(Rounded::new(self.given(), output.shape(), format))
            }
            _ => Box::new(self.given()),
        }
    }
}

/// How far the elements of an output that have been seen so far are from those that were wanted.
#[derive(Debug, Default)]
struct Distances {
    tolerance: f64,
    seen: usize,
    largest: f64,
    nans: usize,
    misses: usize,
    /// The first miss: its row-major index, its value and the wanted one.
    first_miss: Option<(usize, f64, f64)>,
}

impl Distances {
    fn add(&mut self, found: &Piece, wanted: impl Iterator<Item = f64>) {
        for (got, want) in iter::zip(found.values(), wanted) {
            let distance = distance(got, want);
            if distance > self.tolerance {
                self.misses += 1;
                self.first_miss.get_or_insert((self.seen, got, want));
            }
            self.largest = self.largest.max(distance);
            self.nans += usize::from(got.is_nan());
            self.seen += 1;
        }
    }

    fn check(&self, output: &Tensor, place: usize, cores: usize) -> Result<()> {
        let Some((flat, got, wanted)) = self.first_miss else { return Ok(()) };
        let hint = if got.is_nan() { "; the run may not have written it" } else { "" };
        let problem = format!(
            "output {place} misses its reference in {} of {}; the first is {:?}, which is {got} \
             and should be {wanted}{hint}",
            self.misses,
            text::count(self.seen, "element"),
            index_of(flat, output.shape())
        );
        Err(Error::Mismatch { cores, problem })
    }
}

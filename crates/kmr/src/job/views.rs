//! A job's views: tensors that share the memory of one above them.

use std::collections::BTreeMap;

use komorebi::Tensor;
use toml::Spanned;

use super::{
    file::Job,
    schema::{SliceSpec, TensorSpec},
};
use crate::{
    Failure, Result,
    failure::{shown, suggest},
    files,
};

/// The view that `given` describes. `viewed` is its `view`, and `above` are the tensors before it.
pub fn make(
    job: &Job,
    given: &Spanned<TensorSpec>,
    viewed: &Spanned<String>,
    above: &BTreeMap<&str, Tensor>,
) -> Result<Tensor> {
    let (spec, name) = (given.get_ref(), viewed.get_ref());
    let own_keys = [
        ("file", spec.file.is_some()),
        ("fill", spec.fill.is_some()),
        ("ramp", spec.ramp),
        ("random", spec.random.is_some()),
        ("format", spec.format.is_some()),
        ("layout", spec.layout.is_some()),
        ("shard", spec.shard.is_some()),
        ("tile_rows", spec.tile_rows.is_some()),
    ];
    if let Some((key, _)) = own_keys.iter().find(|(_, is_given)| *is_given) {
        let problem = format!("a view has no `{key}` of its own; give that to `{}`", shown(name));
        return Err(job.wrong(given, problem));
    }
    let Some(mut tensor) = above.get(name.as_str()).cloned() else {
        let hint = match job.spec.tensors.contains_key(name) {
            true => "a view comes after its tensor".into(),
            false => suggest(name, "tensors above", above.keys().copied()),
        };
        return Err(job.wrong(viewed, format!("no tensor above is `{}`; {hint}", shown(name))));
    };
    if let Some(slice) = &spec.slice {
        let SliceSpec { axis, start, end } = *slice.get_ref();
        let sliced = match end {
            Some(end) => tensor.slice(axis, start..end),
            None => tensor.slice(axis, start..),
        };
        tensor = sliced.map_err(job.at(slice))?;
    }
    if let Some(shape) = &spec.shape {
        files::check_axes(shape).map_err(Failure::shape)?;
        tensor = tensor.reshape(shape)?;
    }
    Ok(tensor)
}

impl Job {
    /// The tensor that a view is made from in the end, or the tensor itself. The job's tensors must
    /// have been made, which refuses views that go in a circle.
    pub(super) fn owner_of_memory<'a>(&'a self, mut name: &'a str) -> &'a str {
        while let Some(viewed) =
            self.spec.tensors.get(name).and_then(|it| it.get_ref().view.as_ref())
        {
            name = viewed.get_ref();
        }
        name
    }
}

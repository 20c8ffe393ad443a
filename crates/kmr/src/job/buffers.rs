//! From a job's buffers to the library's.

use komorebi::{Buffer, Format, Layout, ProgramBuilder, Tensor};

use super::{file::Job, schema::BufferSpec, tensors::Tensors};
use crate::{Failure, Result, failure::Blame};

impl BufferSpec {
    /// Its own format, or else that of the tensor under it, or else `default`, or else bf16.
    pub fn format(&self, tensors: &Tensors<'_>, default: Option<Format>) -> Format {
        let under = self.over.as_ref().and_then(|name| tensors.get(name.get_ref()).ok());
        let own = self.format.map(|named| named.0);
        own.or(under.map(Tensor::format)).or(default).unwrap_or(Format::Bf16)
    }
}

/// Adds a buffer to a program. One that lies over a tensor has the sizes of a shard by default.
pub fn add(
    mut builder: ProgramBuilder,
    spec: &BufferSpec,
    tensors: &Tensors<'_>,
    default_format: Option<Format>,
    job: &Job,
) -> Result<ProgramBuilder> {
    let (mut pages, mut page_bytes, mut tile_rows) = (spec.pages, spec.page_bytes, spec.tile_rows);
    if let Some(name) = &spec.over {
        let tensor = tensors.get(name.get_ref()).map_err(job.at(name))?;
        let Some(shards) = tensor.shards() else {
            return Err(
                job.wrong(name, "a buffer lies only over a sharded tensor; give that `shard`")
            );
        };
        let bytes = *page_bytes.get_or_insert(tensor.aligned_page_bytes());
        pages.get_or_insert((shards.bytes() / bytes.max(1)).max(1));
        if let Layout::ShortTile(rows) = tensor.layout() {
            tile_rows.get_or_insert(rows);
        }
        builder = builder.buffer_over(spec.index, tensor);
    }
    let pages = pages.ok_or_else(|| {
        let problem =
            format!("buffer {} needs `pages`, or `over` with a tensor's name", spec.index);
        Failure::new(Blame::Input, "job", problem)
    })?;
    let buffer = Buffer::tiles(spec.index, pages, spec.format(tensors, default_format));
    let buffer = page_bytes.into_iter().fold(buffer, Buffer::page_bytes);
    let buffer = tile_rows.into_iter().fold(buffer, Buffer::tile_rows);
    let buffer = if spec.unpack_to_registers { buffer.unpack_to_registers() } else { buffer };
    builder =
        spec.shares.into_iter().fold(builder, |it, other| it.buffer_sharing(spec.index, other));
    Ok(match &spec.name {
        Some(name) => builder.named_buffer(name, buffer),
        None => builder.buffer(buffer),
    })
}

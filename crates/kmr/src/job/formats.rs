//! Formats that a job leaves to their defaults, where those clash.
//!
//! A tensor with no `format` takes its file's, or bf16, and a buffer with none is bf16. Nothing
//! converts a tile on its way between the two, so a kernel would take one format's bits for
//! another's.

use std::{collections::BTreeSet, path::Path};

use komorebi::{Format, Kernel, Layout};
use toml::Spanned;

use super::{
    programs::Context,
    schema::{BufferSpec, ProgramSpec},
    values::{Entry, TensorNames, Word},
};
use crate::{Result, failure::shown};

/// A tiled tensor that a program is given, whole or through a view.
struct Tiled<'a> {
    name: &'a str,
    format: Format,
    program: &'a ProgramSpec,
}

impl<'a> Context<'a> {
    /// The tensors that a program gets by any kind of argument.
    fn tensors_of(&self, program: &'a ProgramSpec) -> BTreeSet<&'a str> {
        let (job, name) = (&self.job.spec, self.job.name_of(program));
        let is_for_it = |named: &Option<Spanned<String>>| match named {
            Some(named) => *named.get_ref() == name,
            None => job.programs.len() == 1,
        };
        let launches =
            job.launches.iter().map(Spanned::get_ref).filter(|it| is_for_it(&it.program));
        let lists = launches.flat_map(|launch| launch.args.iter()).chain(program.args.iter());
        let entries = lists.flat_map(|(_, list)| list.get_ref());
        let at_run_time = entries.flat_map(|entry| match entry.get_ref() {
            Entry::Word(word) => std::slice::from_ref(word),
            Entry::Core(words) => words,
        });
        let commands =
            job.commands.iter().map(Spanned::get_ref).filter(|it| is_for_it(&it.program));
        let of_commands = commands.flat_map(|command| &command.args);
        let of_commands = of_commands.flat_map(|args| args.get_ref().tensors());
        let fixed = program.compile_args.iter().chain(program.common_args.iter());
        let words = fixed.flat_map(|(_, words)| words).map(Spanned::get_ref);
        let by_word = words.chain(at_run_time).filter_map(|word| match word {
            Word::Tensor(name) | Word::Address(name) => Some(name),
            _ => None,
        });
        let named = program.named_tensors.iter().flat_map(|(_, tensors)| tensors.values());
        let by_name = named.flat_map(|names| match names.get_ref() {
            TensorNames::One(name) => std::slice::from_ref(name),
            TensorNames::Several(names) => names,
        });
        by_word.chain(by_name).chain(of_commands).map(String::as_str).collect()
    }

    /// Each tiled tensor of each program.
    fn tiled(&self) -> impl Iterator<Item = Tiled<'a>> {
        self.job.spec.programs.iter().map(Spanned::get_ref).flat_map(move |program| {
            self.tensors_of(program).into_iter().filter_map(move |name| {
                let tensor = self.tensors.get(name).ok()?;
                let name = self.job.owner_of_memory(name);
                let is_tiled = matches!(tensor.layout(), Layout::Tile | Layout::ShortTile(_));
                is_tiled.then(|| Tiled { name, format: tensor.format(), program })
            })
        })
    }

    fn format_of(&self, buffer: &BufferSpec) -> Format {
        buffer.format(self.tensors, self.format)
    }

    fn has_compute_kernel(&self, program: &ProgramSpec) -> bool {
        let Some(kernels) = program.kernels.as_ref().map(Spanned::get_ref) else { return false };
        let in_folder = |folder: &Path| self.job.locate(&folder.join("compute.cpp")).exists();
        kernels.sources.contains_key(&Kernel::Compute)
            || kernels.folder.as_deref().is_some_and(in_folder)
    }

    /// Refuses a tiled tensor whose format is a default, if its program has only buffers for tiles
    /// of other formats. Only a compute kernel interprets a buffer's format: the movers copy bytes,
    /// and the emulator reports a page that does not fit.
    pub fn check_default_formats(&self) -> Result<()> {
        let unsigned = |format| if format == Format::I32 { Format::U32 } else { format };
        for Tiled { name, format, program } in self.tiled().filter(|_| self.format.is_none()) {
            let spec = &self.job.spec.tensors[name];
            let could_take_it = program.buffers.iter().any(|buffer| {
                buffer.page_bytes.is_some() || unsigned(self.format_of(buffer)) == unsigned(format)
            });
            let Some(buffer) = program.buffers.first().filter(|_| program.buffers_of.is_none())
            else {
                continue;
            };
            if could_take_it || spec.get_ref().format.is_some() || !self.has_compute_kernel(program)
            {
                continue;
            }
            let source = if spec.get_ref().file.is_some() { "from its file" } else { "by default" };
            let default = if buffer.format.is_none() { " by default" } else { "" };
            let (name, other) = (shown(name), self.format_of(buffer));
            let message = format!(
                "`{name}` is {format} {source}, and buffer {} is {other}{default}; no buffer of `{}` \
                 is {format}, so give `{name}` `format = \"{other}\"`, or its buffer \
                 `format = \"{format}\"`",
                buffer.index,
                shown(&self.job.name_of(program)),
            );
            return Err(self.job.wrong(spec, message));
        }
        Ok(())
    }

    /// For a job that has failed: a buffer whose default format may be the cause.
    pub fn default_format_note(&self) -> Option<String> {
        self.tiled().find_map(|Tiled { name, format, program }| {
            let mut buffers = program.buffers.iter();
            let buffer = buffers.find(|it| it.format.is_none() && it.page_bytes.is_none() && it.over.is_none())?;
            let (name, index, other) = (shown(name), buffer.index, self.format_of(buffer));
            (other != format).then(|| {
                format!(
                    "`{name}` is {format}, and buffer {index} is {other} because it names no format; \
                     if it takes tiles of `{name}`, give it `format = \"{format}\"`"
                )
            })
        })
    }
}

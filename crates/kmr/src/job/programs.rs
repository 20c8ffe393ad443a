//! From a job's programs to the library's.

use std::{collections::BTreeMap, fmt::Display, ops::Range, path::PathBuf};

use komorebi::{
    Arg, Broadcast, CoreSet, Dynamic, Fidelity, Format, Kernel, Kernels, Program, ProgramBuilder,
    Session,
};
use toml::Spanned;

use super::{
    buffers,
    defines::Defines,
    file::Job,
    schema::{Along, BroadcastSpec, DynamicSpec, Mover, ProgramSpec},
    tensors::Tensors,
    values::{Entry, KernelsSpec, Source, TensorNames, Word, group},
};
use crate::{
    Failure, Result,
    failure::{Blame, shown, suggest},
};

/// What the programs of a job are built from.
#[derive(Debug)]
pub struct Context<'a> {
    pub job: &'a Job,
    pub tensors: &'a Tensors<'a>,
    pub defines: &'a Defines,
    pub session: &'a Session,
    /// For buffers that name none.
    pub format: Option<Format>,
    /// In place of each program's own.
    pub fidelity: Option<Fidelity>,
}

/// Compiles programs that have been checked, and returns the user's files that they include.
pub type Compile<'a> = Box<dyn FnOnce() -> Result<Vec<PathBuf>> + 'a>;

/// A kernel's arguments as written: one list for all cores, or a list for each.
pub type ArgsSpec = Spanned<Vec<Spanned<Entry>>>;

/// How many cores the arguments are for, if they say.
pub fn listed_cores(args: &ArgsSpec) -> Option<usize> {
    let entries = args.get_ref();
    matches!(entries.first()?.get_ref(), Entry::Core(_)).then_some(entries.len())
}

fn dynamic(spec: &DynamicSpec) -> Dynamic {
    let dynamic = Dynamic::new(spec.handler.0.clone());
    let dynamic = spec.message_bytes.into_iter().fold(dynamic, Dynamic::message_bytes);
    let dynamic = spec.max_live.into_iter().fold(dynamic, Dynamic::max_live);
    spec.counters.into_iter().fold(dynamic, Dynamic::counters)
}

/// The arguments for a program of this many cores.
fn broadcast(spec: &BroadcastSpec, cores: usize) -> Broadcast {
    let broadcast = match spec.along {
        Along::Rows => Broadcast::rows(spec.buffer),
        Along::Columns => Broadcast::columns(spec.buffer),
    };
    let mut broadcast = spec.block_pages.into_iter().fold(broadcast, Broadcast::block_pages);
    if spec.args_first {
        broadcast = broadcast.args_first();
    }
    if let Some(Mover::Writer) = spec.mover {
        broadcast = broadcast.mover(Kernel::Writer);
    }
    if let Some(sides) = spec.rectangle {
        let range = |[start, end]: [usize; 2]| start..end;
        broadcast = broadcast.rectangle(range(sides.columns), range(sides.rows));
    }
    if spec.first.is_some() || spec.cores.is_some() {
        broadcast = broadcast.cores(group(spec.cores, spec.first.unwrap_or(0), cores));
    }
    broadcast
}

impl Context<'_> {
    /// The program's cores of the grid.
    pub fn range(&self, given: &Spanned<ProgramSpec>) -> Result<Range<usize>> {
        let spec = given.get_ref();
        let all = self.session.cores();
        let range = group(spec.cores, spec.first, all);
        if range.end > all {
            let message = format!("the program asks for cores {range:?}, and there are {all}");
            return Err(self.job.wrong(given, message));
        }
        Ok(range)
    }

    /// The index of the program with this name.
    pub fn find(&self, name: &Spanned<String>) -> Result<usize> {
        let programs = self.job.spec.programs.iter();
        let names: Vec<_> = programs.map(|spec| self.job.name_of(spec.get_ref())).collect();
        names.iter().position(|known| known == name.get_ref()).ok_or_else(|| {
            let hint = suggest(name.get_ref(), "programs", names.iter().map(String::as_str));
            self.job.wrong(name, format!("there is no program `{}`; {hint}", shown(name.get_ref())))
        })
    }

    /// The program on a set of so many cores. `args` replace its own for the kernels that they name.
    pub fn program<'s>(
        &self,
        given: &'s Spanned<ProgramSpec>,
        (set, cores): (CoreSet, usize),
        args: impl Iterator<Item = (Kernel, &'s ArgsSpec)>,
    ) -> Result<Program> {
        let (job, spec) = (self.job, given.get_ref());
        let Some(kernels) = &spec.kernels else {
            return Err(
                job.wrong(given, "a program needs `kernels`: a folder, or a table of files")
            );
        };
        let sources = self.kernels(kernels.get_ref());
        let mut builder = Program::builder(job.name_of(spec))
            .kernels(sources)
            .place(set)
            .reader_noc(spec.reader_noc)
            .fidelity(self.fidelity.or(spec.fidelity.map(|named| named.0)).unwrap_or_default())
            .fp32_accumulate(spec.fp32_accumulate)
            .full_sync(spec.full_sync)
            .approximate(spec.approximate)
            .precise_bfp8(spec.precise_bfp8)
            .vectors(spec.vectors);
        builder = spec.dynamic.iter().map(dynamic).fold(builder, ProgramBuilder::dynamic);
        for spec in &spec.broadcasts {
            builder = builder.broadcast(broadcast(spec, cores));
        }
        builder = self.memory(builder, given)?;
        builder = self.defines.add_to(builder, &job.name_of(spec), spec);
        for folder in &spec.include_dirs {
            builder = builder.include_dir(job.locate(folder));
        }
        for (name, &number) in &spec.handlers {
            builder = builder.handler(name, number);
        }
        if let Some(header) = &spec.handlers_from {
            builder = builder.handlers_from(job.locate(header));
        }
        for (kernel, level) in spec.optimization.iter() {
            builder = builder.optimization(kernel, level.0);
        }
        for (kernel, words) in spec.compile_args.iter() {
            for word in words {
                builder = self.compile_arg(builder, kernel, word).map_err(job.at(word))?;
            }
        }
        let args: BTreeMap<_, _> = spec.args.iter().chain(args).collect();
        for (kernel, args) in args {
            let lists = self.core_args(args, cores)?;
            builder = builder.core_args(kernel, move |core| lists[core % lists.len()].clone());
        }
        self.names(builder, spec)?.build().map_err(job.at(given))
    }

    /// What tt-metal's newer kernels ask for by name, and the common arguments.
    fn names(&self, mut builder: ProgramBuilder, spec: &ProgramSpec) -> Result<ProgramBuilder> {
        let arg = |word: &Spanned<Word>| self.arg(word.get_ref(), word);
        for (kernel, words) in spec.common_args.iter() {
            builder =
                builder.common_args(kernel, words.iter().map(arg).collect::<Result<Vec<_>>>()?);
        }
        for (kernel, names) in spec.arg_names.iter() {
            builder = builder.arg_names(kernel, names);
        }
        for (kernel, constants) in spec.named_compile_args.iter() {
            for (name, word) in constants {
                builder = builder.named_compile_arg(kernel, name, arg(word)?);
            }
        }
        for (kernel, tensors) in spec.named_tensors.iter() {
            for (name, given) in tensors {
                let tensor = |name: &String| self.tensors.get(name).map_err(self.job.at(given));
                builder = match given.get_ref() {
                    TensorNames::One(one) => builder.named_tensor(kernel, name, tensor(one)?),
                    TensorNames::Several(all) => {
                        let all = all.iter().map(tensor).collect::<Result<Vec<_>>>()?;
                        builder.named_tensors(kernel, name, all)
                    }
                };
            }
        }
        for (name, value) in &spec.named_semaphores {
            builder = builder.named_semaphore(name, self.bits(value)?);
        }
        Ok(builder)
    }

    fn kernels(&self, spec: &KernelsSpec) -> Kernels {
        let folder = spec.folder.as_ref().map(|folder| Kernels::folder(self.job.locate(folder)));
        let kernels =
            spec.sources.iter().fold(folder.unwrap_or_default(), |all, (&kernel, source)| {
                match source {
                    Source::File(path) => all.file(kernel, self.job.locate(path)),
                    Source::Text { source } => all.source(kernel, source),
                }
            });
        let kernels = match &spec.movement {
            Some(Source::File(path)) => kernels.movement_file(self.job.locate(path)),
            Some(Source::Text { source }) => kernels.movement_source(source),
            None => kernels,
        };
        spec.headers.iter().fold(kernels, |all, (name, text)| all.header(name, text))
    }

    /// Adds a program's buffers and semaphores, after those of its `buffers_of`.
    fn memory(
        &self,
        mut builder: ProgramBuilder,
        given: &Spanned<ProgramSpec>,
    ) -> Result<ProgramBuilder> {
        let mut owners = vec![given];
        if let Some(name) = &given.get_ref().buffers_of {
            owners.insert(0, &self.job.spec.programs[self.find(name)?]);
            if owners[0].get_ref().buffers_of.is_some() {
                return Err(self.job.wrong(
                    name,
                    "that program has `buffers_of` too; name the one that lists the buffers",
                ));
            }
        }
        for owner in owners {
            for buffer in &owner.get_ref().buffers {
                builder = buffers::add(builder, buffer, self.tensors, self.format, self.job)
                    .map_err(self.job.at(owner))?;
            }
            for value in &owner.get_ref().semaphores {
                builder = builder.semaphore(self.bits(value)?);
            }
        }
        Ok(builder)
    }

    fn compile_arg(
        &self,
        builder: ProgramBuilder,
        kernel: Kernel,
        word: &Spanned<Word>,
    ) -> Result<ProgramBuilder> {
        Ok(match word.get_ref() {
            Word::Tensor(name) => builder.accessor(kernel, self.tensors.get(name)?),
            &Word::Pages(bytes) => builder.page_accessor(kernel, bytes),
            other => builder.compile_args(kernel, [self.arg(other, word)?]),
        })
    }

    /// A word that must be a plain number.
    pub fn bits(&self, word: &Spanned<Word>) -> Result<u32> {
        match word.get_ref() {
            &Word::Bits(bits) => Ok(bits),
            _ => Err(self.job.wrong(word, "give a number here")),
        }
    }

    /// Fails if `what` did not give the result that the job expects of it.
    pub fn expect(&self, expected: &Spanned<Word>, what: impl Display, got: u32) -> Result<()> {
        let want = self.bits(expected)?;
        if got == want {
            return Ok(());
        }
        let message = format!("the result of {what} is {got} and should be {want}");
        Err(self.job.point(expected.span(), Failure::new(Blame::Kernel, "expectation", message)))
    }

    /// An argument at run time, which stands at `place`.
    pub fn arg<T>(&self, word: &Word, place: &Spanned<T>) -> Result<Arg> {
        match word {
            &Word::Bits(bits) => Ok(bits.into()),
            Word::Tensor(name) | Word::Address(name) => {
                self.tensors.get(name).map(Arg::from).map_err(self.job.at(place))
            }
            &Word::Noc { core, y } => match self.session.noc_coordinates(core) {
                Some(place) => Ok(if y { place.1 } else { place.0 }.into()),
                None => {
                    let last = self.session.cores() - 1;
                    Err(self.job.wrong(place, format!("there is no core {core}; give 0 to {last}")))
                }
            },
            Word::Pages(_) => Err(self.job.wrong(place, "an accessor belongs in `compile_args`")),
        }
    }

    /// One list for each of `cores`, or one for all.
    fn core_args(&self, args: &ArgsSpec, cores: usize) -> Result<Vec<Vec<Arg>>> {
        let (mut shared, mut own) = (Vec::new(), Vec::new());
        for entry in args.get_ref() {
            match entry.get_ref() {
                Entry::Word(word) => shared.push(self.arg(word, entry)?),
                Entry::Core(words) => {
                    own.push(
                        words.iter().map(|word| self.arg(word, entry)).collect::<Result<_>>()?,
                    );
                }
            }
        }
        let problem = match own.len() {
            0 => return Ok(vec![shared]),
            _ if !shared.is_empty() => "these arguments mix words and lists".into(),
            lists if lists != cores => {
                format!("these arguments are for {lists} cores, not {cores}")
            }
            _ => return Ok(own),
        };
        Err(self.job.wrong(args, problem + "; give one list for all cores, or one list for each"))
    }
}

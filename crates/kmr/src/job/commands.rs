//! A job's commands: its programs are loaded together, and the commands run in order.

use std::time::Instant;

use komorebi::{
    Command, Error, Handle, Handler, Load, Program, Run, Thread, Value,
    compare::{Measurement, Probe},
};
use toml::Spanned;

use super::{
    arguments::{Arguments, Typed},
    file::Job,
    programs::{Compile, Context},
    schema::CommandSpec,
    threads,
    values::group,
};
use crate::{
    Failure, Result,
    failure::{Blame, shown, suggest},
    outcome::Samples,
    progress,
    shared_flags::Count,
};

/// A job's programs and commands, for one count of cores.
#[derive(Debug)]
pub struct Commands<'a> {
    context: &'a Context<'a>,
    programs: Vec<Program>,
    threads: Vec<Thread>,
    steps: Vec<Step<'a>>,
}

#[derive(Debug)]
struct Step<'a> {
    spec: &'a Spanned<CommandSpec>,
    name: String,
    cores: usize,
    command: Command,
    /// Indices of earlier steps.
    after: Vec<usize>,
}

impl<'a> Commands<'a> {
    /// `count` replaces every command's own.
    pub fn new(context: &'a Context<'a>, count: Option<Count>) -> Result<Self> {
        let specs = context.job.spec.programs.iter();
        let programs = specs.map(|spec| {
            let cores = context.range(spec)?;
            context.program(spec, (cores.clone().into(), cores.len()), [].into_iter())
        });
        let programs = programs.collect::<Result<_>>()?;
        let threads = context.job.spec.threads.iter().map(|spec| threads::thread(context, spec));
        let threads = threads.collect::<Result<_>>()?;
        let mut all = Self { context, programs, threads, steps: Vec::new() };
        for spec in &context.job.spec.commands {
            all.steps.push(all.step(spec, count)?);
        }
        Ok(all)
    }

    /// The index of the program that a command is for.
    fn owner(&self, spec: &CommandSpec) -> Result<usize> {
        let (job, handler) = (self.context.job, &spec.handler);
        let places = match &spec.program {
            Some(name) => self.context.find(name).map(|place| place..place + 1)?,
            None => 0..self.programs.len(),
        };
        let has_it = |&place: &usize| match &handler.get_ref().0 {
            Handler::Name(name) => self.programs[place].handler(name).is_some(),
            _ => true,
        };
        match places.clone().filter(has_it).collect::<Vec<_>>()[..] {
            [place] => Ok(place),
            [] => {
                let typed = handler.get_ref().0.to_string();
                let known = self.programs[places].iter().flat_map(Program::handlers);
                let hint = suggest(&typed, "named handlers", known.map(|(name, _)| name));
                let message = format!("there is no handler `{}`; {hint}", shown(&typed));
                Err(job
                    .point(handler.span(), Failure::new(Blame::Input, "unknown-handler", message)))
            }
            _ => {
                Err(job.wrong(handler, "several programs could run this; name one with `program`"))
            }
        }
    }

    fn step(&self, given: &'a Spanned<CommandSpec>, count: Option<Count>) -> Result<Step<'a>> {
        let (context, job, spec) = (self.context, self.context.job, given.get_ref());
        let owner = self.owner(spec)?;
        let count = count.or(spec.cores.as_ref().map(|cores| *cores.get_ref()));
        let available = context.range(&job.spec.programs[owner])?.len();
        let range = group(count, spec.first.unwrap_or(0), available);
        let cores = range.len();

        let handler = &spec.handler.get_ref().0;
        let mut command = Command::new(handler.clone()).program(&self.programs[owner]);
        command = match (spec.queued, spec.first) {
            (false, _) => command.cores(range),
            (true, None) => command.queued(cores),
            (true, Some(_)) => {
                return Err(job.wrong(given, "a queued command takes any free cores; drop `first`"));
            }
        };
        if let Some(args) = &spec.args {
            command = args.get_ref().add_to(command, context)?;
        }
        if spec.exclusive {
            command = command.exclusive();
        }
        spec.expect.iter().try_for_each(|word| context.bits(word).map(drop))?;
        if spec.result || spec.expect.is_some() {
            command = command.result();
        }
        let earlier = |name: &Spanned<String>| {
            self.steps.iter().rposition(|step| step.name == *name.get_ref()).ok_or_else(|| {
                let names = self.steps.iter().map(|step| step.name.as_str());
                let hint = suggest(name.get_ref(), "earlier commands", names);
                job.wrong(
                    name,
                    format!("no earlier command is `{}`; {hint}", shown(name.get_ref())),
                )
            })
        };
        let after = spec.after.iter().map(earlier).collect::<Result<_>>()?;
        let name = spec.name.clone().unwrap_or_else(|| handler.to_string());
        Ok(Step { spec: given, name, cores, command, after })
    }

    /// Refuses what loading the programs or submitting a command would.
    pub fn check(&self) -> Result<Compile<'a>> {
        let Context { job, session, .. } = *self.context;
        let checked = session.check(self.load()?).map_err(|error| refused_load(job, error))?;
        for step in &self.steps {
            checked.command(&step.command).map_err(|error| self.refused(step, error))?;
        }
        Ok(Box::new(move || checked.compile().map_err(|error| refused_load(job, error))))
    }

    /// Loads the programs, and goes through the commands `repeat` times.
    pub fn run(&self, repeat: u32, probe: &Probe<'_>) -> Result<Vec<Measurement>> {
        let Context { job, session, .. } = *self.context;
        progress::doing(progress::LOADING);
        let run = session.load(self.load()?).map_err(|error| refused_load(job, error))?;
        let loaded = Instant::now();
        let mut samples: Vec<_> = self.steps.iter().map(|_| Samples::default()).collect();
        for index in 0..repeat {
            progress::counting(progress::RUNNING, index, repeat);
            self.pass(&run, probe, &mut samples)?;
        }
        let steps = self.steps.iter().zip(samples);
        let mut rows = steps.map(|(step, samples)| samples.row(&step.name, step.cores)).collect();
        threads::finish(self.context, &run, loaded, &mut rows)?;
        Ok(rows)
    }

    fn load(&self) -> Result<Load> {
        let job = self.context.job;
        let mut threads = self.threads.iter().cloned();
        let load = match self.programs.split_first() {
            Some((first, others)) => others.iter().fold(Load::new(first), Load::and),
            None => threads.next().ok_or_else(|| job.lacks("`[program]`"))?.into(),
        };
        let mut load = threads.fold(load, Load::thread);
        if let Some(limits) = job.spec.limits.as_ref().map(Spanned::get_ref) {
            load = limits.deadline.iter().fold(load, |load, limit| load.deadline(limit.0));
            load = limits.wait_limit.iter().fold(load, |load, limit| load.wait_limit(limit.0));
            load = limits.depth.into_iter().fold(load, Load::depth);
        }
        Ok(load)
    }

    /// Submits each command, and waits for all that are open at each that says so and at the end.
    fn pass(&self, run: &Run, probe: &Probe<'_>, samples: &mut [Samples]) -> Result<()> {
        let mut submitted: Vec<(Handle, Instant)> = Vec::with_capacity(self.steps.len());
        let mut ended = 0;
        for (place, step) in self.steps.iter().enumerate() {
            let open = step.after.iter().filter(|&&earlier| earlier >= ended);
            let command =
                open.fold(step.command.clone(), |c, &earlier| c.after(submitted[earlier].0));
            let start = Instant::now();
            submitted
                .push((run.submit(command).map_err(|error| self.refused(step, error))?, start));
            if step.spec.get_ref().wait == Some(false) && place + 1 < self.steps.len() {
                continue;
            }
            for (place, &(handle, start)) in submitted.iter().enumerate().skip(ended) {
                let event = run.wait(handle, self.context.job.timeout())?;
                samples[place].timings.add(event.elapsed(), start.elapsed());
                samples[place].result = event.result();
                let Step { spec, name, .. } = &self.steps[place];
                if let (Some(expected), Some(got)) = (&spec.get_ref().expect, event.result()) {
                    self.context.expect(expected, format_args!("`{name}`"), got)?;
                }
            }
            // Commands that were in flight together share their limit.
            let limit = probe.limit();
            samples[ended..=place].iter_mut().for_each(|samples| samples.limit = limit);
            ended = submitted.len();
        }
        Ok(())
    }

    /// Points at the key that the library refused.
    fn refused(&self, step: &Step<'_>, error: Error) -> Failure {
        let (job, spec) = (self.context.job, step.spec.get_ref());
        match (&error, &spec.cores, &spec.args) {
            (Error::UnknownHandler { .. }, ..) => job.at(&spec.handler)(error),
            (Error::BadGroup { .. }, Some(cores), _) => job.at(cores)(error),
            (Error::TooManyArguments { .. }, _, Some(args)) => job.at(args)(error),
            (Error::Argument { name, .. }, _, Some(args)) => {
                job.point(args.get_ref().place_of(name).unwrap_or(args.span()), error.into())
            }
            _ => job.at(step.spec)(error),
        }
    }
}

/// Points at the table that the library refused to load.
fn refused_load(job: &Job, error: Error) -> Failure {
    let spec = &job.spec;
    match (&error, &spec.limits, &spec.threads[..]) {
        (Error::Program { program, .. } | Error::BuffersExceedL1 { program, .. }, ..) => {
            match spec.programs.iter().find(|spec| job.name_of(spec.get_ref()) == *program) {
                Some(spec) => job.at(spec)(error),
                None => error.into(),
            }
        }
        (Error::Setting { .. }, Some(limits), _) => job.at(limits)(error),
        (Error::Thread { .. }, _, [only]) => job.at(only)(error),
        _ => error.into(),
    }
}

impl Arguments {
    fn add_to(&self, command: Command, context: &Context<'_>) -> Result<Command> {
        match self {
            Self::Positional(words) => {
                let args = words.iter().map(|word| context.arg(word.get_ref(), word));
                Ok(command.args(args.collect::<Result<Vec<_>>>()?))
            }
            Self::Named(named) => named.iter().try_fold(command, |command, (name, given)| {
                Ok(command.arg(name.get_ref().clone(), given.get_ref().value(context, given)?))
            }),
        }
    }
}

impl Typed {
    /// `place` is that of the whole argument.
    fn value(&self, context: &Context<'_>, place: &Spanned<Self>) -> Result<Value> {
        let tensor = |name| context.tensors.get(name).map_err(context.job.at(place));
        Ok(match self {
            Self::Constant(value) => value.clone(),
            Self::Tensor(name) => tensor(name)?.into(),
            Self::Address(name) => match tensor(name)? {
                tensor if tensor.address() == 0 && tensor.pages() > 0 => {
                    let problem = format!(
                        "`{}` is a slice, which no address describes; make this argument a \
                         `km::In`, `km::Out` or `km::InOut`",
                        shown(name)
                    );
                    return Err(context.job.wrong(place, problem));
                }
                tensor => tensor.address().into(),
            },
            Self::List(list) => {
                list.iter().map(|it| it.value(context, place)).collect::<Result<Vec<_>>>()?.into()
            }
        })
    }
}

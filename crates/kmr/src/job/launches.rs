//! A job's launches: plain tt-metal kernels, which run once and return.

use std::{num::NonZeroU32, time::Instant};

use komorebi::{
    Program,
    compare::{Measurement, Probe},
};
use toml::Spanned;

use super::{
    programs::{Compile, Context, listed_cores},
    schema::LaunchSpec,
    values::group,
};
use crate::{Result, outcome::Samples, progress, shared_flags::Count};

/// A job's launches, for one count of cores.
#[derive(Debug)]
pub struct Launches<'a> {
    context: &'a Context<'a>,
    /// Each launch's program, and how many cores it has.
    programs: Vec<(Program, usize)>,
}

/// A launch's program with its number of cores, and its table.
type Part<'p, 'a> = (&'p (Program, usize), &'a Spanned<LaunchSpec>);

impl<'a> Launches<'a> {
    /// `count` replaces every launch's own.
    pub fn new(context: &'a Context<'a>, count: Option<Count>) -> Result<Self> {
        let job = context.job;
        if let Some(given) = &job.spec.limits {
            let limits = given.get_ref();
            if limits.deadline.is_some() || limits.wait_limit.is_some() || limits.depth.is_some() {
                return Err(job.wrong(given, "the only limit of a launch is `timeout`"));
            }
        }
        if let Some(first) = job.spec.launches.first().filter(|first| first.get_ref().together) {
            return Err(
                job.wrong(first, "`together` joins the launch above, and this is the first")
            );
        }
        let programs = job.spec.launches.iter().map(|spec| program(context, spec, count));
        Ok(Self { context, programs: programs.collect::<Result<_>>()? })
    }

    /// The launches, with those that start together in one list.
    fn together(&self) -> Vec<Vec<Part<'_, 'a>>> {
        let all: Vec<_> = self.programs.iter().zip(&self.context.job.spec.launches).collect();
        all.chunk_by(|_, (_, next)| next.get_ref().together).map(Vec::from).collect()
    }

    /// Refuses what launching would.
    pub fn check(&self) -> Result<Compile<'a>> {
        let (job, mut all) = (self.context.job, Vec::new());
        for parts in self.together() {
            let (programs, last) =
                (parts.iter().map(|((one, _), _)| one), parts[parts.len() - 1].1);
            all.push((self.context.session.check_launch(programs).map_err(job.at(last))?, last));
        }
        Ok(Box::new(move || {
            let sources = all.iter().map(|(checked, spec)| checked.compile().map_err(job.at(spec)));
            Ok(sources.collect::<Result<Vec<_>>>()?.concat())
        }))
    }

    /// Goes through the launches `repeat` times.
    pub fn run(&self, repeat: u32, probe: &Probe<'_>) -> Result<Vec<Measurement>> {
        let (job, launches) = (self.context.job, self.together());
        let mut samples: Vec<_> = launches.iter().map(|_| Samples::default()).collect();
        for index in 0..repeat {
            progress::counting("compiling and launching", index, repeat);
            for (parts, samples) in launches.iter().zip(&mut samples) {
                let (programs, start) = (parts.iter().map(|((one, _), _)| one), Instant::now());
                let elapsed = self.context.session.launch_together(programs, job.timeout());
                let elapsed = elapsed.map_err(job.at(parts[parts.len() - 1].1))?;
                samples.timings.add(elapsed, start.elapsed());
                samples.limit = probe.limit();
            }
        }
        let rows = launches.iter().zip(samples).map(|(parts, samples)| {
            let names = parts.iter().map(|((program, _), spec)| {
                spec.get_ref().name.as_deref().unwrap_or(program.name())
            });
            let cores = parts.iter().map(|((_, cores), _)| cores).sum();
            samples.row(&names.collect::<Vec<_>>().join(" + "), cores)
        });
        Ok(rows.collect())
    }
}

fn program(
    context: &Context<'_>,
    given: &Spanned<LaunchSpec>,
    count: Option<Count>,
) -> Result<(Program, usize)> {
    let (job, spec) = (context.job, given.get_ref());
    let owner = match (&spec.program, &job.spec.programs[..]) {
        (Some(name), all) => &all[context.find(name)?],
        (None, [only]) => only,
        (None, _) => {
            return Err(job.wrong(given, "there are several programs; name one with `program`"));
        }
    };
    if let Some(on) = &spec.on {
        if spec.first != 0 || spec.cores.or(count).is_some() {
            return Err(job.wrong(
                on,
                "`on` names the launch's cores, so it takes no `first`, `cores` or --cores",
            ));
        }
        let (set, grid) = (on.get_ref().0.clone(), context.session.grid());
        let cores = set.numbers(grid).map_err(job.at(on))?.len();
        return Ok((context.program(owner, (set, cores), spec.args.iter())?, cores));
    }
    let listed = spec.args.iter().find_map(|(_, args)| listed_cores(args));
    let listed = listed.and_then(|cores| NonZeroU32::new(cores as u32)).map(Count::Exactly);
    let all = context.range(owner)?;
    let own = group(count.or(spec.cores).or(listed), spec.first, all.len());
    if own.end > all.len() {
        let message = format!("the launch asks for cores {own:?}, and there are {}", all.len());
        return Err(job.wrong(given, message));
    }
    let cores = all.start + own.start..all.start + own.end;
    Ok((context.program(owner, (cores.into(), own.len()), spec.args.iter())?, own.len()))
}

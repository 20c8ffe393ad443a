//! A job's threads: C programs on the X280 cores, which start when its programs are loaded.

use std::time::Instant;

use komorebi::{Run, Thread, compare::Measurement};
use toml::Spanned;

use super::{programs::Context, schema::ThreadSpec, values::TensorNames, values::group};
use crate::{Failure, Result, failure::Blame, outcome::Samples};

const CLUSTER_CORES: usize = 4;

pub fn thread(context: &Context<'_>, given: &Spanned<ThreadSpec>) -> Result<Thread> {
    let (job, spec) = (context.job, given.get_ref());
    let mut thread = match (&spec.file, &spec.source) {
        (Some(file), None) => {
            let path = std::path::absolute(job.locate(file)).unwrap_or_default();
            match (path.parent(), path.file_name()) {
                (Some(folder), Some(name)) => Thread::new(folder, name.to_string_lossy()),
                _ => return Err(job.wrong(given, "a thread's `file` is a C file")),
            }
        }
        (None, Some(source)) => Thread::source(source),
        _ => return Err(job.wrong(given, "give a thread one of `file` and `source`")),
    };
    let words = spec.words.iter().map(|word| context.arg(word.get_ref(), word));
    thread = thread.words(words.collect::<Result<Vec<_>>>()?);
    thread = spec.clusters.clone().into_iter().fold(thread, Thread::clusters);
    thread = spec.deadline.iter().fold(thread, |thread, limit| thread.deadline(limit.0));
    for (name, value) in &spec.defines {
        thread = thread.define(name, context.defines.text(value));
    }
    spec.expect.iter().try_for_each(|word| context.bits(word).map(drop))?;
    for region in &spec.regions {
        let tensor = |name: &String| context.tensors.get(name).map_err(job.at(region));
        thread = match region.get_ref() {
            TensorNames::One(name) => thread.region(tensor(name)?),
            TensorNames::Several(names) => {
                thread.region_per_cluster(names.iter().map(tensor).collect::<Result<Vec<_>>>()?)
            }
        };
    }
    for serve in &spec.serve {
        let cores = group(serve.cores, serve.first, context.session.cores());
        thread = thread.serve(cores, serve.cluster, serve.core);
    }
    thread = if spec.serve_all { thread.serve_all() } else { thread };
    Ok(if spec.until_stopped { thread.until_stopped() } else { thread })
}

/// Waits for the threads that end by themselves, stops the run, and so ends the others. Each
/// cluster gets a row.
pub fn finish(
    context: &Context<'_>,
    run: &Run,
    loaded: Instant,
    rows: &mut Vec<Measurement>,
) -> Result<()> {
    let mut specs: Vec<_> = context.job.spec.threads.iter().map(Spanned::get_ref).collect();
    specs.sort_by_key(|spec| spec.until_stopped);
    let mut stop = Some(|| run.stop());
    for spec in specs {
        stop.take_if(|_| spec.until_stopped).map_or(Ok(()), |stop| stop())?;
        for &cluster in spec.clusters.as_deref().unwrap_or(&[1]) {
            let result = run
                .thread_result(cluster, context.job.timeout())
                .map_err(|error| Failure { blame: Blame::Kernel, ..error.into() })?;
            let (name, got) = (format!("cluster {cluster}"), result.code());
            spec.expect.iter().try_for_each(|expected| context.expect(expected, &name, got))?;
            let mut samples = Samples::default();
            samples.timings.add(result.elapsed(), loaded.elapsed());
            samples.result = Some(got);
            rows.push(samples.row(&name, CLUSTER_CORES));
        }
    }
    Ok(stop.map_or(Ok(()), |stop| stop())?)
}

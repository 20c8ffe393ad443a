//! The text of a job's macros, and above all the C++ type of its numbers.
//!
//! A number with a point or an exponent is a `float` only if that loses nothing: the float is the
//! same number, and the job has no f64 data for it to be used on. Otherwise it is a `double`. A
//! double converts wherever a float is taken, but `std::bit_cast<uint32_t>` and templates such as
//! `std::max` need the exact type, so a kernel that compiles only with a float is given one.

use std::collections::BTreeSet;

use komorebi::{Format, Kernel, ProgramBuilder};

use super::{
    file::Job,
    schema::ProgramSpec,
    tensors::Tensors,
    values::{Define, as_float},
};
use crate::{Failure, Result, console, failure::shown};

/// One macro in one kernel of a program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Use {
    program: String,
    kernel: Kernel,
    name: String,
    /// Its value as a `float`.
    literal: String,
    /// Whether that is the same number.
    exact: bool,
}

#[derive(Debug)]
pub struct Defines {
    job_has_f64: bool,
    /// The doubles that are given as floats.
    narrowed: BTreeSet<Use>,
}

fn is_float(number: f64) -> bool {
    f64::from(number as f32) == number
}

impl Defines {
    /// `format` is that of buffers that name none.
    pub fn new(job: &Job, tensors: &Tensors<'_>, format: Option<Format>) -> Self {
        let buffers = job.spec.programs.iter().flat_map(|program| &program.get_ref().buffers);
        let of_buffers = buffers.filter_map(|buffer| buffer.format.map(|named| named.0).or(format));
        let job_has_f64 = tensors.formats().chain(of_buffers).any(|format| format == Format::F64);
        Self { job_has_f64, narrowed: BTreeSet::new() }
    }

    fn is_double(&self, number: f64) -> bool {
        self.job_has_f64 || !is_float(number)
    }

    pub fn text(&self, define: &Define) -> String {
        match *define {
            Define::Text(ref text) => text.clone(),
            Define::Real(number) if self.is_double(number) => format!("{number:?}"),
            Define::Real(number) => format!("{:?}f", number as f32),
        }
    }

    /// Gives the program with this name its macros.
    pub fn add_to(
        &self,
        mut builder: ProgramBuilder,
        program: &str,
        spec: &ProgramSpec,
    ) -> ProgramBuilder {
        for (name, value) in &spec.defines {
            builder = builder.define(name, self.text(value));
        }
        for (kernel, defines) in spec.kernel_defines.iter() {
            for (name, value) in defines {
                builder = builder.kernel_define(kernel, name, self.text(value));
            }
        }
        let narrowed = self.narrowed.iter().filter(|it| it.program == program);
        narrowed
            .fold(builder, |builder, it| builder.kernel_define(it.kernel, &it.name, &it.literal))
    }

    /// The doubles of this kernel, in every program, that are within a float's range.
    fn doubles(&self, job: &Job, kernel: Kernel) -> Vec<Use> {
        let mut uses = Vec::new();
        for spec in job.spec.programs.iter().map(|spec| spec.get_ref()) {
            let mut seen = spec.defines.clone();
            let own = spec.kernel_defines.iter().filter(|&(of, _)| of == kernel);
            own.for_each(|(_, defines)| seen.extend(defines.clone()));
            for (name, define) in seen {
                if let Define::Real(number) = define
                    && self.is_double(number)
                    && let Ok(float) = as_float(number)
                {
                    let (program, literal) = (job.name_of(spec), format!("{float:?}f"));
                    uses.push(Use { program, kernel, name, literal, exact: is_float(number) });
                }
            }
        }
        uses
    }

    /// Calls `compile`. If a kernel fails, finds the fewest doubles that must be floats for it.
    pub fn settle<T>(&mut self, job: &Job, compile: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let compiled = loop {
            let failure: Failure = match compile(self) {
                Ok(compiled) => break compiled,
                Err(failure) => failure,
            };
            let before = self.narrowed.len();
            let doubles = failure.uncompiled.map(|kernel| self.doubles(job, kernel));
            self.narrowed.extend(doubles.unwrap_or_default());
            if self.narrowed.len() == before {
                return Err(failure);
            }
        };
        let only_one = self.narrowed.len() == 1;
        for it in self.narrowed.clone() {
            self.narrowed.remove(&it);
            if only_one || compile(self).is_err() {
                let Use { program, kernel, name, literal, exact } = &it;
                let name = shown(name);
                console::note(format_args!(
                    "warning: the {kernel} kernel of `{}` compiles only if `{name}` is a float, so \
                     there it is {}; write {name} = \"{literal}\" to say so",
                    shown(program),
                    if *exact { "one" } else { "rounded to one" }
                ));
                self.narrowed.insert(it);
            }
        }
        Ok(compiled)
    }
}

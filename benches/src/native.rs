//! Peers in C, compiled for this processor with OpenMP and loaded into this process.

#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CString, c_char, c_int, c_void},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    os::unix::ffi::OsStringExt,
    process::Command,
};

use crate::{Outcome, measure};

pub const FLAGS: &str = "-O3 -march=native -fopenmp";

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// A C function `peer(const T* in, T* out)`, whose sizes are in its code.
pub struct Peer<T> {
    function: unsafe extern "C" fn(*const T, *mut T),
    lengths: [usize; 2],
}

impl<T> Peer<T> {
    /// `source` must read and write no more elements than `lengths` says. Its product is kept beside
    /// this program.
    pub fn compile(source: &str, lengths: [usize; 2]) -> Outcome<Self> {
        let threads = measure::threads();
        let source = format!(
            "#include <omp.h>\n{source}\nvoid call(void* in, void* out) {{\n\
             omp_set_num_threads({threads});\npeer(in, out);\n}}\n"
        );
        let mut hash = DefaultHasher::new();
        (&source, FLAGS).hash(&mut hash);
        let folder = env::current_exe()?.with_file_name("peers");
        let path = |extension| folder.join(format!("{:016x}.{extension}", hash.finish()));
        if !path("so").exists() {
            fs::create_dir_all(&folder)?;
            fs::write(path("c"), source)?;
            let mut gcc = Command::new("gcc");
            gcc.args(FLAGS.split(' ')).args(["-shared", "-fPIC", "-o"]);
            if !gcc.args([path("part"), path("c")]).status()?.success() {
                return Err(format!("gcc cannot compile {}", path("c").display()).into());
            }
            fs::rename(path("part"), path("so"))?;
        }
        let library = CString::new(path("so").into_os_string().into_vec())?;
        // SAFETY: both names are C strings. The library is the one just built, whose `call` has this
        // type, and it is never unloaded.
        let function = unsafe {
            let library = dlopen(library.as_ptr(), 2);
            let found = if library.is_null() { library } else { dlsym(library, c"call".as_ptr()) };
            std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn(*const T, *mut T)>>(
                found,
            )
        };
        Ok(Self { function: function.ok_or("a compiled peer cannot be loaded")?, lengths })
    }

    pub fn call(&self, input: &[T], output: &mut [T]) {
        assert_eq!([input.len(), output.len()], self.lengths);
        // SAFETY: the slices have the lengths that the code was made for.
        unsafe { (self.function)(input.as_ptr(), output.as_mut_ptr()) }
    }
}

//! Peers in C, compiled for this processor with OpenMP and loaded into this process.

#![allow(unsafe_code)]

use std::{
    env,
    ffi::{CString, OsStr, c_char, c_int, c_void},
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    ops::{Deref, DerefMut, Range},
    os::unix::ffi::OsStrExt,
    path::Path,
    process::Command,
};

use crate::{Outcome, measure};

const FLAGS: &str = "-O3 -march=native -fopenmp -shared -fPIC -Wall -Wextra";
const HUGE_PAGE: usize = 2 << 20;
const MADV_HUGEPAGE: c_int = 14;
const RTLD_NOW: c_int = 2;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn madvise(start: *mut c_void, bytes: usize, advice: c_int) -> c_int;
}

/// Loads a library for good, and finds a function in it.
///
/// # Safety
/// `F` must be a pointer to a function of that one's type.
pub unsafe fn function<F>(library: &Path, name: &str) -> Outcome<F> {
    let (path, symbol) = (CString::new(library.as_os_str().as_bytes())?, CString::new(name)?);
    // SAFETY: both names are C strings, and the caller vouches for the type.
    unsafe {
        let opened = dlopen(path.as_ptr(), RTLD_NOW);
        let found = if opened.is_null() { opened } else { dlsym(opened, symbol.as_ptr()) };
        if found.is_null() {
            return Err(format!("`{name}` cannot be loaded from {}", library.display()).into());
        }
        Ok(std::mem::transmute_copy(&found))
    }
}

/// A peer's operand, on huge pages as numpy's arrays and the emulator's tensors are.
pub struct Aligned<T> {
    memory: Vec<T>,
    used: Range<usize>,
}

impl<T: Copy + Default> Aligned<T> {
    pub fn new(values: &[T]) -> Self {
        let mut memory = Vec::<T>::with_capacity(values.len() + 2 * HUGE_PAGE / size_of::<T>());
        let first = memory.as_ptr().align_offset(HUGE_PAGE);
        let bytes = size_of_val(values).next_multiple_of(HUGE_PAGE);
        // SAFETY: the range lies in the vector's capacity, and the advice changes no byte.
        unsafe { madvise(memory.as_mut_ptr().add(first).cast(), bytes, MADV_HUGEPAGE) };
        memory.resize(first, T::default());
        memory.extend(values);
        Self { used: first..memory.len(), memory }
    }

    pub fn zeros(count: usize) -> Self {
        Self::new(&vec![T::default(); count])
    }
}

impl<T> Deref for Aligned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.memory[self.used.clone()]
    }
}

impl<T> DerefMut for Aligned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.memory[self.used.clone()]
    }
}

/// A C function `peer(const T* in, T* out)`, whose sizes are in its code.
pub struct Peer<T> {
    function: unsafe extern "C" fn(*const T, *mut T),
    lengths: [usize; 2],
}

impl<T> Peer<T> {
    /// `source` must read and write no more elements than `lengths` says. Its product is kept beside
    /// this program.
    pub fn compile(
        source: &str,
        constants: &[(&str, usize)],
        library: Option<&Path>,
        lengths: [usize; 2],
    ) -> Outcome<Self> {
        let threads = measure::threads();
        let defines = constants.iter().map(|(name, value)| format!("#define {name} {value}\n"));
        let source = format!(
            "#include <immintrin.h>\n#include <omp.h>\n{}{source}\n\
             void call(void* in, void* out) {{ omp_set_num_threads({threads}); peer(in, out); }}\n",
            defines.collect::<String>()
        );
        let mut hash = DefaultHasher::new();
        (&source, FLAGS, library).hash(&mut hash);
        let folder = env::current_exe()?.with_file_name("peers");
        let path = |extension| folder.join(format!("{:016x}.{extension}", hash.finish()));
        if !path("so").exists() {
            fs::create_dir_all(&folder)?;
            fs::write(path("c"), source)?;
            let mut gcc = Command::new("gcc");
            gcc.args(FLAGS.split(' ')).arg("-o").args([path("part"), path("c")]);
            if let Some((library, folder)) = library.zip(library.and_then(Path::parent)) {
                gcc.arg(library)
                    .args(["-Xlinker", "-rpath", "-Xlinker"].map(OsStr::new))
                    .arg(folder);
                gcc.arg("-I").arg(folder.with_file_name("include"));
            }
            if !gcc.status()?.success() {
                return Err(format!("gcc cannot compile {}", path("c").display()).into());
            }
            fs::rename(path("part"), path("so"))?;
        }
        // SAFETY: the library is the one just built, whose `call` has this type.
        Ok(Self { function: unsafe { function(&path("so"), "call")? }, lengths })
    }

    pub fn call(&self, input: &Aligned<T>, output: &mut Aligned<T>) {
        assert_eq!([input.len(), output.len()], self.lengths);
        // SAFETY: the operands have the lengths that the code was made for, and any alignment.
        unsafe { (self.function)(input.as_ptr(), output.as_mut_ptr()) }
    }
}

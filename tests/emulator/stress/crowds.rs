//! Many threads on one run, and many processes on one cache.

use std::{
    fs::{self, File},
    thread,
    time::SystemTime,
};

use komorebi::{Format, engines::Graph, ndarray::Array2};
use test_support::{PATIENCE, Random, call};

use super::{
    add, batch, cycle,
    processes::{Host, again, alone, is_child, names},
    program, session, size,
};

#[test]
fn eight_threads_on_one_run_each_get_their_own_answers() {
    alone(&[], || {
        let session = session();
        let run = session.load(&program()).unwrap();
        let work = |seed| {
            let mut random = Random(seed);
            for _ in 0..size(30, 500) {
                let number = random.below(1 << 20) as u32;
                match random.below(6) {
                    0 => assert_eq!(call(&run, add(number)).unwrap().result(), Some(number + 1)),
                    1 => batch(&run, number, 1 + number % 100).unwrap(),
                    2 => {
                        let handle = run.submit(add(number).exclusive()).unwrap();
                        let event = (0..).find_map(|_| run.poll(handle).unwrap()).unwrap();
                        assert_eq!(event.result(), Some(number + 1));
                    }
                    3 => {
                        let upload = run.upload(&Graph::chain("two", [add(0), add(1)])).unwrap();
                        let outcome = run.outcome(run.start(&upload, ()).unwrap(), PATIENCE);
                        assert_eq!(outcome.unwrap().commands(), 2);
                    }
                    4 => {
                        let first = run.submit(add(0)).unwrap();
                        let event = call(&run, add(number).after(first)).unwrap();
                        assert_eq!(event.result(), Some(number + 1));
                        assert!(run.poll(first).unwrap().is_some());
                    }
                    _ => {
                        let numbers = Array2::from_elem((3, 40), number);
                        let tensor = session.tensor(&numbers, Format::U32).unwrap();
                        assert_eq!(tensor.read::<u32, _>().unwrap(), numbers);
                    }
                }
            }
        };
        thread::scope(|scope| (0..8).for_each(|seed| drop(scope.spawn(move || work(seed)))));
        run.stop().unwrap();
    });
}

#[test]
fn eight_processes_on_an_overfull_cache_compile_each_kernel_once() {
    if is_child() {
        return (0..size(1, 10)).for_each(|_| cycle(&session()).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let (cache, log) = (folder.path().join("cache"), folder.path().join("log"));
    let stale = cache.join("kernels").join("0".repeat(32));
    fs::create_dir_all(cache.join("kernels")).unwrap();
    let file = File::create(&stale).unwrap();
    file.set_len(2 << 30).and_then(|()| file.set_modified(SystemTime::UNIX_EPOCH)).unwrap();
    let compiler = std::env::var("CXX").unwrap_or("g++".into());
    let script = format!("echo \"$@\" >>log; exec {compiler} \"$@\"");
    fs::write(folder.path().join("counting"), script).unwrap();

    let mut command = again(&[]);
    command.current_dir(&folder).env("KOMOREBI_CACHE", &cache).env("CXX", "sh counting");
    [(); 8].map(|()| Host::start(&mut command)).into_iter().for_each(Host::succeeds);
    // The reader, compute, the writer and the dispatcher.
    assert_eq!(fs::read_to_string(log).unwrap().matches("kernel.so").count(), 4);
    assert!(!stale.exists() && names(cache.join("building")).is_empty());
}

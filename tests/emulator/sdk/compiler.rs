//! What a kernel's compiler accepts and refuses.

use std::time::Duration;

use komorebi::{Error, Kernel, Kernels, Load, Program, ProgramBuilder, Thread};
use test_support::{PATIENCE, emulator, stored, storing};

fn program(before: &str, value: &str) -> ProgramBuilder {
    let writer = format!("{before}\n{}", storing(value));
    Program::builder("library").kernels(Kernels::new().source(Kernel::Writer, writer))
}

const HEADERS: &str = "#include <errno.h>\n#include <fenv.h>\n#include <math.h>\n#include <stdio.h>
    #include <stdlib.h>\n#include <string.h>\n#include <unistd.h>";

#[test]
fn a_kernel_that_uses_the_hosts_state_is_refused_by_name_before_it_runs() {
    let calls = "rand() + sleep(1000) + fesetround(FE_UPWARD) + uintptr_t(malloc(8)) + errno";
    let (session, program) = (emulator().open().unwrap(), program(HEADERS, calls).build().unwrap());
    for error in [session.compile(&program).unwrap_err(), session.load(&program).unwrap_err()] {
        assert!(matches!(error, Error::Compile { kernel: Kernel::Writer, .. }), "{error}");
        let names = "`errno`, `fesetround`, `malloc`, `rand`, `sleep` from the host's C library";
        assert!(error.to_string().contains(names), "{error}");
    }
}

#[test]
fn kernels_keep_printing_strings_and_maths_and_threads_keep_the_whole_library() {
    let function = "static uint32_t work() {
        volatile float nine = 9;
        char text[8], copy[8];
        snprintf(text, sizeof text, \"%d\", int(powf(nine, 2) + erf(double(nine)) + lroundf(nine)));
        memcpy(copy, text, strlen(text) + 1);
        int sign;
        const double others = lgamma_r(nine - 8, &sign) + fmaxmag(nine, -10) + drem(nine, 4);
        const bool same = others == -9 && !isnanf(nine) && strcasestr(copy, text) == copy;
        return same * atoi(copy) + printf(\"%s\", copy + 2);\n}";
    let session = emulator().open().unwrap();
    assert_eq!(stored(&session, program(&format!("{HEADERS}\n{function}"), "work()")).unwrap(), 91);

    let thread = "#include <stdlib.h>\n#include \"kmx.h\"\nint kmx_main(int core) {
        int* volatile word = malloc(4);\n*word = 5;\nreturn *word;\n}";
    let run = session.load(Thread::source(thread)).unwrap();
    assert_eq!(run.thread_result(1, PATIENCE).unwrap().code(), 5);
}

#[test]
fn a_check_refuses_what_a_load_would_and_leaves_the_session_free() {
    let session = emulator().open().unwrap();
    let compile = |load: Load| session.check(load)?.compile();
    let local = program("thread_local volatile int one = 1;", "one").build().unwrap();
    assert!(compile(Load::new(&local)).unwrap_err().to_string().contains("no `thread_local`"));
    let error = compile(Thread::source("this is not C").into()).unwrap_err();
    assert!(matches!(error, Error::ThreadCompile { .. }), "{error}");
    assert_eq!(stored(&session, program("", "7")).unwrap(), 7);
}

#[test]
fn more_macros_than_a_command_line_holds_still_compile() {
    let long = format!("1 /* {} */", "x".repeat(60_000));
    let program =
        ["A", "B", "C"].iter().fold(program("", "A + B + C"), |all, it| all.define(*it, &long));
    assert_eq!(stored(&emulator().open().unwrap(), program).unwrap(), 3);
}

#[test]
fn a_slow_compile_is_given_up_at_the_timeout() {
    let slow = "constexpr int count(int n) { int sum = 0; for (int i = 0; i < 2000; i++) sum += i & n; return sum; }
        template <int N, int Depth> constexpr int all = all<2 * N, Depth - 1> + all<2 * N + 1, Depth - 1>;
        template <int N> constexpr int all<N, 0> = count(N) & 1;";
    let session = emulator().timeout(Duration::from_millis(20)).open().unwrap();
    let error = session.compile(&program(slow, "all<1, 11>").build().unwrap()).unwrap_err();
    assert!(error.to_string().contains("raise `SessionBuilder::timeout`"), "{error}");
}

#[test]
fn an_alias_template_and_a_pragma_that_older_compilers_fail_on_still_compile() {
    let before = "struct Spec { uint32_t id; };
        template <uint32_t N> struct Holder { static constexpr uint32_t value = N; };
        template <Spec S> using Alias = Holder<S.id + 1>;
        template <uint32_t N> inline constexpr auto spec = Spec{N};
        template <uint32_t N> uint32_t total() {
            uint32_t sum = 0;
            #pragma GCC unroll N
            for (uint32_t turn = 0; turn < N; turn++) sum += Alias<spec<N>>::value;
            return sum;
        }";
    assert_eq!(stored(&emulator().open().unwrap(), program(before, "total<3>()")).unwrap(), 12);
}

use proptest::{prelude::*, test_runner::RngSeed};

use crate::cpp::{
    handlers::{self, Contents, Integer},
    signature::{MAX_BYTES, Signature, Type},
};

const INCLUDE: &str = "#include \"komorebi/device/km_args.hpp\"\n";

/// The program defines `TAPS` as 3. `typed.h` asks for typed arguments, and declares a struct.
fn parse(text: &str) -> Result<Contents, (usize, String)> {
    let typed = format!("{INCLUDE}struct FarArgs {{ km::In x; FAR y; }};");
    handlers::parse(text, [("TAPS", "3")], &|name| (name == "typed.h").then(|| typed.clone()))
}

/// `rest` starts on line 3.
fn go(rest: &str) -> Result<Signature, (usize, String)> {
    let contents = parse(&format!("{INCLUDE}constexpr uint32_t kHandlerGo = 1, kTwo = 2;\n{rest}"));
    Ok(contents?.handlers[0].signature.clone().unwrap())
}

#[test]
fn fields_are_laid_out_as_in_cpp() {
    let signature = go("struct GoArgs final {
            public: bool a, b[kTwo + 1]; [[maybe_unused]] bool c; bool d;
            double e; ::km::In f[2]; km::InOut g; std::int32_t h;
            static constexpr int kOwn = 5; float i[kOwn], j[TAPS]; ::std::uint32_t k; bool l;
        };")
    .unwrap();
    let offsets = Vec::from_iter(signature.fields.iter().map(|field| field.offset));
    assert_eq!(offsets, [0, 1, 4, 5, 8, 16, 64, 88, 92, 112, 124, 128]);
    assert_eq!((signature.bytes, signature.line, signature.fields[4].line), (136, 3, 5));
    assert_eq!(go("struct GoArgs {};").unwrap().bytes, 1);
    assert_eq!(go("struct GoArgs { float all[256]; };").unwrap().bytes, MAX_BYTES);
}

#[test]
fn members_that_take_no_room_are_skipped() {
    let signature = go("struct GoArgs {
            using Word = uint32_t; typedef int Other; static_assert(kTwo == 2, \"a; b\");
            enum Mode : uint32_t { kFast, kExact }; struct Inner { int x = 0; };
            GoArgs() = default;
            KM_INLINE explicit GoArgs(int x) : a{x}, b(x) {}
            uint32_t a;
            [[gnu::always_inline]] km::Group group(int me = f(1)) const { return {me, 1}; };
            template <class F, int n = 2> bool each(F f) const { for (;;) { f(); } }
            bool operator==(const GoArgs&) const; float operator()(int) const { return 0; }
            static constexpr uint32_t kSizes[2] = {1, 2}; constexpr static int twice(int x) { return x; }
            auto last() const -> uint32_t { return a; }
            float b;
        };");
    assert_eq!(signature.unwrap().to_string(), "{ uint32_t a; float b; }");
}

#[test]
fn a_member_that_cannot_be_laid_out_is_refused_with_its_line() {
    for (member, problem) in [
        ("uint64_t x;", "`uint64_t x`, and an argument's type is"),
        ("unsigned x;", "`unsigned x`"),
        ("const float x;", "`const float x`"),
        ("float const x;", "`const` where"),
        ("std::array<float, (2)> x;", "`std::array<float,(2)> x`"),
        ("struct { float y; } x;", "an argument's type is"),
        ("union { float y; uint32_t z; };", "an argument's type is"),
        ("enum { kA } x;", "an argument's type is"),
        ("decltype(a) x;", "an argument's type is"),
        ("FIELDS(x, y);", "`FIELDS(x, y)`"),
        ("float* x;", "a pointer"),
        ("float x, &y;", "a pointer"),
        ("float (*x)(int);", "a pointer"),
        ("uint32_t x : 3;", "bit-field"),
        ("uint32_t x = f(3);", "default value"),
        ("uint32_t x{3};", "default value"),
        ("float x[2][2];", "array of arrays"),
        ("float x[];", "cannot be read"),
        ("float x[sizeof(int)];", "cannot be read"),
        ("float x[~0u >> 30];", "cannot be read"),
        ("float x[kTwo - 2];", "has length 0"),
        ("float x[256];", "ends at byte 1028"),
        ("double x[1ll << 40];", "at most 1024"),
        ("alignas(16) float x;", "attribute"),
        ("float x __attribute__((aligned(16)));", "attribute"),
        ("float x [[gnu::packed]];", "attribute"),
        ("virtual void f();", "virtual"),
        ("private: float x;", "`private`"),
        ("float a;", "declared twice"),
        ("float é;", "ASCII"),
        ("float x", "`;`"),
    ] {
        let (line, said) =
            go(&format!("struct GoArgs {{ float a;\n{member}\n}};")).expect_err(member);
        assert!(line == 4 && said.contains(problem), "{member} gives {line}: {said}");
    }
}

#[test]
fn a_struct_that_is_not_plain_is_refused_with_its_line() {
    for (definition, problem) in [
        ("struct GoArgs : Base { float x; };", "has a base"),
        ("class GoArgs { float x; };", "plain struct"),
        ("union GoArgs { float x; };", "plain struct"),
        ("template <int n> struct GoArgs { float x[n]; };", "plain struct"),
        ("struct alignas(16) GoArgs { float x; };", "plain struct"),
        ("typedef struct { float x; } GoArgs;", "plain struct"),
        ("using GoArgs = Pair<float>;", "plain struct"),
        ("struct GoArgs { float x; } __attribute__((packed));", "must end with `};`"),
        ("struct GoArgs { float x;", "must end with `};`"),
        ("struct GoArgs {}; namespace a { struct GoArgs {}; }", "keep one"),
        ("struct GoArgs {}; struct GooArgs { km::Out x; };", "has no `kHandlerGoo`"),
        ("struct GoArgs {}; int kHandlerUp = 1; struct UpArgs { bool x; };", "its own number"),
    ] {
        let (line, said) = go(&format!("\n{definition}")).expect_err(definition);
        assert!(line == 4 && said.contains(problem), "{definition} gives {line}: {said}");
    }
}

#[test]
fn handlers_can_share_a_struct() {
    let signature = go("struct BinaryArgs { km::In a, b; };\nusing GoArgs = BinaryArgs;").unwrap();
    assert_eq!(format!("{} {signature}", signature.name), "GoArgs { km::In a; km::In b; }");
}

#[test]
fn a_header_has_typed_arguments_only_if_it_includes_km_args() {
    let header = "constexpr int kHandlerGo = 1;\nstruct GoArgs { float x; };";
    let is_typed =
        |start: &str| parse(&format!("{start}\n{header}")).unwrap().handlers[0].signature.is_some();
    let starts = ["", "#if 0\n#include <km_args.hpp>\n#endif", INCLUDE, "#include \"typed.h\""];
    assert_eq!(starts.map(is_typed), [false, false, true, true]);
    assert!(parse(&header.replace("float", "char*")).is_ok());
    let (line, said) = parse(&header.replace("float", "km::In")).unwrap_err();
    assert!(line == 2 && said.contains("km_args.hpp"), "{said}");
}

#[test]
fn a_struct_of_an_included_file_is_read_and_its_mistakes_are_shown_at_the_include() {
    let header = "\n#include \"typed.h\"\nconstexpr int kHandlerFar = 1;";
    let contents = parse(&format!("#define FAR bool{header}")).unwrap();
    assert_eq!(contents.handlers[0].signature.as_ref().unwrap().bytes, 28);
    let (line, said) = parse(header).unwrap_err();
    assert!(line == 2 && said.starts_with("in a file that this line includes"), "{said}");
}

#[test]
fn only_integer_constants_have_a_type() {
    let header = "constexpr uint32_t a = 1, b = 2; static const std::int8_t c{3}; int d = 4;
        constexpr float e = 5; constexpr km::Arrival f = {1, 8}; const int* const g = 0;
        enum class E : uint16_t { h }; enum { i }; inline constexpr bool j = true;";
    let constants = parse(header).unwrap().constants.into_iter();
    let kinds = Vec::from_iter(constants.filter(|it| it.name.len() == 1).map(|it| it.kind));
    let (word, byte) = (Some(Integer::Unsigned(32)), Some(Integer::Signed(8)));
    assert_eq!(kinds[..7], [word, word, byte, None, None, None, None]);
    assert_eq!(kinds[7..], [Integer::Unsigned(16), Integer::Unknown, Integer::Bool].map(Some));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

    #[test]
    fn fields_read_back_aligned_in_order_and_with_no_needless_gap(
        fields in prop::collection::vec((0..Type::ALL.len(), prop::option::of(1..20_u32)), 0..12),
    ) {
        let declare = |(index, (kind, length)): (usize, &(usize, Option<u32>))| {
            let array = length.map_or(String::new(), |length| format!("[{length}]"));
            format!(" {} f{index}{array};", Type::ALL[*kind].cpp_name())
        };
        let body = format!("{{{} }}", String::from_iter(fields.iter().enumerate().map(declare)));
        let size = |&(kind, length): &(usize, Option<u32>)| Type::ALL[kind].bytes() * length.unwrap_or(1);
        let Ok(signature) = go(&format!("struct GoArgs {body};")) else {
            prop_assert!(fields.iter().map(|field| size(field) + 7).sum::<u32>() > MAX_BYTES);
            return Ok(());
        };
        prop_assert_eq!(signature.to_string(), body);
        let mut end = 0;
        for (field, given) in signature.fields.iter().zip(&fields) {
            let alignment = field.kind.alignment();
            prop_assert!(field.offset % alignment == 0 && (end..end + alignment).contains(&field.offset));
            end = field.offset + size(given);
        }
        prop_assert!(end <= signature.bytes && signature.bytes <= MAX_BYTES);
    }

    #[test]
    fn any_body_gives_a_layout_or_a_line(
        body in r"(km::In |float |x|y|static |operator|template|alignas|struct |GoArgs|7|[ =,;:*<>{}()\[\]\n]){0,24}",
    ) {
        match go(&format!("struct GoArgs {{{body}}};")) {
            Ok(signature) => prop_assert!((1..=MAX_BYTES).contains(&signature.bytes)),
            Err((line, _)) => prop_assert!((3..=3 + body.matches('\n').count()).contains(&line)),
        }
    }
}

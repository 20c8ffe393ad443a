//! The parts of the host's C library that a Tensix kernel may call.
//!
//! All cores share one process, so a function that keeps state there (`rand`, `malloc`,
//! `fesetround`) would make results depend on the number of threads, and one that waits (`sleep`)
//! would stop every core. A card has none of them.

use std::collections::BTreeSet;

use komorebi_worker::protocol::{ABORTS, Image};

/// Maths functions of numbers alone. Each also has a form that ends in `f` and one in `l`.
const MATHS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh erf erfc exp \
    exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin fmod hypot ilogb isinf isnan j0 j1 jn ldexp \
    lgamma llrint llround log log10 log1p log2 logb lrint lround nearbyint nextafter nextdown \
    nexttoward nextup pow remainder rint round roundeven scalbln scalbn sin sinh sqrt tan tanh tgamma \
    trunc y0 y1 yn __finite __fpclassify __isinf __isnan __signbit \
    cabs cacos cacosh carg casin casinh catan catanh ccos ccosh cexp clog cpow cproj csin csinh csqrt \
    ctan ctanh";
/// Other functions that take no pointer, and those that `hooks.h` wraps so that it sees their accesses.
const HOOKED: &str = "abs labs llabs imaxabs div ldiv lldiv imaxdiv ffs ffsl ffsll \
    isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit \
    tolower toupper __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc \
    memcmp memcpy memmove memset putc putchar fputc fflush stderr stdout";
/// Maths functions that load or store through a pointer.
const MATHS_WITH_POINTERS: &str = "frexp modf nan remquo sincos";
/// Other functions that do.
const WITH_POINTERS: &str = "bcmp bcopy bzero memccpy memchr memmem mempcpy memrchr rawmemchr \
    stpcpy stpncpy strcasecmp strcat strchr strchrnul strcmp strcpy strcspn strlen strncasecmp strncat \
    strncmp strncpy strnlen strpbrk strrchr strspn strstr strsep strtok_r bsearch qsort rand_r \
    atof atoi atol atoll strtod strtof strtol strtold strtoll strtoul strtoull sscanf \
    printf fprintf snprintf sprintf vprintf vfprintf vsnprintf vsprintf puts fputs fwrite";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn lists_maths(list: &str, name: &str) -> bool {
    lists(list, name) || name.strip_suffix(['f', 'l']).is_some_and(|stem| lists(list, stem))
}

/// Checks a Tensix kernel's imports, and notes whether any of them can reach L1 unseen by the hooks.
/// The error is in the form of a compiler's message.
pub fn restrict(image: &mut Image) -> Result<(), String> {
    let mut refused = BTreeSet::new();
    image.imports.retain(|import| {
        // glibc renames some functions after the standard that they follow.
        let name = import.name.trim_start_matches("__isoc23_").trim_start_matches("__isoc99_");
        if name.starts_with("kmw_") || ABORTS.contains(&name) || lists(HOOKED, name) {
            return true;
        }
        let has_pointers = lists(WITH_POINTERS, name) || lists_maths(MATHS_WITH_POINTERS, name);
        image.unhooked_access |= has_pointers;
        let allowed = has_pointers || lists_maths(MATHS, name);
        // A weak name may be missing, and is then null.
        if !allowed && !import.weak {
            refused
                .insert(format!("`{}`", if name == "__errno_location" { "errno" } else { name }));
        }
        allowed
    });
    if refused.is_empty() {
        return Ok(());
    }
    Err(format!(
        "error: it uses {} from the host's C library, which a Tensix core does not have\n\
         help: a kernel can print, and call memcpy, string and maths functions. Keep memory in a \
         buffer, and pass seeds or other state as arguments",
        Vec::from_iter(refused).join(", ")
    ))
}

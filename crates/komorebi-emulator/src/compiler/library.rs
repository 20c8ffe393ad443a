//! The parts of the host's C library that a Tensix kernel may call.
//!
//! All cores share one process, so a function that keeps state there (`rand`, `malloc`,
//! `fesetround`) would make results depend on the number of threads, and one that waits (`sleep`)
//! would stop every core. A card has none of them.

use std::collections::BTreeSet;

use komorebi_worker::protocol::{ABORTS, Image};

/// The starts of the names in libm that use the host's state: all of `<fenv.h>`, and two globals.
const MATHS_WITH_STATE: &str = "fe signgam __signgam _LIB_VERSION";
/// The starts of those that load or store through a pointer.
const MATHS_WITH_POINTERS: &str =
    "frexp modf nan remquo sincos lgamma canonicalize getpayload setpayload totalorder";
/// Functions of libc that take no pointer, and those that `hooks.h` wraps so that it sees their accesses.
const HOOKED: &str = "abs labs llabs imaxabs div ldiv lldiv imaxdiv ffs ffsl ffsll \
    isinf isinff isinfl isnan isnanf isnanl __isinf __isinff __isinfl __isnan __isnanf __isnanl \
    isalnum isalpha isascii isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper \
    isxdigit toascii tolower toupper __ctype_b_loc __ctype_tolower_loc __ctype_toupper_loc \
    memcmp memcpy memmove memset putc putchar fputc fflush stderr stdout";
/// Those that load or store through a pointer.
const WITH_POINTERS: &str = "bcmp bcopy bzero explicit_bzero index rindex memccpy memchr memmem \
    mempcpy memrchr rawmemchr stpcpy stpncpy strcasecmp strcasestr strcat strchr strchrnul strcmp \
    strcoll strcpy strcspn strlcat strlcpy strlen strncasecmp strncat strncmp strncpy strnlen strpbrk \
    strrchr strspn strstr strsep strtok_r strverscmp strxfrm bsearch qsort rand_r \
    atof atoi atol atoll strtod strtof strtoimax strtol strtold strtoll strtoul strtoull strtoumax \
    sscanf vsscanf printf fprintf snprintf sprintf vprintf vfprintf vsnprintf vsprintf puts fputs fwrite";

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

fn lists_start(list: &str, name: &str) -> bool {
    list.split(' ').any(|start| name.starts_with(start))
}

/// Checks a Tensix kernel's imports, and notes whether any of them can reach L1 unseen by the hooks.
/// `maths` are those that come from libm. The error is in the form of a compiler's message.
pub fn restrict(image: &mut Image, maths: &[String]) -> Result<(), String> {
    let mut refused = BTreeSet::new();
    image.imports.retain(|import| {
        // glibc renames some functions after the standard that they follow.
        let name = import.name.trim_start_matches("__isoc23_").trim_start_matches("__isoc99_");
        if name.starts_with("kmw_") || ABORTS.contains(&name) || lists(HOOKED, name) {
            return true;
        }
        let is_maths = maths.contains(&import.name) && !lists_start(MATHS_WITH_STATE, name);
        let has_pointers =
            lists(WITH_POINTERS, name) || (is_maths && lists_start(MATHS_WITH_POINTERS, name));
        image.unhooked_access |= has_pointers;
        let allowed = has_pointers || is_maths;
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

//! The targets, and opening one.

use std::{fmt, str::FromStr};

use komorebi_device::{Device, DeviceError};
use komorebi_emulator::{Emulator, Options};

use crate::Error;

/// What runs the kernels.
///
/// ```
/// use komorebi::{Session, Target};
///
/// let session = Session::builder().target("emulator".parse()?).open()?;
/// assert_eq!(session.target(), Target::Emulator);
/// # Ok::<(), komorebi::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The host's CPU. It needs only g++.
    #[default]
    Emulator,
    /// Real tt-metal, on a card or a simulator. It needs the crate's feature `metal`.
    Metal,
    /// An NVIDIA GPU. It needs the crate's feature `cuda`, and has never run on a GPU.
    Cuda,
}

impl Target {
    /// Every target, whether or not this build can open it.
    pub const ALL: &[Self] = &[Self::Emulator, Self::Metal, Self::Cuda];

    /// Its name in `KOMOREBI_TARGET`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Emulator => "emulator",
            Self::Metal => "metal",
            Self::Cuda => "cuda",
        }
    }

    /// The vendor's software that this build drives the target through: its version and its folder.
    #[doc(hidden)]
    pub fn installation(self) -> Option<(&'static str, &'static str)> {
        #[cfg(feature = "metal")]
        if self == Self::Metal {
            return komorebi_metal::installation();
        }
        None
    }

    /// Other targets take only the grid from the options.
    pub(crate) fn open(self, options: &Options) -> Result<Box<dyn Device>, DeviceError> {
        match self {
            Self::Emulator => Ok(Box::new(Emulator::open(options)?)),
            #[cfg(feature = "metal")]
            Self::Metal => {
                let options = komorebi_metal::Options { grid: options.grid, ..Default::default() };
                Ok(Box::new(komorebi_metal::Metal::open(&options)?))
            }
            #[cfg(feature = "cuda")]
            Self::Cuda => Ok(Box::new(komorebi_cuda::Cuda::open(options.grid)?)),
            #[cfg(not(all(feature = "metal", feature = "cuda")))]
            _ => Err(DeviceError::Unavailable {
                reason: format!("this build lacks it; build with `--features {self}`"),
            }),
        }
    }

    /// The same, with no hardware where the target can compile without it.
    pub(crate) fn open_to_compile(self, options: &Options) -> Result<Box<dyn Device>, DeviceError> {
        #[cfg(feature = "cuda")]
        if self == Self::Cuda {
            return Ok(Box::new(komorebi_cuda::Offline::open(options.grid)?));
        }
        self.open(options)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Target {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.iter().find(|target| target.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|target| target.name()).collect();
            Error::setting("the target", name, format!("the targets are {}", names.join(", ")))
        })
    }
}

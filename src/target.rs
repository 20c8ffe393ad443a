//! The targets, and opening one.

use std::{fmt, str::FromStr};

use komorebi_device::{Device, DeviceError};
use komorebi_emulator::{Emulator, Options};

use crate::Error;

/// What runs the kernels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Target {
    /// The host's CPU. It needs only g++.
    #[default]
    Emulator,
    /// Real tt-metal, on a card or a simulator. It needs the crate's feature `metal`.
    Metal,
}

impl Target {
    /// Every target, whether or not this build can open it.
    pub const ALL: &[Self] = &[Self::Emulator, Self::Metal];

    /// Its name in `KOMOREBI_TARGET`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Emulator => "emulator",
            Self::Metal => "metal",
        }
    }

    /// Other targets take only the grid from the options.
    pub(crate) fn open(self, options: &Options) -> Result<Box<dyn Device>, DeviceError> {
        match self {
            Self::Emulator => Ok(Box::new(Emulator::open(options)?)),
            #[cfg(feature = "metal")]
            Self::Metal => Ok(Box::new(komorebi_metal::Metal::open(options.grid)?)),
            #[cfg(not(feature = "metal"))]
            Self::Metal => Err(DeviceError::Unavailable {
                reason: "this build lacks it; build with `--features metal`".into(),
            }),
        }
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

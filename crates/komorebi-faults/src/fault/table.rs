//! The macro in which faults are written.

/// Defines an enum of faults, with their codes and their text. An entry is
///
/// ```text
/// Variant { fact: Type } => Code {
///     let name = ...;   // optional
///     title: "...";     // then any other fields of `Message`, each as the arguments of `format!`
/// }
/// ```
macro_rules! faults {
    ($(#[$doc:meta])* pub enum $name:ident {$(
        $variant:ident $({ $($fact:ident: $type:ty),* $(,)? })? => $code:ident {
            $(let $binding:pat = $value:expr;)*
            title: $title:literal $(, $title_argument:expr)*;
            $($part:ident: $text:literal $(, $argument:expr)*;)*
        }
    )*}) => {
        $(#[$doc])*
        #[derive(Debug)]
        pub enum $name { $($variant $({ $($fact: $type),* })?,)* }

        impl $name {
            pub(super) fn code(&self) -> crate::Code {
                match self { $(Self::$variant { .. } => crate::Code::$code,)* }
            }

            pub(super) fn message(self) -> crate::Message {
                match self {$(
                    Self::$variant $({ $($fact),* })? => {
                        $(let $binding = $value;)*
                        let mut message = crate::Message::default();
                        message.title = format!($title $(, $title_argument)*);
                        $(message.$part = format!($text $(, $argument)*);)*
                        message
                    }
                )*}
            }
        }
    };
}
pub(super) use faults;

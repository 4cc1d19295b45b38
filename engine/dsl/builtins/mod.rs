//! The names, types and meanings of the built-in functions. The matcher implements them.

/// What the checker knows of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Type {
    Any,
    Bool,
    Int,
    Float,
    Text,
    /// A register, an immediate or any other operand.
    Operand,
    Reg,
    Instr,
    /// An opcode, or an instruction that stands for its own.
    Opcode,
    Class,
    List,
}

impl Type {
    /// Whether a value of type `given` may be what is wanted.
    pub fn accepts(self, given: Type) -> bool {
        use Type::{Any, Bool, Float, Instr, Int, Opcode, Operand, Reg};
        self == given
            || matches!(
                (self, given),
                (Any | Bool, _)
                    | (_, Any)
                    | (Int | Reg, Operand)
                    | (Operand, Int | Reg | Float)
                    | (Float, Int)
                    | (Opcode, Instr)
            )
    }

    /// The type in a message.
    pub fn describe(self) -> &'static str {
        match self {
            Type::Any => "a value",
            Type::Bool => "a truth value",
            Type::Int => "an integer",
            Type::Float => "a float",
            Type::Text => "a string",
            Type::Operand => "an operand",
            Type::Reg => "a register",
            Type::Instr => "an instruction",
            Type::Opcode => "an opcode",
            Type::Class => "a register class",
            Type::List => "a list",
        }
    }
}

/// How a built-in is called.
#[derive(Debug)]
pub struct Signature {
    /// Its name.
    pub name: &'static str,
    /// Each parameter's name and type.
    pub parameters: &'static [(&'static str, Type)],
    /// The type of its result.
    pub result: Type,
    /// What it gives.
    pub doc: &'static str,
}

/// A call, as in `sext(value, bits)`.
impl std::fmt::Display for Signature {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names: Vec<_> = self.parameters.iter().map(|&(name, _)| name).collect();
        match names[..] {
            [] => formatter.write_str(self.name),
            _ => write!(formatter, "{}({})", self.name, names.join(", ")),
        }
    }
}

/// Declares the built-ins of one topic: an enum, with each one's name, types and meaning.
macro_rules! topic {
    ($topic:ident $title:literal $($variant:ident $name:literal ($($parameter:ident: $ty:ident),*) -> $result:ident $doc:literal;)*) => {
        #[doc = concat!("Built-ins: ", $title, ".")]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(clippy::enum_variant_names, reason = "a variant has the name of its built-in")]
        pub enum $topic { $(#[doc = $doc] $variant,)* }

        impl $topic {
            #[cfg(test)]
            pub(super) const TITLE: &str = $title;
            pub(super) const ALL: &[Self] = &[$(Self::$variant,)*];
            pub(super) const SIGNATURES: &[super::Signature] = &[$(super::Signature {
                name: $name,
                parameters: &[$((stringify!($parameter), super::Type::$ty)),*],
                result: super::Type::$result,
                doc: $doc,
            },)*];

            pub(super) fn from_name(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

/// Joins the topics into [`Builtin`].
macro_rules! topics {
    ($($module:ident::$topic:ident),*) => {
        $(pub use $module::$topic;)*

        /// A built-in function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum Builtin { $($topic($topic),)* }

        impl Builtin {
            /// Every built-in, by topic.
            pub fn all() -> impl Iterator<Item = Self> {
                std::iter::empty()$(.chain($topic::ALL.iter().copied().map(Self::$topic)))*
            }

            /// The built-in with that name.
            pub fn from_name(name: &str) -> Option<Self> {
                None$(.or_else(|| $topic::from_name(name).map(Self::$topic)))*
            }

            /// How it is called.
            pub fn signature(self) -> &'static Signature {
                match self { $(Self::$topic(builtin) => &$topic::SIGNATURES[builtin as usize],)* }
            }

            /// The title of its topic, for the reference page.
            #[cfg(test)]
            pub fn topic(self) -> &'static str {
                match self { $(Self::$topic(_) => $topic::TITLE,)* }
            }
        }
    };
}

mod basic;
mod emission;
mod facts;
mod flow;
mod generic;
mod memory;
mod pressure;

topics!(
    basic::Number,
    basic::List,
    basic::Target,
    basic::Register,
    basic::Instruction,
    memory::Memory,
    generic::Generic,
    emission::Emission,
    basic::Code,
    facts::Facts,
    facts::Cost,
    flow::Blocks,
    flow::Flow,
    pressure::Pressure,
    pressure::Lifetime
);

impl Builtin {
    /// Whether it asks an analysis that knows which constants the registers hold.
    pub fn reads_constants(self) -> bool {
        matches!(self, Self::Flow(_) | Self::Blocks(Blocks::Literals))
    }

    /// Whether its value depends only on its arguments, the cpu and the function's settings.
    pub fn is_invariant(self) -> bool {
        // Each match must see its own use of `mode`, since the code may change the setting.
        !matches!(self, Self::Register(Register::New) | Self::Target(Target::Mode))
            && matches!(
                self,
                Self::Number(_) | Self::List(_) | Self::Target(_) | Self::Register(_) | Self::Instruction(_)
            )
    }
}

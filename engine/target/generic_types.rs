//! The type rules of generic instructions, as LLVM's verifier applies them.

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::{LowLevelType, Opcode, OperandType, RegisterBank};

/// An explicit operand of a generic instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GenericArg {
    /// A virtual register with a type.
    Typed(LowLevelType, Option<RegisterBank>),
    /// An immediate, a constant or a predicate.
    Imm(i64),
    /// Any other register or operand.
    Other,
}

/// Why a generic instruction is ill-typed. A number is the index of an operand, results counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message says it")]
pub enum TypeError {
    #[error("operand {0} must be a virtual register with a type; a number needs a `G_CONSTANT`")]
    NeedsTypedRegister(usize),
    #[error("operand {0} must be an immediate that is in range for the opcode and the result type")]
    Immediate(usize),
    #[error("operands {0} and {1} must have the same type")]
    Mismatch(usize, usize),
    #[error("{0}")]
    Requirement(&'static str),
}

/// The opcodes whose immediate operand MIR spells with a type or a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum GenericImmediate {
    Integer,
    Float,
    IntegerPredicate,
    FloatPredicate,
}

fn require(is_met: bool, requirement: &'static str) -> Result<(), TypeError> {
    if is_met { Ok(()) } else { Err(TypeError::Requirement(requirement)) }
}

/// Whether the double with the bits `value` converts exactly to a float of `bits` bits.
fn is_exact_float(value: i64, bits: u32) -> bool {
    let (double, mut is_inexact) = (Double::from_bits((value as u64).into()), false);
    match bits {
        16 => _ = FloatConvert::<Half>::convert(double, &mut is_inexact),
        32 => _ = FloatConvert::<Single>::convert(double, &mut is_inexact),
        _ => is_inexact = bits != 64,
    }
    !is_inexact && !double.is_nan()
}

/// For each typed operand, its type index in `GenericOpcodes.td`. Operands past the end share the last index.
/// `None` where no two operands are known to share one.
fn get_type_indices(stem: &str) -> Option<&'static [u8]> {
    Some(match stem {
        "SHL" | "LSHR" | "ASHR" | "ROTR" | "ROTL" | "PTR_ADD" | "PTRMASK" | "USHLSAT" | "SSHLSAT"
        | "FCOPYSIGN" | "FPOWI" | "FLDEXP" | "STRICT_FLDEXP" | "INSERT" | "INSERT_SUBVECTOR" | "SBFX"
        | "UBFX" => &[0, 0, 1],
        "FSHL" | "FSHR" => &[0, 0, 0, 1],
        "ICMP" | "FCMP" | "SCMP" | "UCMP" | "SHUFFLE_VECTOR" | "MERGE_VALUES" | "BUILD_VECTOR"
        | "BUILD_VECTOR_TRUNC" | "CONCAT_VECTORS" => &[0, 1],
        "SELECT" | "UADDO" | "SADDO" | "USUBO" | "SSUBO" | "UMULO" | "SMULO" | "ATOMIC_CMPXCHG"
        | "FFREXP" => &[0, 1, 0],
        _ if stem.starts_with("ATOMICRMW_") => &[0, 1, 0],
        "UADDE" | "SADDE" | "USUBE" | "SSUBE" => &[0, 1, 0, 0, 1],
        "ATOMIC_CMPXCHG_WITH_SUCCESS" => &[0, 1, 2, 0],
        "INSERT_VECTOR_ELT" => &[0, 0, 1, 2],
        "VECTOR_COMPRESS" => &[0, 0, 1, 0],
        "AMDGPU_MAD_I64_I32" | "AMDGPU_MAD_U64_U32" => &[0, 1, 2, 2, 0],
        "AMDGPU_CLAMP" | "AMDGPU_FMED3" | "AMDGPU_SMED3" | "AMDGPU_UMED3" | "AMDGPU_FMIN_LEGACY"
        | "AMDGPU_FMAX_LEGACY" => &[0],
        "ANYEXT"
        | "SEXT"
        | "ZEXT"
        | "INTTOPTR"
        | "PTRTOINT"
        | "BITCAST"
        | "CTPOP"
        | "ADDRSPACE_CAST"
        | "LROUND"
        | "LLROUND"
        | "SITOFP"
        | "UITOFP"
        | "LOAD"
        | "SEXTLOAD"
        | "ZEXTLOAD"
        | "STORE"
        | "SPLAT_VECTOR"
        | "VAARG"
        | "DYN_STACKALLOC"
        | "IS_FPCLASS"
        | "BZERO"
        | "UNMERGE_VALUES"
        | "BRJT"
        | "INTRINSIC_LRINT"
        | "INTRINSIC_LLRINT"
        | "INTRINSIC_FPTRUNC_ROUND"
        | "FPEXT" => return None,
        _ => {
            let families = [
                "TRUNC",
                "CTLZ",
                "CTTZ",
                "FPT",
                "VECREDUCE",
                "EXTRACT",
                "MEM",
                "INDEXED",
                "PTRAUTH",
                "AMDGPU",
                "SI_",
            ];
            if families.iter().any(|family| stem.starts_with(family)) {
                return None;
            }
            &[0]
        }
    })
}

/// The rules that relate operands of different types. `types` has one element per typed operand.
fn check_type_relations(stem: &str, types: &[LowLevelType]) -> Result<(), TypeError> {
    let [result, ref sources @ ..] = *types else { return Ok(()) };
    let (Some(&first), Some(&last)) = (sources.first(), sources.last()) else {
        return require(stem != "CONSTANT" || result.element_count() == 1, "a constant must not be a vector");
    };
    let has_no_pointers = types.iter().all(|ty| !ty.has_pointers());
    let check_element_counts = || {
        let is_uniform = sources.iter().all(|ty| ty.element_count() == result.element_count());
        require(is_uniform, "all operands must have the same number of elements")
    };
    let source_bits: u64 = sources.iter().map(|ty| u64::from(ty.bits())).sum();
    match stem {
        "ANYEXT" | "SEXT" | "ZEXT" | "FPEXT" => {
            check_element_counts()?;
            require(
                has_no_pointers && result.bits() > first.bits(),
                "the result must be a wider non-pointer type",
            )
        }
        "TRUNC" | "FPTRUNC" => {
            check_element_counts()?;
            require(
                has_no_pointers && result.bits() < first.bits(),
                "the result must be a narrower non-pointer type",
            )
        }
        "ADD" | "SUB" | "MUL" | "AND" | "OR" | "XOR" | "SHL" | "LSHR" | "ASHR" | "ROTL" | "ROTR" | "UDIV"
        | "SDIV" | "UREM" | "SREM" | "UBFX" | "SBFX" | "SITOFP" | "UITOFP" | "FPTOSI" | "FPTOUI" => {
            check_element_counts()?;
            require(has_no_pointers, "no operand may be a pointer")
        }
        "ICMP" | "FCMP" => check_element_counts(),
        "SELECT" if first.element_count() > 1 => check_element_counts(),
        "BITCAST" => require(
            result != first && result.bits() == first.bits() && result.has_pointers() == first.has_pointers(),
            "the types must differ, have one width, and be both pointers or neither",
        ),
        "INTTOPTR" | "PTRTOINT" | "ADDRSPACE_CAST" => {
            check_element_counts()?;
            let expected = [stem != "PTRTOINT", stem != "INTTOPTR"];
            require(
                [result, first].map(LowLevelType::has_pointers) == expected && result != first,
                "the cast does not apply to these types",
            )
        }
        "PTR_ADD" | "PTRMASK" => {
            check_element_counts()?;
            // A buffer pointer is a 128-bit descriptor and a 32-bit index.
            let pointer_bits = result.element_type().bits();
            let index_bits = if pointer_bits > 128 { 32 } else { pointer_bits };
            let is_index =
                !last.has_pointers() && (stem == "PTRMASK" || last.element_type().bits() == index_bits);
            require(
                result.has_pointers() && is_index,
                "the sources must be a pointer and an integer of its index width",
            )
        }
        "LOAD" | "SEXTLOAD" | "ZEXTLOAD" | "STORE" => {
            require(first.has_pointers(), "the address must be a pointer")
        }
        "MERGE_VALUES" | "CONCAT_VECTORS" | "BUILD_VECTOR" => {
            let has_part_type = match stem {
                "MERGE_VALUES" => result.element_count() == 1 && first.element_count() == 1,
                "BUILD_VECTOR" => first == result.element_type(),
                _ => first.element_count() > 1 && first.element_type() == result.element_type(),
            };
            let is_covered = sources.len() > 1 && source_bits == u64::from(result.bits());
            require(
                has_part_type && is_covered,
                "the sources must be two or more parts that add up to the result",
            )
        }
        "UNMERGE_VALUES" => {
            let has_equal_parts = types[..sources.len()].iter().all(|&part| part == result);
            let is_covered = sources.len() as u64 * u64::from(result.bits()) == u64::from(last.bits());
            require(has_equal_parts && is_covered, "the results must have one type and add up to the source")
        }
        "EXTRACT_VECTOR_ELT" => require(
            first.element_count() > 1 && result == first.element_type(),
            "the result must be an element of the source",
        ),
        "INSERT_VECTOR_ELT" => require(
            first.element_count() > 1 && sources[1] == first.element_type(),
            "the value must be an element of the vector",
        ),
        _ => Ok(()),
    }
}

fn check_banks(stem: &str, result_count: usize, args: &[GenericArg]) -> Result<(), TypeError> {
    let get_bank = |arg: &GenericArg| if let GenericArg::Typed(_, bank) = *arg { bank } else { None };
    let (results, sources) = args.split_at(result_count.min(args.len()));
    let has_scalar_result = results.iter().filter_map(get_bank).any(|bank| bank == RegisterBank::Sgpr);
    let has_divergent_source = sources.iter().filter_map(get_bank).any(|bank| bank != RegisterBank::Sgpr);
    let may_cross_lanes = stem.starts_with("INTRINSIC") || stem.starts_with("AMDGPU");
    require(
        may_cross_lanes || !(has_scalar_result && has_divergent_source),
        "an `sgpr` result needs `sgpr` sources",
    )
}

impl Opcode {
    /// How MIR spells operand 1, for the generic opcodes that do not write it as a plain number.
    pub fn get_generic_immediate(self) -> Option<GenericImmediate> {
        match self.name() {
            "G_CONSTANT" => Some(GenericImmediate::Integer),
            "G_FCONSTANT" => Some(GenericImmediate::Float),
            "G_ICMP" => Some(GenericImmediate::IntegerPredicate),
            "G_FCMP" => Some(GenericImmediate::FloatPredicate),
            _ => None,
        }
    }

    /// Checks the types and banks of a generic instruction with `result_count` results and the explicit operands
    /// `args`. It does not ask whether the legalizer would accept the types.
    pub fn check_types(self, result_count: usize, args: &[GenericArg]) -> Result<(), TypeError> {
        let stem = self.name().trim_start_matches("G_");
        let mut typed = Vec::new();
        for (index, arg) in args.iter().enumerate() {
            match (*arg, self.operands().get(index).map(|info| info.ty())) {
                (GenericArg::Typed(..), Some(OperandType::Immediate)) => {
                    return Err(TypeError::Immediate(index));
                }
                (GenericArg::Typed(ty, _), _) => typed.push((index, ty)),
                (_, Some(OperandType::Generic)) => return Err(TypeError::NeedsTypedRegister(index)),
                (GenericArg::Imm(_), None)
                    if !stem.starts_with("INTRINSIC") && !stem.starts_with("AMDGPU") =>
                {
                    return Err(TypeError::NeedsTypedRegister(index));
                }
                _ => {}
            }
        }
        let Some(&(_, result)) = typed.first() else { return Ok(()) };
        let is_in_range = match (self.get_generic_immediate(), args.get(1)) {
            (Some(_), Some(GenericArg::Typed(..))) => false,
            (Some(GenericImmediate::Float), Some(&GenericArg::Imm(value))) => {
                result.is_scalar() && is_exact_float(value, result.bits())
            }
            (Some(GenericImmediate::IntegerPredicate), Some(GenericArg::Imm(value))) => {
                (32..=41).contains(value)
            }
            (Some(GenericImmediate::FloatPredicate), Some(GenericArg::Imm(value))) => {
                (0..=15).contains(value)
            }
            _ => true,
        };
        if !is_in_range {
            return Err(TypeError::Immediate(1));
        }
        if let ("SEXT_INREG", Some(GenericArg::Imm(bits))) = (stem, args.get(2))
            && !(1..i64::from(result.element_type().bits())).contains(bits)
        {
            return Err(TypeError::Immediate(2));
        }
        let is_intrinsic_call = self.operands().iter().all(|info| info.ty() != OperandType::Generic);
        if let Some(indices) = get_type_indices(stem).filter(|_| !is_intrinsic_call) {
            let get_index = |position: usize| indices[position.min(indices.len() - 1)];
            for (position, &(index, ty)) in typed.iter().enumerate() {
                let first = (0..position).find(|&earlier| get_index(earlier) == get_index(position));
                if let Some((first_index, _)) = first.map(|first| typed[first]).filter(|first| first.1 != ty)
                {
                    return Err(TypeError::Mismatch(first_index, index));
                }
            }
        }
        check_type_relations(stem, &Vec::from_iter(typed.iter().map(|&(_, ty)| ty)))?;
        check_banks(stem, result_count, args)
    }
}

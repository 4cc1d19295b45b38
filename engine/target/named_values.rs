//! Names for the values of immediate fields, from LLVM's `SIDefines.h`, `AMDGPUAddrSpace.h` and `CmpInst`.

/// The values of one field.
#[derive(Debug)]
pub struct ValueTable {
    /// The operand or built-in that holds them.
    pub field: &'static str,
    /// What they mean.
    pub summary: &'static str,
    /// Each name with its value.
    pub values: &'static [(&'static str, i64)],
}

macro_rules! value_tables {
    ($($field:literal $summary:literal { $($name:ident = $value:expr),* })*) => {
        &[$(ValueTable { field: $field, summary: $summary, values: &[$((stringify!($name), $value)),*] }),*]
    };
}

impl ValueTable {
    /// Every table.
    pub const ALL: &[Self] = value_tables! {
        "`src0_sel`, `src1_sel`, `dst_sel`" "The part of a register that an SDWA instruction reads or writes." {
            BYTE_0 = 0, BYTE_1 = 1, BYTE_2 = 2, BYTE_3 = 3, WORD_0 = 4, WORD_1 = 5, DWORD = 6
        }
        "`dst_unused`" "What an SDWA instruction leaves in the rest of its result." {
            UNUSED_PAD = 0, UNUSED_SEXT = 1, UNUSED_PRESERVE = 2
        }
        "`srcN_modifiers`" "Bits. `SEXT` is for the integer sources of SDWA, `NEG_HI` and `OP_SEL_1` for packed ones." {
            NEG = 1, ABS = 2, NEG_HI = 2, OP_SEL_0 = 4, OP_SEL_1 = 8, DST_OP_SEL = 8, SEXT = 16
        }
        "`omod`" "The factor applied to a floating-point result." { MUL2 = 1, MUL4 = 2, DIV2 = 3 }
        "`dpp_ctrl`" "The source lane. Add the count to a name that ends in 0, as in `ROW_SHR0 + 1`. Up to \
            `QUAD_PERM_LAST`, each two bits select a lane of the quad." {
            QUAD_PERM_ID = 0xE4, QUAD_PERM_LAST = 0xFF, ROW_SHL0 = 0x100, ROW_SHR0 = 0x110, ROW_ROR0 = 0x120,
            WAVE_SHL1 = 0x130, WAVE_ROL1 = 0x134, WAVE_SHR1 = 0x138, WAVE_ROR1 = 0x13C, ROW_MIRROR = 0x140,
            ROW_HALF_MIRROR = 0x141, BCAST15 = 0x142, BCAST31 = 0x143, ROW_SHARE0 = 0x150, ROW_XMASK0 = 0x160
        }
        "`row_mask`, `bank_mask`" "A DPP instruction writes every lane." { ALL_ROWS = 15, ALL_BANKS = 15 }
        "`cpol` before gfx12" "Cache policy bits. gfx94x and gfx950 call them `SC0`, `NT` and `SC1`." {
            GLC = 1, SLC = 2, DLC = 4, SC0 = 1, NT = 2, SC1 = 16
        }
        "`cpol` from gfx12" "The temporal hint, under the mask `TH`, and the scope, under the mask `SCOPE`." {
            TH = 7, TH_RT = 0, TH_NT = 1, TH_HT = 2, TH_LU = 3, TH_WB = 3, TH_NT_RT = 4, TH_RT_NT = 5, TH_NT_HT = 6,
            TH_NT_WB = 7, SCOPE = 24, SCOPE_CU = 0, SCOPE_SE = 8, SCOPE_DEV = 16, SCOPE_SYS = 24, NV = 32, SCAL = 2048
        }
        "`address_space(instr)`" "Address spaces." {
            FLAT_ADDRESS = 0, GLOBAL_ADDRESS = 1, REGION_ADDRESS = 2, LOCAL_ADDRESS = 3, CONSTANT_ADDRESS = 4,
            PRIVATE_ADDRESS = 5, CONSTANT_ADDRESS_32BIT = 6, BUFFER_FAT_POINTER = 7, BUFFER_RESOURCE = 8,
            BUFFER_STRIDED_POINTER = 9
        }
        "`memory_flags(instr)`" "Bits." {
            MO_VOLATILE = 1, MO_NON_TEMPORAL = 2, MO_DEREFERENCEABLE = 4, MO_INVARIANT = 8, MO_NO_CLOBBER = 16,
            MO_LAST_USE = 32, MO_COOPERATIVE = 64, MO_LOAD = 128, MO_STORE = 256
        }
        "`memory_ordering(instr)`" "Atomic orderings." {
            NOT_ATOMIC = 0, UNORDERED = 1, MONOTONIC = 2, ACQUIRE = 3, RELEASE = 4, ACQ_REL = 5, SEQ_CST = 6
        }
        "The predicate of `G_ICMP`" "MIR's `intpred(eq)` is `ICMP_EQ`." {
            ICMP_EQ = 32, ICMP_NE = 33, ICMP_UGT = 34, ICMP_UGE = 35, ICMP_ULT = 36, ICMP_ULE = 37, ICMP_SGT = 38,
            ICMP_SGE = 39, ICMP_SLT = 40, ICMP_SLE = 41
        }
        "The predicate of `G_FCMP`" "MIR's `floatpred(oeq)` is `FCMP_OEQ`." {
            FCMP_FALSE = 0, FCMP_OEQ = 1, FCMP_OGT = 2, FCMP_OGE = 3, FCMP_OLT = 4, FCMP_OLE = 5, FCMP_ONE = 6,
            FCMP_ORD = 7, FCMP_UNO = 8, FCMP_UEQ = 9, FCMP_UGT = 10, FCMP_UGE = 11, FCMP_ULT = 12, FCMP_ULE = 13,
            FCMP_UNE = 14, FCMP_TRUE = 15
        }
    };
}

/// A name for an integer, such as `WORD_1`.
#[derive(Clone, Copy, Debug)]
pub struct NamedValue {
    /// Its spelling in rules.
    pub name: &'static str,
    /// The integer.
    pub value: i64,
    /// The field that it belongs to.
    pub table: &'static ValueTable,
}

impl NamedValue {
    /// Every named value.
    pub fn all() -> impl Iterator<Item = Self> {
        ValueTable::ALL
            .iter()
            .flat_map(|table| table.values.iter().map(move |&(name, value)| Self { name, value, table }))
    }

    /// The value with that name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|named| named.name == name)
    }
}

/// The definition and its field, as editors show it.
impl std::fmt::Display for NamedValue {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "`{} = {}`\n\n{}: {}", self.name, self.value, self.table.field, self.table.summary)
    }
}

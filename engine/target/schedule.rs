//! Latencies and issue rates, from LLVM's scheduling models.

use super::rows::CostRow;
use super::{Feature, Opcode, Property, Subtarget, tables};

/// The transcendental unit takes an instruction every 4 cycles; gfx10 and later model more latency than that.
const TRANSCENDENTAL_CYCLES: u32 = 4;

impl Subtarget {
    fn get_cost(&self, opcode: Opcode) -> CostRow {
        let class = usize::from(tables::schedule_classes()[opcode.index()]);
        let cpu = tables::cpu_names().find(self.canonical_cpu()).expect("a canonical cpu is in the table");
        let model = usize::from(tables::schedule_models()[usize::from(cpu)]);
        tables::schedule_costs()[class * tables::SCHEDULE_MODELS + model]
    }

    /// The cycles until the result of `opcode` is ready, or 1 where the model has no fixed answer.
    pub fn latency(&self, opcode: Opcode) -> u32 {
        if opcode.has(Property::Meta) { 0 } else { self.get_cost(opcode).latency.max(1).into() }
    }

    /// How long `opcode` occupies its unit, in full-rate instructions.
    ///
    /// Only matrix instructions state that. For the rest of the vector ALU, the models express a lower rate
    /// as latency beyond that of a move.
    pub fn issue_cycles(&self, opcode: Opcode) -> u32 {
        if opcode.has(Property::Meta) {
            return 0;
        }
        if !opcode.has(Property::Valu) || opcode.has(Property::MayLoad) || opcode.has(Property::MayStore) {
            return 1;
        }
        if opcode.has(Property::Mai) {
            return self.get_cost(opcode).resource_cycles.max(1).into();
        }
        // gfx9 shares its model with cpus whose fused multiply-add is slow. That model also gives conversions a
        // longer latency, which the models from gfx10 on do not.
        let name = opcode.name();
        let is_single = !name.contains("F64");
        let is_fused =
            ["V_FMA_F32", "V_DIV_FMAS_F32", "V_DIV_SCALE_F32"].iter().any(|prefix| name.starts_with(prefix));
        if is_fused && self.has(Feature::FAST_FMAF) || is_single && name.starts_with("V_CVT_") {
            return 1;
        }
        let full_rate_latency = Opcode::from_name("V_MOV_B32_e32").map_or(1, |mov| self.latency(mov));
        let cycles = 1 + self.latency(opcode).saturating_sub(full_rate_latency);
        if opcode.has(Property::Trans) && is_single { cycles.min(TRANSCENDENTAL_CYCLES) } else { cycles }
    }
}

/// What a line of assembly spends its issue slots on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum IssueKind {
    /// A matrix instruction counts one cycle, since no rule can remove its work.
    Vector {
        cycles: u32,
    },
    DualIssue,
    Wait {
        cycles: u32,
    },
    Scratch,
    Other,
}

impl Subtarget {
    /// Classifies an instruction as llc prints it, with its comment.
    pub fn classify_assembly(&self, line: &str) -> IssueKind {
        let mut words = line.split_whitespace();
        let mnemonic = words.next().unwrap_or_default();
        if mnemonic.starts_with("scratch_") || line.contains("-byte Folded ") {
            IssueKind::Scratch
        } else if mnemonic == "s_nop" {
            IssueKind::Wait {
                cycles: 1 + words.next().and_then(|count| count.parse::<u16>().ok()).map_or(0, u32::from),
            }
        } else if mnemonic.starts_with("v_dual_") {
            IssueKind::DualIssue
        } else if mnemonic.starts_with("v_") {
            let opcode = find_vector_opcode(mnemonic).filter(|opcode| !opcode.has(Property::Mai));
            IssueKind::Vector { cycles: opcode.map_or(1, |opcode| self.issue_cycles(opcode)) }
        } else {
            IssueKind::Other
        }
    }
}

/// The opcode behind a mnemonic. Of those that a generation renames, only the slow ones are mapped back.
fn find_vector_opcode(mnemonic: &str) -> Option<Opcode> {
    let suffixes = ["_dpp", "_sdwa", "_e32", "_e64"];
    let stem = suffixes.iter().fold(mnemonic, |stem, suffix| stem.strip_suffix(suffix).unwrap_or(stem));
    let name = stem.replace("_mad_co_", "_mad_").replace("_num_", "_").to_uppercase();
    Opcode::from_name(format!("{name}_e64")).or_else(|| Opcode::from_name(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rates_follow_the_cpu() {
        let get_cycles =
            |cpu, name| Subtarget::new("", cpu, "").unwrap().issue_cycles(Opcode::from_name(name).unwrap());
        let cpus = ["gfx900", "gfx942", "gfx1030", "gfx1201"];
        assert_eq!(cpus.map(|cpu| get_cycles(cpu, "V_MUL_LO_U32_e64")), [4, 1, 4, 4]);
        assert_eq!(cpus.map(|cpu| get_cycles(cpu, "V_LSHRREV_B64_e64")), [2, 1, 2, 2]);
        assert_eq!(cpus.map(|cpu| get_cycles(cpu, "V_EXP_F32_e32")), [4; 4]);
        assert_eq!(cpus.map(|cpu| get_cycles(cpu, "V_FMA_F32_e64")), [1; 4]);
        assert_eq!(cpus.map(|cpu| get_cycles(cpu, "V_CVT_F32_I32_e64")), [1; 4]);
        assert_eq!(get_cycles("gfx942", "V_MFMA_F32_32X32X8F16_e64"), 8);
    }
}

//! What a running LLVM knows of a function and MIR text does not record.

use std::fmt::Debug;
use std::sync::Arc;

use super::{Function, InstrId};
use crate::target::{Bank, PhysReg};

/// LLVM's alias analysis.
pub trait AliasOracle: Debug + Send + Sync {
    /// Whether the memory operands that the two instructions had when the function was read may overlap.
    fn may_alias(&self, first: InstrId, second: InstrId) -> bool;
}

/// The number of registers of each bank that the allocator may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct RegisterLimits {
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
}

impl RegisterLimits {
    /// The limit of `bank`. The special registers have none.
    pub fn get(self, bank: Bank) -> Option<u32> {
        match bank {
            Bank::Sgpr => Some(self.sgprs),
            Bank::Vgpr => Some(self.vgprs),
            Bank::Agpr => Some(self.agprs),
            Bank::Special => None,
        }
    }
}

/// Facts that the plugin supplies with a function.
#[derive(Clone, Debug, Default)]
pub struct CompilerFacts {
    /// The reserved SGPRs, VGPRs and AGPRs. Those at or above `register_limits` may be omitted.
    pub reserved: Vec<PhysReg>,
    /// Replaces the limits that the engine derives from the attributes.
    pub register_limits: Option<RegisterLimits>,
    /// The frequency of each block relative to the entry block, in layout order; empty if unknown.
    pub block_frequencies: Vec<f64>,
    /// Whether `si-insert-waitcnts` has run.
    pub has_wait_counts: bool,
    /// Whether `post-RA-hazard-rec` has run.
    pub has_hazard_padding: bool,
    /// Answers alias queries.
    pub alias_oracle: Option<Arc<dyn AliasOracle>>,
}

impl Function {
    /// The facts that LLVM supplied, if the function comes from the plugin.
    pub fn compiler_facts(&self) -> Option<&CompilerFacts> {
        self.compiler_facts.as_deref()
    }

    /// Attaches `facts`. Call it before any edit.
    pub fn set_compiler_facts(&mut self, facts: CompilerFacts) {
        self.info.reserved.extend(facts.reserved.iter().copied());
        if let Some(limits) = facts.register_limits {
            self.info.register_limits = Some(limits);
        }
        if facts.alias_oracle.is_some() {
            self.original_memory = self.nodes.iter().map(|node| node.instr.memory).collect();
        }
        self.compiler_facts = Some(Arc::new(facts));
    }

    /// The answer of the [`AliasOracle`], if there is one and both instructions have their original memory operands.
    pub fn query_alias_oracle(&self, first: InstrId, second: InstrId) -> Option<bool> {
        let oracle = self.compiler_facts()?.alias_oracle.as_ref()?;
        let is_original = |id: InstrId| self.original_memory.get(id.index()) == Some(&self[id].memory);
        (is_original(first) && is_original(second)).then(|| oracle.may_alias(first, second))
    }
}

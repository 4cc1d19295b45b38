//! Loads and stores with semantics.

use super::{Builder, Item, Sink, hash_text, opaque};
use crate::target::Property;
use crate::verify::term::{Load, Op, Space, Term, mix};

impl Builder<'_> {
    /// `width` bits at `address`, or 0 where `enable` is clear.
    pub fn load(&mut self, space: Space, width: u8, [address, enable, policy]: [Term; 3]) -> Term {
        let is_uniform = self.shape.opcode.has(Property::Smem);
        let is_invariant = self.shape.access.is_invariant && !self.shape.access.is_ordered;
        let load = Load { space, is_uniform, is_invariant, is_shadow: false };
        let value = self.terms.apply(Op::Load(load), width, &[address, enable, policy]);
        if matches!(self.terms[value].op, Op::Load(_)) && !self.loads.contains(&value) {
            self.loads.push(value);
        }
        value
    }

    /// `operands` are the address, the data, the enable bit and the cache policy.
    pub fn store(&mut self, space: Space, operands: [Term; 4]) {
        if self.terms.value(operands[2]) != Some(0) {
            self.stores.push((space, operands));
        }
    }

    /// Records a fault in the lanes where `condition` is clear.
    pub fn require(&mut self, condition: Term) {
        let fault = self.terms.not(condition);
        if self.terms.value(fault) != Some(0) {
            self.output(Sink::Fault, fault);
        }
    }

    /// The numbers of bytes loaded and stored, in the address space where each is largest.
    fn count_accessed_bytes(&self) -> [u16; 2] {
        let loads = self.loads.iter().filter_map(|&term| match self.terms[term].op {
            Op::Load(load) => Some((load.space, term)),
            _ => None,
        });
        let stores = self.stores.iter().map(|&(space, [_, data, ..])| (space, data));
        [Vec::from_iter(loads), Vec::from_iter(stores)].map(|accesses| {
            let mut bytes = [0; Space::ALL.len()];
            for (space, data) in accesses {
                bytes[space as usize] += u16::from(self.terms.width(data) / 8);
            }
            bytes.into_iter().max().unwrap_or(0)
        })
    }

    /// Applies the memory operands to the accesses of the definition.
    pub fn finish_accesses(&mut self) {
        let [loaded, stored] = self.count_accessed_bytes();
        // LLVM reorders accesses by their declared sizes.
        if self.shape.access.size.is_some_and(|size| size < loaded.max(stored)) {
            let never = self.terms.constant(0, 1);
            self.require(never);
        }
        let is_atomic = loaded > 0 && stored > 0;
        if loaded + stored == 0 || !(self.shape.access.is_ordered || is_atomic) {
            return;
        }
        // A volatile or atomic access is an event. Its stores are compared like any others.
        let mut words = Vec::new();
        for load in self.loads.clone() {
            let [address, enable, policy] = self.terms[load].args;
            let zero = self.terms.constant(0, self.terms.width(address));
            let address = self.terms.select(enable, address, zero);
            words.extend(self.split(address));
            words.push(policy);
        }
        let identity = mix(hash_text("ordered access"), u64::from(loaded) << 16 | u64::from(stored));
        opaque::add_event(self, identity, &[opaque::Argument { item: Item::Address, operand: None, words }]);
    }
}

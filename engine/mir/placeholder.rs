//! Placeholder virtual registers: ids that describe a register which the function doesn't have yet.
//!
//! An id encodes a serial number and an index into an append-only list of register descriptions. So creating
//! a placeholder needs no mutable access, and [`Function::vreg`] answers for it.

use std::sync::OnceLock;

use super::{Function, VReg, VRegInfo};
use crate::target::{LowLevelType, RegClass, RegisterBank};

/// The index of the first placeholder. Real registers stay below it.
const FIRST_INDEX: usize = 1 << 31;
const MAX_DESCRIPTIONS: usize = 1 << 10;
const MAX_SERIAL: usize = (1 << 21) - 2;

/// A linked list of the distinct descriptions of a function's placeholders.
#[derive(Clone, Debug, Default)]
pub(super) struct Descriptions(OnceLock<Box<(VRegInfo, Descriptions)>>);

impl VReg {
    /// Whether it is a placeholder. Placeholders sort after real registers, by serial number.
    #[inline]
    pub fn is_placeholder(self) -> bool {
        self.index() >= FIRST_INDEX
    }

    /// The serial number, if it is a placeholder.
    pub fn placeholder_serial(self) -> Option<u32> {
        Some((self.index().checked_sub(FIRST_INDEX)? / MAX_DESCRIPTIONS) as u32)
    }
}

impl VRegInfo {
    /// The description of a register of `class`.
    pub fn with_class(class: RegClass) -> Self {
        Self { class: Some(class), ..Self::default() }
    }

    /// The description of a generic register of type `ty` in `bank`.
    pub fn with_type(ty: LowLevelType, bank: Option<RegisterBank>) -> Self {
        Self { placeholder_type: Some(ty), bank: bank.map(|bank| bank as u8 + 1), ..Self::default() }
    }

    /// The class alone, or the bank and type of a generic register.
    fn to_description(&self) -> Self {
        if let Some(class) = self.class {
            return Self::with_class(class);
        }
        Self { ty: self.ty, placeholder_type: self.placeholder_type, bank: self.bank, ..Self::default() }
    }
}

impl Function {
    /// The placeholder with that `serial` number and the class, bank and type of `template`. `None` past
    /// two million serial numbers or 1,024 distinct descriptions.
    pub fn get_placeholder_vreg(&self, template: &VRegInfo, serial: u32) -> Option<VReg> {
        if serial as usize > MAX_SERIAL {
            return None;
        }
        let get_key = |info: &VRegInfo| (info.class, info.ty, info.placeholder_type, info.bank);
        let template = template.to_description();
        let mut list = &self.placeholder_descriptions;
        for index in 0..MAX_DESCRIPTIONS {
            let (info, rest) =
                &**list.0.get_or_init(|| Box::new((template.clone(), Descriptions::default())));
            if get_key(info) == get_key(&template) {
                return Some(VReg::from_index(FIRST_INDEX + serial as usize * MAX_DESCRIPTIONS + index));
            }
            list = rest;
        }
        None
    }

    #[cold]
    pub(super) fn describe_placeholder(&self, vreg: VReg) -> &VRegInfo {
        assert!(vreg.is_placeholder(), "{vreg:?} is not a register of this function");
        let mut nodes = std::iter::successors(self.placeholder_descriptions.0.get(), |node| node.1.0.get());
        &nodes.nth(vreg.index() % MAX_DESCRIPTIONS).expect("the placeholder belongs to this function").0
    }

    /// Creates a register with the class, bank and type of `template`, which may be a placeholder.
    pub fn clone_vreg(&mut self, template: VReg) -> VReg {
        let mut info = VRegInfo { number: self.next_vreg_number, ..self.vreg(template).to_description() };
        if let Some(ty) = info.placeholder_type.take() {
            info.ty = Some(self.intern(&ty.to_string()));
        }
        self.vregs.push(info);
        self.next_vreg_number += 1;
        VReg::from_index(self.vregs.len() - 1)
    }
}

//! The virtual registers met so far, by their written numbers and names.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Result;
use super::cursor::Cursor;
use super::fields::for_each_item;
use crate::mir::function::BANKS;
use crate::mir::yaml::{Scalar, line_end};
use crate::mir::{Function, Reg, Text, VReg, VRegInfo};
use crate::target::{PhysReg, RegClass, SubReg};

pub struct VRegs {
    infos: Vec<VRegInfo>,
    /// For each register, where it is first mentioned and how often it is written, up to 2.
    seen: Vec<(u32, u8)>,
    /// Numbers below `dense_limit`. The limit follows the text's length, so a huge number costs nothing.
    dense: Vec<Option<VReg>>,
    dense_limit: usize,
    sparse: FxHashMap<u32, VReg>,
    named: FxHashMap<Text, VReg>,
}

impl VRegs {
    pub fn new(text_length: usize) -> Self {
        // In llc's files a register takes more than this many bytes, in the list and the body together.
        let likely = text_length / 64;
        Self {
            infos: Vec::with_capacity(likely),
            seen: Vec::with_capacity(likely),
            dense: Vec::new(),
            dense_limit: text_length / 4,
            sparse: FxHashMap::default(),
            named: FxHashMap::default(),
        }
    }

    pub fn info(&mut self, vreg: VReg) -> &mut VRegInfo {
        &mut self.infos[vreg.index()]
    }

    /// The register `%number`, mentioned at `at`.
    #[inline]
    pub fn numbered(&mut self, number: u32, at: usize) -> VReg {
        match self.dense.get(number as usize) {
            Some(&Some(vreg)) => vreg,
            _ => self.sparse_or_new(number, at),
        }
    }

    #[inline]
    fn sparse_or_new(&mut self, number: u32, at: usize) -> VReg {
        let (index, new) = (number as usize, VReg::from_index(self.infos.len()));
        if index < self.dense_limit {
            if index >= self.dense.len() {
                self.dense.resize((index + 1).next_power_of_two(), None);
            }
            self.dense[index] = Some(new);
        } else if *self.sparse.entry(number).or_insert(new) != new {
            return self.sparse[&number];
        }
        self.add(VRegInfo { number, ..VRegInfo::default() }, at);
        new
    }

    /// The register `%name`, mentioned at `at`.
    pub fn named(&mut self, name: Text, at: usize) -> VReg {
        let new = VReg::from_index(self.infos.len());
        let vreg = *self.named.entry(name).or_insert(new);
        if vreg == new {
            self.add(VRegInfo { name: Some(name), ..VRegInfo::default() }, at);
        }
        vreg
    }

    #[inline(always)]
    fn add(&mut self, info: VRegInfo, at: usize) {
        self.infos.push(info);
        self.seen.push((at as u32, 0));
    }

    /// Counts a write. A partial one breaks SSA form as a second one does.
    pub fn count_write(&mut self, vreg: VReg, partial: bool) {
        let writes = &mut self.seen[vreg.index()].1;
        *writes = if partial || *writes > 0 { 2 } else { 1 };
    }

    pub fn is_ssa(&self) -> bool {
        self.seen.iter().all(|&(_, writes)| writes < 2)
    }

    /// Gives `vreg` a class. False if it has another, or a bank.
    #[inline]
    pub fn give_class(&mut self, vreg: VReg, class: RegClass) -> bool {
        let info = self.info(vreg);
        info.bank.is_none() && *info.class.get_or_insert(class) == class
    }

    /// Gives `vreg` the class or bank `name`, which is written at `at`.
    pub fn classify(&mut self, cursor: &Cursor<'_>, vreg: VReg, name: &str, at: usize) -> Result<()> {
        let agrees = match (RegClass::from_name(name), BANKS.iter().position(|bank| *bank == name)) {
            (Some(class), _) => self.give_class(vreg, class),
            (None, Some(bank)) => {
                let info = self.info(vreg);
                info.class.is_none() && *info.bank.get_or_insert(bank as u8) == bank as u8
            }
            (None, None) => {
                return Err(cursor.unknown(
                    "register class",
                    at,
                    name,
                    RegClass::all().map(|class| class.name()),
                ));
            }
        };
        let earlier = || format!("this register is already a `{}`", self.infos[vreg.index()].class_name());
        if agrees { Ok(()) } else { Err(cursor.error(at..at + name.len(), earlier())) }
    }

    /// Takes in an item of the `registers:` list.
    fn declare(
        &mut self,
        cursor: &Cursor<'_>,
        id: Scalar<'_>,
        class: Option<Scalar<'_>>,
        hint: Option<Scalar<'_>>,
    ) -> Result<()> {
        let number =
            id.value.parse().map_err(|_| cursor.error(id.range(), "expected a 32-bit register number"))?;
        let class = class.ok_or_else(|| cursor.error(id.range(), "this register has no `class`"))?;
        let (hint, hint_at) = hint.map_or(("", 0), |hint| (hint.value, hint.at));
        let vreg = self.numbered(number, class.at);
        let hint = match hint.split_at_checked(1) {
            Some(("$", name)) => PhysReg::from_name(name).map(Reg::Phys),
            Some(("%", number)) => {
                number.parse().ok().map(|it| Reg::Virt(self.numbered(it, hint_at), SubReg::NONE))
            }
            _ => None,
        };
        let info = self.info(vreg);
        (info.hint, info.hint_at) = (hint, hint_at as u32);
        if std::mem::replace(&mut info.declared_at, class.at as u32) != 0 {
            return Err(cursor.error(class.range(), format!("`%{number}` is declared twice")));
        }
        self.classify(cursor, vreg, class.value, class.at)
    }

    /// Takes in the leading items of `registers:` that have llc's own layout, and stops at the end of the
    /// last. They are a third of a typical file, too much for the general YAML scanner.
    pub fn declare_as_llc_prints(&mut self, cursor: &mut Cursor<'_>) -> Result<()> {
        loop {
            let mut rest = cursor.rest();
            let mut item = || {
                let number = u32::try_from(rest.eat("\n  - { id: ").then(|| rest.number())??).ok()?;
                let at = rest.eat(", class: ").then(|| cursor.offset_of(rest))?;
                let class = RegClass::from_name(rest.word()?)?;
                let hint_at = rest.eat(", preferred-register: '").then(|| cursor.offset_of(rest))?;
                rest.eat("', flags: [  ] }").then_some((number, at, class, hint_at))
            };
            if let Some((number, at, class, hint_at)) = item() {
                let vreg = self.numbered(number, at);
                if self.info(vreg).declared_at == 0 && self.give_class(vreg, class) {
                    let info = self.info(vreg);
                    (info.declared_at, info.hint_at) = (at as u32, hint_at as u32);
                    cursor.go_on_with(rest);
                    continue;
                }
            }
            // An item with a hint, a flag or a bank is no reason to leave all after it to the scanner.
            let line = cursor.at..line_end(cursor.bytes(), (cursor.at + 1).min(cursor.text.len()));
            if !cursor.looks_at("\n  - { id: ") || !cursor.text[line.clone()].ends_with(" }") {
                return Ok(());
            }
            self.declare_items(cursor, line.clone())?;
            cursor.at = line.end;
        }
    }

    /// Takes in the items of `registers:` that lie in `range`, whatever their layout.
    pub fn declare_items(&mut self, cursor: &Cursor<'_>, range: Range<usize>) -> Result<()> {
        for_each_item(cursor, range, ["class", "preferred-register"], |id, [class, hint]| {
            self.declare(cursor, id, class, hint)
        })
    }

    /// Checks that each register has a class, and hands them to `function`.
    pub fn finish(self, cursor: &Cursor<'_>, function: &mut Function) -> Result<()> {
        let unknown = |info: &VRegInfo| info.class.is_none() && info.bank.is_none() && info.ty.is_none();
        if let Some(index) = self.infos.iter().position(unknown) {
            let start = self.seen[index].0 as usize;
            let mut name = Cursor { at: start + 1, ..*cursor };
            let error = cursor.error(start..start + 1 + name.name().len(), "this register has no class");
            return Err(error.help("write one where it is defined, as in `%0:vgpr_32`").into());
        }
        let highest = self.infos.iter().filter(|info| info.name.is_none()).map(|info| info.number).max();
        function.next_vreg_number = match highest {
            None => 0,
            Some(highest) if highest < 4_200_000_000 => highest + 1,
            Some(_) => start_of_widest_gap(self.infos.iter().map(|info| info.number).chain([0]).collect()),
        };
        function.vregs_read = self.infos.len();
        function.vregs = self.infos;
        Ok(())
    }
}

/// Where new numbers can start when there is no room above the highest.
fn start_of_widest_gap(mut numbers: Vec<u32>) -> u32 {
    numbers.sort_unstable();
    numbers.windows(2).max_by_key(|pair| pair[1] - pair[0]).map_or(0, |pair| pair[0] + 1)
}

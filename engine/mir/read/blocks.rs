//! The lines of a body: labels, successors, live-ins, instructions and bundles.

use memchr::memmem;
use rustc_hash::FxHashMap;

use super::{Reader, Result};
use crate::mir::yaml::line_end;
use crate::mir::{Block, BlockId, Operand, successors};

impl Reader<'_> {
    pub(super) fn body(&mut self) -> Result<()> {
        // A line of llc's takes about this many bytes.
        self.function.nodes.reserve((self.cursor.text.len() - self.cursor.at) / 64);
        let mut numbers = FxHashMap::default();
        let mut lists_successors = Vec::new();
        // Where the brace of the bundle that we are in stands.
        let mut bundle = None;
        while !self.cursor.is_done() {
            self.cursor.eat("\n    ");
            let byte = self.cursor.skip();
            let start = self.cursor.at;
            let current = self.function.blocks().next_back();
            match (byte, current) {
                (b'\n', _) => self.cursor.at += 1,
                (b'#', _) => self.cursor.at = line_end(self.cursor.bytes(), start),
                (b'b', _) if bundle.is_none() && self.cursor.eat("bb.") => {
                    let block = self.label()?;
                    if numbers.insert(block.number, BlockId::from_index(numbers.len())).is_some() {
                        let message = format!("there is already a `bb.{}`", block.number);
                        return Err(self.cursor.error(start..self.cursor.at, message));
                    }
                    self.function.blocks.push(block);
                    lists_successors.push(false);
                }
                (_, None) => return Err(self.cursor.expected("a block's label, such as `bb.0:`")),
                (b's', Some(block)) if self.cursor.eat("successors") => {
                    self.list(block, start, Self::successor)?;
                    lists_successors[block.index()] = true;
                }
                (b'l', Some(block)) if self.cursor.eat("liveins") => {
                    if self.tidy_live_ins(block).is_none() {
                        self.list(block, start, Self::live_in)?;
                    }
                }
                (b'}', _) if bundle.take().is_some() => self.cursor.at += 1,
                (b'b', _) if self.cursor.looks_at("bb.") => break,
                (_, Some(block)) => {
                    self.instruction(block, bundle.is_some())?;
                    match self.cursor.skip() {
                        b'\n' => {}
                        b'{' if bundle.is_none() => {
                            bundle = Some(self.cursor.at);
                            self.cursor.at += 1;
                        }
                        b'}' if bundle.is_some() => {}
                        _ => return Err(self.cursor.expected("`,` or the end of the instruction")),
                    }
                }
            }
        }
        if let Some(brace) = bundle {
            return Err(self.cursor.error(brace..brace + 1, "this bundle is never closed"));
        }
        self.resolve_blocks(&numbers)?;
        for block in self.function.blocks() {
            if lists_successors[block.index()] {
                let block = &mut self.function.blocks[block.index()];
                successors::normalise(&mut block.probabilities);
                block.successors = block.probabilities.iter().map(|&(target, _)| target).collect();
            } else {
                self.function.blocks[block.index()].successors = self.function.implied_successors(block);
            }
        }
        Ok(())
    }

    /// What follows `bb.` in a label.
    fn label(&mut self) -> Result<Block> {
        let mut block = Block { number: self.block_number()?, ..Block::default() };
        if self.cursor.eat(".") {
            block.name = Some(self.function.intern(self.cursor.word()));
        }
        if self.cursor.eat_token("(") {
            block.attributes = Some(self.function.intern(self.cursor.balanced(b"")?));
            self.cursor.expect(")")?;
        }
        self.cursor.expect(":")?;
        Ok(block)
    }

    /// The number after `bb.`, which must fit an id.
    fn block_number(&mut self) -> Result<u32> {
        let (start, number) = (self.cursor.at, self.cursor.decimal()?);
        if number == u32::MAX { Err(self.cursor.too_large(start)) } else { Ok(number) }
    }

    /// The rest of a `successors:` or `liveins:` line that starts at `start`.
    fn list(
        &mut self,
        block: BlockId,
        start: usize,
        item: impl Fn(&mut Self, BlockId) -> Result<()>,
    ) -> Result<()> {
        if self.function.first(block).is_some() {
            return Err(self
                .cursor
                .error(start..self.cursor.at, "this must come before the block's instructions"));
        }
        self.cursor.expect(":")?;
        if self.cursor.skip() == b'\n' {
            return Ok(());
        }
        loop {
            self.cursor.skip();
            item(self, block)?;
            if !self.cursor.eat_token(",") {
                break;
            }
        }
        if self.cursor.skip() == b'\n' {
            Ok(())
        } else {
            Err(self.cursor.expected("`,` or the end of the line"))
        }
    }

    fn successor(&mut self, block: BlockId) -> Result<()> {
        if !self.cursor.looks_at("%bb.") {
            return Err(self.cursor.expected("a block, such as `%bb.1`"));
        }
        let (target, mut weight) = (self.block_mention()?, 0);
        if self.cursor.eat_token("(") {
            weight = self.cursor.number()?;
            self.cursor.expect(")")?;
        }
        self.function.blocks[block.index()].probabilities.push((target, weight));
        Ok(())
    }

    fn live_in(&mut self, block: BlockId) -> Result<()> {
        if self.cursor.peek() != b'$' {
            return Err(self.cursor.expected("a physical register"));
        }
        let reg = self.physical_register()?;
        let lanes = if self.cursor.eat_token(":") { self.cursor.number()? } else { u64::MAX };
        self.function.block_mut(block).live_ins.extend(reg.map(|reg| (reg, lanes)));
        Ok(())
    }

    /// Reads `%bb.N` or `%bb.N.name`. The id holds the written number until `resolve_blocks`.
    pub(super) fn block_mention(&mut self) -> Result<BlockId> {
        let start = self.cursor.at;
        self.cursor.at += "%bb.".len();
        let number = self.block_number()?;
        if self.cursor.eat(".") {
            self.cursor.word();
        }
        self.block_mentions.push((number, start..self.cursor.at));
        Ok(BlockId::from_index(number as usize))
    }

    /// Turns written numbers into layout positions.
    fn resolve_blocks(&mut self, numbers: &FxHashMap<u32, BlockId>) -> Result<()> {
        if let Some((number, at)) =
            self.block_mentions.iter().find(|(number, _)| !numbers.contains_key(number))
        {
            return Err(self.cursor.error(at.clone(), format!("there is no `bb.{number}` in this function")));
        }
        let function = &mut self.function;
        if function.blocks.iter().enumerate().all(|(index, block)| block.number as usize == index) {
            return Ok(());
        }
        let resolve = |id: &mut BlockId| *id = numbers[&(id.index() as u32)];
        for node in &mut function.nodes {
            for operand in &mut node.instr.operands {
                if let Operand::Block(id) = operand {
                    resolve(id);
                    node.text_length = 0;
                }
            }
        }
        // llc numbers blocks afresh. So do we, unless the YAML, which stays as it is, names one.
        let named_in_yaml = function
            .layout
            .fields_but_registers()
            .any(|range| memmem::find(&self.cursor.source.text.as_bytes()[range], b"%bb.").is_some());
        for (index, block) in function.blocks.iter_mut().enumerate() {
            block.probabilities.iter_mut().for_each(|(id, _)| resolve(id));
            if !named_in_yaml {
                block.number = index as u32;
            }
        }
        Ok(())
    }
}

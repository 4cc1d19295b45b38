//! The built-ins that look across blocks.

topic! {
    Blocks "Blocks"
    Of "block_of" (instr: Instr) -> Operand "Its block.";
    Instructions "instructions" (block: Operand) -> List "The instructions of a block, debug ones aside.";
    Predecessors "predecessors" (block: Operand) -> List "The blocks that can come just before.";
    Successors "successors" (block: Operand) -> List "The blocks that can come just after.";
    Readers "readers_after" (instr: Instr, reg: Reg) -> List "All that may read a physical scalar register's value, if within 4,000 instructions.";
    SoleWriter "sole_writer" (instr: Instr, reg: Reg) -> Instr "The last write of a physical register on every path to the instruction, if it is one and within 1,000.";
    LiteralAt "literal_at" (instr: Instr) -> Int "The position of its first 32-bit source that is a number but no inline constant.";
    Literals "literals" () -> List "The 128 most frequent 32-bit literals, each paired with up to 128 instructions that read or move it.";
    EverWritten "ever_written" (reg: Reg) -> Bool "Whether any instruction of the function may write the physical register.";
    EverRead "ever_read" (reg: Reg) -> Bool "Whether any instruction of the function reads the physical register, or did before a rewrite.";
    UnusedRegister "unused_register" (class: Class) -> Reg "The lowest SGPR or tuple that an allocated entry function never touches, and that llc will not need.";
    OccupancyLoss "occupancy_loss" (reg: Reg) -> Int "The most waves that an allocated function could lose by also using that SGPR or tuple.";
    Spare "spare" (class: Class) -> Reg "`unused_register(class)`, if its `occupancy_loss` is 0.";
}

topic! {
    Flow "Values in physical scalar registers"
    ValueBefore "value_before" (place: Any, reg: Reg) -> Any "A name for the value of a register of up to 64 bits, before an instruction or block. Equal names are equal values.";
    ValueAfter "value_after" (place: Any, reg: Reg) -> Any "The same, after the instruction or block.";
    Subset "subset" (part: Any, whole: Any) -> Bool "Whether one named value has every bit of another. Their places must be one, or one dominate the other.";
    Known "known" (place: Any, reg: Reg) -> Int "The number in a register of up to 64 bits, before an instruction or at the end of a block.";
    Holder "holder" (instr: Instr, of: Any) -> Reg "The SGPR or tuple that has for longest held the value of a register, a 32-bit number or a list of numbers.";
    Active "some_lane_active" (instr: Instr) -> Bool "Whether `$exec` is certainly not 0 before the instruction.";
}

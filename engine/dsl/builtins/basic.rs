//! The built-ins that need no analysis of their own.

topic! {
    Number "Numbers"
    Sext "sext" (value: Int, bits: Int) -> Int "The low bits, sign-extended.";
    Zext "zext" (value: Int, bits: Int) -> Int "The low bits, zero-extended.";
    FitsSigned "fits_signed" (value: Int, bits: Int) -> Bool "Whether it is a signed number of that width.";
    FitsUnsigned "fits_unsigned" (value: Int, bits: Int) -> Bool "Whether it is an unsigned number of that width.";
    Lshr "lshr" (value: Int, count: Int) -> Int "A 64-bit shift right that brings in zeros; `>>` brings in the sign.";
    ReverseBits "reverse_bits" (value: Int, bits: Int) -> Int "The low bits in reverse order, sign-extended.";
    Popcount "popcount" (value: Int) -> Int "The number of ones in its 64 bits.";
    TrailingZeros "trailing_zeros" (value: Int) -> Int "The number of zeros below the lowest one.";
    BitLength "bit_length" (value: Int) -> Int "The position of the highest one, plus 1.";
    Min "min" (a: Int, b: Int) -> Int "The lesser.";
    Max "max" (a: Int, b: Int) -> Int "The greater.";
    F16 "f16" (value: Float) -> Int "Its bits as a half float, if that is exact.";
    F32 "f32" (value: Float) -> Int "Its bits as a float, if that is exact.";
    F64 "f64" (value: Float) -> Int "Its bits as a double.";
}

topic! {
    List "Lists"
    Len "len" (list: List) -> Int "The number of elements.";
    Any "any" (list: List) -> Bool "Whether some element is true.";
    All "all" (list: List) -> Bool "Whether every element is true.";
    First "first" (list: List) -> Any "The first element that is neither `none` nor `false`.";
    Sum "sum" (list: List) -> Int "The sum of the elements.";
    Union "union" (list: List) -> Int "The bitwise or of the elements.";
    Range "range" (start: Int, end: Int) -> List "The integers from `start` to just before `end`.";
    Reversed "reversed" (list: List) -> List "The elements, last first.";
    Zip "zip" (a: List, b: List) -> List "Pairs of elements, as many as the shorter list has.";
}

topic! {
    Target "The cpu and the function"
    Cpu "cpu" (name: Text) -> Bool "Whether the function is for that cpu.";
    Generation "generation" () -> Int "The cpu's generation: 9 for gfx90a, 11 for gfx1100.";
    WaveSize "wave_size" () -> Int "32 or 64.";
    Exec "exec" () -> Reg "`$exec`, or `$exec_lo` in wave32.";
    Vcc "vcc" () -> Reg "`$vcc`, or `$vcc_lo` in wave32.";
    Available "available" (opcode: Opcode) -> Bool "Whether the cpu has the opcode.";
    OpcodeNamed "opcode_named" (parts: List) -> Opcode "The opcode whose name the strings, numbers and opcodes spell.";
    Renamed "renamed" (opcode: Opcode, from: Text, to: Text) -> Opcode "The opcode whose name has `to` for the last `from`.";
    Inline "inline" (value: Operand, kind: Any) -> Bool "Whether it is an inline constant for that operand type.";
    Position "position" (opcode: Opcode, name: Any) -> Int "The position of the named operand, results counted.";
    OperandName "operand_name" (opcode: Opcode, operand: Any) -> Any "The name of an operand.";
    OperandType "operand_type" (opcode: Opcode, operand: Any) -> Any "The type of an operand.";
    OperandBits "operand_bits" (opcode: Opcode, operand: Any) -> Int "The width of the constants that an operand takes.";
    OperandClass "operand_class" (opcode: Opcode, operand: Any) -> Class "The registers that an operand takes.";
    TakesConstant "takes_constant" (opcode: Opcode, operand: Any) -> Bool "Whether a register operand takes constants too.";
    Tied "tied" (opcode: Opcode, operand: Any) -> Bool "Whether a source is tied to a result.";
    ClassFor "class_for" (bank: Any, bits: Int) -> Class "The cpu's class for registers of that bank and width.";
    CommonClass "common_class" (a: Class, b: Class) -> Class "The largest class within both.";
    Register "register" (bank: Any, number: Int, bits: Int) -> Reg "The physical register that starts at that number.";
    Info "info" (key: Text) -> Any "A register, number or truth value from `machineFunctionInfo`.";
    Mode "mode" (key: Text) -> Bool "A setting under `mode:`, such as `\"ieee\"`; as in llc, one not written is on. A rule that reads it does not fire where the code may have changed that setting.";
    Attribute "attribute" (key: Text, value: Text) -> Bool "Whether the IR function has that attribute with that value.";
}

topic! {
    Register "Registers"
    Bits "bits" (of: Any) -> Int "The width of a register, class, subregister index or operand type.";
    Class "class" (reg: Reg) -> Class "The class of the register, or of the part that it names.";
    Bank "bank" (of: Any) -> Any "`sgpr`, `vgpr` or `agpr`, for a register or class that has just one.";
    Whole "whole" (reg: Reg) -> Reg "A virtual register without its subregister index.";
    Container "container" (reg: Reg) -> Reg "The 32-bit register that a 16-bit one is half of.";
    SubReg "subreg" (reg: Reg) -> Operand "The subregister index, as `%subreg.sub0`.";
    Offset "offset" (of: Any) -> Int "The bit at which a subregister or index starts; for a physical register, in its bank.";
    Part "part" (reg: Reg, offset: Int, bits: Int) -> Reg "The part that starts at that bit.";
    Lanes "lanes" (regs: Operand) -> List "The 32-bit parts of a register; for several registers, lists of their matching parts. After the first, a constant may stand for one.";
    Overlaps "overlaps" (a: Reg, b: Reg) -> Bool "Whether they share a bit.";
    Mask "mask" (part: Reg, whole: Reg) -> Int "The lanes of `whole` that `part` overlaps, a bit for every 16.";
    Plain "plain" (reg: Reg) -> Reg "The register without `killed`, `dead`, `undef` or `renamable`.";
    Fixed "fixed" (reg: Reg) -> Reg "The register without `renamable`.";
    Reserved "reserved" (reg: Reg) -> Bool "Whether the allocator may not use the physical register.";
    Constant "constant" (reg: Reg) -> Bool "Whether it is a physical register that never changes, such as `$sgpr_null`.";
    SubRegNumbered "subreg_numbered" (number: Int) -> Operand "The subregister index that LLVM gives that number, as indirect accesses hold it.";
    Preserved "preserved" (reg: Reg) -> Bool "Whether the function must give any of the physical register back to its caller unchanged.";
    New "new" (class: Class) -> Reg "A new virtual register.";
}

topic! {
    Instruction "One instruction"
    Opcode "opcode" (instr: Instr) -> Opcode "Its opcode.";
    Results "results" (instr: Instr) -> List "Its explicit results.";
    Sources "sources" (instr: Instr) -> List "Its other explicit operands.";
    Operands "operands" (instr: Instr) -> List "All of its operands.";
    Extras "extras" (instr: Instr) -> List "The implicit operands that its opcode doesn't call for.";
    Commute "commute" (instr: Instr) -> Instr "The same computation with its commutable sources exchanged.";
    Legal "legal" (instr: Instr) -> Bool "Whether the cpu can encode it.";
    Size "size" (instr: Instr) -> Int "Its encoded size in bytes.";
    Pure "pure" (instr: Instr) -> Bool "Whether it does nothing but write its results.";
    Reads "reads" (instr: Instr, reg: Reg) -> Bool "Whether it may read any of the register.";
    Writes "writes" (instr: Instr, reg: Reg) -> Bool "Whether it may write any of the register.";
}

topic! {
    Code "The code around the match"
    Definition "definition" (reg: Reg) -> Instr "The instruction whose value the register has at the first line.";
    Writers "writers" (reg: Reg) -> List "The instructions that write a virtual register.";
    Users "users" (reg: Reg) -> List "The instructions that read a virtual register, debug ones aside.";
    Uses "uses" (reg: Reg) -> Int "The number of operands that read a virtual register, debug ones aside.";
    Next "next" (instr: Instr) -> Instr "The next instruction in the block, debug ones aside.";
    Previous "previous" (instr: Instr) -> Instr "The previous instruction in the block, debug ones aside.";
    Between "between" (a: Instr, b: Instr) -> List "The instructions after `a` and before `b`, if `b` follows within 1,000 in the block.";
    Near "near" (a: Instr, b: Instr, limit: Int) -> Bool "Whether `b` follows `a` in its block, at most `limit` instructions on.";
    SameBlock "same_block" (a: Instr, b: Instr) -> Bool "Whether they share a block.";
    Dominates "dominates" (a: Instr, b: Instr) -> Bool "Whether every path to `b` passes `a` first.";
    LoopDepth "loop_depth" (instr: Instr) -> Int "The number of loops around it.";
    LiveAfter "live_after" (instr: Instr, reg: Reg) -> Bool "Whether any of the register may be read after the instruction.";
    LiveLanes "live_lanes" (instr: Instr, reg: Reg) -> Int "The lanes that may be read after the instruction, a bit for every 16.";
    Overwritten "overwritten" (reg: Reg) -> Int "The lanes that the 32 instructions after the first line overwrite unread, a bit for every 16.";
    Unused "unused" (instr: Instr) -> Bool "Whether nothing reads any of its results.";
    Changed "changed" (instr: Instr) -> Bool "Whether this pass wrote or edited it.";
}

//! The built-ins for the passes just before emission.

topic! {
    Emission "Dual issue and skipped code"
    DualOpcode "dual_opcode" (x: Opcode, y: Opcode, is_wide: Bool) -> Opcode "The cpu's `V_DUAL_*` with those two halves; `is_wide` selects the 96-bit encoding.";
    EffectsWhenExecEmpty "effects_when_exec_empty" (instr: Instr) -> Bool "Whether it does more than write scalar results, or reads a lane, when `$exec` is 0.";
    Probability "probability" (from: Operand, to: Operand) -> Int "The probability of the edge between two blocks, out of 2^31.";
}

//! The words of the description: properties, relations and operand types. `build.rs` reads the data with them.

/// An enum whose variants each have a name for rules and a line of documentation.
macro_rules! named_enum {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal $summary:literal)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $(#[doc = $summary] $variant,)*
        }

        impl $name {
            /// Every value, in the order of declaration.
            pub const ALL: [Self; [$($text),*].len()] = [$(Self::$variant),*];

            /// Every value, in the order of declaration.
            pub fn all() -> impl Iterator<Item = Self> + Clone {
                Self::ALL.into_iter()
            }

            /// The value with that name.
            pub fn from_name(name: &str) -> Option<Self> {
                Self::all().find(|value| value.name() == name)
            }

            /// What it means.
            pub fn summary(self) -> &'static str {
                match self {
                    $(Self::$variant => $summary,)*
                }
            }

            /// The name, in snake case.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }
    };
}

named_enum! {
    /// Something that is true or false of an opcode.
    Property {
        Generic "generic" "A GlobalISel opcode (`G_*`)."
        Variadic "variadic" "Takes more operands than it lists."
        OptionalDef "optional_def" "Has a result that may be left out."
        Pseudo "pseudo" "Is not one cpu's own encoding."
        Meta "meta" "Emits no code."
        Return "return" "Leaves the function."
        EhScopeReturn "eh_scope_return" "Leaves an exception scope."
        Call "call" "Calls a function."
        Barrier "barrier" "Control never falls through it."
        Terminator "terminator" "Belongs at the end of a block."
        Branch "branch" "Jumps."
        IndirectBranch "indirect_branch" "Jumps to an address in a register."
        Compare "compare" "Compares."
        MoveImm "move_imm" "Can move a constant."
        MoveReg "move_reg" "Can move a register."
        Bitcast "bitcast" "Reinterprets bits."
        Select "select" "Chooses between two sources."
        DelaySlot "delay_slot" "Has a delay slot."
        FoldableAsLoad "foldable_as_load" "Can be folded into a user as a load."
        MayLoad "may_load" "May read memory."
        MayStore "may_store" "May write memory."
        MayRaiseFpException "may_raise_fp_exception" "May raise a floating-point exception."
        Predicable "predicable" "Has a predicate operand."
        NotDuplicable "not_duplicable" "Must not be duplicated."
        SideEffects "side_effects" "Has effects that nothing else describes."
        Commutable "commutable" "Two sources can be exchanged, perhaps with another opcode."
        ConvertibleToThreeAddress "convertible_to_three_address" "Has a form without the tied source."
        CustomInserter "custom_inserter" "Is expanded at the end of instruction selection."
        PostIselHook "post_isel_hook" "Is adjusted after instruction selection."
        Rematerializable "rematerializable" "Can be repeated in place of a spill."
        CheapAsMove "cheap_as_move" "Costs no more than a move."
        ExtraSrcAllocReq "extra_src_alloc_req" "Its source registers must not be renamed."
        ExtraDefAllocReq "extra_def_alloc_req" "Its result registers must not be renamed."
        RegSequence "reg_sequence" "Acts like `REG_SEQUENCE`."
        ExtractSubreg "extract_subreg" "Acts like `EXTRACT_SUBREG`."
        InsertSubreg "insert_subreg" "Acts like `INSERT_SUBREG`."
        Convergent "convergent" "Must not gain control dependences."
        Add "add" "Is marked as an addition."
        Trap "trap" "Traps."
        VariadicDefs "variadic_defs" "Its extra operands are results."
        Authenticated "authenticated" "Authenticates a pointer."
        Salu "salu" "Runs on the scalar ALU."
        Valu "valu" "Runs on the vector ALU."
        Sop1 "sop1" "SOP1 encoding."
        Sop2 "sop2" "SOP2 encoding."
        Sopc "sopc" "SOPC encoding."
        Sopk "sopk" "SOPK encoding."
        Sopp "sopp" "SOPP encoding."
        Vop1 "vop1" "VOP1 encoding."
        Vop2 "vop2" "VOP2 encoding."
        Vopc "vopc" "VOPC encoding."
        Vop3 "vop3" "VOP3 encoding, VOP3P included."
        Vop3p "vop3p" "VOP3P encoding."
        Vintrp "vintrp" "VINTRP encoding."
        Sdwa "sdwa" "SDWA encoding."
        Dpp "dpp" "DPP encoding."
        Trans "trans" "Runs on the transcendental unit."
        Mubuf "mubuf" "Untyped buffer access."
        Mtbuf "mtbuf" "Typed buffer access."
        Smem "smem" "Scalar memory access."
        Mimg "mimg" "Image access before gfx12."
        Vimage "vimage" "Image access from gfx12, without a sampler."
        Vsample "vsample" "Image access from gfx12, with a sampler."
        Exp "exp" "Export."
        Flat "flat" "Flat, global or scratch access."
        Ds "ds" "LDS or GDS access."
        Spill "spill" "A spill or restore pseudo."
        LdsDir "lds_dir" "LDSDIR encoding."
        Vinterp "vinterp" "VINTERP encoding."
        Vopd3 "vopd3" "The 96-bit dual-issue encoding."
        VmCnt "vm_cnt" "Counted by `vmcnt`."
        ExpCnt "exp_cnt" "Counted by `expcnt`."
        LgkmCnt "lgkm_cnt" "Counted by `lgkmcnt`."
        Wqm "wqm" "Needs whole quad mode."
        DisableWqm "disable_wqm" "Must not run in whole quad mode."
        Gather4 "gather4" "An image gather."
        TensorCnt "tensor_cnt" "Counted by `tensorcnt`."
        ScalarStore "scalar_store" "A scalar store."
        FixedSize "fixed_size" "Its size does not depend on its operands."
        AsyncCnt "async_cnt" "Counted by `asynccnt`."
        OpSel "op_sel" "A VOP3 that selects halves with `op_sel`."
        MaybeAtomic "maybe_atomic" "Is atomic if its memory operand says so."
        FpClamp "fp_clamp" "`clamp` limits a float to [0, 1]."
        IntClamp "int_clamp" "`clamp` saturates an integer."
        ClampLo "clamp_lo" "`clamp` acts on the low half."
        ClampHi "clamp_hi" "`clamp` acts on the high half."
        Packed "packed" "Has packed operands."
        D16Buf "d16_buf" "A buffer access with 16-bit data."
        FlatGlobal "flat_global" "Accesses the global segment."
        FpDpRounding "fp_dp_rounding" "Uses the rounding mode of doubles."
        FpAtomic "fp_atomic" "A floating-point atomic."
        Mai "mai" "A matrix or accumulator instruction."
        Dot "dot" "A dot product."
        FlatScratch "flat_scratch" "Accesses the scratch segment."
        AtomicNoRet "atomic_no_ret" "An atomic without a result."
        AtomicRet "atomic_ret" "An atomic with a result."
        Wmma "wmma" "A wave matrix multiply."
        TiedSourceNotRead "tied_source_not_read" "Its tied source only supplies the bits that it leaves alone."
        NeverUniform "never_uniform" "Its result may differ by lane whatever its sources."
        Gws "gws" "A global wave sync."
        Swmmac "swmmac" "A sparse wave matrix multiply."
        Debug "debug" "A `DBG_*` instruction."
        Image "image" "Any image instruction."
        Vopd "vopd" "Two operations issued together (`V_DUAL_*`)."
        Mfma "mfma" "A matrix fused multiply-add."
        True16 "true16" "Follows the gfx11 rules for 16-bit operands, in either flavour."
        RealTrue16 "real_true16" "Works on 16-bit registers; selected with `+real-true16`."
        FakeTrue16 "fake_true16" "Keeps 16-bit values in 32-bit registers; selected with `-real-true16`."
        Mac "mac" "Accumulates into its result."
        PackedFp32 "packed_fp32" "Works on pairs of 32-bit values."
        CrossLane "cross_lane" "Reads or writes lanes other than its own."
        WaitOrPadding "wait_or_padding" "A wait, or padding that depends on the distance between instructions."
        CopyLike "copy_like" "A copy, perhaps with a demand on the lanes that run it."
        WideMove "wide_move" "A pseudo that moves any 64-bit constant."
        ZeroExtendsLiteral "zero_extends_literal" "Is known to zero-extend a 32-bit literal to 64 bits."
        Shift64 "shift64" "A 64-bit vector shift, which reads one scalar value on every cpu."
        WriteLane "write_lane" "`V_WRITELANE_B32`, where `$m0` is free of the constant bus."
        DivScale "div_scale" "`V_DIV_SCALE`, whose first source repeats another."
        AccumulatorWrite "accumulator_write" "`V_ACCVGPR_WRITE`, which reads no SGPR before gfx90a."
        FrameAdd "frame_add" "An addition whose constant merges with a frame index when the frame is laid out."
        UnsignedImm16 "unsigned_imm16" "A SOPK whose immediate is unsigned."
        ScalarTrans16 "scalar_trans16" "A 16-bit `V_S_*`, which misreads inline constants on gfx12."
        RelativeIndex "relative_index" "Reaches other registers than it names, by an index in `$m0`."
        IndexedSource "indexed_source" "The index is added to the number of its source, which must be a register."
    }
}

named_enum! {
    /// A way from one opcode to another that does the same work, or the opposite.
    Relation {
        E32 "e32" "The 32-bit encoding."
        E64 "e64" "The VOP3 encoding."
        Commuted "commuted" "The opcode to use once `src0` and `src1` are exchanged; often the same one."
        Inverted "inverted" "The compare or branch with the opposite condition."
        Untied "untied" "For a `V_MAC` or `V_FMAC`, the `V_MAD` or `V_FMA`."
        Sopk "sopk" "For a scalar compare, the one with a 16-bit immediate."
        Sdwa "sdwa" "The SDWA encoding of an e32 opcode."
        WithoutSdwa "without_sdwa" "The e32 encoding of an SDWA opcode."
        Dpp32 "dpp32" "The DPP encoding of an e32 opcode."
        Dpp64 "dpp64" "The DPP encoding of an e64 opcode."
        Addr64 "addr64" "The buffer access with a 64-bit address."
        GlobalSaddr "global_saddr" "The global access with a scalar base."
        GlobalVaddr "global_vaddr" "The global access with a vector address."
        ScratchSsFromSv "scratch_ss_from_sv" "The scratch access with a scalar address in place of the vector one."
        ScratchStFromSs "scratch_st_from_ss" "The scratch access with no address register."
        ScratchSvFromSs "scratch_sv_from_ss" "The scratch access with a vector address in place of the scalar one."
        ScratchSvFromSvs "scratch_sv_from_svs" "The scratch access without the scalar address."
        MfmaEarlyClobber "mfma_early_clobber" "For an MFMA tied to its accumulator, the untied one."
        MfmaAgpr "mfma_agpr" "For an MFMA that accumulates in VGPRs, the one that uses AGPRs."
        Cmpx "cmpx" "The compare that writes `$exec`."
        CmpxNoSdst "cmpx_no_sdst" "The `V_CMPX` that writes `$exec` alone."
        WmmaThreeAddress "wmma_three_address" "The WMMA that is not tied to its accumulator."
        WmmaTwoAddress "wmma_two_address" "The WMMA that is tied to its accumulator."
        PaddedBranch "padded_branch" "The branch followed by an `S_NOP`."
    }
}

named_enum! {
    /// What an operand accepts, and how it reads a constant.
    OperandType {
        Unknown "unknown" "Anything: generic opcodes and some pseudos leave their operands open."
        Generic "generic" "A GlobalISel register."
        Register "register" "A register."
        Immediate "immediate" "A field of the encoding."
        Label "label" "A branch target."
        Modifiers "modifiers" "The `neg`, `abs`, `sext` and `op_sel` bits of a source."
        I16 "i16" "A register or any constant, read as a 16-bit integer."
        I32 "i32" "The same, read as a 32-bit integer."
        I64 "i64" "The same, read as a 64-bit integer."
        F16 "f16" "The same, read as a half."
        Bf16 "bf16" "The same, read as a bfloat."
        F32 "f32" "The same, read as a float."
        F64 "f64" "The same, read as a double."
        V2i16 "v2i16" "The same, read as two 16-bit integers."
        V2f16 "v2f16" "The same, read as two halves."
        V2f16Splat "v2f16_splat" "Two halves, where gfx11 and later repeat an inline constant in both."
        V2f16Literal "v2f16_literal" "Two halves, with no inline constants."
        V2bf16 "v2bf16" "Two bfloats."
        V2i32 "v2i32" "Two 32-bit integers."
        V2f32 "v2f32" "Two floats."
        InlineI16 "inline_i16" "A register or an inline constant, read as a 16-bit integer."
        InlineI32 "inline_i32" "The same, read as a 32-bit integer."
        InlineI64 "inline_i64" "The same, read as a 64-bit integer."
        InlineF16 "inline_f16" "The same, read as a half."
        InlineBf16 "inline_bf16" "The same, read as a bfloat."
        InlineF32 "inline_f32" "The same, read as a float."
        InlineF64 "inline_f64" "The same, read as a double."
        InlineV2f16 "inline_v2f16" "The same, read as two halves."
        InlineV2bf16 "inline_v2bf16" "The same, read as two bfloats."
        InlinePair "inline_pair" "Two 32-bit inline constants in one 64-bit immediate."
        BarrierId "barrier_id" "An inline constant that names a barrier."
        K16 "k16" "A 16-bit literal that is always encoded."
        K32 "k32" "A 32-bit literal that is always encoded."
        K64 "k64" "A 64-bit literal that is always encoded."
    }
}

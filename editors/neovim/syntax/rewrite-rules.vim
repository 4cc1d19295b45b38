syntax keyword rulesItem rule fn action opcodes const pass pipeline group import example priority
syntax keyword rulesKeyword keep def use here commutative within where when let for in if then else match as
syntax keyword rulesKeyword tile aligned except before after bundle with_header remove replace with reclass to
syntax keyword rulesKeyword hint clobber reshape redirect unlink apply error
syntax keyword rulesConstant true false none
syntax match rulesFlag "\<\(implicit-def\|implicit\|undef\|killed\|dead\|renamable\|internal\|tied\|early-clobber\)\>"
syntax match rulesOpcode "\<\u\(\w\|\*\|{\w*,[0-9A-Za-z_,]*}\)*"
syntax match rulesVariable "?\w\+"
syntax match rulesRegister "[$%][0-9A-Za-z_.]\+"
syntax match rulesNumber "\<\d\w*\(\.\d\w*\)\="
syntax match rulesArrow "=>\|\.\.\."
syntax match rulesString +"[^"]*"+
syntax match rulesComment "//.*" contains=@Spell

highlight default link rulesItem Structure
highlight default link rulesKeyword Keyword
highlight default link rulesConstant Constant
highlight default link rulesFlag StorageClass
highlight default link rulesOpcode Function
highlight default link rulesVariable Identifier
highlight default link rulesRegister Special
highlight default link rulesNumber Number
highlight default link rulesArrow Operator
highlight default link rulesString String
highlight default link rulesComment Comment

let b:current_syntax = 'rewrite-rules'

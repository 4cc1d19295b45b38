" Set outright: Neovim would take a .rules file for udev's or Snort's.
autocmd BufRead,BufNewFile *.rules if expand('<afile>:p') !~# '/rules\.d/' | set filetype=rewrite-rules | endif

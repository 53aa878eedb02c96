# The three symbols that Rust's code for MSVC takes from Microsoft's static runtime, and that MinGW's lacks.

  .text
# It touches each page of a large stack frame in turn. MinGW has the same routine under another name.
  .globl __chkstk
__chkstk:
  jmp ___chkstk_ms

  .data
# Code that uses floating point refers to this, and nothing reads it.
  .globl _fltused
_fltused:
  .long 0

# A panic's type names this table of C++ methods, and none of them is ever called.
  .balign 8
  .globl "??_7type_info@@6B@"
"??_7type_info@@6B@":
  .quad 0

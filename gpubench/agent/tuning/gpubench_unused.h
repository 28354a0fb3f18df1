// Makes it an error for a source to use a name in GPUBENCH_UNUSED, even in #ifdef or by pasting.
#define GPUBENCH_PRAGMA(words) _Pragma(#words)
#define GPUBENCH_POISON(names) GPUBENCH_PRAGMA(GCC poison names)
GPUBENCH_POISON(GPUBENCH_UNUSED)

! The type of an argument whose descriptor must be that of the user's own variable: an array that
! is used after a call that cannot wait for it, and a mold. With type(*), gfortran would describe a
! copy of some arrays (see shim/gfortran.c), and would lose the length of some strings.
#ifdef __GFORTRAN__
#define KEPT class(*)
#else
#define KEPT type(*)
#endif

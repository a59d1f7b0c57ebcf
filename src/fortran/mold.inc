! The type of a mold. With type(*), gfortran 12 would lose the length of some strings.
#ifdef __GFORTRAN__
#define MOLD class(*)
#else
#define MOLD type(*)
#endif

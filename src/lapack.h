/* Pointers to SciPy's BLAS and LAPACK routines. bindings/dispatch.pxd sets them on import. */
#pragma once

typedef struct {
    void (*dpbtrf)(char *, int *, int *, double *, int *, int *);
    void (*dtbsv)(char *, char *, char *, int *, int *, double *, int *, double *, int *);
    void (*dpotrf)(char *, int *, double *, int *, int *);
    void (*dpotri)(char *, int *, double *, int *, int *);
    void (*dtrsv)(char *, char *, char *, int *, double *, int *, double *, int *);
    void (*dtrmm)(char *, char *, char *, char *, int *, int *, double *, double *, int *, double *, int *);
    double (*ddot)(int *, double *, int *, double *, int *);
} LapackTable;

extern LapackTable scipy_lapack;

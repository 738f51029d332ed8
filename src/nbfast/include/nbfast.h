/* Score rows from C, without the GIL and without linking to nbfast.
 *
 *     const nbfast_scorer *s = PyCapsule_GetPointer(capsule, NBFAST_CAPSULE_NAME);
 *     int64_t k;
 *     if (s->predict(s->model, row, &k) == NBFAST_OK) ...
 *
 * `capsule` is Scorer.capsule(). The struct is valid while you hold a reference to the capsule,
 * and any number of threads may use it at once. Later versions only add fields at the end. */
#ifndef NBFAST_H
#define NBFAST_H

#include <stdint.h>

#define NBFAST_CAPSULE_NAME "nbfast.scorer"
#define NBFAST_API_VERSION 1

enum {
    NBFAST_OK = 0,
    NBFAST_BAD_VALUE = 1,    /* the row holds a value that predict would refuse */
    NBFAST_BAD_ARGUMENT = 2, /* a null pointer */
    NBFAST_NO_MEMORY = 3
};

typedef struct {
    int64_t version; /* at least the NBFAST_API_VERSION that you compiled with */
    int64_t n_columns;
    int64_t n_classes;
    const void *model;
    /* `row` has n_columns values, in the order of training; NaN is a missing cell.
     * Writes the index of the label in Scorer.classes. */
    int (*predict)(const void *model, const double *row, int64_t *class_index);
    /* Writes n_classes joint log-probabilities. After an error they are unspecified. */
    int (*joint_log_proba)(const void *model, const double *row, double *out);
} nbfast_scorer;

#endif

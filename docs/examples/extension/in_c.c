/* predict(capsule, row) scores a buffer of doubles, without the GIL. */
#include <Python.h>

#include "nbfast.h"

static PyObject *predict(PyObject *module, PyObject *arguments) {
    PyObject *capsule;
    Py_buffer row;
    const nbfast_scorer *scorer;
    int64_t best = -1;
    int status = NBFAST_BAD_ARGUMENT;

    if (!PyArg_ParseTuple(arguments, "Oy*", &capsule, &row)) return NULL;
    scorer = PyCapsule_GetPointer(capsule, NBFAST_CAPSULE_NAME);
    if (scorer && scorer->version >= NBFAST_API_VERSION &&
        row.len == scorer->n_columns * (Py_ssize_t)sizeof(double)) {
        Py_BEGIN_ALLOW_THREADS
        status = scorer->predict(scorer->model, row.buf, &best);
        Py_END_ALLOW_THREADS
    }
    PyBuffer_Release(&row);
    if (!scorer) return NULL;
    if (status != NBFAST_OK) return PyErr_Format(PyExc_ValueError, "nbfast error %d", status);
    return PyLong_FromLongLong(best);
}

static PyMethodDef methods[] = {{"predict", predict, METH_VARARGS, NULL}, {NULL, NULL, 0, NULL}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "in_c", NULL, 0, methods};

PyMODINIT_FUNC PyInit_in_c(void) { return PyModuleDef_Init(&definition); }

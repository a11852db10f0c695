/* A C program that embeds Python only to load the library, and then calls it without the GIL. */
#include <Python.h>
#include <math.h>
#include <statlssvm.h>

int main(void) {
    Py_Initialize();
    const StatLSSVM *ls = statlssvm_import();
    if (!ls) return PyErr_Print(), 1;
    PyThreadState *thread_state = PyEval_SaveThread();

    enum { N = 200 };
    double x[N], y[N], x_new = 0.25, value, bandwidth = 0, gamma = 0;
    for (int i = 0; i < N; i++) x[i] = (double)i / N, y[i] = sin(6 * x[i]) + 0.2 * sin(1e3 * i * i);
    int status = ls->smooth(x, y, NULL, N, &bandwidth, &gamma, &x_new, 1, &value);
    if (status) fprintf(stderr, "%s\n", ls->message());
    else printf("%.17g %.17g %.17g\n", bandwidth, gamma, value);

    PyEval_RestoreThread(thread_state);
    return Py_FinalizeEx() || status;
}
